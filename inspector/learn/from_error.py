"""The way from an error in the workbench to the Learn page."""

from engine.base.errors import Diagnostic, UsageError
from engine.ops import OPERATORS
from inspector.markup.tags import Html, tag
from inspector.state.actions import action
from inspector.state.session import Session
from inspector.state.workspace import workspace

_REMARKS = {
    "same": "This is the error at {node} of {title}, with its own numbers.",
    "shrunk": "This is the error at {node} of {title}. The conflicting sizes are its own, and the others are smaller.",
    "other": "This is the idea behind the error at {node} of {title}, shown with other numbers.",
}


@action("learn-error", exact=True)
def open_lesson(session: Session, place: int) -> None:
    # Imported here, so that the workbench opens without the Learn page's code.
    from engine.teaching.for_error import lesson_for
    from inspector.learn.state import LearnState

    error = next(iter(session.errors[place:]), None)
    shown = error and lesson_for(session.debugger.sized, error)
    if error is None or shown is None:
        raise UsageError("There is no lesson on that error.")
    state = workspace().state(LearnState)
    state.open(shown.setup, stage=shown.stage)
    state.remark = _REMARKS[shown.numbers].format(node=error.node, title=session.title)
    workspace().destination = "Learn"


def lesson_link(session: Session, error: Diagnostic) -> Html | None:
    node = None if error.node_index is None else session.model.nodes.get(error.node_index)
    if node is None or node.kind not in OPERATORS:
        return None
    act = open_lesson(session.errors.index(error))
    return tag("p", tag("button.link", "See this error in a lesson →", act=act, key="to-lesson"))
