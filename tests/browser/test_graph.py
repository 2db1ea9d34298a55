"""The graph of a real export: folding, finding things, stepping and saving a picture."""

import io
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from playwright.sync_api import expect

import engine
from engine.sizing.assumed import at_assumed_sizes
from tests import exports
from tests.analysis.tangles import residual
from tests.browser.driver import (
    box,
    downloaded,
    eventually,
    open_upload,
    part,
    press,
)

ENCODER = "encoder/layer.0–11"
LAYER = "/net/encoder/layer.{}/"


def graph(page, call):
    return page.locator("canvas[data-drawn]").evaluate(f"canvas => canvas.graph.{call}")


def frames(page):
    return [found["title"] for found in graph(page, "boxes()") if found["form"] == "frame"]


def selected(page):
    return next((found for found in graph(page, "boxes()") if found["id"] == graph(page, "selected()")), None)


def click(page, point):
    page.mouse.click(point["x"], point["y"])


def test_fold_unfold_search_and_step(page):
    model = exports.load("bert.dynamic")
    open_upload(page, "folded.ms", exports.content("bert.dynamic.ms"))
    first = graph(page, "boxes()")
    assert len(first) <= 30 and all(found["visible"] for found in first)
    eventually(lambda: box(page, ENCODER)["notes"][1].endswith("MAC"), True)
    encoder = box(page, ENCODER)
    assert encoder["repeats"] == 12 and "→" in encoder["notes"][0]

    click(page, encoder)
    expect(part(page, "facts")).to_contain_text("12 identical blocks")
    page.mouse.dblclick(encoder["x"], encoder["y"])
    eventually(lambda: frames(page), [ENCODER])
    assert [round(box(page, ENCODER)["top"][axis] - encoder["top"][axis]) for axis in "xy"] == [0, 0]
    click(page, box(page, ENCODER)["opener"])
    eventually(lambda: frames(page), [])
    assert [round(box(page, ENCODER)["top"][axis] - encoder["top"][axis]) for axis in "xy"] == [0, 0]

    search = page.get_by_label("Find a node by name, type or shape")
    search.fill("type:softmax")
    eventually(lambda: box(page, ENCODER)["matches"], 12)
    expect(page.locator(".results b").nth(3)).to_have_text("encoder/layer.3/attention/self")
    page.locator(".results button").nth(3).click()
    eventually(lambda: frames(page), [ENCODER, "layer.3", "attention", "self"])
    assert (selected(page)["name"], selected(page)["short"]) == (LAYER.format(3) + "attention/self/Softmax", "Softmax")
    assert selected(page)["visible"]
    search.press("Escape")

    click(page, selected(page))
    page.keyboard.press("ArrowDown")
    expect(part(page, "facts")).to_contain_text(LAYER.format(3) + "attention/self/MatMul_1")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Shift+ArrowUp")
    expect(part(page, "facts")).to_contain_text(LAYER.format(3) + "attention/self/Transpose")
    page.get_by_label("Ancestors and descendants").click()
    eventually(lambda: box(page, LAYER.format(3) + "attention/self/value/MatMul")["lit"], True)
    assert not box(page, LAYER.format(3) + "attention/self/Softmax")["lit"]
    page.get_by_label("Ancestors and descendants").click()

    page.keyboard.press("/")
    search.fill(reshape := LAYER.format(3) + "attention/self/Reshape_3")
    search.press("Enter")
    eventually(lambda: (selected(page) or {}).get("name"), reshape)
    search.press("Escape")
    dims = engine.check(at_assumed_sizes(model)).specs[model.node(reshape).outputs[0]].dims
    assert box(page, reshape)["notes"] == [f"shape = {list(dims)}"]
    concat = LAYER.format(3) + "attention/self/Concat_3"
    assert box(page, concat) is None
    click(page, box(page, reshape)["chip"])
    eventually(lambda: box(page, concat) is not None, True)

    page.get_by_label("Fold all").click()
    eventually(lambda: frames(page), [])
    press(page, "Step")  # past Shape, Gather and Unsqueeze
    expect(part(page, "facts")).to_contain_text("/net/embeddings/Slice")
    eventually(lambda: frames(page), ["embeddings"])
    page.get_by_label("Fold all").click()
    press(page, "Step-over")
    eventually(lambda: box(page, "embeddings")["marks"], ["executed", "current"])
    press(page, "Step-over")
    eventually(lambda: box(page, ENCODER)["marks"], ["executed", "current"])
    assert frames(page) == []


def test_an_error_opens_its_way_and_its_trail_leads_into_a_folded_module(page):
    model = exports.load("yolo")
    open_upload(
        page, "folded.ms", engine.to_bytes(model.edit("/p3/p3.1/p3.1.0/Conv", stride=(1, 1)).edit("/Concat_1", axis=1))
    )
    assert box(page, "/Concat_1")["marks"][0] == "failed" and box(page, "/Concat_1")["visible"]
    assert box(page, "p3")["lit"] and box(page, "p3")["form"] == "folded"
    assert "blocked" in box(page, "up")["marks"]
    link = part(page, "insight").locator('.trail button[title^="/p3/"]').first
    name = link.get_attribute("title")
    link.click()
    eventually(lambda: (selected(page) or {}).get("name"), name)
    assert frames(page)[0] == "p3" and selected(page)["visible"] and selected(page)["lit"]
    assert box(page, "up")["form"] == "folded"


def test_failing_nodes_of_one_name_light_their_own_boxes(page):
    net = engine.Builder("twins")
    x = net.input("x", (2, 3))
    open_upload(
        page, "folded.ms", engine.to_bytes(net.model(*(net.add("Reshape", "twin", x, np.int32([n])) for n in (5, 7))))
    )
    for index in (0, 1):
        eventually(lambda: graph(page, "selected()"), index)
        assert [box(page, other)["lit"] for other in (0, 1)] == [index == 0, index == 1]
        assert "failed" in box(page, index)["marks"]
        part(page, "insight").locator("""button[data-act^='["error"']""").click()


def test_pictures_keep_names_as_text(page):
    name = "<a href='x'>&\x01"
    open_upload(
        page,
        "folded.ms",
        engine.to_bytes(residual(12, lambda block, layer: f"/{name if block < 7 else 'b'}/{block}/{layer}")),
    )
    svg = ElementTree.fromstring(downloaded(page, "SVG"))
    assert {element.tag.rpartition("}")[2] for element in svg.iter()} == {"svg", "g", "path", "text"}
    assert any("<a href='x'>&" in text for text in svg.itertext())
    picture = Image.open(io.BytesIO(downloaded(page, "PNG")))
    assert picture.size == (2 * int(svg.get("width")), 2 * int(svg.get("height")))
    assert len(picture.getcolors(10**6)) > 50
