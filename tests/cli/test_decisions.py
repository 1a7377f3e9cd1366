"""`--decisions` and `--exact-only`."""

import json
from pathlib import Path

import pytest
from support import fill_rows, format_csv, generate_orders, mask_cells, run_cellfill


@pytest.fixture
def orders(rng):
    """Rows 0 to 3 lack price and total, and rows 10 to 12 lack the city."""
    rows = generate_orders(rng)
    mask_cells(rows, "price", range(4))
    mask_cells(rows, "total", range(4))
    mask_cells(rows, "city", range(10, 13))
    return rows


def write_decisions(*decisions):
    lines = [line if isinstance(line, str) else json.dumps(line) for line in decisions]
    Path("decisions.jsonl").write_text("\n".join(lines) + "\n")
    return "--decisions", "decisions.jsonl"


def create_decision(row, column, action, value=None):
    return {"row": row, "column": column, "action": action, "value": value}


@pytest.mark.parametrize("options", [(), ("--fill-all",), ("--exact-only",)])
def test_decisions_are_written_exactly_and_other_fills_stay(orders, options):
    before = fill_rows(orders, *options)
    decisions = write_decisions(
        create_decision(10, "city", "reject"),
        create_decision(11, "city", "replace", "<b>Zürich</b>"),
        create_decision(12, "city", "accept", "Denver"),
        create_decision(0, "price", "replace", "9000.5"),
    )
    after = fill_rows(orders, *options, *decisions)
    assert after.get_cells("city", range(10, 13)) == {10: "", 11: "<b>Zürich</b>", 12: "Denver"}
    assert after.evidence[10, "city"]["reason"] == "the reviewer rejected it"
    assert {after.evidence[row, "city"]["source"] for row in (11, 12)} == {"reviewer"}
    assert after.rows[0]["price"] == "9000.5"
    assert float(after.rows[0]["total"]) == 9000.5 * int(orders[0]["qty"])
    assert after.rows[1:10] == before.rows[1:10]


def test_formula_is_not_derived_from_a_rejected_fill(orders):
    assert fill_rows(orders, "--fill-all").rows[1]["price"] != ""
    result = fill_rows(orders, *write_decisions(create_decision(1, "price", "reject")))
    assert (result.rows[1]["price"], result.rows[1]["total"]) == ("", "")


def test_acceptance_without_a_value_takes_the_suggestion(orders):
    suggestion = fill_rows(orders, "--min-confidence", "1").evidence[10, "city"]["best_guess"]
    decisions = write_decisions({"row": 10, "column": "city", "action": "accept"})
    result = fill_rows(orders, "--min-confidence", "1", *decisions)
    assert result.get_cells("city", [10, 11]) == {10: suggestion, 11: ""}


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("{", "is not a JSON object"),
        ({"row": 0, "column": "price", "acton": "reject"}, 'no key "acton"'),
        ({"row": 0, "column": "price"}, "action is missing"),
        (create_decision(-1, "price", "reject"), "row is -1"),
        (create_decision(9999, "price", "reject"), "no row 9999"),
        (create_decision(0, "prize", "reject"), '"prize"'),
        (create_decision(0, "price", "approve"), 'no action "approve"'),
        (create_decision(0, "price", "replace"), "has no value"),
        (create_decision(0, "price", "replace", "cheap"), '"cheap" is not a value of type number'),
        (create_decision(0, "price", "replace", "=1+1"), "is not a value of type number"),
        (create_decision(50, "price", "reject"), "is not a gap"),
        (create_decision(1, "price", "replace", "3"), "contradicts the decision at line 1"),
        (create_decision(0, "price", "reject") | {"row_hash": "0" * 16}, "has changed"),
        (create_decision(0, "price", "reject") | {"format": 2}, "format is 2"),
    ],
)
def test_bad_decision_names_its_line_and_writes_nothing(orders, line, expected_message):
    Path("in.csv").write_text(format_csv(orders))
    decisions = write_decisions(create_decision(1, "price", "reject"), "", line)
    process = run_cellfill("fill", "in.csv", "-o", "out.csv", *decisions, status=1)
    assert "decisions.jsonl, line 3" in process.stderr
    assert expected_message in process.stderr
    assert not Path("out.csv").exists()


def test_exact_only_writes_derived_values_and_suggests_the_rest(rng):
    rows = generate_orders(rng)
    for row in rows:
        row["weight"] = round(int(row["qty"]) * rng.uniform(9, 11), 2)
    expected = mask_cells(rows, "total", range(5))
    mask_cells(rows, "weight", range(5, 10))
    result = fill_rows(rows, "--exact-only")
    assert [float(result.rows[i]["total"]) for i in expected] == list(map(float, expected.values()))
    assert set(result.get_cells("weight", range(5, 10)).values()) == {""}
    assert float(result.evidence[5, "weight"]["best_guess"]) > 0


def test_json_number_keeps_its_value_in_a_column_with_decimal_commas(rng):
    amounts = [f"{rng.uniform(1000, 90000):_.3f}" for _ in range(40)]
    rows = [
        {"item": index, "amount": amount.replace(".", ",").replace("_", ".")}
        for index, amount in enumerate(amounts)
    ]
    mask_cells(rows, "amount", [0, 1])
    decisions = write_decisions(
        create_decision(0, "amount", "replace", 1.234),
        create_decision(1, "amount", "replace", "1.234"),
    )
    assert fill_rows(rows, *decisions).get_cells("amount", [0, 1]) == {0: "1,234", 1: "1.234"}
