"""What clicks and edits do to the session."""

from collections.abc import Callable
from typing import Any

from engine.base.errors import UsageError
from inspector.state.places import io_box
from inspector.state.session import Session
from inspector.state.workspace import workspace


def attempt(session: Session, action: Callable[[], Any]) -> None:
    """A change that cannot be made becomes a notice, and costs nothing."""
    given, notices = session.debugger.given, workspace().notices
    try:
        session.change(action)
    except UsageError as error:
        notices.append(str(error))
    for index in given.keys() - session.debugger.given.keys():
        name = session.model.tensors[index].name
        notices.append(f"Your values do not fit this shape of {name}: generated ones are used until you give others.")


def act(session: Session, what: str, *numbers: int) -> None:
    """Carry out a tag's `act`. It may come from a pane that was drawn before the latest change."""
    model, debugger, number = session.model, session.debugger, numbers[0] if numbers else 0
    if what == "node" and 0 <= number < len(model.nodes):
        session.select(number)
    elif what == "input" and number in model.input_indices:
        session.select(io_box(number))
    elif what == "why":
        session.asked, session.tab = (number, numbers[1]) if len(numbers) == 2 else None, "Diagnosis"
    elif what == "error" and 0 <= number < len(session.errors):
        session.show_error(number)
    elif what == "fix" and (search := session.fixes) and 0 <= number < len(search.fixes):
        attempt(session, lambda: debugger.adopt(model.apply(search.fixes[number].edits)))
    elif what == "revert" and 0 <= number < len(model.edits):
        kept = model.edits[:number] + model.edits[number + 1 :]
        attempt(session, lambda: debugger.adopt(model.original.apply(kept)))
    elif what == "edits":
        session.tab = "Edits"
    elif what == "reset":
        attempt(session, debugger.reset)
