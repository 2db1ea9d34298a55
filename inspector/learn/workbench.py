"""The way from the Learn page to the workbench."""

from inspector.markup.controls import button
from inspector.markup.tags import Act, Html
from inspector.state.session import Session
from inspector.state.workspace import workspace


def workbench_button(act: Act) -> Html:
    return button("Workbench", act, "to-workbench", symbol="open_in_new", title="Open this model in the workbench")


def open_in_workbench(name: str, session: Session) -> None:
    """A model that was taken there under the same name before comes back with the work done on it."""
    workspace().open(f"learn:{name}", lambda: session)
    workspace().destination = "Workbench"
