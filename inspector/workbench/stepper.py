"""The buttons that move the cursor, and the progress of a long run."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import streamlit as st

from engine.analysis.trouble import gives_nonfinite
from engine.base.errors import UsageError
from engine.execution.timeline import Step
from engine.ir.graph import Tensor
from inspector.markup.tags import tag
from inspector.state.places import tensor_of
from inspector.state.session import Session
from inspector.state.workspace import workspace
from inspector.views.controls import QUIET_SECONDS, bound
from inspector.workbench.toolbar import dialog_button


def carry_out_pending(session: Session) -> None:
    """Any click ends the script at its next progress report, which is all that Stop has to do."""
    slot, pending, session.pending = st.empty(), session.pending, None
    bar, shown = None, time.perf_counter()
    try:
        for _ in session.advance(pending()) if pending else ():
            if time.perf_counter() - shown > QUIET_SECONDS:
                if bar is None:
                    box = slot.container(key="running", horizontal=True, vertical_alignment="center")
                    bar = box.progress(0.0)
                    box.button("Stop", "stop", shortcut="Esc")
                cursor = session.debugger.cursor
                bar.progress(cursor % (len(session.model.nodes) + 1) / len(session.model.nodes), f"Step {cursor:,}")
                shown = time.perf_counter()
    except UsageError as error:
        workspace().notices.append(str(error))
    slot.empty()


def show(session: Session) -> None:
    debugger, on_node = session.debugger, session.selected >= 0

    def run(steps: Callable[[], Iterator[Step]]) -> None:
        session.pending = steps

    def move(back: Callable[[], None]) -> None:
        back()
        session.follow_cursor()

    def toggle_breakpoint() -> None:
        debugger.breakpoints ^= {session.selected}

    until = gives_nonfinite(debugger) if session.break_on_nan else None
    at_start, finished = not debugger.cursor, debugger.finished
    buttons = (
        ("Restart", "Home", partial(move, debugger.restart), at_start),
        ("Back", "Left", partial(move, debugger.back), at_start),
        ("Step", "Right", partial(run, lambda: islice(debugger.steps(), 1)), finished),
        ("Run to node", "T", partial(run, partial(debugger.steps_to, session.selected)), not on_node),
        ("Run all", "End", partial(run, partial(debugger.steps, until)), finished),
        ("Breakpoint", "B", toggle_breakpoint, not on_node),
    )
    with st.container(key="stepper", horizontal=True, gap="xxsmall", vertical_alignment="center", wrap=False):
        for label, shortcut, action, disabled in buttons:
            lit = label == "Step" or (label == "Breakpoint" and session.selected in debugger.breakpoints)
            st.button(
                label,
                label,
                on_click=action,
                type="primary" if lit else "secondary",
                disabled=disabled,
                shortcut=shortcut,
                size="small",
            )
        st.html(tag("span.cursor", _position(session)))
        if any(tensor.quantisation and tensor.dtype.kind != "f" for tensor in _touched(session)):
            hint = "Show quantised tensors as the real numbers that they stand for. Int8 is simulated."
            bound(st.toggle, "Real", session.real_values, partial(setattr, session, "real_values"), "real", help=hint)
        dialog_button("Values", "values", workspace(), icon=":material/bar_chart:", size="small")


def _touched(session: Session) -> list[Tensor]:
    node = session.model.nodes[session.selected] if session.selected >= 0 else None
    return [session.model.tensors[i] for i in (node.inputs + node.outputs if node else [tensor_of(session.selected)])]


def _position(session: Session) -> str:
    debugger, model, last = session.debugger, session.model, session.debugger.last
    if last is None:
        return "not started"
    if len(model.subgraphs) == 1:
        return f"{'finished' if debugger.finished else 'step'} {debugger.cursor:,} of {len(model.subgraphs[0].nodes):,}"
    inside = f" · {model.subgraphs[last.visit.subgraph].name}, turn {last.visit.turn}" if last.visit.subgraph else ""
    return f"{'finished at ' * debugger.finished}step {debugger.cursor:,}{inside}"
