"""Times the review page in Chromium, on a synthetic table with about 100,000 fills.

    pixi run -e browser python bench/review_page.py [REPORT.html]

Each figure runs from the start of the navigation or the event to the end of the next frame. The
CPU time is that of the page's whole process, and depends less on the machine's other load.
"""

import csv
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from runner import PROGRAM, measure_command
from selenium import webdriver

ROW_COUNT = 250_000
FILL_COUNT = 100_000
REPEAT_COUNT = 5
STARTUP_SECONDS = 2  # Chromium keeps starting its services after the driver returns.
# Runs `action`, and returns the milliseconds since `start` once the next frame is drawn.
TIMING_SCRIPT = """
const done = arguments[0], start = {start};
const setFilter = (id, value) => {{
  const input = document.getElementById(id);
  input.value = value;
  input.dispatchEvent(new Event("input", {{bubbles: true}}));
}};
const click = (selector) => document.querySelector(selector).click();
{action};
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
# In this order, each action starts from the state that the previous one leaves.
ACTIONS = {
    "filter by column": "setFilter('column', '0')",
    "remove the filter": "setFilter('column', '')",
    "search every row": "setFilter('search', '4217')",
    "remove the search": "setFilter('search', '')",
    "accept all": "click('#acceptAll')",
    "reject one": "click('[data-command=reject]')",
    "clear all": "click('#clearAll')",
    "undo": "click('#undo')",
}


def write_table(path: Path) -> None:
    rng = random.Random(1)
    incomplete_rows = set(rng.sample(range(ROW_COUNT), FILL_COUNT))
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["order", "zip", "price", "quantity", "city", "total", "weight"])
        for index in range(ROW_COUNT):
            zone, price, quantity = rng.randrange(50), rng.randint(4, 4000) / 4, rng.randint(1, 9)
            weight = round(2 * quantity + rng.gauss(0, 0.5), 1)
            targets: list[object] = [f"City {zone}", price * quantity, weight]
            if index in incomplete_rows:
                targets[rng.randrange(len(targets))] = ""
            writer.writerow([f"{rng.getrandbits(48):012x}", f"Z{zone}", price, quantity, *targets])


def time_page(report: Path) -> dict[str, tuple[float, float]]:
    """Returns the elapsed and the CPU milliseconds of each step."""
    options = webdriver.ChromeOptions()
    flags = ["headless", "disable-gpu", "disable-background-networking", "window-size=1300,900"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(shutil.which("chromedriver") or "chromedriver")
    with webdriver.Chrome(options, service) as browser:
        browser.execute_cdp_cmd("Performance.enable", {})
        time.sleep(STARTUP_SECONDS)
        browser.get(report.absolute().as_uri())
        times = {}
        cpu_start = 0.0
        for name, action in ({"open": ""} | ACTIONS).items():
            script = TIMING_SCRIPT.format(start="performance.now()" if action else 0, action=action)
            elapsed = browser.execute_async_script(script)
            metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            cpu_end = next(item["value"] for item in metrics if item["name"] == "ProcessTime")
            times[name] = (elapsed, 1000 * (cpu_end - cpu_start))
            cpu_start = cpu_end
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        table, report = Path(directory, "orders.csv"), Path(directory, "report.html")
        if len(sys.argv) > 1:
            report = Path(sys.argv[1])
        else:
            write_table(table)
            output = Path(directory, "filled.csv")
            print(measure_command(PROGRAM, "fill", table, "-o", output, "--report", report))
        print(f"The page has {report.stat().st_size / 1e6:.1f} MB.")
        runs = [time_page(report) for _ in range(REPEAT_COUNT)]
    for name in runs[0]:
        elapsed, cpu = zip(*(run[name] for run in runs), strict=True)
        print(
            f"{name:18} median {statistics.median(elapsed):5.0f} ms, max {max(elapsed):5.0f} ms,"
            f" median CPU {statistics.median(cpu):5.0f} ms"
        )


if __name__ == "__main__":
    main()
