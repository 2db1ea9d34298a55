from playwright.sync_api import expect

from tests.browser.driver import part, settle, type_into
from tests.browser.test_learn import learn, query


def test_search_opens_a_mode_lists_its_matches_and_marks_a_guess(page):
    learn(page)
    type_into(page, "search", "torch.mean")
    expect(part(page, "matches")).to_contain_text("FoundPyTorch mean")
    page.wait_for_url("**/*mode=ReduceMean*")

    type_into(page, "search", "matrix multiplication")
    expect(part(page, "matches")).to_contain_text("A guess")
    page.wait_for_url("**/*op=MatMulFusion*")

    type_into(page, "search", "torch.gather")
    page.wait_for_url("**/*op=GatherD*")
    part(page, "match").get_by_role("button", name="Gather?", exact=True).click()
    expect(part(page, "matches")).to_contain_text("A guess")
    settle(page)
    assert query(page) == {"op": "Gather"}

    part(page, "chapter").get_by_role("button", name="numpy").click()
    expect(part(page, "lesson")).to_contain_text("np.take")
    scope = {}
    exec(part(page, "lesson").locator("pre").inner_text(), scope)
    assert scope["y"].tolist() == [[6, 7, 8], [0, 1, 2], [6, 7, 8]]
