"""Paste the runtime's log, and land on the node."""

import streamlit as st

from engine.explain.logs import locate
from inspector.state.workspace import Workspace
from inspector.text import code_span

_MOST_CHARACTERS = 5_000_000


@st.dialog("Paste a runtime log", width="medium")
def show(space: Workspace) -> None:
    session = space.session
    with st.form("log-form", border=False):
        example = "[ERROR] ... InferShape failed, type: Reshape"
        text = st.text_area(
            "The lines round the error, from logcat, hilog, benchmark or Python", height=220, placeholder=example
        )
        asked = st.form_submit_button("Find the node", type="primary")
    if not asked:
        return
    located = locate(session.debugger.sized, text[-_MOST_CHARACTERS:])
    if not located.nodes:
        st.warning(code_span(located.sentence))
        return
    session.select(located.nodes[0])
    for place, error in enumerate(session.errors):
        if error.node_index == session.selected:
            session.show_error(place)
    session.remark, session.tab, session.asked = located.sentence, "Diagnosis", None
    st.rerun()
