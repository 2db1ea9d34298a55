import numpy as np
from playwright.sync_api import expect

import engine
from tests import exports
from tests.browser.driver import (
    card,
    downloaded,
    open_upload,
    open_workbench,
    part,
    press,
)


def retarget(page, shape):
    part(page, "new-shape-0").locator("input").fill(shape)
    press(page, "retarget-now")


def test_an_export_is_moved_in_one_action_and_a_table_is_shown(page):
    open_workbench(page, "shufflenet")
    press(page, "resize")
    retarget(page, "1,128,160,3")
    told = part(page, "retarget").get_by_role("status")
    expect(told).to_contain_text("No doubts")
    expect(told).to_contain_text("[1, 96, 96, 3][1, 128, 160, 3]")
    press(page, "close")
    moved = engine.load(downloaded(page, "Download .ms"))
    (scores,) = engine.run(moved, exports.arrays("shufflenet_v2.new", "in"))
    np.testing.assert_allclose(scores, exports.arrays("shufflenet_v2.new", "out")[0], atol=1e-3)

    open_upload(page, "yolo.ms", exports.content("yolo.ms"))
    press(page, "resize")
    retarget(page, "1,128,96,3")
    expect(part(page, "retarget").get_by_role("alert")).to_contain_text("has to be exported again")
    expect(card(page, 0, "tables")).to_contain_text("constfold_/Unsqueeze_4")
    expect(part(page, "new-shape-0").locator("input")).to_have_value("1,128,96,3")
