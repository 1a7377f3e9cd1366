"""The review loop: decide in Chromium, download the decisions, and apply them."""

import csv
import json
import os
import subprocess
from datetime import date, timedelta
from pathlib import Path

import openpyxl
import pytest
from browser_support import MARKUP, get_texts, open_page, press_keys
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait
from support import PROGRAM, ROOT, fill_rows, format_csv, generate_orders, mask_cells, run_cellfill

FORMULA = '=HYPERLINK("x",1+1)'


def click(browser, selector):
    browser.find_element("css selector", selector).click()


def select_option(browser, element_id, value):
    Select(browser.find_element("id", element_id)).select_by_value(value)


def get_progress(browser):
    """Returns the counts of accepted, rejected and replaced cells."""
    return [int(part.split()[0]) for part in get_texts(browser, "#progress")[0].split(" · ")]


def get_selected_cell(browser):
    """Returns the identifier, the column and the value of the selected cell."""
    selectors = [".identifier", ".column-name", ".value > :first-child"]
    return [get_texts(browser, f"[aria-current=true] {selector}")[0] for selector in selectors]


def download_decisions(browser, name):
    Path(name).unlink(missing_ok=True)
    press_keys(browser, "d")
    WebDriverWait(browser, 30, 0.05).until(
        lambda _: Path(name).exists() and Path(name).stat().st_size
    )
    return [json.loads(line) for line in Path(name).read_bytes().splitlines()]


def run_shown_command(browser):
    path = f"{Path(PROGRAM).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        get_texts(browser, "#command")[0], shell=True, check=True, env=os.environ | {"PATH": path}
    )


def read_table(path):
    if path.suffix == ".csv":
        return list(csv.reader(path.read_text().splitlines()))
    rows = list(openpyxl.load_workbook(path).active.iter_rows())
    assert all(cell.data_type != "f" for row in rows for cell in row)
    return [["" if cell.value is None else str(cell.value) for cell in row] for row in rows]


def write_table(path, rows):
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(path)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_final_table_has_exactly_the_decisions(browser, suffix):
    rows = read_table(ROOT / "examples" / "airports.csv")
    table = Path(f"Kim's airports{suffix}")
    write_table(table, rows)
    run_cellfill("fill", table, "-o", f"filled{suffix}", "--report", "report.html")
    expected = read_table(Path(f"filled{suffix}"))
    row_indices = {row[0]: index for index, row in enumerate(rows)}
    expected_actions = {}

    def expect_decision(action, value=None):
        identifier, column, shown_value = get_selected_cell(browser)
        row, column_index = row_indices[identifier], rows[0].index(column)
        location = f"line {row + 1}" if suffix == ".csv" else f"{'ABCD'[column_index]}{row + 1}"
        assert get_texts(browser, "[aria-current=true] .location") == [location]
        values = {"accept": shown_value, "reject": rows[row][column_index], "replace": value}
        expected[row][column_index] = values[action]
        expected_actions[row - 1, column] = action

    open_page(browser)
    expect_decision("accept")
    press_keys(browser, "a")
    expect_decision("reject")
    press_keys(browser, "r")
    expect_decision("replace", MARKUP)
    press_keys(browser, "e", MARKUP, Keys.ENTER, "r", "u", "e", "discarded", Keys.ESCAPE)
    assert get_progress(browser) == [1, 1, 1]
    click(browser, ".cell:nth-child(6) [data-command=edit]")
    expect_decision("replace", f"'{FORMULA}" if suffix == ".csv" else FORMULA)
    press_keys(browser, FORMULA)
    click(browser, "#save")
    click(browser, ".cell:nth-child(7) [data-command=reject]")
    expect_decision("reject")
    select_option(browser, "show", "suggested")
    expect_decision("accept")
    click(browser, ".cell [data-command=accept]")

    browser.refresh()
    assert get_progress(browser) == [2, 2, 2]
    assert get_texts(browser, "ins") == [MARKUP, FORMULA]
    assert get_texts(browser, "img") == []
    decisions = download_decisions(browser, "Kim-s-airports.decisions.jsonl")
    assert {(line["row"], line["column"]): line["action"] for line in decisions} == expected_actions
    run_shown_command(browser)
    assert read_table(Path(f"Kim-s-airports.reviewed{suffix}")) == expected


def create_orders_report(rng):
    rows = generate_orders(rng)
    mask_cells(rows, "city", range(30))
    mask_cells(rows, "total", range(30, 55))
    fill_rows(rows, "--report", "report.html")
    return rows


def test_bulk_decision_covers_every_page_of_the_filter_and_is_undone(browser, rng):
    create_orders_report(rng)
    open_page(browser)
    select_option(browser, "column", "0")
    press_keys(browser, Keys.ESCAPE, "e", "Oslo", Keys.ENTER, "R")
    assert get_progress(browser) == [0, 29, 1]
    select_option(browser, "column", "")
    click(browser, "#acceptAll")
    assert get_progress(browser) == [25, 29, 1]
    press_keys(browser, "C")
    assert get_progress(browser) == [0, 0, 0]
    assert browser.execute_script("return localStorage.length") == 0
    click(browser, "#undo")
    decisions = download_decisions(browser, "in.decisions.jsonl")
    assert {(line["column"], line["action"]) for line in decisions} == {
        ("city", "reject"),
        ("city", "replace"),
        ("total", "accept"),
    }
    assert [line["value"] for line in decisions if line["action"] == "replace"] == ["Oslo"]
    press_keys(browser, "u", "u")
    assert get_progress(browser) == [0, 0, 1]


def test_decisions_belong_to_one_table(browser, rng):
    rows = create_orders_report(rng)
    open_page(browser)
    press_keys(browser, "A")
    create_orders_report(rng)  # The same path, size and missing cells, with other values.
    open_page(browser)
    assert get_progress(browser) == [0, 0, 0]
    fill_rows(rows, "--report", "report.html")
    open_page(browser)
    assert get_progress(browser) == [55, 0, 0]


def test_second_review_repeats_the_first_decisions(browser, rng):
    rows = create_orders_report(rng)
    open_page(browser)
    select_option(browser, "column", "0")
    press_keys(browser, Keys.ESCAPE, "r", "e", "Oslo", Keys.ENTER)
    download_decisions(browser, "in.decisions.jsonl")
    first = fill_rows(rows, "--decisions", "in.decisions.jsonl", "--report", "report.html")
    open_page(browser)
    assert len(download_decisions(browser, "in.decisions.jsonl")) == 2
    run_shown_command(browser)
    assert list(csv.DictReader(Path("in.reviewed.csv").read_text().splitlines())) == first.rows


def test_page_warns_if_storage_fails(browser, rng):
    create_orders_report(rng)
    open_page(browser)
    assert not browser.find_element("id", "unsaved").is_displayed()
    browser.execute_script("Storage.prototype.setItem = () => { throw new DOMException(); }")
    press_keys(browser, "a")
    assert browser.find_element("id", "unsaved").is_displayed()
    assert len(download_decisions(browser, "in.decisions.jsonl")) == 1


def format_day(index, pattern):
    return (date(2024, 1, 1) + timedelta(index)).strftime(pattern)


@pytest.mark.parametrize(
    ("format_value", "valid_texts", "invalid_texts"),
    [
        (lambda n: n, ["-3", "1,200", "1e3", "7.0"], ["1.5", "1,5", "=1+1", "12 kg", "1e999"]),
        (lambda n: f"${n * 9.25:,.2f}", ["$1,250.5", "($3)", "$-3", ".5"], ["€3", "$", "1.2.3"]),
        (lambda n: f"{n},5 kg", ["1.200,25 kg", "3", "4 KG"], ["3 lb", "1.5", "kg"]),
        (lambda n: f"{n} g" if n % 3 else f"{n}.5 kg", ["2 g", "1.5 kg", "0"], ["2", "2 m"]),
        (
            lambda n: format_day(n, "%d/%m/%Y"),
            ["29/02/2024", "1/2/2023"],
            ["29/02/2023", "1/13/2024", "2024-02-03"],
        ),
        (
            lambda n: format_day(n, "%b %d, %Y 10:30"),
            ["March 3, 2020 9:05"],
            ["Mar 3, 2020 24:00", "Foo 3, 2020 9:05"],
        ),
    ],
)
def test_page_accepts_the_values_that_are_applied_unchanged(
    browser, rng, format_value, valid_texts, invalid_texts
):
    rows = [
        {"key": rng.choice("ab"), "value": format_value(rng.randint(1, 300))} for _ in range(90)
    ]
    mask_cells(rows, "value", [4])
    Path("in.csv").write_text(format_csv(rows))
    run_cellfill("fill", "in.csv", "--report", "report.html")
    open_page(browser)
    for text in valid_texts + invalid_texts:
        press_keys(browser, "e", text, Keys.ENTER)
        is_accepted = get_texts(browser, "ins") == [text]
        assert is_accepted != bool(get_texts(browser, "#problem"))
        press_keys(browser, Keys.ESCAPE)
        decision = {"row": 4, "column": "value", "action": "replace", "value": text}
        Path("decisions.jsonl").write_text(json.dumps(decision))
        process = subprocess.run(
            [PROGRAM, "fill", "in.csv", "--decisions", "decisions.jsonl"],
            capture_output=True,
            text=True,
        )
        is_applied = (
            process.returncode == 0 and list(csv.reader(process.stdout.splitlines()))[5][1] == text
        )
        assert is_accepted == is_applied == (text in valid_texts), text


@pytest.mark.parametrize("width", [400, 1300])
def test_page_fits_the_window(browser, rng, width):
    create_orders_report(rng)
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    open_page(browser)
    page_width = browser.execute_script("return document.documentElement.scrollWidth")
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert page_width <= width


def test_shown_command_omits_credentials(browser, rng):
    rows = generate_orders(rng)
    url = "https://kim:hunter2@example.invalid/v1?hunter2"
    mask_cells(rows, "city", [3])
    fill_rows(rows, "--missing", url, "--report", "report.html")
    open_page(browser)
    assert "'https://REDACTED@example.invalid/v1?REDACTED'" in get_texts(browser, "#command")[0]
    assert "hunter2" not in Path("report.html").read_text()
