"""The buttons that move the cursor."""

from collections.abc import Iterator
from contextlib import suppress

from engine.analysis.modules import Module
from engine.analysis.trouble import gives_nonfinite
from engine.base.errors import ModelError
from engine.base.progress import stage
from engine.execution.debugger import Debugger
from engine.execution.timeline import Step
from inspector.markup.controls import bar, button, toggle
from inspector.markup.tags import tag
from inspector.state.actions import action, value_action
from inspector.state.session import Session
from inspector.state.tasks import Stopped
from inspector.views.folding import choose_module
from inspector.views.pane import show_pane
from inspector.workbench.dialogs import dialog_button
from inspector.workbench.precision import float16_controls

_OVER = "Run the next folded module as one step. Step goes into it."


def _run(session: Session, steps: Iterator[Step]) -> bool:
    """False after Stop, which needs no notice since the cursor shows how far it got. In a loop the bar starts again."""
    count = len(session.model.nodes)
    with suppress(Stopped), stage("Running", count) as advance:
        for _ in session.advance(steps):
            advance(session.debugger.cursor % (count + 1))
        return True
    return False


def _skipped(session: Session) -> frozenset[int]:
    """The shape arithmetic that is hidden. A breakpoint or an error in it still stops a run."""
    return session.folds.hidden(session.model) - session.debugger.breakpoints


def _ahead(debugger: Debugger) -> Iterator[Step]:
    with suppress(ModelError):  # the run itself reports it
        yield from debugger.timeline.steps_from(debugger.cursor)


@action("restart")
def restart(session: Session) -> None:
    session.debugger.restart()
    session.follow_cursor()


@action("back")
def back(session: Session) -> None:
    debugger, skipped = session.debugger, _skipped(session)
    debugger.back()
    while debugger.last and debugger.last.visit.node.index in skipped:
        debugger.back()
    session.follow_cursor()


@action("step")
def step(session: Session) -> None:
    """To the next node, into whatever modules it is in."""
    skipped = _skipped(session)
    _run(session, session.debugger.steps(lambda step: step.visit.node.index not in skipped))


@action("step-over")
def step_over(session: Session) -> None:
    """Through all of the folded module that the next node is in, which stays folded."""
    debugger, skipped = session.debugger, _skipped(session)
    ahead = (step.visit.node.index for step in _ahead(debugger) if step.visit.node.index not in skipped)
    node = next(ahead, None)
    module = None if node is None else session.folds.folded_around(session.model, node)
    if module is None:
        _run(session, debugger.steps(lambda step: step.visit.node.index not in skipped))
        return
    ended = _run(session, steps_over(session, module))
    held = session.failure or (debugger.last and debugger.last.visit.node.index in debugger.breakpoints)
    if ended and not held:
        choose_module(session, module.key)


def steps_over(session: Session, module: Module) -> Iterator[Step]:
    """The nodes of modules may take turns, so it runs to its last. With control flow, it runs until it is left."""
    debugger, inside = session.debugger, set(module.nodes)
    if len(session.model.subgraphs) == 1:
        last = next((index for index in reversed(session.report.nodes) if index in inside), None)
        return debugger.steps(lambda step: step.visit.node.index == last)

    def leaves(step: Step) -> bool:
        following = next(_ahead(debugger), None)
        return step.visit.node.index in inside and (following is None or following.visit.node.index not in inside)

    return debugger.steps(leaves)


@action("run-to-node")
def run_to_node(session: Session) -> None:
    if node := session.selected_node:
        _run(session, session.debugger.steps_to(node.index))


@action("run-all")
def run_all(session: Session) -> None:
    _run(session, session.debugger.steps(gives_nonfinite(session.debugger) if session.break_on_nan else None))


@action("breakpoint")
def toggle_breakpoint(session: Session) -> None:
    if node := session.selected_node:
        session.debugger.breakpoints ^= {node.index}


@value_action("real-values")
def show_real_values(session: Session, on: str) -> None:
    session.real_values = on == "true"


def show(session: Session) -> None:
    debugger, off_node = session.debugger, session.selected_node is None
    at_start, finished = not debugger.cursor, debugger.finished
    breakpoint_style = "primary" if session.selected in debugger.breakpoints else ""
    touched = (session.model.tensors[index] for index in session.selected_tensors)
    quantised = any(tensor.quantisation and tensor.dtype.kind != "f" for tensor in touched)
    hint = "Show quantised tensors as the real numbers that they stand for."
    buttons = bar(
        button("Restart", restart(), "Restart", shortcut="Home", disabled=at_start),
        button("Back", back(), "Back", shortcut="ArrowLeft", disabled=at_start),
        button("Step", step(), "Step", shortcut="ArrowRight", disabled=finished, style="primary"),
        not session.folds.outline(session.model).tree.flat
        and button("Step over", step_over(), "Step-over", shortcut="O", disabled=finished, title=_OVER),
        button("Run to node", run_to_node(), "Run-to-node", shortcut="T", disabled=off_node),
        button("Run all", run_all(), "Run-all", shortcut="End", disabled=finished),
        button(
            "Breakpoint", toggle_breakpoint(), "Breakpoint", shortcut="B", disabled=off_node, style=breakpoint_style
        ),
        tag("span.cursor", _position(session)),
        quantised and toggle("Real", session.real_values, show_real_values(), "real", title=hint),
        float16_controls(session),
        dialog_button("Values", "values", "bar_chart"),
        style="small",
    )
    show_pane(buttons, session, key="stepper")


def _position(session: Session) -> str:
    debugger, model, last = session.debugger, session.model, session.debugger.last
    if last is None:
        return "not started"
    if len(model.subgraphs) == 1:
        return f"{'finished' if debugger.finished else 'step'} {debugger.cursor:,} of {len(model.subgraphs[0].nodes):,}"
    inside = f" · {model.subgraphs[last.visit.subgraph].name}, turn {last.visit.turn}" if last.visit.subgraph else ""
    return f"{'finished at step' if debugger.finished else 'step'} {debugger.cursor:,}{inside}"
