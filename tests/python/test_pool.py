"""Rubin's rules. tests/mice compares them with mice::pool."""

import math

import cellfill
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf


def test_pooled_statistics_follow_the_formulas():
    # The within variance is 2 and the between variance is 1, so the total is 10/3 and lambda 0.4.
    pooled = cellfill.pool([(1, 1), (2, 2), (3, 3)])
    assert pooled.estimate == pytest.approx([2])
    assert pooled.std_error == pytest.approx([math.sqrt(10 / 3)])
    assert pooled.df == pytest.approx([12.5])
    assert pooled.fmi == pytest.approx([(2 / 3 + 2 / 15.5) / (5 / 3)])
    observed_df = 18 / 20 * 17 * 0.6
    expected_df = 12.5 * observed_df / (12.5 + observed_df)
    assert cellfill.pool([1, 2, 3], [1, 2, 3], complete_df=17).df == pytest.approx([expected_df])


def test_identical_results_give_the_normal_interval():
    pooled = cellfill.pool([(3, 4)] * 5, confidence=0.9)
    assert (pooled.df[0], pooled.fmi[0]) == (math.inf, 0)
    assert [*pooled.conf_low, *pooled.conf_high] == pytest.approx([3 - 3.289707, 3 + 3.289707])
    assert pooled.p_value == pytest.approx([0.1336144])


def generate_frames():
    rng = np.random.default_rng(0)
    x = rng.normal(size=90)
    return [
        pd.DataFrame({"x": x, "y": x + rng.normal(size=90), "level": rng.integers(3, size=90)})
        for _ in range(4)
    ]


@pytest.mark.parametrize(
    "convert",
    [
        lambda fit: (fit.params, fit.bse**2),
        lambda fit: (fit.params, fit.cov_params()),
        lambda fit: (dict(fit.params), dict(fit.bse**2)),
        lambda fit: [list(fit.params), fit.cov_params().to_numpy()],
    ],
)
def test_estimates_with_variances_match_statsmodels_results(convert):
    fits = [smf.ols("y ~ x", frame).fit() for frame in generate_frames()]
    expected = cellfill.pool(iter(fits))
    assert expected.terms == list(expected.to_pandas().index) == ["Intercept", "x"]
    assert str(expected).splitlines()[2].split()[:2] == ["x", f"{expected.estimate[1]:.4g}"]
    pooled = cellfill.pool(map(convert, fits), complete_df=88)
    np.testing.assert_allclose(pooled.to_pandas(), expected.to_pandas())


def test_multinomial_coefficients_are_pooled_by_level_and_term():
    fits = [smf.mnlogit("level ~ x", frame).fit(disp=False) for frame in generate_frames()]
    pooled = cellfill.pool(fits)
    expected = np.mean([fit.params.loc["x", 1] for fit in fits])
    assert pooled.estimate[pooled.terms.index((1, "x"))] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"results": [(1, 1)]}, "at least 2 imputations, not 1"),
        ({"results": [1, 2]}, r"results\[0\] is a int"),
        ({"results": [1, 2], "variances": [1]}, "variances has 1"),
        ({"results": [({"a": 1}, [1]), ({"b": 1}, [1])]}, r"results\[1\] has the terms \['b'\]"),
        ({"results": [([1, 2], [1])] * 2}, "one variance for each estimate"),
        ({"results": [(1, 1), (1, -1)]}, "the variance -1.0"),
        ({"results": [(1, 1), (math.nan, 1)]}, "the estimate nan"),
        ({"results": [(1, 1)] * 2, "confidence": 95}, "between 0 and 1, not 95"),
        ({"results": [(1, 1)] * 2, "complete_df": 0}, "greater than 0, not 0"),
    ],
)
def test_invalid_input_is_rejected(arguments, message):
    with pytest.raises(cellfill.UsageError, match=message):
        cellfill.pool(**arguments)
