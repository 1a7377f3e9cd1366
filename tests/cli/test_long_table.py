"""--imputations: the long table in each format, its summary, and its usage errors."""

import csv
import io
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, format_csv, generate_survey, run_cellfill

ROW_COUNT = 120


@pytest.fixture
def rows(rng):
    rows = generate_survey(rng, ROW_COUNT)
    Path("in.csv").write_text(format_csv(rows))
    return rows


def write_rows(path, rows):
    if path.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=50)
    elif path.endswith(".xlsx"):
        workbook = openpyxl.Workbook()
        for values in [rows[0], *(row.values() for row in rows)]:
            workbook.active.append(list(values))
        workbook.save(path)
    elif path.endswith(".jsonl"):
        Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        Path(path).write_text(json.dumps(rows) if path.endswith(".json") else format_csv(rows))


def read_rows(path):
    if path.endswith(".parquet"):
        return pq.read_table(path).to_pylist()
    if path.endswith(".xlsx"):
        names, *records = openpyxl.load_workbook(path).active.values
        return [dict(zip(names, record, strict=True)) for record in records]
    text = Path(path).read_text()
    if path.endswith(".json"):
        return json.loads(text)
    if path.endswith(".jsonl"):
        return list(map(json.loads, text.splitlines()))

    def parse_as_r(name, field):
        if name == "region":
            return None if field == "NA" else field
        return float(field) if field else None

    records = csv.DictReader(io.StringIO(text))
    return [{name: parse_as_r(name, field) for name, field in row.items()} for row in records]


def check_long_table(long_rows, rows, imputation_count):
    assert list(long_rows[0]) == [".imp", ".id", *rows[0]]
    assert [(row[".imp"], row[".id"]) for row in long_rows] == [
        (imputation, index + 1)
        for imputation in range(imputation_count + 1)
        for index in range(len(rows))
    ]
    for long_row in long_rows:
        for name, value in rows[int(long_row[".id"]) - 1].items():
            if value is not None or long_row[".imp"] == 0:
                assert long_row[name] == value
            else:
                assert long_row[name] not in (None, "", "n/a")


FORMATS = ["csv", "jsonl", "xlsx", "parquet"]


@pytest.mark.parametrize(
    ("source", "target"), [(a, b) for a in FORMATS for b in FORMATS] + [("json", "json")]
)
def test_long_table_keeps_observed_cells_and_nulls_tokens(rows, source, target):
    token_rows = [
        row | {"region": row["region"] or ("n/a" if index % 2 else None)}
        for index, row in enumerate(rows)
    ]
    write_rows(f"in.{source}", token_rows)
    run_cellfill(
        "fill", f"in.{source}", "-o", f"out.{target}", "--imputations", 2, "--missing", "n/a"
    )
    check_long_table(read_rows(f"out.{target}"), rows, 2)


def test_parquet_keeps_its_types(rows):
    region_type = pa.dictionary(pa.int8(), pa.string())
    schema = pa.schema(
        [("age", pa.int16()), ("income", pa.float32()), pa.field("region", region_type, False)]
    )
    table = pa.Table.from_pylist([row | {"region": row["region"] or "n/a"} for row in rows], schema)
    pq.write_table(table, "in.parquet")
    run_cellfill("fill", "in.parquet", "-o", "out.parquet", "--imputations", 1, "--missing", "n/a")
    output = pq.read_table("out.parquet")
    assert output.schema.types == [pa.int64(), pa.int64(), *pq.read_schema("in.parquet").types]
    assert output["region"].null_count == sum(row["region"] is None for row in rows)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_csv_keeps_its_dialect(rows, encoding):
    text = format_csv(rows, delimiter=";", lineterminator="\r\n").replace(".", ",")
    Path("in.csv").write_bytes(text.encode(encoding))
    run_cellfill("fill", "in.csv", "-o", "out.csv", "--imputations", 1)
    output = Path("out.csv").read_bytes()
    assert output[:2] == Path("in.csv").read_bytes()[:2]
    header, *lines, end = output.decode(encoding).split("\r\n")
    assert (header, len(lines), end) == (".imp;.id;age;income;region", 2 * ROW_COUNT, "")
    assert all("." not in line and line.count(";") == 4 for line in lines)


def test_null_stays_distinct_from_an_observed_na(rows):
    Path("in.csv").write_text(format_csv(rows).replace("north", "NA"))
    output = run_cellfill("fill", "in.csv", "--imputations", 1, "--not-missing", "NA").stdout
    regions = [row["region"] for row in csv.DictReader(io.StringIO(output))][:ROW_COUNT]
    assert regions == [(row["region"] or "").replace("north", "NA") for row in rows]


def test_rows_keep_the_input_order_under_order_by(rng, rows):
    steps = rng.sample(range(ROW_COUNT), ROW_COUNT)
    rows = [row | {"step": step} for row, step in zip(rows, steps, strict=True)]
    write_rows("in.csv", rows)
    run_cellfill("fill", "in.csv", "-o", "out.csv", "--imputations", 3, "--order-by", "step")
    check_long_table(read_rows("out.csv"), rows, 3)


@pytest.mark.parametrize("command", [["fill"], ["apply", "in.model"]])
def test_draws_depend_on_the_seed_and_not_on_threads(rows, command):
    run_cellfill("fit", "in.csv", "-o", "in.model")

    def draw(*options):
        return run_cellfill(*command, "in.csv", "--imputations", 3, *options).stdout

    output = draw("--threads", 1)
    assert output == draw("--threads", 4) != draw("--seed", 1)
    Path("out.csv").write_text(output)
    long_rows = read_rows("out.csv")
    check_long_table(long_rows, rows, 3)
    incomes = {tuple(r["income"] for r in long_rows if r[".imp"] == index) for index in (1, 2, 3)}
    assert len(incomes) == 3


def test_complete_table_is_repeated(rows):
    rows = [row for row in rows if None not in row.values()]
    write_rows("in.csv", rows)
    run_cellfill("fill", "in.csv", "-o", "out.csv", "--imputations", 2)
    check_long_table(read_rows("out.csv"), rows, 2)


def test_summary_and_report_describe_the_draws(rows):
    process = run_cellfill("fill", "in.csv", "--imputations", 4, "--report", "report.html")
    gap_count = sum(value is None for row in rows for value in row.values())
    assert f"Drew {gap_count} of {gap_count} gaps in 120 rows, for 4 imputations." in process.stderr
    assert "The sampler converged in" in process.stderr
    assert "multiple-imputation.md" not in process.stderr
    assert "R-hat" in Path("report.html").read_text()


def test_single_fill_points_to_the_guide_only_for_many_estimates(rows):
    assert "--imputations: see docs/multiple-imputation.md" in run_cellfill("fill", "in.csv").stderr
    complete_rows = [row for row in rows if None not in row.values()]
    complete_rows[0]["income"] = None
    write_rows("in.csv", complete_rows)
    assert "--imputations" not in run_cellfill("fill", "in.csv").stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("0", "must be at least 1"),
        ("-2", "must be at least 1"),
        ("1001", "past the limit of 1,000"),
        ("2 --evidence evidence.jsonl", "--evidence cannot be combined"),
        ("2 --mark-filled", "--mark-filled cannot be combined"),
        ("2 --min-confidence 0.5", "--min-confidence cannot be combined"),
        ("2 --tolerance age=1", "--tolerance cannot be combined"),
        ("2 -o in.csv", "would replace its input"),
    ],
)
def test_usage_error_writes_nothing(rows, arguments, expected_message):
    process = run_cellfill("fill", "in.csv", "--imputations", *arguments.split(), status=2)
    assert expected_message in process.stderr
    assert not process.stdout and not Path("evidence.jsonl").exists()
    assert Path("in.csv").read_text() == format_csv(rows)


@pytest.mark.parametrize("name", [".imp", ".id"])
def test_key_column_name_is_refused(rows, name):
    Path("in.csv").write_text(format_csv(rows).replace("age", name, 1))
    process = run_cellfill("fill", "in.csv", "--imputations", 2, status=2)
    assert f'has a column "{name}"' in process.stderr


def test_long_table_past_the_sheet_limit_is_refused(rng):
    write_rows("in.csv", generate_survey(rng, 1100))
    process = run_cellfill("fill", "in.csv", "-o", "out.xlsx", "--imputations", 1000, status=2)
    assert "1,101,100 rows, and this format holds 1,048,575" in process.stderr
    assert not Path("out.xlsx").exists()


def test_model_without_a_sampler_asks_for_a_refit(rows):
    model_path = min((ROOT / "tests" / "stored").rglob("*.model"))
    process = run_cellfill("apply", model_path, "in.csv", "--imputations", 2, status=1)
    assert "Fit it again" in process.stderr
