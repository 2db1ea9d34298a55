import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

import engine
from tests.browser.driver import (
    card,
    choose,
    click_cell,
    click_node,
    eventually,
    lit,
    part,
    plotted,
    press,
    settle,
    type_into,
    visit,
)


def learn(page, link=""):
    page.goto(f"/learn?{link}")
    page.wait_for_selector(".pane *" if "exercise" in link else ".card[data-drawn]")
    settle(page)


def query(page):
    return {name: text for name, text in parse_qsl(page.evaluate("location.search.slice(1)")) if name != "tab"}


def caption(page):
    return part(page, "tensors").locator(".caption")


def test_every_example_opens(page):
    learn(page)
    search, faults = part(page, "search").locator("input"), page.locator("[data-testid=stException], .note.error")
    for kind in engine.operators():
        search.fill(kind)
        search.press("Enter")
        page.wait_for_function(
            """kind => new URLSearchParams(location.search).get("op") === kind
                && document.querySelector("[data-test-script-state=notRunning]")""",
            arg=kind,
        )
        assert faults.count() == 0, kind
        assert page.locator(".card[data-drawn] canvas").count(), kind


def test_cells_of_crop(page):
    learn(page, "op=Crop")
    click_cell(page, 2, (0, 1, 1, 0))  # the window starts at row 1, column 2
    eventually(lambda: lit(page, 0), {(0, 2, 3, 0)})
    assert lit(page, 1) == set()
    expect(caption(page)).to_have_text("y[0,1,1,0] = x[0,2,3,0] = 13")


def test_cells_of_space_to_batch_in_every_stage(page):
    learn(page)
    click_cell(page, 3, (2, 1, 1, 0))  # the bottom left cell of the block in row 1, column 1
    eventually(lambda: lit(page, 0), {(0, 3, 2, 0)})
    assert (lit(page, 1), lit(page, 2)) == ({(0, 3, 2, 0)}, {(0, 1, 1, 1, 0, 0)})
    click_cell(page, 2, (0, 0, 0, 1, 1, 0))  # the top right cell of the block in row 0, column 1
    eventually(lambda: lit(page, 3), {(1, 0, 1, 0)})
    page.get_by_text("Why: dilation").click()
    expect(card(page, 4)).to_contain_text("Dilated")
    click_cell(page, 3, (0, 1, 1, 0))
    eventually(lambda: lit(page, 0), {(0, row, column, 0) for row in (1, 3) for column in (1, 3)})
    assert lit(page, 1) == {(3, row, column, 0) for row in (0, 1) for column in (0, 1)}
    expect(caption(page)).to_contain_text("7 + 9 + 17 + 19 = 52")


def test_cells_of_a_convolution_and_the_player(page):
    learn(page, "op=Conv2DFusion&x.values=counting&stride=2+2")
    click_cell(page, 3, (0, 1, 0, 0))
    eventually(lambda: lit(page, 0), {(0, row, column, 0) for row in (2, 3) for column in (0, 1)})
    expect(caption(page)).to_have_text("y[0,1,0,0] = 9×1 + 10×2 + 13×(-1) + 14×3 + 1 = 59")
    press(page, "previous")
    expect(caption(page)).to_contain_text("y[0,0,1,0]")
    press(page, "play")
    expect(caption(page)).to_contain_text("y[0,1,1,0]")
    eventually(lambda: query(page).get("cell"), "out0 0 1 1 0")  # it stops at the last cell
    press(page, "next")
    expect(caption(page)).to_contain_text("y[0,0,0,0]")


def test_a_window_over_the_padding(page):
    learn(page, "op=Conv2DFusion&w=1x3x3x1&pad_mode=SAME")
    click_cell(page, 3, (0, 0, 0, 0))
    eventually(lambda: lit(page, 0), {(0, row, column, 0) for row in (-1, 0, 1) for column in (-1, 0, 1)})


def test_a_link_reproduces_edits_and_leads_to_the_workbench(page, browser, server):
    learn(page, "op=PadFusion")
    type_into(page, "shape-0-1", 2)
    eventually(lambda: query(page).get("x"), "2x2")
    type_into(page, "typed-0", "5 6 7 8")
    eventually(lambda: "x.values" in query(page), True)
    type_into(page, "parameter-paddings-2", 0)
    eventually(lambda: query(page).get("paddings"), "1 1 0 0")
    expected = {(r, c): value for r, row in enumerate([[0, 0], [5, 6], [7, 8], [0, 0]]) for c, value in enumerate(row)}
    with visit(browser, server, 1280, 720, "dark") as other:
        learn(other, urlsplit(page.url).query)
        eventually(lambda: plotted(other, 1), expected)
    with page.expect_download() as download:
        press(page, "download")
    assert engine.check(engine.load(download.value.path().read_bytes())).nodes[0].outputs[0].dims == (4, 2)
    press(page, "to-workbench")
    expect(part(page, "title")).to_contain_text("PadFusion.ms")
    settle(page)
    eventually(lambda: plotted(page, 1), expected)


def test_the_shape_rule_is_live_and_a_wrong_value_is_explained(page):
    learn(page)
    part(page, "chapter").get_by_text("Shape rule").click()
    type_into(page, "parameter-paddings-3", 3)
    expect(part(page, "lesson")).to_contain_text("4 = (5 + 3) // 2")
    type_into(page, "parameter-paddings-3", 0)
    expect(part(page, "error")).to_contain_text("not a multiple of its block size 2")


@pytest.mark.parametrize(
    ("link", "words"),
    [("op=Fill&shape=100000+100000", "10,000,000,000 cells"), ("op=<b>bold</b>**too**", "<b>bold</b>**too**")],
)
def test_a_bad_link_gets_a_message(page, link, words):
    learn(page, link)
    expect(part(page, "notice").get_by_role("alert")).to_contain_text(words)


def test_predicting_a_shape(page):
    learn(page, "exercise=shape&op=Transpose&question=4")
    shape, perm = (
        [*map(int, re.findall(r"\d", text))] for text in part(page, "question").locator("b").all_inner_texts()
    )
    answer = "×".join(str(shape[axis]) for axis in perm)
    press(page, "fails")
    expect(part(page, "marked")).to_contain_text("Not yet")
    expect(page.get_by_text(answer)).to_have_count(0)
    part(page, "guess").locator("input").fill(answer)
    press(page, "check")
    expect(part(page, "marked")).to_contain_text("Right")
    expect(part(page, "worked")).to_contain_text(f"The output is {answer}")
    press(page, "next-question")
    expect(part(page, "question")).to_contain_text("Question 5")


def test_repairing_a_model(page):
    learn(page, "exercise=repair&model=broken_axis")
    task = part(page, "task")
    expect(task).to_contain_text("Not cured yet")
    task.get_by_role("button", name="Show a hint").click()
    expect(task).to_contain_text("Hint 1")
    expect(task).not_to_contain_text("Hint 2")
    expect(page.get_by_role("button", name="Apply")).to_have_count(0)
    click_node(page, "merge")
    type_into(page, "parameter-axis", 3)
    expect(task).to_contain_text("Cured")


def test_choosing_by_family_then_going_back(page):
    learn(page)
    for key, option, kind in (("family", "pooling", "AvgPoolFusion"), ("operator", "MaxPoolFusion", "MaxPoolFusion")):
        choose(page, key, option)
        eventually(lambda: query(page), {"op": kind})
    press(page, "play")
    expect(part(page, "play")).to_contain_text("Pause")
    press(page, "play")
    eventually(lambda: "cell" in query(page), True)
    page.evaluate("history.go(-2)")
    expect(part(page, "lesson")).to_contain_text("Takes the mean")
