"""Checks how time, memory and accuracy grow with the input.

./dev -e bench python bench/scale.py [csv] [rows] [columns] [threads] [text] [python] [lake]
"""

import filecmp
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cellfill
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import runner
import tables


def _write_table(name: str, kind: str, size: tuple[int, ...], missing_rate: float) -> None:
    table = getattr(tables, f"generate_{kind}")(*size)
    write = pq.write_table if name.endswith(".parquet") else pyarrow.csv.write_csv
    write(tables.mask_random_cells(table, missing_rate), name)


def run_in_subprocess(function: Callable[..., None], *arguments: object) -> None:
    """Calls `function` in a new process, since a child inherits its parent's peak memory."""
    process = get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(process.exitcode)


def write_table(name: str, kind: str, *size: int, missing_rate: float = 0.1) -> str:
    run_in_subprocess(_write_table, name, kind, size, missing_rate)
    return name


def fill_file(name: str, *options: str, output_stem: str = "out") -> runner.Measurement:
    return runner.run_cellfill("fill", name, "-o", output_stem + Path(name).suffix, *options)


def check_csv() -> None:
    name = write_table("big.csv", "sales", 11_000_000, missing_rate=0)
    with open(name, "a") as stream:  # One missing cell, so that every stage runs.
        stream.write("x,x,x,10000,2,3,,1,2020-01-01,2020-01-02,post,true\n")
    timings = [  # Minimum of three, since the first run incurs the page faults.
        (
            fill_file(name, "--sources", "rules").seconds,
            runner.time_call(
                lambda: pyarrow.csv.write_csv(pyarrow.csv.read_csv(name), "baseline.csv")
            ),
        )
        for _ in range(3)
    ]
    cellfill_seconds, baseline_seconds = map(min, zip(*timings, strict=True))
    print(
        f"{os.path.getsize(name) / 1e9:.2f} GB of CSV: "
        f" {cellfill_seconds:.1f} s, pyarrow {baseline_seconds:.1f} s."
    )


def check_rows() -> None:
    for count in (10**6, 10**7):
        measurement = fill_file(write_table("long.csv", "sales", count))
        print(f"{count:,} rows: {measurement}")


def check_columns() -> None:
    for count in (100, 1000):
        measurement = fill_file(write_table("wide.csv", "sensors", 1000, count))
        print(f"{count:,} columns: {measurement}")


def check_threads() -> None:
    for name in (
        write_table("long.csv", "sales", 10**6),
        write_table("wide.csv", "sensors", 1000, 1000),
    ):
        one, two = (
            fill_file(name, "--threads", count, output_stem=count).seconds for count in "12"
        )
        is_identical = filecmp.cmp("1.csv", "2.csv", shallow=False)
        print(
            f"{name}: {one:.1f} s on one thread, "
            f"{two:.1f} on two: {one / two:.2f}. Same: {is_identical}."
        )


def check_text() -> None:
    """Both runs are scored on the same masked cells, among the first 40,000 rows."""
    complete = tables.generate_products(400_000)
    masked = complete.set_column(
        2, "brand", tables.mask_random_cells(complete.select(["brand"]))["brand"]
    )
    is_masked = masked["brand"][:40_000].is_null()
    for count in (40_000, 400_000):
        filled = cellfill.fill(masked[:count], fill_all=True, progress=False).table["brand"]
        correct = pc.equal(filled[:40_000], complete["brand"][:40_000]).filter(is_masked)
        print(f"{count:,} rows of text:  {pc.mean(correct.fill_null(False)).as_py():.4f} correct.")


def check_python() -> None:
    import pandas as pd
    from sklearn.impute import IterativeImputer

    name = write_table("long.parquet", "sales", 500_000)
    frame = pd.read_parquet(name)
    command, call = (
        fill_file(name).seconds,
        runner.time_call(lambda: cellfill.fill(frame, progress=False)),
    )
    print(
        f"{len(frame):,} rows: {command:.1f} s on the command line, {call:.1f} s on a pandas frame."
    )
    numbers = frame[["zip", "price", "quantity", "total", "weight"]][:5000]
    model, baseline = cellfill.Model.fit(numbers), IterativeImputer().fit(numbers)
    row = numbers[numbers.weight.isna()][:1]
    cellfill_seconds, baseline_seconds = (
        statistics.median(runner.time_call(function) for _ in range(200))
        for function in (lambda: model.apply(row), lambda: baseline.transform(row))
    )
    print(
        f"One row: {1000 * cellfill_seconds:.2f} ms, "
        f"IterativeImputer {1000 * baseline_seconds:.2f} ms."
    )


def check_lake() -> None:
    """Tables of 12 rows and 4 columns, about a million entities of which some are in very many."""
    rng = np.random.default_rng(0)
    names, facts = (
        tables.generate_words(rng, 10**6, 5).to_pylist(),
        tables.generate_words(rng, 2000).to_pylist(),
    )

    def compute_value(entity: Any, fact: Any) -> Any:
        return (entity * 7919 + fact * 104729) ** 2 % 999983

    os.mkdir("crawl")
    for part in range(100):
        entities = tables.sample_skewed(rng, 10**6, 120_000).reshape(-1, 1, 12)
        topics = tables.sample_skewed(rng, 2000, 30_000).reshape(-1, 3, 1)
        with open(f"crawl/{part}.jsonl", "w") as stream:
            for i, cells in enumerate(compute_value(entities, topics).tolist()):
                relation = [["name", *(names[index] for index in entities[i, 0])]]
                relation += [
                    [facts[topic], *column]
                    for topic, column in zip(topics[i, :, 0], cells, strict=True)
                ]
                stream.write(
                    json.dumps({"relation": relation, "url": f"http://example.org/{part}/{i}"})
                    + "\n"
                )
    measurement = runner.run_cellfill("lake", "build", "crawl", "-o", "lake")
    print(f"Built in {measurement} {cellfill.Lake('lake').info()}")
    query_indices = np.arange(200, 700)
    expected = pa.table(
        {
            "name": [names[index] for index in query_indices],
            facts[3]: compute_value(query_indices, 3),
        }
    )
    pyarrow.csv.write_csv(
        expected.set_column(1, facts[3], tables.mask_random_cells(expected, 0.5)[1]), "query.csv"
    )
    measurement = fill_file("query.csv", "--lake", "lake", "--sources", "lookup")
    correct = pc.sum(pc.equal(pyarrow.csv.read_csv("out.csv")[1], expected[1])).as_py()
    print(f"A lookup takes {measurement} Correct cells: {correct}.")


if __name__ == "__main__":
    checks = {
        check.__name__.removeprefix("check_"): check
        for check in (
            check_csv,
            check_rows,
            check_columns,
            check_threads,
            check_text,
            check_python,
            check_lake,
        )
    }
    for check_name in sys.argv[1:] or checks:
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            run_in_subprocess(checks[check_name])
            os.chdir("/")
