"""Outputs never overwrite or expose an input, and an input that changes is detected."""

import os
import subprocess
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import PROGRAM, run_cellfill

FILLED = "city,country\n" + "Paris,France\nRome,Italy\n" * 15 + "Rome,Italy\n"
TABLE = FILLED.removesuffix("Italy\n") + "\n"


@pytest.fixture(autouse=True)
def input_table(tmp_path):
    previous_umask = os.umask(0o022)
    (tmp_path / "in.csv").write_text(TABLE)
    yield
    os.umask(previous_umask)


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def run_shell(command):
    return subprocess.run(
        ["bash", "-c", f'"$0" {command}', PROGRAM], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "command",
    [
        "fill in.csv --evidence ./in.csv",
        "fill in.csv --report link.csv",
        "fill - --evidence in.csv < in.csv",
        "fill in.csv >> in.csv",
        "fill in.csv -o new.csv --evidence tables/../new.csv",
        "fill in.csv --evidence /dev/stdout",
        "fill in.csv --evidence log >> log",
        "fill in.csv -o log >> log",
        "fill in.csv --lake tables/reference.csv --evidence tables/reference.csv",
        "fill in.csv --lake tables -o tables/reference.csv",
        "fill in.csv --lake tables --trust trust.txt --report trust.txt",
        "fit in.csv -o link.csv",
        "fit in.csv --lake tables -o tables/reference.csv",
        "apply model in.csv --evidence model",
        "apply model in.csv >> model",
        "evaluate in.csv --lake tables --report tables/reference.csv",
    ],
)
def test_output_that_overlaps_another_file_is_refused(command):
    Path("tables").mkdir()
    Path("tables/reference.csv").write_text(FILLED)
    Path("link.csv").symlink_to("in.csv")
    Path("trust.txt").write_text("example.org 0.9\n")
    Path("log").write_text("earlier\n")
    run_cellfill("fit", "in.csv", "-o", "model")
    expected = read_all_files()
    result = run_shell(command)
    assert (result.returncode, "would overwrite" in result.stderr) == (2, True), result.stderr
    assert read_all_files() == expected


@pytest.mark.parametrize("redirection", ["/dev/stdout >> log", "/dev/fd/5 5>> log"])
def test_descriptor_path_appends_to_redirected_file(redirection):
    Path("log").write_text("earlier\n")
    assert run_shell(f"fill in.csv -o {redirection}").returncode == 0
    assert Path("log").read_text() == "earlier\n" + FILLED


@pytest.mark.parametrize(
    ("input_mode", "expected_mode"), [(0o600, 0o600), (0o640, 0o640), (0o444, 0o644)]
)
def test_outputs_are_no_more_readable_than_input(input_mode, expected_mode):
    Path("in.csv").chmod(input_mode)
    Path("evidence").touch(0o644)
    run_cellfill("fill", "in.csv", "-o", "out.csv", "--evidence", "evidence", "--report", "report")
    run_cellfill("fit", "in.csv", "-o", "model")
    run_cellfill("apply", "model", "-", "--evidence", "applied", input=TABLE)
    run_cellfill("evaluate", "in.csv", "--report", "scores")
    for name in ("out.csv", "evidence", "report", "model", "applied", "scores"):
        assert Path(name).stat().st_mode & 0o777 == expected_mode, name


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
@pytest.mark.parametrize("size_change", [-1000, 1000])
def test_input_modified_during_run_is_an_error(name, size_change):
    Path("in.csv").write_text("key,value\n" + "a,x\nb,y\na,x\nb,\n" * 50000)
    pq.write_table(
        pyarrow.csv.read_csv(
            "in.csv", convert_options=pyarrow.csv.ConvertOptions(strings_can_be_null=True)
        ),
        "in.parquet",
    )
    command = [PROGRAM, "fill", name, "-o", name, "--evidence", "-", "--sources", "rules"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(1) == b"{"  # The run now blocks on the full pipe.
        os.truncate(name, Path(name).stat().st_size + size_change)
        expected = read_all_files()
        _, message = process.communicate()
    assert process.returncode == 1
    assert b"changed during the run" in message
    assert read_all_files() == expected


@pytest.mark.parametrize("temporary_directory", [".", "missing"])
def test_input_above_memory_threshold_is_copied_completely(temporary_directory):
    text = "key,text\n" + "".join(f"{i},{'x' * (1 << 16)}\n" for i in range(1030))
    environment = os.environ | {"TMPDIR": temporary_directory}
    result = run_cellfill("fill", "-", "--ignore", "text", input=text, env=environment)
    is_identical = result.stdout == text  # Keeps pytest from diffing 64 MiB.
    assert is_identical
    assert os.listdir() == ["in.csv"]
