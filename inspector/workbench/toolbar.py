"""The model's name and verdict, what can be done with the model as a whole, and notices."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import PurePath
from typing import Any

import streamlit as st

import engine
from inspector.markup.tags import tag
from inspector.state.bench import Bench
from inspector.state.workspace import Workspace
from inspector.text import code_span
from inspector.views.pane import show_pane
from inspector.wording import counted
from inspector.workbench.actions import act, attempt


def dialog_button(label: str, module: str, space: Workspace, **options: Any) -> None:
    if st.button(label, module, **options):
        import_module(f"inspector.workbench.dialogs.{module}").show(space)


def title(bench: Bench, on_act: Callable[..., Any] | None = None) -> None:
    report = bench.report
    tone = "wrong" if bench.errors else "warning" if report.warnings else "fine"
    verdict = (
        f"run stopped at {bench.failure[0].node or 'the graph'}"
        if bench.failure and not report.errors
        else report.verdict
    )
    parts = (
        tag("h2", bench.title, title=bench.title),
        tag(f"button.chip.{tone}", verdict, act=("error", 0) if bench.errors else ("why",), role="status"),
        bool(bench.model.edits) and tag("button.chip", counted(len(bench.model.edits), "edit"), act=("edits",)),
        tag("span.muted", bench.story, title=bench.story),
    )
    show_pane(tag("div.title", parts), key="title", on_act=on_act)


def show(space: Workspace) -> None:
    bench = space.bench
    debugger, stale = bench.debugger, bool(bench.model.source and bench.model.source.changed())
    with st.container(key="toolbar", horizontal=True, gap="xsmall", vertical_alignment="center", wrap=False):
        dialog_button("Open", "opening", space, icon=":material/folder_open:")
        title(bench, partial(act, bench))
        for label, action, possible, keys in (
            ("undo", debugger.undo, debugger.can_undo, "Mod+Z"),
            ("redo", debugger.redo, debugger.can_redo, "Mod+Y"),
        ):
            st.button(
                "",
                label,
                f"{label.title()} ({keys.replace('Mod', 'Ctrl')})",
                attempt,
                (bench, action),
                icon=f":material/{label}:",
                disabled=not possible,
                shortcut=keys,
            )
        dialog_button("Inputs", "inputs", space, icon=":material/image:", disabled=not bench.model.inputs)
        dialog_button("Paste a log", "log", space, icon=":material/content_paste_search:")
        dialog_button("Export", "export", space, icon=":material/ios_share:")
        name = f"{PurePath(bench.title).stem}{'-edited' * bool(bench.model.edits)}.ms"
        save = partial(engine.to_bytes, bench.model)
        st.download_button(
            "Download .ms", save, name, key="download", on_click="ignore", icon=":material/download:", disabled=stale
        )
    notices(space, stale)


def notices(space: Workspace, stale: bool = False) -> None:
    with st.container(key="notices", gap="xxsmall"):
        if stale:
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
