"""Choose a sample, an upload or a file that was named at launch."""

import secrets

import sample_models
from engine.base.errors import counted
from engine.execution.debugger import Debugger
from inspector.launch import launched_models
from inspector.markup.controls import file_field
from inspector.markup.tags import Html, joined, table, tag
from inspector.state.actions import action, value_action
from inspector.state.loading import load_upload
from inspector.state.session import Session
from inspector.state.transfers import Upload
from inspector.state.workspace import Workspace
from inspector.views.pane import show_pane
from inspector.workbench.dialogs import close

TITLE = "Open a model"


@value_action("open-upload")
def open_upload(space: Workspace, uploads: list[Upload]) -> None:
    upload = uploads[0]
    if space.open(f"upload:{secrets.token_hex(8)}", lambda: Session(upload.name, Debugger(load_upload(upload)))):
        close(space)


@action("open-sample")
def open_sample(space: Workspace, name: str) -> None:
    if name in sample_models.stories() and space.open_sample(name):
        close(space)


@action("open-launched")
def open_launched(space: Workspace, name: str) -> None:
    if space.open_launched(name):
        close(space)


@action("open-kept")
def open_kept(space: Workspace, origin: str) -> None:
    if origin in space.sessions and space.open(origin, lambda: space.sessions[origin]):
        close(space)


@action("discard-kept")
def discard(space: Workspace, origin: str) -> None:
    if origin != space.origin:
        space.sessions.pop(origin, None)


def _kept(origin: str, session: Session) -> tuple[Html | str, ...]:
    work = {
        counted(len(session.model.edits), "edit"): session.model.edits,
        "your inputs": session.debugger.given,
        counted(len(session.debugger.breakpoints), "breakpoint"): session.debugger.breakpoints,
        "a comparison": session.comparison,
    }
    return (
        tag("button.link", session.title, act=open_kept(origin)),
        ", ".join(words for words, present in work.items() if present),
        tag("button.link", "discard", act=discard(origin)),
    )


def show(space: Workspace) -> None:
    samples = {
        name: (tag("button.link", name, act=open_sample(name)), story)
        for name, story in sample_models.stories().items()
    }
    sections: dict[str, list[tuple[Html | str, ...]]] = {
        "With your work": [_kept(origin, kept) for origin, kept in space.sessions.items() if origin != space.origin],
        "Named at launch": [(tag("button.link", name, act=open_launched(name)),) for name in launched_models()],
        "Samples that work": [cells for name, cells in samples.items() if "broken" not in name],
        "Samples to repair": [cells for name, cells in samples.items() if "broken" in name],
    }
    listed = joined((tag("h3", heading), table("table.ruled", (), rows)) for heading, rows in sections.items() if rows)
    show_pane(file_field("A .ms file of your own", open_upload()), key="model-upload")
    show_pane(listed, key="catalogue", height="calc(100vh - 300px)")
