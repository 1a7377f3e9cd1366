"""A result describes the input as it was read, and never overwrites it by accident."""

from pathlib import Path

import cellfill
import pytest

TABLE = "city,country\n" + "Paris,France\nRome,Italy\n" * 1500 + "Rome,\n"


@pytest.mark.parametrize(
    "replacement", ["", TABLE.replace("Rome", "Milano")], ids=["empty", "longer"]
)
def test_fills_and_report_survive_overwritten_input(replacement):
    Path("in.csv").write_text(TABLE)
    result = cellfill.Model.fit("in.csv").apply("in.csv")
    Path("in.csv").write_text(replacement)
    assert [(record["row"], record["value"]) for record in result.fills.to_pylist()] == [
        (3000, "Italy")
    ]
    result.report("report.html")
    assert "Rome" in Path("report.html").read_text()


def test_model_is_not_saved_over_training_table():
    Path("in.csv").write_text(TABLE)
    with pytest.raises(Exception, match="would overwrite the input table"):
        cellfill.Model.fit("in.csv").save("in.csv")
    assert Path("in.csv").read_text() == TABLE
