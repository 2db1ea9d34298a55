from playwright.sync_api import expect

from tests import exports
from tests.browser.driver import box, choose, eventually, open_built, part, press, settle


def test_a_float16_overflow_is_found_and_cured_and_the_graph_is_coloured_by_accelerator(page):
    open_built(page, exports.load("bert"))
    part(page, "float16").click()
    press(page, "Run-all")
    expect(part(page, "overflow")).to_have_text("overflows")
    part(page, "overflow").click()
    expect(part(page, "trouble")).to_contain_text("/net/Mul_1 is the first to overflow in float16")
    part(page, "cure").click()
    expect(part(page, "trouble")).to_contain_text("Nothing overflows in float16")
    press(page, "close")
    expect(part(page, "title")).to_contain_text("1 edit")

    choose(page, "colouring", "Colour by Kirin NPU")
    expect(part(page, "accelerator")).to_contain_text("hand-overs to the CPU. This is read from the runtime's source")
    expect(part(page, "accelerator")).to_contain_text("Transpose goes only between NHWC and NCHW")
    settle(page)
    assert box(page, "/net/Mul_1")["heat"] == 0
    assert box(page, "embeddings")["heat"] == 255
    search = page.get_by_label("Find a node by name, type or shape")
    search.fill("embeddings/LayerNorm")
    search.press("Enter")
    eventually(lambda: box(page, "embeddings")["form"], "frame")
    assert box(page, "layer_norm_/net/embeddings/LayerNorm/Add_1")["heat"] == 255
