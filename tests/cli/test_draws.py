"""The statistical properties of multiple imputation: valid intervals, shapes and exact rules."""

import io
from datetime import date, timedelta

import cellfill
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from support import generate_orders, generate_word, run_cellfill

ROW_COUNT = 600


@pytest.fixture
def generator():
    return np.random.default_rng(7)


def mask_columns(generator, table, columns, fraction=0.25):
    """Returns a copy of `table` in which `columns` are missing completely at random."""
    return table.assign(
        **{
            name: table[name].astype(object).mask(generator.random(len(table)) < fraction)
            for name in columns
        }
    )


def draw_imputations(table, *arguments, count=5):
    """Returns the imputations as one frame, whose index is the row's index in `table`."""
    table.to_csv("in.csv", index=False)
    output = run_cellfill("fill", "in.csv", "--imputations", count, *arguments).stdout
    long_table = pd.read_csv(io.StringIO(output))
    long_table.index = long_table[".id"].to_numpy() - 1
    return long_table[long_table[".imp"] > 0]


def get_draws(imputations, table, column):
    """Returns the rows of `imputations` in which `column` was drawn."""
    draws = imputations.loc[table.index[table[column].isna()]]
    assert len(draws) > 0
    assert draws[column].notna().all()
    return draws


@pytest.mark.parametrize("curvature", [0, 0.5])
def test_pooled_intervals_cover_the_true_coefficients(generator, curvature):
    row_count, true_values = 200, np.array([1, 0.8, curvature, -0.5])
    is_covered, errors, width_ratios = [], [], []
    for seed in range(40):
        z = generator.normal(size=row_count)
        x = 0.5 * z + generator.normal(size=row_count)
        y = 1 + 0.8 * x + curvature * x**2 - 0.5 * z + generator.normal(size=row_count)
        table = pd.DataFrame({"x": x, "y": y, "z": z}).round(3)
        complete = smf.ols("y ~ x + I(x**2) + z", table).fit()
        # Whether x is missing depends on y, so an analysis of the complete rows is biased.
        table["x"] = table.x.mask(generator.random(row_count) < 0.1 + 0.5 * table.y.rank(pct=True))
        pooled = cellfill.pool(
            smf.ols("y ~ x + I(x**2) + z", frame).fit()
            for _, frame in draw_imputations(table, "--seed", seed).groupby(".imp")
        )
        is_covered.append((pooled.conf_low <= true_values) & (true_values <= pooled.conf_high))
        errors.append((pooled.estimate - true_values) / pooled.std_error)
        width_ratios.append(pooled.std_error / complete.bse.to_numpy())
    # Each bound is about three standard errors from the value of a valid method.
    assert np.mean(is_covered) >= 0.89
    assert np.mean(is_covered, axis=0).min() >= 0.825
    assert np.abs(np.mean(errors, axis=0)).max() < 0.55
    assert 1 < np.mean(width_ratios) < 1.5


# By name: a function of a generator and a normal predictor, and the range of valid values.
SHAPES = {
    "skewed": (lambda g, x: np.exp(3 + 0.6 * x + g.normal(0, 1, x.size)).round(2), 0, np.inf),
    "bounded": (lambda g, x: g.beta(0.5 * np.exp(0.4 * x), 0.5).round(3), 0, 1),
    "mostly_zero": (
        lambda g, x: (g.normal(x) > 1) * g.lognormal(4, 0.7, x.size).round(2),
        0,
        np.inf,
    ),
    "count": (lambda g, x: g.poisson(np.exp(0.3 + 0.6 * x)), 0, np.inf),
    "rating": (lambda g, x: np.clip(g.normal(4 + x).round(), 1, 5).astype(int), 1, 5),
    "bimodal": (lambda g, x: g.normal(x + g.choice([20, 40], x.size)).round(2), 10, 50),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_draws_keep_the_shape_of_a_column(generator, shape):
    generate_values, low, high = SHAPES[shape]
    x = generator.normal(size=ROW_COUNT).round(3)
    complete = pd.DataFrame({"x": x, "value": generate_values(generator, x)})
    table = mask_columns(generator, complete, ["value"], 0.3)
    draws = get_draws(draw_imputations(table, count=10), table, "value")
    assert draws.value.between(low, high).all()
    assert stats.ks_2samp(draws.value, complete.value).statistic < 0.1
    assert (draws.value == 0).mean() == pytest.approx((complete.value == 0).mean(), abs=0.08)
    assert draws.value.corr(draws.x, method="spearman") == pytest.approx(
        complete.value.corr(complete.x, method="spearman"), abs=0.15
    )
    assert (draws.value % 1 == 0).all() == (complete.value % 1 == 0).all()


def test_categories_are_drawn_in_proportion(generator):
    levels = generator.choice(["red", "green", "blue"], ROW_COUNT, p=[0.6, 0.3, 0.1])
    complete = pd.DataFrame({"x": generator.normal(size=ROW_COUNT).round(3), "color": levels})
    table = mask_columns(generator, complete, ["color"])
    draws = get_draws(draw_imputations(table, count=10), table, "color")
    assert dict(draws.color.value_counts(normalize=True)) == pytest.approx(
        dict(table.color.value_counts(normalize=True)), abs=0.06
    )


def test_dates_keep_their_format_spread_and_order(generator):
    starts = [date(2023, 1, 1) + timedelta(int(day)) for day in generator.integers(700, size=400)]
    ends = [start + timedelta(int(generator.exponential(20))) for start in starts]
    table = mask_columns(generator, pd.DataFrame({"start": starts, "end": ends}), ["start", "end"])
    imputations = draw_imputations(table)
    # A row of empty fields keeps its `.id`, and is not a record.
    is_empty = table.isna().all(axis=1)
    assert is_empty.any()
    assert imputations.loc[table.index[is_empty], list(table)].isna().all(axis=None)
    table, imputations = table[~is_empty], imputations.drop(table.index[is_empty])
    for column in table:
        draws = get_draws(imputations, table, column)
        start, end = (pd.to_datetime(draws[name], format="%Y-%m-%d") for name in table)
        assert (start <= end).all()
        assert 12 < (end - start).dt.days.mean() < 30
        assert 160 < start.std().days < 240


def test_draws_follow_their_group(generator):
    groups = generator.permutation(np.repeat(np.arange(40), 15))
    means, budgets = generator.normal(50, 10, 40), generator.integers(100, 900, 40)
    complete = pd.DataFrame(
        {
            "school": [f"school {group}" for group in groups],
            "budget": budgets[groups],
            "score": generator.normal(means[groups], 3).round(1),
        }
    )
    table = mask_columns(generator, complete, ["budget", "score"])
    table.loc[groups < 3, "budget"] = None
    imputations = draw_imputations(table)
    draws = get_draws(imputations, table, "score")
    assert 2.4 < (draws.score - means[groups[draws.index]]).std() < 4
    get_draws(imputations, table, "budget")
    assert (imputations.groupby([".imp", "school"]).budget.nunique() == 1).all()
    assert imputations[imputations.school == "school 0"].budget.nunique() > 1


def test_formulas_and_key_rules_hold_in_every_draw(generator, rng):
    complete = pd.DataFrame(generate_orders(rng, 400)).drop(columns=["name", "phone"])
    table = mask_columns(generator, complete, complete.columns, 0.15)
    draws = draw_imputations(table)
    assert draws.notna().all(axis=None)
    np.testing.assert_allclose(draws.price * draws.qty, draws.total, atol=0.006)
    assert ((pd.to_datetime(draws.due) - pd.to_datetime(draws.day)).dt.days == 30).all()
    assert (draws.west == draws.city.isin(["Las Vegas", "Denver"])).all()
    undetermined = table.index[table.price.isna() & table.total.isna()]
    assert (draws.loc[undetermined].groupby(".id").total.nunique() > 1).all()


def test_constraints_hold_in_every_draw(generator):
    low = generator.normal(20, 5, ROW_COUNT).round(1)
    parts = generator.multinomial(100, [0.5, 0.3, 0.2], ROW_COUNT)
    complete = pd.DataFrame(parts, columns=["a", "b", "c"]).assign(
        low=low,
        high=(low + generator.exponential(1, ROW_COUNT)).round(1),
        level=generator.normal(0, 1, ROW_COUNT).round(2),
    )
    table = mask_columns(generator, complete, complete.columns)
    imputations = draw_imputations(table, "--bounds", "level=-1:1")
    assert imputations.notna().all(axis=None)
    assert (imputations.low <= imputations.high).all()
    assert (imputations.a + imputations.b + imputations.c == 100).all()
    assert get_draws(imputations, table, "level").level.between(-1, 1).all()


def test_inapplicable_cells_identifiers_and_free_text_stay_empty(generator, rng):
    is_employed = generator.random(ROW_COUNT) < 0.6
    complete = pd.DataFrame(
        {
            "token": [f"{rng.getrandbits(40):010x}" for _ in range(ROW_COUNT)],
            "comment": [" ".join(generate_word(rng) for _ in range(9)) for _ in range(ROW_COUNT)],
            "employed": np.where(is_employed, "yes", "no"),
            "salary": np.where(is_employed, generator.normal(5000, 900, ROW_COUNT).round(), np.nan),
            "age": generator.integers(20, 65, ROW_COUNT),
        }
    )
    table = mask_columns(generator, complete, ["token", "comment", "salary", "age"], 0.1)
    imputations = draw_imputations(table)
    for _, frame in imputations.groupby(".imp"):
        assert frame.token.isna().equals(table.token.isna())
        assert frame.comment.isna().equals(table.comment.isna())
        assert (frame.salary.notna() == is_employed).all()
        assert frame.age.notna().all()
