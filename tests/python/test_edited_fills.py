"""The `decisions` keyword: a report's file, or an edited Result.fills."""

import json
import pickle
from datetime import date
from decimal import Decimal
from pathlib import Path

import cellfill
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import copy_with_nulls, generate_orders


@pytest.fixture
def orders(rng):
    """Rows 0, 3, 6, 9 and 12 lack city, total, due, qty and west. Row 1 lacks its name."""
    rows = copy_with_nulls(generate_orders(rng))
    rows[1]["name"] = None
    return pd.DataFrame(rows).rename(index="r{}".format).rename_axis("order")


def get_sources(result):
    return result.fills.source.dropna().to_dict()


def test_edited_values_replace_reject_and_enter(orders):
    first = cellfill.fill(orders)
    fills = first.fills.drop(["r15"])
    fills.loc[["r0", "r1", "r3", "r6"], "value"] = ["=Oslo", "Chez Ann", None, date(2030, 2, 1)]
    second = cellfill.fill(orders, decisions=fills.iloc[::-1])
    expected = first.table.copy()
    expected.loc["r0", "city"], expected.loc["r1", "name"] = "=Oslo", "Chez Ann"
    expected.loc["r3", "total"], expected.loc["r6", "due"] = None, date(2030, 2, 1)
    pd.testing.assert_frame_equal(second.table, expected)
    expected_sources = get_sources(first) | dict.fromkeys(["r0", "r1", "r6"], "reviewer")
    del expected_sources["r3"]
    assert get_sources(second) == expected_sources


def test_untouched_fills_decide_nothing_after_round_trips(orders):
    first = cellfill.fill(orders)
    first.fills.to_csv("fills.csv")
    for fills in first.fills, pd.read_csv("fills.csv"), pickle.loads(pickle.dumps(first)).fills:
        pd.testing.assert_frame_equal(cellfill.fill(orders, decisions=fills).fills, first.fills)


def test_second_review_keeps_first_decisions(orders):
    fills = cellfill.fill(orders).fills
    fills.loc[["r0", "r3"], "value"] = ["Oslo", None]
    fills.loc["r6", "action"] = "accept"
    second = cellfill.fill(orders, decisions=fills)
    fills = second.fills.copy()
    fills.loc["r9", "value"] = 12
    third = cellfill.fill(orders, decisions=fills)
    assert third.table.qty["r9"] == 12
    pd.testing.assert_frame_equal(third.fills.drop("r9"), second.fills.drop("r9"))


def test_action_column_accepts_fill_and_suggestion(orders):
    fills = cellfill.fill(orders, min_confidence=1).fills
    assert fills.value["r0"] is None
    fills.loc[["r0", "r3", "r9"], "action"] = ["accept", "reject", "replace"]
    fills.loc["r9", "value"] = np.int64(12)
    table = cellfill.fill(orders, decisions=fills).table
    assert (table.city["r0"], table.qty["r9"]) == (fills.best_guess["r0"], 12)
    assert pd.isna(table.total["r3"])


def test_formula_is_derived_from_replacement(rng):
    frame = pd.DataFrame(generate_orders(rng))
    frame.loc[5, ["qty", "total"]] = None
    model = cellfill.Model.fit(frame)
    fills = model.apply(frame).fills
    fills.loc[fills.column == "qty", "value"] = 7
    assert model.apply(frame, decisions=fills).table.total[5] == 7 * frame.price[5]


def test_polars_edit_that_casts_values_changes_one_cell(rng):
    frame = pl.DataFrame(copy_with_nulls(generate_orders(rng)))
    fills = cellfill.fill(frame, columns=["qty", "total"]).fills
    value = pl.when(pl.col("row") == 9).then(pl.lit("12")).otherwise(pl.col("value").cast(str))
    result = cellfill.fill(frame, decisions=fills.lazy().with_columns(value=value))
    assert result.fills.filter(source="reviewer")["row"].to_list() == [9]
    assert result.table["qty"][9] == 12


@pytest.mark.parametrize(
    ("values", "dtype", "replacement"),
    [
        ([1.5, 2.25, 3], None, 0.1 + 0.2),
        ([1.5, 2.25, 3], "float32", np.float32(0.1)),
        ([2**53 + 1, 5, 7], "Int64", 2**53 + 3),
        ([Decimal("1.25"), Decimal("2.10"), Decimal("3.00")], object, Decimal("9.99")),
        ([True, False, True], "boolean", np.False_),
        (["x", "y", "z"], "category", "new"),
        (pd.date_range("2020-01-01", periods=3), None, pd.Timestamp("2021-03-04")),
        (pd.date_range("2020-01-01 08:30", periods=3), None, pd.Timestamp("2021-03-04")),
        (
            pd.date_range("2020-01-01 08:30", periods=3, tz="Asia/Tokyo"),
            None,
            pd.Timestamp("2021-03-04 05:06:07", tz="Europe/Oslo"),
        ),
        (
            pd.date_range("2020-01-01 08:30:00.125", periods=3, tz="Asia/Tokyo"),
            None,
            pd.Timestamp("2021-03-04 05:06:07.250", tz="UTC"),
        ),
        (pd.to_timedelta([90.5, 3, 4], "s"), None, pd.Timedelta(seconds=100.25)),
        (pd.period_range("2020-01", periods=3, freq="M"), None, pd.Period("2024-05")),
    ],
)
def test_replacement_keeps_its_exact_value(values, dtype, replacement):
    frame = pd.DataFrame({"k": list("abc"), "v": pd.Series(values, dtype=dtype)})
    frame = frame.iloc[[0, 1, 2] * 20].reset_index(drop=True)
    masked = frame.assign(v=frame.v.drop([3, 4]).reindex(frame.index))
    fills = cellfill.fill(masked).fills
    assert list(fills.value) == list(frame.v[3:5])
    fills.at[3, "value"] = replacement
    result = cellfill.fill(masked, decisions=fills)
    assert list(result.table.v[3:5]) == [replacement, frame.v[4]]
    assert list(result.fills.source == "reviewer") == [True, False]


def test_number_is_not_read_with_file_thousands_mark():
    Path("in.csv").write_text("k;v\n" + "a;1.234,125\nb;7,5\n" * 20 + "a;\n")
    fills = cellfill.fill("in.csv").fills
    fills = fills.set_column(2, "value", pa.array([1.234]))
    cellfill.fill("in.csv", decisions=fills, output="out.csv")
    assert Path("out.csv").read_text().endswith("a;1,234\n")


def test_decisions_file_is_applied_and_protected(orders):
    decision = {"row": 0, "column": "city", "action": "replace", "value": "Oslo"}
    path = Path("decisions.jsonl")
    path.write_text(json.dumps(decision) + "\n")
    assert cellfill.fill(orders, decisions=path).table.city["r0"] == "Oslo"
    with pytest.raises(cellfill.UsageError, match="`output` would overwrite the `decisions` file"):
        cellfill.fill(orders, decisions=path, output=path)
    with pytest.raises(FileNotFoundError):
        cellfill.fill(orders, decisions="absent.jsonl")


def test_review_holds_for_output_file_with_index(orders):
    fills = cellfill.fill(orders).fills
    fills.loc["r0", "value"] = "Oslo"
    cellfill.fill(orders, decisions=fills, output="out.csv")
    assert pd.read_csv("out.csv", index_col="order").city["r0"] == "Oslo"


@pytest.mark.parametrize("change", ["decided row", "untouched row", "order", "filled"])
def test_decisions_for_another_table_version_are_refused(orders, change):
    result = cellfill.fill(orders)
    fills = result.fills
    fills.loc["r0", "value"] = "Oslo"
    changed = {"order": orders.iloc[::-1], "filled": result.table}.get(change, orders.copy())
    if change.endswith("row"):
        changed.loc["r0" if change == "decided row" else "r6", "price"] += 1
    with pytest.raises(cellfill.Error, match=r"`decisions`, row \d+: row \d+ has changed"):
        cellfill.fill(changed, decisions=fills, output="out.csv")
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"value": "many"}, r'row 2: "many" is not a value of type number'),
        ({"action": "keep"}, r"row 2: there is no action 'keep'"),
        ({"action": "accept", "value": None}, r"row 2: the action is accept, but"),
        ({"action": "replace", "value": None}, r"row 2: the replacement .* has no value"),
        ({"row": -1}, r"row 2: row is -1"),
        ({"column": "price", "value": 1}, r"row 2: .*\"price\" is not a"),
    ],
)
def test_invalid_edit_is_located_in_frame(orders, edit, message):
    fills = cellfill.fill(orders).fills.assign(action=None)
    for name, value in edit.items():
        fills.loc["r3", name] = value
    with pytest.raises(cellfill.Error, match="`decisions`, " + message):
        cellfill.fill(orders, decisions=fills)


def test_invalid_decisions_argument_is_refused(orders):
    fills = cellfill.fill(orders).fills
    with pytest.raises(TypeError, match="decisions cannot be a list"):
        cellfill.fill(orders, decisions=[1])
    with pytest.raises(cellfill.Error, match='`decisions` has no column "row"'):
        cellfill.fill(orders, decisions=orders)
    with pytest.raises(cellfill.UsageError, match=r"`decisions`.*`imputations`"):
        cellfill.fill(orders, decisions=fills, imputations=2)
