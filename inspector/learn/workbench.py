"""The way from the Learn page to the workbench."""

from inspector.markup.controls import button
from inspector.markup.tags import Act, Html
from inspector.state.session import Session
from inspector.state.workspace import workspace


def workbench_button(act: Act) -> Html:
    return button("Workbench", act, "to-workbench", symbol="open_in_new", title="Open this model in the workbench")


def _origin(session: Session) -> str:
    return f"learn:{session.identity} {session.revision}"


def _is_untouched(origin: str, session: Session) -> bool:
    debugger = session.debugger
    return origin == _origin(session) and not (debugger.can_redo or debugger.breakpoints or session.comparison)


def open_in_workbench(session: Session) -> None:
    """It opens as it is shown. An earlier copy that has been worked on stays in the list of open models."""
    space = workspace()
    space.sessions = {origin: kept for origin, kept in space.sessions.items() if not _is_untouched(origin, kept)}
    space.open(_origin(session), lambda: session)
    space.destination = "Workbench"
