import os

import pytest
from playwright.sync_api import sync_playwright

from benchmarks.browser import browser_path, launch, serving
from tests.browser.driver import visit


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        if browser_path(playwright) is None and not os.environ.get("CI"):
            pytest.skip("no browser: install Chromium, or run `playwright install chromium`")
        yield launch(playwright)


@pytest.fixture(scope="session")
def server():
    with serving() as address:
        yield address


@pytest.fixture
def page(browser, server):
    with visit(browser, server) as opened:
        yield opened
