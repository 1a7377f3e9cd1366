import pytest
from browser_support import start_browser


@pytest.fixture(scope="session")
def chromium():
    with start_browser() as driver:
        yield driver


@pytest.fixture
def browser(chromium, tmp_path):
    chromium.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)}
    )
    yield chromium
    assert chromium.get_log("browser") == []
    chromium.execute_script("localStorage.clear()")
