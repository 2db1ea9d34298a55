"""The nodes as a sortable table, in the graph's place."""

import streamlit as st

from engine.base.errors import counted
from inspector.markup.tags import tag
from inspector.node_table import COST_TITLES, node_rows, totals
from inspector.state.session import Session

_STATE_COLOURS = {"error": "red", "warning": "orange", "unverified": "orange", "blocked": "gray", "deferred": "gray"}


def show(session: Session) -> None:
    import pandas as pd  # a fifth of a second that the graph does not need

    columns = node_rows(session.observed, session.costs)
    marked = {found.node_index: "warning" for found in session.report.warnings}
    marked |= {found.node_index: "error" for found in session.errors}
    states = [marked.get(index, state) for index, state in zip(columns["index"], columns.pop("state"))]
    frame = pd.DataFrame({"state": [[state] if state in _STATE_COLOURS else [] for state in states], **columns})
    # A table cannot be scrolled to a row, so those that fail come first.
    frame = frame.iloc[sorted(range(len(states)), key=lambda row: states[row] != "error")]

    def chosen() -> None:
        for row, _ in st.session_state["nodes"].selection.cells:
            session.select(int(frame["index"].iloc[row]))

    # Exact counts, which sort and line up, and need no units beside those in their headings.
    config = st.column_config
    formats = {title: config.NumberColumn(format="localized") for title in COST_TITLES.values()} | {
        "seconds": config.NumberColumn(format="%.6f"),
        "state": config.MultiselectColumn(
            options=list(_STATE_COLOURS), color=list(_STATE_COLOURS.values()), pinned=True, width=90
        ),
        "node": config.TextColumn(pinned=True),
    }
    with st.container(key="node-table"):
        st.dataframe(
            frame, height="stretch", hide_index=True, column_config=formats, key="nodes",
            on_select=chosen, selection_mode="single-cell", row_height=26, placeholder="",
        )  # fmt: skip
    st.html(tag("span.totals", counted(len(session.model.nodes), "node"), f" · {totals(session.costs)}"))
