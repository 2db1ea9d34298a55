"""The diagnosis: an error with its trails and fixes, the answer to why a size is as it is, or the warnings."""

from contextlib import suppress

from engine.analysis.audit import simulation_words
from engine.base.errors import UsageError
from engine.explain.explain import explain
from engine.explain.trail import why
from inspector.graph import Trail
from inspector.learn.from_error import lesson_link
from inspector.markup.diagnosis import drawn_error, fix_list, shape_changes, trails_markup, why_this_size
from inspector.markup.tags import Html, abbreviated, joined, tag
from inspector.state.places import io_box
from inspector.state.session import Session
from inspector.state.workspace import workspace
from inspector.views.progress import unfinished
from inspector.workbench.warnings_pane import warnings_section

_MOST_ERRORS = 30
_LONG_SCOPE = 16  # characters


def _fixes(session: Session) -> Html:
    job = session.fix_search
    return fix_list(job.result()) if workspace().jobs.ready(job, eager=False) else unfinished(job)


def latest_changes(session: Session) -> Html | None:
    return shape_changes(session.before, session.report) if session.before else None


def _lit(session: Session, nodes: frozenset[int], tensors: frozenset[int]) -> Trail:
    return Trail([*nodes, *(io_box(index) for index in session.model.input_indices if index in tensors)], tensors)


def diagnosis(session: Session) -> tuple[Html, Trail | None]:
    """With the path that the graph should light."""
    model, report = session.debugger.sized, session.report
    with suppress(UsageError):  # the size may be gone by now
        if session.asked:
            trail = why(model, *session.asked)
            back = tag("button.link", "Back to the diagnosis", act=("why",))
            markup = joined(why_this_size(trail, session.selected), back)
            return markup, _lit(session, trail.nodes, trail.tensors)
    opening = joined(session.remark and tag("div.note", session.remark))
    closing = joined(warnings_section(session), latest_changes(session))
    fixes = report.needs_fix and _fixes(session)
    if fixes and not session.errors:  # a baked size
        return joined(opening, warnings_section(session), fixes, latest_changes(session)), None
    if not session.errors:
        return joined(opening, _all_clear(session), closing), None

    error = session.errors[session.error]
    found = session.cached("explanation", lambda: explain(model, error), error.message)
    drawn = joined(drawn_error(found), lesson_link(session, error))
    explained = _within_scope(joined(drawn, trails_markup(found, session.selected), fixes), error.node or "")
    more = tag("details.more", tag("summary", "Warnings, and the latest change"), closing)
    markup = joined(opening, _error_choice(session), explained, more)
    return markup, _lit(session, found.nodes, found.tensors) if found.nodes else None


def _within_scope(markup: Html, name: str) -> Html:
    """A long scope is given once, since most of the names round an error share it."""
    scope = name.rpartition("/")[0]
    return markup if len(scope) < _LONG_SCOPE else abbreviated(markup, f"{scope}/", "…/")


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
    verdict = "Every shape passes." if sure else "No error is found, but not every shape can be known without a run."
    int8 = session.cached("int8", lambda: simulation_words(session.debugger.sized, session.report))
    return joined(
        tag("div.note.fine", verdict, tag("span.muted", " Click an inferred size to ask why it is that size.")),
        int8 and tag("div.note", int8),
    )
