"""The page in a real browser: beside Netron, and from a click to its answer."""

import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from playwright.sync_api import BrowserContext, Page, sync_playwright

import engine
from benchmarks.browser import free_port, launch, listening, serving
from benchmarks.rows import Measurement

_OPENINGS = 3
_CLICKS = 9
_DRAWN = {"densenet121": 1, "minilm": 1, "branching": 1 / 5}  # the share of Netron's time that is allowed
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
_PANEL = "inside('facts', 'h2')?.textContent"


def _opening(context: BrowserContext, address: str, drawn: str) -> float:
    with context.new_page() as page:
        page.goto(address, wait_until="commit")
        return float(page.evaluate(f"when(() => {drawn})"))


def _netron(context: BrowserContext, path: Path) -> float:
    port = free_port()
    with listening([sys.executable, "-c", _NETRON, str(path), str(port)], port) as address:
        context.add_cookies([{"name": "consent", "value": "1", "url": address}])  # or it asks first
        return _opening(context, address, "document.body?.classList.contains('default')")


def _answer(page: Page, watched: str, action: Callable[[int], object]) -> float:
    """The median time from an action to a change in the watched value."""
    times = []
    for turn in range(_CLICKS):
        page.wait_for_selector("[data-test-script-state=notRunning]")
        page.wait_for_timeout(300)
        page.evaluate(f"() => {{ const old = {watched}; window.answered = when(() => {watched} !== old) }}")
        action(turn)
        times.append(page.evaluate("answered.then(time => time - acted)"))
    return statistics.median(times)


def _clicks(page: Page, path: Path) -> float:
    canvas = page.locator("canvas[data-drawn]")
    model = engine.load(path)
    boxes = canvas.evaluate(
        "(canvas, count) => [...Array(count).keys()].map(id => canvas.graph.box(id))", min(len(model.nodes), 400)
    )
    selected = canvas.evaluate("canvas => canvas.graph.selected()")
    frame = canvas.bounding_box() or {"y": 0}
    shown = [box for box in boxes if box["visible"] and box["id"] != selected and box["y"] > frame["y"] + 60][:4]
    return _answer(
        page, _PANEL, lambda turn: page.mouse.click(shown[turn % len(shown)]["x"], shown[turn % len(shown)]["y"])
    )


def _stepping(page: Page) -> Iterator[Measurement]:
    """Ten steps lead to a 3x3 convolution, whose cells are then clicked and whose padding is edited."""

    def edit(turn: int) -> None:
        page.locator("[data-key=parameter-pad_list-0] input").fill(str(turn % 2 + 2))
        page.keyboard.press("Enter")

    def click_cell(turn: int) -> None:
        card = page.locator(".st-key-tensors .card").last
        page.mouse.click(**card.evaluate("(card, cell) => card.tensor.position(cell)", [0, 4 + turn % 2 * 12, 4, 0]))

    def step(_: int) -> None:
        page.keyboard.press("ArrowRight")

    step(0)
    yield Measurement("Step to plots redrawn, resnet18", _answer(page, _PLOTS, step), most=200)
    yield Measurement("Click a cell to its sources lit, resnet18", _answer(page, _PLOTS, click_cell), most=200)
    yield Measurement("Edit to plots redrawn, resnet18", _answer(page, _PLOTS, edit), most=200)


def measure(folder: Path) -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        # Each opening gets a copy of its own, so that no model has been opened before.
        for name in ("resnet18", *_DRAWN):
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
            for name, most in _DRAWN.items():
                copies = [Path(scratch, f"{name}-{copy}.ms") for copy in range(_OPENINGS)]
                own, netron = zip(*((ours(path.name), _netron(context, path)) for path in copies))
                what = f"Navigation to graph drawn, {name} ({len(engine.load(copies[0]).nodes):,} nodes)"
                yield Measurement(what, statistics.median(own), "Netron", statistics.median(netron), most)
            for name in ("branching", "densenet121", "resnet18"):
                with context.new_page() as page:
                    page.goto(f"{address}/?model={name}-0.ms")
                    page.wait_for_selector("canvas[data-drawn]")
                    yield Measurement(
                        f"Click a node to its panel, {name}", _clicks(page, folder / f"{name}.ms"), most=100
                    )
                    if name == "resnet18":
                        yield from _stepping(page)
