"""The JSON summary, the checks and the exit statuses."""

import contextlib
import json
import os
import re
import sqlite3
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from drift_tables import generate_sales, mask_sales
from mock_llm_server import MockLlmServer
from support import PROGRAM, ROOT, format_csv, generate_survey, generate_word, run_cellfill

FILL = ["fill", "in.csv", "--summary", "summary.json"]


def write_table(path, rows):
    Path(path).write_text(format_csv(rows))


def write_checks(*settings):
    Path("checks.toml").write_text("\n".join(["[checks]", *settings]))
    return ["--config", "checks.toml"]


def read_summary():
    return json.loads(Path("summary.json").read_text())


@pytest.fixture(autouse=True)
def input_table(working_directory, rng):
    """Of 100 rows, 10 lack `total`, which a formula fills, and 30 lack the unpredictable `code`."""
    rows = [
        {
            "code": "" if index % 10 in (1, 2, 3) else generate_word(rng),
            "price": row["price"],
            "quantity": row["quantity"],
            "total": "" if index % 10 == 0 else row["total"],
        }
        for index, row in enumerate(generate_sales(1, 100))
    ]
    write_table("in.csv", rows)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    write_table(directory / "history.csv", generate_sales(1, 300))
    columns = ["--column", "price", "--column", "weight"]
    run_cellfill("fit", directory / "history.csv", "-o", directory / "model", *columns)
    return directory / "model"


def test_summary_agrees_with_evidence():
    run_cellfill(*FILL, "--evidence", "evidence.jsonl")
    summary = read_summary()
    counts = [summary[key] for key in ("format", "status", "rows", "missing", "filled", "unfilled")]
    assert counts == [1, "ok", 100, 40, 10, 30]
    records = [json.loads(line) for line in Path(summary["evidence"]).read_text().splitlines()]
    code, total = summary["columns"]
    reasons = [record["reason"] for record in records if record["column"] == "code"]
    assert code["reasons"] == {reason: reasons.count(reason) for reason in reasons}
    assert total["sources"] == {"rules": 10}
    assert total["expected_accuracy"] > 0.9
    assert min(summary["timings"].values()) > 0


def test_profile_json_predicts_the_fill():
    run_cellfill(*FILL)
    profile = json.loads(run_cellfill("profile", "in.csv", "--json").stdout)
    assert profile["columns"] == read_summary()["columns"]
    assert [column["missing"] for column in profile["profile"]] == [30, 0, 0, 10]


def test_findings_are_plain_notes():
    rows = generate_sales(1, 200)
    write_table("in.csv", [r | {"weight": ""} if r["quantity"] > 8 else r for r in rows])
    run_cellfill(*FILL)
    summary = read_summary()
    (finding,) = summary["findings"]
    assert '--column "weight"' in finding
    assert finding in summary["notes"]


@pytest.mark.parametrize(
    ("name", "value"), [("max_unfilled_fraction", 0.75), ("max_filled_fraction", 0.1)]
)
def test_failed_check_keeps_every_output(name, value):
    paths = [Path("out.csv"), Path("evidence.jsonl"), Path("report.html")]
    for path in paths:
        path.write_text("yesterday")
    arguments = [*FILL, "-q", "-o", paths[0], "--evidence", paths[1], "--report", paths[2]]
    process = run_cellfill(*arguments, *write_checks(f"{name} = 0.05"), status=3)
    assert f"{name} failed" in process.stderr
    assert f"{value} is above the limit of 0.05" in process.stderr
    assert [path.read_text() for path in paths] == ["yesterday"] * 3
    summary = read_summary()
    assert (summary["status"], summary["evidence"]) == ("check_failed", None)
    assert [(c["name"], c["passed"], c["value"]) for c in summary["checks"]] == [
        (name, False, value)
    ]

    run_cellfill(*arguments, *write_checks(f"{name} = {value}"))
    assert read_summary()["status"] == "ok"
    assert "yesterday" not in [path.read_text() for path in paths]
    assert "summary.json" not in paths[2].read_text()


@pytest.mark.parametrize("outputs", [[], ["-o", "out.csv", "--evidence", "/dev/stdout"]])
def test_stream_gets_nothing_until_checks_pass(outputs):
    # The output must exceed the 1 MiB write buffer.
    rows = mask_sales(generate_sales(1, 200))
    write_table("in.csv", [row | {"comment": "x" * 6000} for row in rows])
    arguments = [*FILL, "--ignore", "comment", "--column", "total", *outputs]
    assert run_cellfill(*arguments, *write_checks("max_filled_fraction = 0"), status=3).stdout == ""
    checked = run_cellfill(*arguments, *write_checks("max_filled_fraction = 1")).stdout
    assert read_summary()["missing"] == 20
    assert checked == run_cellfill(*arguments).stdout != ""


def test_checked_stream_sends_each_prompt_once():
    Path("in.csv").write_text("land\n" + "".join(f"land {index}\n" for index in range(5)))
    arguments = [*FILL, "--column", "seat", "--llm-cache", "off"]
    with MockLlmServer(lambda request: "Oslo") as llm:
        process = run_cellfill(*arguments, *llm.options, *write_checks("max_filled_fraction = 1"))
    assert process.stdout.count("Oslo") == len(llm.requests) == read_summary()["llm"]["calls"] == 5


def test_llm_failure_has_its_own_status():
    with MockLlmServer(lambda request: (401, "{}", {})) as llm:
        run_cellfill(*FILL, *llm.options, status=1)
    summary = read_summary()
    assert (summary["status"], summary["filled"]) == ("llm_failed", 10)


def test_checks_apply_to_imputations(rng):
    write_table("in.csv", generate_survey(rng, 80))
    checks = write_checks("max_filled_fraction = 0.01")
    assert run_cellfill(*FILL, "--imputations", 2, *checks, status=3).stdout == ""


@pytest.mark.parametrize("mask", [mask_sales, list], ids=["incomplete", "complete"])
def test_drift_fails_the_run(model, mask):
    arguments = ["apply", model, *FILL[1:], *write_checks("fail_on_drift = true")]
    write_table("in.csv", mask(generate_sales(2, 200)))
    run_cellfill(*arguments)
    assert read_summary()["drift"] == []
    write_table("in.csv", mask(generate_sales(2, 200, weight_shift=80)))
    assert '"weight"' in run_cellfill(*arguments, "-q", status=3).stderr
    (drift,) = read_summary()["drift"]
    assert drift["column"] == "weight"
    assert drift["accuracy"] < 0.2 < 0.8 < drift["expected_accuracy"]
    run_cellfill("apply", model, *FILL[1:])
    assert read_summary()["drift"] == [drift]


def test_fill_skips_the_drift_check_with_a_note():
    process = run_cellfill(*FILL, *write_checks("fail_on_drift = true"))
    assert "fail_on_drift was not checked" in process.stderr
    assert read_summary()["checks"] == []


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("max_unfiled_fraction = 0.1", "max_unfilled_fraction"),
        ("max_filled_fraction = 5", "from 0 to 1"),
        ("max_filled_fraction = nan", "from 0 to 1"),
        ('fail_on_drift = "yes"', "true or false"),
    ],
)
def test_invalid_check_cites_its_line(setting, message):
    process = run_cellfill(*FILL, *write_checks(setting), status=2)
    assert "line 2" in process.stderr
    assert message in read_summary()["error"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["fill", "absent.csv"], 1, "absent.csv"),
        (["apply", "absent.model", "in.csv"], 1, "absent.model"),
        (["fit", "absent.csv", "-o", "model"], 1, "absent.csv"),
        (["fill", "in.csv", "-o", "absent/out.csv"], 1, "cannot be written"),
        (["fill", "in.csv", "--unknown"], 2, "command line"),
    ],
)
def test_error_replaces_the_earlier_summary(arguments, status, message):
    run_cellfill(*FILL, "--sources", "rules")
    run_cellfill(*arguments, "--summary", "summary.json", status=status)
    summary = read_summary()
    assert (summary["status"], summary["filled"]) == ("error", None)
    assert message in summary["error"]


def test_killed_run_leaves_the_status_running():
    run_cellfill(*FILL, "--sources", "rules")
    os.mkfifo("pipe.csv")
    command = [PROGRAM, "fill", "pipe.csv", *FILL[2:]]
    # open() returns once the run has opened its input.
    with subprocess.Popen(command) as process, open("pipe.csv", "w"):
        process.kill()
        process.wait()
    assert read_summary()["status"] == "running"


@pytest.mark.parametrize("extra_arguments", [[], ["--unknown"]])
@pytest.mark.parametrize("path", ["in.csv", "orders.model", "checks.toml", "out.csv"])
def test_summary_never_replaces_an_input_or_output(model, path, extra_arguments):
    write_table("in.csv", generate_sales(2, 20))
    Path("orders.model").write_bytes(model.read_bytes())
    Path("out.csv").write_text("yesterday")
    arguments = ["apply", "orders.model", "in.csv", "-o", "out.csv", *write_checks()]
    content = Path(path).read_bytes()
    run_cellfill(*arguments, "--summary", path, *extra_arguments, status=2)
    assert Path(path).read_bytes() == content


def test_configured_summary_is_private_and_not_written_by_fit():
    Path("in.csv").chmod(0o600)
    Path("job.toml").write_text('summary = "summary.json"\nsources = "rules"')
    run_cellfill("fit", "in.csv", "-o", "model", "--config", "job.toml")
    assert not Path("summary.json").exists()
    run_cellfill("apply", "model", "in.csv", "--config", "job.toml")
    assert Path("summary.json").stat().st_mode & 0o077 == 0


def collect_keys(value, prefix=""):
    """The paths of all keys in `value`, except those of maps from data to counts."""
    if isinstance(value, list):
        return {key for item in value for key in collect_keys(item, prefix + "[]")}
    if not isinstance(value, dict) or prefix.endswith(("sources", "reasons", "markers")):
        return set()
    paths = {f"{prefix}.{key}".lstrip("."): item for key, item in value.items()}
    return set(paths).union(*(collect_keys(item, path) for path, item in paths.items()))


def test_documented_schema_equals_the_written_keys(model, rng):
    Path("lake.csv").write_text("id,city\n" + "".join(f"k{i},town {i}\n" for i in range(20)))
    Path("ids.csv").write_text("id,size\n" + "".join(f"k{i},{i % 3}\n" for i in range(20)))
    write_table("drifted.csv", generate_sales(2, 200, weight_shift=80))
    write_table("survey.csv", generate_survey(rng, 60))
    with contextlib.closing(sqlite3.connect("in.db")) as connection:
        pd.read_csv("in.csv").to_sql("sales", connection, index=False)
    documents = [json.loads(run_cellfill("profile", "in.csv", "--json").stdout)]
    with MockLlmServer(lambda request: "unknown") as llm:
        run_cellfill(*FILL, *llm.options)
    documents.append(read_summary())
    for arguments in (
        ["apply", model, "drifted.csv", *write_checks("max_filled_fraction = 1")],
        ["fill", "ids.csv", "--lake", "lake.csv", "--column", "city"],
        ["fill", "survey.csv", "--imputations", 2],
        ["fill", "in.db", "-o", "in.db"],
        ["fit", "in.csv", "-o", "model", "--sources", "rules"],
    ):
        run_cellfill(*arguments, "--summary", "summary.json")
        documents.append(read_summary())
    run_cellfill("fill", "absent.csv", "--summary", "summary.json", status=1)
    documents.append(read_summary())
    assert len({tuple(document) for document in documents}) == 1

    section = (ROOT / "docs/unattended.md").read_text().partition("## The summary")[2]
    key_cells = "".join(re.findall(r"^\| (`.*?) \|", section, re.M))
    documented_keys = set(re.findall("`(.*?)`", key_cells))
    assert set().union(*map(collect_keys, documents)) == documented_keys
