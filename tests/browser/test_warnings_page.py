from playwright.sync_api import expect

import engine
from tests import exports
from tests.browser.driver import (
    choose,
    downloaded,
    open_upload,
    part,
    press,
)


def test_warnings_follow_the_chosen_build_and_apply_rewrites_the_graph(page):
    open_upload(page, "style.ms", exports.content("style.ms"))
    part(page, "title").get_by_role("status").click()
    title, insight = part(page, "title"), part(page, "insight")
    warning = insight.locator(".note.warning", has_text="as nn.GroupNorm exports")
    expect(warning).to_contain_text("2.0-x86, 2.7-arm64-float16")

    choose(page, "runtime", "2.7-arm64")
    expect(insight).to_contain_text("No fault of 2.7-arm64 is known")
    expect(title).not_to_contain_text("warning")

    choose(page, "runtime", "2.7-arm64-float16")
    warning.get_by_role("button", name="Apply").click()
    expect(warning).to_be_hidden()
    expect(insight).to_contain_text("Applied: Reshape round /4/InstanceNormalization")
    saved = engine.load(downloaded(page, "Download .ms"))
    assert not engine.check(saved, runtime="2.7-arm64-float16").warnings

    press(page, "undo")
    expect(warning).to_be_visible()


def test_a_rewrite_with_doubts_takes_a_second_press(page):
    net = engine.Builder("wide")
    model = net.model(net.add("AddFusion", "sum", net.input("a", (3,), "int64"), net.input("b", (3,), "int64")))
    open_upload(page, "wide.ms", engine.to_bytes(model))
    title, insight = part(page, "title"), part(page, "insight")
    insight.get_by_role("button", name="Apply").click()
    expect(insight).to_contain_text("only for small integers")
    expect(title).to_contain_text("1 warning")
    insight.get_by_role("button", name="Apply anyway").click()
    expect(title).not_to_contain_text("warning")
