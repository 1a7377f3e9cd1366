"""Workbook values, ranges and packaging, as ECMA-376 defines them."""

import csv
import io
import re
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.formula import ArrayFormula, DataTableFormula
from openpyxl.worksheet.table import Table
from support import generate_word, run_cellfill

SHEET_PART = "xl/worksheets/sheet1.xml"


def create_workbook(rows, **options):
    workbook = openpyxl.Workbook(**options)
    for row in rows:
        workbook.active.append(row)
    return workbook


def generate_sales(rng, row_count=40):
    """Returns a header and rows in which column D is the product of B and C."""
    rows = [["item", "count", "price", "amount"]]
    for _ in range(row_count):
        count, price = rng.randint(1, 9), rng.randint(4, 400) / 4
        rows.append([rng.choice(["bolt", "nut"]), count, price, count * price])
    return rows


def read_part(path, part):
    with zipfile.ZipFile(path) as archive:
        return archive.read(part).decode()


def rewrite_part(part, transform, path="in.xlsx"):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts[part] = transform(parts.get(part, b"").decode())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def fill_sheet(*arguments):
    run_cellfill("fill", "in.xlsx", "-o", "out.xlsx", *arguments)
    return openpyxl.load_workbook("out.xlsx").active


def convert_to_rows(path="in.xlsx"):
    return list(csv.reader(io.StringIO(run_cellfill("fill", path).stdout)))[1:]


@pytest.mark.parametrize("label", ["Moyenne", None])
@pytest.mark.parametrize("footer", [[], [["Prepared by the finance department"]]])
def test_declared_totals_row_is_not_data(rng, label, footer):
    workbook = create_workbook([*generate_sales(rng), [label, None, None, 1234], *footer])
    workbook.active.add_table(Table(displayName="Sales", ref="A1:D42", totalsRowCount=1))
    workbook.save("in.xlsx")
    assert [cell.value for cell in fill_sheet("--fill-all")[42]] == [label, None, None, 1234]
    assert len(convert_to_rows()) == 40


@pytest.mark.parametrize(
    "formula", [ArrayFormula("D2:D21", "=B2:B21*C2:C21"), DataTableFormula("D2:D21", r1="B2")]
)
def test_formula_range_is_not_filled(rng, formula):
    rows = generate_sales(rng, 80)
    expected = rows[21][3]
    rows[1][3], rows[5][3], rows[20][3], rows[21][3] = formula, "#N/A", None, None
    create_workbook(rows).save("in.xlsx")
    sheet = fill_sheet("--fill-all")
    assert [sheet[f"D{row}"].value for row in (6, 21, 22)] == ["#N/A", None, expected]


def test_error_cells_are_kept_and_not_learned(rng):
    rows = generate_sales(rng, 60)
    expected = [rows[1][3], rows[2][3]]
    rows[1][3], rows[2][3] = None, "#N/A"
    for row in rows[10:30]:
        row[3] = rng.choice(["#DIV/0!", "#REF!", "#VALUE!"])
    create_workbook(rows).save("in.xlsx")
    actual = [cell.value for cell in fill_sheet("--fill-all")["D"]]
    assert actual[1:] == expected + [row[3] for row in rows[3:]]


@pytest.mark.parametrize("path", ["in.xlsx", "in.csv"])
@pytest.mark.parametrize("sparse_count", [1, 5, 150])
@pytest.mark.parametrize("separator", [[], [[]]])
@pytest.mark.parametrize("footer", [[], [[], ["All amounts are in euros and exclude any tax"]]])
def test_sparse_last_rows_are_data(rng, path, sparse_count, separator, footer):
    names = [f"{generate_word(rng)} {generate_word(rng)} Ltd" for _ in range(30 + sparse_count)]
    rows = [["name", "a", "b", "c"], *([name, "x", 1, 2] for name in names[:30])]
    rows += [*separator, *([name] for name in names[30:]), *footer]
    create_workbook(rows).save("in.xlsx")
    Path("in.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    run_cellfill("fill", path, "-o", "out.parquet")
    assert pq.read_table("out.parquet")["name"].to_pylist() == names


def test_record_named_total_is_data():
    rows = [["company", "country", "size"], *[["Eni", "Italy", 3], ["Axa", "France", 5]] * 5]
    create_workbook([*rows, ["Total", "France", 7], ["Total", None, 47]]).save("in.xlsx")
    assert convert_to_rows()[-1] == ["Total", "France", "7"]


@pytest.mark.parametrize("has_table", [True, False])
def test_added_column_joins_table_and_filter(rng, has_table):
    rows = generate_sales(rng)
    rows[3][3] = None
    workbook = create_workbook(rows)
    if has_table:
        workbook.active.add_table(Table(displayName="Sales", ref="A1:D41"))
    else:
        workbook.active.auto_filter.ref = "A1:D41"
    workbook.save("in.xlsx")
    sheet = fill_sheet("--mark-filled")
    if has_table:
        table = sheet.tables["Sales"]
        assert (table.ref, table.autoFilter.ref) == ("A1:E41", "A1:E41")
        assert table.column_names == [cell.value for cell in sheet[1]]
    else:
        assert sheet.auto_filter.ref == "A1:E41"
        assert "!$A$1:$E$41<" in read_part("out.xlsx", "xl/workbook.xml")


def test_any_text_is_written_as_valid_xml(rng):
    pieces = [*"\x01\x1f\r\n\t<&\"'_\ufffe\uffff\U0001f600", "_x0041", "_x000D_", "]]>"]
    texts = ["a" + "".join(rng.choices(pieces, k=6)) + "z" for _ in range(200)]
    pq.write_table(pa.table({"text": texts, "index": range(200)}), "in.parquet")
    run_cellfill("fill", "in.parquet", "-o", "out.xlsx")
    root = ElementTree.fromstring(read_part("out.xlsx", SHEET_PART))
    assert [unescape(item.text) for item in root.iterfind(".//{*}t")][2:] == texts
    run_cellfill("fill", "out.xlsx", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["text"].to_pylist() == texts


def test_numbers_are_read_exactly(rng):
    rows = [[rng.randrange(10**15, 2**53), rng.random() * 10.0**power] for power in range(-20, 20)]
    create_workbook([["account", "ratio"], *rows]).save("in.xlsx")
    expected = list(openpyxl.load_workbook("in.xlsx").active.values)[1:]
    assert [(int(account), float(ratio)) for account, ratio in convert_to_rows()] == expected


def test_conversion_writes_inexact_values_as_text():
    columns = {
        "id": [2**63 - 1, 5],
        "time": [datetime(2024, 1, 1, 1, 1, 1, 123456), datetime(2024, 1, 1, 1, 1, 1, 123000)],
    }
    pq.write_table(pa.table(columns), "in.parquet")
    run_cellfill("fill", "in.parquet", "-o", "out.xlsx")
    assert list(openpyxl.load_workbook("out.xlsx").active.values)[1:] == [
        (str(2**63 - 1), "2024-01-01 01:01:01.123456"),
        (5, columns["time"][1]),
    ]


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
@pytest.mark.parametrize("iso_dates", [False, True])
def test_dates_and_times_keep_milliseconds(rng, epoch, iso_dates):
    instants = [
        datetime(1905, 1, 1) + timedelta(milliseconds=rng.randrange(10**13)) for _ in range(50)
    ]
    instants += [datetime(2024, 5, 1), datetime(9999, 12, 31, 23, 59, 59, 999000)]
    rows = [(instant, instant.date(), instant.time()) for instant in instants]
    workbook = create_workbook([["instant", "date", "time"], *rows], iso_dates=iso_dates)
    workbook.epoch = epoch
    workbook.save("in.xlsx")
    actual = [
        (datetime.fromisoformat(row[0]), date.fromisoformat(row[1]), time.fromisoformat(row[2]))
        for row in convert_to_rows()
    ]
    assert actual == rows


@pytest.mark.parametrize("number_format", ["[hh]:mm", "[h]:mm:ss", "[MM]:SS", "[s]"])
def test_durations_are_seconds_and_are_filled_as_durations(rng, number_format):
    durations = {generate_word(rng): timedelta(minutes=rng.randrange(5000)) for _ in range(4)}
    rows = list(durations.items()) * 10
    workbook = create_workbook([["task", "duration"], *rows, [rows[0][0], None]])
    for cell in workbook.active["B"][1:-1]:
        cell.number_format = number_format
    workbook.save("in.xlsx")
    expected = [duration.total_seconds() for _, duration in [*rows, rows[0]]]
    assert [float(row[1]) for row in convert_to_rows()] == expected
    sheet = fill_sheet()
    assert (sheet["B42"].value, sheet["B42"].number_format) == (sheet["B2"].value, number_format)


XML_VARIANTS = {
    "implicit references": lambda xml: re.sub(r' r="\w+"', "", xml),
    "prefix": lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    "comments": lambda xml: xml.replace("<row", "\n<!-- <row> ' --><?pi </row> ?>\n<row"),
    "cdata": lambda xml: re.sub(r"<v>(.*?)</v>", r"<v><![CDATA[\1]]></v>", xml),
    "bracket in attribute": lambda xml: xml.replace("<row", "<row note='/>'"),
    "utf-16": lambda xml: xml.encode("utf-16"),
}


@pytest.mark.parametrize("variant", XML_VARIANTS)
def test_streaming_reads_and_edits_any_xml_syntax(rng, variant):
    rows = generate_sales(rng, 1500)  # Spans several chunks.
    workbook = create_workbook(rows)
    for row in (2, 700, 1501):
        workbook.active[f"D{row}"] = None
    workbook.save("in.xlsx")
    rewrite_part(SHEET_PART, XML_VARIANTS[variant])
    assert [list(row) for row in fill_sheet().values] == rows


def test_carriage_return_survives_in_edited_row(rng):
    rows = generate_sales(rng)
    rows[1][3] = None
    create_workbook(rows).save("in.xlsx")
    cell = '<c r="A2" t="inlineStr"><is><t>a&#13;\nb</t></is></c>'
    rewrite_part(SHEET_PART, lambda xml: re.sub(r'<c r="A2".*?</c>', cell, xml))
    sheet = fill_sheet()
    assert (sheet["A2"].value, sheet["D2"].value) == ("a\r\nb", rows[1][1] * rows[1][2])


@pytest.mark.parametrize(
    ("rows_xml", "message"),
    [
        ('<row r="2"/><row r="1"/>', "A1 is out of order"),
        ('<row><c t="s"><v>99</v></c></row>', "no shared string: 99"),
        ("<row><c><v>1</c></v></row>", "not well-formed"),
        ('<row><c r="XFD1"><v>1</v></c></row>' * 2000, "30 million cells"),
    ],
    ids=["order", "string", "syntax", "limit"],
)
def test_invalid_sheet_is_refused(rows_xml, message):
    create_workbook([["a"]]).save("in.xlsx")
    rewrite_part(SHEET_PART, lambda _: f"<worksheet><sheetData>{rows_xml}</sheetData></worksheet>")
    assert message in run_cellfill("fill", "in.xlsx", status=1).stderr


@pytest.mark.parametrize("has_macros", [False, True])
def test_content_type_matches_extension(rng, has_macros):
    create_workbook(generate_sales(rng)).save("in.xlsx")
    plain_type = "openxmlformats-officedocument.spreadsheetml.sheet.main"
    macro_type = "ms-excel.sheet.macroEnabled.main"
    rewrite_part("[Content_Types].xml", lambda xml: xml.replace(plain_type, macro_type))
    if has_macros:
        end_tag = "</Relationships>"
        relationship = '<Relationship Id="vba" Type="urn:/vbaProject" Target="vbaProject.bin"/>'
        rewrite_part(
            "xl/_rels/workbook.xml.rels", lambda xml: xml.replace(end_tag, relationship + end_tag)
        )
    Path("in.xlsx").rename("in.xlsm")
    run_cellfill("fill", "in.xlsm", "-o", "out.xlsm")
    assert macro_type in read_part("out.xlsm", "[Content_Types].xml")
    if has_macros:
        assert "has macros" in run_cellfill("fill", "in.xlsm", "-o", "out.xlsx", status=1).stderr
    else:
        run_cellfill("fill", "in.xlsm", "-o", "out.xlsx")
        assert plain_type in read_part("out.xlsx", "[Content_Types].xml")
