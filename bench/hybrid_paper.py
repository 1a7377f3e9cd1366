"""Repeats the hybrid paper's experiments.

    python bench/hybrid_paper.py SUITE LAKE [--only {coverage,mnar}] [--table NAME]

SUITE contains data/lake/queries. LAKE is that suite's lake, built. Set CELLFILL to the program.
"""

import argparse
import random
import statistics
from pathlib import Path

from runner import Rows, fill_rows, read_csv

TABLES = {"forbes-market-value": "market value", "countries-poverty": "poverty"}
DRAW_COUNT = 10  # Of the rows that are open to lookup.


def predict_masked_cells(
    rows: Rows,
    column: str,
    masked_indices: list[int],
    lookup_fraction: float,
    *options: str,
    seed: int = 0,
) -> list[float | None]:
    """Masks and fills `masked_indices`. Only `lookup_fraction` of them keep a matching key."""
    key = next(iter(rows[0]))
    masked_rows = [dict(row) for row in rows]
    unmatched_indices = random.Random(seed).sample(
        masked_indices, round(len(masked_indices) * (1 - lookup_fraction))
    )
    for index in masked_indices:
        masked_rows[index][column] = ""
    for index in unmatched_indices:
        masked_rows[index][key] = f"unlisted {index}"
    filled = fill_rows(masked_rows, "--column", column, "--no-order", *options).rows
    return [
        float(filled[index][column]) if filled[index][column] else None for index in masked_indices
    ]


def compute_r2(true_values: list[float], predictions: list[float | None], baseline: float) -> float:
    errors = [
        (true_value - (baseline if prediction is None else prediction)) ** 2
        for true_value, prediction in zip(true_values, predictions, strict=True)
    ]
    return 1 - statistics.fmean(errors) / statistics.pvariance(true_values)


def sweep_coverage(name: str, rows: Rows, lake: str) -> None:
    column = TABLES[name]
    masked_indices = random.Random(1).sample(range(len(rows)), len(rows) // 2)
    cells = []
    for threshold in range(10, 100, 20):
        options = ("--lake", lake, "--method", "hybrid", "--coverage", str(threshold / 100))
        predictions = predict_masked_cells(rows, column, masked_indices, 1, *options)
        true_values = [float(rows[index][column]) for index in masked_indices]
        errors = [
            abs(g / t - 1)
            for t, g in zip(true_values, predictions, strict=True)
            if t and g is not None
        ]
        cells.append(f"{100 - 100 * statistics.fmean(errors):.1f}")
    print(f"| {name} | {' | '.join(cells)} |")


def evaluate_mnar(name: str, rows: Rows, lake: str, rate: float) -> None:
    column = TABLES[name]
    ranked = sorted(range(len(rows)), key=lambda index: -float(rows[index][column]))
    masked_indices = ranked[: round(rate * len(rows))]
    true_values = [float(rows[index][column]) for index in masked_indices]
    baseline = statistics.fmean(
        float(rows[index][column]) for index in ranked[len(masked_indices) :]
    )
    runs: list[tuple[float, list[str]]] = [(1, ["--sources", "models"])]
    for method in ("hybrid", "auto"):
        runs += [(fraction, ["--lake", lake, "--method", method]) for fraction in (0.1, 0.35, 1)]
    scores = []
    for fraction, options in runs:
        draws = [
            predict_masked_cells(
                rows, column, masked_indices, fraction, "--fill-all", *options, seed=seed
            )
            for seed in range(DRAW_COUNT if fraction < 1 else 1)
        ]
        scores.append(statistics.fmean(compute_r2(true_values, draw, baseline) for draw in draws))
    print(f"| {name} | {rate:.0%} | {' | '.join(f'{score:.2f}' for score in scores)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("lake")
    parser.add_argument("--only", choices=["coverage", "mnar"], help="run one experiment")
    parser.add_argument("--table", choices=TABLES, help="run on one table")
    arguments = parser.parse_args()
    tables = {}
    for name in [arguments.table] if arguments.table else TABLES:
        rows = read_csv(arguments.suite / f"data/lake/queries/{name}.csv")
        tables[name] = [row for row in rows if row[TABLES[name]]]
    if arguments.only != "mnar":
        print("| 100 - MAPE at coverage | 10% | 30% | 50% | 70% | 90% |")
        print("|---|--:|--:|--:|--:|--:|")
        for name, rows in tables.items():
            sweep_coverage(name, rows, arguments.lake)
        print()
    if arguments.only != "coverage":
        print(
            "| R² | masked | model | hybrid, 10% open | 35% | all | default, 10% open | 35% | all |"
        )
        print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
        for name, rows in tables.items():
            for rate in (0.1, 0.25, 0.5):
                evaluate_mnar(name, rows, arguments.lake, rate)


if __name__ == "__main__":
    main()
