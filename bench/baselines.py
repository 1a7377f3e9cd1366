"""Prints cellfill's error and CPU time as ratios to each peer's: geometric means over the tables.

    python bench/baselines.py SUITE wild|mixed|text PEER...

SUITE is a benchmark suite: a directory with the protocol and the peers in bench/, and tables in
data/. The peers' errors on the same masked cells are the suite's, and their times are measured
here, in turn with cellfill's. Set CELLFILL to the program, and RSCRIPT for the peers in R.
"""

import csv
import importlib
import statistics
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

import runner


def format_geometric_mean(pairs: Iterable[tuple[float | None, float | None]]) -> str:
    """Skips a table on which either side has no such column, or no error."""
    ratios = [ours / theirs for ours, theirs in pairs if ours and theirs]
    return f"{statistics.geometric_mean(ratios):.3f}" if ratios else "-"


def main(suite: Path, kind: str, peer_names: list[str]) -> None:
    sys.path.insert(0, str(suite / "bench"))
    speed, accuracy, protocol = map(importlib.import_module, ("speed", "accuracy", "protocol"))
    tasks = protocol.read_tasks(suite / "data" / kind / "TASKS.tsv")
    with (suite / "data" / kind / "PEERS.tsv").open() as stream:
        scores = {(row["task"], row["peer"]): row for row in csv.DictReader(stream, delimiter="\t")}
    ordered, unordered = [], []
    peer_seconds: dict[str, list[float]] = {name: [] for name in peer_names}
    for task in tasks:
        ordered.append(accuracy.measure(task, ["--threads", "1"]))
        unordered.append(accuracy.measure(task, ["--threads", "1", "--no-order"]))
        for name, seconds in peer_seconds.items():
            seconds.append(speed.time_peer(name, task))
    rows = []
    for name, seconds in peer_seconds.items():
        peer_scores = [scores[task.name, name] for task in tasks]
        for label, results in (("with", ordered), ("without", unordered)):
            pairs = list(zip(results, peer_scores, strict=True))
            numbers = [(r.nrmse, float(s["nrmse"])) for r, s in pairs if s["nrmse"]]
            texts = [(1 - r.accuracy, 1 - float(s["accuracy"])) for r, s in pairs if s["accuracy"]]
            times = zip((result.cpu_seconds for result in results), seconds, strict=True)
            rows.append([name, label, *map(format_geometric_mean, (numbers, texts, times))])
    runner.print_table(["peer", "row order", "numbers", "text", "CPU time"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
