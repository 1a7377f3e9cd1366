"""The Python package on pandas, Polars and pyarrow."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from decimal import Decimal
from pathlib import Path

import cellfill
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mock_llm_server import MockLlmServer
from support import copy_with_nulls, format_csv, generate_orders


def create_pandas_frame(rows):
    frame = pd.DataFrame(rows, index=[f"r{i // 2}" for i in range(len(rows))])
    dtypes = {"city": "category", "qty": "Int16", "west": "boolean", "price": "float32"}
    frame = frame.astype(dtypes | {"day": "datetime64[ns]", "due": "datetime64[s]"})
    frame[7] = [[1], "mixed", 2.5] * (len(rows) // 3)
    return frame.rename_axis(index="order", columns="field")


def create_polars_frame(rows):
    cities = pl.Enum(["Las Vegas", "Atlanta", "Boston", "Denver"])
    return pl.DataFrame(rows).cast({"city": cities, "qty": pl.UInt8})


def create_sliced_table(rows):
    return pa.Table.from_pylist(rows[:5] + rows).slice(5)


@pytest.mark.parametrize(
    "create_frame",
    [
        create_pandas_frame,
        create_polars_frame,
        pl.DataFrame,
        create_sliced_table,
        pa.RecordBatch.from_pylist,
    ],
)
def test_output_type_matches_input_and_input_is_unchanged(rng, create_frame):
    complete = generate_orders(rng)
    masked = create_frame(copy_with_nulls(complete))
    result = cellfill.fill(masked)
    assert type(result.table) is type(masked)
    assert result.table.equals(create_frame(complete))
    assert masked.equals(create_frame(copy_with_nulls(complete)))
    assert len(result.fills) == 10
    if create_frame is create_pandas_frame:
        pd.testing.assert_frame_equal(result.table, create_frame(complete))


def test_result_supports_explain_repr_report_and_pickle(rng):
    rows = copy_with_nulls(generate_orders(rng))
    frame = pd.DataFrame(rows).rename(columns={"city": "<b>city"})
    result = cellfill.fill(frame, mark_filled=True)
    frame.loc[:, "price"] = 0.0  # The evidence refers to a snapshot of the input.
    assert result.table["total_filled"].sum() == 2
    assert result.summary.columns["total"].sources == {"rules": 2}
    assert "<b>" not in result._repr_html_()
    result.report("report.html")
    assert "price" in Path("report.html").read_text()
    copy = pickle.loads(pickle.dumps(result))
    assert "total = price × qty" in copy.explain(3, "total")
    assert copy.fills.set_index("row").loc[3, "low"] == rows[3]["price"] * rows[3]["qty"]
    with pytest.raises(KeyError):
        copy.explain(1, "total")


def test_model_fills_single_row_with_untyped_nulls(rng):
    rows = generate_orders(rng)
    model = pickle.loads(pickle.dumps(cellfill.Model.fit(pd.DataFrame(rows))))
    for null_value in (None, float("nan")):
        row = pd.DataFrame([rows[0] | dict.fromkeys(["city", "total", "due", "west"], null_value)])
        assert model.apply(row).table.to_dict("records") == rows[:1]
    row = pd.DataFrame([rows[0] | {"price": float("nan")}]).convert_dtypes()
    assert model.apply(row).table.price[0] == rows[0]["price"]


def test_profile_evaluate_and_lakes(rng):
    rows = generate_orders(rng)
    frame = pd.DataFrame(rows)
    assert "phone" in cellfill.profile(frame).columns["city"].dependencies
    scores = cellfill.evaluate(frame, columns="city", rates=[0.3]).set_index("method")
    assert scores.exact["all"] > 0.9 > scores.exact["mode"]
    Path("guide.csv").write_text(format_csv(rows))
    lake = cellfill.Lake.build("guide.csv", "lake")
    assert lake.search(rows[0]["name"])[0] == lake.table(lake.info().tables - 1)
    names = frame[["name", "city"]].astype({"city": "category"})
    names.loc[names.city == "Boston", "city"] = None
    names["city"] = names.city.cat.remove_unused_categories()
    assert list(cellfill.fill(names, lake=lake).table.city) == list(frame.city)


def test_errors_are_builtin_exceptions_that_name_keywords(rng):
    frame = pd.DataFrame(generate_orders(rng))
    with pytest.raises(ValueError, match=r'(?s)`columns`.*Did you mean "city"'):
        cellfill.fill(frame, columns="citty")
    with pytest.raises(TypeError, match="fill_all"):
        cellfill.fill(frame, fillall=True)
    with pytest.raises(TypeError, match="no table"):
        cellfill.fill([1, 2])
    with pytest.raises(FileNotFoundError):
        cellfill.fill("absent.csv")


def test_fill_releases_gil_and_handles_sigint(rng):
    release, steps = threading.Event(), []

    def interrupt(*step):
        steps.append(step)
        if llm.requests:  # A Python thread handled the request, so the GIL is released.
            os.kill(os.getpid(), signal.SIGINT)

    with MockLlmServer(lambda _: release.wait(20) and "x") as llm:
        with pytest.raises(KeyboardInterrupt):
            options = {"llm": "m", "llm_url": llm.options[-1], "llm_concurrency": 1}
            cellfill.fill(
                pd.DataFrame(generate_orders(rng)), columns="chef", progress=interrupt, **options
            )
        release.set()
        for thread in threading.enumerate():
            if "run_function" in thread.name:
                thread.join()
    assert len(llm.requests) == 1
    assert steps[0][0] == "learning"


def test_packaged_command_reads_and_writes_parquet_through_pyarrow(rng):
    complete = generate_orders(rng)
    pq.write_table(
        pa.Table.from_pylist(copy_with_nulls(complete)), "in.parquet", row_group_size=100
    )
    command = [sys.executable, "-m", "cellfill", "fill", "in.parquet", "-o", "out.parquet"]
    subprocess.run(command, check=True)
    assert pq.read_table("out.parquet").to_pylist() == complete
    Path("in.parquet").write_bytes(b"PAR1 PAR1")
    assert b"not a whole Parquet" in subprocess.run(command, capture_output=True).stderr


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([Decimal("19.990000000000000001"), Decimal("2.1"), Decimal(3)], object),
        ([2**53 + 1, 5, 7], "Int64"),
        ([2**64 - 1, 5, 7], "UInt64"),
        (pd.date_range("2020-01-01 00:00:03.123456789", periods=3, tz="Asia/Tokyo"), None),
        (pd.to_timedelta([90.5, 3, 4], "s"), None),
        (pd.period_range("2020-01", periods=3, freq="M"), None),
        (pd.cut([0, 10, 20], 3), None),
        ([4.5, "some", 2], object),
        ([0.25, 1, 2], "float16"),
        ([0.25, 1, 2], "Sparse[float]"),
        ([1j, 2j, 3j], None),
        (["a", "b", "c"], "string"),
    ],
)
def test_fill_preserves_exact_value_and_dtype(values, dtype):
    complete = (
        pd.DataFrame({"k": list("abc"), "v": pd.Series(values, dtype=dtype)})
        .iloc[[0, 1, 2] * 20]
        .reset_index(drop=True)
    )
    masked = complete.assign(v=complete.v.drop(3).reindex(complete.index))
    pd.testing.assert_frame_equal(cellfill.fill(masked).table, complete, check_exact=True)


def test_missing_tokens_in_numeric_column_are_filled_with_numbers():
    frame = pd.DataFrame({"w": range(60), "v": [1.5 * i for i in range(60)]}).astype({"v": object})
    frame.loc[3, "v"], frame.loc[5, "v"] = "N/A", -999
    assert list(cellfill.fill(frame, missing=-999.0).table.v[2:6]) == [3, 4.5, 6, 7.5]


def test_parquet_lake_column_is_added_as_numeric_and_objects_pass_through(rng):
    rows = generate_orders(rng)
    pq.write_table(pa.Table.from_pylist(rows), "guide.parquet")
    frame = (
        pl.DataFrame(rows)
        .select("name")
        .with_columns(odd=pl.Series([object] * 240, dtype=pl.Object))
    )
    filled = cellfill.fill(frame, lake="guide.parquet", columns="price").table
    assert filled["price"].to_list() == [row["price"] for row in rows]
    assert filled["odd"][0] is object


def test_later_report_equals_one_requested_with_the_fill(rng):
    frame = pd.DataFrame(copy_with_nulls(generate_orders(rng)))
    cellfill.fill(frame, report="first.html")
    cellfill.fill(frame).report("later.html")
    first, later = (Path(name).read_text() for name in ("first.html", "later.html"))
    assert '"validation":{' in first
    assert later.replace("later.html", "first.html") == first
