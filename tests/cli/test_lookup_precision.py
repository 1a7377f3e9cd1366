"""Lookups in lakes that hold other editions, other definitions and invalid values."""

import math
import random
import statistics
from pathlib import Path

import pytest
from support import fill_rows, format_csv, generate_word, mask_cells

LOOKUP_OPTIONS = ("--lake", "lake", "--sources", "lookup")


@pytest.fixture(params=[(1, 120), (2, 200), (3, 400)], ids=str)
def sample(request):
    """A random generator and distinct entity names."""
    seed, row_count = request.param
    rng = random.Random(seed)
    Path("lake").mkdir()
    names = (f"{generate_word(rng)} {generate_word(rng)}" for _ in range(row_count))
    return rng, list(dict.fromkeys(names))


def write_lake_table(file_name, rows, rng):
    Path("lake", file_name).write_text(format_csv(rng.sample(rows, len(rows))), encoding="utf-8")


def compute_median_log_error(rows, column):
    """Masks every other cell of `column` and fills it. An unfilled cell has an infinite error."""
    expected = mask_cells(rows, column, range(0, len(rows), 2))
    actual = fill_rows(rows, *LOOKUP_OPTIONS).get_cells(column, expected)
    return statistics.median(
        abs(math.log(float(actual[i]) / float(expected[i]))) if actual[i] else math.inf
        for i in expected
    )


def test_earlier_editions_are_extrapolated(sample):
    rng, names = sample
    trends = {name: (rng.lognormvariate(12, 1.5), rng.gauss(0.02, 0.02)) for name in names}

    def generate_edition(year):
        return [
            {
                "town": name,
                "population": round(size * math.exp(growth * year + rng.gauss(0, 0.002))),
            }
            for name, (size, growth) in trends.items()
        ]

    for year in (-10, -5):
        write_lake_table(f"census{year}.csv", generate_edition(year), rng)
    # The latest edition, rescaled, has a median error of 0.067.
    assert compute_median_log_error(generate_edition(0), "population") < 0.02


def test_column_of_another_definition_does_not_bias_the_estimate(sample):
    rng, names = sample
    values = {name: rng.lognormvariate(12, 1.5) for name in names}
    price_levels = {name: rng.gauss(0, 0.08) for name in names}

    def generate_table(header, noise, price_exponent):
        return [
            {
                "region": name,
                header: round(
                    value * math.exp(rng.gauss(0, noise) + price_exponent * price_levels[name])
                ),
            }
            for name, value in values.items()
        ]

    write_lake_table("nominal.csv", generate_table("output", 0.07, 0), rng)
    for index in range(3):
        write_lake_table(f"adjusted{index}.csv", generate_table("output", 0.005, 1), rng)
    # The adjusted tables share one error. Their median error is 0.054, and the best mean's 0.036.
    assert compute_median_log_error(generate_table("output", 0, 0), "output") < 0.044


def test_placeholder_seen_in_validation_is_not_copied(sample):
    rng, names = sample
    rows = [{"station": name, "code": generate_word(rng).upper()} for name in names]
    placeholder_indices = range(0, len(rows), 15)
    write_lake_table(
        "codes.csv",
        [
            {**row, "code": "\\N"} if index in placeholder_indices else row
            for index, row in enumerate(rows)
        ],
        rng,
    )
    expected = mask_cells(rows, "code", range(0, len(rows), 2))
    assert fill_rows(rows, *LOOKUP_OPTIONS).get_cells("code", expected) == {
        index: "" if index in placeholder_indices else code for index, code in expected.items()
    }


def test_added_column_ignores_a_table_of_the_entities_parts(sample):
    rng, names = sample
    populations = {name: rng.randint(10**6, 10**7) for name in names}
    write_lake_table(
        "regions.csv",
        [
            {"region": name, "population": populations[name]}
            for name in names[: len(names) * 3 // 4]
        ],
        rng,
    )
    write_lake_table(
        "towns.csv",
        [
            {"town": generate_word(rng), "region": name, "population": rng.randint(10**4, 10**5)}
            for index, name in enumerate(names)
            for _ in range(1 if index % 10 == 0 else 3)
        ],
        rng,
    )
    rows = [{"region": name, "area": rng.randint(10, 999)} for name in names]
    output = fill_rows(rows, *LOOKUP_OPTIONS, "--column", "population")
    filled = {row["region"]: int(row["population"]) for row in output.rows if row["population"]}
    assert filled == {name: populations[name] for name in names[: len(names) * 3 // 4]}
