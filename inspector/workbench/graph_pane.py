"""The left of the workbench: the graph, or the same nodes as a table, and what they cost."""

from weakref import WeakKeyDictionary

import streamlit as st

from engine.analysis.costs import Costs, costs
from engine.base.errors import counted
from engine.inference.report import Report
from inspector.graph import Heat, Trail
from inspector.markup.tags import tag
from inspector.node_table import COST_TITLES, cost_words, node_rows, totals
from inspector.state.session import Session
from inspector.views.model_graph import error_heat, show_model_graph

_HEIGHT = "calc(var(--body) - 74px)"
_COSTED_UNASKED = 2000  # nodes; on a larger graph, a step should not wait for totals that nobody asked for
_costs: WeakKeyDictionary[Report, tuple[int, Costs]] = WeakKeyDictionary()


def shows_table() -> bool:
    return st.session_state.get("graph-view") == "Table"


def _costs_of(session: Session) -> Costs:
    timeline = session.debugger.timeline
    if _costs.get(session.report, (None,))[0] != len(timeline.seconds):
        _costs[session.report] = len(timeline.seconds), costs(session.debugger.sized, timeline)
    return _costs[session.report][1]


def show(session: Session, trail: Trail | None) -> None:
    colourings = {"family": "family", **COST_TITLES} | (
        {"error": "error"} if session.compared is session.report else {}
    )
    with st.container(horizontal=True, gap="xsmall", horizontal_alignment="distribute", key="graph-bar"):
        st.segmented_control(
            "View",
            ["Graph", "Table"],
            default="Graph",
            required=True,
            key="graph-view",
            label_visibility="collapsed",
            size="small",
        )
        colouring = st.selectbox(
            "Colour", colourings, format_func=lambda field: f"Colour by {colourings.get(field)}", key="colouring",
            label_visibility="collapsed", width=210, disabled=shows_table(), filter_mode=None,
        )  # fmt: skip
    if shows_table():
        _table(session)
    else:
        show_model_graph(session, "graph", _HEIGHT, session.select, trail, _heat(session, colouring))
    wanted = len(session.model.nodes) <= _COSTED_UNASKED or shows_table() or colouring in COST_TITLES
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
