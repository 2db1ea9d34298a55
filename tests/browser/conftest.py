import pytest
from playwright.sync_api import sync_playwright

from tests.browser.driver import launch, serving, visit


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture(scope="session")
def server():
    with serving() as address:
        yield address


@pytest.fixture
def page(browser, server):
    with visit(browser, server) as opened:
        yield opened
