"""The playground's tensors, and the buttons that walk through the output cell by cell."""

import time
from typing import Any

import streamlit as st

from inspector.learn.scene import Scene, scene_of
from inspector.learn.state import LearnState
from inspector.markup.controls import button
from inspector.markup.tags import Html, joined
from inspector.state.actions import action, value_action
from inspector.state.workspace import workspace
from inspector.views.cells import picked, show_cards

_SECONDS_PER_CELL = 1.0


def _scene(state: LearnState) -> Scene:
    return scene_of(state.playground, state.view, state.pick)


def _next_time() -> float:
    """Half a tick early, so that a timer that fires a little too soon does not skip a cell."""
    return time.monotonic() + _SECONDS_PER_CELL / 2


def _move(state: LearnState, step: int) -> None:
    scene = _scene(state)
    state.pick = scene.beside(state.pick, step) or scene.beside(None, step)
    state.next_cell_at = None


@action("learn-move")
def move(state: LearnState, step: int) -> None:
    _move(state, step)


@action("learn-play")
def play_or_pause(state: LearnState) -> None:
    if state.next_cell_at is None:
        _move(state, 1)
        state.next_cell_at = _next_time()
    else:
        state.next_cell_at = None


@value_action("learn-pick")
def pick_cell(state: LearnState, clicked: dict[str, Any], example: int) -> None:
    pick, scene = picked(clicked), _scene(state)
    card = scene.cards.get(pick[:2])
    if example == state.example and card and list(card.shape) == clicked["shape"]:
        target = scene.target(pick)
        state.pick = None if target == state.pick else target
        state.next_cell_at = None


def buttons(state: LearnState) -> Html:
    scene = _scene(state)
    first = scene.beside(None, 1)
    idle = first is None or scene.target(first) is None
    label, symbol = ("Play", "play_arrow") if state.next_cell_at is None else ("Pause", "pause")
    return joined(
        button("", move(-1), "previous", symbol="skip_previous", title="Previous cell", disabled=idle),
        button(label, play_or_pause(), "play", symbol=symbol, style="primary", disabled=idle),
        button("", move(1), "next", symbol="skip_next", title="Next cell", disabled=idle),
    )


def show_tensors(state: LearnState) -> None:
    playing = state.next_cell_at is not None

    @st.fragment(run_every=_SECONDS_PER_CELL if playing else None)
    @workspace().entered()
    def stage() -> None:
        if state.next_cell_at is not None and time.monotonic() >= state.next_cell_at:
            following = _scene(state).beside(state.pick, 1)
            state.pick = following or state.pick
            state.next_cell_at = _next_time() if following else None
        if playing and state.next_cell_at is None:
            st.rerun()  # the whole page, which stops the timer
        scene = _scene(state)
        show_cards(scene.cards, scene.caption, "tensors", "var(--stage)", pick_cell(state.example), large=True)

    stage()
