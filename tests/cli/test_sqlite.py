"""SQLite files as input, output and lake."""

import sqlite3
from pathlib import Path

import pytest
from database_cases import *  # noqa: F403
from database_cases import Database, create_orders
from support import generate_restaurants, run_cellfill, wait_until


class SqliteDatabase(Database):
    def stall_update_of_row(self, key):
        """Makes the update of one row endless, after it has spilled pages into the file."""
        self.execute("CREATE TABLE padding (bytes blob)")
        self.execute(
            f"CREATE TRIGGER stall AFTER UPDATE ON orders WHEN new.id = {key} BEGIN "
            "INSERT INTO padding VALUES (randomblob(8000000)); SELECT count(*) FROM (WITH "
            "RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n); END"
        )
        return lambda: wait_until(lambda: Path(self.location).stat().st_size > 1_000_000)


@pytest.fixture
def database():
    return SqliteDatabase("shop.db", lambda: sqlite3.connect("shop.db", autocommit=True), "?")


def test_imported_csv_has_empty_strings_as_missing_cells(database, rng):
    rows = generate_restaurants(rng)
    expected = rows[7]["city"]
    rows[7]["city"] = ""
    database.create_table("orders", dict.fromkeys(rows[0], "text"), rows, "")
    original = database.read_table()
    run_cellfill("fill", "shop.db", "-o", "shop.db")
    assert database.execute("SELECT city FROM orders WHERE rowid = 8") == [(expected,)]
    run_cellfill("undo", "shop.db")
    assert database.read_table() == original


def test_undo_never_follows_a_rowid_that_vacuum_renumbered(database):
    rows = [{"n": i, "zone": f"z{i // 40}", "city": f"c{i // 40}"} for i in range(200)]
    rows[1]["city"] = rows[100]["city"] = None
    database.create_table("orders", {"n": "integer", "zone": "text", "city": "text"}, rows, "")
    run_cellfill(*database.get_fill_arguments())
    database.execute("DELETE FROM orders WHERE n = 50")
    database.execute("VACUUM")
    assert "restored: 1" in run_cellfill("undo", "shop.db").stderr
    assert database.execute("SELECT n FROM orders WHERE city IS NULL") == [(1,)]


def test_untyped_columns_blobs_and_generated_columns_keep_their_types(database, rng):
    database.execute(
        "CREATE TABLE orders (key blob PRIMARY KEY, a, b, photo blob, c AS (b + 1)) WITHOUT ROWID"
    )
    connection = database.connect()
    rows = [(rng.randbytes(8), a, 3 * a, rng.randbytes(3)) for a in rng.choices(range(99), k=120)]
    connection.executemany("INSERT INTO orders VALUES (?, ?, ?, ?)", rows)
    expected = database.read_table()
    connection.executemany("UPDATE orders SET b = NULL WHERE key = ?", [r[:1] for r in rows[:5]])
    connection.close()
    run_cellfill(*database.get_fill_arguments())
    assert repr(database.read_table()) == repr(expected)


def test_replace_conflict_clause_deletes_no_row(database, rng):
    create_orders(database, rng, "PRIMARY KEY (id), UNIQUE (phone, city) ON CONFLICT REPLACE")
    database.execute("INSERT INTO orders (id, phone) SELECT 999, phone FROM orders WHERE id = 2")
    before = database.read_table()
    assert "UNIQUE" in run_cellfill(*database.get_fill_arguments(), status=1).stderr
    assert database.read_table() == before


def test_other_database_is_refused_as_output(database, rng):
    create_orders(database, rng)
    assert "copy" in run_cellfill("fill", "shop.db", "-o", "new.sqlite", status=2).stderr
    assert not Path("new.sqlite").exists()
