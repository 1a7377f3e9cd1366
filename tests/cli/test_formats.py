"""Parquet and JSON Lines, and conversions between all formats."""

import gzip
import json
import random
import resource
import signal
import subprocess
from datetime import UTC, datetime, time
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import PROGRAM, copy_with_nulls, format_csv, generate_orders, run_cellfill

TYPES = {
    "city": pa.dictionary(pa.int8(), pa.string()),
    "name": pa.large_string(),
    "price": pa.float32(),
    "qty": pa.uint8(),
    "total": pa.decimal128(9, 2),
    "due": pa.timestamp("ms", "Europe/Oslo"),
    "day": pa.timestamp("ns", "UTC"),
}


def create_typed_table(rows):
    for i, row in enumerate(rows):
        row["total"] = row["total"] and Decimal(str(row["total"]))
        for name in ("day", "due"):
            row[name] = row[name] and datetime.combine(row[name], time(9, 30), UTC)
        row |= {"tags": [{"k": i}] if i % 2 else None, "blob": b"\0\xff", "nothing": None}
    table = pa.Table.from_pylist(rows)
    fields = [
        pa.field(f.name, TYPES.get(f.name, f.type), metadata={"about": f.name})
        for f in table.schema
    ]
    return table.cast(pa.schema(fields, metadata={"owner": "sales"}))


def test_parquet_keeps_types_nested_fields_metadata_and_row_groups(rng):
    complete = generate_orders(rng)
    pq.write_table(
        create_typed_table(copy_with_nulls(complete)),
        "in.parquet",
        row_group_size=20,
        compression="zstd",
    )
    run_cellfill("fill", "in.parquet", "-o", "out.parquet")
    assert pq.read_table("out.parquet").to_pylist() == create_typed_table(complete).to_pylist()
    assert pq.read_schema("out.parquet").equals(pq.read_schema("in.parquet"), check_metadata=True)
    assert pq.read_metadata("out.parquet").row_group(11).column(0).compression == "ZSTD"


def test_fill_outside_the_type_range_is_skipped():
    table = pa.table({"a": [*range(60), 900], "b": pa.array([*range(0, 120, 2), None], pa.int8())})
    pq.write_table(table, "in.parquet")
    assert "cannot hold" in run_cellfill("fill", "in.parquet", "-o", "out.parquet").stderr
    assert pq.read_table("out.parquet").equals(table)


def format_json_lines(rows, **style):
    return "".join(json.dumps(row, default=str, **style) + "\n" for row in rows)


@pytest.mark.parametrize("name", ["in.parquet", "in.jsonl"])
def test_empty_string_is_observed_and_null_is_missing(name):
    rows = [{"kind": "ab"[i % 2], "note": ["", "late"][i % 2]} for i in range(40)]
    masked = [{"kind": "a", "note": None}, {"kind": "b", "note": ""}, *rows]
    pq.write_table(pa.Table.from_pylist(masked), "in.parquet")
    Path("in.jsonl").write_text(format_json_lines(masked))
    run_cellfill("fill", name, "-o", "out.jsonl")
    assert [
        json.loads(line)["note"] for line in Path("out.jsonl").read_text().splitlines()[:4]
    ] == ["", "", "", "late"]


@pytest.mark.parametrize("style", [{}, {"separators": (",", ":")}])
def test_json_lines_keep_their_bytes(rng, style):
    complete = [
        {"id": 10**20 + i, "more": {"é": [1.0]}, **row}
        for i, row in enumerate(generate_orders(rng))
    ]
    masked = copy_with_nulls(complete)
    masked[3]["total"] = float("nan")
    del masked[12]["west"]
    for rows in (complete, masked):
        for row in rows:
            if row["total"] and row["total"] % 1 == 0:
                row["total"] = int(row["total"])
    Path("in.jsonl").write_text(format_json_lines(masked, **style))
    run_cellfill("fill", "in.jsonl", "-o", "out.jsonl")
    assert Path("out.jsonl").read_text() == format_json_lines(complete, **style)


@pytest.mark.parametrize("first", ["csv", "tsv", "jsonl", "xlsx", "parquet"])
@pytest.mark.parametrize("second", ["tsv", "jsonl", "xlsx", "parquet"])
def test_every_format_converts_to_every_other(rng, first, second):
    complete = generate_orders(rng)
    Path("in.csv").write_text(format_csv(copy_with_nulls(complete)))
    run_cellfill("fill", "in.csv", "-o", f"a.{first}", "--column", "name")
    run_cellfill("fill", f"a.{first}", "-o", f"b.{second}")
    run_cellfill("fill", f"b.{second}", "-o", "out.csv")
    assert pyarrow.csv.read_csv("out.csv").to_pylist() == complete


def test_conversion_types_only_lossless_columns():
    text = "zip;cost;weight;n;big;day\n" + "".join(
        f"0{i}150;{i},50 €;1.00{i},25;{i or 'many'};{10**24 + i};2{i}.02.2021\n" for i in range(9)
    )
    run_cellfill("fill", "-", "-o", "out.parquet", input=text)
    run_cellfill("fill", "-", "-o", "out.xlsx", input=text)
    expected = ["01150", "1,50 €", 1001.25, "1", str(10**24 + 1)]
    assert list(pq.read_table("out.parquet").to_pylist()[1].values()) == [
        *expected,
        datetime(2021, 2, 21).date(),
    ]
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[3]] == [
        *expected,
        datetime(2021, 2, 21),
    ]


def test_only_missing_cells_change_in_any_format():
    special_values = ["a", " b ", 'c,"d"', "e\nf", "007", "é", "=1+1", "<&>", "_x000A_"]
    for seed in range(12):
        rng = random.Random(seed)
        value_pools = [
            [*pool, *[None] * (seed % 2)]
            for pool in (special_values, [1, -7, 30], [0.5, 2.25], [True, False])
        ]
        rows = [
            {"k": "x"} | dict(zip("abcd", map(rng.choice, value_pools), strict=True))
            for _ in range(rng.randint(3, 50))
        ]
        Path("in.jsonl").write_text(format_json_lines(rows))
        for name in ("in.jsonl", "in.xlsx", "in.parquet"):
            if name != "in.jsonl":
                run_cellfill("fill", "in.jsonl", "-o", name, "--column", "k")
            run_cellfill("fill", name, "-o", "out" + Path(name).suffix, "--fill-all")
            if seed % 2 == 0:
                assert Path("out" + Path(name).suffix).read_bytes() == Path(name).read_bytes()
            run_cellfill("fill", "out" + Path(name).suffix, "-o", "back.jsonl", "--column", "k")
            for before, line in zip(rows, Path("back.jsonl").read_text().splitlines(), strict=True):
                assert all(
                    json.loads(line)[key] == value
                    for key, value in before.items()
                    if value is not None
                )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.jsonl", b'{"a":1}\n{"a":\n', "in.jsonl, line 2: this is not one whole JSON object"),
        ("in.jsonl", b'{"a":1} {"a":2}\n', "line 1"),
        ("in.json", b'[{"a":1}', "array is truncated"),
        ("in.json", b'[{"a":1},]', "lacks an element"),
        ("in.json", b'[{"a":1},\n[2]]', "line 2: this is not one whole JSON object"),
        ("in.json", b'{"a":{"0":1,"1":null}}', "not an object for each row"),
        ("in.csv", b"a,b\n1,2\n\0\0", "line 3: it contains a NUL byte"),
        ("in.jsonl", b'{"a":' + b"[" * 5000 + b"]" * 5000 + b"}", "1,024 deep"),
        ("in.parquet", b"PAR1 and no more", "not a whole Parquet table"),
        ("in.xlsx", b"PK\3\4 and no more", "not a whole workbook"),
        ("in.xls", b"\xd0\xcf\x11\xe0", "Save it as xlsx"),
        ("in.csv", b"a," * 20001, "20,000 fields"),
        ("in.csv.gz", gzip.compress(b"1" * (1 << 24)) * 64, "500 times its size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_or_oversized_input_is_rejected(name, content, message):
    Path(name).write_bytes(content)
    assert message in run_cellfill("fill", name, status=1).stderr


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_write_failure_preserves_previous_output(rng, suffix):
    Path("in.csv").write_text(format_csv(copy_with_nulls(generate_orders(rng))))
    Path(f"out.{suffix}").write_text("earlier")
    run_cellfill(
        "fill",
        "in.csv",
        "-o",
        f"out.{suffix}",
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert Path(f"out.{suffix}").read_text() == "earlier"
    assert len(list(Path().iterdir())) == 2


def test_sigkill_during_write_preserves_input():
    text = "key,value\n" + "a,x\nb,y\na,x\nb,\n" * 100000
    Path("in.csv").write_text(text)
    # The evidence pipe is not drained, so the process blocks after it starts writing.
    with subprocess.Popen(
        [PROGRAM, "fill", "in.csv", "-o", "in.csv", "--evidence", "-"], stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.read(1) == b"{"
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert Path("in.csv").read_text() == text
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
