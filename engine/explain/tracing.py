"""Infers one node again on Dims, so that each size of its result records the quantities behind it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, Literal, NamedTuple

from engine.base.dim import Dim
from engine.base.errors import Violation
from engine.inference.stages import Resolved
from engine.ir.graph import Node, Shape
from engine.ir.spec import Spec
from engine.opdef.operator import Operator


class Quantity(NamedTuple):
    """A number that a shape can depend on. Make one with `size`, `cell` or `parameter_entry`."""

    kind: Literal["size", "cell", "parameter"]
    owner: int  # a tensor, or the node of a parameter
    place: int | None  # the axis, or the position in the flattened values; None for a parameter that is one number
    field: str = ""


def size(tensor: int, axis: int) -> Quantity:
    return Quantity("size", tensor, axis)


def cell(tensor: int, place: int) -> Quantity:
    """One value of a small tensor, such as a computed shape."""
    return Quantity("cell", tensor, place)


def parameter_entry(node: int, field: str, place: int | None) -> Quantity:
    return Quantity("parameter", node, place, field)


def all_inputs(op: Operator) -> list[Spec]:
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
    """The node's output shapes, or the rule that it breaks, in Dims whose leaves are quantities."""
    assert resolved.op
    specs = [
        spec._replace(dims=spec.dims and tuple(Dim(n, origin=size(spec.tensor, a)) for a, n in enumerate(spec.dims)))
        for spec in all_inputs(resolved.op)
    ]
    op = type(resolved.op)(resolved.node, specs)
    for name in op.parameters.keys() & vars(op).keys():
        value = getattr(op, name)
        operand = op.operands.get(name)
        attribute = op.attribute_fields[name]
        places = count() if isinstance(value, tuple) else iter([None])
        field = attribute.name if attribute and operand is None else name
        if operand is None or operand.constant:
            quantities = (parameter_entry(op.node.index, field, place) for place in places)
        else:
            quantities = (cell(operand.tensor, place or 0) for place in places)
        setattr(op, name, _labelled(value, quantities))
    try:
        return op.shapes()
    except Violation as violation:
        return violation


def _labelled(value: Any, quantities: Iterator[Quantity]) -> Any:
    if isinstance(value, tuple):
        return tuple(_labelled(entry, quantities) for entry in value)
    quantity = next(quantities, None)
    return Dim(value, origin=quantity) if type(value) is int else value
