"""Values that stand for "unknown" are reported and kept, and are neither learned nor written."""

import csv
import io
import random
from datetime import date, timedelta
from pathlib import Path

import pytest
from support import fill_rows, format_csv, generate_word, mask_cells, run_cellfill

NOTE = "taken as a placeholder"


@pytest.fixture(params=[1, 2, 3])
def rng(request):
    return random.Random(request.param)


def insert_markers(rng, rows, column, markers, fraction=0.1):
    """Writes `markers` to a fraction of the rows and empties 12 others.

    Returns the original values of the marked cells and of the emptied cells, by row index.
    """
    indices = rng.sample(range(len(rows)), 12 + int(fraction * len(rows)))
    marked = mask_cells(rows, column, indices[12:])
    for index in marked:
        rows[index][column] = rng.choice(markers)
    return marked, mask_cells(rows, column, indices[:12])


def generate_readings(rng):
    loads = [rng.uniform(5, 30) for _ in range(rng.randint(150, 400))]
    return [{"load": f"{x:.2f}", "heat": f"{x * 0.8 + rng.gauss(0, 0.2):.1f}"} for x in loads]


def generate_products(rng):
    colors = [generate_word(rng) for _ in range(rng.randint(4, 7))]
    catalog = [(generate_word(rng), colors[i % len(colors)]) for i in range(rng.randint(10, 30))]
    return [
        {"product": product, "color": color, "count": rng.randint(1, 9)}
        for product, color in rng.choices(catalog, k=rng.randint(300, 500))
    ]


def compute_max_error(rows, column, original_values):
    return max(abs(float(rows[i][column]) - float(value)) for i, value in original_values.items())


def assert_cells_unchanged(result, rows, column, indices):
    assert result.get_cells(column, indices) == {index: rows[index][column] for index in indices}


def get_profile(rows, *arguments):
    Path("in.csv").write_text(format_csv(rows), encoding="utf-8")
    process = run_cellfill("profile", "in.csv", *arguments)
    return process.stdout + process.stderr


@pytest.mark.parametrize(
    "codes", [["-999", "-999.0"], ["9999"], ["-99.9"], ["-1"], ["-32768"], ["-999", "999.9"]]
)
def test_numeric_codes_are_kept_and_not_learned(rng, codes):
    rows = generate_readings(rng)
    marked, masked = insert_markers(rng, rows, "heat", codes)
    result = fill_rows(rows)
    assert compute_max_error(result.rows, "heat", masked) < 1
    assert_cells_unchanged(result, rows, "heat", marked)
    assert result.summary.count(NOTE) == 1
    assert '--missing "heat=' in result.summary and '--not-missing "heat=' in result.summary


@pytest.mark.parametrize("codes", [["99"], ["97", "98", "99"], ["9"], ["-9", "-8"], ["77", "88"]])
def test_refusal_codes_are_not_points_of_a_scale(rng, codes):
    rows = [
        {name: min(5, max(1, round(level + rng.gauss(0, 0.4)))) for name in "abcd"}
        for level in [rng.uniform(0.5, 5.5) for _ in range(300)]
    ]
    marked, masked = insert_markers(rng, rows, "a", codes)
    result = fill_rows(rows, "--fill-all")
    assert compute_max_error(result.rows, "a", masked) <= 2
    assert_cells_unchanged(result, rows, "a", marked)
    assert NOTE in result.summary


@pytest.mark.parametrize("placeholder", ["1900-01-01", "1970-01-01", "1899-12-30", "9999-12-31"])
def test_placeholder_dates_are_not_learned(rng, placeholder):
    days = [date(2022, 1, 1) + timedelta(rng.randrange(700)) for _ in range(250)]
    rows = [{"sent": day, "received": day + timedelta(rng.randint(2, 6))} for day in days]
    marked, masked = insert_markers(rng, rows, "received", [placeholder], rng.uniform(0.05, 0.4))
    result = fill_rows(rows)
    for index in masked:
        assert 0 < (date.fromisoformat(result.rows[index]["received"]) - days[index]).days < 10
    assert_cells_unchanged(result, rows, "received", marked)


@pytest.mark.parametrize(("latitude", "longitude"), [(48, 11), (52, 0), (-23, -46)])
def test_zero_coordinates_are_not_positions(rng, latitude, longitude):
    towns = [
        (generate_word(rng), latitude + rng.uniform(-3, 3), longitude + rng.uniform(-3, 3))
        for _ in range(8)
    ]
    rows = [
        {"town": town, "y": f"{rng.gauss(y, 0.05):.4f}", "x": f"{rng.gauss(x, 0.05):.4f}"}
        for town, y, x in rng.choices(towns, k=250)
    ]
    marked, masked = insert_markers(rng, rows, "y", ["0"])
    for index in marked:
        rows[index]["x"] = "0.0"
    result = fill_rows(rows)
    assert compute_max_error(result.rows, "y", masked) < 0.3
    assert "unknown position" in result.summary


@pytest.mark.parametrize(
    ("labels", "fraction"), [(["Unbekannt"], 0.55), (["TBD"], 0.06), (["未定", "Unknown"], 0.35)]
)
def test_placeholder_labels_are_never_written(rng, labels, fraction):
    rows = generate_products(rng)
    marked, masked = insert_markers(rng, rows, "color", labels, fraction)
    result = fill_rows(rows)
    assert result.get_cells("color", masked) == masked
    assert_cells_unchanged(result, rows, "color", marked)
    assert all(f'"{label}"' in result.summary for label in labels)


def test_frequent_default_token_under_every_key_is_filled(rng):
    rows = generate_products(rng)
    marked, _ = insert_markers(rng, rows, "color", ["N/A"], 0.35)
    assert fill_rows(rows).get_cells("color", marked) == marked


@pytest.mark.parametrize("token", [".", "..", "—", "*"])
def test_punctuation_among_numbers_is_filled(rng, token):
    rows = generate_readings(rng)
    marked, _ = insert_markers(rng, rows, "heat", [token])
    assert compute_max_error(fill_rows(rows).rows, "heat", marked) < 1
    assert_cells_unchanged(fill_rows(rows, "--not-missing", token), rows, "heat", marked)


@pytest.mark.parametrize("limits", [[12], [17], [10, 12, 14, 16]])
def test_censored_values_leave_the_column_numeric(rng, limits):
    rows = generate_readings(rng)
    high_indices = [i for i, row in enumerate(rows) if float(row["heat"]) > 20]
    low_indices = [i for i, row in enumerate(rows) if float(row["load"]) < 9]
    high = mask_cells(rows, "heat", rng.sample(high_indices, 4))
    low = mask_cells(rows, "heat", rng.sample(low_indices, 4))
    for row in rows:
        if row["heat"] and float(row["heat"]) < (limit := rng.choice(limits)):
            row["heat"] = f"<{limit}"
    result = fill_rows(rows)
    assert compute_max_error(result.rows, "heat", high) < 1
    assert all(float(text or 0) < min(limits) for text in result.get_cells("heat", low).values())
    assert "a limit, not a measurement" in result.summary


REAL_COLUMNS = {
    "zero-inflated amount": lambda rng: rng.choice([0, round(rng.gauss(500, 20), 2)]),
    "capped value": lambda rng: min(999, round(rng.lognormvariate(5.5, 1))),
    "repeated heavy tail": lambda rng: rng.choices([5, 10, 20, 50, 5000], [9, 9, 9, 5, 1])[0],
    "signed scale": lambda rng: rng.randint(-1, 3),
    "count": lambda rng: int(rng.expovariate(0.7)),
    "codes": lambda rng: rng.choice([101, 102, 105, 110, 999]),
    "independent category": lambda rng: rng.choice(["Bus", "Car", "Rail", "Other", "None"]),
    "scale with an open end": lambda rng: rng.choice(["1", "2", "3", ">3"]),
    "stars": lambda rng: rng.choice(["0", "1", "*", "**", "***"]),
}


@pytest.mark.parametrize("kind", REAL_COLUMNS)
def test_real_values_are_not_reported(rng, kind):
    rows = [row | {"value": REAL_COLUMNS[kind](rng)} for row in generate_products(rng)]
    assert "taken as" not in get_profile(rows)


def test_values_that_other_columns_confirm_are_not_reported(rng):
    rows = generate_products(rng)
    prices = {row["product"]: rng.randint(5, 60) for row in rows} | {rows[0]["product"]: 999}
    for index, row in enumerate(rows):
        row["color"] = "Other" if row["color"] == rows[-1]["color"] else row["color"]
        row["price"] = prices[row["product"]]
        row["count"] = 99 if index % 40 == 0 else row["count"]
        row["weight"] = round(row["count"] * rng.uniform(2, 3), 1)
        amount = rng.choice([0, rng.uniform(1, 80)])
        row |= {"amount": f"{amount:.3f}", "tax": f"{amount * 0.2:.3f}"}
    assert "taken as" not in get_profile(rows)


def test_synonym_of_one_label_is_not_a_placeholder(rng):
    rows = generate_products(rng)
    color = rows[0]["color"]
    for row in rows:
        if row["color"] == color and rng.random() < 0.3:
            row["color"] = f"{color} tone"
    assert NOTE not in get_profile(rows)


def test_options_override_a_sentinel_in_fill(rng):
    rows = generate_readings(rng)
    marked, _ = insert_markers(rng, rows, "heat", ["-999", "-999.0"])
    assert compute_max_error(fill_rows(rows, "--missing", "heat=-999").rows, "heat", marked) < 1
    assert NOTE not in get_profile(rows, "--not-missing", "heat=-999")
    rows = generate_products(rng)
    marked, _ = insert_markers(rng, rows, "color", ["TBD"], 0.3)
    assert fill_rows(rows, "--missing", "tbd").get_cells("color", marked) == marked
    assert NOTE not in get_profile(rows, "--not-missing", "tbd")


def test_model_stores_sentinels_and_options_override_them_in_apply(rng):
    rows = generate_readings(rng)
    insert_markers(rng, rows, "heat", ["-999"])
    Path("train.csv").write_text(format_csv(rows))
    run_cellfill("fit", "train.csv", "-o", "model")
    Path("new.csv").write_text("load,heat\n20.00,-999.00\n,-999.00\n")

    def apply_model(*arguments):
        output = run_cellfill("apply", "model", "new.csv", "--fill-all", *arguments).stdout
        return list(csv.DictReader(io.StringIO(output)))

    default_rows = apply_model()
    assert default_rows[0]["heat"] == "-999.00"
    assert 10 < float(default_rows[1]["load"]) < 25
    assert float(apply_model("--missing", "heat=-999")[0]["heat"]) == pytest.approx(16, abs=1)
    assert float(apply_model("--not-missing", "heat=-999")[1]["load"]) < 10


def test_second_run_reads_leftover_tokens_as_missing(rng):
    rows = generate_products(rng)
    insert_markers(rng, rows, "color", ["NA"])
    rows += [{"product": "Novel", "color": "NA", "count": count} for count in range(1, 5)]
    first = fill_rows(rows)
    leftover = [index for index, row in enumerate(first.rows) if row["color"] == "NA"]
    assert len(leftover) == 4
    second = fill_rows(first.rows)
    assert second.rows == first.rows
    assert sorted(row for row, _ in second.evidence) == leftover
