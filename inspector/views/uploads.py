"""Takes files from the browser."""

from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from engine.files.file import File


def uploads(label: str, key: str, several: Any = False) -> list[File]:
    given = st.file_uploader(label, None, several, f"{key}-{st.session_state.get(f'{key}-serial', 0)}")
    files = given if isinstance(given, list) else [given] if given else []
    st.session_state[f"{key}-ids"] = [file.file_id for file in files]
    return [File(file.name, file.getvalue()) for file in files]


def upload(label: str, key: str) -> File | None:
    return next(iter(uploads(label, key)), None)


def release(key: str) -> None:
    """Empty the field. Streamlit would otherwise hold every upload in memory until its visitor leaves."""
    st.session_state[f"{key}-serial"] = st.session_state.get(f"{key}-serial", 0) + 1
    if context := get_script_run_ctx():
        for file_id in st.session_state.pop(f"{key}-ids", ()):
            context.uploaded_file_mgr.remove_file(context.session_id, file_id)  # type: ignore[attr-defined]
