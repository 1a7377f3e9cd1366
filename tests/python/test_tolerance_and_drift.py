"""`tolerance`, drift, and the keywords in findings."""

import re

import cellfill
import pandas as pd
import pytest
from drift_tables import generate_sales, mask_sales

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def create_sales_frame(seed, **parameters):
    return pd.DataFrame(mask_sales(generate_sales(seed, **parameters)))


@pytest.fixture(scope="module")
def model():
    return cellfill.Model.fit(pd.DataFrame(generate_sales(0)))


def test_tolerance_is_absolute_or_relative(model):
    frame = create_sales_frame(1)
    result = cellfill.fill(frame, columns="weight", tolerance={"weight": 2.5})
    assert set(result.fills["tolerance"]) == {2.5}
    assert "within ±2.5" in result.explain(3, "weight")
    assert "within ±2.5" in result._repr_html_()
    fills = model.apply(frame, columns="weight", tolerance={"weight": "10%"}).fills
    assert list(fills["tolerance"]) == pytest.approx(list(fills["value"].astype(float) / 10))


@pytest.mark.parametrize("tolerance", [{"weight": -1}, {"weight": "wide"}, {"sku": 1}, 5])
def test_invalid_tolerance_raises_usage_error(model, tolerance):
    with pytest.raises(cellfill.UsageError, match="tolerance") as error:
        model.apply(create_sales_frame(1), tolerance=tolerance)
    assert "--" not in str(error.value)


def test_imputer_min_confidence_applies_to_the_tolerance():
    frame = create_sales_frame(1)[["length", "weight"]]
    distinct_counts = [
        cellfill.Imputer(min_confidence=0.9, tolerance={"weight": tolerance})
        .fit_transform(frame)["weight"][3::20]
        .nunique()
        for tolerance in (1, 50)
    ]
    assert distinct_counts[0] == 1  # The median.
    assert distinct_counts[1] > 20


def test_fresh_rows_have_no_drift(model):
    result = model.apply(create_sales_frame(2), fill_all=True)
    assert result.summary.drifted_columns == []
    assert result.table.notna().all(axis=None)


def test_changed_prices_stop_the_lookup_but_not_the_formula(model):
    result = model.apply(create_sales_frame(3, price_seed=1))
    assert "price" in result.summary.drifted_columns
    assert result.table["price"][::20].isna().all()
    assert list(result.table["price"][1::20]) == [
        row["price"] for row in generate_sales(3, price_seed=1)[1::20]
    ]
    assert "add `fill_all=True`" in repr(result.summary)


def test_filling_a_drifted_column_warns(model):
    frame = create_sales_frame(4, weight_shift=40)
    assert model.apply(frame).table["weight"][3::20].isna().all()
    with pytest.warns(RuntimeWarning, match="'weight'.*drifted") as caught_warnings:
        result = model.apply(frame, fill_all=True)
    assert [warning.filename for warning in caught_warnings] == [__file__]
    assert result.summary.drifted_columns == ["weight"]
    assert result.table["weight"].notna().all()


def test_imputer_warns_of_drift_and_rows_do_not_depend_on_their_batch():
    imputer = cellfill.Imputer().fit(pd.DataFrame(generate_sales(0)))
    frame = create_sales_frame(5, weight_shift=40)
    with pytest.warns(RuntimeWarning, match="'weight'.*drifted"):
        filled = imputer.transform(frame)
    pd.testing.assert_frame_equal(imputer.transform(frame[3:4]), filled[3:4])


def test_finding_names_keywords_that_override_it(rng):
    ages = [rng.randint(1, 70) for _ in range(600)]
    hours = [round(20 + age / 3 + rng.gauss(0, 2)) if age >= 16 else None for age in ages]
    frame = pd.DataFrame({"age": ages, "hours": hours})
    result = cellfill.fill(frame)
    (finding,) = result.summary.notes
    assert finding in repr(result.summary)
    assert finding in repr(cellfill.profile(frame))
    assert result.summary.columns["hours"].filled == 0
    keywords = dict(re.findall(r'`(\w+)="(\w+)"`', finding))
    assert keywords["columns"] == "hours"
    assert cellfill.fill(frame, fill_all=True, **keywords).table["hours"].notna().all()
