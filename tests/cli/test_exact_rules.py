"""Group constants, fill-downs, balances, totals, category factors, lists and small tables."""

import random

import pytest
from support import fill_rows, generate_word, mask_cells


@pytest.fixture(params=range(4))
def seed(request):
    return request.param


def rename_columns(rng, rows):
    """Returns `rows` with random column names, and the new name of each column."""
    names = {column: generate_word(rng) for column in rows[0]}
    return [{names[column]: value for column, value in row.items()} for row in rows], names


def assert_restored(rng, rows, masked_indices):
    """Masks the row indices that `masked_indices` gives by column, and expects exact fills."""
    expected = {column: mask_cells(rows, column, cells) for column, cells in masked_indices.items()}
    rows, names = rename_columns(rng, rows)
    result = fill_rows(rows)
    actual = {column: result.get_cells(names[column], cells) for column, cells in expected.items()}
    assert actual == expected


def test_group_constant_outranks_chance_dependency(seed):
    rng = random.Random(seed)
    rows = []
    for person in range(60 + 20 * seed):
        constants = {"born": rng.randint(1700, 2000), "height": rng.randint(1500, 1999) / 10}
        rows += [
            {"person": f"P{person}", **constants, "pulse": rng.randint(50, 99)}
            for _ in range(rng.randint(2, 6))
        ]
    if seed % 2:
        rng.shuffle(rows)
    first_indices = {row["person"]: i for i, row in reversed(list(enumerate(rows)))}
    repeats = sorted(set(range(len(rows))) - set(first_indices.values()))
    assert_restored(rng, rows, {column: rng.sample(repeats, 50) for column in ("born", "height")})


def generate_pivot(rng, items, outer_count):
    """Returns complete rows, and the indices of the labels that a pivot export omits."""
    rows = []
    for _ in range(outer_count):
        outer = generate_word(rng)
        for _ in range(rng.randint(2, 4)):
            inner = generate_word(rng)
            rows += [
                {"outer": outer, "inner": inner, "item": items[i], "value": rng.randint(1, 500)}
                for i in sorted(rng.sample(range(len(items)), len(items) * 2 // 3))
            ]
    return rows, {
        column: [i for i in range(1, len(rows)) if rows[i][column] == rows[i - 1][column]]
        for column in ("outer", "inner")
    }


@pytest.mark.parametrize(("item_count", "outer_count"), [(6, 3), (8, 12), (220, 3)])
def test_nested_pivot_labels_are_filled_down(seed, item_count, outer_count):
    rng = random.Random(seed)
    items = [generate_word(rng) for _ in range(item_count)]
    assert_restored(rng, *generate_pivot(rng, sorted(items) if seed % 2 else items, outer_count))


@pytest.mark.parametrize("items", [["Jan", "Feb", "Mar", "Apr"], range(2020, 2025)])
def test_pivot_with_every_item_in_every_group_is_filled_down(rng, items):
    rows = []
    for _ in range(15):
        label = generate_word(rng)
        rows += [{"label": label, "item": item, "value": rng.randint(1, 500)} for item in items]
    assert_restored(rng, rows, {"label": [i for i in range(len(rows)) if i % len(items)]})


def test_sparse_column_is_not_filled_down(seed):
    rng = random.Random(seed)
    rows = [
        {"note": generate_word(rng) if i == 0 or rng.random() < 0.2 else "", "item": "abcde"[i % 5]}
        for i in range(30 + 50 * seed)
    ]
    assert fill_rows(rows).rows == rows


@pytest.mark.parametrize("row_count", [12, 150])
def test_running_balance(seed, row_count):
    rng = random.Random(seed)
    accounts = [generate_word(rng) for _ in range(1 if row_count < 50 else 1 + seed)]
    balances = {account: rng.randint(0, 10**6) for account in accounts}
    rows = []
    for account in rng.choices(accounts, k=row_count):
        cents = rng.randint(-20000, 20000)
        balances[account] += cents if seed < 2 else -cents
        total = balances[account]
        rows.append({"id": account, "amount": f"{cents / 100:.2f}", "total": f"{total / 100:.2f}"})
    if seed % 2:
        rows.reverse()
    middle = row_count // 2
    assert_restored(rng, rows, {"amount": [middle], "total": [middle + 2, middle + 3]})


def test_running_balance_with_blank_debit_or_credit(seed):
    rng = random.Random(seed)
    rows, total = [], 9000
    for _ in range(80):
        change = rng.choice([-1, 1]) * rng.randint(1, 900)
        total += change
        rows.append(
            {"debit": max(-change, 0) or "", "credit": max(change, 0) or "", "total": total}
        )
    expected = [{column: str(value) for column, value in row.items()} for row in rows]
    mask_cells(rows, "total", [0, 20, 21, 79])
    assert fill_rows(rows).rows == expected


@pytest.mark.parametrize("row_count", [10, 120])
def test_parts_with_constant_total(seed, row_count):
    rng = random.Random(seed)
    total, rows = rng.choice([240, 1000, 3650]), []
    for _ in range(row_count):
        cuts = [0, *sorted(rng.sample(range(1, total), 2 + seed)), total]
        rows.append({f"part{i}": (cuts[i + 1] - cuts[i]) / 10 for i in range(3 + seed)})
    assert_restored(rng, rows, {"part0": [1], "part1": [4], f"part{2 + seed}": [7]})


def test_factor_for_each_category(seed):
    rng = random.Random(seed)
    factors = {generate_word(rng): n / 100 for n in rng.sample(range(101, 900), 2 + seed)}
    rows = []
    for unit in rng.choices(list(factors), k=40 + 50 * seed):
        amount = rng.randint(20, 900)
        rows.append({"amount": amount, "unit": unit, "result": f"{amount * factors[unit]:.2f}"})
    if seed > 1:
        rows[30]["result"] = "1.00"
    assert_restored(rng, rows, {"result": [0, 5, 9], "amount": [2, 12], "unit": [3, 20]})


def test_list_and_indicators(seed):
    rng = random.Random(seed)
    separator = [" ", "; ", "|", ", "][seed]
    no, yes = [(0, 1), ("no", "yes")][seed % 2]
    options = [generate_word(rng) for _ in range(5 + seed)]
    rows = []
    for _ in range(50 + 60 * seed):
        selected = rng.sample(options, rng.randint(1, 4))
        text = separator.join(sorted(selected, key=options.index))
        rows.append({"list": text} | {o: yes if o in selected else no for o in sorted(options)})
    assert_restored(rng, rows, {"list": range(0, 40, 5), options[0]: [1, 2], options[3]: [2, 8]})


def test_constant_column(seed):
    rng = random.Random(seed)
    value = [generate_word(rng), 2031, 0.25, "2024-03-01"][seed]
    rows = [{"x": rng.random(), "constant": value} for _ in range(8 + 40 * seed)]
    assert_restored(rng, rows, {"constant": [2, 5]})


@pytest.mark.parametrize(("value", "missing_count"), [("x", 5), ("yes", 5), ("late", 40)])
def test_marker_column_is_not_a_constant(rng, value, missing_count):
    rows = [{"x": rng.random(), "mark": value} for _ in range(60)]
    expected = mask_cells(rows, "mark", rng.sample(range(60), missing_count))
    assert set(fill_rows(rows).get_cells("mark", expected).values()) == {""}


def test_constant_is_not_extended_to_an_unobserved_group(rng):
    rows = [{"shop": shop, "currency": "EUR"} for shop in rng.choices("abcdefghij", k=100)]
    expected = mask_cells(rows, "currency", [i for i in range(100) if rows[i]["shop"] == "a"])
    assert set(fill_rows(rows).get_cells("currency", expected).values()) == {""}


def test_repeated_key_fills_a_table_of_eight_rows(seed):
    rng = random.Random(seed)
    keys, values = ([generate_word(rng) for _ in range(4)] for _ in range(2))
    rows = [{"key": keys[i], "value": values[i]} for i in (0, 1, 0, 2, 3, 0, 1, 2)]
    rows[5]["value"] = rows[6]["value"] = rows[7]["value"] = ""
    assert fill_rows(rows).rows[5]["value"] == values[0]
    rows[2]["value"] = values[1]
    assert fill_rows(rows).rows == rows


def test_near_perfect_line_fills_a_table_of_nine_rows(seed):
    rng = random.Random(seed)
    slope = rng.choice([-1, 1]) * rng.uniform(2, 9)
    rows = [{"x": x, "y": round(200 + slope * (x + rng.gauss(0, 0.1)), 2)} for x in range(0, 18, 2)]
    expected = mask_cells(rows, "y", [2, 5])
    result = fill_rows(rows)
    for index, value in expected.items():
        assert float(result.rows[index]["y"]) == pytest.approx(float(value), abs=abs(slope) / 2)


@pytest.mark.parametrize("row_count", [8, 9, 15, 40, 200])
def test_no_rule_fills_a_random_table(seed, row_count):
    rng = random.Random(seed * 1000 + row_count)
    words = [generate_word(rng) for _ in range(5)]
    rows = [
        {
            "label": rng.choice(words),
            "kind": rng.choice("abcd"),
            "list": " ".join(rng.sample(words, 2)),
            **{f"flag{i}": rng.randint(0, 1) for i in range(2)},
            **{f"count{i}": rng.randint(1, 30) for i in range(3)},
            "amount": rng.randint(100, 9999) / 100,
        }
        for _ in range(row_count)
    ]
    for column in rows[0]:
        mask_cells(rows, column, rng.sample(range(row_count), row_count // 8))
    expected = [{column: str(value) for column, value in row.items()} for row in rows]
    assert fill_rows(rows, "--sources", "rules").rows == expected
