"""The graph of a session's model, with its shapes and the state of each node."""

from collections.abc import Mapping

from engine.compare.compare import Comparison
from engine.inference.report import Report
from engine.model.edits import SetValue
from engine.model.model import Model
from inspector.graph import Drawing, Heat, Mark, Trail, show_graph
from inspector.state.places import io_box
from inspector.state.session import Session
from inspector.views.actions import select_in_graph
from inspector.views.topology import drawing_of
from inspector.wording import sizes

_STATUS_MARKS: dict[str, Mark] = {
    "wrong": "failed",
    "blocked": "blocked",
    "deferred": "deferred",
    "unverified": "unverified",
}


def _from_check(report: Report) -> tuple[dict[int, str], dict[Mark, list[int]]]:
    """The edges' labels by tensor, and the nodes that bear each mark."""
    words = {dims: sizes(dims) for dims in {spec.dims for spec in report.specs if spec}}
    labels = {
        index: f"{words[spec.dims]} ?" if spec.trust == "unverified" else words[spec.dims]
        for index, spec in enumerate(report.specs)
        if spec and spec.trust != "blocked" and not (spec.constant and spec.tensor == index) and spec.dtype != object
    }
    marks = {
        mark: [index for index, resolved in report.nodes.items() if resolved.status == status]
        for status, mark in _STATUS_MARKS.items()
    }
    marks["warning"] = [found.node_index for found in report.warnings if found.node_index is not None]
    return labels, marks


def _drawing(session: Session) -> Drawing:
    """It is laid out again only after surgery, or after an edit that may have made a computed parameter a constant."""
    model = session.model
    key = tuple(edit for edit in model.edits if not isinstance(edit, SetValue) or edit.before is None)
    if key not in session.drawings:
        session.drawings[key] = drawing_of(model if key else model.original)
    return session.drawings[key]


def _edited(model: Model) -> list[int]:
    """The boxes of edited and new nodes, of resized inputs, and of new inputs and outputs."""
    if not model.edits:
        return []
    original, resized = model.original, {edit.target for edit in model.edits if edit.on == "input"}
    nodes = {edit.target for edit in model.edits if edit.on == "node"} & model.nodes.indices
    inputs = (index for index in model.input_indices if index in resized or index not in original.input_indices)
    outputs = (index for index in model.output_indices if index not in original.output_indices)
    return [*nodes, *map(io_box, inputs), *(io_box(index, output=True) for index in outputs)]


def error_heat(comparison: Comparison) -> Heat:
    """Each node's own error as a share of what would pass, so that layers of any scale can be compared."""
    values = {}
    for node, row in comparison.by_node.items():
        is_blamed = row.status == "diverges" or row is comparison.first_divergence
        values[node] = 1.0 if is_blamed else min((row.own or row.total).share, 1.0) / 2
    return Heat(values, "own error", "none", "diverges", ends=(0.0, 1.0))


def show_model_graph(
    session: Session,
    key: str,
    height: str,
    trail: Trail | None = None,
    heat: Heat | None = None,
    relabelled: Mapping[int, str] | None = None,
) -> None:
    """`relabelled` has other words for the edges' shapes, by tensor."""
    debugger = session.debugger
    labels, marks = session.cached("graph", lambda: _from_check(session.report), session.report)
    if relabelled:
        labels = {index: relabelled.get(index, label) for index, label in labels.items()}
    moving: dict[Mark, list[int]] = {
        "failed": [*marks["failed"], *(found.node_index for found in session.failure if found.node_index is not None)],
        "edited": _edited(session.model),
        "executed": list({step.visit.node.index for step in debugger.done}),
        "breakpoint": list(debugger.breakpoints & session.model.nodes.indices),
        "current": [debugger.last.visit.node.index] if debugger.last else [],
    }
    show_graph(
        _drawing(session), session, select_in_graph(), key=key, labels=labels, marks=marks | moving,
        selected=session.selected, edge=session.edge, trail=trail, heat=heat, height=height,
    )  # fmt: skip
