"""Paste the runtime's log, and land on the node."""

import streamlit as st

from engine.diagnose.logs import locate
from inspector.state.workspace import Workspace
from inspector.text import code_span

_MOST_CHARACTERS = 5_000_000


@st.dialog("Paste a runtime log", width="medium")
def show(space: Workspace) -> None:
    bench = space.bench
    with st.form("log-form", border=False):
        example = "[ERROR] ... InferShape failed, type: Reshape"
        text = st.text_area(
            "The lines round the error, from logcat, hilog, benchmark or Python", height=220, placeholder=example
        )
        asked = st.form_submit_button("Find the node", type="primary")
    if not asked:
        return
    located = locate(bench.debugger.sized, text[-_MOST_CHARACTERS:])
    if not located.nodes:
        st.warning(code_span(located.sentence))
        return
    bench.select(located.nodes[0])
    for place, error in enumerate(bench.errors):
        if error.node_index == bench.selected:
            bench.show_error(place)
    bench.remark, bench.tab, bench.asked = located.sentence, "Diagnosis", None
    st.rerun()
