"""DuckDB and ADBC results, and other Arrow streams, as tables and as lakes."""

import pickle
from contextlib import ExitStack
from pathlib import Path

import adbc_driver_sqlite.dbapi
import cellfill
import duckdb
import pyarrow as pa
import pytest
from support import generate_orders

pytestmark = pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")


@pytest.fixture
def open_result():
    """A function that returns a pyarrow table's rows as a query result of the given kind."""

    def open_result(kind, table):
        if kind == "reader":
            return pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(50)))
        if kind == "adbc_cursor":
            connection = stack.enter_context(adbc_driver_sqlite.dbapi.connect(":memory:"))
            cursor = stack.enter_context(connection.cursor())
            cursor.adbc_ingest("orders", table)
            cursor.execute("select * from orders")
            return cursor
        connection = stack.enter_context(duckdb.connect())
        connection.register("orders", table)
        run_query = connection.sql if kind == "duckdb_relation" else connection.execute
        return run_query("select * from orders")

    with ExitStack() as stack:
        yield open_result


for_each_kind = pytest.mark.parametrize(
    "kind", ["duckdb_relation", "duckdb_connection", "adbc_cursor", "reader"]
)


def create_orders(rng, masked_name):
    """A complete table, and a copy with nulls in the column `masked_name`."""
    names = ("name", "city", "price", "qty", "total")
    rows = [{name: row[name] for name in names} for row in generate_orders(rng, 120)]
    masked = [row | {masked_name: None} if i % 12 == 5 else row for i, row in enumerate(rows)]
    return pa.Table.from_pylist(rows), pa.Table.from_pylist(masked)


@for_each_kind
def test_result_outlives_the_stream(open_result, kind, rng):
    complete, masked = create_orders(rng, "total")
    result = cellfill.fill(open_result(kind, masked))
    assert result.table == complete
    assert result.fills == cellfill.fill(masked).fills == pickle.loads(pickle.dumps(result)).fills
    assert "price" in result.explain(5, "total")
    result.report("report.html")
    assert complete["name"][5].as_py() in Path("report.html").read_text()


@for_each_kind
def test_every_call_takes_a_query_result(open_result, kind, rng):
    complete, masked = create_orders(rng, "total")
    assert cellfill.profile(open_result(kind, masked)) == cellfill.profile(masked)
    scores = cellfill.evaluate(open_result(kind, masked), columns="total")
    assert scores == cellfill.evaluate(masked, columns="total")
    model = cellfill.Model.fit(open_result(kind, complete), columns="total")
    assert model.apply(open_result(kind, masked)).table == complete
    model.apply(open_result(kind, masked), output="filled.parquet")
    assert pa.table(duckdb.read_parquet("filled.parquet")) == complete


@for_each_kind
@pytest.mark.parametrize("wrap", [lambda s: s, lambda s: [s], lambda s: {"orders": s}])
def test_query_result_serves_as_a_lake(open_result, kind, wrap, rng):
    complete, masked = create_orders(rng, "price")
    result = cellfill.fill(masked.select(["name", "price"]), lake=wrap(open_result(kind, complete)))
    assert result.table == complete.select(["name", "price"])
    assert set(result.fills["source"].to_pylist()) == {"lookup"}


def test_fetched_result_is_refused(open_result, rng):
    _, masked = create_orders(rng, "total")
    cursor, connection = (open_result(k, masked) for k in ("adbc_cursor", "duckdb_connection"))
    cursor.fetchone()
    cellfill.profile(connection)
    for source in (cursor, connection):
        with pytest.raises(cellfill.Error, match="were already fetched"):
            cellfill.fill(source)


def test_failing_stream_writes_no_output(rng):
    _, masked = create_orders(rng, "total")

    def generate_batches():
        yield from masked.to_batches()
        raise ConnectionError("connection lost")

    reader = pa.RecordBatchReader.from_batches(masked.schema, generate_batches())
    with pytest.raises(OSError, match="connection lost"):
        cellfill.fill(reader, output="filled.csv")
    assert not Path("filled.csv").exists()


def test_joined_columns_may_share_a_name():
    query = "select i % 3 id, if(i = {}, null, 'k' || i % 3) id from range(60) t(i)"
    result = cellfill.fill(duckdb.sql(query.format(9)))
    assert result.table == pa.table(duckdb.sql(query.format(-1)))
    assert result.fills["value"].to_pylist() == ["k0"]


@pytest.mark.parametrize("is_lossless", [False, True])
def test_duckdb_types_are_filled_or_pass_through(is_lossless):
    filled_expressions = {
        "price": "(12.25 + i % 3)::decimal(9, 2)",
        "balance": "(99999999999999999999.99 - i % 3 * 1000000000000)::decimal(38, 2)",
        "grade": "(['a', 'b', 'c'][i % 3 + 1])::enum('a', 'b', 'c')",
        "token": "md5((i % 3)::text)::uuid",
        "instant": "timestamptz '2020-01-01 01:02:03.456789+02' + to_days(i % 3)",
        "flag": "i % 3 = 0",
    }
    unchanged_expressions = {
        "largest": "170141183460469231731687303715884105727 - i",
        "items": "if(i = 9, null, [i, null])",
        "pair": "{'a': i}",
        "span": "to_months(i)",
    }
    # A lossless HUGEINT is an opaque extension type.
    (unchanged_expressions if is_lossless else filled_expressions)["wide"] = f"{10**30} + i % 3"

    def run_query(null_index):
        columns = [
            *(f"if(i = {null_index}, null, {sql}) as {n}" for n, sql in filled_expressions.items()),
            *(f"{sql} as {name}" for name, sql in unchanged_expressions.items()),
        ]
        return connection.sql(
            f"select 'k' || i % 3 as key, {', '.join(columns)} from range(60) t(i)"
        )

    with duckdb.connect(config={"arrow_lossless_conversion": is_lossless}) as connection:
        result = cellfill.fill(run_query(9))
        assert result.table == pa.table(run_query(-1))
        assert set(filled_expressions) <= set(result.fills["column"].to_pylist())
        if is_lossless:  # Only ENUM changes: DuckDB reads any dictionary as its value type.
            actual_types = connection.from_arrow(result.table.drop_columns("grade")).types
            assert actual_types == run_query(-1).select("* exclude (grade)").types
