"""The cards of a playground, in each of its views. Nothing here imports Streamlit."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.execution.provenance import numeral, subscript
from engine.ops.movement.blocks import Blocked, ToBatch
from engine.teaching.dilation import both_ways
from engine.teaching.playground import Playground
from inspector.learn.lesson_scene import LessonCards
from inspector.markup.node import input_roles
from inspector.state.places import Pick
from inspector.tensors import Card
from inspector.views.cells import Cards, node_cards, tensor_card
from inspector.wording import sizes

_X, _Y = (False, 0), (True, 0)


class Scene(NamedTuple):
    cards: Cards
    caption: str
    target: Callable[[Pick], Pick | None] = lambda pick: pick  # the cell that a click on any card stands for
    walked: tuple[bool, int] | None = None  # the one card that Play walks through, if not every output

    def beside(self, pick: Pick | None, step: int) -> Pick | None:
        """The output cell after or before this one, or None past either end."""
        cells = [
            Pick(True, position, cell)
            for (output, position), card in self.cards.items()
            if output and card.message is None and self.walked in (None, (output, position))
            for cell in np.ndindex(card.shape)
        ][::step]
        return next(iter(cells[cells.index(pick) + 1 :] if pick in cells else cells), None)


def views_of(playground: Playground) -> dict[str, str]:
    """With their labels."""
    op = playground.resolved.op
    if playground.setup.lesson:
        return {"stages": "This stage", "all": "All stages"}
    views = {"stages": "Stages", "result": "Result"} if isinstance(op, Blocked) else {}
    return views | ({"dilation": "Dilation"} if isinstance(op, ToBatch) else {})


def scene_of(playground: Playground, view: str, pick: Pick | None) -> Scene:
    if playground.setup.lesson:
        lesson = LessonCards(playground, playground.setup.lesson)
        cards = lesson.of_all() if view == "all" else lesson.of_stage()
        return Scene(cards, lesson.light(cards, pick), walked=lesson.places[playground.stage])
    view = view if view in views_of(playground) and not playground.errors else "result"
    if len(playground.model.nodes) > 1 and playground.resolved.op and playground.resolved.op.family == "control":
        return _ends(playground)
    scene = _result(playground, pick)
    if view == "dilation":
        try:
            return _dilation(playground, pick)
        except UsageError as error:
            return scene._replace(caption=str(error))
    return _stages(playground, scene) if view == "stages" and playground.inputs[0].size else scene


def _titled(card: Card, title: str) -> Card:
    """Keep only the name, dtype and shape, so that they can be large enough for a projector."""
    card.title, card.subtitle = title, card.subtitle.partition(" · ")[2]
    return card


def _result(playground: Playground, pick: Pick | None) -> Scene:
    resolved = playground.resolved
    cards, caption = node_cards(playground.debugger, playground.node, pick)
    for (output, position), card in cards.items():
        role = f"y{position}" if len(resolved.outputs) > 1 else "y"
        _titled(card, role if output else card.title if "." not in card.title else input_roles(resolved)[position])
        card.placeholder = "No output." if playground.errors else card.placeholder
    return Scene(cards, caption)


def _ends(playground: Playground) -> Scene:
    """Tensor lists and function values cannot be drawn, so show the example's inputs and outputs."""
    debugger, model = playground.debugger, playground.model
    cards = {}
    for output, indices in ((False, model.input_indices), (True, model.output_indices)):
        for place, index in enumerate(indices):
            if spec := debugger.report.specs[index]:
                card = tensor_card(debugger, spec, "value", debugger.peek(index), "No output.")
                cards[output, place] = _titled(card, "y" if output else card.title)
                card.before = "→" if output else ""
    steps = " → ".join(step.visit.node.kind for step in debugger.done if not step.visit.returning)
    return Scene(cards, steps, lambda pick: None)


def _stages(playground: Playground, result: Scene) -> Scene:
    """Each cell has the colour of its small picture, in every stage."""
    op, x, y = playground.resolved.op, result.cards[_X], result.cards[_Y]
    assert isinstance(op, Blocked)
    numbers = np.arange(1, x.values.size + 1).reshape(x.shape)  # padding is 0
    stages, numbered = op.stages(x.values), [stage.array for stage in op.stages(numbers)]
    batch = numbered[-1] if isinstance(op, ToBatch) else numbers
    colours = np.full(numbers.size + 1, -1)
    colours[batch] = np.indices(batch.shape)[0]
    colours[0] = -1

    cards, shown = {_X: x}, {_X: numbers, _Y: numbered[-1]}
    for step, (stage, cells) in enumerate(zip(stages[:-1], numbered), 1):
        if step > 1 or isinstance(op, ToBatch):  # a batch that is split looks just as it did
            split = cells.ndim > x.values.ndim
            axes = ("N", "i", "H", "j", "W", "C") if split else x.axes
            across = cells.shape[2 * op.m - 1] if split and cells.ndim == 6 and cells.shape[-1] == 1 else None
            card = Card(stage.title, stage.array, sizes(cells.shape), axes, before="→", across=across)
            cards[False, step], shown[False, step] = card, cells
    cards[_Y] = y
    y.title = f"y: {stages[-1].title.lower()}"
    x.padding = None  # the next stage shows it
    if batch.shape[-1] == 1 and op.m == 2 and len(batch) == np.prod(op.block_sizes):
        (y if isinstance(op, ToBatch) else x).across = op.block_sizes[1]

    chosen = next((shown[place][tuple(card.picked)] for place, card in cards.items() if card.picked is not None), None)
    for place, card in cards.items():
        card.tint, card.tint_count, card.filler = colours[shown[place]], len(batch), shown[place] == 0
        card.lit = shown[place] == chosen if chosen else None

    def target(pick: Pick) -> Pick | None:
        if pick[:2] in (_X, _Y):
            return pick
        found = np.argwhere(numbers == shown[pick[:2]][pick.cell]).tolist()
        return Pick(*_X, tuple(found[0])) if found else None

    return Scene(cards, result.caption, target)


def _dilation(playground: Playground, pick: Pick | None) -> Scene:
    debugger = both_ways(playground)
    x, dealt, plain, woven, dilated = map(debugger.tensor, ("x", "deal", "plain", "weave", "dilated"))
    op = playground.resolved.op
    assert isinstance(op, ToBatch)
    block = sizes(op.block_sizes)
    across = op.block_sizes[1] if x.shape[0] == x.shape[3] == 1 else None
    same = "=" if np.allclose(woven, dilated, equal_nan=True) else "≠"
    cards = {
        _X: Card("x", x, sizes(x.shape), "NHWC", padding=op.padding()),
        (False, 1): Card("SpaceToBatchND", dealt, sizes(dealt.shape), "NHWC", before="→", across=across),
        (False, 2): Card("Plain conv.", plain, "adds up 2×2 cells", "NHWC", before="→", across=across),
        _Y: Card("BatchToSpace", woven, sizes(woven.shape), "NHWC", before="→"),
        (False, 3): Card("Dilated conv.", dilated, f"of x, dilation {block}", "NHWC", before=same),
    }
    weaving = debugger.provenance("weave")
    cell: tuple[int, ...] = (0,) * 4
    with suppress(UsageError):  # the pick may be from another view
        if pick and pick[:2] == _Y and weaving.behind(pick.cell):
            cell = pick.cell
    small = cards[False, 2].lit = weaving.behind(cell).masks[0]
    window = cards[False, 1].lit = debugger.sources("plain", np.argwhere(small)[0].tolist())[0]
    origins = debugger.provenance("dilated").behind(cell)
    cards[_X].lit = origins.masks[0] if origins.padded is None else origins.padded
    cards[_Y].picked = cards[False, 3].picked = cell
    terms = " + ".join(map(numeral, dealt[window].tolist()))
    total = numeral(woven[cell].item())

    def target(pick: Pick) -> Pick | None:
        if pick[:2] == (False, 2):
            return Pick(*_Y, tuple(np.argwhere(weaving.fed_by(0, pick.cell)[0])[0].tolist()))
        return Pick(*_Y, pick.cell) if pick[:2] in (_Y, (False, 3)) else None

    caption = f"{subscript('y', cell)} = {terms} = {total}: spread out in x, side by side in the small picture"
    return Scene(cards, caption, target)
