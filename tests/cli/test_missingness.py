"""Missing cells whose values do not exist stay empty, and the others are filled."""

import random
import re
from datetime import date, timedelta

import pytest
from support import fill_rows, generate_word, mask_cells, run_cellfill


@pytest.fixture(params=[(1, 150), (2, 900)], ids=["small", "large"])
def people(request):
    """Rows in which `y` and `z` follow `x`, and a generator for further columns."""
    seed, row_count = request.param
    rng = random.Random(seed)
    rows = []
    for _ in range(row_count):
        x = rng.uniform(10, 90)
        y, z = x + rng.gauss(0, 3), 2 * x + rng.gauss(0, 6)
        rows.append({"x": f"{x:.1f}", "y": f"{y:.1f}", "z": f"{z:.1f}", "age": rng.randint(1, 80)})
    return rows, rng


def find_rows(rows, predicate):
    return [index for index, row in enumerate(rows) if predicate(row)]


def compute_fill_rate(result, column, indices):
    return sum(map(bool, result.get_cells(column, indices).values())) / len(indices)


def mask_structure_and_random_cells(rows, rng, columns, structural_indices):
    others = sorted(set(range(len(rows))) - set(structural_indices))
    random_indices = rng.sample(others, len(others) // 20)
    for column in columns:
        mask_cells(rows, column, structural_indices)
    mask_cells(rows, columns[0], random_indices)
    return random_indices


@pytest.mark.parametrize("levels", [("yes", "no"), ("tak", "nie"), (3, 0)], ids=str)
def test_gate_value_is_not_applicable(people, levels):
    rows, rng = people
    for row in rows:
        row["gate"] = rng.choices(levels, [3, 2])[0]
    gated = find_rows(rows, lambda row: row["gate"] == levels[1])
    recoverable = mask_structure_and_random_cells(rows, rng, ["y"], gated)
    for options in ([], ["--fill-all"], ["--column", "y"]):
        result = fill_rows(rows, *options)
        assert {result.evidence[index, "y"]["reason"] for index in gated} == {"not applicable"}
        assert compute_fill_rate(result, "y", recoverable) == 1
    assert f"y is empty in all {len(gated)} rows where gate is" in result.summary
    assert compute_fill_rate(fill_rows(rows, "--ignore", "gate", "--column", "y"), "y", gated) == 1


@pytest.mark.parametrize("is_sorted", [False, True])
def test_threshold_shared_by_columns_is_not_applicable(people, is_sorted):
    rows, rng = people
    if is_sorted:
        rows.sort(key=lambda row: row["age"] // 3)
    children = find_rows(rows, lambda row: row["age"] < 18)
    recoverable = mask_structure_and_random_cells(rows, rng, ["y", "z"], children)
    result = fill_rows(rows)
    assert compute_fill_rate(result, "y", children) == compute_fill_rate(result, "z", children) == 0
    assert compute_fill_rate(result, "y", recoverable) >= 0.8


def test_mutually_exclusive_columns_stay_empty(people):
    rows, rng = people
    for row in rows:
        row[rng.choice("yyz")] = ""
    assert fill_rows(rows, "--fill-all").summary.startswith("Filled 0 of")


def test_group_without_values_is_unsupported_until_named(people):
    rows, rng = people
    sites = [generate_word(rng) for _ in range(7)]
    for row in rows:
        row["site"] = rng.choice(sites)
    unobserved = find_rows(rows, lambda row: row["site"] in sites[:2])
    mask_cells(rows, "y", unobserved)
    result = fill_rows(rows)
    assert compute_fill_rate(result, "y", unobserved) == 0
    assert all(result.evidence[index, "y"]["best_guess"] for index in unobserved)
    assert 'add --column "y"' in result.summary
    assert 'add --column "y"' in run_cellfill("profile", "in.csv").stdout
    assert compute_fill_rate(fill_rows(rows, "--column", "y"), "y", unobserved) > 0.95


def test_mostly_empty_column_is_filled_only_by_lookup(people):
    rows, rng = people
    colors = {generate_word(rng): rng.choice(["red", "green", "blue", "gray"]) for _ in range(9)}
    for row in rows:
        row["product"], row["color"] = rng.choice(list(colors.items()))
    indices = rng.sample(range(len(rows)), len(rows) * 6 // 10)
    mask_cells(rows, "y", indices)
    expected = mask_cells(rows, "color", rng.sample(range(len(rows)), len(indices)))
    result = fill_rows(rows)
    assert {result.evidence[i, "y"]["reason"] for i in indices} == {"the column is mostly empty"}
    assert result.compute_accuracy("color", expected) > 0.95


def test_block_is_unsupported_outside_a_series_and_an_outage_is_recoverable(people):
    rows, rng = people
    level = 50
    for row in rows:
        level += rng.gauss(0, 1)
        row |= {name: f"{level + rng.gauss(0, 0.3):.2f}" for name in ("x", "y", "z", "w")}
    block = range(60, 85)
    for column in "yzw":
        mask_cells(rows, column, block)
    shuffled = rng.sample(rows, len(rows))
    assert fill_rows(shuffled).summary.startswith("Filled 0 of")

    for index, row in enumerate(rows):
        row["day"] = date(2020, 1, 1) + timedelta(index)
    assert compute_fill_rate(fill_rows(rows), "y", block) == 1


def test_first_row_of_each_group_is_unsupported(people):
    rows, rng = people
    first_rows = sorted({0, *rng.sample(range(len(rows)), len(rows) // 6)})
    for index, row in enumerate(rows):
        row["subject"] = generate_word(rng) if index in first_rows else rows[index - 1]["subject"]
    mask_cells(rows, "y", first_rows)
    assert compute_fill_rate(fill_rows(rows), "y", first_rows) == 0


def test_zero_computed_from_the_missing_cell_is_no_gate(people):
    rows, rng = people
    prices = {generate_word(rng): rng.randint(300, 9000) / 100 for _ in range(8)}
    for row in rows:
        row["product"], row["price"] = rng.choice(list(prices.items()))
        row["total"] = round(row["price"] * row["age"], 2)
    expected = mask_cells(rows, "price", range(0, len(rows), 9))
    for index in expected:
        rows[index]["total"] = 0
    assert fill_rows(rows).get_cells("price", expected) == expected


def test_randomly_missing_cells_get_no_finding(people):
    rows, rng = people
    for column in "xyz":
        mask_cells(rows, column, rng.sample(range(len(rows)), len(rows) // 4))
    assert "exist" not in fill_rows(rows).summary


def test_saved_model_keeps_its_missingness_rules(people):
    rows, rng = people
    for row in rows:
        row["employed"] = rng.choice(["yes", "no"])
    unemployed = find_rows(rows, lambda row: row["employed"] == "no")
    mask_structure_and_random_cells(rows, rng, ["y"], unemployed)
    fill_rows(rows)
    run_cellfill("fit", "in.csv", "-o", "model")
    assert f"{len(unemployed)}: not applicable" in run_cellfill("apply", "model", "in.csv").stderr


def test_estimates_leave_the_observed_range_with_wider_intervals(people):
    rows, _ = people
    rows = [{"x": row["x"], "y": row["y"]} for row in rows]
    expected = mask_cells(rows, "y", find_rows(rows, lambda row: float(row["x"]) > 72))
    result = fill_rows(rows, "--column", "y")
    lines = {float(rows[index]["x"]): result.evidence[index, "y"] for index in expected}
    nearest, farthest = lines[min(lines)], lines[max(lines)]
    assert float(farthest["value"]) > max(float(row["y"] or 0) for row in rows)
    assert farthest["confidence"] < nearest["confidence"]
    intervals = [(result.evidence[i, "y"]["interval"], float(y)) for i, y in expected.items()]
    assert sum(low <= y <= high for (low, high), y in intervals) >= 0.85 * len(intervals)


@pytest.mark.parametrize("seed", range(4))
def test_finding_has_short_thresholds_and_no_implied_condition(seed):
    rng = random.Random(seed)
    sites = [generate_word(rng) for _ in range(12)]
    first_months = {site: rng.randrange(14, 70) for site in rng.sample(sites, 5)}
    rows = [
        {
            "site": site,
            "year": 2000 + month // 12,
            "time": 2000 + month / 12,
            "sales": rng.randint(50, 900) if month >= first_months.get(site, 0) else "",
        }
        for site in sites
        for month in range(120)
    ]
    findings = re.findall(r"rows where (.*), so the values", fill_rows(rows).summary)
    assert any("time is" in finding for finding in findings)
    for finding in findings:
        assert not re.search(r"\.\d{3}", finding)
        assert len(re.findall(r"(?:year|time) is [\d.]+ or less", finding)) <= 1
