"""Drives Chromium."""

import os
import shutil
from pathlib import Path

from selenium import webdriver

MARKUP = "</script><img src=x onerror=alert(1)><!--"


def start_browser():
    driver = shutil.which("chromedriver")
    assert driver, "Install Chromium and its driver: apt-get install chromium chromium-driver"
    options = webdriver.ChromeOptions()
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = (
        "headless disable-gpu disable-background-networking disable-component-update disable-sync"
    )
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_argument("--window-size=1300,900")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def get_texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def open_page(browser, path="report.html"):
    browser.get(Path(path).absolute().as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def press_keys(browser, *keys):
    webdriver.ActionChains(browser).send_keys(*keys).perform()
