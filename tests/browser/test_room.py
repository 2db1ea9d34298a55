"""The overview, the dividers, and faults that only a browser shows."""

import numpy as np
import pytest
from playwright.sync_api import expect

import engine
from tests import exports
from tests.browser.driver import (
    box,
    card,
    choose,
    eventually,
    open_built,
    open_workbench,
    part,
    press,
    select_by_search,
    settle,
    type_into,
)


def size(page, key, side):
    return part(page, key).bounding_box()[side]


def test_a_real_export_opens_on_its_overview_and_shows_values_without_a_run(page):
    open_built(page, exports.load("yolo.dynamic"))
    overview = part(page, "overview")
    expect(overview).to_contain_text("The converter turned image channels-last")
    expect(overview).to_contain_text("height and width: 16k - 7 to 16k")
    expect(part(page, "treemap")).to_contain_text("whole model")
    assert size(page, "graph", "width") >= 0.4 * 1440

    def escape():
        page.keyboard.press("Escape")

    def click_background():
        stage = part(page, "graph").bounding_box()
        page.mouse.click(stage["x"] + 6, stage["y"] + stage["height"] / 2)

    for leave in (escape, click_background, part(page, "title").locator("h2 button").click):
        select_by_search(page, "/p3/p3.1/p3.1.0/Conv")
        page.evaluate("document.activeElement.blur()")
        expect(card(page, 3)).to_contain_text("mean")
        expect(part(page, "stepper")).to_contain_text("not started")
        leave()
        expect(overview).to_be_visible()
        expect(card(page, 0)).to_be_hidden()
    press(page, "next-compare")
    page.wait_for_url("**/compare*")


def test_dividers_are_kept_and_panes_enlarged_without_a_rerun(page):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    open_workbench(page)
    expect(card(page, 3)).to_be_visible()
    width, height, before = size(page, "graph", "width"), size(page, "box-inspector", "height"), len(sent)
    for pane, across, down in (("graph", 200, 0), ("inspector", 0, -150)):
        grip = page.locator(f'[data-divider="{pane}"]').bounding_box()
        page.mouse.move(grip["x"] + 4, grip["y"] + 4)
        page.mouse.down()
        page.mouse.move(grip["x"] + 4 + across, grip["y"] + 4 + down, steps=2)
        page.mouse.up()
    assert size(page, "graph", "width") == pytest.approx(width + 200, abs=3)
    page.locator('[data-divider="graph"]').press("ArrowRight")
    dragged = size(page, "graph", "width")
    assert dragged > width + 210

    page.get_by_role("button", name="Enlarge or restore the graph").click()
    assert size(page, "graph", "width") > 1400
    page.keyboard.press("Escape")
    card(page, 3).get_by_role("button", name="Enlarge").click()
    assert card(page, 3).bounding_box()["width"] > 1400
    expect(card(page, 0)).to_be_hidden()
    page.keyboard.press("Escape")
    expect(card(page, 0)).to_be_visible()
    assert len(sent) == before

    page.reload()
    expect(card(page, 3)).to_be_visible()
    assert size(page, "graph", "width") == dragged
    assert size(page, "box-inspector", "height") == pytest.approx(height - 150, abs=3)
    page.locator('[data-divider="graph"]').dblclick()
    assert size(page, "graph", "width") == width


def test_an_invalid_value_costs_nothing_and_keys_go_where_they_should(page):
    open_workbench(page)
    stepper, stride = part(page, "stepper"), part(page, "parameter-stride-0")
    card(page, 3).locator("select").focus()
    card(page, 3).locator("select").select_option(label="Histogram")
    expect(card(page, 3)).to_have_attribute("data-view", "histogram")
    place = stride.bounding_box()
    type_into(page, "parameter-stride-0", 0)
    expect(part(page, "insight").get_by_role("alert")).to_contain_text("stride")
    assert stride.bounding_box()["y"] == pytest.approx(place["y"], abs=3)

    part(page, "graph-view").get_by_role("button", name="Table").click()
    expect(part(page, "nodes").locator("tbody tr").first).to_contain_text("error")
    expect(part(page, "nodes").locator("tbody tr").first).to_contain_text("conv1")
    expect(part(page, "insight").get_by_role("alert")).to_be_visible()
    part(page, "graph-view").get_by_role("button", name="Graph").click()

    type_into(page, "parameter-stride-0", 1)
    expect(stepper).to_contain_text("step 2 of 10")
    expect(card(page, 3)).to_have_attribute("data-view", "histogram")

    card(page, 3).locator("select").focus()
    page.keyboard.press("ArrowRight")
    expect(stepper).to_contain_text("step 3 of 10")
    part(page, "colouring").locator("select").focus()
    choose(page, "colouring", "Colour by parameters")
    page.keyboard.press("ArrowRight")
    expect(stepper).to_contain_text("step 4 of 10")
    press(page, "export")
    expect(part(page, "close")).to_be_visible()
    for key in ("ArrowRight", "End", "b", "Escape"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_be_hidden()
    settle(page)
    expect(stepper).to_contain_text("step 4 of 10")
    expect(part(page, "facts").locator("h2")).to_have_text("conv2")
    assert "breakpoint" not in box(page, "conv2")["marks"]


def test_nothing_is_deferred_after_a_run(page):
    net = engine.Builder("net")
    places = net.add("NonZero", "places", net.add("Greater", "large", net.input("x", (2, 3)), np.float32(-1)))
    open_built(page, net.model(places))
    expect(part(page, "title")).to_contain_text("1 deferred")
    press(page, "Run-all")
    expect(part(page, "title")).to_contain_text("this run: shapes OK")
    expect(part(page, "facts")).to_contain_text("2×6")
    eventually(lambda: "deferred" in box(page, "places")["marks"], False)
