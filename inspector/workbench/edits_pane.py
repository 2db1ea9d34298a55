"""The model's list of edits."""

from pathlib import PurePath

from engine.files.edits.listing import edits_json, read_edits, repeat_edits
from inspector.markup.controls import bar, button, file_field
from inspector.markup.tags import Html, joined, node_link, table, tag
from inspector.state.actions import action, value_action
from inspector.state.session import Session
from inspector.state.transfers import Download, Upload
from inspector.wording import edit_words

_MOST_LISTED = 300


@action("revert", exact=True)
def revert(session: Session, place: int) -> None:
    model = session.model
    session.debugger.adopt(model.without(model.edits[place]))


@action("reset")
def reset(session: Session) -> None:
    session.debugger.reset()


def list_name(session: Session) -> str:
    return f"{PurePath(session.title).stem}-edits.json"


@action("download-edits")
def download_list(session: Session) -> Download:
    return Download.of(list_name(session), edits_json(session.model.edits))


@value_action("repeat-edits")
def repeat_list(session: Session, uploads: list[Upload]) -> None:
    file = uploads[0].read()
    session.debugger.adopt(repeat_edits(session.model, read_edits(file), file.name))


def edits_markup(session: Session) -> Html:
    model = session.model
    hidden = max(len(model.edits) - _MOST_LISTED, 0)
    rows = [
        (
            node_link(edit.name, edit.target if edit.on == "node" and model.nodes.get(edit.target) else None),
            tag("span.value", edit_words(edit)),
            tag("button.link", "revert", act=revert(place)),
        )
        for place, edit in enumerate(model.edits[hidden:], hidden)
    ]
    buttons = bar(
        button("Reset all", reset(), "reset"),
        button("Download the list", download_list(), "download-edits", symbol="download"),
        style="small",
    )
    listed = joined(
        hidden > 0 and tag("p.muted", f"{hidden:,} earlier ones, then:"), table("table.ruled.edits", (), rows)
    )
    return tag(
        "div.stack",
        session.remark and tag("div.note", session.remark),
        (tag("div", listed), buttons) if rows else tag("p.muted", "The model is as its file has it."),
        file_field("Repeat a saved list of edits", repeat_list(), "repeat-edits"),
    )
