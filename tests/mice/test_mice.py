"""Interoperability with the R package mice."""

import os
import subprocess
from pathlib import Path

import cellfill
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from doc_examples import extract_examples
from support import PROGRAM, ROOT, format_csv, generate_orders, mask_cells, run_cellfill

WRITE_POOLED = """
statistics <- summary(pooled, conf.int = TRUE)
statistics$fmi <- pooled$pooled$fmi
write.csv(statistics, "pooled.csv", row.names = FALSE)
"""


def run_r(script):
    Path("script.R").write_text(script)
    process = subprocess.run(["Rscript", "script.R"], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def assert_matches_mice(pooled, tolerance):
    """Compares `pooled` with the file that WRITE_POOLED writes."""
    expected = pd.read_csv("pooled.csv", index_col="term")
    expected = expected.rename(columns={"2.5 %": "conf.low", "97.5 %": "conf.high"})
    expected = expected.loc[:, ~expected.columns.duplicated()]
    expected = expected.rename(index={"(Intercept)": "Intercept", "smokeryes": "smoker[T.yes]"})
    actual = pooled.to_pandas().rename(columns=lambda name: name.replace("_", "."))
    assert sorted(actual.index) == sorted(expected.index)
    np.testing.assert_allclose(actual, expected.loc[actual.index, actual.columns], rtol=tolerance)


@pytest.mark.parametrize("missing_token", ["", "NA"])
def test_as_mids_reads_the_long_table(rng, missing_token):
    rows = generate_orders(rng)
    for row in rows:
        row |= {"weight": round(rng.gauss(50, 9), 1), "size": rng.choice(["S", "M", "L"])}
    for column in ["name", "city", "total", "day", "west", "weight", "size"]:
        for index in mask_cells(rows, column, rng.sample(range(len(rows)), 25)):
            rows[index][column] = missing_token
    Path("in.csv").write_text(format_csv(rows))
    run_cellfill("fill", "in.csv", "--imputations", 3, "-o", "long.csv")
    run_r("""
        long <- read.csv("long.csv", na.strings = c("", "NA"), stringsAsFactors = TRUE)
        imputed <- mice::as.mids(long)
        stopifnot(imputed$m == 3, imputed$nmis[c("weight", "size")] == 25)
        write.csv(mice::complete(imputed, "long", include = TRUE), "mice.csv", row.names = FALSE)
    """)
    long_table = pd.read_csv("long.csv")
    assert long_table.loc[long_table[".imp"] > 0, ["weight", "size"]].notna().all(axis=None)
    pd.testing.assert_frame_equal(pd.read_csv("mice.csv")[long_table.columns], long_table)


@pytest.mark.parametrize(
    ("r_call", "formula", "family"),
    [
        ("lm(chl ~ age + bmi)", "chl ~ age + bmi", sm.families.Gaussian()),
        ("lm(age ~ 1)", "age ~ 1", sm.families.Gaussian()),  # No between-imputation variance.
        ("glm(chl ~ bmi, poisson, epsilon = 1e-14)", "chl ~ bmi", sm.families.Poisson()),
    ],
)
def test_pool_agrees_with_mice(r_call, formula, family):
    run_r(f"""
        imputed <- mice::mice(mice::nhanes, m = 4, seed = 1, printFlag = FALSE)
        write.csv(mice::complete(imputed, "long"), "long.csv", row.names = FALSE)
        pooled <- mice::pool(with(imputed, {r_call}))
        {WRITE_POOLED}
    """)
    frames = [frame for _, frame in pd.read_csv("long.csv").groupby(".imp")]
    fits = [smf.glm(formula, frame, family=family).fit(tol=1e-13) for frame in frames]
    assert_matches_mice(cellfill.pool(fits), 1e-5)


def test_guide_gives_the_same_estimates_in_r_and_python():
    guide = ROOT / "docs" / "multiple-imputation.md"
    environment = os.environ | {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", extract_examples(guide, "sh")], check=True, env=environment)
    run_r(extract_examples(guide, "r") + WRITE_POOLED)
    long_table = pd.read_csv("long.csv")
    frames = [frame for index, frame in long_table.groupby(".imp") if index > 0]
    fits = [smf.ols("pressure ~ age + bmi + smoker", frame).fit() for frame in frames]
    assert_matches_mice(cellfill.pool(fits), 1e-7)

    variables = {}
    exec(extract_examples(guide, "python"), variables)
    pooled = variables["pooled"]
    assert (abs(pooled.estimate - cellfill.pool(fits).estimate) < pooled.std_error).all()
