"""What was refused or has gone wrong, above whatever else is on the page."""

from engine.base.errors import counted
from inspector.markup.controls import button
from inspector.markup.tags import Html, joined, tag
from inspector.state.actions import action
from inspector.state.session import Session
from inspector.state.workspace import Workspace, workspace
from inspector.views.pane import show_pane


@action("dismiss")
def dismiss(space: Workspace, notice: str) -> None:
    space.notices.pop(notice, None)


@action("reload")
def reload(session: Session) -> None:
    workspace().reload()


def show_notices(space: Workspace, session: Session | None = None) -> None:
    """An open dialog shows the notices itself, since it covers the page."""
    stale = session and session.stale and _changed_on_disk(session)
    show_pane(joined(stale, not (session and space.dialog) and listed(space)), session, key="notices")


def listed(space: Workspace) -> Html:
    return joined(
        tag(
            "div.notice",
            tag("span", notice),
            button("", dismiss(notice), symbol="close", style="plain", title="Dismiss"),
            role="alert",
        )
        for notice in space.notices
    )


def _changed_on_disk(session: Session) -> Html:
    edits = len(session.model.edits)
    label = f"Reload and reapply {counted(edits, 'edit')}" if edits else "Reload"
    words = tag("span", f"{session.title} has changed on disk. What is shown is the old model.")
    return tag("div.notice.warning", words, button(label, reload(), "reload", style="primary"), role="alert")
