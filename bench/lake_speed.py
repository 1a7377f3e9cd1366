"""Times a lake's build beside pandas.read_html, and lookups in a lake ten times as large.

    python bench/lake_speed.py SUITE

The large lake is the suite's, and nine copies of its pages and JSON tables with other digits, so
that the copies contain the same entities and are not deduplicated.
"""

import contextlib
import gzip
import io
import re
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import pandas
from runner import fill_rows, read_csv, run_cellfill


def parse_with_pandas(pages: Path) -> float:
    start = time.process_time()
    for page in pages.rglob("*.html"):
        with contextlib.suppress(ValueError, IndexError):  # No table, or an invalid grid.
            pandas.read_html(io.StringIO(page.read_text(errors="replace")), flavor="lxml")
    return time.process_time() - start


def write_copy(web: Path, pages: Path, directory: Path, shift: int) -> None:
    digits = bytes.maketrans(b"0123456789", (b"0123456789" * 2)[shift : shift + 10])
    directory.mkdir(parents=True)
    for i, page in enumerate(pages.rglob("*.html")):
        text = re.sub(rb">[\d.,]+<", lambda match: match[0].translate(digits), page.read_bytes())
        (directory / f"{i}.html").write_bytes(text)
    for file in web.glob("*.jsonl.gz"):
        text = re.sub(
            rb'"[\d.,]+"',
            lambda match: match[0].translate(digits),
            gzip.decompress(file.read_bytes()),
        )
        (directory / file.stem).write_bytes(text)


def time_lookups(suite: Path, lake: Path) -> float:
    total = 0.0
    for query in sorted(suite.glob("data/lake/queries/*.csv")):
        rows = read_csv(query)
        column = list(rows[0])[1]
        for row in rows[::2]:
            row[column] = ""
        total += fill_rows(
            rows, "--lake", str(lake), "--sources", "lookup", "--column", column
        ).measurement.seconds
    return total


def main(suite: Path, work_directory: Path) -> None:
    web, pages = suite / "data/lake/web", work_directory / "pages"
    for archive in web.glob("*.tar.gz"):
        with tarfile.open(archive) as tar:
            tar.extractall(pages, (m for m in tar if m.name.endswith(".html")), filter="data")
    cellfill_seconds = run_cellfill(
        "lake", "build", pages, "-o", work_directory / "html"
    ).cpu_seconds
    pandas_seconds = parse_with_pandas(pages)
    print(
        f"HTML pages: {cellfill_seconds:.1f} CPU s to index, "
        f"{pandas_seconds:.1f} to read_html: {cellfill_seconds / pandas_seconds:.2f}"
    )

    for shift in range(1, 10):
        write_copy(web, pages, work_directory / "copies" / str(shift), shift)
    sources = [web, web.with_name("open-data"), web.with_name("sheets")]
    for name, paths in {"small": sources, "large": [*sources, work_directory / "copies"]}.items():
        measurement = run_cellfill("lake", "build", *paths, "-o", work_directory / name)
        print(
            f"{measurement.summary.splitlines()[0]} {measurement.seconds:.0f} s, "
            f" {measurement.megabytes:.0f} MB at most."
        )
        print(f"  The lookups take {time_lookups(suite, work_directory / name):.1f} s.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), Path(directory))
