"""Headings, subtotals and formulas inside a sheet's table."""

import csv
import json
import re
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest
from openpyxl.styles import Font
from support import generate_word, run_cellfill
from test_xlsx_conformance import (
    SHEET_PART,
    convert_to_rows,
    create_workbook,
    fill_sheet,
    generate_sales,
    rewrite_part,
)


def save_rows(rows, path):
    if path.endswith(".xlsx"):
        create_workbook(rows).save(path)
        return
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows(row + [None] * (len(rows[0]) - len(row)) for row in rows)


def read_evidence(path, *arguments):
    output = "out" + Path(path).suffix
    run_cellfill("fill", path, "-o", output, "--evidence", "evidence.jsonl", *arguments)
    return [json.loads(line) for line in Path("evidence.jsonl").read_text().splitlines()]


def generate_report(rng, label, has_formulas, has_spacers):
    """Returns the rows, and the data row numbers of the records that have only a name."""
    rows, sparse_rows = [["name", "first", "second", "third"]], []
    for _ in range(rng.randint(3, 6)):
        rows.append([generate_word(rng)])
        first_row = len(rows)
        for _ in range(rng.randint(5, 9)):
            base = rng.randint(100, 900)
            rows.append([generate_word(rng), *(base + rng.randint(0, 30) for _ in range(3))])
        rows[first_row + 1][rng.randint(1, 3)] = "N/A"
        rows.insert(first_row + 3, [generate_word(rng)])
        sparse_rows.append(first_row + 2)
        records = [row for row in rows[first_row:] if len(row) > 1]
        sums = [sum(row[c] for row in records if row[c] != "N/A") for c in (1, 2, 3)]
        formulas = [f"=SUM({c}{first_row + 1}:{c}{len(rows)})" for c in "BCD"]
        rows += [[label, *(formulas if has_formulas else sums)], *[[]] * has_spacers]
    return rows, sparse_rows


@pytest.mark.parametrize(
    ("path", "has_formulas"), [("in.xlsx", True), ("in.xlsx", False), ("in.csv", False)]
)
@pytest.mark.parametrize("label", ["Sub-total", "Yhteensä"])
@pytest.mark.parametrize("has_spacers", [False, True])
def test_only_records_of_report_have_missing_cells(rng, path, has_formulas, label, has_spacers):
    rows, sparse_rows = generate_report(rng, label, has_formulas, has_spacers)
    save_rows(rows, path)
    evidence = read_evidence(path, "--fill-all")
    assert sorted(cell["row"] for cell in evidence) == sorted(sparse_rows * 3)
    assert max(float(cell["value"]) for cell in evidence) < 1000  # Every subtotal is greater.
    tokens = [cell for cell in read_evidence(path, "--missing", "N/A") if cell["original"]]
    assert len(tokens) == len(sparse_rows)


def test_conversion_keeps_headings_subtotals_and_tokens(rng):
    rows, _ = generate_report(rng, "Sub-total", has_formulas=False, has_spacers=False)
    save_rows(rows, "in.xlsx")
    for expected, actual in zip(rows[1:], convert_to_rows(), strict=True):
        assert actual[: len(expected)] == [str(value) for value in expected]


@pytest.mark.parametrize("style", ["bold", "merged", "uppercase"])
def test_styled_label_is_heading_and_plain_label_is_record(rng, style):
    rows = generate_sales(rng)
    for index in (1, 15):
        rows.insert(index, ["NORTH" if style == "uppercase" else "north"])
    rows.insert(25, ["nut"])
    workbook = create_workbook(rows)
    for row in (2, 16):
        workbook.active[f"A{row}"].font = Font(bold=style == "bold")
        if style == "merged":
            workbook.active.merge_cells(f"A{row}:B{row}")
    workbook.save("in.xlsx")
    assert {cell["row"] for cell in read_evidence("in.xlsx")} == {24}


def test_small_integers_are_not_subtotals(rng):
    rows = [["a", "b"], [1, 2], [2, 3], [3, 5]]
    rows += [[rng.randint(0, 3), rng.randint(0, 3)] for _ in range(200)]
    save_rows(rows, "in.csv")
    assert "subtotal" not in run_cellfill("fill", "in.csv").stderr


@pytest.mark.parametrize(
    "template",
    [
        "=B{0}*C{0}",
        '=IF($B{0}>LOG10($B$2),"B2 ""C3""",SUM(B$2:C{0},C:C))',
        "='Q1 A1'!B{0}+Tax1!$A$1*1E3+Sales[[#This Row],[A1]]",
    ],
)
def test_gap_in_formula_column_gets_formula(rng, template):
    rows = generate_sales(rng)
    gaps = [2, rng.randint(5, 30), 41]
    for number, row in enumerate(rows[1:], 2):
        row[3] = None if number in gaps else template.format(number)
    save_rows(rows, "in.xlsx")
    evidence = read_evidence("in.xlsx", "--report", "report.html")
    expected = [template.format(number) for number in gaps]
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(sheet[f"D{n}"].value, sheet[f"D{n}"].data_type) for n in gaps] == [
        (formula, "f") for formula in expected
    ]
    assert [(cell["value"], cell["source"]) for cell in evidence] == [
        (formula, "formula") for formula in expected
    ]
    assert convert_to_rows()[0][3] == ""


def test_running_balance_does_not_refer_to_header(rng):
    rows = generate_sales(rng)
    for number, row in enumerate(rows[1:], 2):
        row[3] = None if number in (2, 9) else f"=D{number - 1}+C{number}"
    save_rows(rows, "in.xlsx")
    sheet = fill_sheet("--fill-all")
    assert [sheet["D2"].value, sheet["D9"].value] == [None, "=D8+C9"]


def test_shared_formula_is_copied_and_its_stale_result_is_not_evidence(rng):
    prices = {generate_word(rng): rng.randint(5, 90) for _ in range(6)}
    rows = [["item", "count", "price", "amount"]]
    for item in list(prices) * 15:
        count = rng.randint(1, 9)
        rows.append([item, count, prices[item], count * prices[item]])
    gaps = rng.sample(range(3, 80), 12)
    for index in gaps:
        rows[index][2:] = [None, 0]
    rows[85][3] = None
    save_rows(rows, "in.xlsx")

    def add_shared_formula(xml):
        xml = re.sub(r'(<c r="D\d+" t="n">)', r'\1<f t="shared" si="0"/>', xml)
        return xml.replace('si="0"/>', 'si="0" ref="D2:D91">B2*C2</f>', 1)

    rewrite_part(SHEET_PART, add_shared_formula)
    sheet = fill_sheet()
    assert [sheet.cell(i + 1, 3).value for i in gaps] == [prices[rows[i][0]] for i in gaps]
    assert sheet["D86"].value == "=B86*C86"
    assert convert_to_rows()[84][3] == str(rows[85][1] * rows[85][2])


def test_conversion_keeps_error_text(rng):
    rows = generate_sales(rng)
    rows[3][3] = "#DIV/0!"
    save_rows(rows, "in.xlsx")
    assert convert_to_rows()[2][3] == "#DIV/0!"
    run_cellfill("fill", "in.xlsx", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["amount"][2].as_py() == "#DIV/0!"


def test_dash_is_unit_of_dimensionless_column(rng):
    rows = generate_sales(rng)
    rows.insert(1, [None, None, None, "-"])
    save_rows(rows, "in.csv")
    assert read_evidence("in.csv", "--fill-all") == []


def test_frequent_blank_that_formula_uses_as_zero_stays_blank(rng):
    rows = [["item", "price", "rebate", "amount"]]
    for _ in range(90):
        item, price = rng.choice(["bolt", "nut"]), rng.randint(10, 90)
        rebate = None if rng.random() < 0.42 else len(item)
        rows.append([item, price, rebate, price - (rebate or 0)])
    save_rows(rows, "in.xlsx")
    rewrite_part(
        SHEET_PART, lambda xml: re.sub(r'<c r="D(\d+)" t="n">', r"\g<0><f>B\1-C\1</f>", xml)
    )
    assert [cell.value for cell in fill_sheet()["C"]] == [row[2] for row in rows]
    actual = [cell.value for cell in fill_sheet("--column", "rebate")["C"]]
    assert actual[1:] == [len(row[0]) for row in rows[1:]]
