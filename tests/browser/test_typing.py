"""Fields, links and the graph's edges, where the browser's own behaviour matters."""

from playwright.sync_api import expect

import engine
from tests.browser.driver import (
    button,
    choose,
    downloaded,
    eventually,
    part,
    press,
    settle,
)


def open_link(page, link):
    page.goto(link)
    page.wait_for_selector(".card[data-drawn]")
    settle(page)


def test_typing_stays_with_its_node_and_keys_edit_nothing(page):
    open_link(page, "/?model=shape_classifier")
    heading, stride = part(page, "facts").locator("h2"), part(page, "parameter-stride-0").locator("input")
    stride.fill("2")
    button(page, "Step").dispatch_event("click")  # as if a step from before the typing had only now been answered
    expect(part(page, "stepper")).to_contain_text("step 3 of 10")
    expect(heading).to_have_text("conv1")
    expect(stride).to_have_value("2")
    page.keyboard.press("Enter")
    expect(heading).to_have_text("pool1")

    kernel = part(page, "parameter-kernel_size-0").locator("input")
    kernel.fill("")
    page.keyboard.press("Enter")
    expect(part(page, "notices")).to_contain_text("kernel_size was left empty")
    expect(kernel).to_have_value("2")

    part(page, "parameter-activation_type-choice").locator("select").focus()
    choose(page, "parameter-activation_type-choice", "RELU")
    page.keyboard.press("ArrowRight")
    expect(heading).to_have_text("conv2")
    saved = engine.load(downloaded(page, "Download .ms"))
    assert saved.node("conv1").attributes["stride"] == (2, 1)
    pool = saved.node("pool1").attributes
    assert (pool["kernel_size"], pool["activation_type"]) == ((2, 2), "RELU")

    def edge():
        return page.locator("canvas.stage").evaluate("canvas => canvas.graph.edge('pool2', 'conv3')")

    page.mouse.click(edge()["x"], edge()["y"])
    expect(part(page, "facts")).to_contain_text("pool2:0")
    settle(page)
    assert edge()["selected"]
    press(page, "Back")
    eventually(lambda: edge()["selected"], False)


def test_a_field_that_is_entered_again_after_enter_is_not_taken_away(page):
    open_link(page, "/?model=shape_classifier")
    stride = part(page, "parameter-stride-0").locator("input")
    stride.fill("2")
    page.keyboard.press("Enter")
    settle(page)
    stride.evaluate("field => field.select()")
    button(page, "Step").dispatch_event("click")
    expect(part(page, "stepper")).to_contain_text("step 3 of 10")
    page.keyboard.type("3\n")
    assert engine.load(downloaded(page, "Download .ms")).node("conv1").attributes["stride"] == (3, 1)


def test_an_example_is_downloaded_with_what_was_typed_last(page):
    open_link(page, "/learn")
    part(page, "search").locator("input").press_sequentially("crop\n")
    expect(part(page, "search").locator("input")).to_have_value("crop")
    expect(part(page, "operator").locator("select")).to_have_value("Crop")
    for value in (0, 2, 1):
        part(page, "parameter-offsets-1").locator("input").fill(str(value))
        [node] = engine.load(downloaded(page, ".ms")).nodes
        assert node.attributes["offsets"][1] == value


def test_a_link_opens_its_model_in_a_tab_that_has_another(page):
    open_link(page, "/?model=crop")
    tab = page.url.partition("tab=")[2]
    open_link(page, f"/?model=broken_axis&tab={tab}")
    expect(part(page, "title")).to_contain_text("broken_axis.ms")
    part(page, "insight").get_by_role("button", name="Apply").first.dblclick()
    merge = engine.load(downloaded(page, "Download .ms")).node("merge")
    assert merge.attributes["axis"] in (3, -1)
    expect(part(page, "title").get_by_role("button", name="1 edit")).to_be_visible()
    open_link(page, f"/?tab={tab}&model=nothing")
    expect(part(page, "notices")).to_contain_text("No sample or launched file is named 'nothing'")

    page.get_by_role("link", name="Learn").click()
    page.wait_for_url("**/learn?op=*")
    page.go_back()
    page.go_back()
    expect(part(page, "title")).to_contain_text("broken_axis.ms")


def test_a_dialog_is_worked_by_keys_alone(page):
    open_link(page, "/?model=crop")
    press(page, "log")
    text = page.locator("textarea")
    expect(text).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("no trace of a node, but b and t")
    expect(text).to_have_value("no trace of a node, but b and t")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(part(page, "dialog-notices").get_by_role("alert")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_events_that_are_lost_on_the_way_are_sent_again(page):
    lost, losing = [], False

    def connect(socket):
        server = socket.connect_to_server()
        socket.on_message(lambda message: (lost.append if losing else server.send)(message))

    page.route_web_socket("**/stream*", connect)
    open_link(page, "/?model=shape_classifier")
    losing = True
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    eventually(lambda: page.evaluate("document.documentElement.dataset.pending") == "3" and bool(lost), True)
    losing = False
    settle(page)
    expect(part(page, "stepper")).to_contain_text("step 5 of 10")
