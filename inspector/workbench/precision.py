"""The float16 switch, and what the audit of a run found."""

from functools import partial

from engine.analysis.audit import Audit, audit, simulation_words
from engine.base.errors import UsageError
from engine.execution.debugger import Debugger
from engine.repair.fix import Fix
from engine.repair.float16 import NO_CURE, float16_cure
from inspector.markup.controls import toggle
from inspector.markup.diagnosis import remarks
from inspector.markup.tags import Html, joined, tag
from inspector.state.actions import action, value_action
from inspector.state.session import Session
from inspector.state.tasks import Job
from inspector.state.workspace import Workspace, workspace
from inspector.views.progress import unfinished
from inspector.workbench.dialogs import DRAFT, close

WHOLE_RUN = "Trouble in the whole run"  # the tab of the Values dialog that shows the audit


@value_action("float16")
def switch_float16(session: Session, on: str) -> None:
    session.debugger.float16 = on == "true"


@action("show-audit")
def show_audit(space: Workspace) -> None:
    close(space)
    space.dialog = "values"
    space.choices[f"{DRAFT}tab"] = WHOLE_RUN


@action("cure-float16", exact=True)
def apply_cure(session: Session) -> None:
    fix = _cure(session).result()
    if fix is None:
        raise UsageError(NO_CURE)
    session.debugger.adopt(session.model.apply(fix.edits))


def _audit(session: Session) -> Job[Audit]:
    return session.cached("audit", lambda: Job("Looking at the values", partial(audit, session.debugger.fork())))


def _cure(session: Session) -> Job[Fix | None]:
    def cure(debugger: Debugger) -> Fix | None:
        return float16_cure(debugger.sized, {index: debugger.tensor(index) for index in debugger.model.input_indices})

    return session.cached("cure", lambda: Job("Searching for a cure", partial(cure, session.debugger.fork())))


def float16_controls(session: Session) -> Html:
    """For the stepper: the switch, and once a float16 run is over, its verdict."""
    debugger = session.debugger
    hint = "Round as a device does with float16 enabled."
    switch = toggle("Float16", debugger.float16, switch_float16(), "float16", title=hint)
    if not (debugger.float16 and debugger.cursor and debugger.finished):
        return switch
    if not workspace().jobs.ready(_audit(session)):
        return joined(switch, tag("button.chip", "overflows not known yet", act=show_audit()))
    overflows = _audit(session).result().overflows
    if overflows is None:
        return switch
    if harmful := overflows.first_harmful:
        tone, words = "warning", "overflows"
        hint = f"{harmful.node.name} {harmful.words(debugger.sized)}."
    else:
        tone, words = "fine", "harmless overflow" if overflows.found else "no overflow"
    return joined(switch, tag(f"button.chip.{tone}", words, act=show_audit(), title=hint, key="overflow"))


def audit_markup(session: Session) -> Html:
    if not workspace().jobs.ready(job := _audit(session)):
        return unfinished(job)
    found = job.result()
    harmful = found.overflows and found.overflows.first_harmful
    sentences = *found.reassurances, simulation_words(found.model, found.report)
    return joined(
        remarks(found.findings),
        harmful and _cure_markup(_cure(session)),
        (tag("p.muted", sentence) for sentence in sentences if sentence),
    )


def _cure_markup(job: Job[Fix | None]) -> Html:
    if not workspace().jobs.ready(job):
        return unfinished(job)
    fix = job.result()
    if fix is None:
        return tag("p.muted", NO_CURE)
    return joined(
        tag("div.fix.best", tag("span", fix.description), tag("button.action", "Apply", act=apply_cure(), key="cure")),
        tag("p.because", f"Because {'; '.join(fix.evidence)}."),
        (tag("div.note.warning", doubt) for doubt in fix.doubts),
    )
