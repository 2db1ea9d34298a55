"""The open model's name and verdict, and notices about it."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from engine.base.errors import counted
from inspector.markup.tags import tag
from inspector.state.session import Session
from inspector.state.workspace import Workspace
from inspector.text import code_span
from inspector.views.pane import show_pane
from inspector.wording import sizes


def title(session: Session, on_act: Callable[..., Any] | None = None) -> None:
    report = session.report
    tone = "wrong" if session.errors else "warning" if report.warnings else "fine"
    verdict = (
        f"run stopped at {session.failure[0].node or 'the graph'}"
        if session.failure and not report.errors
        else report.verdict
    )
    sized, given = session.debugger.sized, session.debugger.given
    assumed = [
        (t.index, t.shape) for t in sized.inputs if t is not session.model.tensors[t.index] and t.index not in given
    ]
    parts = (
        tag("h2", session.title, title=session.title),
        tag(f"button.chip.{tone}", verdict, act=("error", 0) if session.errors else ("why",), role="status"),
        bool(session.model.edits) and tag("button.chip", counted(len(session.model.edits), "edit"), act=("edits",)),
        (tag("button.chip.warning", f"size assumed: {sizes(shape)}", act=("input", i)) for i, shape in assumed[:1]),
        session.simulated and tag("button.chip", "int8 is simulated", act=("why",)),
        tag("span.muted", session.story, title=session.story),
    )
    show_pane(tag("div.title", parts), key="title", on_act=on_act)


def notices(space: Workspace) -> None:
    with st.container(key="notices", gap="xxsmall"):
        if space.session.stale:
            edits = len(space.session.model.edits)
            with st.container(horizontal=True, vertical_alignment="center"):
                st.warning(f"{code_span(space.session.title)} has changed on disk. What is shown is the old model.")
                st.button(
                    f"Reload and reapply {counted(edits, 'edit')}" if edits else "Reload",
                    "reload",
                    on_click=space.reload,
                    type="primary",
                )
        while space.notices:
            st.error(code_span(space.notices.pop(0)))
