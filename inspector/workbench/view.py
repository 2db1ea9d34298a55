"""Lays out the workbench: the graph at the left; the node, what is known of it, and its tensors at the right."""

import streamlit as st

from inspector.state.workspace import workspace
from inspector.workbench import graph_pane, insight, node_panel, stepper, tensor_pane, toolbar


def show() -> None:
    space = workspace()
    session = space.session
    stepper.carry_out_pending(session)
    unsearched = session.report.errors and not session.fixes
    toolbar.show(space)
    tabulating, lit = graph_pane.shows_table(), None
    left, right = st.columns([1, 1] if tabulating else [28, 72], gap="xsmall")
    with right.container(gap="xsmall"):
        node, *about = st.columns(1 if tabulating else [47, 53], gap="xsmall")
        with node.container(key="box-node", gap="xxsmall"):
            node_panel.show(session)
        for column in about:
            with column.container(key="box-insight", gap="xsmall"):
                lit = insight.show(session)
        stepper.show(session)
        tensors = st.container()
    with left.container(gap="xsmall"):
        graph_pane.show(session, lit)
    with tensors:  # last, so that nothing waits for values that have to be computed or read
        tensor_pane.show(session)
    if unsearched:  # only now, or the search would take its time from drawing the error
        with st.container(key="unseen-search"):
            insight.await_fixes(session)
