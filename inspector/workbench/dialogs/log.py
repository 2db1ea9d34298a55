"""Paste the runtime's log, and land on the node."""

from engine.explain.logs import locate
from inspector.markup.controls import bar, form, submit, text_area
from inspector.markup.tags import tag
from inspector.state.actions import value_action
from inspector.state.session import Session
from inspector.state.workspace import Workspace, workspace
from inspector.views.pane import show_pane
from inspector.workbench.dialogs import close

TITLE = "Paste a runtime log"
_MOST_CHARACTERS = 5_000_000


@value_action("locate-log")
def find_node(session: Session, fields: dict[str, str]) -> str | None:
    located = locate(session.debugger.sized, fields["log"][-_MOST_CHARACTERS:])
    if not located.nodes:
        return located.sentence
    session.select(located.nodes[0])
    for place, error in enumerate(session.errors):
        if error.node_index == session.selected:
            session.show_error(place)
    session.remark, session.tab, session.asked = located.sentence, "Diagnosis", None
    close(workspace())
    return None


def show(space: Workspace) -> None:
    label = "The lines round the error, from logcat, hilog, benchmark or Python"
    text = text_area(label, "", "log", rows=11, placeholder="[ERROR] ... InferShape failed, type: Reshape")
    show_pane(tag("div.stack", form(find_node(), text, bar(submit("Find the node")))), space.session, key="log-form")
