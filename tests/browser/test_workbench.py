import io

import numpy as np
import pytest
from playwright.sync_api import expect

import engine
import sample_models
from sample_models import classifier
from tests.browser.driver import (
    box,
    button,
    card,
    choose,
    click_cell,
    click_node,
    downloaded,
    eventually,
    lit,
    open_built,
    open_workbench,
    part,
    plotted,
    press,
    settle,
    type_into,
    upload,
)


def test_a_broken_crop_is_read_repaired_stepped_and_downloaded(page):
    open_workbench(page)
    press(page, "open_model")
    part(page, "catalogue").get_by_role("button", name="broken_crop", exact=True).click()
    settle(page)
    expect(part(page, "title")).to_contain_text("1 error at trim")
    expect(part(page, "insight").get_by_role("alert")).to_contain_text("offset 5 + size 4 = 9, but outer has only 8")
    assert "failed" in box(page, "trim")["marks"]
    assert "blocked" in box(page, "merge")["marks"]

    type_into(page, "parameter-offsets-0", 3)
    expect(part(page, "title")).to_contain_text("shapes OK")
    page.keyboard.press("ArrowRight")
    expect(part(page, "stepper")).to_contain_text("step 3 of 4")
    # The map counts 0 to 63 in rows of 8, and the window starts at row 3, column 2.
    window = {(0, row, column, 0): 8 * (3 + row) + 2 + column for row in range(4) for column in range(4)}
    eventually(lambda: plotted(page, 2), window)
    click_cell(page, 2, (0, 1, 2, 0))
    eventually(lambda: lit(page, 0), {(0, 4, 4, 0)})
    expect(part(page, "tensors")).to_contain_text("y[0,1,2,0] = x[0,4,4,0] = 36")

    saved = engine.load(downloaded(page, "Download .ms"))
    assert saved.node("trim").attributes["offsets"] == (3, 2, 0)
    assert not engine.check(saved).errors


def test_a_unet_at_an_odd_size_is_traced_fixed_and_run(page):
    open_workbench(page, "unet")
    part(page, "facts").get_by_role("button", name="scan").click()
    type_into(page, "input-shape-1", 26)
    insight = part(page, "insight")
    expect(insight.get_by_role("alert")).to_contain_text("heights must agree: 12 from up2, 13 from enc2")
    expect(insight).to_contain_text("pool2: 6 = (13 - 2) // 2 + 1")
    eventually(lambda: (box(page, "pool2")["lit"], box(page, "dec1")["lit"]), (True, False))
    insight.get_by_role("button", name="pool2").first.click()
    expect(part(page, "facts").locator("h2")).to_have_text("pool2")

    expect(insight).to_contain_text("multiple")
    insight.get_by_role("button", name="Apply").first.click()
    expect(part(page, "title")).to_contain_text("shapes OK")
    press(page, "Run-all")
    expect(part(page, "stepper")).to_contain_text("finished 12 of 12")
    press(page, "undo")
    expect(part(page, "title")).to_contain_text("1 error at skip2")


@pytest.mark.parametrize("label", ["circle", "cross"])
def test_an_uploaded_picture_gets_its_label(page, label):
    picture = io.BytesIO()
    classifier.draw(classifier.LABELS.index(label), np.random.default_rng(77), 200).save(picture, "JPEG")
    open_workbench(page)
    press(page, "inputs")
    upload(page, "photo.jpg", picture.getvalue())
    press(page, "use-file")
    expect(page.get_by_role("dialog")).to_be_hidden()
    press(page, "Run-all")
    expect(part(page, "tensors")).to_contain_text(f"Top results: {label} ")


def test_breakpoints_back_and_why(page):
    open_workbench(page, "chain")
    click_node(page, "to_batch")
    expect(part(page, "facts").locator("h2")).to_have_text("to_batch")
    page.keyboard.press("b")
    eventually(lambda: "breakpoint" in box(page, "to_batch")["marks"], True)
    page.keyboard.press("End")
    expect(part(page, "stepper")).to_contain_text("step 4 of 7")
    part(page, "facts").locator("tr").last.get_by_role("button", name="3", exact=True).click()
    expect(part(page, "insight")).to_contain_text("to_batch: 3 = 6 // 2")
    page.keyboard.press("ArrowLeft")
    expect(part(page, "facts").locator("h2")).to_have_text("frame")
    assert "executed" not in box(page, "to_batch")["marks"]


def test_a_log_that_names_only_a_type_lands_on_the_node(page):
    open_workbench(page, "broken_unet")
    click_node(page, "up2")
    expect(part(page, "facts").locator("h2")).to_have_text("up2")
    press(page, "log")
    page.locator("textarea").fill(
        "[ERROR] ME(1,2,python):2024 [lite_session.cc:1] ReSize] InferShape failed, type: Concat"
    )
    page.get_by_role("button", name="Find the node").click()
    expect(part(page, "facts").locator("h2")).to_have_text("skip2")
    expect(part(page, "insight")).to_contain_text("The log gives only the type")


def test_the_stepper_enters_a_loop_and_an_endless_one_can_be_stopped(page):
    open_workbench(page, "halving_loop")
    part(page, "graph").get_by_placeholder("Name, type or shape").fill("halve")
    page.keyboard.press("Enter")
    expect(part(page, "facts").locator("h2")).to_have_text("halve")
    for turn in (1, 2):
        press(page, "Run-to-node")
        expect(part(page, "stepper")).to_contain_text(f"body, turn {turn}")
    eventually(lambda: plotted(page, 2)[1, 2], 5 / 4)
    type_into(page, "parameter-b", 1)
    expect(part(page, "title")).to_contain_text("1 edit")
    press(page, "Run-all")
    press(page, "stop")
    settle(page)
    expect(part(page, "title")).not_to_contain_text("run stopped")
    press(page, "Run-all")
    expect(part(page, "insight")).to_contain_text("the loop may never end")

    press(page, "Restart")
    type_into(page, "input-typed", "700x700")  # at which the scan would take minutes
    press(page, "values")
    page.get_by_role("button", name="Trouble in the whole run").click()
    expect(part(page, "trouble")).to_contain_text("Scanning the run…")
    button(page, "stop").click(force=True)
    expect(part(page, "trouble")).to_contain_text("Scanning the run was stopped")
    press(page, "go-on")
    expect(part(page, "trouble")).to_contain_text("Scanning the run…")
    press(page, "close")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(button(page, "stop")).to_be_hidden()


def test_the_first_nan_is_found(page):
    net = engine.Builder("spoiled")
    root = net.add("Sqrt", "root", net.add("SubFusion", "lower", net.input("x", (2, 3)), np.float32(2)))
    open_built(page, net.model(net.add("Neg", "after", root)))
    press(page, "values")
    expect(page.get_by_role("dialog").get_by_test_id("stPlotlyChart")).to_be_visible()
    page.get_by_role("button", name="Trouble in the whole run").click()
    page.get_by_role("button", name="Go to root").click()
    expect(part(page, "stepper")).to_contain_text("step 2 of 3")
    expect(card(page, 1)).to_contain_text("NaN 6")


def test_exports(page):
    open_workbench(page, "crop")
    type_into(page, "parameter-offsets-1", 2)
    expect(part(page, "title")).to_contain_text("1 edit")
    press(page, "export")
    expect(page.get_by_role("dialog")).to_contain_text("sporescope edit crop.ms --set trim.offsets=2,2,0")
    with np.load(io.BytesIO(downloaded(page, "All tensors"))) as tensors:
        np.testing.assert_array_equal(tensors["trim:0"][0, ..., 0], np.arange(36).reshape(6, 6)[2:5, 2:6])
    assert b"trim,Crop" in downloaded(page, "Node table")
    assert "[2, 1, 0] → [2, 2, 0]" in downloaded(page, "Report").decode()
    assert downloaded(page, "For benchmark").startswith(b"PK")


def test_a_file_that_is_no_model_is_named_and_costs_no_edits(page):
    open_workbench(page, "crop")
    type_into(page, "parameter-offsets-0", 1)
    expect(part(page, "title")).to_contain_text("1 edit")
    press(page, "open_model")
    upload(page, "net.tflite", b"\x1c\0\0\0TFL3" + bytes(100))
    expect(page.get_by_role("dialog")).to_contain_text("--fmk=TFLITE --modelFile=net.tflite")
    upload(page, "pad.ms", sample_models.path("pad").read_bytes())
    expect(part(page, "title")).to_contain_text("pad.ms")
    press(page, "open_model")
    part(page, "catalogue").get_by_role("button", name="crop.ms").click()
    expect(part(page, "title")).to_contain_text("1 edit")


def test_names_stay_text_on_every_screen(page):
    """`visit` fails on any request to another server, and on any error that the page throws."""
    name = "![a](http://127.0.0.1:9/a.png) <img src='http://127.0.0.1:9/b.png' onerror='throw 1'> 卷积`"
    net = engine.Builder(name)
    x = net.add("Abs", name + "1", net.input(name, (1, 4, 4, 1)))
    open_built(page, net.model(net.add("Reshape", name + "2", x, shape=(3, 5))), "![n](x) 模型.ms")
    expect(part(page, "insight").get_by_role("alert")).to_contain_text(name)
    expect(card(page, 0)).to_contain_text(name)
    for tab in ("Details", "Lesson", "Edits", "Diagnosis"):
        part(page, "tab").get_by_text(tab).click()
        settle(page)
    part(page, "insight").get_by_role("button", name="Apply").first.click()
    expect(part(page, "title")).to_contain_text("shapes OK")
    for dialog in ("inputs", "values", "export"):
        press(page, dialog)
        expect(page.get_by_role("dialog")).to_be_visible()
        settle(page)
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_be_hidden()
    page.get_by_text("Table", exact=True).click()
    expect(page.get_by_test_id("stDataFrame")).to_be_visible()
    assert not page.locator("img[src*='127.0.0.1:9/'], a[href*='127.0.0.1:9/']").count()


def test_the_workbench_fits_the_window(page):
    open_workbench(page)
    for width, height in ((1440, 900), (1280, 720)):
        page.set_viewport_size({"width": width, "height": height})
        expect(card(page, 0)).to_be_visible()
        eventually(lambda: page.get_by_test_id("stMain").evaluate("main => main.scrollHeight - main.clientHeight"), 0)


def test_an_assumed_size_says_so_and_can_be_set(page):
    net = engine.Builder("dynamic")
    open_built(page, net.model(net.add("Abs", "y", net.input("tokens", (-1, -1)))))
    part(page, "title").get_by_role("button", name="size assumed: 1×16").click()
    type_into(page, "input-typed", "2x5")
    expect(part(page, "facts")).to_contain_text("2×5")
    expect(part(page, "title")).not_to_contain_text("assumed")


def test_quantised_values_are_shown_real_or_raw(page):
    net = engine.Builder("int8")
    x = net.quantise(net.input("x", (2, 2), "int8"), [0.5], [1])
    y = net.add("Reshape", "flat", x, shape=(1, 4), quant_type="QUANT_ALL")
    open_built(page, net.model(net.quantise(y, [0.5], [1])))
    expect(part(page, "facts")).to_contain_text("scale 0.5, zero point 1")
    part(page, "title").get_by_role("status").click()
    expect(part(page, "insight")).to_contain_text("Every int8 node follows the runtime's integer arithmetic")
    press(page, "inputs")
    page.get_by_role("button", name="Typed values").click()
    page.locator("textarea").fill("[[3, 5], [1, -1]]")
    page.get_by_role("button", name="Read the values").click()
    press(page, "use-typed")
    eventually(lambda: list(plotted(page, 1).values()), [1, 2, 0, -1])
    part(page, "real").get_by_text("Real").click()
    eventually(lambda: list(plotted(page, 1).values()), [3, 5, 1, -1])


def test_values_that_no_longer_fit_are_not_replaced_in_silence(page):
    open_workbench(page)
    click_node(page, "picture")
    type_into(page, "input-shape-1", 40)
    expect(part(page, "notices")).to_contain_text("Your values do not fit this shape of picture")
    expect(part(page, "facts")).to_contain_text("random")
    press(page, "undo")
    expect(part(page, "facts")).to_contain_text("your values")


def test_the_graph_is_coloured_by_a_cost(page):
    open_workbench(page)
    choose(page, "colouring", "Colour by parameters")
    # conv3 has the most weights, 32 × 3 × 3 × 16, and a pooling has none.
    eventually(lambda: (box(page, "conv3")["heat"], box(page, "pool1")["heat"]), (255, 0))
