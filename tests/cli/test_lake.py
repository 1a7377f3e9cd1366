"""Building lakes, and looking up missing cells in them."""

import gzip
import io
import json
import resource
import tarfile
import zipfile
from pathlib import Path

import openpyxl
import pytest
from support import fill_rows, format_csv, generate_word, mask_cells, run_cellfill


@pytest.fixture
def peaks(rng):
    Path("lake").mkdir()
    return [
        {"peak": generate_word(rng), "range": generate_word(rng), "height": rng.randint(900, 8000)}
        for _ in range(40)
    ]


def create_html(rows):
    head = "".join(f"<th>{name}</th>" for name in rows[0])
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row.values()) for row in rows)
    return f"<title>Peaks</title><table><tr>{head}</tr>{body}</table>"


def create_web_json(rows):
    columns = [[name, *(str(row[name]) for row in rows)] for name in rows[0]]
    return json.dumps({"relation": columns, "url": "http://example.org/peaks"})


def create_warc(rows):
    page = create_html(rows).encode()
    body = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n"
    body += b"%x\r\n%s\r\n0\r\n\r\n" % (len(page), page)
    head = "WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: http://example.org/\r\n"
    head += f"Content-Type: application/http\r\nContent-Length: {len(body)}\r\n\r\n"
    return gzip.compress(head.encode() + body + b"\r\n\r\n")


def create_nested_archive(rows):
    inner, outer = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(inner, "w") as archive:
        archive.writestr("peaks.csv", format_csv(rows))
    with tarfile.open(fileobj=outer, mode="w:gz") as archive:
        entry = tarfile.TarInfo("inner.zip")
        entry.size = inner.tell()
        archive.addfile(entry, io.BytesIO(inner.getvalue()))
    return outer.getvalue()


def create_workbook(rows):
    book, output = openpyxl.Workbook(), io.BytesIO()
    for line in (
        ["Staff"],
        ["who", "age"],
        ["Ann", 30],
        [],
        ["Peaks"],
        [],
        ["peak", "Facts"],
        [None, "range", "height"],
    ):
        book.active.append(line)
    book.active.merge_cells("B7:C7")
    for line in (*(list(row.values()) for row in rows), [], ["Source: a survey"]):
        book.active.append(line)
    book.save(output)
    return output.getvalue()


def create_html_with_spans(rows):
    body = "".join(
        f"<tr><th rowspan=2>{r['peak']}<sup>a</sup>"
        f'<td><span style="display: none">0</span>{r["range"]}[1]'
        f"<td>{r['height']:,}&nbsp;m<tr><td colspan=2></tr>"
        for r in rows
    )
    head = "<tr><th rowspan=2>Pic<th colspan=2>Données<tr><th>Massif<th>Hauteur"
    page = f"<meta charset=iso-8859-1><table><tr><td><table>{head}{body}</table></table>"
    return page.encode("latin-1")


def create_infoboxes(rows):
    return "".join(
        f"<table><tr><th colspan=2>{r['peak']}<tr><th>Range<td>{r['range']}"
        f"<tr><th>Height<td>{r['height']} m"
        f"<tr><th>First ascent<td>In a summer long ago<tr><th>Route<td>North ridge</table>"
        for r in rows
    )


def create_transposed_csv(rows):
    return "\n".join(",".join([name, *(str(row[name]) for row in rows)]) for name in rows[0])


DOCUMENTS = {
    "a.csv": format_csv,
    "across.csv": create_transposed_csv,
    "a.html": create_html,
    "tangled.html": create_html_with_spans,
    "infoboxes.html": create_infoboxes,
    "a.json": create_web_json,
    "a.jsonl.gz": lambda rows: gzip.compress(
        f"{create_web_json(rows[:20])}\n{create_web_json(rows[20:])}\n".encode()
    ),
    "a.warc.gz": create_warc,
    "a.tar.gz": create_nested_archive,
    "a.xlsx": create_workbook,
}


def write_lake_file(name, content):
    Path("lake", name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.mark.parametrize("name", DOCUMENTS)
def test_missing_cells_are_found_and_cited_in_each_document_format(peaks, name):
    write_lake_file(name, DOCUMENTS[name](peaks))
    ranges, heights = mask_cells(peaks, "range", [1, 25]), mask_cells(peaks, "height", [2, 30])
    output = fill_rows(peaks, "--lake", "lake")
    assert (output.get_cells("range", ranges), output.get_cells("height", heights)) == (
        ranges,
        heights,
    )
    assert "example.org" in output.get_evidence_text(
        1, "range"
    ) or name in output.get_evidence_text(1, "range")


def test_scale_is_learned_and_contradicting_table_is_ignored(peaks, rng):
    correct_rows = [
        {"Berg": r["peak"].upper(), "Höhe (km)": f"{r['height'] / 1000:.3f}".replace(".", ",")}
        for r in peaks
    ]
    write_lake_file("right.csv", format_csv(correct_rows[1:], delimiter=";"))
    write_lake_file(
        "decoy.csv",
        format_csv([{"peak": r["peak"], "height": rng.randint(900, 8000)} for r in peaks]),
    )
    expected = mask_cells(peaks, "height", range(4))
    assert fill_rows(peaks, "--lake", "lake").get_cells("height", expected) == {**expected, 0: ""}


def test_approximate_match_is_a_marked_estimate_outside_the_observed_range(peaks, rng):
    write_lake_file(
        "old.csv",
        format_csv(
            [
                {"peak": r["peak"], "height": round(r["height"] * rng.gauss(0.9, 0.02))}
                for r in peaks
            ]
        ),
    )
    expected = mask_cells(peaks, "height", sorted(range(40), key=lambda i: -peaks[i]["height"])[:8])
    output = fill_rows(peaks, "--lake", "lake")
    assert all(abs(int(output.rows[i]["height"]) / int(expected[i]) - 1) < 0.1 for i in expected)
    assert "an estimate" in output.get_evidence_text(next(iter(expected)), "height")


def test_blank_and_ambiguous_keys_match_nothing_and_formulas_stay_text(peaks):
    duplicate = {**peaks[1], "range": "Other"}
    write_lake_file(
        "a.csv",
        format_csv(
            [
                {**peaks[0], "peak": ""},
                duplicate,
                peaks[1],
                {**peaks[2], "range": "=1+2"},
                *peaks[3:],
            ]
        ),
    )
    peaks[0]["peak"] = ""
    mask_cells(peaks, "range", range(3))
    assert fill_rows(peaks, "--lake", "lake").get_cells("range", range(3)) == {
        0: "",
        1: "",
        2: "'=1+2",
    }


def test_composite_key_and_fuzzy_name_match(peaks, rng):
    rows = [
        {"peak": r["peak"] + " Horn", "year": y, "visits": rng.randint(1, 9999)}
        for r in peaks
        for y in (2020, 2021)
    ]
    write_lake_file("a.csv", format_csv(rows))
    rng.shuffle(rows)
    expected = mask_cells(rows, "visits", range(5))
    for row in [row for row in rows if row["peak"] == rows[0]["peak"]]:
        row["peak"] += "s"
    assert fill_rows(rows, "--lake", "lake").get_cells("visits", expected) == expected


def test_new_column_is_untested_and_respects_trust_scores(peaks):
    write_lake_file("a.json", create_web_json(peaks))
    names = [{"peak": row["peak"]} for row in peaks]
    output = fill_rows(names, "--lake", "lake", "--column", "range")
    assert [row["range"] for row in output.rows] == [row["range"] for row in peaks]
    assert "untested" in output.get_evidence_text(0, "range")
    Path("trust.txt").write_text("example.org 0\n")
    assert (
        fill_rows(names, "--lake", "lake", "--column", "range", "--trust", "trust.txt").rows[0][
            "range"
        ]
        == ""
    )


def test_hybrid_uses_top_table_and_falls_back_to_model(peaks, rng):
    for row in peaks:
        row["base"] = row["height"] // 2 + rng.randint(0, 300)
    write_lake_file("a.csv", format_csv(peaks[2:]))
    expected = mask_cells(peaks, "height", range(6))
    output = fill_rows(peaks, "--lake", "lake", "--method", "hybrid")
    assert "used both" in output.summary
    assert output.rows[5]["height"] == expected[5]
    assert abs(int(output.rows[0]["height"]) - int(expected[0])) < 600
    assert (
        "used the model"
        in fill_rows(peaks, "--lake", "lake", "--method", "hybrid", "--coverage", 0.9).summary
    )


def test_lake_build_add_search_and_show(peaks):
    write_lake_file("a.csv", format_csv(peaks))
    write_lake_file("broken.xlsx", "not a workbook")
    write_lake_file("deep.html", "<table><tr><td>" * 100)
    write_lake_file("cut.csv.gz", gzip.compress(format_csv(peaks).encode())[:100])
    summary = run_cellfill("lake", "build", "lake", "-o", "built").stderr
    assert all(text in summary for text in ("1 table", "broken.xlsx", "deep.html", "cut.csv.gz"))
    Path("more.csv").write_text("river,length\nNile,6650\n")
    run_cellfill("lake", "add", "built", "more.csv")
    assert run_cellfill("lake", "info", "built").stdout.startswith("2 tables in 2 shards")
    assert run_cellfill("lake", "search", "built", "the nile").stdout.startswith("1 ")
    assert run_cellfill("lake", "show", "built", 0).stdout == format_csv(peaks)
    assert (
        "empty directory"
        in run_cellfill("lake", "build", "more.csv", "-o", "lake", status=1).stderr
    )


def test_failed_build_preserves_the_previous_lake(peaks):
    write_lake_file("a.csv", format_csv(peaks))
    run_cellfill("lake", "build", "lake", "-o", "built")
    before = {path: path.read_bytes() for path in Path("built").iterdir()}
    write_lake_file("b.html", create_html(peaks))
    run_cellfill(
        "lake",
        "build",
        "lake",
        "-o",
        "built",
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert {path: path.read_bytes() for path in Path("built").iterdir()} == before
    shard = next(Path("built").glob("*.cfshard"))
    shard.write_bytes(before[shard][:-9])
    assert "corrupt" in run_cellfill("lake", "info", "built", status=1).stderr


def test_low_variance_column_is_not_an_approximate_match(peaks, rng):
    rows = [
        {"peak": generate_word(rng), "height": round(10 ** rng.uniform(1, 4))} for _ in range(300)
    ]
    high = sorted(range(300), key=lambda index: -rows[index]["height"])[:40]
    write_lake_file(
        "a.csv",
        format_csv([{"peak": rows[i]["peak"], "climbed": rng.randint(1900, 1999)} for i in high]),
    )
    mask_cells(rows, "height", high[::8])
    assert set(
        fill_rows(rows, "--lake", "lake", "--sources", "lookup")
        .get_cells("height", high[::8])
        .values()
    ) == {""}


def test_first_row_with_a_decimal_comma_is_no_header(peaks):
    book = openpyxl.Workbook()
    for line in (["peak", "km"], ["Ama", "6,81"], ["Bel", "4"], ["Cho", "8,2"]):
        book.active.append(line)
    book.save("lake/a.xlsx")
    assert run_cellfill("lake", "show", "lake", 0).stdout.startswith("peak,km\nAma,")


def test_exact_key_outranks_a_fuzzy_match_in_another_table(peaks):
    for row in peaks:
        row |= {"peak": row["peak"] + " Horn", "side": "north" if row["height"] % 2 else "south"}
    write_lake_file(
        "a.csv",
        format_csv([{**peaks[0], "peak": peaks[0]["peak"] + "s", "range": "Other"}, *peaks[10:]]),
    )
    write_lake_file("b.csv", format_csv(peaks[:10]))
    expected = mask_cells(peaks, "range", [0])
    assert fill_rows(peaks, "--lake", "lake").get_cells("range", expected) == expected


def test_plain_json_lines_are_a_table_and_an_empty_build_keeps_the_lake(peaks):
    write_lake_file("a.jsonl", "".join(json.dumps(row) + "\n" for row in peaks))
    Path("notes.txt").write_text("no table")
    run_cellfill("lake", "build", "lake", "-o", "built")
    assert (
        "is unchanged" in run_cellfill("lake", "build", "notes.txt", "-o", "built", status=1).stderr
    )
    assert run_cellfill("lake", "show", "built", 0).stdout == format_csv(peaks)


def test_lookup_values_that_do_not_beat_the_median_are_not_a_feature(peaks, rng):
    rows = []
    for _ in range(600):
        wind = rng.gauss(0, 1) ** 3
        snow = round(500 + 10 * wind + rng.gauss(0, 3))
        rows.append(
            {"peak": generate_word(rng) + generate_word(rng), "wind": round(wind, 2), "snow": snow}
        )
    typical_rows = [row for row in rows if abs(row["snow"] - 500) < 4]
    write_lake_file(
        "a.csv",
        format_csv([{"peak": row["peak"], "snow": rng.randint(499, 501)} for row in typical_rows]),
    )
    expected = mask_cells(rows, "snow", range(0, 600, 10))
    output = fill_rows(rows, "--lake", "lake", "--fill-all")
    assert not any(
        "another source's estimate" in output.get_evidence_text(row, "snow") for row in expected
    )
