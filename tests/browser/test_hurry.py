"""Someone in a hurry, who never waits for a redraw, gets exactly the edits that they typed."""

import random
import shutil

from playwright.sync_api import expect

import engine
import sample_models
from benchmarks.browser import serving
from tests.browser.driver import box, button, part, visit

FIELDS = ("kernel_size", "stride", "dilation", "pad_list", "axis")

# Enters one of the number fields on the screen, and tells which node's name stands above it at that moment.
ENTER_FIELD = """([fields, share]) => {
  const roots = [document, ...[...document.querySelectorAll("div")].map((host) => host.shadowRoot).filter(Boolean)];
  const keyOf = (field) => field.closest("[data-key]")?.dataset.key
    ?? field.closest("[class*=st-key-parameter]")?.className.match(/st-key-(\\S+)/)[1] ?? "";
  const found = roots.flatMap((root) => [...root.querySelectorAll("input")])
    .filter((field) => field.checkVisibility() && fields.includes(keyOf(field).split("-")[1]));
  const field = found[Math.floor(share * found.length)];
  if (!field) return null;
  field.focus();
  field.select();
  const panel = roots.find((root) => root.host?.closest(".st-key-inspector"));
  return [panel.querySelector("[data-key=facts] h2").textContent, keyOf(field)];
}"""


def entries(model):
    """Every entry of every parameter and of every input's shape."""
    found = {(tensor.name, "shape", 0): tensor.shape for tensor in model.inputs}
    for node in model.nodes:
        for name, parameter in model.knobs(node.index).items():
            value = parameter.default if parameter.value is None else parameter.value
            listed = value if isinstance(value, tuple) else (value,)
            found |= {(node.name, name, place): entry for place, entry in enumerate(listed)}
    return found


class Hurried:
    def __init__(self, page, name, seed):
        self.page, self.random = page, random.Random(seed)
        model = engine.load(sample_models.path(name))
        self.nodes, self.expected, self.typed = [node.name for node in model.nodes], entries(model), 0
        self.devtools = page.context.new_cdp_session(page)

    def click(self, key, count=1):
        place = button(self.page, key).bounding_box()  # anew, since the page's styles and fonts may come late
        self.page.mouse.click(place["x"] + place["width"] / 2, place["y"] + place["height"] / 2, click_count=count)

    def hold_key(self):
        key = self.random.choice(["ArrowRight", "ArrowRight", "ArrowLeft"])
        for _ in range(self.random.randint(2, 7)):
            self.page.keyboard.down(key)
        self.page.keyboard.up(key)

    def double_click(self):
        self.click(self.random.choice(["Step", "Back"]), 2)

    def click_node(self):
        found = box(self.page, self.random.choice(self.nodes))
        if found["visible"]:
            self.page.mouse.click(found["x"], found["y"])
        else:
            self.click("Step")

    def enter_field(self):
        found = self.page.evaluate(ENTER_FIELD, [FIELDS, self.random.random()])
        if found is None:
            return None
        _, name, *place = found[1].split("-")
        return found[0], name, int(place[0]) if place else 0

    def type_value(self, entry):
        value = self.random.choice([n for n in (1, 2, 3, 4, 11, 12) if n != self.expected[entry]])
        self.page.keyboard.type(str(value), delay=self.random.choice([0, 60]))
        return value

    def edit(self):
        if entry := self.enter_field():
            self.expected[entry] = self.type_value(entry)
            self.typed += 1
            self.random.choice([self.press_enter, self.click_node, self.double_click, self.download])()

    def edit_and_undo(self):
        if entry := self.enter_field():
            self.type_value(entry)
            self.press_enter()
            self.page.keyboard.press("Control+z")

    def empty_field(self):
        if self.enter_field():
            self.page.keyboard.press("Backspace")
            self.random.choice([self.press_enter, self.click_node])()

    def press_enter(self):
        self.page.keyboard.press("Enter")

    def download(self):
        with self.page.expect_download() as download:
            self.click("download")
        saved = entries(engine.load(download.value.path().read_bytes()))
        wrong = {key: (value, saved.get(key)) for key, value in self.expected.items() if saved.get(key) != value}
        assert not wrong, "(expected, saved)"
        assert saved.keys() == self.expected.keys()

    def work(self, count, slowdown):
        self.devtools.send("Emulation.setCPUThrottlingRate", {"rate": slowdown})
        acts = [self.hold_key, self.double_click, self.click_node, self.edit, self.edit_and_undo, self.empty_field]
        for act in self.random.choices(acts, [4, 3, 6, 5, 1, 1], k=count):
            act()
            # Not a wait for anything: it only varies the point at which the next act interrupts the page.
            self.page.wait_for_timeout(self.random.choice([0, 0, 20, 60, 150]))
        self.download()


def arrive(page, link, name, seed):
    page.goto(link)
    page.wait_for_selector("canvas[data-drawn]")
    expect(part(page, "title")).to_contain_text(name)
    return Hurried(page, name, seed)


def test_on_a_model_opened_by_link(page):
    user = arrive(page, "/?model=shape_classifier", "shape_classifier", seed=1)
    user.work(160, slowdown=1)
    user.work(40, slowdown=4)
    assert user.typed >= 10


def test_on_a_broken_model_named_at_launch(browser, tmp_path):
    path = shutil.copy(sample_models.path("broken_axis"), tmp_path)
    with serving(path) as address, visit(browser, address) as page:
        user = arrive(page, "/", "broken_axis", seed=2)
        user.edit()
        user.work(30, slowdown=4)
        assert user.typed
