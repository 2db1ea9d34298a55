"""The shapes and parameters of a broken rule, lined up with the offending numbers marked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from engine.explain.derive import Deriver
from engine.explain.tracing import Quantity, size
from engine.inference.stages import Resolved
from engine.ir.spec import Spec
from engine.model.parameters import Parameter, flat

MOST_ROWS = 6


class ShapeRow(NamedTuple):
    """A shape or a parameter, to be drawn under the others."""

    label: str
    node: int | None  # that makes the tensor or has the parameter; None for an input or a constant
    tensor: int | None  # None for a parameter
    sizes: tuple[Any, ...]
    axis_names: tuple[str, ...]  # one per size; empty strings where they have no names
    offset: int  # blank columns before the first size
    marked: tuple[int, ...]  # places in `sizes`
    field: str | None = None  # the parameter's name


def rows_of(
    derive: Deriver, resolved: Resolved, named: Sequence[Spec], marks: set[Quantity], listed: Sequence[Quantity]
) -> list[ShapeRow]:
    """`named` has the tensors in the message, `marks` the offending numbers, and `listed` others to show."""
    model = derive.model
    node = resolved.node
    quantities = sorted({*marks, *listed}, key=str)
    involved = {spec.tensor for spec in named} | {quantity.owner for quantity in quantities if quantity.kind == "size"}
    specs = {spec.tensor: spec for spec in resolved.inputs if spec.dims is not None}
    data = {spec.tensor for spec in resolved.op.inputs} if resolved.op else specs
    rows = []
    parameters: list[tuple[ShapeRow, Parameter]] = []
    for spec in [spec for tensor, spec in specs.items() if tensor in (involved or data)][:MOST_ROWS]:
        marked = tuple(axis for axis in range(spec.rank) if size(spec.tensor, axis) in marks)
        names = tuple(spec.letters or [""] * spec.rank)
        rows.append(ShapeRow(spec.origin, model.producers.get(spec.tensor), spec.tensor, spec.shape, names, 0, marked))
    for parameter in model.knobs(node.index).values():
        computed = parameter.home == "computed" and resolved.inputs  # a node that cannot read an input has none
        held = resolved.inputs[parameter.position] if computed and parameter.position is not None else None
        own = [s for s in quantities if s.field == parameter.name or (held and s[:2] == ("cell", held.tensor))]
        values = tuple(held.known().ravel().tolist()) if own and held else flat(parameter.value) if own else ()
        if values:
            places = {quantity.place or 0 for quantity in own if quantity in marks}
            whole = ShapeRow(
                f"{node.name}.{parameter.name}", node.index, None, values, ("",) * len(values), 0, (), parameter.name
            )
            parameters += [(row, parameter) for row in _split(whole, parameter, places)]
    rows = _lined_up(rows)
    placed = [_under(rows[0], row, parameter) if rows else None for row, parameter in parameters]
    if None in placed:  # a parameter has no entry per axis, so axis names above it would mislead
        rows = [row._replace(axis_names=("",) * len(row.sizes)) for row in rows]
    return [*rows, *(under or row for under, (row, _) in zip(placed, parameters))]


def _split(row: ShapeRow, parameter: Parameter, marked: set[int]) -> list[ShapeRow]:
    """A parameter with two entries per axis takes two rows."""
    if parameter.role not in ("sides", "per-axis-sides") or len(row.sizes) % 2:
        return [row._replace(marked=tuple(sorted(marked)))]
    return [
        row._replace(
            label=f"{row.label} {side}",
            sizes=row.sizes[first::2],
            axis_names=row.axis_names[first::2],
            marked=tuple(sorted(at // 2 for at in marked if at % 2 == first)),
        )
        for first, side in enumerate(("before", "after"))
    ]


def _under(shape: ShapeRow, row: ShapeRow, parameter: Parameter) -> ShapeRow | None:
    """A parameter under the axes that its entries stand for, if that can be told."""
    count = len(row.sizes)
    rank = len(shape.sizes)
    if parameter.role in ("spatial", "sides") and count == 2 and rank == 4:
        first = 1  # windows slide over NHWC
    elif len(shape.marked) == len(row.marked) == 1 and parameter.role != "shape":
        first = shape.marked[0] - row.marked[0]
    else:
        first = 0 if count == rank else -1
    if not 0 <= first <= rank - count:
        return None
    return row._replace(offset=shape.offset + first, axis_names=shape.axis_names[first : first + count])


def _lined_up(rows: Sequence[ShapeRow]) -> list[ShapeRow]:
    """With the marks in one column if each row has one, and otherwise aligned on the right, as in broadcasting."""
    pivots = [row.marked[0] if all(len(r.marked) == 1 for r in rows) else len(row.sizes) for row in rows]
    return [row._replace(offset=max(pivots) - pivot) for row, pivot in zip(rows, pivots)]
