"""The playground's tensors, and the buttons that walk through the output cell by cell."""

import time
from functools import partial

import streamlit as st

from inspector.learn import address
from inspector.learn.scene import Scene, scene_of
from inspector.learn.state import Desk
from inspector.state.places import Pick
from inspector.views.cells import show_cards

_SECONDS_PER_CELL = 1.0


def _scene(desk: Desk) -> Scene:
    return scene_of(desk.playground, desk.view, desk.pick)


def show_buttons(desk: Desk) -> None:
    def move(step: int) -> None:
        scene = _scene(desk)
        desk.pick, desk.due = scene.beside(desk.pick, step) or scene.beside(None, step), None

    def play() -> None:
        move(1)
        desk.due = time.monotonic() + _SECONDS_PER_CELL / 2

    scene = _scene(desk)
    first = scene.beside(None, 1)
    idle = first is None or scene.meant(first) is None
    label, action = ("Play", play) if desk.due is None else ("Pause", partial(setattr, desk, "due", None))
    icon = ":material/play_arrow:" if desk.due is None else ":material/pause:"
    st.button("", "previous", "Previous cell", move, (-1,), icon=":material/skip_previous:", disabled=idle)
    st.button(label, "play", on_click=action, icon=icon, type="primary", disabled=idle, width=92)
    st.button("", "next", "Next cell", move, (1,), icon=":material/skip_next:", disabled=idle)


def show_tensors(desk: Desk) -> None:
    playing = desk.due is not None

    @st.fragment(run_every=_SECONDS_PER_CELL if playing else None)
    def stage() -> None:
        if desk.due is not None and time.monotonic() >= desk.due:
            following = _scene(desk).beside(desk.pick, 1)
            desk.pick, desk.due = following or desk.pick, following and time.monotonic() + _SECONDS_PER_CELL / 2
        if playing and desk.due is None:
            st.rerun()  # the whole page, which stops the timer
        scene = _scene(desk)

        def clicked(pick: Pick) -> None:
            meant = scene.meant(pick)
            desk.pick, desk.due = None if meant == desk.pick else meant, None

        show_cards(scene.cards, scene.caption, "tensors", "var(--stage)", clicked, large=True)
        address.write(desk)

    stage()
