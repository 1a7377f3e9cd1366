"""Measures the coverage, bias and width of pooled 95% intervals, for cellfill and for mice.

    ./dev bench-inference [--methods cellfill mice mice_cart] [--replications 100]

Prints a line for each scenario and method. `bias` is the largest over the coefficients, in standard
errors of the complete table's analysis. `width` is relative to that analysis's interval.
"""

import argparse
import os
import resource
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import cellfill
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from inference_scenarios import SCENARIOS, Sample

PROGRAM = os.environ.get("CELLFILL", str(Path(__file__).parent.parent / "build" / "cellfill"))
MICE_SCRIPT = """
arguments <- commandArgs(trailingOnly = TRUE)
set.seed(1)
for (path in arguments[-(1:2)]) {
  table <- read.csv(path, na.strings = "", stringsAsFactors = TRUE)
  method <- if (arguments[1] == "mice_cart") "cart"
  imputed <- mice::mice(table, m = as.integer(arguments[2]), method = method, printFlag = FALSE)
  write.csv(mice::complete(imputed, "long"), paste0(path, ".long.csv"), row.names = FALSE)
}
"""


def impute_files(method: str, paths: list[str], imputation_count: int) -> None:
    """Writes the long table of each of `paths` to PATH.long.csv."""
    if method != "cellfill":
        command = ["Rscript", "-", method, str(imputation_count), *paths]
        subprocess.run(command, input=MICE_SCRIPT, text=True, check=True)
        return
    for seed, path in enumerate(paths):
        options = [f"--imputations={imputation_count}", f"--seed={seed}", "--threads=1", "--quiet"]
        subprocess.run([PROGRAM, "fill", path, "-o", f"{path}.long.csv", *options], check=True)


def fit_analysis(sample: Sample, table: pd.DataFrame) -> Any:
    if sample.is_poisson:
        return smf.poisson(sample.formula, table, missing="raise").fit(disp=False)
    return smf.ols(sample.formula, table, missing="raise").fit(cov_type=sample.covariance_type)


def score_imputations(sample: Sample, long_table: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each coefficient."""
    imputations = long_table[long_table[".imp"] > 0].groupby(".imp")
    pooled = cellfill.pool(fit_analysis(sample, table) for _, table in imputations).to_pandas()
    complete = fit_analysis(sample, sample.complete)
    true_values = pd.Series(sample.coefficients)[pooled.index]
    interval = complete.conf_int()
    return pd.DataFrame(
        {
            "coverage": true_values.between(pooled.conf_low, pooled.conf_high),
            "bias": (pooled.estimate - true_values) / complete.bse,
            "width": (pooled.conf_high - pooled.conf_low) / (interval[1] - interval[0]),
        }
    )


def measure_method(
    method: str, samples: list[Sample], imputation_count: int
) -> tuple[pd.DataFrame, float]:
    """Returns each coefficient's mean scores, and the CPU seconds to impute one table."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [f"{directory}/{index}.csv" for index in range(len(samples))]
        for sample, path in zip(samples, paths, strict=True):
            sample.incomplete.to_csv(path, index=False, float_format="%.5g")
        start_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        impute_files(method, paths, imputation_count)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_seconds
        scores = pd.concat(
            score_imputations(sample, pd.read_csv(f"{path}.long.csv"))
            for sample, path in zip(samples, paths, strict=True)
        )
    return scores.groupby(level=0).mean(), seconds / len(samples)


def main() -> None:
    methods = ["cellfill", "mice", "mice_cart"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--replications", type=int, default=100)
    parser.add_argument("--imputations", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("scenario\tmethod\treplications\tcoverage\tlowest\tlowest_term\tbias\twidth\tcpu_seconds")
    for method in arguments.methods:
        for scenario in arguments.scenarios:
            rng = np.random.default_rng(arguments.seed)
            samples = [SCENARIOS[scenario](rng) for _ in range(arguments.replications)]
            scores, seconds = measure_method(method, samples, arguments.imputations)
            print(
                f"{scenario}\t{method}\t{len(samples)}\t{scores.coverage.mean():.3f}\t"
                f"{scores.coverage.min():.2f}\t{scores.coverage.idxmin()}\t"
                f"{scores.bias.abs().max():.2f}\t{scores.width.mean():.2f}\t{seconds:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
