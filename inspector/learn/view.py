"""Lays out the Learn page: one bar, and under it the playground or an exercise."""

from functools import partial
from pathlib import Path

import streamlit as st

from inspector.learn import address, playground, predict, repair
from inspector.learn.state import MODES, Desk
from inspector.views.controls import bound


def show() -> None:
    if "desk" not in st.session_state:
        st.session_state.desk = Desk()
    desk = st.session_state.desk
    address.read(desk)
    st.html(Path(__file__).with_name("learn.css"))
    bar = st.container(key="learn-bar", horizontal=True, gap="xsmall", vertical_alignment="center", wrap=False)
    with bar:
        options = {"options": list(MODES), "format_func": MODES.get, "label_visibility": "collapsed"}
        bound(st.segmented_control, "Mode", desk.mode, partial(_turn_to, desk), "mode", required=True, **options)
    {"play": playground, "shape": predict, "repair": repair}[desk.mode].show(desk, bar)
    address.write(desk)


def _turn_to(desk: Desk, mode: str) -> None:
    desk.mode, desk.due, desk.problem = mode, None, ""
