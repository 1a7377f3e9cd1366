"""The examples in the README and the manual."""

import re
import shutil

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def extract_examples(page, language):
    """Joins the `language` code blocks of `page`. Copies their input to the working directory."""
    for path in ROOT.glob("examples/*.csv"):
        shutil.copy(path, ".")
    return "".join(re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S))
