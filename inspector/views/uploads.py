"""Takes a file from the browser."""

from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from engine.files.file import File


def upload(label: str, key: str, **options: Any) -> File | None:
    given = st.file_uploader(label, key=f"{key}-{st.session_state.get(f'{key}-serial', 0)}", **options)
    if given is None:
        return None
    st.session_state[f"{key}-id"] = given.file_id
    return File(given.name, given.getvalue())


def release(key: str) -> None:
    """Empty the field. Streamlit would otherwise hold every upload in memory until its visitor leaves."""
    st.session_state[f"{key}-serial"] = st.session_state.get(f"{key}-serial", 0) + 1
    if (context := get_script_run_ctx()) and (file_id := st.session_state.pop(f"{key}-id", None)):
        context.uploaded_file_mgr.remove_file(context.session_id, file_id)  # type: ignore[attr-defined]
