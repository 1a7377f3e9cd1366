"""The documented examples run, and the reference lists every option."""

import os
import re
import subprocess
from pathlib import Path

import cellfill
import pytest
from doc_examples import PAGES, extract_examples
from support import PROGRAM, ROOT, run_cellfill


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page):
    path = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-ec", extract_examples(page, "sh")], check=True, env=os.environ | {"PATH": path}
    )
    exec(extract_examples(page, "python"), {})
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists()


def test_reference_documents_every_option():
    reference = (ROOT / "docs" / "reference.md").read_text()
    flags = re.findall(
        r"--[a-z][a-z-]+",
        run_cellfill("fill", "--help").stdout + run_cellfill("evaluate", "--help").stdout,
    )
    names = (set(flags) - {"--help", "--output"}) | set(cellfill.Options.__annotations__)
    assert [name for name in names if f"`{name}" not in reference] == []
