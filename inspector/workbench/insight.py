"""The pane beside the node: the diagnosis, the populated parameters, the lesson and the edits."""

from contextlib import suppress
from functools import partial
from typing import get_args
from weakref import WeakKeyDictionary

import streamlit as st

from engine.diagnose.explain import Explanation, explain
from engine.diagnose.trail import why
from engine.errors import UsageError
from engine.report import Report
from inspector.graph import Trail
from inspector.markup.diagnosis import drawn_error, evidence, fix_list, remarks, shape_changes, why_this_size
from inspector.markup.lesson import lesson
from inspector.markup.node import parameter_table, quantisation_table
from inspector.markup.tags import Html, joined, node_link, table, tag
from inspector.state.bench import Bench, Tab
from inspector.state.places import pill
from inspector.views.controls import bound
from inspector.views.pane import show_pane
from inspector.wording import edit_words
from inspector.workbench.actions import act

_MOST_ERRORS = 30
_explanations: WeakKeyDictionary[Report, dict[str, Explanation]] = WeakKeyDictionary()


def show(bench: Bench) -> Trail | None:
    """Gives the path that the graph should light."""
    choose = partial(setattr, bench, "tab")
    bound(
        st.segmented_control,
        "Pane",
        bench.tab,
        choose,
        "tab",
        options=get_args(Tab),
        required=True,
        label_visibility="collapsed",
        size="small",
        width="stretch",
    )
    markup, lit = _diagnosis(bench) if bench.tab == "Diagnosis" else (_other(bench), None)
    subject = f"{bench.tab} {bench.error} {bench.asked} {id(bench.report)} {bench.tab == 'Diagnosis' or bench.selected}"
    show_pane(markup, key="insight", on_act=partial(act, bench), height="calc(var(--upper) - 56px)", subject=subject)
    return lit


@st.fragment(run_every=0.1)
def await_fixes(bench: Bench) -> None:
    bench.search_for_fixes()
    if bench.fixes:
        st.rerun()


def _other(bench: Bench) -> Html:
    model, resolved = bench.debugger.sized, bench.report.nodes.get(bench.selected)
    if bench.tab == "Edits":
        return _edits(bench)
    if bench.selected < 0 or (resolved is None and bench.tab == "Parameters"):
        return tag("p.muted", "Select a node in the graph.")
    if bench.tab == "Lesson" or resolved is None:
        return lesson(model, bench.selected)
    errors = (tag("div.note.error", found.message) for found in resolved.diagnostics if found.severity == "error")
    return joined(
        errors, remarks(resolved.diagnostics), quantisation_table(model, resolved), parameter_table(model, resolved)
    )


def _edits(bench: Bench) -> Html:
    rows = [
        (
            node_link(edit.name, edit.target if edit.on == "node" else None),
            tag("span.value", edit_words(edit)),
            tag("button.link", "revert", act=("revert", place)),
        )
        for place, edit in enumerate(bench.model.edits)
    ]
    listed = (table("table.ruled.edits", (), rows), tag("button.action", "Reset all", act=("reset",)))
    return joined(listed if rows else tag("p.muted", "The model is as its file has it."), _changes(bench))


def _changes(bench: Bench) -> Html | None:
    return shape_changes(bench.before, bench.report) if bench.before else None


def _lit(bench: Bench, nodes: frozenset[int], tensors: frozenset[int]) -> Trail:
    return Trail([*nodes, *(pill(index) for index in bench.model.input_indices if index in tensors)], tensors)


def _diagnosis(bench: Bench) -> tuple[Html, Trail | None]:
    model, report = bench.debugger.sized, bench.report
    with suppress(UsageError):  # the size may be gone by now
        if bench.asked:
            trail = why(model, *bench.asked)
            back = tag("button.link", "Back to the diagnosis", act=("why",))
            markup = joined(why_this_size(trail, bench.selected), back)
            return markup, _lit(bench, trail.nodes, trail.tensors)
    opening = joined(bench.remark and tag("div.note", bench.remark))
    closing = joined(
        _changes(bench),
        len(report.diagnostics) > len(report.errors) and tag("h3", "Warnings and notes"),
        remarks(report.diagnostics),
    )
    if not bench.errors:
        return joined(opening, _all_clear(bench), closing), None

    error, known = bench.errors[bench.error], _explanations.setdefault(report, {})
    if error.message not in known:
        known[error.message] = explain(model, error)
    found = known[error.message]
    fixes = report.errors and fix_list(bench.fixes)
    markup = joined(opening, _error_choice(bench), drawn_error(found), evidence(found, bench.selected), fixes, closing)
    return markup, _lit(bench, found.nodes, found.tensors) if found.nodes else None


def _error_choice(bench: Bench) -> Html | None:
    if len(bench.errors) < 2:
        return None
    names = (
        joined(
            " · ", tag("b" if place == bench.error else "button.link", error.node or "the graph", act=("error", place))
        )
        for place, error in enumerate(bench.errors[:_MOST_ERRORS])
    )
    return tag("p", f"{len(bench.errors):,} independent errors", names)


def _all_clear(bench: Bench) -> Html:
    sure = all(resolved.status == "fine" for resolved in bench.report.nodes.values())
    verdict = "Every shape passes." if sure else "No error is found, but not every shape can be known yet."
    simulated = "Int8 is simulated in floats, so a device's results may differ by a step or two."
    return joined(
        tag("div.note.fine", verdict, tag("span.muted", " Click an inferred size to ask why it is that size.")),
        bench.simulated and tag("div.note", simulated),
    )
