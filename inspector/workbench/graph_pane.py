"""The left of the workbench: the graph, or the same nodes as a table, and what they cost."""

import streamlit as st

from engine.analysis.costs import Costs, costs
from engine.base.errors import counted
from inspector.graph import Heat, Trail
from inspector.markup.controls import bar, segments, select, toggle
from inspector.markup.tags import tag
from inspector.node_table import COST_TITLES, cost_words, node_rows, totals
from inspector.state.session import Session
from inspector.state.workspace import Workspace
from inspector.views.actions import remember
from inspector.views.model_graph import error_heat, show_model_graph
from inspector.views.pane import show_pane
from inspector.workbench import accelerators

_HEIGHT = "calc(var(--body) - 74px)"
_COSTED_UNASKED = 2000  # nodes; on a larger graph, a step should not wait for totals that nobody asked for
_FORMULAS = "Show sizes as formulas"
_VIEWS = ("Graph", "Table", "Sizes")


def shows_table(space: Workspace) -> bool:
    """Whether one of the views that need half the page has the graph's place."""
    return space.chosen("graph-view", _VIEWS) != "Graph"


def _costs_of(session: Session) -> Costs:
    timeline = session.debugger.timeline
    return session.cached("costs", lambda: costs(session.debugger.sized, timeline), len(timeline.seconds))


def show(space: Workspace, trail: Trail | None) -> None:
    session, view = space.session, space.chosen("graph-view", _VIEWS)
    dynamic = any(-1 in (session.model.stored(t.index).shape or ()) + (t.shape or ()) for t in session.model.inputs)
    as_formulas = dynamic and space.choices.get("formulas") == "true"
    titles = {"family": "family", **COST_TITLES, **accelerators.TITLES}
    if session.comparison and session.compared == session.revision:
        titles["error"] = "error"
    colouring = space.chosen("colouring", titles)
    colourings = {field: f"Colour by {title}" for field, title in titles.items()}
    controls = bar(
        segments(_VIEWS, view, remember("graph-view"), "graph-view"),
        tag("span.grow"),
        view == "Graph" and dynamic and toggle("f(x)", as_formulas, remember("formulas"), "formulas", title=_FORMULAS),
        view == "Graph" and select("Colour", colourings, colouring, remember("colouring"), "colouring"),
        style="small",
    )
    show_pane(controls, key="graph-bar")
    if view == "Table":
        _table(session)
    elif view == "Sizes":
        from inspector.workbench import sizes_pane

        sizes_pane.show(session)
    elif colouring in accelerators.TITLES:
        height = f"calc({_HEIGHT} - {accelerators.HEIGHT})"
        show_model_graph(session, "graph", height, trail, accelerators.heat(session, colouring))
        accelerators.show_reasons(session, colouring)
    elif as_formulas:
        from inspector.workbench import sizes_pane

        sizes_pane.show_graph_with_formulas(session, trail, _heat(session, colouring))
    else:
        show_model_graph(session, "graph", _HEIGHT, trail, _heat(session, colouring))
    wanted = len(session.model.nodes) <= _COSTED_UNASKED or view == "Table" or colouring in COST_TITLES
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
