"""Frames as a lake, and updating a lake from Python."""

from pathlib import Path

import cellfill
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import format_csv, generate_word


@pytest.fixture
def peaks(rng):
    return [{"peak": generate_word(rng), "height": rng.randint(900, 8000)} for _ in range(40)]


def look_up_heights(peaks, lake):
    """Checks the fills of the first and the last height, and returns the text of their evidence."""
    rows = [dict(row) for row in peaks]
    rows[0]["height"] = rows[-1]["height"] = None
    result = cellfill.fill(pa.Table.from_pylist(rows), lake=lake, sources="lookup")
    assert result.table.to_pylist() == peaks
    return result.explain(0, "height") + result.explain(len(rows) - 1, "height")


@pytest.mark.parametrize(
    "create_frame",
    [
        pd.DataFrame,
        pl.DataFrame,
        pl.LazyFrame,
        pa.Table.from_pylist,
        lambda rows: pd.DataFrame(rows).set_index("peak"),
    ],
)
def test_frame_serves_as_a_lake(peaks, create_frame):
    assert "frame 1, row 40" in look_up_heights(peaks, create_frame(peaks))
    assert "atlas, row 40" in look_up_heights(peaks, {"atlas": create_frame(peaks)})


def test_list_combines_frames_and_paths(peaks):
    Path("north.csv").write_text(format_csv(peaks[:20]))
    evidence = look_up_heights(peaks, [Path("north.csv"), pd.DataFrame(peaks[20:])])
    assert "north.csv, row 1" in evidence
    assert "frame 1, row 20" in evidence


def test_frame_adds_a_column(peaks):
    names = pd.DataFrame(peaks)[["peak"]]
    filled = cellfill.fill(names, lake=pd.DataFrame(peaks), columns="height").table
    assert filled.to_dict("records") == peaks


def test_other_objects_are_refused(peaks):
    with pytest.raises(TypeError, match="int is no table"):
        cellfill.fill(pd.DataFrame(peaks), lake=[3])


def test_evaluate_excludes_the_frame_under_test(peaks):
    frame = pd.DataFrame(peaks)
    options = {"columns": "height", "sources": "lookup"}
    with_copy = cellfill.evaluate(frame, lake=frame[::-1], **options)
    with_atlas = cellfill.evaluate(frame, lake=frame.assign(country="Chile"), **options)
    assert with_copy["exact"].max() < 0.2
    assert with_atlas["exact"].max() == 1


def test_lake_replaces_and_removes_a_file(peaks):
    Path("peaks.csv").write_text(format_csv(peaks[:10]))
    lake = cellfill.Lake.build("peaks.csv", "lake")
    Path("peaks.csv").write_text(format_csv(peaks))
    lake.add("peaks.csv")
    assert (lake.info().tables, len(lake.table(0).rows)) == (1, 40)
    assert lake.remove(Path("peaks.csv")) == 1
    with pytest.raises(cellfill.Error, match="no table from this path"):
        lake.remove("peaks.csv")
