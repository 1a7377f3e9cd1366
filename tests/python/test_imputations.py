"""`imputations`: the completed frames and the long table, for each kind of input."""

import pickle
from pathlib import Path

import cellfill
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import generate_survey, run_cellfill

ROW_COUNT = 120


@pytest.fixture
def table(rng):
    return pa.Table.from_pylist(generate_survey(rng, ROW_COUNT))


@pytest.mark.parametrize("uses_model", [False, True])
def test_pandas_frames_keep_index_and_dtypes(table, uses_model):
    frame = table.to_pandas().astype({"age": "Int16", "region": "category"})
    frame.index = pd.Index([f"row {index}" for index in range(ROW_COUNT)], name="label")
    fill = cellfill.Model.fit(frame).apply if uses_model else cellfill.fill
    result = fill(frame, imputations=3)
    assert len(result.imputations) == result.summary.sampler.imputations == 3
    assert not result.imputations[0].equals(result.imputations[1])
    for completed in result.imputations:
        assert completed.notna().all(axis=None)
        pd.testing.assert_frame_equal(completed.mask(frame.isna()), frame)
    assert list(result.table[".id"]) == list(range(1, ROW_COUNT + 1)) * 4
    for index, expected in enumerate([frame, *result.imputations]):
        part = result.table[result.table[".imp"] == index].iloc[:, 2:].set_axis(frame.index)
        pd.testing.assert_frame_equal(part, expected)


def test_pandas_token_is_null_in_the_input_rows(table):
    frame = table.to_pandas()
    result = cellfill.fill(frame.fillna({"region": "n/a"}), missing="n/a", imputations=1)
    pd.testing.assert_frame_equal(result.table.iloc[:ROW_COUNT, 2:], frame)


@pytest.mark.parametrize("convert", [pl.from_arrow, lambda table: table.to_batches()[0]])
def test_frames_are_of_the_input_kind(table, convert):
    frame = convert(table)
    result = cellfill.fill(frame, imputations=2)
    expected = cellfill.fill(table, imputations=2)
    for output, expected_output in zip(
        [result.table, *result.imputations], [expected.table, *expected.imputations], strict=True
    ):
        assert type(output) is type(frame)
        assert pa.table(output).to_pylist() == expected_output.to_pylist()
    assert result.imputations[0].schema == frame.schema


def test_numpy_arrays(table):
    array = table.select(["age", "income"]).to_pandas().to_numpy()
    result = cellfill.fill(array, imputations=2)
    assert not np.isnan(result.imputations).any()
    np.testing.assert_array_equal(result.table[:, 2:], np.vstack([array, *result.imputations]))
    np.testing.assert_array_equal(result.table[:, 0], np.repeat([0, 1, 2], ROW_COUNT))


def test_python_equals_the_command_line(table):
    pq.write_table(table, "in.parquet")
    run_cellfill("fill", "in.parquet", "-o", "cli.parquet", "--imputations", 3, "--seed", 5)
    expected = pq.read_table("cli.parquet")
    for source in (table, "in.parquet"):
        result = cellfill.fill(source, imputations=3, seed=5)
        assert result.table.equals(expected)
        assert result.imputations[2].equals(expected[3 * ROW_COUNT :].select(table.column_names))
    result = cellfill.fill("in.parquet", imputations=3, seed=5, output="python.parquet")
    assert result.imputations is None
    assert pq.read_table("python.parquet").equals(expected)


def test_result_has_diagnostics_and_no_evidence(table):
    result = cellfill.fill(table, imputations=2)
    result.report("report.html")
    assert "R-hat" in Path("report.html").read_text()
    assert "for 2 imputations" in result._repr_html_()
    assert pickle.loads(pickle.dumps(result)).imputations == result.imputations
    with pytest.raises(cellfill.UsageError, match="has no evidence"):
        result.explain(0, "age")
    with pytest.raises(cellfill.UsageError, match=r"`min_confidence` cannot .* `imputations`"):
        cellfill.fill(table, imputations=2, min_confidence=0.5)
