"""The actions that the pages share."""

from typing import Any

from engine.base.errors import UsageError
from inspector.state.actions import action, value_action
from inspector.state.places import Edge, io_box
from inspector.state.session import Session
from inspector.state.transfers import Upload
from inspector.state.workspace import Workspace
from inspector.tensors import read_choice


@value_action("remember")
def remember(space: Workspace, value: Any, key: str) -> None:
    """For a control that only chooses what is shown. The page reads it back from `space.choices`."""
    space.choices[key] = value


@value_action("hold")
def hold(space: Workspace, uploads: list[Upload], key: str) -> None:
    """For a file field whose files a later action uses. They wait in `space.uploads`."""
    space.uploads[key] = uploads


@action("node")
def select_node(session: Session, node: int) -> None:
    session.select(session.model.node(node).index)


@action("input")
def select_input(session: Session, tensor: int) -> None:
    if tensor in session.model.input_indices:
        session.select(io_box(tensor))


@value_action("box")
def select_in_graph(session: Session, clicked: dict[str, Any]) -> None:
    """A box, or with a `tensor`, the edge that brings that tensor to the box. The background is the box None."""
    box = clicked["box"]
    session.select(session.model.node(box).index if box is not None and box >= 0 else box)
    session.edge = Edge(clicked["tensor"], box) if "tensor" in clicked else None
    explained = session.errors[session.error].node_index if session.errors else None
    if box is None or (session.tab == "Diagnosis" and box != explained):
        session.tab = "Details"


@action("select")
def select_box(session: Session, box: int) -> None:
    select_in_graph.handler(session, {"box": box})


@action("overview")
def show_overview(session: Session) -> None:
    session.select(None)
    session.tab = "Details"


@action("why")
def ask_why(session: Session, *tensor_and_axis: int) -> None:
    """Without a size to ask about, it goes back to the diagnosis."""
    session.asked = (tensor_and_axis[0], tensor_and_axis[1]) if tensor_and_axis else None
    session.tab = "Diagnosis"


@action("error")
def show_error(session: Session, place: int) -> None:
    if place < len(session.errors):
        session.show_error(place)


@action("fix", exact=True)
def apply_fix(session: Session, place: int) -> None:
    fixes = session.fix_search.result().fixes if session.fix_search.done else []
    if place >= len(fixes):
        raise UsageError("The fixes are being worked out again, so none was applied.")
    session.debugger.adopt(session.model.apply(fixes[place].edits))


@action("undo")
def undo(session: Session) -> None:
    session.debugger.undo()


@action("redo")
def redo(session: Session) -> None:
    session.debugger.redo()


@action("edits")
def show_edits(session: Session) -> None:
    session.tab = "Edits"


@value_action("tensor-view")
def choose_tensor_view(space: Workspace, chosen: dict[str, Any], key: str) -> None:
    space.choices.setdefault(key, {}).update([read_choice(chosen)])
