"""Lays out the Learn page: one bar, and under it the course, the playground or an exercise."""

from pathlib import Path

import streamlit as st

from inspector.learn import course, playground, predict, repair
from inspector.learn.state import MODES, LearnState
from inspector.markup.controls import segments
from inspector.state.actions import value_action
from inspector.state.workspace import Workspace
from inspector.views.address import keep_address
from inspector.views.notices import show_notices


@value_action("learn-mode")
def choose_mode(state: LearnState, mode: str) -> None:
    state.mode, state.next_cell_at, state.problem = mode, None, ""


def show(space: Workspace) -> None:
    state = space.state(LearnState)
    keep_address(space, state)
    st.html(Path(__file__).with_name("learn.css"))
    show_notices(space)
    modes = segments(MODES, state.mode, choose_mode(), "mode")
    {"course": course, "play": playground, "shape": predict, "repair": repair}[state.mode].show(state, modes)
