"""Panels and factorial designs, whose keys recur in a fixed order and combine once each."""

import itertools
import random

import pytest
from support import fill_rows, generate_word, mask_cells


def generate_panel(rng, levels):
    subjects = [generate_word(rng) for _ in range(rng.randint(40, 90))]
    return [
        {"subject": subject, "visit": level, "score": rng.randint(0, 999)}
        for subject, level in itertools.product(subjects, levels)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_missing_key_is_the_unused_combination(seed):
    rng = random.Random(seed)
    levels = [generate_word(rng) for _ in range(rng.randint(3, 6))]
    rows = generate_panel(rng, levels)
    masked = [rows[i * len(levels) + rng.randrange(len(levels))] for i in range(20)]
    rng.shuffle(rows)
    expected = mask_cells(rows, "visit", [rows.index(row) for row in masked])
    result = fill_rows(rows, "--no-order")
    assert result.compute_accuracy("visit", expected) == 1
    assert "same subject" in result.get_evidence_text(min(expected), "visit")


@pytest.mark.parametrize("seed", range(4))
def test_recurring_order_survives_dropped_rows(seed):
    rng = random.Random(seed)
    levels = sorted(rng.sample(range(90), 7)) if seed % 2 else [generate_word(rng) for _ in "abcde"]
    rows = [
        {"visit": level, "score": rng.randint(0, 999)}
        for _ in range(rng.randint(50, 90))
        for level in levels
        if rng.random() > 0.02
    ]
    expected = mask_cells(rows, "visit", rng.sample(range(len(rows)), 50))
    assert fill_rows(rows).compute_accuracy("visit", expected) >= 0.85


@pytest.mark.parametrize("seed", range(4))
def test_random_keys_stay_empty(seed):
    rng = random.Random(seed)
    rows = generate_panel(rng, "abcd")
    for row in rows:
        row["visit"] = rng.choice("abcd")
    indices = rng.sample(range(len(rows)), 30)
    mask_cells(rows, "visit", indices)
    assert set(fill_rows(rows).get_cells("visit", indices).values()) == {""}
