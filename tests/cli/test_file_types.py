"""Compressed files, comment lines, R tables, JSON arrays, and unsupported formats."""

import bz2
import gzip
import io
import json
import lzma
import random
import tarfile
import zipfile
from compression import zstd
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import generate_word, run_cellfill


def compress_zip(data, names=("table.csv",)):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return buffer.getvalue()


def decompress_zip(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    (name,) = archive.namelist()
    return archive.read(name)


def compress_zstd(data):
    return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})


CODECS = {
    "gz": (gzip.compress, gzip.decompress),
    "zst": (compress_zstd, zstd.decompress),
    "bz2": (bz2.compress, bz2.decompress),
    "xz": (lzma.compress, lzma.decompress),
    "zip": (compress_zip, decompress_zip),
}


def generate_rows(seed):
    """Returns rows of an id, a key and a value that the key determines."""
    rng = random.Random(seed)
    pairs = [(generate_word(rng), generate_word(rng)) for _ in range(rng.randint(2, 5))]
    return [(str(rng.randrange(10**6)), *rng.choice(pairs)) for _ in range(rng.randint(60, 300))]


def format_lines(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def generate_csv_pair(seed):
    """Returns a table whose last cell is missing, and the complete table."""
    rows = generate_rows(seed)
    expected = "id,key,value\n" + format_lines(rows)
    return expected.removesuffix(rows[-1][2] + "\n") + "\n", expected


@pytest.mark.parametrize("suffix", CODECS)
def test_compressed_input_and_output_round_trip(suffix):
    compress, decompress = CODECS[suffix]
    masked, expected = generate_csv_pair(suffix)
    Path(f"in.csv.{suffix}").write_bytes(compress(masked.encode()))
    for name in (f"out.csv.{suffix}", f"ÖUT.CSV.{suffix.upper()}"):
        run_cellfill("fill", f"in.csv.{suffix}", "-o", name)
        assert decompress(Path(name).read_bytes()).decode() == expected
    with Path(name).open("rb") as stream:
        run_cellfill("fill", "-", "-o", f"out.parquet.{suffix}", stdin=stream)
    parquet = decompress(Path(f"out.parquet.{suffix}").read_bytes())
    assert pq.read_table(pa.BufferReader(parquet)).column_names == ["id", "key", "value"]
    assert run_cellfill("fill", f"out.parquet.{suffix}").stdout == expected


@pytest.mark.parametrize("suffix", ["gz", "zst", "bz2", "xz"])
def test_concatenated_streams_are_read_to_the_end(suffix):
    compress = CODECS[suffix][0]
    masked, expected = generate_csv_pair(1)
    Path("in").write_bytes(compress(masked[:500].encode()) + compress(masked[500:].encode()))
    assert run_cellfill("fill", "in").stdout == expected


@pytest.mark.parametrize("suffix", CODECS)
def test_truncated_or_corrupt_compressed_input_is_refused(suffix):
    data = CODECS[suffix][0](generate_csv_pair(2)[0].encode())
    middle = len(data) // 2
    flipped = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
    for content in (data[:middle], flipped):
        Path("in").write_bytes(content)
        assert "corrupt, truncated" in run_cellfill("fill", "in", status=1).stderr


def test_compression_ratio_limit_applies_to_a_pipe():
    data = gzip.compress(b"1,2\n" * (1 << 22)) * 64
    result = run_cellfill("fill", "-", input=data.decode("latin-1"), encoding="latin-1", status=1)
    assert "500 times its size" in result.stderr


def test_unsupported_formats_are_named():
    table = pa.table({"a": [1]})
    with pa.ipc.new_file("feather", table.schema) as writer:
        writer.write(table)
    with tarfile.open("tar", "w:gz") as archive:
        archive.add("feather")
    Path("zip").write_bytes(compress_zip(b"a\n1\n", ["a.csv", "b.csv"]))
    expected = {"feather": "Feather", "tar": "tar archive", "zip": "2 files"}
    for name, message in expected.items():
        assert message in run_cellfill("fill", name, status=1).stderr


@pytest.mark.parametrize("name", ["out.parqet", "out.db", "out.csv.lz4", "out.tar.gz", "out.json"])
def test_unknown_output_extension_is_refused(name):
    assert (
        "names no format"
        in run_cellfill("fill", "-", "-o", name, input="a,b\n1,2\n", status=2).stderr
    )
    assert not Path(name).exists()


COMMENTS = ["# batch two", "#note", "#made Jan 3, 2024, by me", '# a,"b', "## k=v;w", "#", "# x,,"]


@pytest.mark.parametrize("seed", range(14))
def test_comment_lines_pass_through(seed):
    rng = random.Random(seed)
    comment = COMMENTS[seed % len(COMMENTS)] + "\n"
    preamble = comment * rng.choice([1, 30, 300])
    index = rng.randint(1, 50)

    def add_comments(text):
        lines = text.splitlines(keepends=True)
        return "".join([preamble, *lines[:index], comment, *lines[index:], comment])

    masked, expected = map(add_comments, generate_csv_pair(seed))
    result = run_cellfill("fill", "-", "--fill-all", input=masked)
    assert result.stdout == expected
    assert "1 of 1 gap" in result.stderr


@pytest.mark.parametrize("header", ["#id", "# id", "#", "id"])
@pytest.mark.parametrize("prefix", ["", "#"])
def test_header_and_values_that_start_with_hash_are_data(header, prefix):
    rows = [(prefix + row[0], *row[1:]) for row in generate_rows(3)]
    expected = f"# source\n{header},key,value\n" + format_lines(rows)
    masked = expected.removesuffix("," + rows[-1][2] + "\n") + "\n"
    assert run_cellfill("fill", "-", "--column", "value", input=masked).stdout == expected


@pytest.mark.parametrize("has_row_names", [True, False])
@pytest.mark.parametrize(("delimiter", "quote"), [(" ", '"'), (" ", ""), ("\t", ""), (",", '"')])
def test_r_write_table_round_trips(delimiter, quote, has_row_names):
    def format_table(missing_index):
        lines = [[quote + name + quote for name in ("key", "size", "count")]]
        for index, (count, key, value) in enumerate(generate_rows(4)):
            size = "NA" if index == missing_index else str(sum(value.encode()))
            label = key + (' \\"a, b\\"' if quote and delimiter == " " else "")
            row_name = [f"{quote}{index + 1}{quote}"] if has_row_names else []
            lines.append([*row_name, quote + label + quote, size, count])
        return format_lines(lines, delimiter)

    Path("in.txt").write_text(format_table(9))
    assert run_cellfill("fill", "in.txt").stdout == format_table(None)
    run_cellfill("fill", "in.txt", "-o", "marked.txt", "--mark-filled")
    run_cellfill("fill", "marked.txt", "-o", "out.jsonl")
    record = json.loads(Path("out.jsonl").read_text().splitlines()[9])
    assert record["size_filled"] is True
    assert record["count"] == int(generate_rows(4)[9][0])


def test_single_column_of_phrases_is_not_split_at_spaces():
    text = "full name\n" + "".join(f"{key} {value}\n" for _, key, value in generate_rows(5))
    run_cellfill("fill", "-", "-o", "out.jsonl", input=text)
    assert list(json.loads(Path("out.jsonl").read_text().splitlines()[0])) == ["full name"]


@pytest.mark.parametrize("indent", [None, 2])
def test_json_array_keeps_its_bytes_and_converts(indent):
    expected = [
        {"note": '],"{\\', "tags": [1, {}], "key": key, "value": value}
        for _, key, value in generate_rows(6)
    ]
    masked = json.dumps([*expected[:-1], expected[-1] | {"value": None}], indent=indent)
    run_cellfill("fill", "-", "-o", "out.json", input=masked)
    assert Path("out.json").read_text() == json.dumps(expected, indent=indent)
    run_cellfill("fill", "-", "-o", "out.jsonl", input=masked)
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == expected


def test_unencodable_fill_skips_only_its_cell():
    Path("known.csv").write_text("key,city\n" + "a,Łódź\nb,Mâcon\n" * 20)
    run_cellfill("fit", "known.csv", "-o", "model")
    Path("in.csv").write_text("key,city\na,\nb,\n")
    result = run_cellfill("apply", "model", "in.csv", "--encoding", "windows-1252", "-o", "out.csv")
    assert Path("out.csv").read_text("cp1252") == "key,city\na,\nb,Mâcon\n"
    assert "cannot hold" in result.stderr


def test_repeated_headers_are_numbered_around_existing_names():
    run_cellfill("fill", "-", "-o", "out.jsonl", input="x,x (3),x,x,x\n1,2,3,4,5\n")
    names = list(json.loads(Path("out.jsonl").read_text()))
    assert names == ["x", "x (3)", "x (2)", "x (4)", "x (5)"]
