"""The labels and typed values of Result.fills, and Series and LazyFrame inputs."""

from datetime import date
from pathlib import Path

import cellfill
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import copy_with_nulls, generate_orders


@pytest.mark.parametrize("output", [None, "out.csv"])
@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"r{i // 6}" for i in range(240)], name="order"),
        pd.MultiIndex.from_product([range(24), list("abcdefghij")], names=["shop", None]),
        pd.RangeIndex(1000, 760, -1),
    ],
    ids=["duplicates", "levels", "range"],
)
def test_pandas_fills_have_index_labels_and_typed_values(rng, index, output):
    complete = generate_orders(rng)
    frame = pd.DataFrame(copy_with_nulls(complete), index).astype({"qty": "Int16"})
    fills = cellfill.fill(frame, output=output).fills
    assert list(fills["row"]) == list(range(0, 30, 3))
    pd.testing.assert_index_equal(fills.index, index[:30:3], exact=False)
    expected = [complete[row][name] for row, name in zip(fills.row, fills.column, strict=True)]
    assert list(fills.value) == expected
    assert list(map(type, fills.value[:5])) == [str, float, date, int, bool]
    assert fills.text.iloc[2] == expected[2].isoformat()


def test_fills_of_awkward_names_can_be_sorted():
    frame = pd.DataFrame({"k": list("abc") * 20, " v": [1.5, 2.5, 4.0] * 20})
    frame = frame.assign(v_filled=frame.k * 2).rename_axis("source")
    frame.loc[4, " v"] = frame.loc[3, "v_filled"] = None
    assert list(cellfill.fill(frame).fills.sort_values(["source", "row"]).value) == ["aa", 2.5]


@pytest.mark.parametrize("create_frame", [pl.DataFrame, pa.Table.from_pylist])
def test_arrow_values_are_typed_if_columns_have_common_type(rng, create_frame):
    complete = generate_orders(rng)
    frame = create_frame(copy_with_nulls(complete))
    for columns, convert in (["due"], None), (["qty", "total"], None), (["due", "city"], str):
        records = pa.table(cellfill.fill(frame, columns=columns).fills).to_pylist()
        assert len(records) == 2 * len(columns)
        for record in records:
            expected = complete[record["row"]][record["column"]]
            assert record["value"] == (convert(expected) if convert else expected)


def test_file_values_are_typed_after_empty_rows():
    lines = ["a;1.234,5", "b;2.000,25", ";", "c;7,5"] * 20 + ["b;", "c;", "a;1.234,5"]
    Path("in.csv").write_text("\n".join(["k;v", *lines, ""]))
    fills = cellfill.fill("in.csv", output="out.csv").fills
    assert fills.select(["row", "value", "text"]).to_pydict() == {
        "row": [80, 81],
        "value": [2000.25, 7.5],
        "text": ["2.000,25", "7,5"],
    }


@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_fills_of_complete_table_are_empty(create_frame):
    frame = create_frame({"a": [1, 2, 3]})
    fills = cellfill.fill(frame).fills
    assert len(fills) == 0
    assert cellfill.fill(frame, decisions=fills).table.equals(frame)


@pytest.mark.parametrize("name", ["level", None, 0, ("a", "b")])
def test_pandas_series_stays_series(name):
    days = pd.date_range("2024-01-01", periods=60, name="day")
    complete = pd.Series(range(0, 300, 5), days, "Int32", name)
    masked = complete.mask(complete == 35)
    result = cellfill.fill(masked)
    pd.testing.assert_series_equal(result.table, complete)
    assert result.fills.value.to_dict() == {days[7]: 35}
    assert cellfill.fill(masked, mark_filled=True).table.shape == (60, 2)
    drawn = cellfill.fill(masked, imputations=2)
    assert [type(table) for table in drawn.imputations] == [pd.Series] * 2
    assert drawn.table.shape == (180, 3)


@pytest.mark.parametrize("name", ["level", ""])
def test_polars_series_stays_series(name):
    complete = pl.Series(name, range(0, 300, 5), pl.Int32)
    result = cellfill.fill(complete.clone().scatter(7, None))
    assert result.table.equals(complete, check_dtypes=True, check_names=True)
    assert result.fills["value"].to_list() == [35]


def test_lazy_frame_is_collected(rng):
    complete = pl.DataFrame(generate_orders(rng))
    masked = pl.LazyFrame(copy_with_nulls(complete.to_dicts()))
    result = cellfill.fill(masked)
    assert result.table.equals(complete)
    assert result.fills.height == 10
    assert cellfill.Imputer().fit_transform(masked).equals(complete)
    drawn = cellfill.fill(masked.select("price", "qty"), imputations=2)
    assert [table.height for table in (drawn.table, *drawn.imputations)] == [
        720,
        240,
        240,
    ]
