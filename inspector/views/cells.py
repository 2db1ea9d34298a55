"""A node's inputs beside its outputs, with the cells behind a clicked cell lit."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from engine.analysis.statistics import Statistics
from engine.base.errors import Deferred, ModelError, UsageError, Violation, counted
from engine.execution.debugger import Debugger
from engine.execution.provenance import Provenance, numeral, subscript
from engine.inference.precision import quant_params_of
from engine.inference.stages import Resolved, updated_positions
from engine.ir.spec import Spec
from engine.ops import traits
from inspector.markup.node import input_roles, read_by
from inspector.markup.tags import Act
from inspector.state.places import Pick
from inspector.state.session import Session
from inspector.state.workspace import PageState, workspace
from inspector.tensors import Card, RecentStatistics, show_tensors
from inspector.views.actions import choose_tensor_view
from inspector.wording import dtype_of, quant_params_words, sizes

_MOST_CARDS = 12  # of inputs, and of outputs
_MOST_TINTED = 256  # cells; more could not be told apart by colour
_LONGEST_SUM = 130  # characters
_INVITATION = "Click an output cell to see where it comes from, or an input cell to see what it feeds."


Cards = dict[tuple[bool, int], Card]  # by whether it is an output, and its position


class _ShownStatistics(RecentStatistics, PageState):
    """Each tab has its own."""


def statistics_of(array: np.ndarray) -> Statistics:
    return workspace().state(_ShownStatistics).of(array)


def tensor_card(debugger: Debugger, spec: Spec, role: str, array: np.ndarray | None, waiting: str = "") -> Card:
    shape = spec.dims if array is None else array.shape
    subtitle = role if spec.trust == "blocked" else f"{role} · {dtype_of(spec)} · {sizes(shape)}"
    if quant_params := quant_params_of(debugger.sized, spec.tensor, array):
        subtitle += f" · {quant_params_words(quant_params)}"
    name, axes = debugger.sized.tensors[spec.tensor].name, spec._replace(dims=shape).letters
    return Card(name, array, subtitle, axes, placeholder=waiting)


def written_by(resolved: Resolved) -> list[tuple[str, Spec]]:
    """The outputs, and then the variables to which an optimiser gives new values, each with its role."""
    roles, updated = input_roles(resolved), updated_positions(resolved.node) if resolved.inputs else ()
    return [("output", spec) for spec in resolved.outputs] + [(f"new {roles[p]}", resolved.inputs[p]) for p in updated]


def node_cards(debugger: Debugger, node: int, pick: Pick | None, patience: float = 0) -> tuple[Cards, str]:
    """The cards as they stand at the debugger's cursor, and the line that goes under them.

    A node ahead of the cursor has its values too, if they take no more than `patience` seconds.
    """
    resolved = debugger.report.nodes.get(node)
    if resolved is None:
        return {}, "Nothing calls this node's subgraph with these inputs."
    try:
        if debugger.visit_of(node) and not traits(resolved.node).calls:
            return _cards_after(debugger, node, pick)
        if step := debugger.quick_step(node, patience) if patience else None:
            if resolved.status != "wrong":
                return _cards_after(debugger, node, pick)
            return _cards(debugger, resolved, [debugger.timeline.value(key) for key in step.reads], None), ""
        inputs = [debugger.peek(index) for index in resolved.node.inputs[: len(resolved.inputs)]]
    except ModelError as error:
        return _cards(debugger, resolved, [None] * len(resolved.inputs), None), str(error)
    return _cards(debugger, resolved, inputs, None), ""


def _cards(
    debugger: Debugger, resolved: Resolved, inputs: Sequence[np.ndarray | None], outputs: Sequence[np.ndarray] | None
) -> Cards:
    op, read = resolved.op, read_by(resolved)
    # Parameters that are stored as constants are in the form above.
    shown = [p for p, spec in enumerate(resolved.inputs) if not op or p in op.positions or not spec.constant]
    cards = {
        (False, p): tensor_card(debugger, read[p][1], read[p][0], inputs[p], "Not computed yet.")
        for p in shown[:_MOST_CARDS]
    }
    waiting = {
        "wrong": "No output: the node is wrong.",
        "blocked": "No output: an earlier node is wrong.",
        "unverified": "The engine does not compute this operator.",
    }.get(resolved.status, "Not run yet: step, or run to this node.")
    for place, (role, spec) in enumerate(written_by(resolved)[:_MOST_CARDS]):
        cards[True, place] = tensor_card(debugger, spec, role, None if outputs is None else outputs[place], waiting)
        cards[True, place].before = "" if place else "→"
    first = cards.get((False, op.positions[0])) if op and op.positions else None
    if op and first and first.array is not None:
        # A wrong node may have got far enough to show a window that overhangs, which is its error drawn.
        with suppress(AttributeError, Deferred, Violation):
            window, padding = op.window(), op.padding() if resolved.status != "wrong" else None
            first.window = window if window and len(window) == first.array.ndim else None
            first.padding = padding if padding and len(padding) == first.array.ndim else None
    return cards


def _cards_after(debugger: Debugger, node: int, pick: Pick | None) -> tuple[Cards, str]:
    resolved, inputs, outputs = debugger.values(node)
    cards, op = _cards(debugger, resolved, inputs, outputs), resolved.op
    assert op
    small = sum(y.size for y in outputs) <= 4 * _MOST_TINTED and all(x.dtype != object for x in inputs)
    if pick is None and not (op.moves and small):
        return cards, _INVITATION
    provenance = debugger.provenance(node)
    if small and 0 < provenance.moved_cells <= _MOST_TINTED:
        _tint(cards, op.positions, provenance)
    with suppress(UsageError):  # an edit can take the picked cell away
        if pick and pick[:2] in cards:
            return cards, _light(cards, resolved, provenance, pick)
    return cards, _INVITATION


def _tint(cards: Cards, positions: Sequence[int], provenance: Provenance) -> None:
    """Each cell keeps its colour as it moves."""
    for (output, position), card in cards.items():
        if output:
            card.tint = provenance.arrivals[position]
            card.filler = np.asarray(card.tint < 0)
        elif position in positions:
            card.tint = provenance.numbering(positions.index(position))
        card.tint_count = provenance.moved_cells


def _light(cards: Cards, resolved: Resolved, provenance: Provenance, pick: Pick) -> str:
    assert resolved.op
    clicked = cards[pick.output, pick.position]
    if pick.output:
        origins = provenance.behind(pick.cell, pick.position)
        masks, sentence = list(origins.masks), _shortened(origins.sentence)
        if origins.padded is not None and cards[False, resolved.op.positions[0]].padding:
            masks[resolved.op.positions[0]] = origins.padded
    else:
        masks = provenance.fed_by(pick.position, pick.cell)
        cell = subscript(input_roles(resolved)[pick.position], pick.cell)
        fed = counted(sum(int(np.count_nonzero(mask)) for mask in masks), "output cell")
        sentence = f"{cell} = {numeral(clicked.values[pick.cell].item())} feeds {fed}"
    for (output, position), card in cards.items():
        if output != pick.output:
            card.lit = masks[position]
    clicked.picked = pick.cell
    return sentence


def _shortened(sentence: str) -> str:
    """Leave out the middle of a long sum, so that its result stays in sight."""
    terms = sentence.split(" + ")
    if len(sentence) <= _LONGEST_SUM or len(terms) < 6:
        return sentence
    return " + ".join([*terms[:3], f"… {len(terms) - 4} more …", terms[-1]])


def picked(clicked: dict[str, Any]) -> Pick:
    """The cell that the value of an `on_pick` event names."""
    output, position = clicked["name"]
    return Pick(output, position, tuple(clicked["cell"]))


def show_cards(
    cards: Cards,
    caption: str | None,
    key: str,
    height: str,
    on_pick: Act | None = None,
    session: Session | None = None,
    large: bool = False,
    enlargeable: bool = False,
) -> None:
    for card in cards.values():
        if card.message is None:
            card.statistics = statistics_of(card.values)
    choices = workspace().choices.setdefault(key, {})
    show_tensors(
        cards, choices, choose_tensor_view(key),
        key=key, height=height, caption=caption, on_click=on_pick, subject=session,
        large=large, enlargeable=enlargeable,
    )  # fmt: skip
