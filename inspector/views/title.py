"""The open model's name and verdict, with the buttons beside them."""

from typing import Any

from engine.base.errors import counted
from engine.sizing.baked.check import holds_old_size
from inspector.markup.controls import bar
from inspector.markup.node import run_verdict
from inspector.markup.tags import Html, tag
from inspector.state.session import Session
from inspector.views.actions import ask_why, select_input, show_edits, show_error, show_overview
from inspector.views.pane import show_pane
from inspector.wording import sizes


def show_toolbar(session: Session, before: Any, after: Any) -> None:
    show_pane(bar(before, _title(session), after), session, key="toolbar")


def _verdict(session: Session) -> str:
    checked, observed = (run_verdict(report, session.failure) for report in (session.report, session.observed))
    return checked if observed == checked else f"this run: {observed}"


def _title(session: Session) -> Html:
    report, model, given = session.report, session.model, session.debugger.given
    tone = "wrong" if session.errors or holds_old_size(report) else "warning" if report.warnings else "fine"
    explain = show_error(0) if session.errors else ask_why()
    assumed = [t for t in session.debugger.sized.inputs if t is not model.tensors[t.index] and t.index not in given]
    simulated = len(session.simulated)
    return tag(
        "div.title",
        tag("h2", tag("button", session.title, act=show_overview(), title=f"{session.title}: show its overview")),
        tag(f"button.chip.{tone}", _verdict(session), act=explain, role="status"),
        session.runtime and tag("button.chip", session.runtime, act=ask_why()),
        bool(model.edits) and tag("button.chip", counted(len(model.edits), "edit"), act=show_edits()),
        (tag("button.chip.warning", f"size assumed: {sizes(t.shape)}", act=select_input(t.index)) for t in assumed[:1]),
        bool(simulated) and tag("button.chip", f"{counted(simulated, 'int8 node')} simulated", act=ask_why()),
        tag("span.muted", session.story, title=session.story),
        key="title",
    )
