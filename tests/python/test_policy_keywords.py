"""The keywords exact_only, config and write_config, and Imputer's columns."""

import pickle
from pathlib import Path

import cellfill
import pandas as pd
import pytest
from sklearn.base import clone
from support import generate_orders


@pytest.fixture
def orders(rng):
    """Row 0 lacks a derived total, row 1 an estimated tip, and row 2 a random discount."""
    frame = pd.DataFrame(generate_orders(rng))[["price", "qty", "total"]]
    frame["tip"] = [round(price * rng.gauss(0.15, 0.01), 2) for price in frame.price]
    frame["discount"] = [round(rng.uniform(1, 9), 2) for _ in frame.index]
    frame.loc[0, "total"] = frame.loc[1, "tip"] = frame.loc[2, "discount"] = None
    return frame


def write_config(text):
    path = Path("policy.toml")
    path.write_text(text)
    return path


def list_incomplete_columns(frame):
    return list(frame.columns[frame.isna().any()])


def test_exact_only_leaves_estimates_as_suggestions(orders):
    model = pickle.loads(pickle.dumps(cellfill.Model.fit(orders, exact_only=True)))
    for result in cellfill.fill(orders, exact_only=True), model.apply(orders):
        assert list_incomplete_columns(result.table) == ["tip", "discount"]
        assert float(result.fills.best_guess[1]) == pytest.approx(0.15 * orders.price[1], rel=0.3)
    with pytest.raises(cellfill.UsageError, match="`exact_only=True` and `fill_all=True`"):
        cellfill.fill(orders, exact_only=True, fill_all=True)


def test_config_sets_column_policy_and_model_keeps_it(orders):
    config = write_config(
        '[columns.total]\nfill = "never"\n[columns.discount]\nmethod = "constant"\nvalue = 0\n'
    )
    model = cellfill.Model.fit(orders, config=config)
    for result in cellfill.fill(orders, config=config), model.apply(orders):
        assert list_incomplete_columns(result.table) == ["total"]
        assert result.table.discount[2] == 0


def test_keywords_override_config(orders):
    config = write_config(
        'exact_only = true\nmark_filled = true\nignore = ["discount"]\n'
        "[columns.tip]\nbounds = [1000, 2000]\n"
    )
    assert "tip_filled" in cellfill.fill(orders, config=config).table
    table = cellfill.fill(
        orders,
        config=config,
        fill_all=True,
        mark_filled=False,
        ignore="total",
        bounds={"tip": (0, 999)},
    ).table
    assert list(table) == list(orders)
    assert list_incomplete_columns(table) == ["total", "discount"]
    assert table.tip[1] < 999


def test_config_names_outputs_and_evaluation(orders):
    config = write_config('output = "a.csv"\ncolumn = "total"\nrate = [0.3]\n')
    assert cellfill.fill(orders, config=config, output="b.csv").table is None
    assert not Path("a.csv").exists()
    cellfill.fill(orders, config=config)
    assert list_incomplete_columns(pd.read_csv("a.csv")) == ["tip", "discount"]
    assert set(cellfill.evaluate(orders, config=config).rate) == {0.3}
    assert set(cellfill.evaluate(orders, config=config, rates=[0.1]).rate) == {0.1}


@pytest.mark.parametrize("text", ["seed = 1\nfill_al = true\n", '\n[columns.tipp]\nfill = "all"\n'])
def test_config_error_names_line_and_writes_nothing(orders, text):
    with pytest.raises(cellfill.Error, match=r"policy\.toml, line 2"):
        cellfill.fill(orders, config=write_config(text), output="out.csv")
    assert not Path("out.csv").exists()


def test_profile_writes_config_that_changes_nothing(orders):
    orders.to_csv("in.csv", index=False)
    cellfill.profile(orders, write_config=Path("policy.toml"))
    assert '[columns."tip"]' in Path("policy.toml").read_text()
    assert cellfill.fill(orders, config="policy.toml").table.equals(cellfill.fill(orders).table)
    with pytest.raises(cellfill.UsageError, match="`write_config` would overwrite the input"):
        cellfill.profile("in.csv", write_config="in.csv")


def test_imputer_fills_only_its_columns(orders):
    imputer = clone(cellfill.Imputer(columns=["Total", "discount"], add_indicator=True))
    filled = imputer.fit_transform(orders)
    assert list_incomplete_columns(filled) == ["tip"]
    assert filled.total[0] == orders.price[0] * orders.qty[0]
    assert list(filled)[5:] == ["missingindicator_total", "missingindicator_discount"]
    assert list(imputer.get_feature_names_out()) == list(filled)


def test_imputer_policy_has_no_median_fallback(orders):
    exact = cellfill.Imputer(exact_only=True).fit_transform(orders)
    assert list_incomplete_columns(exact) == ["tip", "discount"]
    config = write_config('output = "out.csv"\n[columns.total]\nfill = "never"\n')
    imputer = cellfill.Imputer(config=config).fit(orders)
    config.unlink()
    assert list_incomplete_columns(imputer.transform(orders)) == ["total"]
    assert not Path("out.csv").exists()
