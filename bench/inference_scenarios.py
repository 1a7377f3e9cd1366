"""Seeded tables with known regression coefficients, whose cells are missing at random.

In each, `z` is always observed. The analysis model is correct for the complete table.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

ROW_COUNT = 500


@dataclass(frozen=True)
class Sample:
    complete: pd.DataFrame
    incomplete: pd.DataFrame
    formula: str
    coefficients: dict[str, float]  # The true values, by term of `formula`.
    is_poisson: bool = False
    covariance_type: str = "nonrobust"


def generate_normals(rng: Generator, names: list[str], correlation: float) -> pd.DataFrame:
    """Returns standard normal columns. Those k apart have the correlation `correlation` ** k."""
    indices = np.arange(len(names))
    factor = np.linalg.cholesky(correlation ** np.abs(indices[:, None] - indices))
    return pd.DataFrame(rng.normal(size=(ROW_COUNT, len(names))) @ factor.T, columns=names)


def mask_at_random(
    rng: Generator, table: pd.DataFrame, predictors: list[str], fraction: float
) -> pd.DataFrame:
    """Masks about `fraction` of `y` and of each of `predictors`.

    `y` is masked depending on `z`. A predictor is masked depending on `y` where that is observed,
    which biases an analysis of the complete rows, and on `z` elsewhere.
    """

    def draw_mask(cause: pd.Series) -> pd.Series:
        slope = 1.6 * min(fraction, 1 - fraction)
        return rng.random(ROW_COUNT) < fraction + slope * (cause.rank(pct=True) - 0.5)

    incomplete = table.copy()
    incomplete["y"] = table["y"].mask(draw_mask(table["z"]))
    cause = ((incomplete["y"] - incomplete["y"].mean()) / incomplete["y"].std()).fillna(table["z"])
    for name in predictors:
        incomplete[name] = table[name].mask(draw_mask(cause))
    return incomplete


def generate_linear(
    rng: Generator, names: list[str], slopes: dict[str, float], fraction: float
) -> Sample:
    table = generate_normals(rng, ["z", *names], 0.5)
    table["y"] = 1 + table[list(slopes)] @ pd.Series(slopes) + rng.normal(size=ROW_COUNT)
    incomplete = mask_at_random(rng, table, names, fraction)
    return Sample(table, incomplete, "y ~ " + " + ".join(slopes), {"Intercept": 1} | slopes)


def generate_count_outcome(rng: Generator) -> Sample:
    table = generate_normals(rng, ["z", "x1", "x2"], 0.4)
    rate = np.exp(0.5 + 0.5 * table.x1 - 0.3 * table.x2 + 0.2 * table.z)
    table["y"] = rng.poisson(rate).astype(float)
    incomplete = mask_at_random(rng, table, ["x1", "x2"], 0.3)
    coefficients = {"Intercept": 0.5, "x1": 0.5, "x2": -0.3, "z": 0.2}
    return Sample(table, incomplete, "y ~ x1 + x2 + z", coefficients, is_poisson=True)


def generate_six_levels(rng: Generator) -> Sample:
    effects = {"a": 0, "b": 1, "c": -1, "d": 0.5, "e": 2, "f": -0.5}
    table = generate_normals(rng, ["z", "x1"], 0.4)
    logits = np.outer(table.z, [0, 0.6, -0.6, 0.3, -0.3, 0]) - np.linspace(0, 0.8, 6)
    table["level"] = np.array(list(effects))[(logits + rng.gumbel(size=logits.shape)).argmax(1)]
    mean = 1 + table.level.map(effects) + 0.7 * table.x1 + 0.4 * table.z
    table["y"] = mean + rng.normal(size=ROW_COUNT)
    incomplete = mask_at_random(rng, table, ["level", "x1"], 0.3)
    contrasts = {f"level[T.{level}]": effects[level] for level in "bcdef"}
    coefficients = {"Intercept": 1, "x1": 0.7, "z": 0.4} | contrasts
    return Sample(table, incomplete, "y ~ level + x1 + z", coefficients)


def generate_heteroskedastic(rng: Generator) -> Sample:
    table = generate_normals(rng, ["z", "x1", "x2"], 0.4)
    errors = np.exp(0.5 * table.x1) * rng.normal(size=ROW_COUNT)
    table["y"] = 1 + table.x1 - 0.5 * table.x2 + 0.5 * table.z + errors
    incomplete = mask_at_random(rng, table, ["x1", "x2"], 0.3)
    coefficients = {"Intercept": 1, "x1": 1, "x2": -0.5, "z": 0.5}
    return Sample(table, incomplete, "y ~ x1 + x2 + z", coefficients, covariance_type="HC3")


def generate_thirty_columns(rng: Generator) -> Sample:
    slopes = {"z": 0.4, "x1": 0.6, "x7": -0.5, "x14": 0.3, "x21": 0.15, "x28": 0}
    return generate_linear(rng, [f"x{index}" for index in range(1, 29)], slopes, 0.2)


def generate_half_missing(rng: Generator) -> Sample:
    slopes = {"z": 0.4, "x1": 0.6, "x2": -0.5, "x3": 0.3, "x4": 0}
    return generate_linear(rng, ["x1", "x2", "x3", "x4"], slopes, 0.6)  # 5 of 6 columns.


SCENARIOS: dict[str, Callable[[Generator], Sample]] = {
    "count_outcome": generate_count_outcome,
    "six_levels": generate_six_levels,
    "heteroskedastic": generate_heteroskedastic,
    "thirty_columns": generate_thirty_columns,
    "half_missing": generate_half_missing,
}
