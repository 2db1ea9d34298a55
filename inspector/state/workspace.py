"""Keeps each browser tab's work on the server, so that a reload finds it again.

The key is a secret in a cookie together with a tab number in the address. So a copied link gives nothing away.
"""

import re
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import streamlit as st
from cachetools import TTLCache

import sample_models
from engine.base.errors import ModelError, ModelFileError, UsageError
from inspector.launch import launched_models, named_path
from inspector.state.session import Session

Content = TypeVar("Content")

FIRST_SAMPLE = "shape_classifier"
_COOKIE = "sporescope"
_KEPT_SECONDS, _MOST_WORKSPACES = 24 * 3600, 500


@dataclass
class Workspace:
    sessions: dict[str, Session] = field(
        default_factory=dict
    )  # the open one last, after those that are kept for their edits
    notices: list[str] = field(default_factory=list)  # shown until the next action

    @property
    def session(self) -> Session:
        return next(reversed(self.sessions.values()))

    def open(self, identity: str, make: Callable[[], Session]) -> bool:
        """Turn to another model, or back to one with its edits. If it cannot be opened, nothing changes."""
        try:
            session = self.sessions.get(identity) or make()
        except ModelFileError as error:
            self.notices.append(str(error))
            return False
        self.sessions = {name: kept for name, kept in self.sessions.items() if kept.model.edits and name != identity}
        self.sessions[identity] = session
        return True

    def open_sample(self, name: str) -> bool:
        return self.open(f"sample:{name}", lambda: Session.of_sample(name))

    def open_launched(self, name: str) -> bool:
        path = launched_models().get(name)
        return path is not None and self.open(f"file:{name}", lambda: Session.of_file(name, path))

    def noting_failure(self, make: Callable[[], Content]) -> Callable[[], Content]:
        """For a download, which is made outside any run of the page, and fails there without giving the cause."""

        def made() -> Content:
            try:
                return make()
            except (ModelError, ModelFileError, UsageError) as error:
                self.notices.append(f"The download failed. {error}")
                raise

        return made

    def reload(self) -> None:
        """Open the file again after it has changed on disk, and repeat the edits."""
        try:
            self.sessions[next(reversed(self.sessions))], lost = self.session.reopened()
        except ModelFileError as error:
            lost = [str(error)]
        self.notices += lost


_workspaces: TTLCache[tuple[str, str], Workspace] = TTLCache(_MOST_WORKSPACES, _KEPT_SECONDS)
_lock = threading.Lock()


def _first() -> Workspace:
    space, launched = Workspace(), launched_models()
    if named_path() and not launched:
        space.notices.append("The folder named at launch holds no .ms file, so a sample is open.")
    linked = st.query_params.get("model", "")
    if linked in sample_models.stories() and linked not in launched:
        space.open_sample(linked)
    elif not (launched and space.open_launched(linked if linked in launched else next(iter(launched)))):
        space.open_sample(FIRST_SAMPLE)
    return space


def _token(given: object, size: int) -> str:
    return (
        given if isinstance(given, str) and re.fullmatch(f"[0-9a-f]{{{2 * size}}}", given) else secrets.token_hex(size)
    )


def attach() -> None:
    """Find this tab's workspace, and leave the browser what it needs to find it again. Call it once per run."""
    if "workspace_key" not in st.session_state:
        st.session_state.workspace_key = (
            _token(st.context.cookies.get(_COOKIE), 16),
            _token(st.query_params.get("tab"), 3),
        )
    secret, tab = st.session_state.workspace_key
    if st.query_params.get("tab") != tab:
        st.query_params["tab"] = tab
    cookie = f"{_COOKIE}={secret}; path=/; max-age={30 * _KEPT_SECONDS}; samesite=strict"
    st.html(f"<script>document.cookie = '{cookie}'</script>", unsafe_allow_javascript=True)


def workspace() -> Workspace:
    key = st.session_state.workspace_key
    with _lock:
        found = st.session_state.get("workspace") or _workspaces.get(key)
    found = st.session_state.workspace = found or _first()
    with _lock:
        _workspaces[key] = found  # also starts its time anew
    return found
