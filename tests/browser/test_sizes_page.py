from playwright.sync_api import expect

from tests import exports
from tests.browser.driver import open_upload, part


def test_conditions_map_and_formulas_of_a_real_export(page):
    open_upload(page, "yolo.dynamic.ms", exports.content("yolo.dynamic.ms"))
    part(page, "graph-view").get_by_role("button", name="Sizes").click()
    expect(part(page, "sizes")).to_contain_text("height and width: 16k - 7 to 16k")
    chart = part(page, "size-map").locator(".js-plotly-plot")
    expect(chart).to_contain_text("fails at /Concat_1")
    passing = chart.evaluate("plot => Array.from(plot._fullData[0].y).filter((h, row) => plot._fullData[0].z[row][48])")
    assert passing[:10] == [176, *range(185, 193), 201]
    part(page, "sizes").get_by_role("button", name="/Concat_1").click()
    expect(part(page, "sizes")).to_contain_text("[n, (h + 7) // 8, (w + 7) // 8,")

    part(page, "graph-view").get_by_role("button", name="Graph").click()
    part(page, "formulas").click()
    expect(part(page, "formula-legend")).to_contain_text("·⌈h/16⌉·⌈w/16⌉")
