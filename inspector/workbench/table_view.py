"""The nodes as a sortable table, in the graph's place."""

import streamlit as st

from engine.base.errors import counted
from inspector.markup.tags import tag
from inspector.node_table import COST_TITLES, node_rows, totals
from inspector.state.session import Session


def show(session: Session) -> None:
    import pandas as pd  # a fifth of a second that the graph does not need

    columns = node_rows(session.report, session.costs)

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
    st.html(tag("span.totals", counted(len(session.model.nodes), "node"), f" · {totals(session.costs)}"))
