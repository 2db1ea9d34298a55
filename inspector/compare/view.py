"""Lays out the Compare page: the graph coloured by error; the verdict, the figures and both tensors of a node."""

from typing import Any

import numpy as np
import streamlit as st

from engine.base.errors import ModelError, UsageError, some_of
from engine.compare.compare import Comparison
from engine.compare.tables import by_reason
from engine.inference.infer import check
from inspector.compare import reference
from inspector.compare.cause import cause_markup
from inspector.compare.chart import error_chart, show_chart
from inspector.compare.layers import show_layers
from inspector.compare.state import OUTDATED, VIEW, cause_search, shown_comparison
from inspector.comparison_words import comparison_csv
from inspector.markup.controls import bar, button, segments, text_field, toggle
from inspector.markup.tags import Html, joined, node_link, table, tag
from inspector.state.actions import action, value_action
from inspector.state.session import Session
from inspector.state.transfers import Download
from inspector.state.workspace import Workspace
from inspector.tensors import Card
from inspector.typing_in import parse_numbers
from inspector.views.actions import remember
from inspector.views.address import keep_address
from inspector.views.cells import show_cards, statistics_of
from inspector.views.model_buttons import download_button, history_buttons
from inspector.views.model_graph import error_heat, show_model_graph
from inspector.views.notices import show_notices
from inspector.views.pane import show_pane
from inspector.views.title import show_toolbar
from inspector.wording import sizes, value_words

_MOST_CHANGES = 300
_FIGURES_HEIGHT = "calc(var(--upper) - 112px)"


@action("forget-comparison")
def forget(session: Session) -> None:
    session.comparison = None


@action("download-comparison")
def download_table(session: Session) -> Download:
    outdated = session.compared != session.revision
    name = "comparison-outdated.csv" if outdated else "comparison.csv"
    return Download.of(name, comparison_csv(shown_comparison(session)), OUTDATED if outdated else "")


@value_action("tolerance")
def set_tolerance(session: Session, text: str, field: str) -> None:
    """Judges the same measurements again."""
    comparison = shown_comparison(session)
    numbers = parse_numbers("A tolerance", text) if field != "float16" and text.strip() else (None,)
    if len(numbers) != 1 or field not in comparison.tolerance._fields:
        raise UsageError(f"A tolerance is one number, and not {text!r:.40}.")
    value: Any = text == "true" if field == "float16" else numbers[0]
    session.comparison = comparison.at(comparison.tolerance._replace(**{field: value}))


def show(space: Workspace) -> None:
    keep_address(space, space)
    session, comparison = space.session, space.session.comparison
    buttons = button("Choose another reference", forget()), button("Table as CSV", download_table(), symbol="download")
    show_toolbar(session, None, (history_buttons(session), comparison and buttons, download_button()))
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
    session = space.session
    show_pane(_verdict(space, comparison), session, key="verdict", height="56px")
    views = {name: name for name in ("Chart", "Table", "Cause")}
    if comparison.can_rank_layers:
        views["Layers"] = "Keep in float"
    counts = {"Not compared": len(comparison.unmatched), "Differences": len(comparison.changes)}
    views |= {name: f"{name} ({count:,})" for name, count in counts.items() if count}
    job = cause_search(session, comparison)
    leads_with_cause = any(job.result()) if space.jobs.ready(job) else job.stopped
    view = space.chosen(VIEW, ["Cause", *views] if leads_with_cause else views)
    with st.container(key="box-figures", gap="xsmall"):
        controls = bar(
            segments(views, view, remember(VIEW)), tag("span.grow"), _tolerance_fields(comparison), style="small"
        )
        show_pane(controls, session, key="figures")
        if view == "Layers":
            show_layers(session, comparison, _FIGURES_HEIGHT)
        elif view == "Cause":
            show_pane(cause_markup(session, comparison), session, key="cause", height=_FIGURES_HEIGHT)
        elif view in counts or not comparison.rows:
            listed = _differences(comparison) if view == "Differences" else _unmatched(comparison)
            show_pane(listed, session, key="listed", height=_FIGURES_HEIGHT)
        else:
            (_table if view == "Table" else _chart)(session, comparison)
    _tensors(session, comparison)


def _verdict(space: Workspace, comparison: Comparison) -> Html:
    session, blamed = space.session, comparison.blamed
    if session.compared != session.revision:
        again = tag("button.link", "Compare again", act=reference.run_comparison(), key="compare-again")
        return tag("div.note.warning", tag("b", OUTDATED), " ", again, " Then: ", comparison.summary, role="alert")
    if comparison.premise:
        return tag("div.note.warning", tag("b", comparison.premise), " That way: ", comparison.summary, role="alert")
    jump = blamed and (" ", tag("button.link", "Go to the node", act=("node", blamed.index), title=blamed.name))
    tone = {"agrees": "fine", "diverges": "error", "stopped": "error"}.get(comparison.verdict, "warning")
    return tag(f"div.note.{tone}", comparison.summary, jump, role="alert")


def _tolerance_fields(comparison: Comparison) -> list[Html]:
    tolerance, fields = comparison.tolerance, []
    about = {"relative": ("tolerance", "The error that passes, as a share of a tensor's largest value")}
    if any(row.total.measured.step for row in comparison.rows):
        about["steps"] = "steps", "The error that passes in quantised tensors"
    for field, (prefix, label) in about.items():
        text = "" if getattr(tolerance, field) is None else f"{getattr(tolerance, field):g}"
        options = {"prefix": prefix, "placeholder": "automatic", "title": label}
        fields.append(text_field(label, text, set_tolerance(field), f"tolerance-{field}", **options))
    hint = "The device computed in float16"
    return [*fields, toggle("float16", tolerance.float16, set_tolerance("float16"), "tolerance-float16", title=hint)]


def _chart(session: Session, comparison: Comparison) -> None:
    rows = comparison.rows
    show_chart(error_chart(comparison), "error-chart", lambda point: session.select(rows[int(point["x"])].node))


def _table(session: Session, comparison: Comparison) -> None:
    def chosen() -> None:
        for row, _ in st.session_state["compared-nodes"].selection.cells:
            session.select(comparison.rows[row].node)

    frame = comparison.table().rename(columns=lambda name: name.replace("_", " "))
    formats = dict.fromkeys(["largest error", "own error", "mean bias percent"], "%.3g") | {"cosine": "%.6f"}
    with st.container(key="figure"):
        st.dataframe(
            frame, height="stretch", hide_index=True, key="compared-nodes", on_select=chosen,
            column_config={name: st.column_config.NumberColumn(format=form) for name, form in formats.items()},
            selection_mode="single-cell", row_height=26, placeholder="",
        )  # fmt: skip


def _unmatched(comparison: Comparison) -> Html:
    groups = by_reason(comparison.unmatched)
    return joined(
        [tag("p", tag("b", reason), " ", some_of(names, 200)) for reason, names in groups.items()]
        or tag("p.muted", "Every node was compared.")
    )


def _differences(comparison: Comparison) -> Html:
    rows = [
        (node_link(c.name, c.node), f"{c.what} {c.field}", value_words(c.ours), value_words(c.theirs))
        for c in comparison.changes[:_MOST_CHANGES]
    ]
    return table("table.ruled", ("node", "what", "here", "there"), rows)


def _tensors(session: Session, comparison: Comparison) -> None:
    row = None if session.selected is None else comparison.by_node.get(session.selected)
    cards = []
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
            own = row.own if row.own and not row.own.passes else None
            caption = f"{row.status}: {f'on the same inputs, {own}' if own else row.total}"
    except (ModelError, UsageError) as error:
        caption = str(error)
    by_place = {(True, place): card for place, card in enumerate(cards)}
    show_cards(by_place, caption, "compared-tensors", "calc(var(--body) - var(--upper) - 22px)")
