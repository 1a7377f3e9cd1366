"""The configuration file's general keys and errors, `profile --write-config`, and the help."""

import json
import os
import re
import tomllib
from pathlib import Path

import pytest
from support import fill_rows, format_csv, generate_orders, mask_cells, run_cellfill

COMMANDS = ["fill", "profile", "evaluate", "fit", "apply"]


@pytest.fixture
def rows(rng):
    rows = generate_orders(rng, 80)
    mask_cells(rows, "city", [3, 9])
    mask_cells(rows, "total", [4, 10])
    Path("in.csv").write_text(format_csv(rows))
    return rows


def run_with_config(text, *arguments, command="fill", **options):
    Path("policy.toml").write_text(text)
    return run_cellfill(command, "in.csv", "--config", "policy.toml", *arguments, **options)


def test_every_long_option_is_a_key(rows):
    help_text = "".join(run_cellfill(command, "--help").stdout for command in COMMANDS)
    keys = set(re.findall(r"--([a-z][a-z-]+)", help_text)) - {"help", "config"}
    assert len(keys) > 40
    for key in keys:
        message = run_with_config(f"{key} = [[]]", status=2).stderr
        assert f"policy.toml, line 1: {key} is " in message


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("column = 'city'\nmark-filled = true", "--column city --mark-filled"),
        ("ignore = ['phone', 'west']", "--ignore phone --ignore west"),
        ("sources = ['models']\nseed = 3\nthreads = 1", "--sources models --seed 3"),
        ("sources = 'models,patterns'", "--sources models,patterns"),
        ("missing = 'Boston'\nnot_missing = 'city=x'", "--missing Boston"),
        ("type = 'total=text'", "--type total=text"),
        ("bounds = ['total=0:1']", "--bounds total=0:1"),
        ("no_header = true", "--no-header"),
        ("header = false", "--no-header"),
        ("imputations = 2", "--imputations 2"),
        ("quiet = true", "--quiet"),
        ("llm = 'hf:a/b'\ndry_run = true\nmethod = 'ldi'\nexamples = 2\nrandom_rows = true",
         "--llm hf:a/b --dry-run --method ldi --examples 2 --random-rows"),
    ],
)  # fmt: skip
def test_key_equals_its_flag(rows, text, flags):
    def get_streams(process):
        return process.stdout, process.stderr

    expected = get_streams(run_cellfill("fill", "in.csv", *flags.split()))
    assert get_streams(run_with_config(text)) == expected
    assert get_streams(run_cellfill("fill", "in.csv")) != expected


def test_keys_of_evaluate(rows):
    text = "json = true\nrate = [0.1, 0.3]\nmechanism = 'mar'\nrepeats = 2\ncolumn = 'city'"
    flags = ["--json", "--rate=0.1,0.3", "--mechanism=mar", "--repeats=2", "--column=city"]
    expected = json.loads(run_cellfill("evaluate", "in.csv", *flags).stdout)
    assert json.loads(run_with_config(text, command="evaluate").stdout) == expected


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("column = 'city'", "--column total"),
        ("min_confidence = 1.0", "--min-confidence 0.1"),
        ("exact_only = true", "--fill-all"),
        ("fill_all = true", "--exact-only"),
        ("order_by = 'day'", "--no-order"),
        ("no_order = true", "--order-by day"),
        ("header = false", "--header"),
        ("not_missing = 'Boston'", "--missing Boston"),
        ("output = 'out.csv'", "-o -"),
        ("[columns.total]\nbounds = [0, 1]", "--bounds total=0:"),
    ],
)
def test_flag_overrides_the_file(rows, text, flags):
    expected = run_cellfill("fill", "in.csv", *flags.split()).stdout
    assert run_with_config(text, *flags.split()).stdout == expected
    assert run_cellfill("fill", *flags.split(), "--config=policy.toml", "in.csv").stdout == expected


def test_paths_are_relative_to_the_file(rows):
    os.mkdir("job")
    Path("job/lake.csv").write_text(format_csv(rows))
    Path("job/d.jsonl").write_text('{"row": 3, "column": "city", "action": "reject"}\n')
    Path("job/p.toml").write_text(
        "output = 'out.csv'\nevidence = 'e.jsonl'\nreport = 'r.html'\n"
        "lake = 'lake.csv'\ndecisions = 'd.jsonl'"
    )
    run_cellfill("fill", "in.csv", "--config", "job/p.toml")
    assert {"out.csv", "e.jsonl", "r.html"} < set(os.listdir("job"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("min_confidense = 0.9", 'Did you mean "min_confidence"?'),
        ("min_confidence = 90", "is 90, but must be a number from 0 to 1"),
        ("min_confidence = nan", "from 0 to 1"),
        ("fill_all = 'yes'", "true or false"),
        ("fill_all = true\nfill-all = true", "set twice"),
        ("threads = -1", "at least 0"),
        ("sources = 'magic'", "among rules"),
        ("encoding = 'klingon'", "no encoding"),
        ("column = 'citty'", 'Did you mean "city"?'),
        ("ignore = 'citty'", 'no column "citty"'),
        ("group_by = 'citty'", 'no column "citty"'),
        ("order_by = 'citty'", 'no column "citty"'),
        ("missing = 'citty=x'", 'no column "citty"'),
        ("tolerance = 'citty=1'", 'no column "citty"'),
        ("columns = ['city']", "[columns.NAME]"),
        ("method = median", "not valid TOML"),
        ("[columns.größe]", "not valid TOML"),
        ("[columns.город]", "not valid TOML"),
        ("[=]", "not valid TOML"),
        ("a = [}", "not valid TOML"),
        ("[columns.citty]", 'Did you mean "city"?'),
        ("[columns.city]\nfil = 'never'", 'Did you mean "fill"?'),
        ("[columns.city]\nfill = 'sometimes'", "one of auto, never, exact, all"),
        ("[columns.city]\nmethod = 'mean'", "one of constant"),
        ("[columns.city]\nmethod = 'median'", "needs numbers or dates"),
        ("[columns.city]\nmethod = 'constant'", "value"),
        ("[columns.city]\nfill = 'never'\nmethod = 'mode'", "fill is never"),
        ("[columns.total]\nmethod = 'constant'\nvalue = 'none'", "not a value of type"),
        ("[columns.city]\ntype = 'colour'", 'no type "colour"'),
        ("[columns.city]\ntype = 'number'", "is not a number"),
        ("[columns.city]\nbounds = [0, 1]", "requires numbers"),
        ("[columns.total]\nbounds = [5, 1]", "not a valid range"),
        ("[columns.total]\nbounds = [5]", "[LOW, HIGH]"),
        ("[columns.total]\ntolerance = -1", "not a valid tolerance"),
        ("[columns.city]\ntolerance = 1", "does not apply"),
        ("[columns.total]\naliases = { a = 'b' }", "aliases apply to text"),
        ("[columns.city]\naliases = 'LV'", "a table"),
        ("[columns.city]\nlake_column = 'town'", "needs a lake"),
        ("lake = 'in.csv'\n[columns.city]\non = 'fone'", 'no column "fone"'),
    ],
)
def test_error_cites_its_line_and_writes_nothing(rows, text, expected):
    outputs = ["-o", "out.csv", "--evidence", "e.jsonl", "--report", "r.html"]
    message = run_with_config(f"# A comment.\n{text}\n", *outputs, status=2).stderr
    assert f"policy.toml, line {2 + text.count('\n')}: " in message
    assert expected in message
    assert sorted(os.listdir()) == ["in.csv", "policy.toml"]


def test_apply_rejects_an_unknown_column(rows):
    run_cellfill("fit", "in.csv", "-o", "saved.model")
    Path("policy.toml").write_text("\n[columns.citty]\nfill = 'never'")
    process = run_cellfill("apply", "saved.model", "in.csv", "--config", "policy.toml", status=2)
    assert "policy.toml, line 2: " in process.stderr


def test_outputs_do_not_replace_inputs(rows):
    run_with_config("seed = 1", "--evidence", "policy.toml", status=2)
    run_with_config("seed = 1", "--write-config", "policy.toml", command="profile", status=2)
    run_cellfill("profile", "in.csv", "--write-config", "in.csv", status=2)
    assert Path("policy.toml").read_text() == "seed = 1"
    assert Path("in.csv").read_text() == format_csv(rows)


def test_written_config_changes_no_fill_and_keeps_names_as_text(rows):
    names = ['a"]\nfill_all = true\n#', "b\\n.c", "größe\t'x'\x7f", "d=\u2028e"]
    for index, row in enumerate(rows):
        row |= {name: "" if index % 7 == 0 else f"x\nseed = {index % 3}\x01" for name in names}
    expected = fill_rows(rows)
    run_cellfill("profile", "in.csv", "--write-config", "policy.toml")
    text = Path("policy.toml").read_text()
    assert tomllib.loads(text) == {"columns": {name: {} for name in rows[0]}}
    assert "# 2 would be filled by rules." in text
    assert fill_rows(rows, "--config", "policy.toml") == expected
    # The suggested settings are valid too.
    run_with_config(re.sub(r"(?m)^# (\w+ = )", r"\1", text))


@pytest.mark.parametrize("command", ["", *COMMANDS, "explain", "lake"])
def test_help_opens_with_examples(command):
    lines = run_cellfill(*command.split(), "--help").stdout.splitlines()
    assert lines[2] == "Examples:"
    assert any(line.startswith(f"  cellfill {command}") for line in lines[3:5])
    assert not any("{" in line or len(line) > 100 for line in lines)


def test_help_lists_the_flags_of_the_papers_last():
    general, papers = run_cellfill("fill", "--help").stdout.split("Reproducing the papers:")
    for flag in ["--ldi-p", "--examples", "--random-rows", "--coverage"]:
        assert flag in papers and flag not in general
