from playwright.sync_api import expect

from tests.browser.driver import (
    box,
    card,
    click_cell,
    click_node,
    eventually,
    lit,
    open_workbench,
    part,
    press,
    settle,
)


def places(cells):
    return {cell[1:3] for cell in cells}


def square(rows, columns):
    return {(row, column) for row in rows for column in columns}


def select(page, name):
    click_node(page, name)
    expect(part(page, "facts")).to_contain_text(name)
    settle(page)


def test_a_cell_is_followed_to_the_picture_and_back_until_it_is_cleared(page):
    """The classifier is 3x3 convolutions with pads of 1, each before a 2x2 pooling."""
    open_workbench(page, "shape_classifier")
    select(page, "pool2")
    expect(part(page, "field")).to_have_text("Receptive field: 10 × 10, stride 4")
    click_cell(page, 1, (0, 3, 4, 0))
    expect(part(page, "following")).to_contain_text("300 cells of picture (H 9–18, W 13–22) can reach pool2:0[0,3,4,0]")
    expect(card(page, 2)).to_contain_text("model input")
    eventually(lambda: places(lit(page, 2)), square(range(9, 19), range(13, 23)))
    eventually(lambda: [box(page, name)["lit"] for name in ("conv1", "pool2", "conv3")], [True, True, False])

    select(page, "pool1")
    eventually(lambda: places(lit(page, 1)), square(range(5, 9), range(7, 11)))
    eventually(lambda: places(lit(page, 0)), square(range(10, 18), range(14, 22)))

    click_cell(page, 2, (0, 4, 4, 0))
    expect(part(page, "following")).to_contain_text("All of scores:0 can be reached by picture[0,4,4,")
    eventually(lambda: places(lit(page, 1)), square((1, 2), (1, 2)))

    press(page, "follow-clear")
    expect(part(page, "following")).to_have_count(0)
    eventually(lambda: lit(page, 1), set())
    expect(card(page, 2)).to_have_count(0)
