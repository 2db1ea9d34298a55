"""The playground's tensors, and the buttons that walk through the output cell by cell."""

import time
from typing import Any

import streamlit as st

from inspector.learn.scene import Scene, scene_of
from inspector.learn.state import Desk
from inspector.markup.controls import button
from inspector.markup.tags import Html, joined
from inspector.state.actions import action, value_action
from inspector.state.workspace import CURRENT, workspace
from inspector.views.cells import picked, show_cards

_SECONDS_PER_CELL = 1.0


def _scene(desk: Desk) -> Scene:
    return scene_of(desk.playground, desk.view, desk.pick)


def _move(desk: Desk, step: int) -> None:
    scene = _scene(desk)
    desk.pick, desk.due = scene.beside(desk.pick, step) or scene.beside(None, step), None


@action("learn-move")
def move(desk: Desk, step: int) -> None:
    _move(desk, step)


@action("learn-play")
def play_or_pause(desk: Desk) -> None:
    if desk.due is None:
        _move(desk, 1)
        desk.due = time.monotonic() + _SECONDS_PER_CELL / 2
    else:
        desk.due = None


@value_action("learn-pick")
def pick_cell(desk: Desk, clicked: dict[str, Any], example: int) -> None:
    pick, scene = picked(clicked), _scene(desk)
    card = scene.cards.get(pick[:2])
    if example == desk.example and card and list(card.shape) == clicked["shape"]:
        meant = scene.meant(pick)
        desk.pick, desk.due = None if meant == desk.pick else meant, None


def buttons(desk: Desk) -> Html:
    scene = _scene(desk)
    first = scene.beside(None, 1)
    idle = first is None or scene.meant(first) is None
    label, symbol = ("Play", "play_arrow") if desk.due is None else ("Pause", "pause")
    return joined(
        button("", move(-1), "previous", symbol="skip_previous", title="Previous cell", disabled=idle),
        button(label, play_or_pause(), "play", symbol=symbol, style="primary", disabled=idle),
        button("", move(1), "next", symbol="skip_next", title="Next cell", disabled=idle),
    )


def show_tensors(desk: Desk) -> None:
    playing, space = desk.due is not None, workspace()

    @st.fragment(run_every=_SECONDS_PER_CELL if playing else None)
    def stage() -> None:
        CURRENT.set(space)  # a fragment's own runs do not pass through the page's frame
        if desk.due is not None and time.monotonic() >= desk.due:
            following = _scene(desk).beside(desk.pick, 1)
            desk.pick, desk.due = following or desk.pick, following and time.monotonic() + _SECONDS_PER_CELL / 2
        if playing and desk.due is None:
            st.rerun()  # the whole page, which stops the timer
        scene = _scene(desk)
        show_cards(scene.cards, scene.caption, "tensors", "var(--stage)", pick_cell(desk.example), large=True)

    stage()
