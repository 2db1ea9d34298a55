"""The model's name and verdict, what can be done with the model as a whole, and notices."""

from functools import partial
from importlib import import_module
from pathlib import PurePath
from typing import Any

import streamlit as st

import engine
from inspector.state.workspace import Workspace
from inspector.views.title import notices, title
from inspector.workbench.actions import act, attempt


def dialog_button(label: str, module: str, space: Workspace, **options: Any) -> None:
    if st.button(label, module, **options):
        import_module(f"inspector.workbench.dialogs.{module}").show(space)


def show(space: Workspace) -> None:
    session = space.session
    debugger, stale = session.debugger, session.stale
    with st.container(key="toolbar", horizontal=True, gap="xsmall", vertical_alignment="center", wrap=False):
        dialog_button("Open", "open_model", space, icon=":material/folder_open:")
        title(session, partial(act, session))
        for label, action, possible, keys in (
            ("undo", debugger.undo, debugger.can_undo, "Mod+Z"),
            ("redo", debugger.redo, debugger.can_redo, "Mod+Y"),
        ):
            st.button(
                "",
                label,
                f"{label.title()} ({keys.replace('Mod', 'Ctrl')})",
                attempt,
                (session, action),
                icon=f":material/{label}:",
                disabled=not possible,
                shortcut=keys,
            )
        dialog_button("Inputs", "inputs", space, icon=":material/image:", disabled=not session.model.inputs)
        dialog_button("Paste a log", "log", space, icon=":material/content_paste_search:")
        dialog_button("Export", "export", space, icon=":material/ios_share:")
        name = f"{PurePath(session.title).stem}{'-edited' * bool(session.model.edits)}.ms"
        save = space.noting_failure(partial(engine.to_bytes, session.model))
        st.download_button(
            "Download .ms", save, name, key="download", on_click="ignore", icon=":material/download:", disabled=stale
        )
    notices(space)
