"""A directory or several files as one table."""

import csv
import gzip
import io
import json
import os
import random
import resource
import signal
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from support import PROGRAM, format_csv, run_cellfill

CITIES = {"A1": "Oslo", "B2": "Bergen", "C3": "Tromsø"}
MANAGERS = {"north": "Ada", "south/east": "Bo", "west": "Cy"}


def generate_rows(seed, row_count=60):
    """Returns rows in which `zip` determines `city`, and a copy with missing cities."""
    rng = random.Random(seed)
    codes = [rng.choice(list(CITIES)) for _ in range(row_count)]
    rows = [{"zip": code, "city": CITIES[code], "count": rng.randint(1, 9)} for code in codes]
    return rows, [row | {"city": None} if i % 10 == 4 else row for i, row in enumerate(rows)]


def write_files(root, contents):
    for name, content in contents.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def read_files(root):
    paths = [path for path in Path(root).rglob("*") if path.is_file()]
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def write_csv_parts(names, root="in"):
    """Returns the content that each file has once it is filled."""
    tables = {name: generate_rows(seed) for seed, name in enumerate(names)}
    write_files(root, {name: format_csv(masked) for name, (_, masked) in tables.items()})
    return {name: format_csv(rows).encode() for name, (rows, _) in tables.items()}


def encode_parquet(table):
    buffer = io.BytesIO()
    pq.write_table(table, buffer, row_group_size=25)
    return buffer.getvalue()


def read_data_set(root):
    return ds.dataset(root, partitioning="hive").to_table().sort_by("id")


def test_partitioned_parquet_has_the_fills_of_one_file(rng):
    rows = []
    for region, manager in MANAGERS.items():
        for year in (2023, 2024):
            for row in generate_rows(len(rows))[1]:
                size = row["count"] * 3 + rng.random() if rng.random() > 0.1 else None
                row |= {"manager": manager if rng.random() > 0.1 else None, "size": size}
                rows.append(row | {"id": len(rows), "region": region, "year": year})
    table = pa.Table.from_pylist(rows)
    table = table.set_column(2, "count", table["count"].cast(pa.int16()))
    pq.write_table(table, "one.parquet")
    keys = ["region", "year"]
    ds.write_dataset(table, "in", format="parquet", partitioning=keys, partitioning_flavor="hive")
    for arguments in (["one.parquet", "expected.parquet"], ["in", "out"], ["in", "all.parquet"]):
        run_cellfill("fill", arguments[0], "-o", arguments[1])
    expected = pq.read_table("expected.parquet")
    assert expected["manager"].to_pylist() == [MANAGERS[row["region"]] for row in rows]
    assert read_data_set("out").to_pylist() == expected.to_pylist()
    assert pq.read_table("all.parquet").equals(expected)
    assert read_files("out").keys() == read_files("in").keys()
    for name in read_files("in"):
        assert pq.read_schema(f"out/{name}").equals(pq.read_schema(f"in/{name}"))


@pytest.mark.parametrize("stores_key", [False, True])
def test_partition_keys_are_never_filled(stores_key):
    for index, (name, code) in enumerate(
        [("A1", "A1"), ("B2", "B2"), ("__HIVE_DEFAULT_PARTITION__", None), ("NA", "NA")]
    ):
        count = 40 if index < 2 else 2
        columns = {"id": [100 * index + i for i in range(count)]}
        columns["city"] = [CITIES.get(code, "Oslo")] * (count - 1) + [None]
        if stores_key:
            columns["zip"] = pa.array([code] * count, pa.string())
        write_files("in", {f"zip={name}/0.parquet": encode_parquet(pa.table(columns))})
    run_cellfill("fill", "in", "-o", "all.parquet", "--fill-all")
    table = pq.read_table("all.parquet").sort_by("id")
    assert table["zip"].to_pylist()[-4:] == [None, None, "NA", "NA"]
    assert table["city"].to_pylist()[:80] == ["Oslo"] * 40 + ["Bergen"] * 40
    run_cellfill("fill", "in", "-o", "out", "--fill-all", "--mark-filled")
    assert ("zip" in pq.read_schema("out/zip=NA/0.parquet").names) == stores_key


def test_parquet_parts_may_differ_in_order_case_and_null_type():
    (first_rows, first), (second_rows, second) = generate_rows(1), generate_rows(2, 5)
    other = pa.Table.from_pylist([row | {"city": None} for row in second])
    other = other.select([2, 1, 0]).rename_columns(["count", "CITY", "zip"])
    table = pa.Table.from_pylist(first)
    parts = {"0": other, "1": table, "2": table.slice(0, 0)}
    write_files("in", {name: encode_parquet(part) for name, part in parts.items()} | {"3": ""})
    run_cellfill("fill", "in", "-o", "out", "--mark-filled")
    result = pq.read_table("out/0")
    assert result.column_names == ["count", "CITY", "CITY_filled", "zip"]
    assert result["CITY"].to_pylist() == [row["city"] for row in second_rows]
    assert pq.read_table("out/1").drop_columns("CITY_filled").to_pylist() == first_rows
    assert pq.read_table("out/2").num_rows == 0 and Path("out/3").read_bytes() == b""
    write_files("in", {"4": encode_parquet(table.set_column(2, "count", table["zip"]))})
    message = run_cellfill("fill", "in", status=1).stderr
    assert "in/4" in message and '"count"' in message


def test_each_csv_file_keeps_its_dialect():
    def format_files(variant):
        tables = [generate_rows(seed)[variant] for seed in range(3)]
        reordered = [{name.upper(): row[name] for name in reversed(row)} for row in tables[1]]
        return {
            "a.csv": "\ufeff" + format_csv(tables[0], lineterminator="\r\n"),
            "b.csv": "# A comment\n" + format_csv(reordered, delimiter=";"),
            "c.csv.gz": format_csv(tables[2], delimiter="\t"),
            "empty.csv": "",
            "header.csv": "zip,city,count\n",
        }

    files = format_files(1)
    write_files(".", files | {"c.csv.gz": gzip.compress(files["c.csv.gz"].encode())})
    run_cellfill("fill", *files, "-o", "out/")
    output = read_files("out")
    output["c.csv.gz"] = gzip.decompress(output["c.csv.gz"])
    assert output == {name: text.encode() for name, text in format_files(0).items()}


def test_fill_has_the_decimal_mark_of_its_file():
    prices = {"A1": "1.5", "B2": "2.25", "C3": "7.75"}
    rows = [{"zip": row["zip"], "price": prices[row["zip"]]} for row in generate_rows(0)[0]]
    masked = [row | {"price": ""} if i % 10 == 4 else row for i, row in enumerate(rows)]

    def format_files(table):
        comma_text = format_csv(table, delimiter=";").replace(".", ",")
        return {"a.csv": format_csv(table).encode(), "b.csv": comma_text.encode()}

    write_files("in", format_files(masked))
    run_cellfill("fill", "in", "-o", "out")
    assert read_files("out") == format_files(rows)


def test_one_table_has_the_partition_columns_in_natural_order():
    names = ["k=a%20b/part-2.csv", "k=a%20b/part-10.csv", "k=__HIVE_DEFAULT_PARTITION__/x.csv"]
    expected = write_csv_parts(names)
    expected_rows = [
        row | {"k": "a b" if "%" in name else ""}
        for name in (names[2], *names[:2])
        for row in csv.DictReader(io.StringIO(expected[name].decode()))
    ]
    assert list(csv.DictReader(io.StringIO(run_cellfill("fill", "in").stdout))) == expected_rows


@pytest.mark.parametrize("names", [["a.csv"], ["x/a.csv", "y/a.csv"], ["k=1/a.csv", "k=2/b.csv"]])
def test_named_files_keep_distinct_paths(names):
    expected = write_csv_parts(names)
    run_cellfill("fill", *(f"in/{name}" for name in names), "-o", "out/")
    assert read_files("out") == expected


def test_every_command_reads_several_files():
    expected = write_csv_parts(["a.csv", "b.csv"])
    paths = ["in/a.csv", "in/b.csv"]
    assert "120 rows" in run_cellfill("profile", *paths).stdout
    assert "city" in run_cellfill("evaluate", *paths).stdout
    assert "overwrite" in run_cellfill("fit", *paths, "-o", paths[1], status=2).stderr
    run_cellfill("fit", *paths, "-o", "model")
    run_cellfill("apply", "model", *paths, "-o", "out")
    assert read_files("out") == expected
    process = run_cellfill("fill", *paths, "--imputations", 2, "-o", "long/", status=2)
    assert "Name one file" in process.stderr


def test_python_takes_a_list_of_paths():
    import cellfill

    expected = write_csv_parts(["a.csv", "b.csv"])
    cellfill.fill(sorted(Path("in").iterdir()), output="out")
    assert read_files("out") == expected


def test_in_place_fill_keeps_hidden_files_and_permissions():
    expected = write_csv_parts(["k=1/a.csv", "k=2/a.csv"])
    hidden_files = {"_SUCCESS": b"", ".git/config": b"x", "k=1/_notes": b"y"}
    write_files("in", hidden_files | {"k=1/.a.csv.crc": "", "_metadata": "", "._metadata.crc": ""})
    os.chmod("in/k=1/a.csv", 0o640)
    os.chmod("in/k=2", 0o750)
    run_cellfill("fill", "in/", "-o", "in/")
    assert read_files("in") == expected | hidden_files
    assert os.stat("in/k=1/a.csv").st_mode & 0o777 == 0o640
    assert os.stat("in/k=2").st_mode & 0o777 == 0o750
    assert sorted(os.listdir()) == ["in", "in.evidence.jsonl"]
    lines = Path("in.evidence.jsonl").read_text().splitlines()
    assert [json.loads(line)["row"] for line in lines] == list(range(4, 120, 10))


def test_output_is_no_more_readable_than_any_part():
    write_csv_parts(["a.csv", "k/b.csv"])
    os.chmod("in/k/b.csv", 0o600)
    run_cellfill("fill", "in", "-o", "out")
    assert {path.stat().st_mode & 0o077 for path in [Path("out"), *Path("out").rglob("*")]} == {0}


@pytest.mark.parametrize(
    ("files", "arguments", "status", "expected_message"),
    [
        ({"out/a.csv": "old", "out/notes.txt": "x"}, "in -o out", 2, "notes.txt"),
        ({}, "in -o in/filled", 2, "inside the input directory"),
        ({}, "in -o in/all.csv", 2, "inside the input directory"),
        ({}, "in -o .", 2, "contains the input table"),
        ({}, "in/a.csv in/b.csv -o in", 2, "contains the input table"),
        ({}, "in/a.csv in/b.csv -o in/b.csv", 2, "overwrite the input table"),
        ({}, "in/a.csv in/../in/a.csv -o out", 1, "twice"),
        ({"out/a.csv": "x,y\n1,2\n"}, "in -o out --lake out", 2, "--lake"),
        ({"out/a.csv": "old"}, "in -o out --evidence out/e.jsonl", 2, "inside the directory"),
        ({"in/_delta_log/0.json": "{}"}, "in -o in", 1, "Delta"),
        ({"out/_delta_log/0.json": "{}"}, "in -o out", 1, "Delta"),
        ({"metadata/v1.metadata.json": "{}"}, "in -o out", 1, "Iceberg"),
        ({"in/c.csv": "zip,city\nA1,Oslo\n"}, "in", 1, 'in/c.csv: it lacks the column "count"'),
        ({"in/c.csv": "zip,city,count,x\nA1,Oslo,1,2\n"}, "in", 1, 'has the column "x"'),
        ({"in/c.csv": 'zip,city,count\nA1,"Oslo,1\n'}, "in", 1, "in/c.csv, line 2"),
        ({"in/k=1/c.csv": "zip,city,count\n"}, "in", 1, 'partition key "k"'),
    ],
)
def test_refusal_changes_nothing(files, arguments, status, expected_message):
    write_csv_parts(["a.csv", "b.csv"])
    write_files(".", files)
    before = read_files(".")
    assert expected_message in run_cellfill("fill", *arguments.split(), status=status).stderr
    assert read_files(".") == before


def start_blocked_fill():
    """Starts a fill over `out`, and returns once it has staged a file and is blocked in writing."""
    rows = [{"zip": code, "city": city} for code, city in CITIES.items()]
    masked = [row | {"city": ""} for row in rows]
    # More evidence than the output buffer holds comes only from the second file.
    parts = {"a.csv": rows * 200 + masked, "b.csv": (rows + masked) * 3000}
    write_files("in", {name: format_csv(part) for name, part in parts.items()})
    write_files("out", {"a.csv": "old", "b.csv": "old"})
    process = subprocess.Popen(
        [PROGRAM, "fill", "in", "-o", "out", "--evidence", "-", "--threads", "1"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    assert process.stdout.read(1) == b"{"
    assert list(Path().glob(".cellfill-*/table"))
    return process


def test_kill_in_mid_write_leaves_the_earlier_output():
    with start_blocked_fill() as process:
        process.send_signal(signal.SIGKILL)
    assert read_files("out") == {"a.csv": b"old", "b.csv": b"old"}
    run_cellfill("fill", "in", "-o", "out")
    assert b",\n" not in Path("out/b.csv").read_bytes() and Path("out/a.csv").stat().st_size > 3


@pytest.mark.parametrize("name", ["b.csv", "new.csv"])
def test_input_change_during_the_run_is_an_error(name):
    with start_blocked_fill() as process:
        write_files("in", {name: "zip,city\nA1,Oslo\n"})
        message = process.communicate()[1].decode()
    assert process.returncode == 1 and f"in/{name}: it changed during the run" in message
    assert read_files("out") == {"a.csv": b"old", "b.csv": b"old"}
    assert sorted(os.listdir()) == ["in", "out"]


def test_part_count_may_exceed_the_descriptor_limit():
    expected = write_csv_parts([f"{index}.csv" for index in range(60)])
    run_cellfill(
        *("fill", "in", "-o", "out"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
    )
    assert read_files("out") == expected


def test_summary_records_a_refused_directory():
    write_files("in", {"_delta_log/0.json": "{}"})
    run_cellfill("fill", "in", "-o", "out", "--summary", "summary.json", status=1)
    assert "Delta" in Path("summary.json").read_text()
