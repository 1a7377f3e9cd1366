"""The summary file, the checks and CheckError."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import cellfill
import pandas as pd
import pytest
from cellfill._filling import apply_to_batch
from drift_tables import generate_sales, mask_sales


@pytest.fixture(scope="module")
def model():
    return cellfill.Model.fit(pd.DataFrame(generate_sales(1, 300)), columns=["price", "weight"])


@pytest.fixture
def frame():
    return pd.DataFrame(mask_sales(generate_sales(2, 200)))


@pytest.fixture
def config():
    Path("job.toml").write_text('summary = "summary.json"\n[checks]\nmax_filled_fraction = 0.01')
    return "job.toml"


def read_summary():
    return json.loads(Path("summary.json").read_text())


def test_summary_file_equals_the_result(model, frame):
    result = model.apply(frame, summary=Path("summary.json"), checks={"fail_on_drift": True})
    content = read_summary()
    assert json.loads(result.summary.to_json()) | {"written_at": 0} == content | {"written_at": 0}
    assert [(check.name, check.passed) for check in result.summary.checks] == [
        ("fail_on_drift", True)
    ]
    assert result.summary.timings.fill_seconds == content["timings"]["fill_seconds"] > 0
    assert 2 < result.summary.columns["weight"].expected_error < 8  # The noise has a sigma of 5.
    assert len(result.fills) == content["missing"]
    assert read_summary() == content


def test_check_error_has_the_summary_and_pickles(model):
    drifted = pd.DataFrame(generate_sales(2, 200, weight_shift=80))
    with pytest.raises(cellfill.CheckError, match="fail_on_drift") as caught:
        model.apply(drifted, summary="summary.json", checks={"fail_on_drift": True})
    error = pickle.loads(pickle.dumps(caught.value))
    assert [drift.column for drift in error.summary.drift] == ["weight"]
    assert read_summary()["status"] == "check_failed"


def test_keyword_overrides_the_configured_check(frame, config):
    with pytest.raises(cellfill.CheckError, match="max_filled_fraction"):
        cellfill.fill(frame, output="out.csv", config=config, sources="rules")
    assert not Path("out.csv").exists()
    cellfill.fill(frame, config=config, sources="rules", checks={"max_filled_fraction": None})
    assert read_summary()["status"] == "ok"


@pytest.mark.parametrize(
    "checks",
    [{"drift": True}, {"max_filled_fraction": 2}, {"max_filled_fraction": True}],
)
def test_invalid_check_is_a_usage_error(model, frame, checks):
    with pytest.raises(cellfill.UsageError, match=next(iter(checks))):
        model.apply(frame, checks=checks)


def test_missing_input_replaces_the_earlier_summary(model, frame, config):
    model.apply(frame, summary="summary.json")
    with pytest.raises(FileNotFoundError):
        model.apply("absent.csv", config=config)
    assert read_summary()["status"] == "error"


def test_summary_never_replaces_the_model(model, frame):
    model.save("orders.model")
    with pytest.raises(cellfill.UsageError, match="`summary` would overwrite the model"):
        cellfill.Model.load("orders.model").apply(frame, summary="orders.model")
    assert cellfill.Model.load("orders.model").inputs == model.inputs


def test_spark_batch_has_no_checks_and_no_summary(model, frame, config):
    assert apply_to_batch(model, frame, [], {"config": config})["weight"].notna().all()
    assert not Path("summary.json").exists()


def test_profile_has_json_and_findings_with_keywords():
    frame = pd.DataFrame(generate_sales(1, 200))
    frame.loc[frame["quantity"] > 8, "weight"] = None
    profile = cellfill.profile(frame)
    assert [column["name"] for column in json.loads(profile.to_json())["profile"]] == list(frame)
    assert '`columns="weight"`' in profile.fillable.findings[0]


def test_module_exits_with_3(frame, config):
    frame.to_csv("in.csv", index=False)
    command = [sys.executable, "-m", "cellfill", "fill", "in.csv", "--config", config]
    process = subprocess.run(command, capture_output=True)
    assert (process.returncode, process.stdout) == (3, b"")
