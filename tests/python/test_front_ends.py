"""The command line, C++ and Python give the same fills."""

import subprocess
from pathlib import Path

import cellfill
import pandas as pd
import pytest
from support import ROOT, format_csv, generate_orders, run_cellfill


@pytest.fixture(autouse=True)
def table(working_directory, rng):
    rows = generate_orders(rng, 400)
    for row in rows:
        row["tip"] = round(row["total"] * rng.uniform(0.05, 0.2), 2)
        row |= {name: None for name in row if rng.random() < 0.1}
    Path("in.csv").write_text(format_csv(rows))


def test_cpp_python_and_cli_outputs_are_equal():
    run_cellfill("fill", "in.csv", "-o", "command.csv")
    for command in (
        ["cmake", "--install", ROOT / "build", "--prefix", Path("prefix").absolute()],
        [
            "cmake",
            "-S",
            ROOT / "examples/cpp",
            "-B",
            "example",
            "-G",
            "Ninja",
            f"-DCMAKE_PREFIX_PATH={Path('prefix').absolute()}",
        ],
        ["cmake", "--build", "example"],
        ["example/fill_table", "in.csv", "program.csv"],
        ["example/fill_table", "in.csv", "program.parquet"],
    ):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    assert (
        Path("program.csv").read_text()
        == Path("command.csv").read_text()
        != Path("in.csv").read_text()
    )
    pd.testing.assert_frame_equal(
        cellfill.fill(pd.read_csv("in.csv")).table, pd.read_csv("command.csv"), check_dtype=False
    )


@pytest.mark.parametrize("threshold_options", [[], ["--fill-all"]])
def test_fit_then_apply_equals_fill_without_order(threshold_options):
    run_cellfill("fit", "in.csv", "-o", "model")
    filled = run_cellfill(
        "fill", "in.csv", "--no-order", "--evidence", "a.jsonl", *threshold_options
    ).stdout
    assert (
        run_cellfill("apply", "model", "in.csv", "--evidence", "b.jsonl", *threshold_options).stdout
        == filled
    )
    assert Path("a.jsonl").read_text() == Path("b.jsonl").read_text()
