"""Runs the program that CELLFILL names, and measures it."""

import csv
import gzip
import io
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

type Rows = list[dict[str, str]]
PROGRAM = os.environ.get("CELLFILL", str(Path(__file__).parent.parent / "build" / "cellfill"))


@dataclass
class Measurement:
    seconds: float
    cpu_seconds: float
    megabytes: float
    summary: str

    def __str__(self) -> str:
        usage = f"{self.seconds:.1f} s, {self.cpu_seconds:.0f} CPU s, {self.megabytes:.0f} MiB"
        return f"{usage}. {self.summary.splitlines()[0]}"


@dataclass
class FillResult:
    rows: Rows
    measurement: Measurement


def measure_command(*command: str | Path) -> Measurement:
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        output.seek(0)
        summary = output.read()
    if status:
        raise RuntimeError(summary)
    cpu = usage.ru_utime + usage.ru_stime
    return Measurement(time.perf_counter() - start, cpu, usage.ru_maxrss / 1024, summary)


def run_cellfill(*arguments: str | Path) -> Measurement:
    return measure_command(PROGRAM, *arguments)


def time_call(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def print_table(header: Sequence[object], rows: Sequence[Sequence[object]]) -> None:
    print()
    for row in (header, ["--:"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)


def read_csv(path: Path) -> Rows:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return list(csv.DictReader(io.StringIO(content.decode(), newline="")))


def write_csv(path: Path, rows: Rows) -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def fill_rows(rows: Rows, *options: str) -> FillResult:
    with tempfile.TemporaryDirectory() as directory:
        write_csv(Path(directory, "in.csv"), rows)
        measurement = run_cellfill(
            "fill", Path(directory, "in.csv"), "-o", Path(directory, "out.csv"), *options
        )
        return FillResult(
            [] if "--dry-run" in options else read_csv(Path(directory, "out.csv")), measurement
        )
