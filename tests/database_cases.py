"""The behavior that SQLite and PostgreSQL share. Each test module supplies a `database` fixture."""

import csv
import io
import json
import os
import signal
import subprocess
from pathlib import Path

import cellfill
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import PROGRAM, copy_with_nulls, format_csv, generate_orders, run_cellfill

ORDER_TYPES = {
    "name": "text",
    "phone": "text",
    "city": "varchar(20)",
    "price": "double precision",
    "qty": "integer",
    "total": "double precision",
    "day": "date",
    "due": "date",
}
SHORT_LOCK_TIMEOUT = os.environ | {"CELLFILL_LOCK_TIMEOUT": "0.2"}


def quote(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    """A test database. `connect` returns a connection in autocommit mode."""

    def __init__(self, location, connect, placeholder):
        self.location, self.connect, self.placeholder = location, connect, placeholder

    def execute(self, sql):
        connection = self.connect()
        try:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None
        finally:
            connection.close()

    def create_table(self, name, types, rows, constraints="PRIMARY KEY (id)"):
        columns = [f"{quote(column)} {kind}" for column, kind in types.items()]
        definitions = ", ".join(filter(None, [*columns, constraints]))
        self.execute(f"CREATE TABLE {quote(name)} ({definitions})")
        connection = self.connect()
        connection.execute("BEGIN")
        connection.cursor().executemany(
            f"INSERT INTO {quote(name)} VALUES ({', '.join([self.placeholder] * len(types))})",
            [[None if row[c] is None else str(row[c]) for c in types] for row in rows],
        )
        connection.execute("COMMIT")
        connection.close()

    def read_table(self, name="orders"):
        return self.execute(f"SELECT * FROM {quote(name)} ORDER BY 1")

    def count_nulls(self):
        return sum(value is None for row in self.read_table() for value in row)

    def get_fill_arguments(self, table="orders"):
        return ["fill", self.location, "--table", table, "-o", self.location]


def create_orders(database, rng, constraints="PRIMARY KEY (id)", **types):
    """Creates a table with 8 nulls that can be filled exactly. Returns the complete rows too."""
    complete = [{"id": index + 1} | row for index, row in enumerate(generate_orders(rng))]
    types = {"id": "integer"} | ORDER_TYPES | types
    rows = [{column: row[column] for column in types} for row in copy_with_nulls(complete)]
    database.create_table("orders", types, rows, constraints)
    return rows, complete


def read_fills(*arguments):
    run_cellfill(*arguments, "--evidence", "evidence.jsonl")
    lines = map(json.loads, Path("evidence.jsonl").read_text().splitlines())
    return {(line["row"], line["column"]): (line["value"], line["confidence"]) for line in lines}


def test_every_format_gets_the_same_fills(database, rng):
    rows = [{"id": i} | row for i, row in enumerate(generate_orders(rng, rng.randint(200, 400)))]
    types = {"id": "integer"} | ORDER_TYPES
    rows = [{c: None if c != "id" and rng.random() < 0.1 else r[c] for c in types} for r in rows]
    database.create_table("orders", types, rows)
    pq.write_table(pa.Table.from_pylist(rows), "orders.parquet")
    Path("orders.csv").write_text(
        format_csv(
            [{c: f"{v:g}" if isinstance(v, float) else v for c, v in r.items()} for r in rows]
        )
    )
    before = database.read_table()
    expected = read_fills("fill", "orders.csv")
    assert sum(value is not None for value, _ in expected.values()) > 60
    assert read_fills("fill", "orders.parquet") == expected
    assert read_fills("fill", database.location, "--table", "ORDERS") == expected
    assert database.read_table() == before


def test_update_records_evidence_and_undo_restores_each_run(database, rng):
    _, complete = create_orders(database, rng)
    original = database.read_table()
    run_cellfill(*database.get_fill_arguments(), "--column", "city")
    after_first_run = database.read_table()
    summary = run_cellfill(*database.get_fill_arguments()).stderr
    assert "run 2 in cellfill_evidence" in summary
    assert [[str(value) for value in row] for row in database.read_table()] == [
        [str(row[column]) for column in ["id", *ORDER_TYPES]] for row in complete
    ]
    evidence = database.execute(
        "SELECT column_name, original, value, confidence, CAST(evidence AS text) "
        "FROM cellfill_evidence WHERE run = 1 ORDER BY value, row_key"
    )
    assert sorted(row[:3] for row in evidence) == sorted(
        ("city", None, complete[index]["city"]) for index in (0, 15)
    )
    assert all(row[3] > 0.9 and json.loads(row[4])["evidence"] for row in evidence)
    for expected in (after_first_run, original):
        run_cellfill("undo", database.location, "--table", "orders")
        assert database.read_table() == expected
    assert "no run to undo" in run_cellfill("undo", database.location, status=1).stderr


def test_undo_restores_tokens_and_keeps_later_changes(database, rng):
    create_orders(database, rng)
    database.execute("UPDATE orders SET city = 'N/A' WHERE id = 1")
    database.execute("UPDATE orders SET qty = -999 WHERE id = 10")
    database.execute("UPDATE orders SET name = 'Renamed' WHERE id = 4")
    expected = database.read_table()
    run_cellfill(*database.get_fill_arguments(), "--missing", "qty=-999", "--missing", "N/A")
    assert database.execute("SELECT id FROM orders WHERE city = 'N/A' OR qty = -999") == []
    database.execute("UPDATE orders SET city = 'Oslo' WHERE id = 16")
    database.execute("DELETE FROM orders WHERE id = 19")
    change = cellfill.undo(database.location, table="orders")
    assert (change.written_count, change.skipped_count) == (6, 2)
    expected[15] = (*expected[15][:3], "Oslo", *expected[15][4:])
    assert database.read_table() == expected[:18] + expected[19:]


def test_concurrent_change_survives(database, rng):
    create_orders(database, rng)
    model = cellfill.Model.fit(database.location, table="orders")
    os.mkfifo("decisions.jsonl")  # The run reads it after its snapshot, and before its update.
    model.save("orders.model")
    arguments = ["apply", "orders.model", *database.get_fill_arguments()[1:]]
    process = subprocess.Popen(
        [PROGRAM, *arguments, "--decisions", "decisions.jsonl"], stderr=subprocess.PIPE, text=True
    )
    with open("decisions.jsonl", "w"):
        database.execute("UPDATE orders SET city = 'Oslo' WHERE id = 1")
    assert "another connection changed them: 1" in process.communicate()[1]
    assert database.execute("SELECT city FROM orders WHERE id = 1") == [("Oslo",)]
    assert database.count_nulls() == 0
    assert database.execute("SELECT count(*) FROM cellfill_evidence") == [(7,)]


def test_names_and_values_stay_text(database, rng):
    table, key, source, target = 'my "orders"; DROP TABLE x', "k'; --", "zip $1", 'the "city"; ?'
    cities = ["O'Fallon", "a\\b\tc", "'); DELETE FROM x; --", 'Zürich "Süd"\n']
    rows = []
    for index in range(200):
        zone = rng.randrange(4)
        rows.append({key: f"r'{index:03}\"", "part": index % 2, source: f"z{zone}"})
        rows[-1][target] = cities[zone]
    expected = [tuple(row.values()) for row in rows]
    for row in rng.sample(rows, 12):
        row[target] = None
    types = {key: "text", "part": "integer", source: "text", target: "text"}
    database.create_table(table, types, rows, f"PRIMARY KEY ({quote(key)}, part)")
    original = database.read_table(table)
    run_cellfill(*database.get_fill_arguments(table))
    assert [(*r[:3], r[3].strip()) for r in database.read_table(table)] == [
        (*r[:3], r[3].strip()) for r in expected
    ]
    run_cellfill("undo", database.location, "--table", table)
    assert database.read_table(table) == original


def test_violated_constraint_changes_nothing(database, rng):
    create_orders(database, rng, "PRIMARY KEY (id), CHECK (id <> 16 OR city IS NULL)")
    before = database.read_table()
    message = run_cellfill(*database.get_fill_arguments(), "--evidence", "e.jsonl", status=1).stderr
    assert "violates a constraint" in message and "Nothing was changed" in message
    assert database.read_table() == before and not Path("e.jsonl").exists()
    assert "no run to undo" in run_cellfill("undo", database.location, status=1).stderr


def test_lock_timeout_changes_nothing(database, rng):
    create_orders(database, rng)
    connection = database.connect()
    connection.execute("BEGIN")
    connection.execute("UPDATE orders SET name = 'Locked' WHERE id = 1")
    process = run_cellfill(*database.get_fill_arguments(), status=1, env=SHORT_LOCK_TIMEOUT)
    connection.close()
    assert "lock timed out" in process.stderr
    assert database.count_nulls() == 8


def test_failed_check_changes_nothing(database, rng):
    create_orders(database, rng)
    Path("checks.toml").write_text('table = "orders"\n[checks]\nmax_filled_fraction = 0.001\n')
    arguments = ["fill", database.location, "-o", database.location, "--config", "checks.toml"]
    run_cellfill(*arguments, status=3)
    assert database.count_nulls() == 8


def test_killed_process_changes_nothing(database, rng):
    create_orders(database, rng)
    before = database.read_table()
    wait_until_writing = database.stall_update_of_row(25)
    process = subprocess.Popen([PROGRAM, *database.get_fill_arguments()])
    wait_until_writing()
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert read_fills("fill", database.location, "--table", "orders").keys() == {
        (row, column)
        for row, values in enumerate(before)
        for column, value in zip(["id", *ORDER_TYPES], values, strict=True)
        if value is None
    }
    assert database.read_table() == before


def test_view_is_read_but_not_updated(database, rng):
    create_orders(database, rng)
    database.execute("CREATE VIEW recent AS SELECT phone, city FROM orders")
    output = run_cellfill("fill", database.location, "--table", "recent").stdout
    assert all(row["city"] for row in csv.DictReader(io.StringIO(output)))
    assert "no primary key" in run_cellfill(*database.get_fill_arguments("recent"), status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        (["--table", "order"], 1, '"orders"'),
        ([], 1, "orders and other"),
        (["--table", "orders", "--mark-filled"], 2, "city_filled"),
        (["--table", "orders", "--imputations", "2"], 2, "single fill"),
    ],
)
def test_invalid_request_names_its_cause(database, rng, arguments, status, expected):
    create_orders(database, rng)
    database.execute("CREATE TABLE other (x integer)")
    process = run_cellfill(
        "fill", database.location, "-o", database.location, *arguments, status=status
    )
    assert expected in process.stderr
    assert database.count_nulls() == 8


def test_file_input_never_replaces_a_database(database, rng):
    rows, _ = create_orders(database, rng)
    Path("orders.csv").write_text(format_csv(rows))
    for option in ("-o", "--evidence", "--report"):
        run_cellfill("fill", "orders.csv", option, database.location, status=2)
    assert database.count_nulls() == 8


def test_other_commands_read_a_table(database, rng):
    create_orders(database, rng)
    source = [database.location, "--table", "orders"]
    assert "due" in run_cellfill("profile", *source).stdout
    scores = json.loads(run_cellfill("evaluate", *source, "--column", "city", "--json").stdout)
    assert [score["exact"] for score in scores if score["method"] == "all"] == [1]
    table = cellfill.fill(database.location, table="orders").table
    assert table.schema.field("total").type == pa.float64() and table["total"].null_count == 0


def test_database_is_a_lake(database, rng):
    customers = [{"id": i, "segment": f"s{rng.randrange(10**6)}"} for i in range(500, 560)]
    database.create_table("customers", {"id": "integer", "segment": "text"}, customers)
    Path("in.csv").write_text(format_csv([{"customer": row["id"], "n": 1} for row in customers]))
    run_cellfill("lake", "build", database.location, "-o", "built")
    assert "customers" in run_cellfill("lake", "search", "built", "segment").stdout
    for lake in (database.location, "built"):
        lookup = ["--lake", lake, "--on", "customer=id", "--lake-column", "customers:segment"]
        rows = csv.DictReader(io.StringIO(run_cellfill("fill", "in.csv", *lookup).stdout))
        assert [row["segment"] for row in rows] == [row["segment"] for row in customers]
    assert "Removed 1" in run_cellfill("lake", "remove", "built", database.location).stderr
