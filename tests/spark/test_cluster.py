"""cellfill.spark, on a cluster of two executor processes, with and without Spark Connect."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import cellfill
import cellfill.spark
import pyarrow as pa
import pytest
from doc_examples import extract_examples
from drift_tables import generate_sales, get_masked_cells, mask_sales
from pyspark.sql import SparkSession
from support import PROGRAM, ROOT, generate_orders, generate_survey, generate_word


@pytest.fixture(scope="module")
def classic_session(tmp_path_factory):
    os.environ |= {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
    }
    os.environ["SPARK_WORKER_DIR"] = str(tmp_path_factory.mktemp("workers"))
    os.chdir(os.environ["SPARK_WORKER_DIR"])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect_port = listener.getsockname()[1]
    settings = {
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": connect_port,
    }
    builder = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings)
    with builder.getOrCreate() as session:
        yield session


@pytest.fixture(scope="module")
def connect_session(classic_session):
    """A client of the Connect server that runs in the driver of `classic_session`."""
    port = classic_session.conf.get("spark.connect.grpc.binding.port")
    with mock.patch.dict(os.environ):  # PySpark records its API mode in the environment.
        session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
    assert not hasattr(session, "sparkContext")
    yield session
    with mock.patch.dict(os.environ):
        session.stop()


@pytest.fixture
def spark(request, monkeypatch):
    api_mode = getattr(request, "param", "classic")
    session = request.getfixturevalue(f"{api_mode}_session")
    if api_mode == "connect":
        monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    return session


in_both_api_modes = pytest.mark.parametrize("spark", ["classic", "connect"], indirect=True)


def test_spark_fill_equals_apply_after_executor_failure(spark, rng, tmp_path):
    rows = [row | {"tip": row["total"] * rng.random()} for row in generate_orders(rng, 2000)]
    rows = [
        {"n": i} | {name: value if rng.random() > 0.1 else None for name, value in row.items()}
        for i, row in enumerate(rows)
    ]
    table = pa.Table.from_pylist(rows)
    frame = spark.createDataFrame(table).repartition(4)
    model = cellfill.spark.fit(frame, rows=1000, ignore="n")
    killed = str(tmp_path / "killed")

    def kill_executor_once(batches):
        for batch in batches:
            yield batch
            try:
                os.mkdir(killed)
            except FileExistsError:
                continue
            process = os.getpid()
            while Path(f"/proc/{process}/comm").read_text() != "java\n":
                process = int(Path(f"/proc/{process}/stat").read_text().split()[3])
            assert "CoarseGrainedExecutorBackend" in Path(f"/proc/{process}/cmdline").read_text()
            os.kill(process, signal.SIGKILL)
            Path(killed, "done").touch()

    filled = (
        cellfill.spark.fill(frame, model).mapInArrow(kill_executor_once, frame.schema).toArrow()
    )
    assert Path(killed, "done").exists()
    assert filled.sort_by("n").to_pylist() == model.apply(table).table.to_pylist() != rows


@pytest.fixture(scope="module")
def sales_model():
    return cellfill.Model.fit(pa.Table.from_pylist(generate_sales(0)))


def fill_sales(spark, model, rows, **options):
    """Fills `rows` in batches of 5, each too small for a drift test of its own."""
    table = pa.Table.from_pylist([row | {"n": i} for i, row in enumerate(rows)])
    batch_size_key = "spark.sql.execution.arrow.maxRecordsPerBatch"
    frame = spark.createDataFrame(table).coalesce(2)
    spark.conf.set(batch_size_key, 5)
    try:
        return cellfill.spark.fill(frame, model, **options).toArrow().sort_by("n").to_pylist()
    finally:
        spark.conf.unset(batch_size_key)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_fresh_rows_have_no_drift_and_use_the_tolerance(spark, sales_model):
    rows = mask_sales(generate_sales(1, 200))
    for tolerance, is_filled in ((1, False), ("90%", True)):
        filled_rows = fill_sales(
            spark, sales_model, rows, min_confidence=0.8, tolerance={"weight": tolerance}
        )
        assert set(map(bool, get_masked_cells(filled_rows, "weight", 3))) == {is_filled}
        assert all(row["price"] for row in filled_rows)
    with pytest.raises(cellfill.UsageError, match="not a valid tolerance"):
        fill_sales(spark, sales_model, rows, tolerance={"weight": -1})


def test_every_batch_uses_the_drift_result_of_the_driver(spark, sales_model):
    rows = generate_sales(2, 200, price_seed=1)
    with pytest.warns(RuntimeWarning, match="'price'.*stay empty"):
        filled_rows = fill_sales(spark, sales_model, mask_sales(rows))
    assert set(get_masked_cells(filled_rows, "price", 0)) == {None}

    rows = generate_sales(2, 200, weight_shift=40)
    with pytest.warns(RuntimeWarning, match=r"\['weight'\].*stay empty"):
        filled_rows = fill_sales(spark, sales_model, mask_sales(rows))
    assert set(get_masked_cells(filled_rows, "weight", 3)) == {None}
    assert get_masked_cells(filled_rows, "total", 2) == get_masked_cells(rows, "total", 2)
    with pytest.warns(RuntimeWarning, match="unreliable"):
        filled_rows = fill_sales(spark, sales_model, mask_sales(rows), fill_all=True)
    assert all(get_masked_cells(filled_rows, "weight", 3))


def test_drift_is_detected_if_the_sample_has_no_missing_cell(spark, sales_model, monkeypatch):
    monkeypatch.setattr(cellfill.spark, "_DRIFT_SAMPLE_ROW_COUNT", 50)
    rows = generate_sales(3, 1000, weight_shift=40)
    rows[500]["weight"] = None
    with pytest.warns(RuntimeWarning, match="'weight'"):
        assert fill_sales(spark, sales_model, rows)[500]["weight"] is None


@in_both_api_modes
def test_spark_built_lake_equals_local_lake(spark, rng):
    rows = [
        {"name": row["name"], "city": row["city"], "chef": generate_word(rng)}
        for row in generate_orders(rng)
    ]
    Path("crawl").mkdir()
    for part in range(4):
        columns = [[name, *(row[name] for row in rows[part::4])] for name in rows[0]]
        Path(f"crawl/{part}.json").write_text(
            json.dumps({"relation": columns, "url": f"http://example.org/{part}"})
        )
    distributed = cellfill.spark.build_lake(spark, "crawl", "shared")
    local = cellfill.Lake.build("crawl", "local")
    assert distributed.info().shards > 1
    assert distributed.search("chef") == local.search("chef")

    masked = pa.Table.from_pylist(
        [row | {"chef": None} if i % 3 == 0 else row for i, row in enumerate(rows)]
    )
    assert cellfill.fill(masked, lake=distributed).fills == cellfill.fill(masked, lake=local).fills
    result = cellfill.spark.look_up(
        spark.createDataFrame(masked).repartition(2), distributed, "chef"
    )
    assert result.toArrow().sort_by("name") == pa.Table.from_pylist(rows).sort_by("name")


def test_documented_example_runs(spark):
    script = extract_examples(ROOT / "docs" / "pipelines.md", "python spark")
    for name in ("airports.csv", "filled"):  # Executors have separate working directories.
        script = script.replace(f'"{name}"', repr(os.path.abspath(name)))
    exec(script, {"spark": spark})
    assert spark.read.parquet(os.path.abspath("filled")).where("state = 'NA'").count() < 12


# Each expression's value is determined by `id % 3`.
FILLED_EXPRESSIONS = {
    "label": "concat('v', id % 3)",
    "wide": "9223372036854775807 - id % 3 * 1000000000000000000",
    "price": "cast(99999999999999999999.99 - id % 3 * 10000000000 as decimal(38, 2))",
    "small": "cast(id % 3 + 0.25 as decimal(5, 2))",
    "instant": "if(id % 3 = 0, timestamp'9999-12-30 01:02:03.456789', timestamp'2020-01-01')",
    "local": "if(id % 3 = 0, timestamp_ntz'2020-03-29 02:30:00', timestamp_ntz'1999-01-01')",
    "day": "date_add(date'2020-01-01', cast(id % 3 as int))",
    "duration": "make_dt_interval(id % 3, 0, 0, 0.000001)",
    "months": "make_ym_interval(1, id % 3)",
}
UNCHANGED_EXPRESSIONS = {
    "binary": "unhex('00ff')",
    "map": "map('a', id)",
    "struct": "named_struct('instants', array(timestamp'9999-12-30'))",
    "variant": "parse_json('[1]')",
}


def create_frame(spark, null_id=-1):
    return spark.range(60, numPartitions=2).selectExpr(
        "id",
        "concat('k', id % 3) key",
        *(f"if(id = {null_id}, null, {sql}) `{name}`" for name, sql in FILLED_EXPRESSIONS.items()),
        *(f"{sql} `{name}`" for name, sql in UNCHANGED_EXPRESSIONS.items()),
    )


def assert_frames_equal(actual, expected):
    assert actual.dtypes == expected.dtypes
    texts = [f"hex(cast(`{name}` as string))" for name in expected.columns]
    assert sorted(actual.selectExpr(texts).collect()) == sorted(
        expected.selectExpr(texts).collect()
    )


@in_both_api_modes
def test_every_spark_type_is_filled_or_passes_through(spark):
    extra_columns = (
        "*",
        "make_interval(1, 2, 0, 3) calendar",
        "array(interval 1 year) nested",
        "null void",
    )
    frame = create_frame(spark, null_id=9).selectExpr(*extra_columns)
    assert_frames_equal(cellfill.spark.fill(frame), create_frame(spark).selectExpr(*extra_columns))


@pytest.mark.parametrize(
    "command", [[PROGRAM], [sys.executable, "-m", "cellfill"]], ids=["plug-in", "pyarrow"]
)
def test_spark_reads_filled_parquet_files(spark, tmp_path, command):
    create_frame(spark, null_id=9).coalesce(1).write.parquet(str(tmp_path / "parts"))
    (source,), output = tmp_path.glob("parts/*.parquet"), str(tmp_path / "out.parquet")
    subprocess.run([*command, "fill", source, "-o", output], check=True)
    assert_frames_equal(spark.read.parquet(output), create_frame(spark))

    subprocess.run([*command, "fill", source, "-o", output, "--mark-filled"], check=True)
    marked = spark.read.parquet(output)
    assert marked.where("label_filled").select("id", "label").collect() == [(9, "v0")]
    assert dict(marked.dtypes)["instant"] == "timestamp"


@in_both_api_modes
def test_spark_fills_each_series_from_its_own_rows(spark, rng):
    rows, expected = [], {}
    for index in range(30):
        site, value = generate_word(rng), 10.0 ** (2 + index % 5)
        for year in range(1990, 2020):
            value *= rng.uniform(0.99, 1.04)
            expected[site, year] = value
            rows.append((site, year, None if rng.random() < 0.1 else value))
    rng.shuffle(rows)
    frame = spark.createDataFrame(rows, "site string, year long, size double").repartition(5)
    model = cellfill.spark.fit(frame, rows=600, columns="size", group_by="site", order_by="year")
    filled = cellfill.spark.fill(frame, model).collect()
    assert {(site, year): size for site, year, size in filled} == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("group_by", [[], ["site"]])
@in_both_api_modes
def test_spark_imputations_form_a_long_table(spark, rng, group_by):
    rows = [
        row | {"site": "ab"[index // 100], "step": index % 100}
        for index, row in enumerate(generate_survey(rng, 100) * 2)
    ]
    frame = spark.createDataFrame(pa.Table.from_pylist(rows)).repartition(2, "site")
    model = cellfill.spark.fit(frame, group_by=group_by)
    long_frame = cellfill.spark.fill(frame, model, imputations=2)
    assert long_frame.dtypes == [(".imp", "bigint"), (".id", "bigint"), *frame.dtypes]
    copies = {}
    for row in long_frame.collect():
        copies.setdefault(row[".id"], {})[row[".imp"]] = {name: row[name] for name in rows[0]}
    assert sorted(map(str, rows)) == sorted(str(copy[0]) for copy in copies.values())
    incomes = {"a": {}, "b": {}}
    for copy in copies.values():
        assert sorted(copy) == [0, 1, 2]
        observed = {name: value for name, value in copy[0].items() if value is not None}
        for completed in (copy[1], copy[2]):
            assert None not in completed.values() and completed | observed == completed
        incomes[copy[1]["site"]][copy[1]["step"]] = copy[1]["income"]
    assert incomes["a"] != incomes["b"]


def test_spark_fill_applies_config_and_exact_only(spark, rng, tmp_path):
    rows = [
        {name: row[name] for name in ("price", "qty", "total")}
        | {"n": i, "tip": round(row["price"] * rng.gauss(0.15, 0.01), 2), "fee": rng.random()}
        for i, row in enumerate(generate_orders(rng, 401))
    ]
    for row in rows[:40]:
        row[("total", "tip")[row["n"] % 2]] = row["fee"] = None
    frame = spark.createDataFrame(pa.Table.from_pylist(rows)).repartition(3)
    config = tmp_path / "policy.toml"
    config.write_text('output = "out.csv"\nexact_only = true\n[columns.fee]\nmethod = "median"\n')
    filled = cellfill.spark.fill(frame, config=config).toArrow().sort_by("n")
    assert (filled["total"].null_count, filled["tip"].null_count) == (0, 20)
    median = sorted(row["fee"] for row in rows[40:])[180]
    assert filled["fee"][:40].to_pylist() == pytest.approx([median] * 40, abs=1e-4)
    assert not (tmp_path / "out.csv").exists()

    model = cellfill.spark.fit(frame, columns="tip")
    assert cellfill.spark.fill(frame, model, exact_only=True).toArrow()["tip"].null_count == 20
    with pytest.raises(cellfill.UsageError, match="the method median"):
        cellfill.spark.fill(frame, model, config=config)
