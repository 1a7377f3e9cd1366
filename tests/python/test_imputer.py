"""The scikit-learn transformer."""

import numpy as np
import pandas as pd
import pytest
from cellfill import Imputer
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator
from support import copy_with_nulls, generate_orders


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_imputer_passes_sklearn_estimator_checks():
    check_estimator(Imputer())


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_pipeline_passes_cross_validation(rng, output):
    complete = generate_orders(rng)
    frame = pd.DataFrame(copy_with_nulls(complete))[["phone", "city", "price", "qty", "total"]]
    target = [row["total"] + 50 * (row["city"] == "Boston") for row in complete]
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["city"]),
        ("passthrough", ["total", "missingindicator_total"]),
    )
    pipeline = make_pipeline(Imputer(add_indicator=True), encode, Ridge(0.01)).set_output(
        transform=output
    )
    order = np.random.default_rng(0).permutation(len(complete))
    folds = [
        (np.union1d(part, [3]), np.setdiff1d(order, part)) for part in (order[:160], order[80:])
    ]
    assert min(cross_val_score(pipeline, frame, target, cv=folds, error_score="raise")) > 0.999


def test_no_nan_is_left_in_any_numeric_column():
    generator = np.random.default_rng(0)
    table = np.column_stack(
        [generator.integers(10**9, 2 * 10**9, 60), generator.normal(size=60), np.full(60, np.nan)]
    )
    table[:5, :2] = np.nan
    imputer = Imputer(add_indicator=True)
    filled = imputer.fit_transform(table)
    assert not np.isnan(filled).any()
    assert (filled[5:, :2] == table[5:, :2]).all()
    assert list(imputer.get_feature_names_out())[2:4] == ["x2", "missingindicator_x0"]
    assert filled[:, 3].sum() == 5
