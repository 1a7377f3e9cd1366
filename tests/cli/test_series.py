"""Series and panels: detection in any row order, time distances, seasons and wrapping."""

import csv
import datetime
import io
import json
import math
import statistics
from pathlib import Path

import pytest
from support import fill_rows, format_csv, generate_word, mask_cells, run_cellfill

START = datetime.date(2019, 1, 1)


def generate_panel(rng, series_count, day_count):
    """Random walks whose scales span four orders of magnitude, sorted by series."""
    rows = []
    for _ in range(series_count):
        site, level = generate_word(rng), 10 ** rng.uniform(2, 6)
        for day in range(day_count):
            level *= math.exp(rng.gauss(0, 0.01))
            date = START + datetime.timedelta(day)
            rows.append({"site": site, "day": date, "load": round(level, 2)})
    return rows


def compute_relative_errors(rows, column, original_values):
    return [
        abs(float(rows[index][column]) / float(value) - 1)
        for index, value in original_values.items()
    ]


@pytest.mark.parametrize(("series_count", "day_count"), [(6, 120), (40, 30)])
@pytest.mark.parametrize("order", ["series", "time", "shuffled"])
def test_panel_is_filled_on_each_series_scale(rng, order, series_count, day_count):
    rows = generate_panel(rng, series_count, day_count)
    if order == "time":
        rows.sort(key=lambda row: row["day"])
    elif order == "shuffled":
        rng.shuffle(rows)
    loads = mask_cells(rows, "load", rng.sample(range(len(rows)), len(rows) // 10))
    result = fill_rows(rows)
    assert [(row["site"], row["day"]) for row in result.rows] == [
        (row["site"], str(row["day"])) for row in rows
    ]
    assert [row for row, _ in result.evidence] == sorted(loads)
    errors = compute_relative_errors(result.rows, "load", loads)
    assert statistics.median(errors) < 0.02
    assert max(errors) < 0.5


def test_interpolation_uses_time_distances(rng):
    rows, day, level = [], 0, 500
    for index in range(600):
        step = 20 if index % 3 == 0 else 1
        day += step
        level += rng.gauss(0, math.sqrt(step))
        rows.append({"day": START + datetime.timedelta(day), "level": round(level, 2)})
    levels = mask_cells(rows, "level", range(3, 600, 9))
    result = fill_rows(rows)
    errors = [abs(float(result.rows[index]["level"]) - float(levels[index])) for index in levels]
    # The next row is 1 day away (mean error 0.8). The mean of both neighbors would give 1.8.
    assert statistics.fmean(errors) < 1.3


def test_outage_follows_the_season(rng):
    weekday_levels = [rng.uniform(100, 300) for _ in range(7)]
    rows = [
        {
            "day": START + datetime.timedelta(day),
            "calls": round(weekday_levels[day % 7] + day / 5 + rng.gauss(0, 2)),
        }
        for day in range(420)
    ]
    calls = mask_cells(rows, "calls", range(200, 214))
    assert max(compute_relative_errors(fill_rows(rows).rows, "calls", calls)) < 0.1


def test_angles_wrap_around(rng):
    rows, heading = [], 0
    for day in range(1500):
        heading += 4 + rng.gauss(0, 3)
        rows.append({"day": START + datetime.timedelta(day), "heading": round(heading) % 360})
    wraps = [i for i in range(1, 1499) if rows[i]["heading"] < rows[i - 1]["heading"] - 300]
    headings = mask_cells(rows, "heading", wraps)
    result = fill_rows(rows, "--fill-all")
    for index, expected in headings.items():
        difference = float(result.rows[index]["heading"]) - float(expected)
        assert abs((difference + 180) % 360 - 180) < 30


def test_apply_fills_unseen_series_with_group_by(rng):
    training_rows, rows = generate_panel(rng, 12, 80), generate_panel(rng, 5, 80)
    rng.shuffle(rows)
    mask_cells(training_rows, "load", range(3, len(training_rows), 11))
    loads = mask_cells(rows, "load", range(0, len(rows), 10))
    Path("train.csv").write_text(format_csv(training_rows))
    Path("new.csv").write_text(format_csv(rows))
    run_cellfill("fit", "train.csv", "-o", "model", "--group-by", "site", "--order-by", "day")
    output = run_cellfill("apply", "model", "new.csv", "--fill-all").stdout
    errors = compute_relative_errors(list(csv.DictReader(io.StringIO(output))), "load", loads)
    assert statistics.median(errors) < 0.03


def test_single_gap_at_the_end_of_a_series_is_extrapolated(rng):
    rows = generate_panel(rng, 1, 800)
    loads = mask_cells(rows, "load", [0, *range(5, 790, 10), 799])
    assert max(compute_relative_errors(fill_rows(rows).rows, "load", loads)) < 0.05


def test_large_panel_uses_each_series_season(rng):
    rows = generate_panel(rng, 200, 100)
    phases = {row["site"]: rng.uniform(0, 7) for row in rows}
    for row in rows:
        angle = 2 * math.pi * ((row["day"] - START).days + phases[row["site"]]) / 7
        row["load"] = round(row["load"] * (1 + 0.2 * math.sin(angle)), 2)
    loads = mask_cells(rows, "load", rng.sample(range(len(rows)), 2000))
    # Linear interpolation gives 0.05, and the noise alone 0.005.
    assert statistics.median(compute_relative_errors(fill_rows(rows).rows, "load", loads)) < 0.012


def generate_calendar_parts(layout):
    """Consecutive times, each as a tuple with its coarsest part first."""
    days = [datetime.date(2018, 5, 1) + datetime.timedelta(offset) for offset in range(500)]
    return {
        "year-quarter": [(1980 + i // 4, 1 + i % 4) for i in range(1, 140)],
        "year-month": [(2001 + i // 12, 1 + i % 12) for i in range(3, 150)],
        "month-day": [(day.month, day.day) for day in days[:153]],
        "year-month-day": [(day.year, day.month, day.day) for day in days],
        "date-hour": [(day, hour) for day in days[:8] for hour in range(24)],
    }[layout]


@pytest.mark.parametrize(
    "layout", ["year-quarter", "year-month", "month-day", "year-month-day", "date-hour"]
)
@pytest.mark.parametrize(("series_count", "order"), [(1, "sorted"), (1, "reversed"), (4, "random")])
def test_time_in_several_columns(rng, layout, series_count, order):
    times = generate_calendar_parts(layout)
    names = [generate_word(rng) for _ in times[0]]
    rows = []
    for _ in range(series_count):
        site, level = generate_word(rng), 10 ** rng.uniform(3, 5)
        for time in times:
            level *= math.exp(rng.gauss(0, 0.01))
            parts = dict(sorted(zip(names, time, strict=True)))
            rows.append({"site": site, **parts, "load": round(level, 2)})
    loads = mask_cells(rows, "load", rng.sample(range(len(rows)), len(rows) // 10))
    indices = list(range(len(rows)))
    if order == "reversed":
        indices.reverse()
    elif order == "random":
        rng.shuffle(indices)
    result = fill_rows([rows[index] for index in indices])
    groups = " for each site" if series_count > 1 else ""
    time_names = f"{', '.join(names[:-1])} and {names[-1]}"
    assert f"one series{groups}, in the order of {time_names}." in result.summary
    filled_rows = dict(zip(indices, result.rows, strict=True))
    assert statistics.median(compute_relative_errors(filled_rows, "load", loads)) < 0.012


def test_series_that_start_in_different_months_share_their_shocks(rng):
    shocks = [rng.gauss(0, 30) for _ in range(120)]
    rows = []
    for start in (0, 2, 5, 7, 9, 15):
        site, level = generate_word(rng), rng.uniform(2000, 9000)
        for i in range(start, 120):
            level += shocks[i] + rng.gauss(0, 1)
            parts = {"year": 2000 + i // 12, "month": 1 + i % 12}
            rows.append({"site": site, **parts, "load": round(level, 1)})
    loads = mask_cells(rows, "load", rng.sample(range(len(rows)), 50))
    result = fill_rows(rows)
    errors = [abs(float(result.rows[i]["load"]) - float(load)) for i, load in loads.items()]
    assert statistics.median(errors) < 4  # Interpolation alone gives about 14.


@pytest.mark.parametrize("store_count", [4, 12])
def test_numbered_series_are_not_a_part_of_the_time(rng, store_count):
    rows = []
    for store in range(1, store_count + 1):
        level = 1000 + 100 * store
        for year in range(1980, 2020):
            level += rng.gauss(20, 10)
            rows.append({"year": year, "store": store, "sales": round(level, 1)})
    rows.sort(key=lambda row: row["year"])
    mask_cells(rows, "sales", rng.sample(range(len(rows)), 15))
    assert "one series for each store, in the order of year." in fill_rows(rows).summary


@pytest.mark.parametrize("row_count", [200, 300, 400])
def test_category_of_a_plain_list_is_not_a_series(rng, row_count):
    teams = [generate_word(rng) for _ in range(6)]
    rows = []
    for _ in range(row_count):
        start = START + datetime.timedelta(rng.randrange(2500))
        end = start + datetime.timedelta(rng.randrange(900))
        rows.append({"team": rng.choice(teams), "start": start, "end": end})
    mask_cells(rows, "end", rng.sample(range(row_count), row_count // 2))
    assert "one series for each" not in fill_rows(rows).summary


def test_sorting_by_a_group_does_not_reveal_that_column(rng):
    rows = [{"team": rng.choice(["red", "blue"]), "score": rng.gauss(0, 1)} for _ in range(300)]
    expected = mask_cells(rows, "team", range(0, 300, 10))
    fills = fill_rows(rows, "--group-by", "team").get_cells("team", expected)
    assert set(fills.values()) == {""}
    evaluation = run_cellfill("evaluate", "in.csv", "--group-by", "team", "--json").stdout
    assert all(score["exact"] < 0.8 for score in json.loads(evaluation))
