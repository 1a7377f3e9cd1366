"""Confidence, --tolerance, and drift in apply."""

import csv
import io
import json
import random
from datetime import date, timedelta
from pathlib import Path
from statistics import mean, quantiles

import pytest
from drift_tables import generate_sales, get_masked_cells, mask_sales
from support import fill_rows, format_csv, mask_cells, run_cellfill


def generate_regression(seed, row_count=400):
    """Returns rows whose noise in `cost` grows with `size`, and the masked costs by row index."""
    rng = random.Random(seed)
    rows = []
    for _ in range(row_count):
        size = rng.uniform(10, 100)
        rows.append({"size": round(size, 2), "cost": round(rng.gauss(5 * size, 10 + size / 5), 2)})
    return rows, mask_cells(rows, "cost", rng.sample(range(row_count), row_count * 3 // 10))


@pytest.mark.parametrize(
    ("seed", "setting"), [(1, None), (2, "cost=5"), (3, "cost=40"), (4, "cost=8%")]
)
def test_confidence_equals_fraction_within_tolerance(seed, setting):
    rows, true_costs = generate_regression(seed, 4000)
    result = fill_rows(rows, *(["--tolerance", setting] if setting else []))
    records = [result.evidence[i, "cost"] for i in true_costs]
    lower_quartile, _, upper_quartile = quantiles(row["cost"] for row in rows if row["cost"])
    for record in records:
        expected_tolerances = {
            None: (upper_quartile - lower_quartile) / 10,
            "cost=5": 5,
            "cost=40": 40,
            "cost=8%": 0.08 * float(record["value"]),
        }
        assert record["tolerance"] == pytest.approx(expected_tolerances[setting], rel=0.01)
    accuracy = mean(
        abs(float(record["value"]) - float(true_costs[record["row"]])) <= record["tolerance"]
        for record in records
    )
    assert mean(record["confidence"] for record in records) == pytest.approx(accuracy, abs=0.04)


def test_min_confidence_applies_to_the_tolerance():
    rows, true_costs = generate_regression(5)
    filled_counts = []
    for tolerance in (1, 25, 500):
        result = fill_rows(rows, "--tolerance", f"cost={tolerance}", "--min-confidence", 0.8)
        for record in result.evidence.values():
            assert (record["value"] is not None) == (record["confidence"] >= 0.8)
        filled_counts.append(sum(map(bool, result.get_cells("cost", true_costs).values())))
    assert 0 == filled_counts[0] < filled_counts[1] < filled_counts[2] == len(true_costs)


def test_profile_evaluate_and_apply_use_the_tolerance():
    rows, true_costs = generate_regression(6)
    Path("in.csv").write_text(format_csv(rows))
    run_cellfill("fit", "in.csv", "-o", "model")
    for tolerance, coverage in ((1, 0), (500, 1)):
        options = ("in.csv", "--tolerance", f"cost={tolerance}", "--min-confidence", 0.8)
        counts = f" {coverage * len(true_costs)} of {len(true_costs)} gaps"
        assert counts in run_cellfill("profile", *options).stdout
        assert counts in run_cellfill("apply", "model", *options).stderr
        scores = json.loads(run_cellfill("evaluate", *options, "--column=cost", "--json").stdout)
        assert [score["coverage"] for score in scores if score["method"] == "all"] == [coverage]


def test_explain_shows_confidence_tolerance_and_interval(rng):
    rows, true_costs = generate_regression(7)
    for row in rows:
        row["day"] = date(2024, 1, 1) + timedelta(round(row["size"] * 3 + rng.gauss(0, 4)))
    row_index = min(true_costs)
    mask_cells(rows, "day", [row_index])
    result = fill_rows(rows, "--tolerance", "cost=12.5", "--tolerance", "day=3")
    for column, tolerance_text in (("cost", "±12.5"), ("day", "±3 days")):
        text = run_cellfill("explain", "evidence.jsonl", "--row", row_index, "--column", column)
        confidence = result.evidence[row_index, column]["confidence"]
        expected = (
            f"Confidence: {min(confidence, 0.99):.0%} within {tolerance_text}\n  90% interval"
        )
        assert expected in text.stdout


def test_exact_fill_has_no_tolerance():
    result = fill_rows(mask_sales(generate_sales(1)), "--tolerance", "total=100")
    assert result.evidence[2, "total"]["value"]
    assert result.evidence[2, "total"]["tolerance"] is None


@pytest.mark.parametrize(
    ("setting", "status", "message"),
    [
        ("weight", 2, '"weight" is not a valid tolerance'),
        ("weight=", 2, "NAME=X or NAME=X%"),
        ("weight=-1", 2, "not negative"),
        ("weight=nan", 2, "not a valid tolerance"),
        ("weight=inf", 2, "not a valid tolerance"),
        ("weight=five%", 2, '"weight=five%" is not a valid tolerance'),
        ("sku=1", 2, "does not apply to a column of type category"),
        ("wieght=1", 1, 'Did you mean "weight"'),
    ],
)
def test_invalid_tolerance_is_rejected(setting, status, message):
    Path("in.csv").write_text(format_csv(mask_sales(generate_sales(1, 100))))
    process = run_cellfill("fill", "in.csv", "-o", "out.csv", "--tolerance", setting, status=status)
    assert message in process.stderr
    assert not Path("out.csv").exists()


@pytest.fixture(scope="module")
def apply_sales_model(tmp_path_factory):
    """A function that masks rows, applies the model, and returns the rows and the summary."""
    model = tmp_path_factory.mktemp("drift") / "model"
    run_cellfill("fit", "-", "-o", model, input=format_csv(generate_sales(0)))

    def apply_model(rows, *options):
        process = run_cellfill("apply", model, "-", *options, input=format_csv(mask_sales(rows)))
        return list(csv.DictReader(io.StringIO(process.stdout))), process.stderr

    return apply_model


@pytest.mark.parametrize("seed", range(1, 9))
def test_fresh_rows_from_the_same_generator_have_no_drift(apply_sales_model, seed):
    filled_rows, summary = apply_sales_model(generate_sales(seed, 20 * seed**2))
    assert "drifted" not in summary
    assert all(row["price"] and row["weight"] for row in filled_rows)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_changed_prices_stop_the_lookup_but_not_the_formula(apply_sales_model, seed):
    rows = generate_sales(seed, 200 * seed, price_seed=seed)
    filled_rows, summary = apply_sales_model(rows)
    assert "price has drifted" in summary
    assert "weight has drifted" not in summary
    for column in ("price", "total"):
        assert set(get_masked_cells(filled_rows, column, 0)) == {""}
    for column, remainder in (("price", 1), ("total", 2)):
        expected = list(map(str, get_masked_cells(rows, column, remainder)))
        assert get_masked_cells(filled_rows, column, remainder) == expected


@pytest.mark.parametrize("weight_shift", [25, -60])
def test_shifted_regression_is_filled_only_with_fill_all(apply_sales_model, weight_shift):
    rows = generate_sales(4, weight_shift=weight_shift)
    filled_rows, summary = apply_sales_model(rows)
    assert summary.count("has drifted") == summary.count("weight has drifted") == 1
    assert "--fill-all" in summary
    assert set(get_masked_cells(filled_rows, "weight", 3)) == {""}

    filled_rows, summary = apply_sales_model(rows, "--fill-all")
    assert "weight has drifted" in summary
    assert all(get_masked_cells(filled_rows, "weight", 3))
