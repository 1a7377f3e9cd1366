"""A run loads only the libraries that its formats need."""

import os
import re
from pathlib import Path

import pytest
from support import run_cellfill

OPTIONAL_LIBRARIES = {"archive", "curl", "freexl", "gumbo", "parquet", "pq", "sqlite3", "zip"}


@pytest.mark.parametrize(
    ("output", "expected"), [("out.csv", set()), ("out.xlsx", {"zip"}), ("out.csv.xz", {"archive"})]
)
def test_run_loads_only_the_libraries_of_its_formats(output, expected):
    Path("in.csv").write_text("a,b\n1,x\n2,\n")
    log = run_cellfill("fill", "in.csv", "-o", output, env=os.environ | {"LD_DEBUG": "files"})
    assert set(re.findall(r"file=lib(\w+)\.so", log.stderr)) & OPTIONAL_LIBRARIES == expected
