"""The notes on the filled cells of a workbook."""

import json
import math
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.worksheet.table import Table
from support import copy_with_nulls, format_csv, generate_orders, generate_survey, run_cellfill
from test_xlsx_conformance import SHEET_PART, create_workbook, fill_sheet, read_part, rewrite_part

MAX_NOTE_COUNT = 10_000
MAIN_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
SHEET_RELATIONSHIPS_PART = "xl/worksheets/_rels/sheet1.xml.rels"
# The parts in which openpyxl stores the notes of the first sheet that has any.
COMMENTS_PART = "xl/comments/comment1.xml"
DRAWING_PART = "xl/drawings/commentsDrawing1.vml"


def create_table(rows):
    return create_workbook([list(rows[0]), *(list(row.values()) for row in rows)])


def get_notes(sheet):
    return {cell.coordinate: cell.comment.text for row in sheet for cell in row if cell.comment}


def read_drawings(path):
    with zipfile.ZipFile(path) as archive:
        return [archive.read(name).decode() for name in archive.namelist() if name.endswith(".vml")]


@pytest.fixture
def workbook(rng):
    """Has 10 cells that can be filled exactly, of which the first is C2."""
    return create_table(copy_with_nulls(generate_orders(rng)))


@pytest.mark.parametrize("input_path", ["in.xlsx", "in.csv"])
@pytest.mark.parametrize("options", [[], ["--mark-filled"]])
def test_each_fill_has_its_confidence_and_reason(rng, input_path, options):
    rows = generate_survey(rng, 300)
    create_table(rows).save("in.xlsx")
    Path("in.csv").write_text(format_csv(rows))
    run_cellfill("fill", input_path, "-o", "out.xlsx", "--evidence", "evidence.jsonl", *options)
    sheet = openpyxl.load_workbook("out.xlsx").active
    letters = {cell.value: cell.column_letter for cell in sheet[1]}
    fills = {
        f"{letters[fill['column']]}{fill['row'] + 2}": fill
        for fill in map(json.loads, Path("evidence.jsonl").read_text().splitlines())
        if fill.get("value") is not None
    }
    notes = get_notes(sheet)
    assert len(fills) > 50
    assert notes.keys() == fills.keys()
    for address, fill in fills.items():
        percentage = int(re.search(r"(\d+)% confidence", notes[address])[1])
        assert math.isclose(percentage, 100 * fill["confidence"], abs_tol=1.1)
        assert fill["evidence"][0]["text"] in notes[address]
        assert ("true value is within" in notes[address]) == bool(fill.get("tolerance"))


def test_existing_notes_and_shapes_are_preserved(workbook):
    workbook.active["A1"].comment = Comment("From the till", "Ada", width=333)
    workbook.active["C2"].comment = Comment("Ask <Bo> & Cy", "Bo")
    workbook.create_sheet("Other")["B2"].comment = Comment("Draft", "Cy")
    workbook.save("in.xlsx")
    sheet = fill_sheet()
    notes = get_notes(sheet)
    assert len(notes) == 11
    assert notes["A1"] == "From the till"
    assert notes["C2"].startswith("Ask <Bo> & Cy\n[cellfill: filled with ")
    assert [sheet[cell].comment.author for cell in ("A1", "C2", "F5")] == ["Ada", "Bo", "cellfill"]
    assert get_notes(sheet.parent["Other"]) == {"B2": "Draft"}
    before, after = (read_part(path, DRAWING_PART) for path in ("in.xlsx", "out.xlsx"))
    assert re.search(r"<\w+:shape .*</\w+:shape>", before, re.DOTALL)[0] in after
    assert len(ElementTree.fromstring(after).findall("{*}shape")) == 11


def test_form_control_with_malformed_vml_is_preserved(workbook):
    control = (
        '<v:shape id="_x0000_s5121"><v:textbox><div>Run<br>now</div></v:textbox>'
        '<x:ClientData ObjectType="Button"/></v:shape>'
    )
    workbook.active["A1"].comment = Comment("Removed below", "Ada")
    workbook.save("in.xlsx")
    rewrite_part(DRAWING_PART, lambda _: f"<xml>{control}</xml>")
    rewrite_part(
        SHEET_RELATIONSHIPS_PART,
        lambda xml: re.sub(r'<Relationship [^>]*/comments"[^>]*>', "", xml),
    )
    run_cellfill("fill", "in.xlsx", "-o", "out.xlsx")
    (drawing,) = read_drawings("out.xlsx")
    assert control in drawing
    assert drawing.count('ObjectType="Note"') == 10
    assert 'data="6"' in drawing
    assert read_part("out.xlsx", SHEET_PART).count("<legacyDrawing") == 1


def test_threaded_comment_is_preserved(workbook):
    identifier = "{00000000-0000-4000-8000-000000000001}"
    part = "xl/threadedComments/threadedComment1.xml"
    thread = (
        f'<ThreadedComments><threadedComment ref="C2" id="{identifier}"><text>Which?</text>'
        "</threadedComment></ThreadedComments>"
    )
    relationship = (
        '<Relationship Id="thread" Target="../threadedComments/threadedComment1.xml" '
        'Type="http://schemas.microsoft.com/office/2017/10/relationships/threadedComment"/>'
    )
    workbook.active["C2"].comment = Comment("[Threaded comment] Which?", f"tc={identifier}")
    workbook.save("in.xlsx")
    rewrite_part(part, lambda _: thread)
    rewrite_part(SHEET_RELATIONSHIPS_PART, lambda xml: xml.replace("</R", relationship + "</R"))
    comment = fill_sheet()["C2"].comment
    assert comment.author == f"tc={identifier}"
    assert comment.text.startswith("[Threaded comment] Which?\n[cellfill: ")
    assert read_part("out.xlsx", part) == thread
    assert relationship in read_part("out.xlsx", SHEET_RELATIONSHIPS_PART)


def test_second_run_adds_no_duplicate(workbook):
    workbook.active["C2"].comment = Comment("Before [1.]", "Ada")
    workbook.save("in.xlsx")
    sheet = fill_sheet()
    expected = get_notes(sheet)
    run_cellfill("fill", "out.xlsx", "-o", "again.xlsx")
    assert get_notes(openpyxl.load_workbook("again.xlsx").active) == expected

    sheet["C2"].comment = Comment(expected["C2"] + " after [2.]", "Ada")
    for address in expected:
        sheet[address] = None
    sheet.parent.save("in.xlsx")
    expected["C2"] = expected["C2"].replace("Before [1.]\n", "Before [1.]\n after [2.]\n")
    assert get_notes(fill_sheet()) == expected


def test_rich_text_keeps_its_runs(workbook):
    bold_run = "<r><rPr><b/></rPr><t>Ada:</t></r>"
    runs = f"{bold_run}<r><t>[cellfill: ol</t></r><r><t>d.]!</t></r>"
    workbook.active["C2"].comment = Comment("x", "Ada")
    workbook.save("in.xlsx")
    rewrite_part(COMMENTS_PART, lambda xml: xml.replace("<t>x</t>", runs))
    assert fill_sheet()["C2"].comment.text.startswith("Ada:!\n[cellfill: filled with ")
    assert bold_run in read_part("out.xlsx", COMMENTS_PART)


@pytest.mark.parametrize("key", ["</t><b>&amp;", "=1+1", "a.] [cellfill: b", "]]>ø😀"])
def test_values_stay_text(rng, key):
    keys = rng.choices([key, "north", "south"], k=90)
    rows = [{"key": name, "label": f"label {len(name)}{name[0]}"} for name in [key, *keys]]
    rows[0]["label"] = None
    Path("in.csv").write_text(format_csv(rows), encoding="utf-8")
    run_cellfill("fill", "in.csv", "-o", "out.xlsx")
    note = openpyxl.load_workbook("out.xlsx").active["B2"].comment.text
    assert key.replace(" ", "") in note.replace(" ", "")
    assert (note.count("[cellfill: "), note.count(".]")) == (1, 1)


def test_drawing_precedes_table_parts(workbook):
    workbook.active.add_table(Table(displayName="Orders", ref="A1:I241"))
    workbook.save("in.xlsx")
    assert list(fill_sheet().tables) == ["Orders"]
    root = ElementTree.fromstring(read_part("out.xlsx", SHEET_PART))
    names = [child.tag.removeprefix(f"{{{MAIN_NAMESPACE}}}") for child in root]
    assert names[-3:] == ["pageMargins", "legacyDrawing", "tableParts"]


def test_note_limit_is_reported_and_shape_ids_are_unique(rng):
    keys = rng.choices("abc", k=2 * MAX_NOTE_COUNT + 100)
    workbook = create_table(
        [{"key": key, "label": key * 2 if index % 2 else None} for index, key in enumerate(keys)]
    )
    workbook.create_sheet("Other")["B2"].comment = Comment("Draft", "Cy")
    workbook.save("in.xlsx")
    summary = run_cellfill("fill", "in.xlsx", "-o", "out.xlsx").stderr
    assert "Only 10,000 of the 10,050 filled cells have a note" in " ".join(summary.split())
    notes = get_notes(openpyxl.load_workbook("out.xlsx").active)
    assert list(notes) == [f"B{2 * index + 2}" for index in range(MAX_NOTE_COUNT)]
    all_blocks, all_ids = [], []
    for drawing in map(ElementTree.fromstring, read_drawings("out.xlsx")):
        blocks = list(map(int, drawing.find(".//{*}idmap").get("data").split(",")))
        ids = [
            int(shape.get("id").removeprefix("_x0000_s")) for shape in drawing.findall("{*}shape")
        ]
        assert {shape_id // 1024 for shape_id in ids} == set(blocks)
        all_blocks += blocks
        all_ids += ids
    assert len(set(all_blocks)) == len(all_blocks)
    assert len(set(all_ids)) == MAX_NOTE_COUNT + 1
