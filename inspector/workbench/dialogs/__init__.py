"""The dialogs of the workbench. Each is a module with a TITLE and `show(space)`, imported when it is first opened.

A dialog's choices and uploads have keys that begin with DRAFT, and are dropped when it closes.
"""

import pkgutil
from importlib import import_module

import streamlit as st

from inspector.markup.controls import bar, button
from inspector.markup.tags import Html
from inspector.state.actions import action
from inspector.state.workspace import Workspace
from inspector.views import notices
from inspector.views.pane import show_pane

DRAFT = "dialog-"
_NAMES = {module.name for module in pkgutil.iter_modules(__path__)}


@action("dialog")
def turn_to_dialog(space: Workspace, name: str) -> None:
    close(space)
    space.dialog = name if name in _NAMES else ""


def close(space: Workspace) -> None:
    space.dialog = ""
    space.choices = {key: value for key, value in space.choices.items() if not key.startswith(DRAFT)}
    space.uploads = {key: value for key, value in space.uploads.items() if not key.startswith(DRAFT)}


def dialog_button(label: str, name: str, symbol: str, disabled: bool = False, key: str | None = None) -> Html:
    return button(label, turn_to_dialog(name), key or name, symbol=symbol, disabled=disabled)


def show_open_dialog(space: Workspace) -> None:
    if not space.dialog:
        return
    module = import_module(f"{__name__}.{space.dialog}")

    # Streamlit's own way of closing is no event, so it could be lost or overtake one.
    @st.dialog(module.TITLE, width="medium", dismissible=False)
    @space.entered()
    def show() -> None:
        closer = button(
            "", turn_to_dialog(""), "close", symbol="close", style="plain", title="Close", shortcut="Escape"
        )
        show_pane(bar(closer), key="closer", width="content")
        show_pane(notices.listed(space), key="dialog-notices")
        module.show(space)

    show()
