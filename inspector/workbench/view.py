"""Lays out the workbench: the graph at the left; the node, what is known of it, and its tensors at the right."""

import streamlit as st

from inspector.state.workspace import Workspace
from inspector.views import node_panel
from inspector.views.address import keep_address
from inspector.views.notices import show_notices
from inspector.workbench import graph_pane, insight, stepper, surgery, tensor_pane, toolbar
from inspector.workbench.dialogs import show_open_dialog


def show(space: Workspace) -> None:
    keep_address(space, space)
    session = space.session
    unsearched = session.report.needs_fix and not session.fixes
    toolbar.show(session)
    show_notices(space, session)
    tabulating, lit = graph_pane.shows_table(space), None
    left, right = st.columns([1, 1] if tabulating else [28, 72], gap="xsmall")
    with right.container(gap="xsmall"):
        node, *about = st.columns(1 if tabulating else [47, 53], gap="xsmall")
        with node.container(key="box-node"):
            node_panel.show(session, "calc(var(--upper) - 18px)", surgery.panel(session))
        for column in about:
            with column.container(key="box-insight", gap="xsmall"):
                lit = insight.show(session)
        stepper.show(session)
        tensors = st.container()
    with left.container(gap="xsmall"):
        graph_pane.show(space, lit)
    with tensors:  # late, so that the panes do not wait for values that have to be computed or read
        tensor_pane.show(session)
    show_open_dialog(space)
    if unsearched:  # only now, or the search would take its time from drawing the error
        with st.container(key="unseen-search"):
            insight.await_fixes(space)
