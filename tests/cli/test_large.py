"""Tables with more rows than the training sample, or wide enough for feature screening."""

import csv
import json
from pathlib import Path

from support import fill_rows, format_csv, mask_cells, run_cellfill


def test_keys_and_rare_values_outside_the_sample_still_fill(rng):
    parts = [(f"P{rng.randrange(10**9)}", f"shelf {rng.randrange(10**6)}") for _ in range(120000)]
    lines = [f"{part},{shelf}" for part, shelf in parts for _ in range(2)]
    rng.shuffle(lines)
    masked = [line.split(",")[0] + "," if i % 2000 == 0 else line for i, line in enumerate(lines)]
    outputs = [
        run_cellfill(
            "fill",
            "-",
            "--sources",
            "rules",
            "--threads",
            n,
            input="part,shelf\n" + "\n".join(masked),
        ).stdout
        for n in (1, 2)
    ]
    assert outputs[0] == outputs[1]
    assert outputs[0].splitlines()[1:] == lines


def test_wide_table_uses_predictive_column_and_skips_noise(rng):
    rows = [{f"c{i}": rng.randrange(1000) for i in range(300)} for _ in range(300)]
    for row in rows:
        row["c280"] = 3 * row["c7"] + rng.randrange(20)
    expected = mask_cells(rows, "c280", range(20))
    mask_cells(rows, "c150", range(20, 40))
    result = fill_rows(rows)
    assert all(
        abs(int(result.rows[i]["c280"]) - int(expected_value)) < 60
        for i, expected_value in expected.items()
    )
    assert set(result.get_cells("c150", range(20, 40)).values()) == {""}
    assert format_csv(result.rows[40:]) == format_csv(rows[40:])


def test_skipping_stages_that_cannot_fill_changes_no_fill_or_reason(rng):
    """`site` gives `gate` only 1 chance in 8, and nothing predicts `noise`."""
    rows = []
    for _ in range(34000):
        site = rng.randrange(6)
        rows.append(
            {
                "site": f"site {site}",
                "gate": f"gate {8 * site + rng.randrange(8)}",
                "noise": f"{rng.gauss(50, 10):.1f}",
            }
        )
    mask_cells(rows, "gate", rng.sample(range(len(rows)), 300))
    mask_cells(rows, "noise", rng.sample(range(len(rows)), 300))
    Path("in.csv").write_text(format_csv(rows))
    command = ["fill", "in.csv", "--no-order", "--summary", "summary.json"]

    def run_fill(*flags):
        output = run_cellfill(*command, *flags).stdout
        return output, json.loads(Path("summary.json").read_text())["columns"]

    output, columns = run_fill()
    assert output == format_csv(rows)
    assert run_fill("--evidence", "evidence.jsonl") == (output, columns)
    gaps = [json.loads(line) for line in Path("evidence.jsonl").read_text().splitlines()]
    guesses = [gap for gap in gaps if gap["column"] == "gate" and gap.get("best_guess")]
    assert len(guesses) > 280
    assert {gap["reason"] for gap in guesses} == {"more likely wrong than right"}

    for row in csv.DictReader(run_fill("--fill-all")[0].splitlines()):
        assert int(row["gate"].split()[1]) // 8 == int(row["site"].split()[1])
        assert row["noise"]
