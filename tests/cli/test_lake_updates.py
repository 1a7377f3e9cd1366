"""Replacing and removing a lake's files, and evaluating on a table that the lake contains."""

import json
import shutil
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, fill_rows, format_csv, generate_word, mask_cells, run_cellfill


def generate_peaks(rng, row_count=60):
    return [
        {"peak": generate_word(rng), "height": rng.randint(900, 8000)} for _ in range(row_count)
    ]


def write_csv(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(format_csv(rows))


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for line in [rows[0], *(row.values() for row in rows)]:
            sheet.append(list(line))
    workbook.save(path)


def assert_lake_contains(*expected_tables, lake="lake"):
    table_count = int(run_cellfill("lake", "info", lake).stdout.split()[0])
    tables = [run_cellfill("lake", "show", lake, index).stdout for index in range(table_count)]
    assert sorted(tables) == sorted(map(format_csv, expected_tables))


@pytest.mark.parametrize(
    "spelling", ["files/b.csv", "./files/../files/b.csv", "{}/files/b.csv", "files/", "link.csv"]
)
def test_add_replaces_a_changed_file(rng, spelling):
    first, stale, last, current = (generate_peaks(rng) for _ in range(4))
    for name, rows in zip("abc", (first, stale, last), strict=True):
        write_csv(f"files/{name}.csv", rows)
    Path("link.csv").symlink_to("files/b.csv")
    run_cellfill("lake", "build", "files", "-o", "lake")
    write_csv("files/b.csv", current)
    assert "Replaced" in run_cellfill("lake", "add", "lake", spelling.format(Path.cwd())).stderr
    assert_lake_contains(first, current, last)
    for rows in (first, current, last):  # The postings follow the renumbered tables.
        expected = mask_cells(rows, "height", range(5))
        assert fill_rows(rows, "--lake", "lake").get_cells("height", expected) == expected


def test_add_keeps_another_file_with_the_same_relative_path(rng):
    tables = {"a": generate_peaks(rng), "b": generate_peaks(rng)}
    for directory, rows in tables.items():
        write_csv(f"{directory}/peaks.csv", rows)
    run_cellfill("lake", "build", "peaks.csv", "-o", "../lake", cwd="a")
    run_cellfill("lake", "add", "../lake", "peaks.csv", cwd="b")
    assert_lake_contains(*tables.values())


def test_add_drops_the_sheets_and_entries_that_a_file_lost(rng):
    tables = [generate_peaks(rng) for _ in range(4)]
    for count, command in ((2, ["build", "-o", "lake"]), (1, ["add", "lake"])):
        write_workbook("book.xlsx", **{f"s{i}": tables[i] for i in range(count)})
        with zipfile.ZipFile("all.zip", "w") as archive:
            for index in range(count):
                archive.writestr(f"{index}.csv", format_csv(tables[2 + index]))
        run_cellfill("lake", *command, "book.xlsx", "all.zip")
    assert_lake_contains(tables[0], tables[2])


def test_add_replaces_tables_whose_address_is_a_url():
    for height, command in (("1", ["build", "-o", "lake"]), ("2", ["add", "lake"])):
        relation = [["peak", "Eiger"], ["height", height]]
        Path("web.json").write_text(json.dumps({"relation": relation, "url": "http://a.example/"}))
        run_cellfill("lake", *command, "web.json")
    assert_lake_contains([{"peak": "Eiger", "height": 2}])


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_lake_recognizes_files_that_were_relocated_with_it(rng, relocate):
    write_csv("old/peaks.csv", generate_peaks(rng))
    run_cellfill("lake", "build", "old/peaks.csv", "-o", "old/lake")
    relocate("old", "new")
    write_csv("new/peaks.csv", current := generate_peaks(rng))
    run_cellfill("lake", "add", "new/lake", "new/peaks.csv")
    assert_lake_contains(current, lake="new/lake")


def test_lake_that_moved_alone_keeps_its_files_apart_from_new_ones(rng):
    write_csv("old/peaks.csv", first := generate_peaks(rng))
    write_csv("peaks.csv", second := generate_peaks(rng))
    run_cellfill("lake", "build", "old/peaks.csv", "-o", "old/lake")
    shutil.move("old/lake", "lake")
    run_cellfill("lake", "add", "lake", "peaks.csv")
    assert_lake_contains(first, second)


def test_remove_drops_deleted_files_and_directories(rng):
    paths = ["files/a.csv", "files/old/b.csv", "files/old/deep/c.csv", "files/older/d.csv"]
    tables = [generate_peaks(rng) for _ in paths]
    for path, rows in zip(paths, tables, strict=True):
        write_csv(path, rows)
    run_cellfill("lake", "build", "files", "-o", "lake")
    shutil.rmtree("files")
    assert run_cellfill("lake", "remove", "lake", "files/old/").stderr == "Removed 2 tables.\n"
    assert_lake_contains(tables[0], tables[3])
    run_cellfill("lake", "remove", "lake", "./files/a.csv", "files/older")
    assert_lake_contains()
    assert not list(Path("lake").glob("*.cfshard"))


@pytest.mark.parametrize("command", ["add", "remove"])
def test_failed_update_leaves_the_lake_unchanged(rng, command):
    for name in "ab":
        write_csv(f"{name}.csv", generate_peaks(rng))
    run_cellfill("lake", "build", "a.csv", "b.csv", "-o", "lake")
    expected = {path: path.read_bytes() for path in Path("lake").iterdir()}
    assert "c.csv" in run_cellfill("lake", command, "lake", "a.csv", "c.csv", status=1).stderr
    assert {path: path.read_bytes() for path in Path("lake").iterdir()} == expected


def test_stored_lake_is_updatable(rng):
    shutil.copytree(ROOT / "tests" / "stored" / "lake-1", "lake")
    address = run_cellfill("lake", "search", "lake", "height").stdout.split()[1]
    assert address == "peaks.csv"
    write_csv(address, current := generate_peaks(rng))
    run_cellfill("lake", "add", "lake", Path(address).absolute())
    assert_lake_contains(current)


def is_answered_by_lookup(table, lake):
    """Whether evaluate recovers the masked heights, which are random, from `lake`."""
    arguments = ["--lake", lake, "--sources", "lookup", "--column", "height", "--json"]
    scores = json.loads(run_cellfill("evaluate", table, *arguments).stdout)
    return any(score["method"] == "lookup" and score["exact"] > 0.9 for score in scores)


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet", "jsonl"])
def test_evaluate_excludes_a_shuffled_copy(rng, extension):
    rows = [row | {"slope": f"{rng.randint(1, 90) / 10:.2f}"} for row in generate_peaks(rng)]
    write_csv("in.csv", rows)
    copy = [dict(reversed(row.items())) | {"slope": float(row["slope"])} for row in rows]
    rng.shuffle(copy)
    write_csv("copy.csv", copy)
    write_workbook("copy.xlsx", peaks=copy)
    pq.write_table(pa.Table.from_pylist(copy), "copy.parquet")
    Path("copy.jsonl").write_text("\n".join(map(json.dumps, copy)))
    assert not is_answered_by_lookup("in.csv", f"copy.{extension}")


def test_evaluate_excludes_an_earlier_version_of_the_file(rng):
    write_csv("in.csv", rows := generate_peaks(rng))
    run_cellfill("lake", "build", "in.csv", "-o", "lake")
    write_csv("in.csv", [row | {"visits": rng.randint(1, 9)} for row in rows[5:]])
    assert not is_answered_by_lookup("./in.csv", "lake")
    shutil.copy("in.csv", "other.csv")
    assert is_answered_by_lookup("other.csv", "lake")


def test_evaluate_keeps_another_table_with_the_same_keys_and_values(rng):
    rows = generate_peaks(rng)
    atlas = [row | {"range": generate_word(rng)} for row in rows]
    write_csv("files/in.csv", rows)
    assert not is_answered_by_lookup("files/in.csv", "files")
    write_csv("files/atlas.csv", atlas)
    assert is_answered_by_lookup("files/in.csv", "files")
    write_workbook("book.xlsx", peaks=rows, atlas=atlas)
    assert is_answered_by_lookup("book.xlsx", "book.xlsx")
