"""Takes one node through populate and infer again, on numbers that say where they are from."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from engine.base.dim import Dim
from engine.base.errors import Violation
from engine.inference.stages import Resolved
from engine.ir.graph import Node, Shape
from engine.ir.spec import Spec
from engine.opdef.operator import Operator


class Source(NamedTuple):
    """A number that a shape can depend on. Make one with `size`, `cell` or `setting`."""

    kind: str
    owner: int  # a tensor, or the node of a setting
    place: int | None  # the axis, or the position in the flattened values; None for a setting that is one number
    field: str = ""


def size(tensor: int, axis: int) -> Source:
    return Source("size", tensor, axis)


def cell(tensor: int, place: int) -> Source:
    """One value of a small tensor, such as a computed shape."""
    return Source("cell", tensor, place)


def setting(node: int, field: str, place: int | None) -> Source:
    return Source("setting", node, place, field)


def seen_by(op: Operator) -> list[Spec]:
    """All the node's inputs, in the dtypes that its operator works in."""
    specs = dict(zip(op.positions, op.inputs))
    specs |= {position: op.operands[name] for name, position in op.operand_positions(len(op.node.inputs)).items()}
    return [specs[position] for position in sorted(specs)]


def shapes_with(op: Operator, node: Node, specs: Sequence[Spec]) -> list[Shape | None] | None:
    """What the same operator makes of another node or other inputs; None if that breaks a rule."""
    with suppress(Violation):
        return type(op)(node, specs).shapes()
    return None


def traced(resolved: Resolved) -> list[Shape | None] | Violation:
    """The node's output shapes, or the rule that it breaks, in Dims whose leaves are Sources."""
    assert resolved.op
    specs = [
        spec._replace(dims=spec.dims and tuple(Dim(n, origin=size(spec.tensor, a)) for a, n in enumerate(spec.dims)))
        for spec in seen_by(resolved.op)
    ]
    op = type(resolved.op)(resolved.node, specs)
    for name in op.fields.keys() & vars(op).keys():
        value, operand, slot = getattr(op, name), op.operands.get(name), op.attribute_slots[name]
        places = count() if isinstance(value, tuple) else iter([None])
        field = slot.name if slot and operand is None else name
        if operand is None or operand.constant:
            sources = (setting(op.node.index, field, place) for place in places)
        else:
            sources = (cell(operand.tensor, place or 0) for place in places)
        setattr(op, name, _labelled(value, sources))
    try:
        return op.shapes()
    except Violation as violation:
        return violation


def _labelled(value: Any, sources: Iterator[Source]) -> Any:
    if isinstance(value, tuple):
        return tuple(_labelled(entry, sources) for entry in value)
    source = next(sources, None)
    return Dim(value, origin=source) if type(value) is int else value
