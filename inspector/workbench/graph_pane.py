"""The left of the workbench: the graph, or the same nodes as a table, and what they cost."""

import streamlit as st

from engine.analysis.costs import Costs, costs
from engine.base.errors import counted
from inspector.graph import Heat, Trail
from inspector.markup.controls import bar, segments, select
from inspector.markup.tags import tag
from inspector.node_table import COST_TITLES, cost_words, node_rows, totals
from inspector.state.session import Session
from inspector.state.workspace import Workspace
from inspector.views.actions import remember
from inspector.views.model_graph import error_heat, show_model_graph
from inspector.views.pane import show_pane

_HEIGHT = "calc(var(--body) - 74px)"
_COSTED_UNASKED = 2000  # nodes; on a larger graph, a step should not wait for totals that nobody asked for
_VIEWS = ("Graph", "Table")


def shows_table(space: Workspace) -> bool:
    return space.chosen("graph-view", _VIEWS) == "Table"


def _costs_of(session: Session) -> Costs:
    timeline = session.debugger.timeline
    return session.cached("costs", lambda: costs(session.debugger.sized, timeline), len(timeline.seconds))


def show(space: Workspace, trail: Trail | None) -> None:
    session, tabulating = space.session, shows_table(space)
    titles = {"family": "family", **COST_TITLES}
    if session.comparison and session.compared == session.revision:
        titles["error"] = "error"
    colouring = space.chosen("colouring", titles)
    colourings = {field: f"Colour by {title}" for field, title in titles.items()}
    controls = bar(
        segments(_VIEWS, space.chosen("graph-view", _VIEWS), remember("graph-view"), "graph-view"),
        tag("span.grow"),
        not tabulating and select("Colour", colourings, colouring, remember("colouring"), "colouring"),
        style="small",
    )
    show_pane(controls, key="graph-bar")
    if tabulating:
        _table(session)
    else:
        show_model_graph(session, "graph", _HEIGHT, trail, _heat(session, colouring))
    wanted = len(session.model.nodes) <= _COSTED_UNASKED or tabulating or colouring in COST_TITLES
    st.html(
        tag("span.totals", counted(len(session.model.nodes), "node"), wanted and f" · {totals(_costs_of(session))}")
    )


def _heat(session: Session, field: str) -> Heat | None:
    if field == "error" and session.comparison:
        return error_heat(session.comparison)
    if field not in COST_TITLES:
        return None
    values = {
        node: value for node, cost in _costs_of(session).nodes.items() if (value := getattr(cost, field)) is not None
    }
    low, high = (cost_words(field, end(values.values())) if values else "run first" for end in (min, max))
    return Heat(values, COST_TITLES[field], low, high)


def _table(session: Session) -> None:
    import pandas as pd  # a fifth of a second that the graph does not need

    columns = node_rows(session.report, _costs_of(session))

    def chosen() -> None:
        for row, _ in st.session_state["nodes"].selection.cells:
            session.select(columns["index"][row])

    compact, in_bytes = (st.column_config.NumberColumn(format=style) for style in ("compact", "bytes"))
    formats = {title: in_bytes if "bytes" in title else compact for title in COST_TITLES.values()}
    formats |= {
        "seconds": st.column_config.NumberColumn(format="%.6f"),
        "node": st.column_config.TextColumn(pinned=True),
    }
    with st.container(key="node-table"):
        st.dataframe(
            pd.DataFrame(columns), height="stretch", hide_index=True, column_config=formats, key="nodes",
            on_select=chosen, selection_mode="single-cell", row_height=26, placeholder="",
        )  # fmt: skip
