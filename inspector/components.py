"""Mounts our own components in Streamlit. Their code is ES modules, which the browser loads from `inspector.server`."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import streamlit as st

from inspector.markup.tags import joined, tag

_ROOT = Path(__file__).parent
MODULES = {path.relative_to(_ROOT).as_posix(): path.read_bytes() for path in sorted(_ROOT.glob("**/frontend/*.js"))}
# The address changes with the code, so a browser may cache the modules for ever.
MODULES_PATH = f"modules/{hashlib.sha256(b''.join(MODULES.values())).hexdigest()[:12]}"
APPLIED = "applied-event"  # in Streamlit's session state: the number of the browser's last event that a run shows


class Subject(Protocol):
    """The open model that a component shows, and that its events are about."""

    @property
    def identity(self) -> str: ...

    @property
    def revision(self) -> str: ...


def stamp(subject: Subject | None) -> dict[str, str]:
    """What a component adds to each of its events, to say what the user saw."""
    return {"session": subject.identity, "revision": subject.revision} if subject else {}


def applied() -> int:
    return st.session_state.get(APPLIED, 0)


@cache
def source(path: str) -> str:
    return (_ROOT / path).read_text("utf-8")


@cache
def _preloads(entry: str) -> str:
    """The entry first, which is how mount.js finds it. Its neighbours load beside it, not one import after another."""
    folder = entry.rpartition("/")[0]
    names = dict.fromkeys([entry, *(name for name in MODULES if name.startswith(folder))])
    return str(joined(tag("link", rel="modulepreload", href=f"{MODULES_PATH}/{name}") for name in names))


def mount(entry: str, key: str, data: Mapping[str, Any] | bytes, html: str = "", css: str = "", **options: Any) -> None:
    """Run the default export of the module at `entry`, a path below this package, whenever `data` changes."""
    name = "sporescope_" + entry.removesuffix(".js").replace("/", "_")
    component = st.components.v2.component(
        name, html=_preloads(entry) + html, css=css or None, js=source("frontend/mount.js")
    )
    component(key=key, data=data, **options)
