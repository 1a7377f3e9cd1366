"""Constraints are planted in random tables, and no fill may break one."""

import csv
import io
import itertools
import math
import random
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest
from support import fill_rows, format_csv, generate_word, mask_cells, run_cellfill


@pytest.fixture(params=[1, 2, 3])
def rng(request):
    return random.Random(request.param)


def fill_random_cells(rng, rows, columns, *arguments, fraction=0.15):
    """Fills `rows` under random column names and order, after emptying cells of `columns`.

    Returns the output rows and the evidence under the original names.
    """
    for column in columns:
        mask_cells(rows, column, rng.sample(range(len(rows)), int(fraction * len(rows))))
    names = {column: generate_word(rng) for column in rng.sample(list(rows[0]), len(rows[0]))}
    result = fill_rows([{name: row[c] for c, name in names.items()} for row in rows], *arguments)
    columns_by_name = {name: column for column, name in names.items()}
    evidence = {(row, columns_by_name[name]): line for (row, name), line in result.evidence.items()}
    filled_count = sum(line["value"] is not None for line in evidence.values())
    assert filled_count >= 0.7 * len(evidence)
    return [{c: row[name] for c, name in names.items()} for row in result.rows], evidence


def get_numbers(row, *columns):
    return [float(row[column]) for column in columns if row[column] != ""]


def generate_quotes(rng, row_count):
    rows = []
    noise = rng.uniform(1, 10)
    for _ in range(row_count):
        level = rng.uniform(100, 200)
        first, last = rng.gauss(level, noise), rng.gauss(level, noise)
        low, high = min(first, last) - rng.random() ** 3, max(first, last) + rng.random() ** 3
        values = {"low": low, "first": first, "last": last, "high": high}
        rows.append({column: f"{value:.2f}" for column, value in values.items()})
    return rows


def assert_quotes_are_ordered(rows):
    for row, middle in itertools.product(rows, ["first", "last"]):
        values = get_numbers(row, "low", middle, "high")
        assert values == sorted(values), row


@pytest.mark.parametrize("arguments", [[], ["--fill-all"]])
def test_fills_and_intervals_keep_the_order_of_columns(rng, arguments):
    rows = generate_quotes(rng, rng.randint(120, 400))
    filled_rows, evidence = fill_random_cells(rng, rows, list(rows[0]), *arguments)
    assert_quotes_are_ordered(filled_rows)
    for (index, column), line in evidence.items():
        if column == "low" and line["value"] is not None:
            assert all(line["interval"][1] <= x for x in get_numbers(rows[index], "first", "last"))
    assert any(
        item["source"] == "constraints" and "≤" in item["text"]
        for line in evidence.values()
        for item in line["evidence"]
    )


def test_a_saved_model_enforces_constraints_and_leaves_an_infeasible_cell_empty(rng):
    Path("train.csv").write_text(format_csv(generate_quotes(rng, 200)))
    run_cellfill("fit", "train.csv", "-o", "model")
    rows = generate_quotes(rng, 60)
    mask_cells(rows, "first", range(30))
    rows[0].update(low="151.00", last="150.50", high="150.00")
    Path("new.csv").write_text(format_csv(rows))
    process = run_cellfill("apply", "model", "new.csv", "--evidence", "evidence.jsonl")
    infeasible_row, *filled_rows = csv.DictReader(io.StringIO(process.stdout))
    assert infeasible_row["first"] == ""
    assert "it would break a constraint" in Path("evidence.jsonl").read_text()
    assert all(row["first"] for row in filled_rows)
    assert_quotes_are_ordered(filled_rows)


def test_dates_stay_in_order(rng):
    rows = []
    for _ in range(rng.randint(100, 300)):
        offsets = [rng.randrange(500), *(int(rng.expovariate(0.3)) for _ in range(2))]
        days = [date(2024, 1, 1) + timedelta(days) for days in itertools.accumulate(offsets)]
        rows.append(dict(zip("abc", days, strict=True)))
    for row in fill_random_cells(rng, rows, "abc")[0]:
        days = [row[column] for column in "abc" if row[column]]
        assert days == sorted(days)


@pytest.mark.parametrize("has_remainder", [False, True])
def test_parts_stay_within_their_total(rng, has_remainder):
    rows = []
    for _ in range(rng.randint(150, 300)):
        scale = rng.uniform(100, 2000)
        parts = {column: int(scale * rng.expovariate(1)) for column in "abcd"}
        remainder = int(scale * rng.random() ** 3) if has_remainder else 0
        rows.append({**parts, "total": sum(parts.values()) + remainder, "age": rng.randint(1, 9)})
    for row in fill_random_cells(rng, rows, "abcd", "--fill-all")[0]:
        parts = get_numbers(row, *"abcd")
        assert min(parts) >= 0
        assert sum(parts) <= int(row["total"])
        assert has_remainder or sum(parts) == int(row["total"])


@pytest.mark.parametrize("order", ["series", "time", "shuffled", "runs"])
def test_counters_stay_monotone_within_a_group(rng, order):
    rows = []
    direction = rng.choice([1, -1])
    for _ in range(rng.randint(4, 8)):
        group, count = generate_word(rng), rng.randint(20_000, 90_000)
        for day in range(40):
            count += direction * rng.choice([0, 0, 1, 5, rng.randint(1, 400)])
            rows.append({"group": group, "day": date(2025, 1, 1) + timedelta(day), "count": count})
    if order == "time":
        rows.sort(key=lambda row: row["day"])
    elif order == "shuffled":
        rng.shuffle(rows)
    elif order == "runs":
        rows = [{"group": row["group"], "count": row["count"]} for row in rows]
    filled_rows, _ = fill_random_cells(rng, rows, ["count"], fraction=0.25)
    filled_rows.sort(key=lambda row: (row["group"], row.get("day", "")))
    for _, group_rows in itertools.groupby(filled_rows, lambda row: row["group"]):
        counts = [direction * int(row["count"]) for row in group_rows if row["count"]]
        assert counts == sorted(counts)


def test_missing_cells_that_a_sort_moved_to_the_end_are_not_bounded(rng):
    sizes = sorted(rng.uniform(10, 100) for _ in range(150))
    sizes += [rng.uniform(20, 60) for _ in range(10)]
    rows = [{"size": f"{x:.2f}", "price": round(rng.gauss(30 * x, 40))} for x in sizes]
    expected_prices = mask_cells(rows, "price", range(150, 160))
    rows[:150] = sorted(rows[:150], key=lambda row: row["price"])
    result = fill_rows(rows, "--fill-all")
    assert all(int(result.rows[index]["price"]) < 2700 for index in expected_prices)


@pytest.mark.parametrize("condition", ["time", "category", "threshold"])
def test_zeros_under_a_condition_are_exact(rng, condition):
    rows, is_zero = [], []
    first_hour = rng.randrange(24)
    for index in range(rng.randint(300, 500)):
        time = datetime(2025, 3, 1) + timedelta(hours=index)
        plan, level = rng.choice(["free", "basic", "plus"]), rng.randint(1, 20)
        zero_conditions = {
            "time": (time.hour - first_hour) % 24 < 9,
            "category": plan == "free",
            "threshold": level <= 7,
        }
        is_zero.append(zero_conditions[condition])
        amount = 0 if is_zero[-1] else math.ceil(rng.uniform(1, 60) * level)
        rows.append({"time": time, "plan": plan, "level": level, "amount": amount})
    filled_rows, _ = fill_random_cells(rng, rows, ["amount"], "--fill-all")
    assert [row["amount"] == "0" for row in filled_rows] == is_zero


def test_an_integer_clock_gets_valid_times(rng):
    rows = []
    for _ in range(rng.randint(200, 400)):
        minutes = rng.randint(360, 1300)
        hour, minute = divmod(minutes + rng.randint(-40, 40), 60)
        rows.append({"minutes": minutes, "clock": 100 * hour + minute})
    for row in fill_random_cells(rng, rows, ["clock"])[0]:
        assert all(value % 100 < 60 for value in get_numbers(row, "clock"))


def test_a_mostly_zero_column_gets_zeros(rng):
    rows = []
    for _ in range(rng.randint(400, 600)):
        risk = rng.random()
        amount = rng.uniform(50, 150) if rng.random() < risk**3 else 0
        rows.append({"risk": f"{risk:.3f}", "amount": f"{amount:.2f}"})
    indices = mask_cells(rows, "amount", rng.sample(range(len(rows)), 80))
    result = fill_rows(rows)
    low_risk_indices = [index for index in indices if float(rows[index]["risk"]) < 0.5]
    values = list(result.get_cells("amount", low_risk_indices).values())
    assert set(values) <= {"0.00", ""}
    assert values.count("0.00") > len(values) / 2
