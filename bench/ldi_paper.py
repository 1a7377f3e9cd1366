"""Compares FMW, LDI and the default method on the LDI paper's four tables.

    python bench/ldi_paper.py SUITE CELLS --llm MODEL [--llm-url URL]

CELLS cells are masked in each table, and a prompt has 3 examples. The methods run in ascending
order of prompt length. Replies are cached, so an interrupted run resumes.
"""

import math
import random
import re
import statistics
import sys
from pathlib import Path

from runner import fill_rows, print_table, read_csv

TARGETS = {
    "restaurant": "city",
    "buy": "manufacturer",
    "phone_1k": "brand_name",
    "zomato_1k": "location",
}
EXAMPLE_COUNT = 3
METHODS = {
    "default": ["--fill-all"],
    "LDI": ["--method", "ldi"],
    "FMW": ["--method", "ldi", "--all-columns", "--random-rows"],
}


def compute_wilson_interval(success_count: int, trial_count: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a proportion."""
    z = statistics.NormalDist().inv_cdf(0.975)
    center = success_count + z**2 / 2
    radius = z * math.sqrt(success_count * (1 - success_count / trial_count) + z**2 / 4)
    return max(0, center - radius) / (trial_count + z**2), (center + radius) / (trial_count + z**2)


def score_method(suite: Path, name: str, cell_count: int, options: list[str]) -> list[str]:
    """Masks the same cells for each method. Returns the exact matches, interval and tokens."""
    column = TARGETS[name]
    rows = [row for row in read_csv(suite / "data" / "text" / f"{name}.csv.gz") if row[column]]
    masked_indices = random.Random(0).sample(range(len(rows)), cell_count)
    expected_values = {index: rows[index][column] for index in masked_indices}
    for index in masked_indices:
        rows[index][column] = ""
    filled = fill_rows(rows, "--column", column, "--examples", str(EXAMPLE_COUNT), *options)
    match_count = sum(
        expected.strip().casefold() == filled.rows[index][column].casefold()
        for index, expected in expected_values.items()
    )
    # The summary counts prompt, reply and cached tokens separately.
    counts = re.findall(r"([\d,]+) (?:prompt |reply )?tokens?", filled.measurement.summary)
    token_count = sum(int(count.replace(",", "")) for count in counts)
    low, high = compute_wilson_interval(match_count, cell_count)
    return [f"{match_count / cell_count:.2f}", f"{low:.2f} to {high:.2f}", f"{token_count:,}"]


def main(suite: Path, cell_count: int, llm_options: list[str]) -> None:
    print_table(["method", "table", "exact matches", "95% interval", "tokens"], [])
    for method, options in METHODS.items():
        for name in TARGETS:
            scores = score_method(suite, name, cell_count, [*options, *llm_options])
            print("|", " | ".join([method, name, *scores]), "|", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
