"""The fit and apply commands."""

import csv
import io
import json
from pathlib import Path

import pytest
from mock_llm_server import MockLlmServer
from support import (
    copy_with_nulls,
    format_csv,
    generate_orders,
    generate_word,
    mask_cells,
    run_cellfill,
)


def apply_model(rows, *options, model="model"):
    return list(
        csv.DictReader(
            io.StringIO(run_cellfill("apply", model, "-", *options, input=format_csv(rows)).stdout)
        )
    )


@pytest.fixture
def training_rows(rng):
    rows = generate_orders(rng)
    Path("in.csv").write_text(format_csv(rows))
    run_cellfill("fit", "in.csv", "-o", "model")
    return rows


def test_apply_accepts_reordered_columns_unseen_values_and_new_missing_cells(training_rows):
    row = dict(reversed(training_rows[0].items())) | {"extra": "x", "name": "Never Seen"}
    assert apply_model([row | {"city": "", "total": ""}]) == apply_model([row])
    assert apply_model([row | {"city": "Oslo", "due": ""}])[0]["due"] == str(row["due"])


def test_apply_accepts_different_date_and_number_formats(training_rows):
    rows = [
        row | {name: f"{row[name]:%d.%m.%Y}" for name in ("day", "due")} for row in training_rows
    ]
    rows = [
        row | {name: f"{row[name]:.2f}".replace(".", ",") for name in ("price", "total")}
        for row in rows
    ]
    assert apply_model(copy_with_nulls(rows)) == apply_model(rows)


def test_absent_column_is_reported_and_can_be_ignored(training_rows):
    row = {name: value for name, value in training_rows[0].items() if name != "phone"}
    assert (
        'no column "phone"'
        in run_cellfill("apply", "model", "-", input=format_csv([row]), status=1).stderr
    )
    assert apply_model([row | {"qty": ""}], "--ignore", "phone")[0]["qty"] == str(row["qty"])


def test_fit_summary_lists_retained_columns(training_rows):
    summary = run_cellfill(
        "fit",
        "in.csv",
        "-o",
        "model",
        "--ignore",
        "name",
        "--column",
        "city",
        "--sources",
        "patterns",
    ).stderr
    assert "to fill: city." in summary
    assert "phone" in summary.split("stores values of:")[1]
    assert "name" not in summary


def test_truncated_corrupt_or_newer_model_is_rejected(training_rows):
    valid_bytes = Path("model").read_bytes()
    flipped = valid_bytes[:900] + bytes([valid_bytes[900] ^ 1]) + valid_bytes[901:]
    for content, message in [
        *(
            (corrupt_bytes, "truncated or corrupt")
            for corrupt_bytes in (valid_bytes[:9], valid_bytes[:-1], flipped)
        ),
        (valid_bytes.replace(b"model 2", b"model 3", 1), "newer cellfill"),
        (b"a,b", "not a model"),
    ]:
        Path("bad").write_bytes(content)
        assert message in run_cellfill("apply", "bad", "in.csv", status=1).stderr
    run_cellfill("fit", "in.csv", "-o", "in.csv", status=2)


def test_apply_sends_llm_requests_only_with_llm_option(rng):
    capitals = {generate_word(rng): generate_word(rng) for _ in range(40)}
    rows = [{"land": country, "seat": seat} for country, seat in capitals.items()]
    expected = mask_cells(rows, "seat", range(8))
    with MockLlmServer(lambda r: next(b for a, b in capitals.items() if a in r["question"])) as llm:
        run_cellfill(
            "fit", "-", "-o", "model", "--column", "seat", *llm.options, input=format_csv(rows)
        )
        request_count = len(llm.requests)
        assert apply_model(rows)[0]["seat"] == ""
        assert len(llm.requests) == request_count
        assert apply_model(rows, *llm.options)[0]["seat"] == expected[0]


def test_key_absent_from_json_lines_is_a_missing_cell(training_rows):
    Path("one.jsonl").write_text(json.dumps({"price": 2.5, "qty": 3}))
    run_cellfill("apply", "model", "one.jsonl", "-o", "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text())["total"] == 7.5
