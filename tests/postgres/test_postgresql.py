"""PostgreSQL as input, output and lake."""

import subprocess
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import cellfill
import pyarrow as pa
import pytest
from database_cases import *  # noqa: F403
from database_cases import create_orders
from postgres_server import PASSWORD
from support import PROGRAM, run_cellfill


def test_killed_server_changes_nothing(server, database, rng):
    create_orders(database, rng)
    before = database.read_table()
    wait_until_writing = database.stall_update_of_row(25)
    process = subprocess.Popen(
        [PROGRAM, *database.get_fill_arguments()], stderr=subprocess.PIPE, text=True
    )
    wait_until_writing()
    server.kill()
    message = process.communicate()[1]
    server.start()
    assert process.returncode == 1 and "connection was lost" in message
    assert database.read_table() == before


def test_table_without_a_key_is_read_but_not_updated(database, rng):
    create_orders(database, rng, "")
    assert "no primary key" in run_cellfill(*database.get_fill_arguments(), status=1).stderr
    assert "Filled 8" in run_cellfill("fill", database.location, "-o", "out.parquet").stderr


def test_same_table_in_another_database_is_not_updated(server, database, rng):
    create_orders(database, rng)
    other = type(database)(server.format_url("postgres"))
    create_orders(other, rng)
    process = run_cellfill("fill", database.location, "-o", other.location, status=1)
    assert "another database" in process.stderr and other.count_nulls() == 8


def test_types_survive_fill_and_undo(database, rng):
    database.execute("CREATE SCHEMA sales; CREATE TYPE tier AS ENUM ('low', 'high')")
    database.execute("CREATE DOMAIN amount AS numeric(8, 2)")
    types = {"id": "uuid", "net": "amount", "gross": "numeric", "tier": "tier", "paid": "boolean"}
    types |= {"code": "char(6)", "sent": "timestamptz", "seen": "timestamptz", "ends": "date"}
    types |= {"tags": "text[]", "extra": "jsonb"}
    rows = []
    for index in range(200):
        kind, net = rng.randrange(2), Decimal(rng.randrange(1, 9999)) / 100
        sent = datetime(2025, 3, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(10**5))
        values = [uuid.UUID(int=index), net, 2 * net, ["low", "high"][kind], bool(kind)]
        values += [["ab", "cde"][kind], sent, sent + timedelta(days=2), "infinity", "{a}", "{}"]
        rows.append(dict(zip(types, values, strict=True)))
    database.create_table("orders", types, rows)
    expected = database.execute("SELECT t::text FROM orders t ORDER BY id")
    for index, column in enumerate(["net", "gross", "tier", "paid", "code", "seen"]):
        database.execute(
            f"UPDATE orders SET {column} = NULL WHERE id = '{uuid.UUID(int=9 * index)}'"
        )
    database.execute("ALTER TABLE orders SET SCHEMA sales")
    query = "SELECT t::text FROM sales.orders t ORDER BY id"
    original = database.execute(query)
    url = database.location + "?options=-cTimeZone%3DJST-9%20-cDateStyle%3DGerman"
    result = cellfill.fill(url, table="sales.orders")
    assert result.table.schema.field("net").type == pa.decimal128(8, 2)
    assert result.table.schema.field("seen").type == pa.timestamp("us", "UTC")
    assert cellfill.fill(url, table="sales.orders", output=url).summary.database.written_count == 6
    assert database.execute(query) == expected
    run_cellfill("undo", database.location, "--table", "sales.orders")
    assert database.execute(query) == original


def test_update_that_a_trigger_cancels_changes_nothing(database, rng):
    create_orders(database, rng)
    database.execute(
        "CREATE FUNCTION cancel() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';"
        "CREATE TRIGGER cancel BEFORE UPDATE ON orders FOR EACH ROW WHEN (new.id = 1) "
        "EXECUTE FUNCTION cancel()"
    )
    assert "triggers" in run_cellfill(*database.get_fill_arguments(), status=1).stderr
    assert database.count_nulls() == 8


def test_no_output_contains_the_password(database, rng):
    create_orders(database, rng)
    url = database.location
    outputs = ["--evidence", "e.jsonl", "--report", "r.html", "--summary", "s.json"]
    processes = [
        run_cellfill("fit", url, "-o", "orders.model", f"--lake={url}"),
        run_cellfill("lake", "build", url, "-o", "built"),
        run_cellfill("lake", "search", "built", "city"),
        run_cellfill("evaluate", url, "--report", "evaluation.html"),
        run_cellfill("profile", url, "--write-config", "policy.toml"),
        run_cellfill("fill", url, "-o", url, "--lake", url, *outputs),
    ]
    texts = [process.stdout + process.stderr for process in processes]
    texts += [path.read_text("latin-1") for path in Path().rglob("*") if path.is_file()]
    texts.append(str(database.execute("SELECT e::text FROM cellfill_evidence e")))
    assert not [text for text in texts if PASSWORD in text]


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://owner:Zq7@{}",
        "postgresql://owner:Zq7%zz@{}",
        "postgresql://owner:a@Zq7@{}",
        "postgresql://owner:Zq7/Zq7@{}",
        "postgresql://owner:Zq7?a=Zq7@{}",
        "postgresql://{}?user=owner&password=Zq7@Zq7",
        "postgresql://{}?user=owner&pasword=Zq7",
        "postgresql+psycopg://owner:Zq7@{}",
    ],
)
def test_no_error_contains_the_password(server, template):
    url = template.format(f"127.0.0.1:{server.port}/postgres")
    Path("in.csv").write_text("a,b\n1,\n")
    for arguments in (
        ["fill", url],
        ["fill", "in.csv", "--lake", url],
        ["fill", "in.csv", "-o", url],
        ["undo", url],
        ["undo", "in.csv", url],
    ):
        process = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True)
        assert process.returncode in (1, 2) and "Zq7" not in process.stderr
    with pytest.raises(cellfill.Error) as error:
        cellfill.fill(url)
    assert "Zq7" not in str(error.value)
