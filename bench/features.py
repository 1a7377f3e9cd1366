"""Times each feature through the command line, C++ and Python, with a baseline if one exists.

    ./dev bench [ROWS]

The tables have ROWS rows, by default 100,000, a tenth of that and a hundredth.
"""

import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cellfill
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import runner
import tables
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import IterativeImputer
from sklearn.svm import LinearSVC

NUMERIC_COLUMNS = ["zip", "price", "quantity", "total", "weight"]


@dataclass
class Feature:
    name: str
    verb: str
    input: str
    options: dict[str, str] = field(default_factory=dict)
    baseline: tuple[str, Callable[[], object]] | None = None

    def time_command(self) -> float:
        subcommand = {"build": ["lake", "build"], "apply": ["apply", "model"]}.get(
            self.verb, [self.verb]
        )
        flags = [f"--{name}={value}" for name, value in self.options.items() if name != "model"]
        return runner.run_cellfill(*subcommand, self.input, *flags).seconds

    def time_cpp(self) -> float:
        program = Path(runner.PROGRAM).with_name("bench_calls")
        arguments = [f"{name}={value}" for name, value in self.options.items()]
        return float(runner.measure_command(program, self.verb, self.input, *arguments).summary)

    def call_python(self) -> None:
        options: Any = {"progress": False, **self.options}
        options["columns"], report = options.pop("column", None), options.pop("report", None)
        if self.verb == "build":
            cellfill.Lake.build(self.input, options["output"], progress=False)
        elif self.verb == "fit":
            cellfill.Model.fit(self.input, progress=False).save(options["output"])
        elif self.verb == "apply":
            cellfill.Model.load(options.pop("model")).apply(self.input, **options)
        else:
            getattr(cellfill, self.verb)(
                self.input, **options | ({"report": report} if report else {})
            )


def run_tfidf_svm() -> None:
    frame = pd.read_csv("masked.csv").fillna({"product": ""})
    features = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4)).fit_transform(
        frame["product"]
    )
    is_observed = frame.brand.notna().to_numpy()
    LinearSVC().fit(features[is_observed], frame.brand[is_observed]).predict(features[~is_observed])


def run_pandas_join() -> None:
    towns = pd.read_csv("files/towns.csv").drop_duplicates("town")
    pd.read_csv("masked.csv").merge(towns, "left", "town").to_csv("baseline.csv")


def list_features() -> list[Feature]:
    imputer = IterativeImputer()

    def read_numeric_columns() -> Any:
        return pd.read_csv("masked.csv")[NUMERIC_COLUMNS]

    copy_baselines: dict[str, tuple[str, Callable[[], object]]] = {
        "csv": (
            "pyarrow",
            lambda: pyarrow.csv.write_csv(pyarrow.csv.read_csv("complete.csv"), "baseline.csv"),
        ),
        "parquet": (
            "pyarrow",
            lambda: pq.write_table(pq.read_table("complete.parquet"), "baseline.parquet"),
        ),
        "jsonl": (
            "pandas",
            lambda: pd.read_json("complete.jsonl", lines=True).to_json(
                "baseline.jsonl", orient="records", lines=True
            ),
        ),
        "xlsx": ("pandas", lambda: pd.read_excel("complete.xlsx").to_excel("baseline.xlsx")),
    }
    output_options = {"output": "out.csv"}
    return [
        *(
            Feature(
                f"{extension}, in and out",
                "fill",
                f"complete.{extension}",
                {"output": f"out.{extension}"},
                baseline,
            )
            for extension, baseline in copy_baselines.items()
        ),
        Feature("profile", "profile", "masked.csv"),
        Feature("rules", "fill", "masked.csv", output_options | {"sources": "rules"}),
        Feature(
            "patterns",
            "fill",
            "masked.csv",
            output_options | {"sources": "patterns", "column": "brand"},
            ("TF-IDF and SVM", run_tfidf_svm),
        ),
        Feature("models", "fill", "masked.csv", output_options | {"sources": "models"}),
        Feature("fill", "fill", "masked.csv", output_options),
        Feature("fill and report", "fill", "masked.csv", output_options | {"report": "out.html"}),
        Feature("evaluate", "evaluate", "masked.csv", {"column": "weight"}),
        Feature(
            "fit",
            "fit",
            "masked.csv",
            {"output": "model"},
            ("IterativeImputer, numbers only", lambda: imputer.fit(read_numeric_columns())),
        ),
        Feature(
            "apply",
            "apply",
            "masked.csv",
            output_options | {"model": "model"},
            ("IterativeImputer, numbers only", lambda: imputer.transform(read_numeric_columns())),
        ),
        Feature(
            "lake build",
            "build",
            "files",
            {"output": "lake"},
            ("pandas, only reading", lambda: list(map(pd.read_csv, Path("files").iterdir()))),
        ),
        Feature(
            "lookup",
            "fill",
            "masked.csv",
            output_options | {"sources": "lookup", "column": "zip", "lake": "lake"},
            ("pandas, given the table and key", run_pandas_join),
        ),
    ]


def write_inputs(row_count: int) -> None:
    complete = tables.generate_sales(row_count)
    pyarrow.csv.write_csv(complete, "complete.csv")
    pyarrow.csv.write_csv(tables.mask_random_cells(complete), "masked.csv")
    for extension in ("parquet", "jsonl", "xlsx"):
        runner.run_cellfill("fill", "complete.csv", "-o", f"complete.{extension}")
    shutil.rmtree("files", ignore_errors=True)
    os.mkdir("files")
    towns = complete.select(["town", "zip"]).to_pandas().drop_duplicates()
    towns.to_csv("files/towns.csv", index=False)
    rng = np.random.default_rng(2)
    for index in range(row_count // 100):
        other = {"name": tables.generate_words(rng, 100), "size": rng.integers(0, 999, 100)}
        pyarrow.csv.write_csv(pa.table(other), f"files/{index}.csv")


def main(max_row_count: int) -> None:
    sizes = [max_row_count // 100, max_row_count // 10, max_row_count]
    lines: dict[str, list[str]] = {}
    for row_count in sizes:
        write_inputs(row_count)
        for feature in list_features():
            seconds = [
                feature.time_command(),
                feature.time_cpp(),
                runner.time_call(feature.call_python),
            ]
            seconds += [runner.time_call(feature.baseline[1])] if feature.baseline else []
            line = lines.setdefault(feature.name, [feature.baseline[0] if feature.baseline else ""])
            line.append(" / ".join(f"{duration:.2f}" for duration in seconds))
    print("Seconds for the command line / C++ / Python / the baseline.")
    runner.print_table(
        ["feature", "baseline", *(f"{row_count:,} rows" for row_count in sizes)],
        [[name, *line] for name, line in lines.items()],
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
