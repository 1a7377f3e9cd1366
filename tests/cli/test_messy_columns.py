"""Mixed date formats, units and spellings are one column, and unordered integers are labels."""

import csv
import io
import json
import random
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import pytest
from support import fill_rows, format_csv, generate_word, mask_cells, run_cellfill

ALIAS_NOTE = "spellings of one value"
LABEL_NOTE = "taken as labels"
UNIT_NOTE = "units are mixed"


@pytest.fixture(params=[1, 2, 3])
def rng(request):
    return random.Random(request.param)


def mask_random_cells(rng, rows, column, count=15):
    return mask_cells(rows, column, rng.sample(range(len(rows)), count))


def assert_observed_cells_unchanged(rows, output_rows):
    for row, output_row in zip(rows, output_rows, strict=True):
        assert all(output_row[name] == text for name, text in row.items() if text)


def apply_model(training_rows, rows):
    Path("train.csv").write_text(format_csv(training_rows), encoding="utf-8")
    Path("new.csv").write_text(format_csv(rows), encoding="utf-8")
    run_cellfill("fit", "train.csv", "-o", "model")
    return list(csv.DictReader(io.StringIO(run_cellfill("apply", "model", "new.csv").stdout)))


def generate_invoices(rng, patterns):
    """Returns rows whose dates mostly have the first pattern, and each row's due date."""
    row_count = rng.randint(120, 300)
    days = [date(2021, 1, 1) + timedelta(rng.randrange(900)) for _ in range(row_count)]
    due_days = [day + timedelta(21) for day in days]

    def format_day(day):
        return day.strftime(rng.choice([patterns[0]] * 2 + patterns))

    rows = [
        {"issued": format_day(day), "due": format_day(due_day)}
        for day, due_day in zip(days, due_days, strict=True)
    ]
    return rows, due_days


@pytest.mark.parametrize(
    "patterns",
    [
        ["%Y-%m-%d", "%d.%m.%Y"],
        ["%m/%d/%Y", "%Y-%m-%d", "%d %b %Y"],
        ["%B %d, %Y", "%d/%m/%y", "%Y%m%d"],
    ],
)
def test_mixed_date_formats_are_one_column(rng, patterns):
    rows, due_days = generate_invoices(rng, patterns)
    masked = mask_random_cells(rng, rows, "due")
    result = fill_rows(rows)
    for index in masked:
        assert result.rows[index]["due"] in map(due_days[index].strftime, patterns)
    assert f"due: its dates are in {len(patterns)} formats" in result.summary
    assert_observed_cells_unchanged(rows, result.rows)


def test_both_day_orders_in_one_layout_are_not_merged(rng):
    rows, _ = generate_invoices(rng, ["%d/%m/%Y", "%m/%d/%Y"])
    mask_random_cells(rng, rows, "due")
    assert "its dates are in" not in fill_rows(rows).summary


def test_mixed_dates_convert_to_their_own_days(rng):
    parquet = pytest.importorskip("pyarrow.parquet")
    rows, due_days = generate_invoices(rng, ["%d.%m.%Y", "%m/%d/%Y", "%Y-%m-%d"])
    mask_random_cells(rng, rows, "due")
    Path("in.csv").write_text(format_csv(rows))
    run_cellfill("fill", "in.csv", "-o", "out.parquet")
    assert parquet.read_table("out.parquet")["due"].to_pylist() == due_days


def test_model_reads_other_date_formats(rng):
    training_rows, _ = generate_invoices(rng, ["%Y-%m-%d", "%d/%m/%Y"])
    rows, due_days = generate_invoices(rng, ["%m/%d/%Y", "%d %b %Y"])
    masked = mask_random_cells(rng, rows, "due")
    output_rows = apply_model(training_rows, rows)
    assert all(output_rows[i]["due"] == due_days[i].strftime("%m/%d/%Y") for i in masked)


def generate_parcels(rng, templates):
    """`templates` maps a format string to its unit's size. The first one is the commonest."""
    choices = [next(iter(templates))] * 2 + list(templates)
    rows = []
    for _ in range(rng.randint(150, 300)):
        size, template = rng.randint(5, 90), rng.choice(choices)
        amount = 0.7 * size * rng.gauss(1, 0.01)
        rows.append({"size": str(size), "amount": template.format(amount / templates[template])})
    return rows


def assert_amounts_match_sizes(rows, indices, template, unit_size):
    prefix, suffix = template[: template.index("{")], template[template.index("}") + 1 :]
    for index in indices:
        text = rows[index]["amount"]
        assert text.startswith(prefix) and text.endswith(suffix)
        amount = float(text.removeprefix(prefix).removesuffix(suffix)) * unit_size
        assert amount == pytest.approx(0.7 * int(rows[index]["size"]), rel=0.08, abs=1)


@pytest.mark.parametrize(
    "templates",
    [
        {"{:.1f} kg": 1, "{:.0f} g": 1e-3},
        {"{:.0f}ml": 1e-3, "{:.2f}L": 1, "{:.0f}cl": 1e-2},
        {"{:.2f} MW": 1, "{:.0f} kW": 1e-3},
        {"{:.1f} mg/dL": 1, "{:.3f} g/L": 100},
        {"{:.1f} lb": 1, "{:.2f} kg": 2.20462},
        {"${:.2f}M": 1, "${:.0f}K": 1e-3},
        {"{:.1f} bushels": 1, "{:.2f} sacks": 3.7},
    ],
    ids=lambda templates: " ".join(templates),
)
def test_mixed_units_are_one_column(rng, templates):
    rows = generate_parcels(rng, templates)
    masked = mask_random_cells(rng, rows, "amount")
    result = fill_rows(rows)
    assert_amounts_match_sizes(result.rows, masked, *next(iter(templates.items())))
    assert result.summary.count(UNIT_NOTE) == 1
    assert_observed_cells_unchanged(rows, result.rows)


def test_suffixes_that_follow_from_the_row_are_not_units(rng):
    rows = generate_parcels(rng, {"{:.1f} bolts": 1, "{:.1f} nuts": 3})
    for row in rows:
        row["shelf"] = "north" if row["amount"].endswith("bolts") else "south"
    mask_random_cells(rng, rows, "amount")
    assert UNIT_NOTE not in fill_rows(rows).summary


def test_mixed_units_convert_to_text(rng):
    rows = generate_parcels(rng, {"{:.1f} kg": 1, "{:.0f} g": 1e-3})
    masked = mask_random_cells(rng, rows, "amount")
    Path("in.csv").write_text(format_csv(rows))
    run_cellfill("fill", "in.csv", "-o", "out.jsonl")
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert all(
        records[i]["amount"] == row["amount"] for i, row in enumerate(rows) if i not in masked
    )


def test_model_converts_other_units(rng):
    training_rows = generate_parcels(rng, {"{:.2f} kg": 1})
    rows = generate_parcels(rng, {"{:.0f} g": 1e-3})
    masked = mask_random_cells(rng, rows, "amount")
    assert_amounts_match_sizes(apply_model(training_rows, rows), masked, "{} kg", 1)


def generate_labeled_keys(rng, label_sets, key_count=8):
    """Each set has `key_count` keys, whose rows draw a label from it, mostly the first."""
    keys = [(generate_word(rng), labels) for labels in label_sets for _ in range(key_count)]
    rows = []
    for key, labels in rng.choices(keys, k=rng.randint(700, 1000)):
        label = rng.choices(labels, [1.8] + [1] * (len(labels) - 1))[0]
        rows.append({"key": key, "label": label, "score": f"{rng.random():.3f}"})
    return rows


def generate_spellings(rng):
    first, second, third, fourth = (generate_word(rng) for _ in range(4))
    return [
        [f"{first} {second}", first[0] + second[0], f"{first[0]}.{second[0]}."],
        [third, third[:4] + "."],
        [fourth, generate_word(rng)],
        [generate_word(rng)],
        [generate_word(rng)],
    ]


def test_interchangeable_spellings_get_the_commonest(rng):
    label_sets = generate_spellings(rng)
    rows = generate_labeled_keys(rng, label_sets)
    masked = mask_random_cells(rng, rows, "label", 60)
    counts = Counter(row["label"] for row in rows)
    commonest = {label: max(labels, key=counts.get) for labels in label_sets for label in labels}
    result = fill_rows(rows)
    assert result.get_cells("label", masked) == {i: commonest[text] for i, text in masked.items()}
    assert result.summary.count(ALIAS_NOTE) == 1
    assert_observed_cells_unchanged(rows, result.rows)
    assert apply_model(rows, rows) == result.rows
    assert ALIAS_NOTE not in fill_rows(rows, "--type", "label=category").summary


def test_distinct_values_of_one_key_are_not_pooled(rng):
    label_sets = [["S", "M", "L", "XL", "XXL"], ["Narrow", "Wide"], ["One size"]]
    rows = generate_labeled_keys(rng, label_sets)
    mask_random_cells(rng, rows, "label")
    assert ALIAS_NOTE not in fill_rows(rows).summary


def test_two_cities_of_one_key_are_not_pooled_beside_aliases(rng):
    rows = generate_labeled_keys(rng, generate_spellings(rng))
    cities = [generate_word(rng), generate_word(rng)]
    rows += [{"key": "shared", "label": rng.choice(cities), "score": "0.5"} for _ in range(80)]
    rng.shuffle(rows)
    mask_random_cells(rng, rows, "label")
    (note,) = (line for line in fill_rows(rows).summary.splitlines() if ALIAS_NOTE in line)
    assert not any(city in note for city in cities)


def test_noisy_labels_are_not_pooled(rng):
    labels = ["Austria", "Australia", "Niger", "Nigeria", "Chad"]
    rows = generate_labeled_keys(rng, [[label] for label in labels])
    for row in rng.sample(rows, len(rows) // 5):
        row["label"] = rng.choice(labels)
    mask_random_cells(rng, rows, "label")
    assert ALIAS_NOTE not in fill_rows(rows).summary


def test_labels_that_another_column_separates_are_not_pooled(rng):
    rows = generate_labeled_keys(rng, [["Niger", "Nigeria"], ["Chad"], ["Peru"]])
    for row in rows:
        row["score"] = f"{rng.gauss(len(row['label']), 1):.2f}"
    mask_random_cells(rng, rows, "label")
    assert ALIAS_NOTE not in fill_rows(rows).summary


def generate_levels(rng, levels):
    """The level of a row is that of its position's interval, apart from noise."""
    rows = []
    for _ in range(rng.randint(300, 600)):
        position = rng.uniform(0, len(levels))
        level = str(levels[int(position)])
        rows.append({"position": f"{position + rng.gauss(0, 0.1):.3f}", "level": level})
    return rows


def test_unordered_integers_are_labels(rng):
    rows = generate_levels(rng, [3, 6, 1, 4, 2, 5])
    masked = mask_random_cells(rng, rows, "level", 60)
    result = fill_rows(rows, "--fill-all")
    assert LABEL_NOTE in result.summary
    assert result.compute_accuracy("level", masked) >= 0.85
    assert LABEL_NOTE not in fill_rows(rows, "--type", "level=integer").summary


@pytest.mark.parametrize("levels", [[1, 2, 3, 4, 5, 6], [4, 3, 2, 1, 2, 3, 4]])
def test_ordered_integers_are_amounts(rng, levels):
    rows = generate_levels(rng, levels)
    mask_random_cells(rng, rows, "level")
    assert LABEL_NOTE not in fill_rows(rows).summary
