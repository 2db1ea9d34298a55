"""The shapes that the file stores, which show what the graph was meant to do."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.inference.report import Report
from engine.ir.graph import Shape
from engine.model.edits import Resize
from engine.model.model import Model
from engine.sizing.baked.resized import shapes_made_for


class Departure(NamedTuple):
    """A result whose inferred shape is not the stored one."""

    node: int
    name: str
    tensor: int
    stored: Shape
    inferred: Shape


def stored_shape(model: Model, tensor: int) -> Shape | None:
    """None unless every size is stored."""
    tensors = model.original.tensors
    shape = tensors[tensor].shape if tensor < len(tensors) else None
    return shape if shape and min(shape) >= 0 else None


def exported_shapes(model: Model) -> dict[int, Shape]:
    """The shape of each input before it was resized or assumed, with -1 on dynamic axes; empty if it had none."""
    before = {edit.target: edit.before for edit in reversed(model.edits) if isinstance(edit, Resize)}
    before |= shapes_made_for(model) if model.size_note else {}
    return {x.index: before.get(x.index, model.declared.get(x.index, x.shape)) or () for x in model.inputs}


def at_stored_size(model: Model) -> bool:
    """At any other input size, the stored shapes say nothing about the parameters."""
    return all(stored_shape(model, tensor.index) in (None, tensor.shape) for tensor in model.inputs)


def saved_with_error(model: Model, report: Report) -> bool:
    """Whether the stored shapes agree up to the error and end there. The file's input sizes may then be wrong too."""
    stored = [node.status for node in report.nodes.values() if any(stored_shape(model, t) for t in node.node.outputs)]
    reached = any(node.status == "fine" for node in report.nodes.values())
    if {"wrong", "blocked"} & set(stored) or (reached and not stored):
        return False
    return not any(departures(model, report))


def departures(model: Model, report: Report) -> Iterator[Departure]:
    """In running order."""
    for resolved in report.nodes.values():
        for tensor, spec in zip(resolved.node.outputs, resolved.outputs):
            stored = stored_shape(model, tensor)
            if stored and spec.dims is not None and spec.dims != stored:
                yield Departure(resolved.node.index, resolved.node.name, tensor, stored, spec.dims)
