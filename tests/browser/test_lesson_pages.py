"""Lessons, the course and the ways to and from the workbench, and the Learn page on each size of screen."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import engine
from engine.teaching.lessons import lessons
from tests.browser.driver import (
    card,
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
from tests.browser.test_learn import caption, learn, query

SCREENS = {"projector": (1280, 720), "tablet": (768, 1024), "phone": (390, 844)}


def turn_to(page, **link):
    """Without loading the page again."""
    page.evaluate(
        "link => { history.pushState({}, '', link); dispatchEvent(new PopStateEvent('popstate')); }",
        f"/learn?{urlencode(link)}",
    )
    page.wait_for_function("new URLSearchParams(location.search).has('tab')")
    settle(page)


def off_the_edge(page):
    """Controls and cards that are cut off at the side, or squeezed to nothing."""
    return page.locator(".pane :is(button, select, input), .card").evaluate_all(
        """found => found.filter(element => {
            const { left, right, width } = element.getBoundingClientRect();
            const squeezed = width < 9 && !element.matches("button"); // a button may be one digit of a shape
            return element.checkVisibility() && (left < 0 || right > innerWidth || squeezed);
        }).map(element => element.ariaLabel ?? element.textContent)"""
    )


def without_numbers(page):
    return page.locator(".card:not(.empty)").evaluate_all(
        "cards => cards.filter(card => !card.tensor?.numbers().length).map(card => card.querySelector('b').textContent)"
    )


@pytest.mark.parametrize("screen", SCREENS)
def test_everything_fits_the_screen(browser, server, screen):
    width, height = SCREENS[screen]
    with visit(browser, server, width, height) as page:
        learn(page)
        for link in [{"op": "Conv2DFusion"}, {"op": "SpaceToBatchND"}, *({"lesson": name} for name in lessons())]:
            turn_to(page, **link)
            eventually(lambda: without_numbers(page), [])
            assert not off_the_edge(page), link
            first = card(page, 0).bounding_box()
            assert first["y"] < height / 2 and first["y"] + first["height"] <= height, link
            if screen == "projector":
                lowest = part(page, "box-learn-lesson").bounding_box()
                assert lowest["y"] + lowest["height"] <= height, link
            if screen == "phone":
                assert all(first["y"] < part(page, key).bounding_box()["y"] for key in ("notice", "cases"))
            if "lesson" in link:
                turn_to(page, **link, view="all")
                eventually(lambda: without_numbers(page), [])
                assert not off_the_edge(page), link
                expect(caption(page)).to_be_in_viewport()
        turn_to(page, lesson="unet", x="1x5x4x1")
        expect(part(page, "error")).to_contain_text("5 from x, 4 from padded")
        assert not off_the_edge(page)
        for link, key in (
            ({"course": "contents"}, "course"),
            ({"exercise": "shape"}, "guess"),
            ({"exercise": "repair"}, "task"),
        ):
            turn_to(page, **link)
            expect(part(page, key)).to_be_in_viewport()
            assert not off_the_edge(page), link


def test_a_lesson_is_followed_broken_mended_and_downloaded(page):
    learn(page, "lesson=channel_shuffle&fbclid=IwAR-0")
    press(page, "stage-shuffled")
    expect(card(page, 1)).to_contain_text("shuffled")
    click_cell(page, 1, (0, 1))
    expect(caption(page)).to_have_text("shuffled[0,1] = turned[0,0,1] = groups[0,1,0] = x[0,3] = 4")
    assert lit(page, 2) == {(0, 3)}
    press(page, "stage-turned")
    expect(part(page, "row-perm")).to_be_visible()
    type_into(page, "parameter-perm-1", 1)
    expect(part(page, "stage-turned")).to_contain_text("fails")
    type_into(page, "parameter-perm-2", 2)
    expect(part(page, "error")).to_have_count(0)
    eventually(lambda: query(page).get("turned.perm"), "0 1 2")
    with page.expect_download() as download:
        press(page, "download")
    assert engine.load(download.value.path().read_bytes()).knobs("turned")["perm"].value == (0, 1, 2)


def test_a_scale_and_float16_can_be_changed(page):
    learn(page, "lesson=int8")
    type_into(page, "parameter-scale", 1)
    eventually(lambda: plotted(page, 1).get((1, 3)), 15)
    turn_to(page, lesson="float16", stage="normed")
    eventually(lambda: plotted(page, 2).get((1, 3)), 0)
    part(page, "float16").click()
    eventually(lambda: plotted(page, 2).get((1, 3)), 1.6)


def test_an_error_leads_to_its_lesson_whose_table_leads_to_a_stage(page):
    page.goto("/?model=broken_unet")
    press(page, "to-lesson")
    expect(part(page, "error")).to_contain_text("15 from x, 14 from padded")
    expect(part(page, "notice")).to_contain_text("skip2 of broken_unet.ms")
    part(page, "error").get_by_role("button", name="padded").click()
    expect(part(page, "stage-padded")).to_have_attribute("aria-pressed", "true")
    turn_to(page, op="Crop", offsets="9 9 0")
    expect(part(page, "error")).to_contain_text("offsets")
    expect(part(page, "error").get_by_role("button")).to_have_count(0)


def test_back_from_the_workbench_and_there_again(page):
    learn(page, "op=crop&x=1x6x6x1&utm_source=mail")
    press(page, "to-workbench")
    expect(part(page, "title")).to_contain_text("Crop.ms")  # the playground has a field with the same key
    type_into(page, "parameter-offsets-0", 3)
    expect(part(page, "title")).to_contain_text("1 edit")
    page.go_back()
    expect(card(page, 0)).to_contain_text("1×6×6×1")
    expect(part(page, "operator")).to_be_visible()
    assert query(page) == {"op": "Crop", "x": "1x6x6x1"}
    settle(page)
    press(page, "to-workbench")
    expect(part(page, "title")).to_contain_text("Crop.ms")
    expect(part(page, "parameter-offsets-0").locator("input")).to_have_value("1")


def test_the_course_remembers_steps_answers_and_repairs(page):
    learn(page)
    part(page, "mode").get_by_text("Course").click()
    press(page, "continue")
    expect(part(page, "course-next")).to_contain_text("Predict a Reshape")
    press(page, "course-next")
    part(page, "guess").locator("input").fill("99")
    press(page, "check")
    expect(part(page, "marked")).to_contain_text("Not yet")

    learn(page, "exercise=repair&model=broken_rounding")  # with no tab, so in a new workspace
    task = part(page, "task")
    click_node(page, "image")
    for axis in (1, 2):
        type_into(page, f"input-shape-{axis}", 8)
    expect(task).to_contain_text("only hides the mistake")
    click_node(page, "pool")
    part(page, "parameter-round_mode-choice").locator("select").select_option("CEIL")
    expect(task).to_contain_text("Cured")

    learn(page, "exercise=repair&model=broken_rounding")
    expect(task).to_contain_text("Cured")
    part(page, "mode").get_by_text("Course").click()
    expect(part(page, "done")).to_contain_text("2 of")
    press(page, "continue")
    expect(part(page, "guess").locator("input")).to_have_value("99")
