"""Measures the accuracy loss that a randomly answering LLM causes on the text tasks.

    python bench/random_llm.py SUITE

The mock returns a random value from its prompt, which is harder to detect than arbitrary text.
"""

import importlib
import json
import random
import re
import statistics
import sys
from pathlib import Path
from typing import Any


def choose_prompt_value(request: Any) -> str:
    values = [
        message["content"] for message in request["messages"] if message["role"] == "assistant"
    ]
    values += re.findall(r'"([^"]*)"', request["question"].partition("\nPerhaps ")[2])
    return str(random.Random(json.dumps(request["messages"])).choice(values or ["unknown"]))


def main(suite: Path) -> None:
    sys.path += [str(suite / "bench"), str(Path(__file__).parent.parent / "tests")]
    accuracy, protocol, mock = map(
        importlib.import_module, ("accuracy", "protocol", "mock_llm_server")
    )
    losses = {}
    with mock.MockLlmServer(choose_prompt_value) as llm:
        for task in protocol.read_tasks(suite / "data" / "text" / "TASKS.tsv"):
            without_llm, with_llm = (
                accuracy.measure(task, o) for o in ([], [*llm.options, "--llm-cache", "off"])
            )
            losses[task.name] = 100 * (without_llm.accuracy - with_llm.accuracy)
    mean, maximum = statistics.fmean(losses.values()), max(losses.values())
    print(f"Points lost: {mean:.2f} on average, {maximum:.2f} at most.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
