import contextlib
import shutil

import pytest

from crawler_project.store.server import Server


@pytest.fixture(scope="session")
def chromium():
    binary = shutil.which("chromium") or shutil.which("chromium-browser")
    driver = shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs Chromium and its driver: apt-get install chromium chromium-driver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for argument in (
        "--headless",
        "--no-sandbox",  # Containers do not allow it, and every page here is our own.
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1280,1000",
    ):
        options.add_argument(argument)
    # With the driver named, Selenium downloads nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture
def browser(chromium):
    """Chromium on a blank page, with an empty console."""
    chromium.get_log("browser")
    yield chromium
    chromium.get("about:blank")


@pytest.fixture
def server(redis_server):
    with contextlib.closing(Server(redis_server.url)) as server:
        yield server
