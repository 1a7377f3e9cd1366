"""Compares filling a PostgreSQL table in place with filling the same rows as Parquet.

    ./dev bench-database [ROWS]

The table has ROWS rows, by default 2 million. The CPU time and the memory exclude the server's.
"""

import io
import os
import sys
import tempfile
from pathlib import Path

import psycopg
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import runner
import tables
from scale import run_in_subprocess

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from postgres_server import PostgresServer

MAX_MEGABYTES = 1024
MAX_CPU_RATIO = 1.5
SQL_TYPES = {
    pa.string(): "text",
    pa.int64(): "bigint",
    pa.float64(): "double precision",
    pa.date32(): "date",
    pa.bool_(): "boolean",
}


def write_inputs(url: str, row_count: int) -> None:
    table = tables.mask_random_cells(tables.generate_sales(row_count))
    table = table.add_column(0, "id", pa.array(range(row_count)))
    pq.write_table(table, "sales.parquet")
    columns = ", ".join(f"{field.name} {SQL_TYPES[field.type]}" for field in table.schema)
    rows = io.BytesIO()
    pyarrow.csv.write_csv(table, rows)
    with psycopg.connect(url) as connection:
        connection.execute(f"CREATE TABLE sales ({columns}, PRIMARY KEY (id))")
        with connection.cursor().copy("COPY sales FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(rows.getbuffer())


def main(row_count: int) -> None:
    with PostgresServer() as server:
        url = server.format_url("postgres")
        run_in_subprocess(write_inputs, url, row_count)
        parquet = runner.run_cellfill("fill", "sales.parquet", "-o", "out.parquet")
        print(f"Parquet: {parquet}", flush=True)
        database = runner.run_cellfill("fill", url, "--table", "sales", "-o", url)
        print(f"PostgreSQL: {database}")
    ratio = database.cpu_seconds / parquet.cpu_seconds
    print(f"CPU time ratio: {ratio:.2f}.")
    if ratio > MAX_CPU_RATIO or database.megabytes >= MAX_MEGABYTES:
        sys.exit(f"The limits are a ratio of {MAX_CPU_RATIO} and {MAX_MEGABYTES} MiB.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        main(int(sys.argv[1]) if sys.argv[1:] else 2_000_000)
