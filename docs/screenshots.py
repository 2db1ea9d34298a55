"""Takes the manual's pictures: `python -m docs.screenshots`, followed by the names of some to take only those."""

import io
import sys
import zipfile
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, expect, sync_playwright

import engine
import sample_models
from benchmarks.browser import launch, serving
from sample_models import classifier
from tests import exports
from tests.browser import driver

_IMAGES = Path(__file__).with_name("images")


def _open_export(page: Page, name: str, shown_as: str) -> None:
    driver.open_workbench(page)
    driver.press(page, "open_model")
    driver.upload(page, shown_as, exports.content(name))
    expect(driver.part(page, "treemap")).to_contain_text("whole model")


def workbench(page: Page) -> None:
    """A detector at a height that its skip connections do not allow."""
    _open_export(page, "yolo.dynamic.ms", "yolo.ms")
    driver.part(page, "overview").get_by_role("button", name="image", exact=True).click()
    driver.type_into(page, "input-typed", "1x100x128x3")
    driver.part(page, "title").get_by_role("status").filter(has_text="error").click()
    expect(page.get_by_role("button", name="Apply").first).to_be_visible()


def overview(page: Page) -> None:
    _open_export(page, "swin_zeroed.dynamic.ms", "swin.ms")


def stepping(page: Page) -> None:
    driver.open_workbench(page, "shufflenet")
    expect(driver.part(page, "treemap")).to_contain_text("whole model")
    driver.press(page, "Step")
    expect(driver.card(page, 3)).to_be_visible()
    driver.settle(page)
    driver.click_cell(page, 3, (0, 14, 12, 4))


def compare(page: Page) -> None:
    """The "device" is the engine with a wrong padding."""
    model = engine.load(sample_models.path("shape_classifier"))
    picture = np.asarray(classifier.draw(3, np.random.default_rng(5)), "float32")[None] / 255
    device, packed = engine.Debugger(model.edit("conv2", pad_list=(0, 2, 0, 2)), [picture]), io.BytesIO()
    files = {"centre_input_0": picture} | {
        f"{node.name}_output_0": device.tensor(node.outputs[0]) for node in model.nodes
    }
    with zipfile.ZipFile(packed, "w") as dump:
        for name, array in files.items():
            dump.writestr(f"{name}_shape_{'_'.join(map(str, array.shape))}_Float32_NHWC.bin", array.tobytes())
    page.goto("/compare")
    driver.upload(page, "dumps.zip", packed.getvalue())
    driver.press(page, "compare")
    expect(page.get_by_test_id("stPlotlyChart")).to_be_visible()


def learn(page: Page) -> None:
    page.goto("/learn")
    expect(page.locator(".card[data-drawn]").first).to_be_visible()


if __name__ == "__main__":
    with sync_playwright() as playwright, serving() as address:
        browser = launch(playwright)
        scenes = {scene.__name__: scene for scene in (workbench, overview, stepping, compare, learn)}
        for scene in (scenes[name] for name in sys.argv[1:] or scenes):
            with driver.visit(browser, address, scheme="dark" if scene is stepping else "light") as page:
                scene(page)
                page.mouse.move(720, 20)
                page.wait_for_timeout(2000)
                page.screenshot(path=_IMAGES / f"{scene.__name__}.png")
