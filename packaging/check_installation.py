"""Checks an installed package: the database plug-ins load, and a data set is filled."""

import contextlib
import json
import sqlite3
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

import cellfill
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = [(i, f"zone {i % 5}", None if i == 7 else f"city {i % 5}") for i in range(100)]


def check_data_set() -> None:
    table = pa.table(list(zip(*ROWS, strict=True)), names=["id", "zone", "city"])
    for part in (0, 1):
        Path(f"parts/half={part}").mkdir(parents=True)
        pq.write_table(table.slice(50 * part, 50), f"parts/half={part}/rows.parquet")
    command = "cellfill fill parts -o filled --summary summary.json --quiet"
    subprocess.run(command.split(), check=True)
    assert pq.ParquetFile("filled/half=0/rows.parquet").read()["city"].null_count == 0
    assert json.loads(Path("summary.json").read_text())["status"] == "ok"


def check_file_formats() -> None:
    Path("in.csv").write_text("a,b\n1,x\n")
    for source, target in pairwise(["in.csv", "a.xlsx", "b.csv.gz", "c.csv.zst", "out.csv"]):
        subprocess.run(["cellfill", "fill", source, "-o", target, "--quiet"], check=True)
    assert Path("out.csv").read_text() == "a,b\n1,x\n"


def check_databases() -> None:
    with contextlib.closing(sqlite3.connect("shop.db")) as connection, connection:
        connection.execute("CREATE TABLE orders (id integer PRIMARY KEY, zone text, city text)")
        connection.executemany("INSERT INTO orders VALUES (?, ?, ?)", ROWS)
    cellfill.fill("shop.db", output="shop.db")
    assert cellfill.undo("shop.db").written_count == 1
    # Only libpq can tell that the directory has no server's socket.
    command = ["cellfill", "fill", f"postgresql:///shop?host={Path.cwd()}"]
    assert "cannot connect" in subprocess.run(command, capture_output=True, text=True).stderr


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        check_data_set()
        check_file_formats()
        check_databases()
