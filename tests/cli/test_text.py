"""Missing text cells: fills, abstentions and evidence."""

from pathlib import Path

import pytest
from support import fill_rows, generate_restaurants, generate_word, mask_cells, run_cellfill


def test_substring_pattern_predicts_value_with_evidence(rng):
    rows = generate_restaurants(rng)
    expected = mask_cells(rows, "city", range(0, 200, 10))
    result = fill_rows(rows)
    assert result.compute_accuracy("city", expected) == 1
    assert rows[0]["phone"][:3] in result.get_evidence_text(0, "city")
    output = run_cellfill("explain", "evidence.jsonl", "--row", 0, "--column", "city").stdout
    assert expected[0] in output
    assert "phone" in output


def test_profile_shows_the_dependency_and_its_patterns(rng):
    fill_rows(generate_restaurants(rng))
    output = run_cellfill("profile", "in.csv").stdout
    assert "phone has text that indicates city" in output
    assert '"702-" → Las Vegas' in output


def test_na_among_country_codes_is_a_value(rng):
    codes = {"Namibia": "NA", "Kenya": "KE", "Peru": "PE", "Chile": "CL", "Nepal": "NP"}
    rows = [{"land": country, "iso": codes[country], "note": ""} for country in list(codes) * 12]
    countries, isos = mask_cells(rows, "land", [0, 6]), mask_cells(rows, "iso", [5, 7])
    result = fill_rows(rows)
    assert result.get_cells("land", countries) == countries
    assert result.get_cells("iso", isos) == isos
    assert {row["note"] for row in result.rows} == {""}


def test_codes_are_copied_exactly_and_identifiers_are_not_invented(rng):
    sites = {
        generate_word(rng): (f"{rng.randrange(999):05}", rng.randrange(10**19, 10**20))
        for _ in range(6)
    }
    rows = [
        {
            "ticket": rng.randrange(10**17, 10**18),
            "site": site,
            "code": sites[site][0],
            "account": sites[site][1],
            "remark": " ".join(generate_word(rng) for _ in range(6)),
        }
        for site in rng.choices(list(sites), k=90)
    ]
    expected_by_column = {
        column: mask_cells(rows, column, range(i, 90, 20)) for i, column in enumerate(rows[0])
    }
    for options in ([], ["--fill-all"]):
        result = fill_rows(rows, *options)
        for column in ("code", "account"):
            assert (
                result.get_cells(column, expected_by_column[column]) == expected_by_column[column]
            )
        for column in ("ticket", "remark"):
            assert set(result.get_cells(column, expected_by_column[column]).values()) == {""}
        assert "not invented" in result.evidence[0, "ticket"]["reason"]


def test_unseen_value_is_extracted_only_if_row_contains_it(rng):
    rows = []
    for i in range(140):
        model = f"{''.join(rng.choices('ABCDEFGH', k=2))}-{rng.randint(100, 9999)}"
        extra = rng.choice(["900W", "USB-C", "3-PACK", "Steel"])
        templates = [f"Orla {model} Toaster {extra}", f"Brem Lamp {extra}, Grey ({model})"]
        title = rng.choice(templates) if i > 2 else f"Orla Toaster {extra}"
        rows.append({"title": title, "model": model})
    mask_cells(rows, "model", range(3))
    expected = mask_cells(rows, "model", range(10, 140, 10))
    result = fill_rows(rows)
    assert result.get_cells("model", expected) == expected
    assert set(result.get_cells("model", range(3)).values()) == {""}


NOUNS = ["Toaster", "Kettle", "Lamp", "Blender", "Heater", "Mixer"]
ADJECTIVES = ["Steel", "Compact", "Vintage", "Cordless"]


def generate_products(rng, row_count, column, absent_rows, generate_substitute):
    """In `absent_rows`, the title has a substitute at the position of the value of `column`."""
    brands = [generate_word(rng) for _ in range(row_count // 12)]
    rows = []
    for index in range(row_count):
        model = f"{''.join(rng.choices('ABCDEFGH', k=2))}{rng.randint(100, 9999)}"
        row = {"brand": rng.choice(brands), "model": model}
        words = row | ({column: generate_substitute(rng)} if index in absent_rows else {})
        suffix = rng.choice(["", "", f" {rng.choice(ADJECTIVES)}", " 900W"])
        title = f"{words['brand']} {words['model']} {rng.choice(NOUNS)}{suffix}"
        rows.append({"title": title, column: row[column]})
    return rows


@pytest.mark.parametrize(("row_count", "absent_count"), [(120, 8), (500, 1), (1500, 60)])
@pytest.mark.parametrize(
    ("column", "generate_substitute"),
    [
        pytest.param("model", lambda rng: f"{rng.randrange(5, 30)}00W", id="wattage"),
        pytest.param("model", lambda rng: str(rng.randint(2005, 2024)), id="year"),
        pytest.param("model", lambda rng: f"IP{rng.randint(54, 68)}", id="rating"),
        pytest.param("brand", lambda rng: rng.choice(ADJECTIVES), id="adjective"),
        pytest.param("brand", generate_word, id="rare-word"),
    ],
)
def test_token_at_the_position_of_an_absent_value_is_not_extracted(
    rng, row_count, absent_count, column, generate_substitute
):
    missing_rows = rng.sample(range(row_count), absent_count + 15)
    absent_rows = missing_rows[:absent_count]
    rows = generate_products(rng, row_count, column, absent_rows, generate_substitute)
    mask_cells(rows, column, absent_rows)
    expected = mask_cells(rows, column, missing_rows[absent_count:])
    result = fill_rows(rows)
    assert set(result.get_cells(column, absent_rows).values()) == {""}
    assert result.compute_accuracy(column, expected) > 0.9


def test_new_value_in_a_validated_context_is_extracted(rng):
    rows = generate_products(rng, 300, "brand", [], None)
    brand = rows[0]["brand"]
    expected = mask_cells(rows, "brand", [i for i, row in enumerate(rows) if row["brand"] == brand])
    assert fill_rows(rows).get_cells("brand", expected) == expected


def generate_books(rng, author_count):
    """Each author has a series of three titles, and two unrelated titles.

    One title in eight has a guest author.
    """
    rows = []
    for _ in range(author_count):
        author, series = generate_word(rng), generate_word(rng)
        titles = [f"{series} {generate_word(rng)}" for _ in range(3)]
        titles += [f"{generate_word(rng)} {generate_word(rng)}" for _ in range(2)]
        rows += [
            {"title": title, "author": author if rng.randrange(8) else generate_word(rng)}
            for title in titles
        ]
    return rows


@pytest.mark.parametrize("author_count", [60, 200])
def test_similar_title_is_no_support_if_missing_rows_have_unseen_values(rng, author_count):
    rows = generate_books(rng, author_count)
    series = [row["title"].split()[0] for row in rng.sample(rows[::5], 6)]
    for first_word in series + [generate_word(rng) for _ in range(2 * author_count)]:
        rows.append({"title": f"{first_word} {generate_word(rng)}", "author": ""})
    rng.shuffle(rows)
    missing_rows = [index for index, row in enumerate(rows) if not row["author"]]
    assert set(fill_rows(rows).get_cells("author", missing_rows).values()) == {""}


def test_similar_title_is_support_if_cells_are_missing_at_random(rng):
    rows = generate_books(rng, 200)
    expected = mask_cells(rows, "author", rng.sample(range(len(rows)), 150))
    result = fill_rows(rows, "--no-order")
    assert result.compute_accuracy("author", expected) > 0.35


def test_evidence_omits_identifiers_and_single_row_ngrams(rng):
    rows = generate_restaurants(rng)
    for row in rows:
        row["ticket"] = f"TCK-{rng.randrange(10**6):06}"
    expected = mask_cells(rows, "city", range(0, 200, 5))
    for index in expected:
        rows[index]["phone"] = rows[index]["phone"] if index % 2 else ""
    result = fill_rows(rows, "--fill-all", "--sources", "patterns")
    for index in expected:
        text = result.get_evidence_text(index, "city")
        assert text
        assert "ticket" not in text
        assert "as in 1 of" not in text


def test_min_confidence_and_fill_all_set_threshold(rng):
    rows = generate_restaurants(rng)
    mask_cells(rows, "city", range(5))
    rows[0]["phone"] = ""
    assert fill_rows(rows, "--column", "city").rows[0]["city"] == ""
    assert fill_rows(rows, "--column", "city", "--fill-all").rows[0]["city"] != ""
    strict = fill_rows(rows, "--min-confidence", 1)
    assert strict.evidence[1, "city"]["reason"] == "confidence below 1"


def test_ignored_column_is_not_used(rng):
    rows = generate_restaurants(rng)
    expected = mask_cells(rows, "city", range(10))
    assert set(fill_rows(rows, "--ignore", "phone").get_cells("city", expected).values()) == {""}


def test_filled_cells_can_be_marked(rng):
    rows = generate_restaurants(rng)
    mask_cells(rows, "city", [1])
    marks = [row["city_filled"] for row in fill_rows(rows, "--mark-filled").rows]
    assert marks == ["false", "true"] + ["false"] * 198


def test_extracted_value_is_escaped_against_formula_injection(rng):
    rows = [{"kind": kind, "action": f"={kind}(1)"} for kind in rng.choices(["SUM", "MAX"], k=40)]
    expected = mask_cells(rows, "action", [3])
    assert fill_rows(rows).rows[3]["action"] == "'" + expected[3]


def test_explain_rejects_invalid_row_index():
    for row, status in (("0", 0), ("1e99", 1), ("-1", 1), ("2.5", 1)):
        line = f'{{"row":{row},"column":"a","original":"","interval":null,"evidence":[]}}\n'
        Path("evidence.jsonl").write_text(line)
        process = run_cellfill(
            "explain", "evidence.jsonl", "--row", 0, "--column", "a", status=status
        )
        assert ("not a line of evidence" in process.stderr) == bool(status)


@pytest.mark.parametrize("keeps_accents", [False, True])
def test_extracted_value_follows_the_accents_of_the_observed_values(rng, keeps_accents):
    rows = []
    for index in range(300):
        town = generate_word(rng)
        accented = town[:3] + "é" + town[3:] if index % 3 == 0 else town
        value = accented if keeps_accents else accented.replace("é", "e")
        rows.append({"name": f"{accented} {rng.choice(['Station', 'Harbor'])}", "town": value})
    expected = mask_cells(rows, "town", range(0, 300, 15))
    result = fill_rows(rows)
    assert {index: result.rows[index]["town"] for index in expected} == expected


def test_rare_label_is_matched_by_the_words_of_its_own_text(rng):
    words = [generate_word(rng) for _ in range(14)]
    kinds = [(first, second) for index, first in enumerate(words) for second in words[:index]]
    # The title has the label's words apart and in the opposite order, so no span equals it.
    rows = [
        {"title": f"{second} {generate_word(rng)} {first}", "kind": f"{first} {second}"}
        for first, second in kinds * 3
    ]
    rng.shuffle(rows)
    expected = mask_cells(rows, "kind", range(20))
    result = fill_rows(rows, "--fill-all")
    assert result.compute_accuracy("kind", expected) >= 0.95
    assert any("of the text of" in result.get_evidence_text(index, "kind") for index in expected)


def test_number_of_list_items_predicts_a_category(rng):
    rows = []
    for _ in range(400):
        count = rng.randint(1, 4)
        names = ", ".join(generate_word(rng)[: rng.randint(2, 8)] + " K" for _ in range(count))
        rows.append({"authors": names, "venue": "even" if count % 2 == 0 else "odd"})
    expected = mask_cells(rows, "venue", range(40))
    result = fill_rows(rows, "--fill-all", "--sources", "patterns")
    assert result.compute_accuracy("venue", expected) >= 0.9
