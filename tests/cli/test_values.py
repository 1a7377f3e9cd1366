"""Values keep their identity and precision, and ignored columns stay unused."""

import json
import random
from pathlib import Path

import pytest
from support import fill_rows, format_csv, generate_word, mask_cells, run_cellfill


def generate_keyed_rows(rng, values, row_count):
    keys = [generate_word(rng) for _ in values]
    indices = [index % len(values) for index in range(row_count)]
    rng.shuffle(indices)
    return [{"key": keys[index], "value": values[index]} for index in indices]


@pytest.mark.parametrize("row_count", [30, 400])
@pytest.mark.parametrize(
    "values",
    [
        ["2.1", "2.10", "2.2", "2.20"],
        ["Mb", "MB", "mb", "kB"],
        ["x²", "x2", "x3"],
        ["18446744073709551615", "18446744073709551614", "-7"],
        ["-170141183460469231731687303715884105727", "-170141183460469231731687303715884105726"],
        ["0.10000000000000000001", "0.10000000000000000002", "0.5"],
        ["2024-05-01 10:00:00.000000001", "2024-05-01 10:00:00.000000002"],
    ],
    ids=lambda values: values[0],
)
def test_copied_value_keeps_its_exact_text(rng, values, row_count):
    rows = generate_keyed_rows(rng, values, row_count)
    expected = mask_cells(rows, "value", range(0, row_count, 9))
    assert fill_rows(rows).get_cells("value", expected) == expected

    run_cellfill("fit", "in.csv", "-o", "model")
    assert run_cellfill("apply", "model", "in.csv").stdout == run_cellfill("fill", "in.csv").stdout


def test_case_sensitive_key_selects_its_own_value(rng):
    factors = {"mW": "milliwatt", "MW": "megawatt", "kW": "kilowatt"}
    rows = [{"unit": unit, "name": factors[unit]} for unit in rng.choices(list(factors), k=90)]
    expected = mask_cells(rows, "name", range(0, 90, 7))
    assert fill_rows(rows).get_cells("name", expected) == expected


def test_case_variants_are_one_value(rng):
    rows = generate_keyed_rows(rng, ["Oslo", "Bergen", "Bodø"], 300)
    expected = mask_cells(rows, "value", range(0, 300, 10))
    for row in rows:
        row["value"] = rng.choice([str, str, str.upper, str.lower, str])(row["value"])
    result = fill_rows(rows)
    assert result.get_cells("value", expected) == expected
    assert all(result.evidence[index, "value"]["confidence"] > 0.95 for index in expected)


@pytest.mark.parametrize("exponent", [-30, -20, -15, 25])
def test_estimate_keeps_the_column_magnitude(rng, exponent):
    rows = []
    for _ in range(120):
        x = rng.uniform(2, 9)
        rows.append({"x": f"{x:.2f}", "y": f"{x + rng.gauss(0, 0.1):.3f}e{exponent}"})
    expected = mask_cells(rows, "y", range(0, 120, 12))
    for index, actual in fill_rows(rows).get_cells("y", expected).items():
        assert float(actual) == pytest.approx(float(expected[index]), rel=0.25, abs=0)


@pytest.mark.parametrize("extreme", ["1e308", "-1e200", "1e45", "5e-324"])
def test_extreme_value_fails_no_output(rng, extreme):
    rows = [{"x": index, "y": f"{index + rng.random():.2f}"} for index in range(400)]
    rows[5]["y"] = rows[9]["x"] = extreme
    mask_cells(rows, "y", range(0, 400, 20))
    mask_cells(rows, "x", range(1, 400, 20))
    result = fill_rows(rows, "--fill-all", "--report", "report.html")
    assert result.rows[5]["y"] == extreme
    assert not {"inf", "-inf", "nan", "-nan"} & {v for row in result.rows for v in row.values()}


def test_text_late_in_a_long_cell_is_used(rng):
    vocabulary = [generate_word(rng) for _ in range(300)]
    rows = []
    for label in rng.choices(["red", "green", "blue"], k=150):
        text = " ".join(rng.choices(vocabulary, k=600)) + f" marker{label}"
        rows.append({"text": text, "label": label})
    expected = mask_cells(rows, "label", range(0, 150, 10))
    assert fill_rows(rows).compute_accuracy("label", expected) > 0.9

    rows[1]["text"] *= 20
    assert "only the first 65,536 bytes" in fill_rows(rows).summary


@pytest.mark.parametrize("seed", range(3))
def test_sparse_noise_columns_stay_empty(seed):
    rng = random.Random(seed)
    rows = [
        {"group": rng.choice("abcd"), f"field{rng.randrange(150)}": rng.randrange(4)}
        for _ in range(1200)
    ]
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert run_cellfill("fill", "in.jsonl", "-o", "out.jsonl").stderr.startswith("Filled 0 ")


def test_equal_columns_are_copied(rng):
    rows = [dict.fromkeys(map(str, range(200)), rng.randrange(6)) for _ in range(40)]
    expected = mask_cells(rows, "7", range(0, 40, 10))
    assert fill_rows(rows, "--header").get_cells("7", expected) == expected


def test_terminal_output_has_no_control_characters(rng):
    rows = [{"x": x, "y\x1b[2J": f"{x + rng.random():.1f} \x1b]0;t\x07"} for x in range(60)]
    rows[8]["y\x1b[2J"] = "\x1b[1m"
    mask_cells(rows, "y\x1b[2J", [4])
    Path("in.csv").write_text(format_csv(rows))
    for command in (["fill", "-o", "out.csv"], ["profile"], ["evaluate"], ["fit", "-o", "model"]):
        result = run_cellfill(*command, "in.csv")
        assert not {"\x1b", "\x07"} & set(result.stdout + result.stderr), command


@pytest.mark.parametrize("header", ["ssn,ssn,ssn", "SSN,ssn,Ssn"])
def test_ignore_covers_every_column_of_that_name(rng, header):
    lines = [f"country,{header}"]
    for index, country in enumerate(rng.choices(["Peru", "Chad", "Laos"], k=90)):
        lines.append(",".join([country if index % 9 else "", *[f"secret{country}"] * 3]))
    Path("in.csv").write_text("\n".join(lines))
    run_cellfill(
        "fill",
        "in.csv",
        "--ignore",
        "ssn",
        "--evidence",
        "evidence.jsonl",
        "--report",
        "report.html",
    )
    assert "secret" not in Path("evidence.jsonl").read_text() + Path("report.html").read_text()
    assert (
        "ssn" not in run_cellfill("fit", "in.csv", "--ignore", "ssn", "-o", "model").stderr.lower()
    )
