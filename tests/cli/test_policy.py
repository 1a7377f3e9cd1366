"""The keys of a [columns.NAME] table, in a fill and in a saved model."""

import csv
import io
import re
import statistics
from pathlib import Path

import pytest
from support import (
    fill_rows,
    format_csv,
    generate_orders,
    generate_restaurants,
    generate_word,
    mask_cells,
    run_cellfill,
)


def fill_with_policy(rows, policy, *arguments):
    Path("policy.toml").write_text(policy)
    return fill_rows(rows, "--config", "policy.toml", *arguments)


def fit_with_policy(rows, policy):
    Path("policy.toml").write_text(policy)
    Path("train.csv").write_text(format_csv(rows))
    run_cellfill("fit", "train.csv", "-o", "saved.model", "--config", "policy.toml")


def apply_model(rows, *arguments):
    Path("new.csv").write_text(format_csv(rows))
    output = run_cellfill("apply", "saved.model", "new.csv", *arguments).stdout
    return list(csv.DictReader(io.StringIO(output)))


def generate_noisy_rows(rng, row_count=200):
    """`double` is exact, `noisy` is an estimate, and `unrelated` cannot be predicted."""
    rows = []
    for _ in range(row_count):
        x = rng.randint(1, 500)
        noisy, unrelated = round(x + rng.gauss(0, 30), 1), round(rng.gauss(0, 30), 1)
        rows.append({"x": x, "double": 2 * x, "noisy": noisy, "unrelated": unrelated})
    for offset, column in enumerate(["double", "noisy", "unrelated"]):
        mask_cells(rows, column, range(offset, row_count, 20))
    return rows


def list_complete_columns(rows):
    return [column for column in rows[0] if column != "x" and all(row[column] for row in rows)]


FILL_CASES = [
    ("", ["double", "noisy"]),
    ("[columns.double]\nfill = 'never'", ["noisy"]),
    ("[columns.double]\nfill = 'exact'\n[columns.noisy]\nfill = 'exact'", ["double"]),
    ("[columns.unrelated]\nfill = 'all'", ["double", "noisy", "unrelated"]),
    ("[columns.noisy]\nmin_confidence = 0.9", ["double"]),
    ("[columns.noisy]\nmin_confidence = 0.9\ntolerance = 200", ["double", "noisy"]),
    ("min_confidence = 0.9", ["double"]),
    ("min_confidence = 0.9\ntolerance = 'noisy=200'", ["double", "noisy"]),
    ("exact_only = true", ["double"]),
    ("exact_only = true\n[columns.noisy]\nfill = 'auto'", ["double", "noisy"]),
    ("fill_all = true\n[columns.double]\nfill = 'never'", ["noisy", "unrelated"]),
]


@pytest.mark.parametrize(("policy", "expected"), FILL_CASES)
def test_policy_selects_the_fills(rng, policy, expected):
    rows = generate_noisy_rows(rng)
    assert list_complete_columns(fill_with_policy(rows, policy).rows) == expected
    fit_with_policy(rows, policy)
    assert list_complete_columns(apply_model(rows)) == expected


def test_apply_overrides_the_saved_policy(rng):
    rows = generate_noisy_rows(rng)
    fit_with_policy(rows, "min_confidence = 0.9\n[columns.double]\nfill = 'never'")
    assert list_complete_columns(apply_model(rows, "--min-confidence", 0)) == ["noisy"]
    Path("other.toml").write_text("[columns.double]\nmethod = 'median'")
    assert list_complete_columns(apply_model(rows, "--config", "other.toml")) == ["double"]
    Path("other.toml").write_text("[columns.double]\nfill = 'auto'")
    process = run_cellfill("apply", "saved.model", "new.csv", "--config", "other.toml", status=2)
    assert 'line 1: the model cannot predict "double"' in process.stderr


def create_interleaved_series():
    values = {"a": [None, 10, None, 30, 30, 80, None], "b": [100, None, None, 400, 400, 400, 900]}
    return [
        {"sensor": sensor, "level": values[sensor][step], "unit": "cm"}
        for step in range(7)
        for sensor in "ab"
    ]


# The missing cells, in order: a0, b1, a2, b2 and a6.
METHOD_CASES = [
    ("'constant'\nvalue = 0", False, ["0"] * 5),
    ("'constant'\nvalue = 0", True, ["0"] * 5),
    ("'forward'", False, ["", "10", "10", "10", "400"]),
    ("'forward'", True, ["", "100", "10", "100", "80"]),
    ("'linear'", False, ["", "15", "20", "25", "650"]),
    ("'linear'", True, ["", "200", "20", "300", ""]),
    ("'median'", False, ["100"] * 5),
    ("'median'", True, ["30", "400", "30", "400", "30"]),
    ("'mode'", False, ["400"] * 5),
    ("'mode'", True, ["30", "400", "30", "400", "30"]),
]


@pytest.mark.parametrize(("method", "is_grouped", "expected"), METHOD_CASES)
def test_plain_method(method, is_grouped, expected):
    rows = create_interleaved_series()
    indices = [index for index, row in enumerate(rows) if row["level"] is None]
    policy = "group_by = 'sensor'\n" * is_grouped
    policy += f"[columns.level]\ntype = 'integer'\nmethod = {method}"
    result = fill_with_policy(rows, policy)
    assert list(result.get_cells("level", indices).values()) == expected
    assert result.evidence[3, "level"]["source"] == "policy"
    fit_with_policy(rows, policy)
    assert apply_model(rows) == result.rows


def test_linear_method_follows_the_time_column():
    rows = [{"day": day, "level": level} for day, level in [(11, 200), (2, ""), (1, 100), (20, 7)]]
    result = fill_with_policy(rows, "order_by = 'day'\n[columns.level]\nmethod = 'linear'")
    assert result.rows[1]["level"] == "110"


def test_saved_median_is_that_of_the_training_table(rng):
    rows = generate_noisy_rows(rng, 201)
    fit_with_policy(rows, "[columns.x]\nmethod = 'median'")
    expected = statistics.median(row["x"] for row in rows)
    assert apply_model([rows[5] | {"x": ""}, rows[6]])[0]["x"] == str(expected)


@pytest.mark.parametrize("method", ["forward", "linear", "median"])
def test_plain_method_in_a_table_of_several_batches(method):
    # One outage spans the boundary between two batches.
    row_count, outage = 260_000, range(160_000, 170_001)
    rows = [{"step": i, "level": "" if i in outage else 2 * i} for i in range(row_count)]
    result = fill_with_policy(rows, f"[columns.level]\nmethod = '{method}'")
    cells = result.get_cells("level", outage)
    if method == "median":
        median = statistics.median(row["level"] for row in rows if row["level"] != "")
        assert abs(int(cells[outage[0]]) - median) <= 1
    else:
        assert cells == {i: str(2 * (i if method == "linear" else outage[0] - 1)) for i in outage}


def test_constant_date_takes_the_column_format(rng):
    rows = [{"id": index, "day": f"{rng.randint(13, 28)}/03/2024"} for index in range(30)]
    mask_cells(rows, "day", [4])
    result = fill_with_policy(rows, "[columns.day]\nmethod = 'constant'\nvalue = 2024-01-31")
    assert result.rows[4]["day"] == "31/01/2024"


@pytest.mark.parametrize("bounds", ["[200, 300]", "'200:300'", "[200.0, inf]"])
def test_bounds_limit_the_fills(rng, bounds):
    result = fill_with_policy(generate_noisy_rows(rng), f"[columns.noisy]\nbounds = {bounds}")
    fills = [float(text) for text in result.get_cells("noisy", range(1, 200, 20)).values() if text]
    assert min(fills) >= 200
    assert (max(fills) > 300) == ("inf" in bounds)


def test_missing_tokens_apply_to_one_column(rng):
    rows = generate_orders(rng)
    expected = rows[0]["city"], rows[1]["city"], str(rows[2]["qty"])
    rows[0]["city"], rows[1]["city"], rows[2]["qty"], rows[3]["name"] = "later", "a=b", 77, "later"
    policy = "[columns.city]\nmissing = ['later', 'a=b']\n[columns.qty]\nmissing = 77"
    result = fill_with_policy(rows, policy)
    assert (result.rows[0]["city"], result.rows[1]["city"], result.rows[2]["qty"]) == expected
    assert (3, "name") not in result.evidence


def test_type_flag_overrides_only_its_column(rng):
    Path("in.csv").write_text(format_csv(generate_noisy_rows(rng)))
    Path("policy.toml").write_text("[columns.x]\ntype = 'code'\n[columns.double]\ntype = 'code'")
    arguments = ["--config", "policy.toml", "--type", "x=text", "--write-config", "-"]
    output = run_cellfill("profile", "in.csv", *arguments).stdout
    assert re.findall('# type = "(.*)"', output)[:2] == ["text", "code"]


@pytest.mark.parametrize(
    "aliases",
    [
        "{ Sin = 'Las Vegas', LV = 'Las Vegas' }",
        "{ 'Las Vegas' = ['Sin', 'LV'] }",
        "{ Sin = 'LV', LV = 'Las Vegas' }",
    ],
)
def test_aliases_are_one_value(rng, aliases):
    rows = generate_restaurants(rng, 300)
    indices = [index for index, row in enumerate(rows) if row["city"] == "Las Vegas"]
    for index in indices:
        rows[index]["city"] = rng.choice(["Las Vegas", "Sin", "Sin", "LV", "LV"])
    mask_cells(rows, "city", indices[:8])
    policy = f"[columns.city]\nmin_confidence = 0.9\naliases = {aliases}"
    expected = [row["city"] or "Las Vegas" for row in rows]
    assert [row["city"] for row in fill_with_policy(rows, policy).rows] == expected
    fit_with_policy(rows, policy)
    assert [row["city"] for row in apply_model(rows)] == expected


def test_each_column_has_its_own_lookup(rng):
    people = [
        {"id": f"P{index}", "name": generate_word(rng), "town": generate_word(rng)}
        for index in range(40)
    ]
    Path("people.csv").write_text(format_csv(people))
    pairs = [rng.sample(people, 2) for _ in range(30)]
    rows = [{"buyer": buyer["id"], "seller": seller["id"], "to": ""} for buyer, seller in pairs]
    policy = """
        lake = "people.csv"
        column = ["to", "from"]
        columns.to = { on = "buyer=id", lake_column = "town" }
        columns.from = { on = ["seller=id"], lake_column = "people:name" }
    """
    expected = [(buyer["town"], seller["name"]) for buyer, seller in pairs]
    assert [(row["to"], row["from"]) for row in fill_with_policy(rows, policy).rows] == expected


def test_policy_of_an_ignored_column_is_unused(rng):
    rows = generate_noisy_rows(rng)
    policy = "ignore = 'unrelated'\n[columns.noisy]\nmethod = 'median'\ntolerance = 3"
    result = fill_with_policy(rows, policy, "--ignore", "noisy", "--fill-all")
    assert list_complete_columns(result.rows) == ["double"]


def test_plain_estimate_is_refused_in_multiple_imputation():
    Path("in.csv").write_text("a,b\n" + "".join(f"{i},{i % 7 or ''}\n" for i in range(30)))
    Path("policy.toml").write_text('[columns.b]\nmethod = "median"\n')
    process = run_cellfill(
        "fill", "in.csv", "--config", "policy.toml", "--imputations", 2, status=2
    )
    assert "every imputation the same estimate" in process.stderr
