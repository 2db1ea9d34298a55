"""Lays out the Compare page: the graph coloured by error; the verdict, the figures and both tensors of a node."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from engine.base.errors import ModelError, UsageError, some_of
from engine.compare.compare import Comparison
from inspector.compare import reference
from inspector.compare.chart import error_chart
from inspector.comparison_table import comparison_csv, comparison_rows, unmatched_groups
from inspector.markup.tags import Html, joined, node_link, table, tag
from inspector.state.session import Session
from inspector.state.workspace import workspace
from inspector.tensors import Card, show_tensors, statistics_of
from inspector.views.model_graph import error_heat, show_model_graph
from inspector.views.pane import show_pane
from inspector.views.title import notices, title
from inspector.wording import sizes, value_words

_MOST_CHANGES = 300
_FIGURES_HEIGHT = "calc(var(--upper) - 112px)"


def show() -> None:
    space = workspace()
    session = space.session
    with st.container(key="toolbar", horizontal=True, gap="xsmall", vertical_alignment="center", wrap=False):
        title(session)
        if session.comparison:
            st.button("Choose another reference", on_click=setattr, args=(session, "comparison", None))
            csv = partial(comparison_csv, session.comparison)
            st.download_button("Table as CSV", csv, "comparison.csv", on_click="ignore", icon=":material/download:")
    notices(space)
    left, right = st.columns([28, 72], gap="xsmall")
    with right.container(gap="xsmall"):
        if session.comparison:
            _results(session, session.comparison)
        else:
            reference.choose(session)
    with left:
        heat = error_heat(session.comparison) if session.comparison else None
        show_model_graph(session, "compared-graph", "calc(var(--body) - 6px)", session.select, heat=heat)


def _results(session: Session, comparison: Comparison) -> None:
    def select(_: str, node: int) -> None:
        session.select(node if 0 <= node < len(session.model.nodes) else session.selected)

    first = comparison.first_divergence
    jump = first and (" ", tag("button.link", f"Go to {first.name}", act=("node", first.node)))
    outdated = session.compared is not session.report and " The model or its inputs have changed since."
    verdict = tag(
        "div.note.fine" if comparison.verdict == "agrees" else "div.note.error",
        comparison.summary,
        outdated,
        jump,
        role="alert",
    )
    show_pane(verdict, key="verdict", on_act=select, height="56px")
    counts = {"Not compared": len(comparison.unmatched), "Differences": len(comparison.changes)}
    with st.container(key="box-figures", gap="xsmall"):
        view = st.segmented_control(
            "Figures", ["Chart", "Table", *counts], default="Chart", required=True, key="figures", size="small",
            format_func=lambda name: f"{name} ({counts[name]:,})" if name in counts else name,
            label_visibility="collapsed",
        )  # fmt: skip
        if view in counts or not comparison.rows:
            listed = _differences(comparison) if view == "Differences" else _unmatched(comparison)
            show_pane(listed, key="listed", on_act=select, height=_FIGURES_HEIGHT)
        else:
            (_table if view == "Table" else _chart)(session, comparison)
    _tensors(session, comparison)


def _chart(session: Session, comparison: Comparison) -> None:
    def chosen() -> None:
        for point in st.session_state["error-chart"].selection.points[:1]:
            session.select(comparison.rows[int(point["x"])].node)

    with st.container(key="figure"):
        options = {"key": "error-chart", "on_select": chosen, "selection_mode": "points", "height": "stretch"}
        st.plotly_chart(error_chart(comparison), config={"displayModeBar": False}, **options)  # type: ignore[call-overload]


def _table(session: Session, comparison: Comparison) -> None:
    def chosen() -> None:
        for row, _ in st.session_state["compared-nodes"].selection.cells:
            session.select(comparison.rows[row].node)

    frame = pd.DataFrame(comparison_rows(comparison)).rename(columns=lambda name: name.replace("_", " "))
    formats = dict.fromkeys(["largest error", "own error", "mean bias percent"], "%.3g") | {"cosine": "%.6f"}
    with st.container(key="figure"):
        st.dataframe(
            frame, height="stretch", hide_index=True, key="compared-nodes", on_select=chosen,
            column_config={name: st.column_config.NumberColumn(format=form) for name, form in formats.items()},
            selection_mode="single-cell", row_height=26, placeholder="",
        )  # fmt: skip


def _unmatched(comparison: Comparison) -> Html:
    groups = unmatched_groups(comparison)
    return joined(
        [tag("p", tag("b", reason), " ", some_of(names, 200)) for reason, names in groups.items()]
        or tag("p.muted", "Every node was compared.")
    )


def _differences(comparison: Comparison) -> Html:
    rows = [
        (node_link(c.name, c.node), f"{c.what} {c.field}", value_words(c.ours), value_words(c.theirs))
        for c in comparison.changes[:_MOST_CHANGES]
    ]
    return (
        table("table.ruled", ("node", "what", "here", "there"), rows)
        if rows
        else tag("p.muted", "None. Only two models can differ in nodes, parameters and shapes.")
    )


def _tensors(session: Session, comparison: Comparison) -> None:
    row, cards = comparison.by_node.get(session.selected), []
    caption = "Select a node that was compared, to see both tensors and their difference."
    try:
        if row:
            ours, theirs = comparison.tensors(row)
            spec = session.compared and session.compared.specs[row.tensor]
            axes = spec.letters if spec else ""
            ends = [
                end
                for array in (ours, theirs)
                for found in [statistics_of(array)]
                for end in (found.minimum, found.maximum)
                if end is not None
            ]
            scale = (min(ends), max(ends)) if ends else None
            cards = [
                Card(row.name, ours, f"ours · {sizes(ours.shape)}", axes, scale=scale),
                Card(
                    comparison.reference.name,
                    theirs,
                    f"reference · {sizes(theirs.shape)}",
                    axes,
                    scale=scale,
                    before="−",
                ),
            ]
            if ours.shape == theirs.shape:
                with np.errstate(all="ignore"):
                    gap = np.subtract(ours, theirs, dtype=np.result_type(ours, theirs, np.float32))
                cards.append(Card("difference", gap, "ours − reference", axes, before="="))
            own = row.status == "diverges" and row.own
            caption = f"{row.status}: {f'on the same inputs, {own}' if own else row.total}"
    except (ModelError, UsageError) as error:
        caption = str(error)
    show_tensors(cards, key="compared-tensors", height="calc(var(--body) - var(--upper) - 22px)", caption=caption)
