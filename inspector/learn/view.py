"""Lays out the Learn page: one bar, and under it the playground or an exercise."""

from pathlib import Path

import streamlit as st

from inspector.learn import playground, predict, repair
from inspector.learn.state import MODES, Desk
from inspector.markup.controls import segments
from inspector.state.actions import value_action
from inspector.state.workspace import Workspace
from inspector.views.address import keep_address
from inspector.views.notices import show_notices


@value_action("learn-mode")
def choose_mode(desk: Desk, mode: str) -> None:
    desk.mode, desk.due, desk.problem = mode, None, ""


def show(space: Workspace) -> None:
    desk = space.state(Desk)
    keep_address(space, desk)
    st.html(Path(__file__).with_name("learn.css"))
    show_notices(space)
    modes = segments(MODES, desk.mode, choose_mode(), "mode")
    {"play": playground, "shape": predict, "repair": repair}[desk.mode].show(desk, modes)
