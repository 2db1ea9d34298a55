"""Choose a sample, an upload or a file that was named at launch."""

import secrets

import streamlit as st

import sample_models
from engine.base.errors import counted
from engine.execution.debugger import Debugger
from inspector.launch import launched_models
from inspector.markup.tags import joined, table, tag
from inspector.state.loading import load_upload
from inspector.state.session import Session
from inspector.state.workspace import Workspace
from inspector.text import code_span
from inspector.views.pane import show_pane
from inspector.views.uploads import release, upload


@st.dialog("Open a model", width="medium")
def show(space: Workspace) -> None:
    if file := upload("A .ms file of your own", "model-upload"):
        release("model-upload")
        opened = space.open(secrets.token_hex(8), lambda: Session(file.name, Debugger(load_upload(*file))))
        st.rerun("app" if opened else "fragment")
    if st.session_state.pop("opened", False):
        st.rerun()
    while space.notices:
        st.error(code_span(space.notices.pop(0)))

    def choose(kind: str, name: str) -> None:
        if kind == "kept" and name in space.sessions:
            st.session_state.opened = space.open(name, lambda: space.sessions[name])
        elif kind == "file":
            st.session_state.opened = space.open_launched(name)
        elif name in stories:
            st.session_state.opened = space.open_sample(name)

    stories = sample_models.stories()
    kept = [(name, session) for name, session in space.sessions.items() if session is not space.session]
    sections = {
        "With your edits": [
            ("kept", name, session.title, counted(len(session.model.edits), "edit")) for name, session in kept
        ],
        "Named at launch": [("file", name, name, "") for name in launched_models()],
        "Samples that work": [("sample", name, name, story) for name, story in stories.items() if "broken" not in name],
        "Samples to repair": [("sample", name, name, story) for name, story in stories.items() if "broken" in name],
    }
    markup = joined(
        (
            tag("h3", heading),
            table(
                "table.ruled",
                (),
                ((tag("button.link", label, act=(kind, name)), note) for kind, name, label, note in rows),
            ),
        )
        for heading, rows in sections.items()
        if rows
    )
    show_pane(markup, key="catalogue", on_act=choose, height="calc(100vh - 330px)")
