"""Key detection in lookups: typed and composite keys, decoys, typos and ambiguity."""

import random
import string
from datetime import date, timedelta
from pathlib import Path

import pytest
from support import fill_rows, format_csv, generate_word, mask_cells

DATE_PATTERNS = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"]


def write_lake(**tables):
    Path("lake").mkdir(exist_ok=True)
    for name, rows in tables.items():
        Path(f"lake/{name}.csv").write_text(format_csv(rows), encoding="utf-8")


def generate_dimension(rng, entity):
    """Returns a function from a dimension row to the facts' key, and the dimension's keys."""
    count = rng.randrange(30, 120)
    style = rng.choice(["counter", "padded", "sparse", "code", "date", "composite"])
    if style in ("counter", "padded"):
        width = 5 if style == "padded" else 1
        keys = [{"id": f"{i + 1:0{width}}"} for i in range(count)]
        name = rng.choice([f"{entity}_id", f"{entity[:4]}_no", entity.title() + "Key"])
        return lambda i: {name: i + 1}, keys
    name = generate_word(rng)
    if style in ("sparse", "code"):
        prefix = entity[0].upper() + "-" if style == "code" else ""
        values = [f"{prefix}{number}" for number in rng.sample(range(1000, 99999), count)]
        return lambda i: {name: values[i]}, [{"ref": value} for value in values]
    start = date(rng.randrange(1970, 2060), 1, 1)
    query_pattern, lake_pattern = rng.choices(DATE_PATTERNS, k=2)
    sites = [generate_word(rng) for _ in range(3 if style == "composite" else 1)]
    entries = [
        (start + timedelta(i // len(sites)), sites[i % len(sites)]) for i in range(count + 60)
    ]

    def format_key(index, date_name, site_name, pattern):
        day, site = entries[index]
        return {date_name: day.strftime(pattern)} | ({site_name: site} if len(sites) > 1 else {})

    keys = [format_key(i, "day", "site", lake_pattern) for i in range(len(entries))]
    return lambda i: format_key(i, name, name[::-1], query_pattern), keys


def generate_star_schema(rng):
    """Writes three dimensions, and returns the facts with one dimension's column as the target."""
    facts = [{"id": i + 1, "quantity": rng.randint(1, 9)} for i in range(rng.randrange(150, 400))]
    entities = rng.sample(["customer", "product", "supplier", "warehouse", "employee"], 3)
    target = generate_word(rng)
    for entity in entities:
        format_query_key, keys = generate_dimension(rng, entity)
        name = target if entity == entities[0] else generate_word(rng)
        rows = [key | {name: generate_word(rng), "rank": rng.randint(1, 60)} for key in keys]
        for fact in facts:
            index = rng.randrange(len(rows))
            fact.update(format_query_key(index))
            if name == target:
                fact[target] = rows[index][name]
        write_lake(**{entity + "s": rng.sample(rows, len(rows))})
    names = rng.sample(list(facts[0]), len(facts[0]))
    return [{name: fact[name] for name in names} for fact in facts], target


@pytest.mark.parametrize("has_observed_cells", [False, True])
def test_star_schemas_are_joined_by_their_real_keys(has_observed_cells, tmp_path, monkeypatch):
    cell_count = fill_count = correct_count = 0
    for seed in range(40):
        (tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(tmp_path / str(seed))
        rng = random.Random(seed)
        facts, target = generate_star_schema(rng)
        if has_observed_cells:
            indices = rng.sample(range(len(facts)), len(facts) - rng.randrange(2, 40))
            expected = mask_cells(facts, target, indices)
        else:
            expected = {index: fact.pop(target) for index, fact in enumerate(facts)}
        result = fill_rows(facts, "--lake", "lake", "--column", target, "--sources", "lookup")
        fills = result.get_cells(target, expected)
        cell_count += len(expected)
        fill_count += sum(value != "" for value in fills.values())
        correct_count += sum(fills[index] == value for index, value in expected.items())
    assert correct_count >= 0.99 * fill_count
    assert fill_count >= 0.95 * cell_count


def insert_typo(rng, name):
    index = rng.choice([i for i in range(len(name) - 1) if name[i : i + 2].isalpha()])
    letter = rng.choice([c for c in string.ascii_lowercase if c != name[index].lower()])
    first, second = name[index : index + 2]
    edit = rng.choice([second, letter + second, second + first, letter + first + second])
    return name[:index] + edit + name[index + 2 :]


@pytest.mark.parametrize("observed_count", [0, 20])
def test_names_with_one_typo_are_matched(rng, observed_count):
    suffixes = ["", " Inc.", " Systems", " Energy", " Holdings Ltd", " & Sons"]
    names = {generate_word(rng)[: rng.randint(5, 8)] + rng.choice(suffixes) for _ in range(500)}
    companies = [{"company": name, "owner": generate_word(rng)} for name in sorted(names)]
    write_lake(companies=companies)
    rows = [
        {"firm": insert_typo(rng, row["company"]), "owner": row["owner"]}
        for row in rng.sample(companies, 200 + observed_count)
    ]
    expected = mask_cells(rows, "owner", range(200))
    fills = fill_rows(rows, "--lake", "lake", "--column", "owner").get_cells("owner", expected)
    assert sum(fills[index] == value for index, value in expected.items()) >= 170
    assert sum(fills[index] not in ("", value) for index, value in expected.items()) <= 2


def generate_transfers(rng):
    owners = [generate_word(rng) for _ in range(50)]
    write_lake(accounts=[{"number": 7000 + 13 * i, "owner": name} for i, name in enumerate(owners)])
    pairs = [rng.sample(range(50), 2) for _ in range(120)]
    rows = [{"source": 7000 + 13 * a, "destination": 7000 + 13 * b} for a, b in pairs]
    return rows, [owners[b] for _, b in pairs]


def test_two_plausible_keys_fill_nothing_and_are_named(rng):
    rows, _ = generate_transfers(rng)
    result = fill_rows(rows, "--lake", "lake", "--column", "owner")
    assert {row["owner"] for row in result.rows} == {""}
    assert "--on source=number" in result.summary
    assert "--on destination=number" in result.summary


def test_on_and_lake_column_select_the_key_and_the_values(rng):
    rows, expected = generate_transfers(rng)
    options = ["--on", "destination=number", "--lake-column", "accounts:owner"]
    result = fill_rows(rows, "--lake", "lake", "--column", "payee", *options)
    assert [row["payee"] for row in result.rows] == expected
    assert "destination = number" in result.get_evidence_text(0, "payee")


def test_two_counters_are_not_joined(rng):
    write_lake(customers=[{"id": i + 1, "name": generate_word(rng)} for i in range(100)])
    rows = [{"id": i + 1, "amount": rng.randrange(5000, 9000)} for i in range(100)]
    result = fill_rows(rows, "--lake", "lake", "--column", "name")
    assert {row["name"] for row in result.rows} == {""}
    assert "--on id=id" in result.summary


def test_exact_key_beats_a_normalized_one(rng):
    codes = [f"{i:04}" for i in rng.sample(range(10, 5000), 40)] + ["007", "7", "0008"]
    lake_rows = [{"code": code, "label": generate_word(rng)} for code in codes]
    write_lake(labels=lake_rows)
    rows = [{"code": code} for code in [*codes[:-1], "8", "07"]]
    result = fill_rows(rows, "--lake", "lake", "--column", "label")
    assert [row["label"] for row in result.rows] == [row["label"] for row in lake_rows] + [""]


def test_timestamp_matches_the_lake_by_its_date(rng):
    days = [date(2024, 1, 1) + timedelta(i) for i in range(90)]
    rates = [f"{rng.uniform(1, 2):.4f}" for _ in days]
    write_lake(rates=[{"day": day, "rate": rate} for day, rate in zip(days, rates, strict=True)])
    rows = [
        {"paid": f"{day} {rng.randrange(24):02}:{rng.randrange(60):02}:00", "rate": rate}
        for day, rate in zip(days, rates, strict=True)
    ]
    expected = mask_cells(rows, "rate", range(0, 90, 2))
    assert fill_rows(rows, "--lake", "lake").compute_accuracy("rate", expected) == 1


def test_unused_lake_is_reported(rng):
    write_lake(other=[{"word": generate_word(rng), "size": i} for i in range(30)])
    rows = [{"name": generate_word(rng), "height": rng.randrange(900, 999)} for _ in range(30)]
    mask_cells(rows, "height", [3])
    assert "The lake was not used" in fill_rows(rows, "--lake", "lake").summary
