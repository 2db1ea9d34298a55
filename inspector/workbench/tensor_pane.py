"""The tensors of whatever is selected."""

from contextlib import suppress
from typing import Any

import numpy as np

from engine.analysis.modules import Module
from engine.base.errors import ModelError, UsageError
from engine.execution.provenance import numeral
from engine.files.labels import NOT_RANKED, Labels, top_results
from engine.inference.precision import real_values
from inspector.markup.tags import tag
from inspector.state.actions import value_action
from inspector.state.places import tensor_of
from inspector.state.session import Session
from inspector.tensors import Card
from inspector.views.cells import Cards, node_cards, picked, show_cards, tensor_card, written_by
from inspector.views.folding import selected_module
from inspector.views.module_panel import ends
from inspector.views.pane import show_pane
from inspector.workbench import following

_PATIENCE = 0.25  # the estimated seconds that values may take to be shown unasked


@value_action("pick")
def pick_cell(session: Session, clicked: dict[str, Any], box: int) -> None:
    session.select(session.model.node(box).index if box >= 0 else box)
    pick = picked(clicked)
    session.pick = pick if pick.position >= 0 else None
    following.follow(session, _tensor_at(session, box, pick.output, pick.position), pick.cell)


def show(session: Session) -> None:
    model = session.debugger.sized
    if session.selected is None:
        if module := selected_module(session):
            _show_module(session, module)
        return
    if session.selected >= 0:
        cards, caption = node_cards(session.debugger, session.selected, session.pick, _PATIENCE)
    else:
        cards, caption = _lone_card(session)
    cards |= following.input_cards(session, [_tensor_at(session, session.selected, *place) for place in cards])
    if all(card.array is None for card in cards.values()):
        reason = caption or next((card.placeholder for card in reversed(cards.values())), "There are no values.")
        show_pane(tag("div.note", reason), key="no-tensors")
        return
    waiting = [place for place, card in cards.items() if place[0] and card.array is None]
    for place in waiting[1:]:  # one card says why there are no outputs
        del cards[place]
    for place, card in cards.items():
        index = _tensor_at(session, session.selected, *place)
        following.light(session, card, index)
        if len(cards) > 3 and len(card.shape) == 1 and card.shape[0] > 4:
            card.view = "bars"  # a bias in numbers would take the room of the feature maps beside it
        if card.array is not None and session.real_values:
            card.array = real_values(model, index, card.array)
        if card.array is not None and session.labels and index in model.output_indices:
            top = _name_classes(card, real_values(model, index, card.array), session.labels)
            caption = caption if session.pick else top
    height = f"calc(100cqh - {following.BAR_HEIGHT})" if following.shows_bar(session) else "100cqh"
    show_cards(cards, caption or None, "tensors", height, pick_cell(session.selected), session, enlargeable=True)


def _tensor_at(session: Session, box: int, output: bool, position: int) -> int:
    if position < 0 or box < 0:  # a card of a followed input has its box in place of a position
        return tensor_of(position if position < 0 else box)
    resolved = session.report.nodes[box]
    return written_by(resolved)[position][1].tensor if output else resolved.node.inputs[position]


def _name_classes(card: Card, scores: np.ndarray, labels: Labels) -> str:
    """Label the card's bars, and give the top results, or why the labels do not fit."""
    try:
        best = top_results(scores, labels, 3)
    except UsageError as error:
        return str(error)
    if not best:
        return NOT_RANKED
    count = max(scores.shape[1:] or scores.shape)
    names = labels.for_classes(count)
    card.labels, card.view = [names.get(number, str(number)) for number in range(count)], "bars"
    return "Top results: " + ", ".join(f"{found.label or found.number} {numeral(found.score)}" for found in best)


def _show_module(session: Session, module: Module) -> None:
    """Its main input beside its main output."""
    cards: Cards = {}
    for output, tensors in zip((False, True), ends(session.folds.outline(session.model), module)):
        for index in tensors[:1]:
            with suppress(ModelError):  # the module's panel has the error
                if card := _card_of(session, index, "output" if output else "input"):
                    if card.array is not None and session.real_values:
                        card.array = real_values(session.debugger.sized, index, card.array)
                    card.before = "→" if cards else ""
                    cards[output, 0] = card
    if any(card.array is not None for card in cards.values()):
        show_cards(cards, "", "tensors", "100cqh", None, session, enlargeable=True)
    else:
        show_pane(tag("div.note", "Its values are not computed yet: step over it, or run the model."), key="no-tensors")


def _card_of(session: Session, index: int, role: str) -> Card | None:
    debugger, spec = session.debugger, session.report.specs[index]
    if spec is None:
        return None
    array, maker = debugger.peek(index), session.model.producers.get(index)
    if array is None and maker is not None and debugger.quick_step(maker, _PATIENCE):
        array = debugger.tensor(index)
    return tensor_card(debugger, spec, role, array, "Not computed yet: run the model.")


def _lone_card(session: Session) -> tuple[Cards, str]:
    index = session.selected_tensors[0]
    try:
        card = _card_of(session, index, "output" if index in session.model.output_indices else "input")
        return {(False, 0): card} if card else {}, ""
    except ModelError as error:
        return {}, str(error)
