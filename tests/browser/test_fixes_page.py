from playwright.sync_api import expect

from tests.browser.driver import open_workbench, part, type_into


def test_each_fix_shows_its_doubts_and_one_that_adds_nodes_is_applied(page):
    open_workbench(page, "unet")
    part(page, "facts").get_by_role("button", name="scan").click()
    type_into(page, "input-shape-1", 26)
    insight = part(page, "insight")
    expect(insight.locator(".fix").first).to_contain_text("no doubts")
    padding = insight.locator(".fix", has_text="Insert a PadFusion")
    expect(padding).to_contain_text("1 doubt")
    expect(insight).to_contain_text("not trained on a map with zeros")
    padding.get_by_role("button", name="Apply").click()
    expect(part(page, "title")).to_contain_text("shapes OK")
