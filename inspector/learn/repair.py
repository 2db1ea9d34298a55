"""The exercise of repairing a broken model, with the workbench's graph and form but none of its fixes."""

from contextlib import suppress
from functools import cache

import streamlit as st

from engine.base.errors import UsageError
from engine.explain.explain import explain
from engine.explain.trail import why
from engine.model.model import Model
from engine.teaching.cures import judge
from inspector.learn.course import next_button
from inspector.learn.state import LearnState
from inspector.learn.workbench import open_in_workbench, workbench_button
from inspector.markup.controls import bar, button, segments
from inspector.markup.diagnosis import drawn_error, why_this_size
from inspector.markup.tags import Html, joined, table, tag
from inspector.state.actions import action, value_action
from inspector.state.session import Session
from inspector.views import node_panel
from inspector.views.actions import undo
from inspector.views.model_graph import show_model_graph
from inspector.views.pane import show_pane
from inspector.wording import edit_words
from sample_models.broken import BROKEN, Broken

_VERDICTS = {
    "broken": ("warning", "Not cured yet: the model does not run."),
    "too large": ("warning", "The shapes pass, but the input is too large to check here. Make it smaller."),
    "different": ("warning", "The error is gone, but the model does not compute what it was made to. Keep looking."),
    "hidden": ("warning", "Not cured: this input size only hides the mistake. It is still there at the original size."),
    "cured": ("fine", "Cured: the model runs, and computes what it was made to."),
}


@cache
def _healthy(broken: Broken) -> Model:
    return broken.healthy()


@value_action("repair-model")
def choose_model(state: LearnState, number: str) -> None:
    state.broken, state.problem = BROKEN[int(number) - 1], ""


@action("repair-again")
def start_again(state: LearnState, name: str) -> None:
    state.start_again(name)


@action("repair-hint")
def show_hints(state: LearnState, name: str, count: int) -> None:
    with state.progress.changing() as progress:
        progress.hints[name] = count


@action("repair-to-workbench")
def to_workbench(session: Session) -> None:
    open_in_workbench(Session(session.title, session.debugger.fork()))


def show(state: LearnState, modes: Html) -> None:
    session = state.repair_of(state.broken.name)
    numbers = [str(number) for number in range(1, len(BROKEN) + 1)]
    controls = bar(
        modes,
        segments(numbers, numbers[BROKEN.index(state.broken)], choose_model(), "broken", style="pills"),
        tag("span.grow"),
        button("Undo", undo(), "undo", disabled=not session.debugger.can_undo),
        button("Start again", start_again(state.broken.name), "again"),
        workbench_button(to_workbench()),
        next_button(state),
        style="learn",
    )
    show_pane(controls, session, key="learn-bar")
    graph, node, task = st.columns([27, 37, 36], gap="xsmall")
    with graph:
        show_model_graph(session, "graph", "var(--exercise-graph)")
    with node.container(key="box-learn-node"):
        node_panel.show(session, "var(--exercise-node)")
    with task.container(key="box-learn-task"):
        show_pane(_task(state, session), session, key="task", large=True)


def _asked(session: Session) -> Html | None:
    with suppress(UsageError):  # the size may be gone by now
        if session.asked:
            return why_this_size(why(session.debugger.sized, *session.asked))
    return None


def _task(state: LearnState, session: Session) -> Html:
    broken = state.broken
    hints = state.progress.read().hints.get(broken.name, 0)
    verdict = judge(session.model, _healthy(broken))
    if verdict == "cured":
        state.solved()
    tone, words = _VERDICTS[verdict]
    edits = [(edit.name, tag("span.value", edit_words(edit))) for edit in session.model.edits]
    more = verdict != "cured" and hints < len(broken.hints)
    offer = "Show the answer" if hints == len(broken.hints) - 1 else "Show a hint"
    return joined(
        state.problem and tag("div.note.error", state.problem),
        tag("header", tag("h2", f"Model {BROKEN.index(broken) + 1} of {len(BROKEN)}")),
        tag(
            "p",
            "It has one mistake. Click a node or an input to edit it, and an inferred size to trace it.",
        ),
        tag(f"div.note.{tone}", words, role="status"),
        verdict == "cured" and tag("p", broken.story),
        (drawn_error(explain(session.debugger.sized, error)) for error in session.report.errors[:1]),
        _asked(session),
        edits and (tag("h3", "Your edits"), table("table.ruled", (), edits)),
        (joined(tag("h3", f"Hint {n}"), tag("p", hint)) for n, hint in enumerate(broken.hints[:hints], 1)),
        more and tag("p", tag("button.action", offer, act=show_hints(broken.name, hints + 1))),
    )
