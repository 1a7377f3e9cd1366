"""Rubin's rules, which combine the analyses of several imputations."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._calls import UsageError

type Vector = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class PooledEstimates:
    """Each array has one element for each of `terms`. The definitions are those of mice::pool."""

    terms: list[Any]  # The estimates' labels, or their indices if they have none.
    estimate: Vector
    std_error: Vector
    df: Vector  # Barnard and Rubin's degrees of freedom.
    conf_low: Vector
    conf_high: Vector
    p_value: Vector  # Two-sided, for a true value of 0.
    fmi: Vector  # The fraction of missing information.

    def _get_statistics(self) -> dict[str, Vector]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    def to_pandas(self) -> Any:
        """Returns a DataFrame that is indexed by term."""
        import pandas as pd

        return pd.DataFrame(self._get_statistics(), index=self.terms)

    def __repr__(self) -> str:
        statistics = self._get_statistics()
        width = max(len(str(term)) for term in self.terms)
        lines = [" " * width + "".join(f"{name:>11}" for name in statistics)]
        for term, *values in zip(self.terms, *statistics.values(), strict=True):
            lines.append(f"{term!s:<{width}}" + "".join(f"{value:>11.4g}" for value in values))
        return "\n".join(lines)


@dataclass(frozen=True)
class _Analysis:
    terms: list[Any]
    estimates: Vector
    variances: Vector
    residual_df: float


def _flatten_by_term(values: Any) -> tuple[list[Any], Vector]:
    """Returns the labels and the numbers of a scalar, an array, a dict or a pandas object."""
    if hasattr(values, "unstack") and values.ndim == 2:  # A multinomial model's coefficients.
        values = values.unstack()
    if hasattr(values, "items"):
        pairs = list(values.items())
        return [term for term, _ in pairs], np.array([value for _, value in pairs], dtype=float)
    numbers = np.asarray(values, dtype=float).ravel()
    return list(range(numbers.size)), numbers


def _read_analysis(result: Any, index: int) -> _Analysis:
    if hasattr(result, "params") and hasattr(result, "bse"):
        estimates, variances = result.params, result.bse**2
    elif isinstance(result, tuple | list) and len(result) == 2:
        estimates, variances = result
    else:
        raise UsageError(
            f"results[{index}] is a {type(result).__name__}. "
            "Pass a fitted statsmodels result or an (estimates, variances) pair."
        )
    terms, numbers = _flatten_by_term(estimates)
    if np.shape(variances) == (len(terms), len(terms)):
        variances = np.diagonal(variances)
    variance_terms, variances = _flatten_by_term(variances)
    if not terms or variance_terms not in (terms, list(range(len(terms)))):
        raise UsageError(
            f"results[{index}] has estimates for {terms} and variances for {variance_terms}. "
            "Pass one variance for each estimate, in the same order, or a covariance matrix."
        )
    for term, estimate, variance in zip(terms, numbers, variances, strict=True):
        if not (math.isfinite(estimate) and 0 <= variance < math.inf):
            raise UsageError(
                f"results[{index}] has the estimate {estimate} and the variance {variance} for "
                f"the term {term!r}. Both must be finite, and the variance at least 0."
            )
    return _Analysis(terms, numbers, variances, float(getattr(result, "df_resid", math.inf)))


def pool(
    results: Iterable[Any],
    variances: Iterable[Any] | None = None,
    *,
    complete_df: float | None = None,
    confidence: float = 0.95,
) -> PooledEstimates:
    """Combines one analysis of each imputation by Rubin's rules.

    Args:
        results: For each of at least two imputations, a fitted statsmodels result or an
            (estimates, variances) pair. Estimates are a number, an array, a dict or a Series.
            Variances are squared standard errors of the same shape, or a covariance matrix.
        variances: Each imputation's variances, if `results` holds only the estimates.
        complete_df: The degrees of freedom of the analysis if no cell were missing, mice's
            `dfcom`. The default is the results' `df_resid`, or infinity if they have none.
        confidence: The level of the intervals.

    Raises:
        UsageError: If the results have different terms, or a value is out of range.
    """
    from scipy import stats  # It is slow to import.

    results = list(results)
    if variances is not None:
        variances = list(variances)
        if len(variances) != len(results):
            raise UsageError(
                f"results has {len(results)} elements and variances has {len(variances)}. "
                "Pass one of each for each imputation."
            )
        results = list(zip(results, variances, strict=True))
    count = len(results)
    if count < 2:
        raise UsageError(f"Pooling needs the results of at least 2 imputations, not {count}.")
    if not 0 < confidence < 1:
        raise UsageError(f"confidence must be between 0 and 1, not {confidence}.")
    analyses = [_read_analysis(result, index) for index, result in enumerate(results)]
    terms = analyses[0].terms
    for index, analysis in enumerate(analyses):
        if analysis.terms != terms:
            raise UsageError(
                f"results[{index}] has the terms {analysis.terms}, and results[0] has {terms}. "
                "Fit the same model to each imputation."
            )
    if complete_df is None:
        complete_df = min(analysis.residual_df for analysis in analyses)
    if not complete_df > 0:
        raise UsageError(f"complete_df must be greater than 0, not {complete_df}.")

    estimates = np.array([analysis.estimates for analysis in analyses])
    estimate = estimates.mean(axis=0)
    missing_variance = (1 + 1 / count) * estimates.var(axis=0, ddof=1)
    total_variance = np.mean([analysis.variances for analysis in analyses], 0) + missing_variance
    std_error = np.sqrt(total_variance)
    # Barnard and Rubin (1999), as a sum of reciprocals, in which either term may be 0.
    with np.errstate(divide="ignore", invalid="ignore"):
        missing_fraction = np.where(total_variance > 0, missing_variance / total_variance, 0)
        inverse_df = missing_fraction**2 / (count - 1)
        if math.isfinite(complete_df):
            observed_df = (complete_df + 1) / (complete_df + 3) * complete_df
            inverse_df += 1 / (observed_df * (1 - missing_fraction))
        df = 1 / inverse_df
        p_value = 2 * stats.t.sf(np.abs(estimate) / std_error, df)
    margin = stats.t.ppf((1 + confidence) / 2, df) * std_error
    return PooledEstimates(
        terms=terms,
        estimate=estimate,
        std_error=std_error,
        df=df,
        conf_low=estimate - margin,
        conf_high=estimate + margin,
        p_value=p_value,
        fmi=missing_fraction + (1 - missing_fraction) * 2 / (df + 3),
    )
