"""The open model's name and verdict, and notices about it."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from engine.errors import counted
from inspector.markup.tags import tag
from inspector.state.bench import Bench
from inspector.state.workspace import Workspace
from inspector.text import code_span
from inspector.views.pane import show_pane
from inspector.wording import sizes


def title(bench: Bench, on_act: Callable[..., Any] | None = None) -> None:
    report = bench.report
    tone = "wrong" if bench.errors else "warning" if report.warnings else "fine"
    verdict = (
        f"run stopped at {bench.failure[0].node or 'the graph'}"
        if bench.failure and not report.errors
        else report.verdict
    )
    sized, given = bench.debugger.sized, bench.debugger.given
    assumed = [
        (t.index, t.shape) for t in sized.inputs if t is not bench.model.tensors[t.index] and t.index not in given
    ]
    parts = (
        tag("h2", bench.title, title=bench.title),
        tag(f"button.chip.{tone}", verdict, act=("error", 0) if bench.errors else ("why",), role="status"),
        bool(bench.model.edits) and tag("button.chip", counted(len(bench.model.edits), "edit"), act=("edits",)),
        (tag("button.chip.warning", f"size assumed: {sizes(shape)}", act=("input", i)) for i, shape in assumed[:1]),
        bench.simulated and tag("button.chip", "int8 is simulated", act=("why",)),
        tag("span.muted", bench.story, title=bench.story),
    )
    show_pane(tag("div.title", parts), key="title", on_act=on_act)


def notices(space: Workspace) -> None:
    with st.container(key="notices", gap="xxsmall"):
        if space.bench.stale:
            edits = len(space.bench.model.edits)
            with st.container(horizontal=True, vertical_alignment="center"):
                st.warning(f"{code_span(space.bench.title)} has changed on disk. What is shown is the old model.")
                st.button(
                    f"Reload and reapply {counted(edits, 'edit')}" if edits else "Reload",
                    "reload",
                    on_click=space.reload,
                    type="primary",
                )
        while space.notices:
            st.error(code_span(space.notices.pop(0)))
