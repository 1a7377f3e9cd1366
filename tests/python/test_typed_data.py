"""Values keep their type and precision through every format, conversion and frame library."""

import csv
import json
import math
import random
import struct
import subprocess
import sys
import uuid
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from pathlib import Path

import cellfill
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import PROGRAM, run_cellfill

GROUP_COUNT = 4
MIN_SECONDS, MAX_SECONDS = -62_135_596_800, 253_402_300_799  # The years 1 to 9999.
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
STRINGS = ["", '""', " a ", 'c,"d"', "e\nf", "007", "é😀", "=1+1", "<&>", "x" * 40, "1e5", "true"]

INTEGER_TYPES = [pa.type_for_alias(f"{s}int{n}") for s in ("", "u") for n in (8, 16, 32, 64)]
SCALAR_TYPES = [
    *INTEGER_TYPES,
    *[pa.float16(), pa.float32(), pa.float64(), pa.bool_(), pa.uuid()],
    *[pa.decimal32(9, 2), pa.decimal64(18, 1), pa.decimal128(38, 0), pa.decimal128(38, 30)],
    *[pa.decimal256(76, 38), pa.string(), pa.large_string(), pa.string_view()],
    *[pa.dictionary(pa.int8(), pa.string()), pa.date32(), pa.date64()],
    *[pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")],
    *[pa.timestamp(unit, zone) for unit in TICKS_PER_SECOND for zone in (None, "Asia/Tokyo")],
    *map(pa.duration, TICKS_PER_SECOND),
]
NESTED_COLUMNS = {
    "list": pa.array([[2**64 - 1, None], [], None, [5]], pa.list_(pa.uint64())),
    "large_list": pa.array([[1e-20], [], None, [0.1]], pa.large_list(pa.float64())),
    "fixed_list": pa.array([[1, 2]] * 4, pa.list_(pa.int8(), 2)),
    "struct": pa.array([{"a": -(2**63), "b": '""'}, {"a": None, "b": ""}] * 2),
    "null": pa.nulls(4),
}
BINARY_COLUMNS = {
    str(data_type): pa.array([b"\0\xff", b"ab", None, b"\x80\0"], data_type)
    for data_type in (pa.binary(), pa.large_binary(), pa.binary(2), pa.binary_view())
} | {"map": pa.array([[(b"\xff", 1)], [], [], []], pa.map_(pa.binary(), pa.int8()))}


def generate_values(rng, data_type):
    """GROUP_COUNT values of `data_type`: both extremes, a neighbor of one, and a random value."""

    def generate_integers(low, high):
        return [low, high, high - 1, rng.randint(low, high)]

    types = pa.types
    if types.is_integer(data_type):
        limits = np.iinfo(str(data_type))
        return pa.array(generate_integers(int(limits.min), int(limits.max)), data_type)
    if types.is_floating(data_type):
        limits = np.finfo(f"float{data_type.bit_width}")
        tiny = 1e-20 if data_type.bit_width > 16 else limits.eps
        values = [limits.min, limits.smallest_subnormal, tiny, rng.random()]
        return pa.array(np.array(values, limits.dtype))
    if types.is_decimal(data_type):
        integers = generate_integers(1 - 10**data_type.precision, 10**data_type.precision - 1)
        return pa.array([Decimal(f"{n}e{-data_type.scale}") for n in integers], data_type)
    if types.is_boolean(data_type):
        return pa.array([True, False] * 2)
    if data_type == pa.uuid():
        integers = generate_integers(0, 2**128 - 1)
        return pa.array([n.to_bytes(16) for n in integers], pa.binary(16)).cast(data_type)
    if types.is_date(data_type):
        days = generate_integers(MIN_SECONDS // 86400, MAX_SECONDS // 86400)
        return pa.array(days, pa.date32()).cast(data_type)
    if not types.is_temporal(data_type):
        return pa.array(rng.sample(STRINGS, GROUP_COUNT)).cast(data_type)
    rate = TICKS_PER_SECOND[data_type.unit]
    if types.is_time(data_type):
        return pa.array(generate_integers(0, 86400 * rate - 1), data_type)
    low, high = (MIN_SECONDS + 86400) * rate, (MAX_SECONDS - 86400) * rate
    return pa.array(generate_integers(max(low, 1 - 2**63), min(high, 2**63 - 1)), data_type)


def generate_tables(seed, data_types=SCALAR_TYPES, extra_columns=None):
    """A table whose key determines every column, and a copy with one null in each scalar column."""
    rng = random.Random(seed)
    groups = [*range(GROUP_COUNT)] * rng.randint(12, 20)
    rng.shuffle(groups)
    complete = {"key": pa.array([f"group {'abcd'[group]}" for group in groups])}
    masked = dict(complete)
    for data_type in rng.sample(data_types, len(data_types)):
        values, null_row = generate_values(rng, data_type), rng.randrange(len(groups))
        padded = pa.concat_arrays([values, pa.nulls(1, values.type)])
        for table, indices in (
            (complete, groups),
            (masked, [GROUP_COUNT if i == null_row else g for i, g in enumerate(groups)]),
        ):
            table[str(data_type)] = pa.concat_arrays([padded.slice(i, 1) for i in indices])
    for name, values in (extra_columns or {}).items():
        complete[name] = masked[name] = pa.concat_arrays([values.slice(g, 1) for g in groups])
    return pa.table(complete), pa.table(masked)


def list_exact_values(column):
    """Python values without rounding. Instants and durations are counts of nanoseconds."""
    data_type = column.type
    if pa.types.is_temporal(data_type):
        if pa.types.is_date(data_type):
            column, factor = column.cast(pa.date32()), 86400 * 10**9
        else:
            factor = 10**9 // TICKS_PER_SECOND[data_type.unit]
        ticks = column.cast(f"int{column.type.bit_width}").to_pylist()
        return [None if tick is None else tick * factor for tick in ticks]
    return column.to_pylist()


def parse_cell(cell, data_type):
    """Parses a cell of CSV, JSON or xlsx to the form of list_exact_values."""
    if pa.types.is_duration(data_type):
        return int(Decimal(cell.removesuffix(" s")).scaleb(9))
    if pa.types.is_temporal(data_type):
        text = cell.isoformat() if isinstance(cell, date | time) else cell
        assert text.endswith("Z") == bool(getattr(data_type, "tz", None))
        seconds_text, _, fraction = text.removesuffix("Z").partition(".")
        moment = datetime.fromisoformat("1970-01-01 " * pa.types.is_time(data_type) + seconds_text)
        seconds = int((moment - datetime(1970, 1, 1)).total_seconds())
        return seconds * 10**9 + int(fraction.ljust(9, "0"))
    if pa.types.is_floating(data_type):
        code = {16: "e", 32: "f", 64: "d"}[data_type.bit_width]
        return struct.unpack(code, struct.pack(code, float(cell)))[0]
    if pa.types.is_integer(data_type) or pa.types.is_decimal(data_type):
        return Decimal(str(cell))
    if pa.types.is_boolean(data_type):
        return {"true": True, "false": False}[str(cell).lower()]
    if pa.types.is_nested(data_type):
        return (
            json.loads(cell)
            if isinstance(cell, str)
            else json.loads(json.dumps(cell, default=float))
        )
    return uuid.UUID(cell) if data_type == pa.uuid() else cell


def read_columns(path):
    """Reads a file without cellfill, as lists by column name."""
    if path.endswith(".parquet"):
        table = pq.read_table(path)
        return {
            name: (
                column.cast(pa.string()) if pa.types.is_temporal(column.type) else column
            ).to_pylist()
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
    if path.endswith(".jsonl"):
        rows = [
            json.loads(line, parse_float=Decimal) for line in Path(path).read_text().splitlines()
        ]
        return {name: [row[name] for row in rows] for name in rows[0]}
    if path.endswith(".xlsx"):
        rows = list(openpyxl.load_workbook(path).active.values)
    else:
        with open(path, newline="") as file:
            rows = list(csv.reader(file))
    return {name: cells for name, *cells in zip(*rows, strict=True)}


def assert_file_has_values(path, expected):
    columns = read_columns(path)
    assert list(columns) == expected.column_names
    for name, column in zip(expected.column_names, expected.columns, strict=True):
        for value, cell in zip(list_exact_values(column), columns[name], strict=True):
            if value is None or value == "":  # CSV and xlsx readers do not distinguish these.
                assert cell in (None, ""), name
            else:
                assert parse_cell(cell, column.type) == value, (path, name, cell)


def list_number_texts(table):
    """The texts of a table's numbers and dates. By default, the extreme ones are sentinels."""
    pq.write_table(
        table.select([n for n in table.column_names if n not in BINARY_COLUMNS]), "texts.parquet"
    )
    run_cellfill("fill", "texts.parquet", "-o", "texts.csv", "--column", "key")
    texts = {text for column in read_columns("texts.csv").values() for text in column}
    return sorted(text for text in texts if text.removeprefix("-")[:1].isdigit())


def assert_tables_equal(actual, expected):
    assert actual.schema == expected.schema
    for name in expected.column_names:
        assert list_exact_values(actual[name]) == list_exact_values(expected[name]), name


@pytest.fixture(params=["plug-in", "pyarrow"])
def run_fill(request):
    """Runs `cellfill fill` with each Parquet codec, and returns its standard error."""
    command = [PROGRAM] if request.param == "plug-in" else [sys.executable, "-m", "cellfill"]

    def run_command(*arguments, status=0):
        process = subprocess.run([*command, "fill", *arguments], capture_output=True, text=True)
        assert process.returncode == status, process.stderr
        return process.stderr

    return run_command


FORMATS = ["csv", "jsonl", "xlsx", "parquet"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("first", FORMATS[:3])
def test_observed_cells_survive_every_conversion(seed, first):
    _, table = generate_tables(seed, extra_columns=NESTED_COLUMNS)
    pq.write_table(table, "in.parquet", row_group_size=25)
    run_cellfill("fill", "in.parquet", "-o", f"first.{first}", "--column", "key")
    assert_file_has_values(f"first.{first}", table)
    for second in FORMATS:
        run_cellfill("fill", f"first.{first}", "-o", f"second.{second}", "--column", "key")
        assert_file_has_values(f"second.{second}", table)


def test_json_numbers_and_booleans_keep_their_type():
    _, table = generate_tables(0)
    pq.write_table(table, "in.parquet")
    run_cellfill("fill", "in.parquet", "-o", "out.jsonl", "--column", "key")
    run_cellfill("fill", "out.jsonl", "-o", "out.parquet", "--column", "key")
    columns, schema = read_columns("out.jsonl"), pq.read_schema("out.parquet")
    for field in table.schema:
        is_numeric = any(
            check(field.type)
            for check in (
                pa.types.is_integer,
                pa.types.is_floating,
                pa.types.is_decimal,
                pa.types.is_boolean,
            )
        )
        assert {isinstance(c, str) for c in columns[field.name] if c is not None} == {
            not is_numeric
        }
    for data_type in (pa.int64(), pa.uint64(), pa.decimal128(38, 0), pa.float64(), pa.bool_()):
        assert schema.field(str(data_type)).type == data_type


@pytest.mark.parametrize("seed", range(2))
def test_parquet_fills_and_observed_cells_are_exact(run_fill, seed):
    complete, masked = generate_tables(seed, extra_columns=NESTED_COLUMNS | BINARY_COLUMNS)
    pq.write_table(complete, "expected.parquet")
    pq.write_table(masked, "in.parquet", row_group_size=25)
    flags = [f"--not-missing={text}" for text in list_number_texts(complete)]
    run_fill("in.parquet", "-o", "out.parquet", *flags)
    assert_tables_equal(pq.read_table("out.parquet"), pq.read_table("expected.parquet"))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("library", ["pyarrow", "pandas", "pandas-arrow", "polars"])
def test_frame_fills_and_observed_cells_are_exact(seed, library):
    unsupported_types = [pa.decimal256(76, 38), pa.uuid()] if library == "polars" else []
    data_types = [t for t in SCALAR_TYPES if t not in unsupported_types]
    complete, masked = generate_tables(seed, data_types, NESTED_COLUMNS | BINARY_COLUMNS)
    fill_table = partial(cellfill.fill, not_missing=list_number_texts(complete))
    if library == "pyarrow":
        assert_tables_equal(fill_table(masked.slice(1)).table, complete.slice(1))
    elif library == "polars":
        filled, expected = fill_table(pl.from_arrow(masked)).table, pl.from_arrow(complete)
        assert_tables_equal(filled.to_arrow(), expected.to_arrow())
        assert filled.schema == expected.schema
    elif library == "pandas-arrow":
        filled = fill_table(masked.to_pandas(types_mapper=pd.ArrowDtype)).table
        assert_tables_equal(pa.table({n: pa.chunked_array(s) for n, s in filled.items()}), complete)
    else:
        nullable = {
            t: pd.api.types.pandas_dtype(str(t).title().replace("Ui", "UI")) for t in INTEGER_TYPES
        }
        nullable[pa.bool_()] = pd.BooleanDtype()
        names = [n for n in masked.column_names if n != "time64[ns]"]  # pandas has no such type.
        frame, expected = (
            t.select(names).to_pandas(types_mapper=nullable.get) for t in (masked, complete)
        )
        pd.testing.assert_frame_equal(fill_table(frame).table, expected, check_exact=True)


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl", "out.xlsx"])
@pytest.mark.parametrize(
    "values",
    [
        pa.array([2**62, 0], pa.timestamp("us")),
        pa.array([-719_163, 0], pa.date32()),
        pa.array([[2**62], []], pa.list_(pa.timestamp("us"))),
        pa.array([b"\xff", b"a"]),
    ],
    ids=lambda values: str(values.type),
)
def test_conversion_refuses_values_that_only_parquet_stores(values, output):
    pq.write_table(pa.table({"key": ["a", "b"], "value": values}), "in.parquet")
    assert "Write Parquet" in run_cellfill("fill", "in.parquet", "-o", output, status=1).stderr
    assert not Path(output).exists()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-01-13T10:00:00.123456789"] * 9, ["2024-01-13 10:00:00.123456789"] * 9),
        (["13.01.9999 10:00:00.000001"] * 9, ["9999-01-13 10:00:00.000001"] * 9),
        (["9999-01-13 10:00:00.123456789"] * 9, None),
        (["2016-12-31 23:59:60"] * 9, None),
        (["9007199254740993", *map(str, range(200)), "0.5"], None),
        (["0.5", "1.5", "9007199254740993"] * 3, None),
    ],
)
def test_csv_column_is_typed_exactly_or_stays_text(cells, expected):
    Path("in.csv").write_text("key,value\n" + "".join(f"a,{cell}\n" for cell in cells))
    run_cellfill("fill", "in.csv", "-o", "out.parquet")
    assert read_columns("out.parquet")["value"] == (expected or cells)


def make_table(**columns):
    values = [None if i == 7 else "xyz"[i % 3] for i in range(60)]
    return pa.table({"key": list("abc") * 20, "value": values, **columns})


def describe_layout(path):
    file = pq.ParquetFile(path)
    chunks = map(file.metadata.row_group(0).column, range(len(file.schema)))
    columns = {
        leaf.path: (leaf.physical_type, str(leaf.logical_type), chunk.compression)
        for leaf, chunk in zip(file.schema, chunks, strict=True)
    }
    return columns, file.metadata.metadata | {
        b"ARROW:schema": b"ARROW:schema" in file.metadata.metadata
    }


@pytest.mark.parametrize("store_schema", [False, True])
def test_parquet_keeps_logical_types_codecs_and_footer_keys(run_fill, store_schema):
    table = make_table(
        id=pa.array([bytes([i] * 16) for i in range(60)], pa.uuid()),
        point=[{"x": 1, "y": [2]}] * 60,
        document=pa.array(["{}"] * 60, pa.json_()),
        price=[Decimal("1.50")] * 60,
        opens=[time(9)] * 60,
    )
    codecs = {"value": "zstd", "id": "lz4", "point.y.list.element": "gzip", "price": "brotli"}
    options = {"store_decimal_as_integer": True, "write_time_adjusted_to_utc": True}
    with pq.ParquetWriter(
        "in.parquet", table.schema, store_schema=store_schema, compression=codecs, **options
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"owner": "sales", "parquet.avro.schema": "{}"})
    run_fill("in.parquet", "-o", "out.parquet")
    columns, footer = describe_layout("in.parquet")
    assert describe_layout("out.parquet") == (columns, footer)

    run_fill("in.parquet", "-o", "marked.parquet", "--mark-filled")
    marked_columns, marked_footer = describe_layout("marked.parquet")
    del marked_columns["value_filled"], footer[b"parquet.avro.schema"]
    assert (marked_columns, marked_footer) == (columns, footer)


@pytest.mark.parametrize(
    ("unit", "ticks"),
    [("us", [MAX_SECONDS * 10**6 + 1, MIN_SECONDS * 10**6, -1]), ("ns", [1, -1, 2**62])],
)
def test_int96_timestamps_keep_their_values_and_type(run_fill, unit, ticks):
    instants = pa.array(ticks * 20, pa.timestamp(unit))
    table = make_table(history=pa.ListArray.from_arrays(range(61), instants), instant=instants)
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    run_fill("in.parquet", "-o", "out.parquet")
    output = pq.ParquetFile("out.parquet", coerce_int96_timestamp_unit=unit)
    assert output.read().select([2, 3]) == table.select([2, 3])
    assert [leaf.physical_type for leaf in output.schema][2:] == ["INT96"] * 2


def test_int96_with_nanoseconds_and_a_wide_range_is_refused(run_fill):
    table = make_table(far=[datetime(9999, 1, 1)] * 60, fine=pa.array([1] * 60, pa.timestamp("ns")))
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True)
    assert "Round the timestamps" in run_fill("in.parquet", "-o", "out.parquet", status=1)


def test_page_checksums_are_written_and_verified(run_fill):
    pq.write_table(
        make_table(id=[f"A{1000 + i}" for i in range(60)]), "in.parquet", compression="none"
    )
    run_fill("in.parquet", "-o", "out.parquet")
    Path("corrupt.parquet").write_bytes(
        Path("out.parquet").read_bytes().replace(b"A1007", b"A1006", 1)
    )
    assert "CRC" in run_fill("corrupt.parquet", status=1)


def test_directory_of_part_files_is_one_table(run_fill):
    table = make_table()
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for index in range(3):
        pq.write_table(table.slice(20 * index, 20), f"parts/part-{index}.parquet")
    run_fill("parts", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["value"].to_pylist() == list("xyz") * 20
    pq.write_table(table.set_column(1, "value", pa.array(range(60))), "parts/part-3.parquet")
    assert "schema differs" in run_fill("parts", status=1)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [(pl.Int128, [-(2**127), 2**127 - 1, 2**127 - 2]), (pl.UInt128, [0, 2**128 - 1, 2**128 - 2])],
)
def test_polars_128_bit_integers_are_filled_exactly(dtype, values):
    expected = pl.DataFrame({"key": list("abc") * 20, "value": pl.Series(values * 20, dtype=dtype)})
    expected = expected.with_columns(nested=pl.concat_list("value"))
    frame = expected.with_columns(expected["value"].clone().scatter([4, 8], None))
    filled = cellfill.fill(frame.lazy()).table
    assert filled.equals(expected) and filled.schema == expected.schema
    with pytest.raises(cellfill.Error, match='"nested"'):
        cellfill.fill(frame, output="out.parquet")


def test_run_end_encoded_column_is_filled_and_stays_encoded():
    table = make_table()
    table = table.set_column(1, "value", pa.compute.run_end_encode(table["value"]))
    filled = cellfill.fill(table).table
    assert filled.schema == table.schema
    assert filled["value"].to_pylist() == list("xyz") * 20


def test_imputer_fitted_on_an_array_names_frame_columns_as_its_features():
    frame = pd.DataFrame({"a": [1.0, 2.0, 3.0], "b": [4.0, 5.0, 6.0]})
    imputer = cellfill.Imputer().fit(frame.to_numpy())
    with pytest.warns(UserWarning, match="feature names"):
        assert list(imputer.transform(frame).columns) == ["x0", "x1"]


def test_imputer_leaves_no_nan_in_float16_or_ignored_columns():
    values = [math.nan if i == 7 else i % 3 + 0.5 for i in range(60)]
    frame = pd.DataFrame({"key": list("abc") * 20, "half": values, "ignored": values})
    filled = cellfill.Imputer(ignore="ignored").fit_transform(frame.astype({"half": "float16"}))
    assert filled.loc[7].tolist() == ["b", 1.5, 1.5]
    assert filled["half"].dtype == "float16"
