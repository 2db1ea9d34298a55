"""The pane beside the node: the diagnosis, the populated parameters, the lesson and the edits."""

from contextlib import suppress
from typing import get_args

import streamlit as st

from engine.base.errors import UsageError
from engine.explain.explain import explain
from engine.explain.trail import why
from inspector.graph import Trail
from inspector.markup.controls import bar, segments
from inspector.markup.diagnosis import drawn_error, fix_list, shape_changes, trails_markup, why_this_size
from inspector.markup.lesson import lesson
from inspector.markup.node import parameter_table, quantisation_table
from inspector.markup.tags import Html, joined, tag
from inspector.state.actions import value_action
from inspector.state.places import io_box
from inspector.state.session import Session, Tab
from inspector.state.workspace import Workspace
from inspector.views.pane import show_pane
from inspector.workbench.edits_pane import edits_markup
from inspector.workbench.warnings_pane import warnings_at, warnings_section

_MOST_ERRORS = 30


@value_action("tab")
def choose_tab(session: Session, tab: Tab) -> None:
    session.tab = tab


def show(session: Session) -> Trail | None:
    """Gives the path that the graph should light."""
    show_pane(
        bar(segments(get_args(Tab), session.tab, choose_tab(), style="stretch"), style="small"), session, key="tab"
    )
    markup, lit = _diagnosis(session) if session.tab == "Diagnosis" else (_other(session), None)
    node = None if session.tab == "Diagnosis" else session.selected
    subject = f"{session.tab} {session.error} {session.asked} {session.revision} {node}"
    show_pane(markup, session, key="insight", height="calc(var(--upper) - 56px)", subject=subject)
    return lit


@st.fragment(run_every=0.1)
def await_fixes(space: Workspace) -> None:
    with space.entered():
        space.session.search_for_fixes()
        if space.session.fixes:
            st.rerun()


def _other(session: Session) -> Html:
    model, node = session.debugger.sized, session.selected_node
    resolved = session.report.nodes.get(node.index) if node else None
    if session.tab == "Edits":
        return joined(edits_markup(session), _changes(session))
    if node is None or (resolved is None and session.tab == "Details"):
        return tag("p.muted", "Select a node in the graph.")
    if session.tab == "Lesson" or resolved is None:
        return lesson(model, node.index)
    errors = (tag("div.note.error", found.message) for found in resolved.diagnostics if found.severity == "error")
    return joined(
        errors,
        warnings_at(session, resolved.diagnostics),
        quantisation_table(model, resolved),
        parameter_table(model, resolved),
    )


def _changes(session: Session) -> Html | None:
    return shape_changes(session.before, session.report) if session.before else None


def _lit(session: Session, nodes: frozenset[int], tensors: frozenset[int]) -> Trail:
    return Trail([*nodes, *(io_box(index) for index in session.model.input_indices if index in tensors)], tensors)


def _diagnosis(session: Session) -> tuple[Html, Trail | None]:
    model, report = session.debugger.sized, session.report
    with suppress(UsageError):  # the size may be gone by now
        if session.asked:
            trail = why(model, *session.asked)
            back = tag("button.link", "Back to the diagnosis", act=("why",))
            markup = joined(why_this_size(trail, session.selected), back)
            return markup, _lit(session, trail.nodes, trail.tensors)
    opening = joined(session.remark and tag("div.note", session.remark))
    closing = joined(_changes(session), warnings_section(session))
    fixes = report.needs_fix and fix_list(session.fixes)
    if fixes and not session.errors:  # a stale size, whose warning must not sink below the list of changed shapes
        return joined(opening, warnings_section(session), fixes, _changes(session)), None
    if not session.errors:
        return joined(opening, _all_clear(session), closing), None

    error = session.errors[session.error]
    found = session.cached("explanation", lambda: explain(model, error), error.message)
    markup = joined(
        opening, _error_choice(session), drawn_error(found), trails_markup(found, session.selected), fixes, closing
    )
    return markup, _lit(session, found.nodes, found.tensors) if found.nodes else None


def _error_choice(session: Session) -> Html | None:
    if len(session.errors) < 2:
        return None
    names = (
        joined(
            " · ",
            tag("b" if place == session.error else "button.link", error.node or "the graph", act=("error", place)),
        )
        for place, error in enumerate(session.errors[:_MOST_ERRORS])
    )
    return tag("p", f"{len(session.errors):,} independent errors", names)


def _all_clear(session: Session) -> Html:
    sure = all(resolved.status == "fine" for resolved in session.report.nodes.values())
    verdict = "Every shape passes." if sure else "No error is found, but not every shape can be known yet."
    simulated = "Int8 is simulated in floats, so a device's results may differ by a step or two."
    return joined(
        tag("div.note.fine", verdict, tag("span.muted", " Click an inferred size to ask why it is that size.")),
        session.simulated and tag("div.note", simulated),
    )
