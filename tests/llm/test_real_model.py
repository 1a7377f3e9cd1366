"""A real llama-server with a real, small instruction model."""

import signal
import subprocess
from pathlib import Path

import pytest
from support import PROGRAM, ROOT, fill_rows, format_csv, mask_cells, run_cellfill, wait_until
from to_gguf import convert_model

CAPITALS = """France:Paris Italy:Rome Spain:Madrid Japan:Tokyo Germany:Berlin Russia:Moscow
China:Beijing Egypt:Cairo Greece:Athens Ireland:Dublin Austria:Vienna Portugal:Lisbon Norway:Oslo
Sweden:Stockholm Poland:Warsaw Cuba:Havana Peru:Lima Kenya:Nairobi Thailand:Bangkok Iran:Tehran
Iraq:Baghdad Hungary:Budapest Denmark:Copenhagen Finland:Helsinki Belgium:Brussels"""


@pytest.fixture(scope="module")
def model():
    path = ROOT / ".cache" / "SmolLM2-360M-Instruct.gguf"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        convert_model("HuggingFaceTB/SmolLM2-360M-Instruct", path)
    return path


@pytest.fixture
def countries():
    return [
        dict(zip(["country", "capital"], pair.split(":"), strict=True)) for pair in CAPITALS.split()
    ]


def find_server_processes(model):
    paths = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            arguments = path.read_text().split("\0")
        except OSError:
            continue
        if arguments[0].endswith("llama-server") and str(model) in arguments:
            paths.append(path)
    return paths


def test_llm_fills_cells_that_other_sources_cannot(model, countries):
    expected = mask_cells(countries, "capital", range(6))
    assert fill_rows(countries).compute_accuracy("capital", expected) == 0
    assert fill_rows(countries, "--llm", model).compute_accuracy("capital", expected) > 0.6
    assert find_server_processes(model) == []


def test_server_exits_when_parent_is_killed(model, countries):
    mask_cells(countries, "capital", range(12))
    Path("in.csv").write_text(format_csv(countries))
    with subprocess.Popen([PROGRAM, "fill", "in.csv", "--llm", model]) as process:
        wait_until(lambda: find_server_processes(model))
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not find_server_processes(model))


def test_invalid_gguf_file_is_reported(countries):
    mask_cells(countries, "capital", [0])
    Path("in.csv").write_text(format_csv(countries))
    assert (
        "stopped before it was ready"
        in run_cellfill("fill", "in.csv", "--llm", "in.csv", status=1).stderr
    )
