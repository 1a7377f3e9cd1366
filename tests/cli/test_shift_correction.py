"""Looked-up cells correct the estimates of values that are missing not at random."""

import csv
import io
import random
import statistics
from pathlib import Path

import pytest
from support import fill_rows, format_csv, generate_word, mask_cells, run_cellfill

CORRECTION_TEXT = "missing cells that were looked up"


def generate_shops(seed, mechanism, lookup_noise, row_count=800):
    """Masks 30% of `revenue`, and builds a lake with 20% of those rows and 80% of the others.

    Returns the rows, and the true value of each masked cell that the lake lacks.
    """
    rng = random.Random(seed)
    rows = []
    for _ in range(row_count):
        staff, area = rng.gauss(50, 10), rng.gauss(200, 40)
        revenue = 300 + 4 * staff + area + rng.gauss(0, 60)
        name = f"{generate_word(rng)} {generate_word(rng)}"
        numbers = {"staff": staff, "area": area, "revenue": revenue}
        rows.append({"shop": name} | {key: round(value, 2) for key, value in numbers.items()})
    get_sort_key = {
        "largest": lambda row: -row["revenue"],
        "smallest": lambda row: row["revenue"],
        "extreme": lambda row: -abs(row["revenue"] - 700),
        "random": lambda row: rng.random(),
        "by_feature": lambda row: rng.gauss(row["staff"], 10),
    }[mechanism]
    indices = sorted(range(row_count), key=lambda index: get_sort_key(rows[index]))
    masked_indices = set(indices[: row_count * 3 // 10])
    lake_rows = {
        index: {
            "shop": row["shop"],
            "revenue": round(row["revenue"] + rng.gauss(0, lookup_noise), 2),
        }
        for index, row in enumerate(rows)
        if rng.random() < (0.2 if index in masked_indices else 0.8)
    }
    Path("lake").mkdir()
    Path("lake", "shops.csv").write_text(format_csv(list(lake_rows.values())))
    true_values = mask_cells(rows, "revenue", sorted(masked_indices))
    return rows, {i: float(value) for i, value in true_values.items() if i not in lake_rows}


def compute_errors(output, true_values):
    return [float(output.rows[index]["revenue"]) - value for index, value in true_values.items()]


def compute_rmse(output, true_values):
    return statistics.fmean(error**2 for error in compute_errors(output, true_values)) ** 0.5


def compute_coverage(output, true_values):
    intervals = {index: output.evidence[index, "revenue"]["interval"] for index in true_values}
    return statistics.fmean(
        lower <= true_values[index] <= upper for index, (lower, upper) in intervals.items()
    )


@pytest.mark.parametrize("lookup_noise", [0, 15])
@pytest.mark.parametrize(("mechanism", "direction"), [("largest", "above"), ("smallest", "below")])
@pytest.mark.parametrize(("seed", "row_count"), [(1, 500), (2, 1200)])
def test_lookups_correct_a_missing_tail(seed, row_count, mechanism, direction, lookup_noise):
    rows, true_values = generate_shops(seed, mechanism, lookup_noise, row_count)
    output = fill_rows(rows, "--lake", "lake")
    uncorrected_rmse = compute_rmse(fill_rows(rows, "--fill-all"), true_values)
    assert compute_rmse(output, true_values) < 0.5 * uncorrected_rmse
    assert abs(statistics.fmean(compute_errors(output, true_values))) < 0.2 * uncorrected_rmse
    assert compute_coverage(output, true_values) > 0.8
    observed_values = [row["revenue"] for row in rows if row["revenue"] != ""]
    assert (
        not min(observed_values)
        <= statistics.median(float(output.rows[index]["revenue"]) for index in true_values)
        <= max(observed_values)
    )
    for index in true_values:
        text = output.get_evidence_text(index, "revenue")
        assert CORRECTION_TEXT in text and f"{direction} the models' estimates" in text


def test_lookups_correct_two_missing_tails():
    rows, true_values = generate_shops(3, "extreme", 0)
    output = fill_rows(rows, "--lake", "lake")
    uncorrected_rmse = compute_rmse(fill_rows(rows, "--fill-all"), true_values)
    assert compute_rmse(output, true_values) < 0.8 * uncorrected_rmse
    assert compute_coverage(output, true_values) > 0.8


@pytest.mark.parametrize("lookup_noise", [0, 15])
@pytest.mark.parametrize("mechanism", ["random", "by_feature"])
@pytest.mark.parametrize("seed", range(3))
def test_values_missing_at_random_are_not_corrected(seed, mechanism, lookup_noise):
    rows, true_values = generate_shops(seed, mechanism, lookup_noise)
    output = fill_rows(rows, "--lake", "lake", "--fill-all")
    assert compute_rmse(output, true_values) < 70
    for index in true_values:
        assert CORRECTION_TEXT not in output.get_evidence_text(index, "revenue")


def test_saved_model_applies_the_correction():
    rows, true_values = generate_shops(4, "largest", 0)
    expected = fill_rows(rows, "--lake", "lake")
    run_cellfill("fit", "in.csv", "--lake", "lake", "--column", "revenue", "-o", "shops.model")
    process = run_cellfill("apply", "shops.model", "in.csv")
    values = [float(line.split(",")[-1]) for line in process.stdout.splitlines()[1:]]
    for index in true_values:
        assert values[index] == pytest.approx(float(expected.rows[index]["revenue"]), abs=10)


def test_imputations_are_drawn_from_the_correction():
    rows, true_values = generate_shops(5, "largest", 0)
    Path("in.csv").write_text(format_csv(rows))
    output = run_cellfill("fill", "in.csv", "--lake", "lake", "--imputations", 2).stdout
    draws = [
        float(row["revenue"])
        for row in csv.DictReader(io.StringIO(output))
        if row[".imp"] != "0" and int(row[".id"]) - 1 in true_values
    ]
    assert statistics.fmean(draws) == pytest.approx(statistics.fmean(true_values.values()), abs=20)
