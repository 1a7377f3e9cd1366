"""The HTML reports, in Chromium."""

from datetime import date, timedelta
from pathlib import Path

from browser_support import MARKUP, get_texts, open_page, press_keys
from selenium.webdriver.common.keys import Keys
from support import fill_rows, format_csv, generate_orders, generate_word, mask_cells, run_cellfill


def test_report_filters_and_evidence_work_by_keyboard(browser, rng):
    rows = generate_orders(rng)
    for row in rows:
        row["city"] = row["city"].replace("Boston", MARKUP)
        row[MARKUP] = round(row["price"] + rng.gauss(0, 9), 1)
    mask_cells(rows, "city", range(40))
    mask_cells(rows, MARKUP, rng.sample(range(40, 240), 30))
    mask_cells(rows, "name", [5])
    result = fill_rows(rows, "--report", "report.html")
    filled = [record for record in result.evidence.values() if record["value"]]
    open_page(browser)
    assert get_texts(browser, "h1") == [f"Filled {len(filled)} of 71 gaps"]
    assert get_texts(browser, "img") == []
    assert MARKUP in get_texts(browser, "#list .column-name")
    assert len(get_texts(browser, ".column:last-of-type figure")) == 4
    confidences = [int(text.split("%")[0]) for text in get_texts(browser, "#list .confidence")]
    assert confidences == sorted(confidences)
    assert len(confidences) == 20

    press_keys(browser, "f", Keys.TAB, "city")
    assert get_texts(browser, "#status") == ["1 to 20 of 40"]
    press_keys(browser, Keys.ENTER, "/", rows[17]["phone"], Keys.ENTER, "w")
    assert get_texts(browser, ".identifier") == [rows[17]["name"]]
    assert rows[17]["phone"] in get_texts(browser, "details[open] + .context")[0]
    evidence = result.evidence[17, "city"]["evidence"][0]
    assert evidence["text"] in get_texts(browser, "#list summary")[0]


def test_report_shows_findings_patterns_and_tolerance(browser, rng):
    rows = []
    for index in range(600):
        age = rng.randint(1, 15) if index % 4 == 0 else rng.randint(16, 70)
        work = {"hours": round(20 + age / 3 + rng.gauss(0, 2)), MARKUP: rng.randint(9, 60)}
        rows.append({"age": age, "height": round(100 + age + rng.gauss(0, 3), 1)})
        rows[-1] |= work if age >= 16 else dict.fromkeys(work)
    mask_cells(rows, "height", range(1, 81, 4))
    result = fill_rows(rows, "--report", "report.html", "--tolerance", "height=2.5")
    open_page(browser)
    findings = get_texts(browser, "#findings li")
    assert any("hours" in finding and "--column" in finding for finding in findings)
    assert all(finding in result.summary for finding in findings)
    assert get_texts(browser, "#patterns th.mark") == ["height", "hours", MARKUP]
    assert get_texts(browser, "#patterns tbody tr") == ["150·■■", "20■··"]
    assert [text.split("% ")[1] for text in get_texts(browser, ".confidence")] == [
        "likely within ±2.5"
    ] * 20
    assert get_texts(browser, "img") == []


def test_large_report_is_paginated_and_states_its_limit(browser):
    table = "key,value\n" + "a,x\nb,y\na,\nb,\n" * 125001
    run_cellfill("fill", "-", "--report", "report.html", input=table)
    open_page(browser)
    press_keys(browser, "n")
    assert get_texts(browser, "#status") == ["21 to 40 of 250,000"]
    assert len(get_texts(browser, ".cell")) == 20
    assert "250,000 cells" in get_texts(browser, "#limit")[0]


def test_evaluate_plots_accuracy_against_the_rate(browser, rng):
    run_cellfill(
        "evaluate",
        "-",
        "--column",
        "city",
        "--report",
        "report.html",
        input=format_csv(generate_orders(rng)),
    )
    open_page(browser)
    assert get_texts(browser, "th") == ["hidden", "10%", "30%", "50%"]
    assert len(get_texts(browser, "polyline")) == 5


def test_diagnostics_show_each_imputation_and_chain(browser, rng):
    rows = []
    for _ in range(300):
        x = rng.gauss(0, 1)
        day = date(2024, 6, 1) + timedelta(round(rng.gauss(20 * x, 30)))
        color = MARKUP if rng.gauss(x, 1) > 0 else rng.choice(["red", "blue"])
        rows.append({MARKUP: round(x, 2), "day": day, "color": color, "name": generate_word(rng)})
    for column in rows[0]:
        mask_cells(rows, column, rng.sample(range(300), 40))
    Path("in.csv").write_text(format_csv(rows))
    run_cellfill("fill", "in.csv", "--imputations", 4, "--report", "report.html")
    open_page(browser)
    assert get_texts(browser, "h1") == ["4 imputations of 120 of 160 gaps"]
    assert get_texts(browser, "#convergence")[0].startswith("The sampler converged.")
    assert get_texts(browser, "img") == []
    assert get_texts(browser, "#overview td:first-child") == [MARKUP, "day", "color", "name"]
    assert get_texts(browser, "#overview td:nth-child(3)") == ["40", "40", "40", "0"]
    assert sorted(get_texts(browser, ".column td:first-child")) == [MARKUP, "blue", "red"]
    assert len(get_texts(browser, ".imputation")) == 2 * 4
    assert len(get_texts(browser, ".bar.thin")) == 3 * 4
    assert len(get_texts(browser, ".burn-in")) == 3
    assert len(get_texts(browser, ".chain")) >= 3 * 2
    assert get_texts(browser, ".column:nth-of-type(2) svg text")[0].startswith("2024-")

    page = Path("report.html").read_text()
    Path("report.html").write_text(page.replace('"hasConverged":true', '"hasConverged":false'))
    open_page(browser)
    assert get_texts(browser, "#convergence.unsure")[0].startswith("The sampler did not converge")
