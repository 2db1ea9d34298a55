"""Lays out the workbench: the graph at the left, the inspector above the tensors at the right, the stepper below."""

import streamlit as st

from engine.analysis.modules import MOST_BOXES
from inspector.markup.tags import tag
from inspector.state.workspace import Workspace
from inspector.views.address import keep_address
from inspector.views.notices import show_notices
from inspector.workbench import following, graph_pane, insight, overview, stepper, tensor_pane, toolbar
from inspector.workbench.dialogs import show_open_dialog


def show(space: Workspace) -> None:
    keep_address(space, space)
    session = space.session
    toolbar.show(session)
    show_notices(space, session)
    st.html(f"<style>:root {{ --graph-default: {_graph_share(space)}%; }}</style>")
    with st.container(key="workbench", gap=None):  # a grid, in page.css
        left = st.container(key="graph-room", gap="xsmall")
        _divider("graph", "vertical", "Width of the graph")
        with st.container(key="box-inspector"):
            lit = insight.show(session)
        _divider("inspector", "horizontal", "Height of the inspector")
        below = st.container(key="values-room", gap="xxsmall")
        with st.container(key="stepper-room"):
            stepper.show(session)
    with left:
        explaining = insight.shows_overview(session) or (lit and session.tab == "Diagnosis")
        graph_pane.show(space, lit if explaining else following.trail(session) or lit)
    with below:  # late, so that the other panes do not wait for values that have to be computed or read
        if insight.shows_overview(session):
            overview.show_treemap(space)
        else:
            tensor_pane.show(session)
            following.show_bar(session)
    show_open_dialog(space)


def _graph_share(space: Workspace) -> int:
    """In percent of the width, until the user drags the divider."""
    if graph_pane.shows_table(space):
        return 50
    return 45 if len(space.session.model.nodes) > MOST_BOXES else 32


def _divider(pane: str, orientation: str, label: str) -> None:
    hint = "Drag, or use the arrow keys. A double click or Enter resets it."
    st.html(
        tag(
            "div.divider",
            role="separator",
            tabindex=0,
            data_divider=pane,
            aria_label=label,
            aria_orientation=orientation,
            title=hint,
        )
    )
