"""The options --on and --lake-column, the account of a lookup's rows, and added columns' types."""

import json
from dataclasses import asdict
from datetime import date, datetime, timedelta
from pathlib import Path

import cellfill
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import fill_rows, format_csv, generate_word, run_cellfill

CUSTOMER_COUNT = 40
LAKE = ("--lake", "customers.csv")


@pytest.fixture
def customers(rng):
    """The typed rows of customers.csv, in which some columns have a non-default format."""
    rows = [
        {
            "customer": f"{generate_word(rng)} {generate_word(rng)}",
            "city": generate_word(rng),
            "visits": rng.randint(1, 5000),
            "balance": rng.randint(1, 9000) + 0.25,
            "joined": date(2020, 1, 13) + timedelta(rng.randrange(900)),
            "active": rng.random() < 0.5,
            "branch": "007" if index == 5 else str(rng.randint(1, 5000)),
            "postcode": f"{rng.randint(100, 9999) + 10000 * (index % 4):05}",
        }
        for index in range(CUSTOMER_COUNT)
    ]
    formatted_rows = [
        row | {"visits": f"{row['visits']:,}", "joined": f"{row['joined']:%d.%m.%Y}"}
        for row in rows
    ]
    Path("customers.csv").write_text(format_csv(formatted_rows))
    return rows


@pytest.fixture
def invoices(customers):
    """One row for each customer, and a last row whose customer the lake lacks."""
    names = [row["customer"] for row in customers] + ["Nobody Anywhere"]
    return [{"customer": name, "total": 3 * index} for index, name in enumerate(names)]


@pytest.fixture
def mixed_invoices(customers, invoices):
    """Row 0 is ambiguous, rows 40 to 42 are absent, and rows 43 and 44 are blank."""
    conflicting_row = customers[0] | {"city": "Elsewhere"}
    Path("customers.csv").write_text(format_csv([*customers, conflicting_row]))
    return invoices + [{"customer": name, "total": 1} for name in ("Qq Ww", "Xx Yy", "", "")]


@pytest.mark.parametrize("command", ["fill", "profile", "evaluate", "fit"])
@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (("--on", "customer"), "--on needs a lake"),
        (("--lake-column", "city"), "--lake-column needs a lake"),
        ((*LAKE, "--on", "custmer=customer"), 'Did you mean "customer"'),
        ((*LAKE, "--on", "customer="), "lacks a column name"),
        ((*LAKE, "--lake-column", "customers.csv:"), "lacks a column name"),
        ((*LAKE, "--on", "customer", "--ignore", "customer"), "is ignored or nested"),
        ((*LAKE, "--on", "customer", "--sources", "rules"), "which --sources excludes"),
        ((*LAKE, "--lake-column", "city", "--column", "a", "--column", "b"), "--column names 2"),
    ],
)
def test_invalid_option_is_a_usage_error(invoices, command, arguments, expected_message):
    Path("in.csv").write_text(format_csv(invoices))
    output = ("-o", "model") if command == "fit" else ()
    process = run_cellfill(command, "in.csv", *output, *arguments, status=2)
    assert expected_message in process.stderr


def test_python_usage_errors_name_keywords(invoices):
    frame = pd.DataFrame(invoices)
    with pytest.raises(cellfill.UsageError, match="`lake_column` needs a lake"):
        cellfill.fill(frame, lake_column="city")
    with pytest.raises(cellfill.UsageError, match=r'(?s)`on`.*Did you mean "customer"'):
        cellfill.fill(frame, lake="customers.csv", on={"custmer": "customer"})


@pytest.mark.parametrize("lake_column", ["city", "customers.csv:city"])
def test_lake_column_is_the_default_target(customers, invoices, lake_column):
    invoices[3]["total"] = ""
    result = fill_rows(invoices, *LAKE, "--lake-column", lake_column)
    assert [row["city"] for row in result.rows] == [row["city"] for row in customers] + [""]
    assert {column for _, column in result.evidence} == {"city"}


def test_added_column_is_untested(invoices):
    summary = fill_rows(invoices, *LAKE, "--column", "city").summary
    assert "untested  lookup" in summary
    assert "%" not in summary
    result = cellfill.fill(pd.DataFrame(invoices), lake="customers.csv", columns="city")
    assert result.summary.columns["city"].expected_accuracy is None


@pytest.mark.parametrize("on", ["customer", ["customer"], {"customer": "customer"}])
def test_python_summary_counts_every_row(mixed_invoices, on):
    frame = pd.DataFrame(mixed_invoices).replace("", None)
    result = cellfill.fill(frame, lake="customers.csv", on=on, lake_column="city")
    lookup = asdict(result.summary.columns["city"].lookup)
    assert "customers.csv" in lookup.pop("table")
    assert "customer" in lookup.pop("key")
    assert lookup == {"matched": 39, "absent": 3, "ambiguous": 1, "blank": 2}


def test_summary_report_and_evidence_name_the_key_and_the_table(mixed_invoices):
    result = fill_rows(mixed_invoices, *LAKE, "--column", "city", "--report", "report.html")
    (line,) = [line for line in result.summary.splitlines() if "looked up in" in line]
    assert "customers.csv" in line
    assert line.endswith("39 matched, 3 absent, 1 ambiguous, 2 blank.")
    assert json.dumps(line, ensure_ascii=False) in Path("report.html").read_text()
    for row, status in [(0, "ambiguous"), (40, "absent"), (43, "blank")]:
        assert result.evidence[row, "city"]["reason"].startswith(f"its key is {status}")
        assert "customers.csv" in result.get_evidence_text(row, "city")
        assert "key (customer" in result.get_evidence_text(row, "city")


def test_partly_observed_column_counts_only_missing_cells(customers, invoices):
    for index, row in enumerate(invoices):
        row["city"] = customers[index]["city"] if index < 30 else None
    result = cellfill.fill(pd.DataFrame(invoices), lake="customers.csv")
    city = result.summary.columns["city"]
    assert (city.lookup.matched, city.lookup.absent) == (10, 1)
    assert city.reasons == {"its key is absent from the lake": 1}
    assert city.expected_accuracy > 0.8
    assert cellfill.fill(pd.DataFrame(invoices)).summary.columns["city"].lookup is None


ARROW_TYPES = {
    "city": pa.string(),
    "visits": pa.int64(),
    "balance": pa.float64(),
    "joined": pa.date32(),
    "active": pa.bool_(),
    "branch": pa.string(),
    "postcode": pa.string(),
}
ADD_ALL_COLUMNS = (*LAKE, *(item for name in ARROW_TYPES for item in ("--column", name)))


def write_table(rows, path):
    if path.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.endswith(".xlsx"):
        pd.DataFrame(rows).to_excel(path, index=False)
    elif path.endswith(".jsonl"):
        Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        Path(path).write_text(format_csv(rows))


def read_table(path):
    if path.endswith(".parquet"):
        return pq.read_table(path).to_pylist()
    if path.endswith(".jsonl"):
        return [json.loads(line) for line in Path(path).read_text().splitlines()]
    header, *rows = openpyxl.load_workbook(path).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.parametrize("is_converted", [False, True])
@pytest.mark.parametrize(
    ("extension", "convert_date"),
    [
        ("parquet", lambda day: day),
        ("jsonl", lambda day: f"{day:%d.%m.%Y}"),
        ("xlsx", lambda day: datetime(day.year, day.month, day.day)),
    ],
)
def test_added_columns_are_typed_in_files(
    customers, invoices, extension, convert_date, is_converted
):
    input_path = "in.csv" if is_converted else f"in.{extension}"
    write_table(invoices, input_path)
    run_cellfill("fill", input_path, "-o", f"out.{extension}", *ADD_ALL_COLUMNS)
    rows = read_table(f"out.{extension}")
    for name in ARROW_TYPES:
        convert = convert_date if name == "joined" else lambda value: value
        expected = [convert(row[name]) for row in customers] + [None]
        assert [repr(row[name]) for row in rows] == list(map(repr, expected)), name


def test_delimited_text_keeps_leading_zeros_and_date_formats(invoices):
    lake_rows = pd.read_csv("customers.csv", dtype=str)
    rows = fill_rows(invoices, *ADD_ALL_COLUMNS).rows[:CUSTOMER_COUNT]
    for name in ("postcode", "joined"):
        assert [row[name] for row in rows] == list(lake_rows[name])


def test_added_columns_are_typed_in_frames(customers, invoices):
    options = {"lake": "customers.csv", "columns": list(ARROW_TYPES)}
    table = cellfill.fill(pa.Table.from_pylist(invoices), **options).table
    assert {name: table[name].type for name in ARROW_TYPES} == ARROW_TYPES
    polars_frame = cellfill.fill(pl.DataFrame(invoices), **options).table
    assert polars_frame.drop("total").to_dicts()[:-1] == customers
    frame = cellfill.fill(pd.DataFrame(invoices), **options).table
    assert [str(frame[name].dtype) for name in ("visits", "balance", "active")] == [
        "Int64",
        "float64",
        "boolean",
    ]
    assert list(frame.joined.dt.date[:-1]) == [row["joined"] for row in customers]


def test_type_option_applies_to_an_added_column(customers, invoices):
    table = cellfill.fill(
        pa.Table.from_pylist(invoices),
        lake="customers.csv",
        columns="balance",
        types={"balance": "text"},
    ).table
    assert table["balance"].to_pylist()[:-1] == [str(row["balance"]) for row in customers]


def test_saved_model_adds_a_typed_column_and_counts_rows(customers, invoices):
    table = pa.Table.from_pylist(invoices)
    cellfill.Model.fit(table, lake="customers.csv", lake_column="visits").save("model")
    result = cellfill.Model.load("model").apply(table)
    assert result.table["visits"].to_pylist() == [row["visits"] for row in customers] + [None]
    assert result.summary.columns["visits"].lookup.matched == CUSTOMER_COUNT
