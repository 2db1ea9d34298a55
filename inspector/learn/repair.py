"""The exercise of repairing a broken model, with the workbench's graph and widgets but none of its fixes."""

from contextlib import suppress
from functools import cache, partial
from typing import Any

import streamlit as st

from engine.base.errors import UsageError
from engine.explain.explain import explain
from engine.explain.trail import why
from engine.model.model import Model
from engine.teaching.cures import judge
from inspector.learn.state import Desk, Repair
from inspector.learn.workbench import open_button
from inspector.markup.diagnosis import drawn_error, why_this_size
from inspector.markup.tags import Html, joined, table, tag
from inspector.state.session import Session
from inspector.state.workspace import workspace
from inspector.views.controls import bound
from inspector.views.model_graph import show_model_graph
from inspector.views.pane import show_pane
from inspector.wording import edit_words
from inspector.workbench import node_panel
from inspector.workbench.actions import act, attempt
from inspector.workbench.toolbar import notices
from sample_models.broken import BROKEN, Broken

_VERDICTS = {
    "broken": ("warning", "Not cured yet: the model does not run."),
    "too large": ("warning", "The shapes pass, but the input is too large to check here. Make it smaller."),
    "different": ("warning", "The error is gone, but the model does not compute what it was made to. Keep looking."),
    "cured": ("fine", "Cured: the model runs, and computes what it was made to."),
}


@cache
def _healthy(broken: Broken) -> Model:
    return broken.healthy()


def show(desk: Desk, bar: Any) -> None:
    repair, session = desk.repair, desk.repair.session

    def choose(place: int) -> None:
        desk.broken, desk.problem = BROKEN[place], ""

    def start_again() -> None:
        desk.repairs[desk.broken.name] = Repair(desk.broken)

    with bar:
        options = {"options": range(len(BROKEN)), "label_visibility": "collapsed", "required": True}
        bound(
            st.pills, "Model", BROKEN.index(desk.broken), choose, "broken", format_func=lambda n: str(n + 1), **options
        )
        st.space("stretch")
        debugger = session.debugger
        st.button("Undo", "undo", None, attempt, (session, debugger.undo), disabled=not debugger.can_undo)
        st.button("Start again", "again", on_click=start_again)
        open_button(f"{session.title} {session.model.edits}", lambda: Session(session.title, debugger.fork()))
    graph, node, task = st.columns([27, 37, 36], gap="xsmall")
    with graph:
        show_model_graph(session, "graph", "calc(var(--body) + 4px)", session.select)
    with node.container(key="box-learn-node", gap="xxsmall"):
        node_panel.show(session)
    with task.container(key="box-learn-task"):
        show_pane(_task(desk, repair), key="task", on_act=partial(_act, repair), large=True)
    notices(workspace())


def _act(repair: Repair, what: str, *numbers: int) -> None:
    if what == "hint":
        repair.hints += 1
    elif what in ("node", "input"):
        act(repair.session, what, *numbers)


def _asked(session: Session) -> Html | None:
    with suppress(UsageError):  # the size may be gone by now
        if session.asked:
            return why_this_size(why(session.debugger.sized, *session.asked))
    return None


def _task(desk: Desk, repair: Repair) -> Html:
    session, broken = repair.session, repair.broken
    verdict = judge(session.model, _healthy(broken))
    tone, words = _VERDICTS[verdict]
    edits = [(edit.name, tag("span.value", edit_words(edit))) for edit in session.model.edits]
    more = verdict != "cured" and repair.hints < len(broken.hints)
    offer = "Show the answer" if repair.hints == len(broken.hints) - 1 else "Show a hint"
    return joined(
        desk.problem and tag("div.note.error", desk.problem),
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
        (joined(tag("h3", f"Hint {n}"), tag("p", hint)) for n, hint in enumerate(broken.hints[: repair.hints], 1)),
        more and tag("p", tag("button.action", offer, act=("hint",))),
    )
