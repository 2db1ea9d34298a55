"""Works the app as a user would."""

import time
from contextlib import contextmanager

from playwright.sync_api import expect

import engine

PATIENCE = 30_000  # milliseconds
expect.set_options(timeout=PATIENCE)


@contextmanager
def visit(browser, address, width=1440, height=900, scheme="light"):
    """A visitor of their own. The page may throw nothing, show no traceback and ask no other server for anything."""
    size, faults = {"width": width, "height": height}, []

    def note_stranger(route):
        faults.append(f"a request to {route.request.url}")
        route.abort()

    with browser.new_context(base_url=address, viewport=size, color_scheme=scheme) as context:
        context.set_default_timeout(PATIENCE)
        context.route(lambda url: not url.startswith(address), note_stranger)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        yield page
        faults += page.get_by_test_id("stException").all_inner_texts()
        assert not faults, faults


def part(page, key):
    """A Streamlit element or a control of ours, by its key."""
    return page.locator(f'.st-key-{key}, [data-key="{key}"]')


def button(page, key):
    return page.locator(f'.st-key-{key} button:visible, button[data-key="{key}"]')


def press(page, key):
    button(page, key).click()


def choose(page, key, label):
    part(page, key).locator("select").select_option(label=label)


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value.path().read_bytes()


def settle(page):
    """Until every event has been applied and the page is drawn."""
    drawn = "html:not([data-pending]:not([data-pending='0'])) [data-test-script-state=notRunning]"
    # Waiting for the selector itself looks less and less often, and in the end only twice a second.
    page.wait_for_function("selector => !!document.querySelector(selector)", arg=drawn, polling=20)


def open_workbench(page, sample=None):
    page.goto(f"/?model={sample}" if sample else "/")
    page.wait_for_selector("canvas[data-drawn]")
    if sample:
        expect(part(page, "title")).to_contain_text(f"{sample}.ms")
    settle(page)


def open_upload(page, name, content):
    if page.url == "about:blank":
        page.goto("/?model=crop")
    press(page, "open_model")
    upload(page, name, content)
    expect(part(page, "title")).to_contain_text(name)
    settle(page)


def open_built(page, model, name="own.ms"):
    open_upload(page, name, engine.to_bytes(model))


def select_by_search(page, name):
    page.locator(".graph input").fill(name)
    page.keyboard.press("Enter")
    expect(part(page, "facts").locator("h2")).to_have_text(name)
    settle(page)


def upload(page, name, content):
    page.locator("input[type=file]").first.set_input_files(
        {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    )


def type_into(page, key, value):
    field = part(page, key).locator("input")
    field.fill(str(value))
    field.press("Enter")
    field.blur()


def box(page, name):
    """What the graph knows of a node: its place on the screen, its marks and whether it is lit."""
    return page.locator("canvas[data-drawn]").first.evaluate("(canvas, name) => canvas.graph.box(name)", name)


def click_node(page, name):
    found = box(page, name)
    page.mouse.click(found["x"], found["y"])


def card(page, place, key="tensors"):
    return part(page, key).locator(f'.card[data-card="{place}"]')


def plotted(page, place, key="tensors"):
    """The numbers in a card's grid, by cell."""
    return {tuple(cell): float(text) for cell, text in card(page, place, key).evaluate("card => card.tensor.numbers()")}


def lit(page, place, key="tensors"):
    return {tuple(cell) for cell in card(page, place, key).evaluate("card => card.tensor.lit()")}


def click_cell(page, place, cell, key="tensors"):
    page.mouse.click(**card(page, place, key).evaluate("(card, cell) => card.tensor.position(cell)", list(cell)))


def eventually(look, expected):
    """For what is drawn on a canvas, which Playwright cannot wait for itself."""
    deadline = time.monotonic() + PATIENCE / 1000
    while look() != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert look() == expected
