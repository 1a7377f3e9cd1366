"""Runs the command line on synthetic tables."""

import csv
import io
import json
import os
import subprocess
import time
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROGRAM = os.environ.get("CELLFILL", str(ROOT / "build" / "cellfill"))


def run_cellfill(*arguments, status=0, **options):
    process = subprocess.run(
        [PROGRAM, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert process.returncode == status, process.stderr
    return process


def format_csv(rows, **dialect):
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list(rows[0]), **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows(rows)
    return buffer.getvalue()


def mask_cells(rows, column, indices):
    """Empties `column` at each of `indices`, and returns the original values by row index."""
    original_values = {index: str(rows[index][column]) for index in indices}
    for index in indices:
        rows[index][column] = ""
    return original_values


def generate_word(rng):
    return "".join(rng.choice("bdfgklmnprstv") + rng.choice("aeiou") for _ in range(4)).title()


@dataclass
class FillResult:
    rows: list
    evidence: dict
    summary: str

    def get_cells(self, column, indices):
        return {index: self.rows[index][column] for index in indices}

    def compute_accuracy(self, column, original_values):
        return sum(
            self.rows[index][column] == expected_value
            for index, expected_value in original_values.items()
        ) / len(original_values)

    def get_evidence_text(self, row, column):
        return " ".join(item["text"] for item in self.evidence[row, column]["evidence"])


def fill_rows(rows, *arguments, **options):
    """Runs `cellfill fill` on `rows` in the working directory."""
    Path("in.csv").write_text(format_csv(rows), encoding="utf-8")
    process = run_cellfill("fill", "in.csv", "--evidence", "evidence.jsonl", *arguments, **options)
    lines = map(json.loads, Path("evidence.jsonl").read_bytes().splitlines())
    evidence = {(line["row"], line["column"]): line for line in lines}
    return FillResult(list(csv.DictReader(io.StringIO(process.stdout))), evidence, process.stderr)


def generate_restaurants(rng, row_count=200):
    codes = {"Las Vegas": 702, "Atlanta": 404, "Boston": 617, "Denver": 303}
    rows = []
    for _ in range(row_count):
        city = rng.choice(list(codes))
        phone = f"{codes[city]}-{rng.randint(200, 999)}-{rng.randint(1000, 9999)}"
        rows.append({"name": f"{generate_word(rng)} Grill", "phone": phone, "city": city})
    return rows


def generate_orders(rng, row_count=240):
    """A mixed table in which `city`, `total` and `due` are functions of other columns."""
    rows = generate_restaurants(rng, row_count)
    for row in rows:
        price, qty = rng.randint(4, 400) / 4, rng.randint(1, 9)
        day = date(2024, 1, 1) + timedelta(rng.randrange(300))
        row |= {"price": price, "qty": qty, "total": price * qty, "day": day}
        row |= {"due": day + timedelta(30), "west": row["city"] in ("Las Vegas", "Denver")}
    return rows


def copy_with_nulls(rows):
    """Copies rows from generate_orders, with None in 10 cells that can be filled exactly."""
    rows = [dict(row) for row in rows]
    for index, column in enumerate(["city", "total", "due", "qty", "west"] * 2):
        rows[3 * index][column] = None
    return rows


def generate_survey(rng, row_count):
    """Noisily related columns, each with None in about a fifth of its cells. No row is empty."""
    rows = []
    for _ in range(row_count):
        age, region = rng.randint(20, 70), rng.choice(["north", "south", "west"])
        income = round(age + 20 * (region == "west") + rng.gauss(0, 4), 2)
        row = {"age": age, "income": income, "region": region}
        rows.append(row | {rng.choice(list(row)): None} if rng.random() < 0.6 else row)
    return rows


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
