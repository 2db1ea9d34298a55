"""Undo, redo and download, which the pages share."""

from functools import partial

from engine.base.errors import counted, some_of
from engine.inference.report import grouped
from engine.saving.save import external_files, write_model
from inspector.findings import size_verdict, warnings_once_saved
from inspector.markup.controls import button
from inspector.markup.tags import Act, Html, joined
from inspector.state.actions import action
from inspector.state.session import Session
from inspector.state.transfers import Download
from inspector.views.actions import redo, undo


@action("download-model")
def download_model(session: Session) -> Download:
    model = session.model
    external = sorted(source.name for source in external_files(model))
    remarks = []
    if external:
        remarks.append(f"{session.file_name} does not hold all the weights: keep it beside {some_of(external)}.")
    if verdict := size_verdict(session.report):
        remarks.append(f"{session.file_name} is {verdict}.")
    if more := warnings_once_saved(model, session.runtime):
        warnings = counted(len(grouped(more)), "more warning")
        remarks.append(f"With its sizes fixed, {session.file_name} has {warnings}: open it to see them.")
    return Download(session.file_name, partial(write_model, model), " ".join(remarks))


def _history_button(name: str, act: Act, letter: str, possible: bool) -> Html:
    title = f"{name.title()} (Ctrl+{letter})"
    return button("", act, name, symbol=name, title=title, shortcut=f"Mod+{letter}", disabled=not possible)


def history_buttons(session: Session) -> Html:
    return joined(
        _history_button("undo", undo(), "Z", session.debugger.can_undo),
        _history_button("redo", redo(), "Y", session.debugger.can_redo),
    )


def download_button() -> Html:
    return button("Download .ms", download_model(), "download", symbol="download")
