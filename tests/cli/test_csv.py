"""CSV dialects and invalid input."""

import csv
import gzip
import random
import resource
import subprocess
from pathlib import Path

import pytest
from support import PROGRAM, format_csv, generate_restaurants, mask_cells, run_cellfill

DIALECTS = {
    "semicolons": lambda rows: format_csv(rows, delimiter=";").encode(),
    "tabs": lambda rows: format_csv(rows, delimiter="\t").encode(),
    "pipes": lambda rows: format_csv(rows, delimiter="|").encode(),
    "crlf": lambda rows: format_csv(rows, lineterminator="\r\n").encode(),
    "bom": lambda rows: format_csv(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: format_csv(rows, delimiter="\t").encode("utf-16"),
    "quoted": lambda rows: format_csv(rows, quoting=csv.QUOTE_ALL).encode(),
    "sep line": lambda rows: b"sep=;\n" + format_csv(rows, delimiter=";").encode(),
    "title": lambda rows: b"Places to eat,,\n\n" + format_csv(rows).encode(),
    "notes": lambda rows: format_csv(rows).encode() + b"\nSource: our own survey\n",
    "empty rows": lambda rows: format_csv(rows).replace("\n", "\n,,\n", 3).encode(),
    "short rows": lambda rows: format_csv(rows).replace(",\n", "\n").encode(),
    "spaces": lambda rows: format_csv(rows).replace(",", ", ").replace(", \n", ",\n").encode(),
    "repeated header": lambda rows: format_csv(rows).replace("phone", "name", 1).encode(),
    "no last line end": lambda rows: format_csv(rows).encode()[:-1],
}


@pytest.mark.parametrize("name", DIALECTS)
def test_dialect_is_preserved_and_only_missing_cells_change(rng, name):
    rows = generate_restaurants(rng)
    complete = DIALECTS[name](rows)
    mask_cells(rows, "city", [0, 50, 199])
    Path("in.csv").write_bytes(DIALECTS[name](rows))
    run_cellfill("fill", "in.csv", "-o", "out.csv")
    assert Path("out.csv").read_bytes() == complete


def test_gzip_standard_input_and_a_named_encoding(rng):
    rows = generate_restaurants(rng)
    rows[5]["name"] = "Café"
    complete = format_csv(rows).encode("cp1252")
    mask_cells(rows, "city", [3])
    compressed = gzip.compress(format_csv(rows).encode("cp1252"))
    command = [PROGRAM, "fill", "-", "--encoding", "windows-1252"]
    assert subprocess.run(command, input=compressed, capture_output=True).stdout == complete


def test_decimal_commas_and_missing_tokens(rng):
    prices = {"Tee": "3,40", "Brot": "-1,25", "Salz": "10,00"}
    lines = [f"{item};{prices[item]}" for item in list(prices) * 10]
    missing_lines = "Tee;n/a\nBrot;?\nSalz;-\n"
    result = run_cellfill("fill", "-", input="ware;preis\n" + missing_lines + "\n".join(lines))
    assert result.stdout.splitlines()[1:4] == lines[:3]
    assert '"n/a" in preis' in result.stderr


def test_numeric_first_row_is_data_unless_it_is_consecutive_years(rng):
    body = "".join(f"{i * 1.5},{i * 3},{i % 2}\n" for i in range(2, 30))
    assert run_cellfill("fill", "-", input="1.5,?,1\n" + body).stdout.startswith("1.5,3,1\n")
    assert "2020 " in run_cellfill("profile", "-", input="2019,2020,2021\n" + body).stdout
    assert (
        "2020 "
        not in run_cellfill("profile", "-", "--no-header", input="a,2020,c\n").stdout.split("\n")[3]
    )


def test_units_row_trailing_delimiter_and_code_fence_are_not_missing_cells():
    body = "".join(f"{'ab'[i % 2]},{i % 2 + 1}.5,\n" for i in range(30))
    text = f"```\nkind,weight,\n,kg,\n{body},2.5,\n```\n"
    result = run_cellfill("fill", "-", "--fill-all", input=text)
    assert result.stdout == text.replace("\n,2.5", "\nb,2.5")
    assert "Filled 1 of 1 gap" in result.stderr


def test_observed_cells_keep_their_bytes():
    special_values = [
        "a",
        " b ",
        '"c,""d"""',
        '"e\nf"',
        "007",
        "1E5",
        "1.50",
        "é",
        "東京",
        "=1+1",
        '""',
        "",
        "",
    ]
    for seed in range(40):
        rng = random.Random(seed)
        column_count = rng.randint(2, 5)
        cell_values = special_values if seed % 2 else special_values[:-3]
        rows = [["x", *rng.choices(cell_values, k=column_count)] for _ in range(rng.randint(1, 40))]
        text = (
            ",".join("abcdef"[: column_count + 1])
            + "\n"
            + "".join(",".join(r) + "\n" for r in rows)
        )
        result = run_cellfill("fill", "-", "--fill-all", input=text).stdout
        if cell_values is not special_values:
            assert result == text
        for before, after in zip(
            *(csv.reader(t.splitlines(True)) for t in (text, result)), strict=True
        ):
            assert [new if old else "" for old, new in zip(before, after, strict=True)] == before


@pytest.mark.parametrize("text", ["a,b\n", "a\n1\n2\n", "a,b\n1,x\n"])
def test_table_without_missing_cells_is_unchanged(text):
    assert run_cellfill("fill", "-", input=text).stdout == text


@pytest.mark.parametrize(
    ("content", "options", "status", "message"),
    [
        (None, [], 1, "in.csv: cannot be read"),
        (b"", [], 1, "empty"),
        (b'a,b\n1,"x\n2,y\n', [], 1, "in.csv, line 2: the quote"),
        (b"a,b\n1,2\n1,2\n1,2\n3,4,5\n", [], 1, "row 3 (line 5): it has 3 fields"),
        (b"a,b\n1,caf\xe9\n", [], 1, "--encoding"),
        (b"name,city\nx,y\n", ["--column", "citty"], 1, 'Did you mean "city"?'),
        (b"a,b\n1,x\n", ["--type", "b=number"], 1, '"x" is not a number'),
        (b"a,b\n1,x\n", ["--type", "b=nuber"], 2, 'Did you mean "number"?'),
        (b"a,b\n1,x\n", ["--sources", "rule"], 2, 'Did you mean "rules"?'),
        (b"a,b\n1,x\n", ["--evidence", "no/such/file"], 1, "no/such/file"),
    ],
)
def test_invalid_input_error_names_cause_and_preserves_output(content, options, status, message):
    if content is not None:
        Path("in.csv").write_bytes(content)
    Path("out.csv").write_text("earlier")
    assert (
        message in run_cellfill("fill", "in.csv", "-o", "out.csv", *options, status=status).stderr
    )
    assert Path("out.csv").read_text() == "earlier"


def test_in_place_fill_writes_evidence_file(rng):
    rows = generate_restaurants(rng)
    complete = format_csv(rows)
    mask_cells(rows, "city", [3])
    Path("in.csv").write_text(format_csv(rows))
    run_cellfill("fill", "in.csv", "-o", "in.csv")
    assert Path("in.csv").read_text() == complete
    assert '"original":""' in Path("in.csv.evidence.jsonl").read_text()


def test_write_failure_preserves_input(rng):
    rows = generate_restaurants(rng)
    mask_cells(rows, "city", [3])
    Path("in.csv").write_text(format_csv(rows))

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    run_cellfill("fill", "in.csv", "-o", "in.csv", status=1, preexec_fn=limit_file_size)
    assert Path("in.csv").read_text() == format_csv(rows)
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
