"""Numbers and categories that can only be estimated."""

import json
import math
import random

import pytest
from support import fill_rows, generate_word, mask_cells, run_cellfill


def generate_homes(rng, row_count=600):
    rows = []
    for _ in range(row_count):
        area, zone = rng.randint(30, 200), rng.choice(["north", "south", "centre"])
        price = area * (4 if zone == "centre" else 2) + rng.gauss(0, 15)
        rooms = max(1, round(area / 35 + rng.gauss(0, 0.3)))
        rows.append({"area": area, "zone": zone, "rooms": rooms, "price": f"${price:,.1f}"})
    return rows


def test_estimates_are_accurate_formatted_and_have_calibrated_intervals(rng):
    rows = generate_homes(rng)
    prices, rooms = (
        mask_cells(rows, "price", range(0, 600, 4)),
        mask_cells(rows, "rooms", range(1, 600, 9)),
    )
    result = fill_rows(rows)
    errors = [float(result.rows[i]["price"][1:]) - float(prices[i][1:]) for i in prices]
    assert math.hypot(*errors) / math.sqrt(len(errors)) < 20
    intervals = {i: result.evidence[i, "price"]["interval"] for i in prices}
    is_covered = [low <= float(prices[i][1:]) <= high for i, (low, high) in intervals.items()]
    assert 0.8 < sum(is_covered) / len(is_covered) < 0.98
    assert all(result.rows[i]["rooms"].isdigit() for i in rooms)
    assert "area" in result.get_evidence_text(0, "price")


def test_fills_are_clamped_to_observed_range_and_bounds(rng):
    rows = [{"km": km, "charge": max(0, 100 - 2 * km + rng.randint(-3, 0))} for km in range(48)] * 3
    rows = [{"km": 90, "charge": ""}, {"km": 1, "charge": ""}, *rng.sample(rows, len(rows))]
    assert int(fill_rows(rows).rows[0]["charge"]) in range(10)
    assert fill_rows(rows, "--bounds", "charge=:90").rows[1]["charge"] == "90"


def test_interpolation_uses_file_order_or_order_by(rng):
    rows = [{"t": t, "level": round(math.sin(t / 7) + rng.gauss(0, 0.02), 3)} for t in range(400)]
    expected = {
        rows[i]["t"]: float(v) for i, v in mask_cells(rows, "level", range(5, 400, 11)).items()
    }

    def compute_max_error(result):
        return max(
            abs(float(r["level"]) - expected.get(int(r["t"]), float(r["level"])))
            for r in result.rows
        )

    assert compute_max_error(fill_rows(rows, "--ignore", "t")) < 0.12
    rng.shuffle(rows)
    assert compute_max_error(fill_rows(rows, "--order-by", "t")) < 0.12


def test_text_tokens_predict_numeric_column(rng):
    ages = {"Junior": 8, "Dr": 50, "Mx": 30}
    rows = [
        {
            "name": f"{generate_word(rng)}, {title} {generate_word(rng)}",
            "age": ages[title] + rng.randint(-4, 4),
        }
        for title in rng.choices(list(ages), k=300)
    ]
    expected = mask_cells(rows, "age", range(30))
    result = fill_rows(rows)
    assert all(abs(int(result.rows[i]["age"]) - int(expected[i])) < 9 for i in expected)


@pytest.mark.parametrize("row_count", [40, 100, 1000])
def test_noise_gets_no_fills(row_count):
    filled = []
    for seed in range(8):
        rng = random.Random(seed)
        rows = [
            {
                "x": round(rng.gauss(0, 1), 2),
                "group": rng.choice("abcdefghijklmnopq"),
                "name": generate_word(rng),
                "amount": round(rng.lognormvariate(0, 1), 2),
                "colour": rng.choices(["red", "green", "blue"], [6, 3, 1])[0],
            }
            for _ in range(row_count)
        ]
        mask_cells(rows, "amount", rng.sample(range(row_count), row_count // 10))
        mask_cells(rows, "colour", rng.sample(range(row_count), row_count // 10))
        filled += [line for line in fill_rows(rows).evidence.values() if line["value"] is not None]
    assert filled == []


def test_fill_all_reports_median_fallback_as_source(rng):
    rows = [{"a": "x", "b": rng.randint(1, 999)} for _ in range(7)]
    mask_cells(rows, "b", [2])
    assert fill_rows(rows, "--fill-all").evidence[2, "b"]["source"] == "median"


def test_output_is_independent_of_thread_count(rng):
    rows = generate_homes(rng, 3000)
    for i, column in enumerate(rows[0]):
        mask_cells(rows, column, range(i, 3000, 7))
    assert fill_rows(rows, "--threads", 1).evidence == fill_rows(rows, "--threads", 4).evidence


def test_evaluate_scores_sources_and_baseline(rng):
    fill_rows(generate_homes(rng))

    def evaluate_scores(*options):
        records = json.loads(run_cellfill("evaluate", "in.csv", "--json", *options).stdout)
        return {(score["column"], score["method"]): score for score in records}

    mcar_scores = evaluate_scores(
        "--column", "price", "--column", "zone", "--rate", 0.1, "--repeats", 2
    )
    assert mcar_scores["price", "all"]["cells"] == 120
    assert mcar_scores["price", "all"]["r2"] > 0.8 > 0.01 > mcar_scores["price", "mean"]["r2"]
    assert mcar_scores["zone", "all"]["exact"] > mcar_scores["zone", "mode"]["exact"] + 0.15
    assert evaluate_scores("--column", "price", "--mechanism", "mnar")["price", "mean"]["r2"] < -5
    assert "100-MAPE" in run_cellfill("evaluate", "in.csv", "--mechanism", "mar").stdout


def test_row_missing_its_only_predictive_feature_gets_no_estimate(rng):
    rows = [
        {"sent": (day := rng.randrange(2000)), "got": day + rng.randrange(6)} for _ in range(30000)
    ]
    mask_cells(rows, "got", range(0, 30000, 10))
    mask_cells(rows, "sent", [*range(1, 30000, 100), *range(0, 30000, 1000)])
    result = fill_rows(rows, "--column", "sent")
    assert set(result.get_cells("sent", range(0, 30000, 1000)).values()) == {""}
    assert "" not in result.get_cells("sent", range(1, 30000, 100)).values()


def generate_specimens(rng, row_count):
    """Rows in which only `length` and `mass` predict `form`. The first 12 lack both."""
    forms = [generate_word(rng) for _ in range(2)]
    rows = []
    for index in range(row_count):
        size = rng.randrange(2)
        rows.append(
            {
                "site": rng.choice("abc"),
                "length": round(rng.gauss(40 + 6 * size, 2), 1) if index >= 12 else "",
                "mass": round(rng.gauss(3000 + 900 * size, 300)) if index >= 12 else "",
                "form": forms[size],
            }
        )
    return rows


@pytest.mark.parametrize("row_count", [120, 250, 400, 900])
@pytest.mark.parametrize("seed", range(2))
def test_category_stays_empty_in_a_row_without_its_predictors(seed, row_count):
    rng = random.Random(seed + row_count)
    rows = generate_specimens(rng, row_count)
    rng.shuffle(rows)
    unmeasured = [i for i, row in enumerate(rows) if row["mass"] == ""]
    measured = [i for i in range(row_count) if i not in unmeasured]
    mask_cells(rows, "form", unmeasured)
    forms = mask_cells(rows, "form", rng.sample(measured, row_count // 4))
    result = fill_rows(rows)
    assert set(result.get_cells("form", unmeasured).values()) == {""}
    assert result.compute_accuracy("form", forms) > 0.85
