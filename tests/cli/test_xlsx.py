"""Workbooks, edited in place."""

import zipfile
from datetime import datetime

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from support import copy_with_nulls, generate_orders, run_cellfill


@pytest.fixture
def complete(rng):
    """The table starts at B3 of the second sheet, with a title, formulas, a total and a chart."""
    rows = generate_orders(rng)
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Orders")
    sheet.append([None, "Orders of 2024"])
    sheet.merge_cells("B1:F1")
    sheet.append([])
    sheet.append([None, *rows[0], "twice"])
    for number, row in enumerate(copy_with_nulls(rows), 4):
        sheet.append([None, *row.values(), f"=2*G{number}"])
        if row["total"] is not None:
            sheet[f"G{number}"].number_format = '#,##0.00 "kr"'
        sheet[f"D{number}"].font = Font(bold=True)
    sheet.append([None, "Total", *[None] * 4, "=SUM(G4:G243)"])
    sheet.merge_cells("B100:B101")
    chart = BarChart()
    chart.add_data(Reference(sheet, 7, 4, 7, 20))
    sheet.add_chart(chart, "P3")
    book.save("in.xlsx")
    return rows


def test_fills_are_highlighted_and_other_content_is_preserved(complete):
    summary = run_cellfill("fill", "in.xlsx", "-o", "out.xlsx").stderr
    assert "Filled 10 of 10 gaps in 240 rows" in summary
    before, after = (openpyxl.load_workbook(name)["Orders"] for name in ("in.xlsx", "out.xlsx"))
    changed = [cell for row in after for cell in row if cell.value != before[cell.coordinate].value]
    assert [cell.coordinate for cell in changed][:5] == ["D4", "G7", "I10", "F13", "J16"]
    for cell in changed:
        value = cell.value.date() if isinstance(cell.value, datetime) else cell.value
        assert value == complete[cell.row - 4][after.cell(3, cell.column).value]
        assert cell.fill.fgColor.rgb == "FFFFF2CC"
    assert len(changed) == 10
    assert after["D4"].font.bold
    assert after["G7"].number_format == after["G8"].number_format
    assert after["D5"].fill.fill_type is None
    old, new = zipfile.ZipFile("in.xlsx"), zipfile.ZipFile("out.xlsx")
    rewritten = {name for name in old.namelist() if old.read(name) != new.read(name)}
    assert rewritten == {
        "[Content_Types].xml",
        "xl/workbook.xml",
        "xl/styles.xml",
        "xl/worksheets/sheet2.xml",
        "xl/worksheets/_rels/sheet2.xml.rels",
    }


def test_mark_filled_appends_columns_to_named_sheet(complete):
    run_cellfill(
        "fill",
        "in.xlsx",
        "-o",
        "out.xlsx",
        "--sheet",
        "orders",
        "--column",
        "city",
        "--mark-filled",
    )
    sheet = openpyxl.load_workbook("out.xlsx")["Orders"]
    assert [sheet[f"L{row}"].value for row in (3, 4, 5)] == ["city_filled", True, False]
    assert (
        'Did you mean "Orders"?'
        in run_cellfill("fill", "in.xlsx", "--sheet", "Order", status=1).stderr
    )


def test_filled_text_is_never_a_formula():
    book = openpyxl.Workbook()
    for row in [["key", "text"], ["a", None], *[["a", "=1+1"], ["b", "x"]] * 20]:
        book.active.append(row)
    for (cell,) in book.active["B3:B42"]:
        cell.data_type = "s"
    book.save("in.xlsx")
    run_cellfill("fill", "in.xlsx", "-o", "in.xlsx")
    cell = openpyxl.load_workbook("in.xlsx").active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_merged_header_rows_are_joined():
    book = openpyxl.Workbook()
    for row in [
        ["Region", 2023, None, 2024],
        [None, "Q1", "Q2", "Q1", "Q2"],
        *[["North", 1, 2, 3, 4]] * 6,
    ]:
        book.active.append(row)
    book.active.merge_cells("B1:C1")
    book.active.merge_cells("D1:E1")
    book.save("in.xlsx")
    assert run_cellfill("fill", "in.xlsx").stdout.startswith(
        "Region,2023 Q1,2023 Q2,2024 Q1,2024 Q2\nNorth,"
    )
