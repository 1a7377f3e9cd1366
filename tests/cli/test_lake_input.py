"""HTTP codings, charsets and web table headers in the files of a lake."""

import gzip
import json
import zlib
from compression import zstd
from pathlib import Path

import pyarrow as pa
import pytest
from support import fill_rows, format_csv, generate_word, mask_cells, run_cellfill


@pytest.fixture
def rows(rng):
    return [
        {"town": generate_word(rng), "mayor": generate_word(rng), "area": rng.randint(10, 9999)}
        for _ in range(900)
    ]


def create_page(rows, head=""):
    header = "".join(f"<th>{name}" for name in rows[0])
    body = "".join("<tr>" + "".join(f"<td>{cell}" for cell in row.values()) for row in rows)
    return f"{head}<table><tr>{header}{body}</table>"


def create_warc_record(body, *headers):
    block = "\r\n".join(["HTTP/1.1 200 OK", "Content-Type: text/html", *headers, "", ""]).encode()
    return (
        "WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: http://example.org/\r\n"
        f"Content-Type: application/http\r\nContent-Length: {len(block + body)}\r\n\r\n"
    ).encode() + (block + body + b"\r\n\r\n")


def build_lake(name, content, *options):
    """Indexes one file, and returns the summary."""
    Path(name).write_bytes(content)
    return run_cellfill("lake", "build", name, "-o", "lake", *options).stderr


def read_first_table(name, content, *options):
    build_lake(name, content, *options)
    return run_cellfill("lake", "show", "lake", 0).stdout


def encode_chunks(body):
    chunks = [body[offset : offset + 700] for offset in range(0, len(body), 700)]
    return b"".join(b"%x;a=b\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])


COMPRESSORS = [
    ("gzip", gzip.compress),
    ("X-Gzip", lambda body: gzip.compress(body[:99]) + gzip.compress(body[99:])),
    ("deflate", zlib.compress),
    ("deflate", lambda body: zlib.compress(body, wbits=-15)),
    ("br", lambda body: pa.compress(body, "brotli", asbytes=True)),
    ("zstd", zstd.compress),
    ("deflate, zstd", lambda body: zstd.compress(zlib.compress(body))),
    ("zstd\r\nContent-Encoding: deflate", lambda body: zlib.compress(zstd.compress(body))),
]


@pytest.mark.parametrize(("coding", "compress"), COMPRESSORS)
def test_warc_content_coding_is_decoded(rows, coding, compress):
    page = create_page(rows).encode()
    for body, *headers in [
        (compress(page), f"Content-Encoding: {coding}"),
        (
            encode_chunks(compress(page)),
            "Transfer-Encoding: chunked",
            f"Content-Encoding: {coding}",
        ),
        (page, f"Content-Encoding: {coding}", "Transfer-Encoding: chunked"),  # Already decoded.
    ]:
        assert read_first_table("a.warc", create_warc_record(body, *headers)) == format_csv(rows)


@pytest.mark.parametrize(("coding", "compress"), COMPRESSORS)
def test_undecodable_warc_record_is_reported_and_skipped(rows, coding, compress):
    page = create_page(rows).encode()
    records = [
        create_warc_record(compress(page)[:-40], f"Content-Encoding: {coding}"),
        create_warc_record(b"\x01\x02", "Content-Encoding: sdch"),
        create_warc_record(page),
    ]
    summary = build_lake("a.warc", b"".join(records))
    assert "1 table" in summary
    assert "corrupt or truncated" in summary
    assert '"sdch", which is unsupported' in summary


def test_page_in_an_unsupported_charset_is_reported(rows):
    rows[0]["town"] = "Iași"
    page = create_page(rows, "<meta charset=iso-8859-16>").encode("iso8859_16")
    assert "ISO-8859-16" in build_lake("a.html", page)


def test_decompression_bomb_is_rejected():
    record = create_warc_record(zstd.compress(b" " * (64 << 20)), "Content-Encoding: zstd")
    assert "exceeds the limit" in build_lake("a.warc", record)


@pytest.mark.parametrize(
    ("labels", "codec", "text"),
    [
        ("gb2312 x-gbk chinese", "gbk", "朱镕基"),
        ("gbk gb18030", "gb18030", "𠮷田"),
        ("euc-kr ks_c_5601-1987", "cp949", "똠방"),
        ("Shift_JIS x-sjis windows-31j", "cp932", "髙橋"),
        ("euc-jp x-euc-jp cseucpkdfmtjapanese", "euc_jp", "東京"),
        ("iso-2022-jp csiso2022jp", "iso2022_jp", "東京"),
        ("big5 x-x-big5 big5-hkscs", "big5hkscs", "深水埗"),
        ("iso-8859-9 latin5 x-cp1254", "cp1254", "Muş…"),
        ("iso-8859-1 ascii l1 x-user-defined", "cp1252", "Œuf…"),
        ("tis-620 iso-8859-11", "cp874", "ไทย…"),
        ("x-cp1251 cp1251", "cp1251", "Москва"),
        ("koi koi8 koi8_r", "koi8_r", "Москва"),
        ("866 ibm866", "cp866", "Москва"),
        ("x-mac-ukrainian", "mac_cyrillic", "Москва"),
        ("mac x-mac-roman", "mac_roman", "Mâcon"),
        ("iso88592 l2", "iso8859_2", "Łódź"),
        ("sun_eu_greek greek", "iso8859_7", "Αθήνα"),
        ("logical iso-8859-8-i", "iso8859_8", "חיפה"),
        ("l9 csisolatin9", "iso8859_15", "Œuf"),
        ("utf8 utf-16 unicode utf-7 none", "utf-8", "Łódź"),
    ],
)
def test_charset_label_is_resolved_as_in_browsers(rows, labels, codec, text):
    rows[0]["town"] = text
    for label in labels.split():
        page = create_page(rows[:20], f"<meta charset='{label}'>").encode(codec)
        assert read_first_table("a.html", page) == format_csv(rows[:20]), label


@pytest.mark.parametrize(
    "head",
    [
        "<script charset=utf-8 src=a.js></script><meta charset=windows-1251>",
        "<!-- <meta charset=utf-8> --><META CHARSET = 'windows-1251'/>",
        "<meta name=description content='charset=utf-8'><meta charset=windows-1251>",
        "<meta charset=none><meta content='text/html; charset=cp1251' http-equiv=Content-Type>",
        f"<style>{' ' * 5000}</style><meta charset=windows-1251>",
        "<?xml version='1.0' encoding='windows-1251'?>",
    ],
    ids=lambda head: head[:20],
)
def test_charset_comes_only_from_a_declaration(rows, head):
    rows[0]["town"] = "Москва"
    assert read_first_table("a.html", create_page(rows, head).encode("cp1251")) == format_csv(rows)


@pytest.mark.parametrize(
    ("label", "codec"), [("koi8-r", "koi8_r"), ("utf-16", "utf-16-le"), ("none", "cp1251")]
)
def test_known_http_charset_overrides_the_meta_tag(rows, label, codec):
    rows[0]["town"] = "Москва"
    page = create_page(rows, "<meta charset=windows-1251>").encode(codec)
    record = create_warc_record(page, f'Content-Type: text/html; charset="{label}"')
    assert read_first_table("a.warc", record) == format_csv(rows)


@pytest.mark.parametrize(
    ("fields", "layout"),
    [
        ({"hasHeader": True, "headerPosition": "NONE", "headerRowIndex": 0}, "plain"),
        ({"hasHeader": False, "headerPosition": "FIRST_ROW", "headerRowIndex": -1}, "plain"),
        ({"hasHeader": True, "headerRowIndex": 10**6}, "plain"),
        ({"hasHeader": True, "headerPosition": "NONE", "headerRowIndex": 1}, "title row"),
        ({"hasHeader": True, "headerPosition": "NONE", "tableOrientation": "VERTICAL"}, "vertical"),
        ({"headerPosition": "FIRST_COLUMN"}, "vertical"),
        ({"hasHeader": False, "headerPosition": "NONE"}, "no header"),
        ({"hasHeader": False}, "no header"),
    ],
)
def test_web_table_header_follows_its_fields(rows, fields, layout):
    header, body = list(rows[0]), [list(row.values()) for row in rows[:9]]
    lines = {"title row": [["Towns", "", ""], header], "no header": []}.get(layout, [header]) + body
    relation = lines if layout == "vertical" else list(zip(*lines, strict=True))
    table = read_first_table("a.json", json.dumps({"relation": relation, **fields}).encode())
    expected = format_csv(rows[:9])
    assert table == (
        expected.replace("town,mayor,area", ",,") if layout == "no header" else expected
    )


def test_horizontal_entity_table_keeps_its_attribute_names():
    table = {"relation": [["mayor", "Ann"], ["area", "12"], ["river", "Exe"]], "pageTitle": "Bow"}
    table |= {"tableType": "ENTITY", "headerPosition": "FIRST_ROW"}
    expected = "name,mayor,area,river\nBow,Ann,12,Exe\n"
    assert read_first_table("a.json", json.dumps(table).encode()) == expected


SERIALIZERS = {
    "a.csv": format_csv,
    "a.jsonl": lambda rows: "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows),
    "a.html": create_page,
}


@pytest.mark.parametrize("codec", ["cp1252", "utf-8"])
@pytest.mark.parametrize("name", SERIALIZERS)
def test_encoding_option_applies_to_files_that_are_not_utf8(rows, name, codec):
    rows[-1]["town"] = "Mâcon…"
    content = SERIALIZERS[name](rows).encode(codec)
    assert read_first_table(name, content, "--encoding", "windows-1252") == format_csv(rows)


def test_lake_add_validates_and_applies_the_encoding(rows):
    build_lake("a.csv", format_csv(rows).encode())
    Path("b.csv").write_text("town,river\nMâcon,Saône\n", encoding="cp1252")
    assert (
        "klingon"
        in run_cellfill("lake", "add", "lake", "b.csv", "--encoding", "klingon", status=2).stderr
    )
    run_cellfill("lake", "add", "lake", "b.csv", "--encoding", "windows-1252")
    assert run_cellfill("lake", "show", "lake", 1).stdout == "town,river\nMâcon,Saône\n"


@pytest.mark.parametrize("codec", ["cp1252", "utf-8"])
def test_fill_applies_the_encoding_to_lake_files(rows, codec):
    rows[0]["mayor"] = "Zoë"
    Path("a.csv").write_text(format_csv(rows), encoding=codec)
    expected = mask_cells(rows, "mayor", [0])
    result = fill_rows(
        rows[:60], "--lake", "a.csv", "--encoding", "windows-1252", encoding="cp1252"
    )
    assert result.get_cells("mayor", expected) == expected
