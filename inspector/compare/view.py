"""Lays out the Compare page: the graph coloured by error; the verdict, the figures and both tensors of a node."""

import numpy as np
import pandas as pd
import streamlit as st

from engine.base.errors import ModelError, UsageError, some_of
from engine.compare.compare import Comparison
from engine.inference.infer import check
from inspector.compare import reference
from inspector.compare.chart import error_chart
from inspector.comparison_table import comparison_csv, comparison_rows, unmatched_groups
from inspector.markup.controls import bar, button, segments
from inspector.markup.tags import Html, joined, node_link, table, tag
from inspector.state.actions import action
from inspector.state.session import Session
from inspector.state.transfers import Download
from inspector.state.workspace import Workspace
from inspector.tensors import Card, statistics_of
from inspector.views.actions import remember
from inspector.views.address import keep_address
from inspector.views.cells import show_cards
from inspector.views.model_graph import error_heat, show_model_graph
from inspector.views.notices import show_notices
from inspector.views.pane import show_pane
from inspector.views.title import show_toolbar
from inspector.wording import sizes, value_words

_MOST_CHANGES = 300
_OUTDATED = "Out of date: the model or its inputs have changed since this comparison."
_FIGURES_HEIGHT = "calc(var(--upper) - 112px)"


@action("forget-comparison")
def forget(session: Session) -> None:
    session.comparison = None


@action("download-comparison")
def download_table(session: Session) -> Download:
    if session.comparison is None:
        raise UsageError("There is no comparison to download.")
    outdated = session.compared != session.revision
    name = "comparison-outdated.csv" if outdated else "comparison.csv"
    return Download.of(name, comparison_csv(session.comparison), _OUTDATED if outdated else "")


def show(space: Workspace) -> None:
    keep_address(space, space)
    session, comparison = space.session, space.session.comparison
    buttons = button("Choose another reference", forget()), button("Table as CSV", download_table(), symbol="download")
    show_toolbar(session, None, comparison and buttons)
    show_notices(space, session)
    left, right = st.columns([28, 72], gap="xsmall")
    with right.container(gap="xsmall"):
        if comparison:
            _results(space, comparison)
        else:
            reference.choose(space)
    with left:
        heat = error_heat(comparison) if comparison and session.compared == session.revision else None
        show_model_graph(session, "compared-graph", "calc(var(--body) - 6px)", heat=heat)


def _results(space: Workspace, comparison: Comparison) -> None:
    session, first = space.session, comparison.first_divergence
    jump = first and (" ", tag("button.link", f"Go to {first.name}", act=("node", first.node)))
    if session.compared != session.revision:
        verdict = tag("div.note.warning", tag("b", _OUTDATED), " Then: ", comparison.summary, role="alert")
    else:
        tone = "fine" if comparison.verdict == "agrees" else "error"
        verdict = tag(f"div.note.{tone}", comparison.summary, jump, role="alert")
    show_pane(verdict, session, key="verdict", height="56px")
    counts = {"Not compared": len(comparison.unmatched), "Differences": len(comparison.changes)}
    views = {"Chart": "Chart", "Table": "Table"} | {name: f"{name} ({count:,})" for name, count in counts.items()}
    view = space.chosen("figures", views)
    with st.container(key="box-figures", gap="xsmall"):
        show_pane(bar(segments(views, view, remember("figures")), style="small"), key="figures")
        if view in counts or not comparison.rows:
            listed = _differences(comparison) if view == "Differences" else _unmatched(comparison)
            show_pane(listed, session, key="listed", height=_FIGURES_HEIGHT)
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
            spec = check(comparison.model).specs[row.tensor]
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
    by_place = {(True, place): card for place, card in enumerate(cards)}
    show_cards(by_place, caption, "compared-tensors", "calc(var(--body) - var(--upper) - 22px)")
