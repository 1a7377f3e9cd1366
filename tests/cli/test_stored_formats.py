"""Models, lakes and reply caches that a release wrote, and corrupted models."""

import csv
import json
import os
import random
import shutil
import subprocess
from compression import zstd
from pathlib import Path

import pytest
from mock_llm_server import MockLlmServer
from support import PROGRAM, ROOT, run_cellfill

STORED = ROOT / "tests" / "stored"
ROWS = STORED / "rows.csv"
MODEL_NAMES = sorted(path.stem for path in STORED.glob("*.model"))
LLM_MODEL_NAMES = ["chat-1", "ldi-1"]
REPLY_CACHE_PORT = 18431  # The endpoint URL is part of the cache key.
MUTATION_COUNT = int(os.environ.get("CELLFILL_MUTATION_COUNT", "10"))  # For each model.


def get_answer(request):
    """Returns the query row's `seat` if the prompt has its name, and otherwise its `brand`."""
    with ROWS.open() as stream:
        rows = list(csv.DictReader(stream))
    for row in rows:
        if row["name"] in request["question"]:
            return row["seat"] or row["name"].split()[0]
    return next(row["item"].split()[0] for row in rows if row["item"] in request["question"])


def apply_stored_model(name, *options):
    """Returns the filled CSV text, and writes evidence.jsonl."""
    arguments = [STORED / f"{name}.model", ROWS, "--fill-all", "--evidence", "evidence.jsonl"]
    return run_cellfill("apply", *arguments, *options).stdout


def read_predictions(path):
    """Returns the evidence fields that later versions must reproduce, by row and column."""
    predictions = {}
    for record in map(json.loads, Path(path).read_text().splitlines()):
        interval = record["interval"]
        is_estimate = interval is not None and interval[0] != interval[1]
        is_estimate |= record["source"] in ("hybrid", "mean", "median")
        fields = ["value", "interval", "source"] + ([] if is_estimate else ["confidence"])
        predictions[record["row"], record["column"]] = {field: record[field] for field in fields}
    return predictions


def assert_evidence_matches(name):
    assert read_predictions("evidence.jsonl") == read_predictions(STORED / f"{name}.jsonl")


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_stored_model_reproduces_its_predictions(name):
    assert apply_stored_model(name) == (STORED / f"{name}.csv").read_text()
    assert_evidence_matches(name)


@pytest.mark.parametrize("name", LLM_MODEL_NAMES)
def test_stored_llm_predictor_reproduces_its_predictions(name):
    with MockLlmServer(get_answer) as llm:
        apply_stored_model(name, *llm.options)
    assert len(llm.requests) == 2
    assert_evidence_matches(f"{name}-llm")


def test_stored_reply_cache_is_used_without_requests():
    shutil.copytree(STORED / "cache-1", "stored-cache")
    with MockLlmServer(lambda _: "Uncached", port=REPLY_CACHE_PORT) as llm:
        for name in LLM_MODEL_NAMES:
            apply_stored_model(name, *llm.options, "--llm-cache", "stored-cache")
            assert llm.requests == []
            assert_evidence_matches(f"{name}-llm")


def test_stored_lake_still_opens():
    assert "peaks.csv" in run_cellfill("lake", "search", STORED / "lake-1", "height").stdout
    assert (
        run_cellfill("lake", "show", STORED / "lake-1", 0).stdout
        == (STORED / "peaks.csv").read_text()
    )
    filled = run_cellfill(
        "fill",
        ROWS,
        "--lake",
        STORED / "lake-1",
        "--sources",
        "lookup",
        "--column",
        "height",
    )
    assert "lookup" in filled.stderr


def mutate_payload(rng, payload):
    """Overwrites up to 4 bytes of `payload`, mostly with boundary values."""
    mutated = bytearray(payload)
    for _ in range(rng.randint(1, 4)):
        offset = rng.randrange(len(mutated))
        # Weight arrays are most of a model, so prefer the start of a small 64-bit size or index.
        if rng.random() < 0.7:
            zeros_offset = payload.find(bytes(6), offset)
            offset = max(0, zeros_offset - rng.randint(0, 2))
        neighbors = [(mutated[offset] + step) % 256 for step in (-1, 1)]
        mutated[offset] = rng.choice([0, 0x7F, 0x80, 0xFF, rng.randrange(256), *neighbors])
    return mutated


@pytest.mark.parametrize("name", ["auto-1", "hybrid-1", "ldi-1", "fresh"])
def test_mutated_model_causes_no_crash_or_hang(name):
    path = STORED / f"{name}.model"
    if name == "fresh":
        path = Path("fresh.model")
        run_cellfill("fit", ROWS, "-o", path)
    header, compressed = path.read_bytes().split(b"\n", 1)
    payload = zstd.decompress(compressed)

    def apply_payload(content, *options):
        frame = zstd.compress(content, options={zstd.CompressionParameter.checksum_flag: 1})
        Path("mutated.model").write_bytes(header + b"\n" + frame)
        command = [PROGRAM, "apply", "mutated.model", ROWS, "--fill-all", *options]
        return subprocess.run(command, capture_output=True, timeout=30)

    with MockLlmServer(lambda _: "Benk") as llm:
        options = ["--evidence", "evidence.jsonl", *llm.options]
        assert apply_payload(payload, *options).returncode == 0
        for seed in range(MUTATION_COUNT):
            process = apply_payload(mutate_payload(random.Random(seed), payload), *options)
            assert process.returncode in (0, 1), (seed, process.stderr)
            assert b"Sanitizer" not in process.stderr, seed  # A sanitizer also exits with 1.
