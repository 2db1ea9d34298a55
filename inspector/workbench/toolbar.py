"""What can be done with the model as a whole."""

from inspector.state.session import Session
from inspector.views.model_buttons import download_button, history_buttons
from inspector.views.title import show_toolbar
from inspector.workbench.dialogs import dialog_button


def show(session: Session) -> None:
    buttons = (
        history_buttons(session),
        dialog_button("Inputs", "inputs", "image", disabled=not session.model.inputs),
        dialog_button("Resize", "resize", "aspect_ratio", disabled=not session.model.inputs),
        dialog_button("Paste a log", "log", "content_paste_search"),
        dialog_button("Export", "export", "ios_share"),
        download_button(),
    )
    show_toolbar(session, dialog_button("Open", "open_model", "folder_open"), buttons)
