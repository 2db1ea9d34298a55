"""The page in a real browser: beside Netron, and from a click to its answer.

Swin has no recipe, since exporting it takes PyTorch. Put the export in the folder as swin.dynamic.ms to measure it too.
"""

import itertools
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import BrowserContext, Page, sync_playwright

import engine
from benchmarks.browser import free_port, launch, listening, serving
from benchmarks.rows import Measurement

_OPENINGS = 3
_CLICKS = 9
_SWIN = "swin.dynamic"
_DRAWN = {
    "densenet121": 1,
    "minilm": 1,
    _SWIN: 1 / 2,
    "branching": 1 / 10,
}  # the share of Netron's time that is allowed
_NETRON = """
import logging, netron, sys
logging.disable()
netron.start(sys.argv[1], ("127.0.0.1", int(sys.argv[2])), browse=False)
netron.wait()
"""
# Times are taken in the page, at the first frame in which a condition holds. Components live in shadow roots.
_PROBES = """
window.inside = (key, selector) => [...document.querySelectorAll(`.st-key-${key} *`)]
  .map(host => host.shadowRoot?.querySelector(selector)).find(Boolean);
window.when = condition => new Promise((done, fail) => {
  setTimeout(fail, 60000, `never: ${condition}`);
  const look = () => condition() ? done(performance.now()) : requestAnimationFrame(look);
  look();
});
for (const type of ["pointerup", "keydown"]) addEventListener(type, event => window.acted = event.timeStamp, true);
"""
_PLOTS = "inside('tensors', '.card:last-of-type')?.dataset.drawn"
_OUTPUT = ".card[data-card='3']"  # a convolution's; the model's input follows it once a cell is clicked
_OUTPUT_PLOT = f'inside("tensors", "{_OUTPUT}")?.dataset.drawn'
_BOXES = "inside('graph', 'canvas[data-drawn]').dataset.drawn"
_CURSOR = "inside('stepper', '.cursor')?.textContent"
_PANEL = "inside('inspector', '.facts h2')?.textContent"


def _opening(context: BrowserContext, address: str, drawn: str) -> float:
    with context.new_page() as page:
        page.goto(address, wait_until="commit")
        return float(page.evaluate(f"when(() => {drawn})"))


def _netron(context: BrowserContext, path: Path) -> float:
    port = free_port()
    with listening([sys.executable, "-c", _NETRON, str(path), str(port)], port) as address:
        context.add_cookies([{"name": "consent", "value": "1", "url": address}])  # or it asks first
        return _opening(context, address, "document.body?.classList.contains('default')")


def _answer(
    page: Page, watched: str, action: Callable[[int], object], prepare: Callable[[], None] = lambda: None
) -> float:
    """The median time from an action to a change in the watched value."""
    times = []
    for turn in range(_CLICKS):
        prepare()
        page.wait_for_selector("[data-test-script-state=notRunning]")
        page.wait_for_timeout(300)
        page.evaluate(f"() => {{ const old = {watched}; window.answered = when(() => {watched} !== old) }}")
        action(turn)
        times.append(page.evaluate("answered.then(time => time - acted)"))
    return statistics.median(times)


def _in_reach(page: Page) -> list[dict[str, Any]]:
    """The boxes that no toolbar covers."""
    canvas = page.locator("canvas[data-drawn]")
    frame = canvas.bounding_box() or {"y": 0, "height": 0}
    boxes = canvas.evaluate("canvas => canvas.graph.boxes()")
    return [box for box in boxes if box["visible"] and 60 < box["y"] - frame["y"] < frame["height"] - 60]


def _openings(page: Page) -> float:
    """Of modules that have not been open before, as far as any is in reach."""
    opened: set[str] = set()

    def unfold(_: int) -> None:
        folded = [box for box in _in_reach(page) if box["form"] == "folded" and box["opener"]["visible"]]
        box = min(folded, key=lambda box: box["id"] in opened)
        opened.add(box["id"])
        page.mouse.click(box["opener"]["x"], box["opener"]["y"])

    def find_room() -> None:
        if not any(box["form"] == "folded" and box["opener"]["visible"] for box in _in_reach(page)):
            page.get_by_label("Fold all").click()

    return _answer(page, _BOXES, unfold, find_room)


def _clicks(page: Page) -> float:
    selected = page.locator("canvas[data-drawn]").evaluate("canvas => canvas.graph.selected()")
    nodes = [box for box in _in_reach(page) if box["form"] == "plain" and box["id"] != selected][:4]
    places = itertools.cycle((box["x"], box["y"]) for box in nodes)
    return _answer(page, _PANEL, lambda _: page.mouse.click(*next(places)))


def _using(page: Page, name: str) -> Iterator[Measurement]:
    yield Measurement(f"Open a module, {name}", _openings(page), most=150)
    stepping = _answer(page, _CURSOR, lambda _: page.keyboard.press("ArrowRight"))
    yield Measurement(f"Step, {name}", stepping, most=150)
    yield Measurement(f"Click a node to its panel, {name}", _clicks(page), most=100)


def _stepping(page: Page) -> Iterator[Measurement]:
    """Ten steps lead to a 3x3 convolution, whose cells are then clicked and whose padding is edited."""

    def edit(turn: int) -> None:
        page.locator("[data-key=parameter-pad_list-0] input").fill(str(turn % 2 + 2))
        page.keyboard.press("Enter")

    def click_cell(turn: int) -> None:
        card = page.locator(f".st-key-tensors {_OUTPUT}")
        page.mouse.click(**card.evaluate("(card, cell) => card.tensor.position(cell)", [0, 4 + turn % 2 * 12, 4, 0]))

    def step(_: int) -> None:
        page.keyboard.press("ArrowRight")

    step(0)
    yield Measurement("Step to plots redrawn, resnet18", _answer(page, _PLOTS, step), most=200)
    yield Measurement("Click a cell to its sources lit, resnet18", _answer(page, _OUTPUT_PLOT, click_cell), most=200)
    yield Measurement("Edit to plots redrawn, resnet18", _answer(page, _OUTPUT_PLOT, edit), most=200)


def measure(folder: Path) -> Iterator[Measurement]:
    drawn = {name: most for name, most in _DRAWN.items() if name != _SWIN or (folder / f"{name}.ms").exists()}
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        # Each opening gets a copy of its own, so that no model has been opened before.
        for name in ("resnet18", *drawn):
            for copy in range(_OPENINGS):
                shutil.copy(folder / f"{name}.ms", Path(scratch, f"{name}-{copy}.ms"))
        context = launch(playwright).new_context(viewport={"width": 1440, "height": 900})
        context.add_init_script(_PROBES)
        with serving(Path(scratch)) as address:

            def ours(name: str) -> float:
                return _opening(context, f"{address}/?model={name}", "inside('graph', 'canvas[data-drawn]')")

            # Once each, so that the browser has cached both programs' scripts.
            ours("shape_classifier")
            _netron(context, folder / "resnet18.ms")
            for name, most in drawn.items():
                copies = [Path(scratch, f"{name}-{copy}.ms") for copy in range(_OPENINGS)]
                own, netron = zip(*((ours(path.name), _netron(context, path)) for path in copies))
                what = f"Navigation to graph drawn, {name} ({len(engine.load(copies[0]).nodes):,} nodes)"
                yield Measurement(what, statistics.median(own), "Netron", statistics.median(netron), most)
            for name in (*drawn, "resnet18"):
                with context.new_page() as page:
                    page.goto(f"{address}/?model={name}-0.ms")
                    page.wait_for_selector("canvas[data-drawn]")
                    yield from _stepping(page) if name == "resnet18" else _using(page, name)
