"""Functional dependencies, formulas, sequences and structural missingness."""

from datetime import date, timedelta

import pytest
from support import fill_rows, generate_word, mask_cells

FORMULAS = {
    "product": lambda a, b, c: a * b,
    "sum": lambda a, b, c: a + b,
    "difference": lambda a, b, c: a - b,
    "ratio": lambda a, b, c: 100 * a / b,
    "three terms": lambda a, b, c: a + b - c,
    "discount": lambda a, b, c: a * b * (1 - c / 100),
    "unit": lambda a, b, c: 1.8 * a + 32,
}


def generate_formula_rows(rng, formula):
    rows = []
    for _ in range(100):
        a, b, c = rng.randint(100, 9999) / 100, rng.randint(2, 40), rng.randint(1, 50)
        rows.append({"a": f"{a:.2f}", "b": b, "c": c, "result": f"{formula(a, b, c):.4f}"})
    return rows


@pytest.mark.parametrize("name", FORMULAS)
def test_formula_is_solved_for_any_missing_term(rng, name):
    rows = generate_formula_rows(rng, FORMULAS[name])
    max_index = max(range(100), key=lambda i: float(rows[i]["result"]))
    results = mask_cells(rows, "result", {max_index, 50, 51})
    inputs = mask_cells(rows, "a", {1, 2, 3} - {max_index})
    result = fill_rows(rows)
    assert result.get_cells("result", results) == results
    assert result.get_cells("a", inputs) == inputs
    assert "=" in result.get_evidence_text(50, "result")


def test_formulas_chain_and_two_unknowns_stay_empty(rng):
    rows = generate_formula_rows(rng, FORMULAS["product"])
    for row in rows:
        row["gross"] = f"{float(row['result']) + row['c']:.4f}"
    expected = {column: mask_cells(rows, column, [4]) for column in ("a", "result")}
    for column in ("a", "result", "gross"):
        mask_cells(rows, column, [9])
    result = fill_rows(rows)
    for column, cells in expected.items():
        assert result.get_cells(column, cells) == cells
        assert result.rows[9][column] == ""


def test_date_offset_is_written_in_each_columns_own_format(rng):
    days = [date(2024, 1, 1) + timedelta(rng.randrange(365)) for _ in range(60)]
    rows = [{"sent": f"{day:%d.%m.%Y}", "due": day + timedelta(45)} for day in days]
    sent, due = mask_cells(rows, "sent", [0, 7]), mask_cells(rows, "due", [3, 59])
    result = fill_rows(rows)
    assert (result.get_cells("sent", sent), result.get_cells("due", due)) == (sent, due)


def test_composite_key_determines_value(rng):
    rates = {(zone, size): generate_word(rng) for zone in "ABCDE" for size in ("S", "M", "L", "XL")}
    rows = [
        {"zone": z, "size": s, "tariff": rates[z, s]} for z, s in rng.choices(list(rates), k=300)
    ]
    expected = mask_cells(rows, "tariff", range(0, 300, 15))
    result = fill_rows(rows, "--sources", "rules")
    assert result.get_cells("tariff", expected) == expected


def test_partial_functional_dependency_fills_only_consistent_keys(rng):
    rows = [{"plan": plan, "fee": rng.randint(1, 900)} for plan in rng.choices("abcd", k=200)]
    for row in rows:
        row["fee"] = {"a": 17, "b": 250}.get(row["plan"], row["fee"])
    expected = mask_cells(rows, "fee", range(20))
    result = fill_rows(rows, "--sources", "rules")
    for index, fee in expected.items():
        assert result.rows[index]["fee"] == (fee if rows[index]["plan"] in "ab" else "")


def test_interleaved_monthly_series(rng):
    rows = [
        {"shop": shop, "month": date(2020 + (m + lag) // 12, (m + lag) % 12 + 1, 1)}
        for m in range(30)
        for shop, lag in (("east", 0), ("west", 7))
    ]
    expected = mask_cells(rows, "month", [10, 12, 33])
    assert fill_rows(rows).get_cells("month", expected) == expected


def test_serial_numbers_require_row_order(rng):
    rows = [{"id": f"R{i:04}", "x": rng.random()} for i in range(50)]
    expected = mask_cells(rows, "id", [20, 21])
    assert fill_rows(rows).get_cells("id", expected) == expected
    assert fill_rows(rows, "--no-order").rows[20]["id"] == ""


@pytest.mark.parametrize(("owner", "other"), [("yes", "no"), ("female", "male")])
def test_structurally_missing_cell_is_not_filled(rng, owner, other):
    rows = []
    for kind in rng.choices([owner, other], k=150):
        age = rng.randint(20, 70)
        rows.append(
            {"age": age, "kind": kind, "since": age - rng.randint(1, 4) if kind == owner else ""}
        )
    expected = mask_cells(rows, "since", [i for i, row in enumerate(rows) if row["since"]][:4])
    result = fill_rows(rows)
    assert {row["since"] for row in result.rows if row["kind"] == other} == {""}
    assert all(abs(int(result.rows[i]["since"]) - int(expected[i])) <= 3 for i in expected)
