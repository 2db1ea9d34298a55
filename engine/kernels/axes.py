"""Rules about axes and how shapes line up."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from engine.base.errors import Violation, require
from engine.format.schema import DTYPES, OPAQUE
from engine.ir.graph import Shape
from engine.ir.spec import Spec


def axis_of(axis: int, x: Spec, added: int = 0) -> int:
    """`axis` counted from the front, in `x` with `added` new axes."""
    rank = x.rank + added
    if not -rank <= axis < rank:
        template = "{node} names axis {axis}, but with {shape} from {x} it must lie between {low} and {high}"
        raise Violation(
            "axis-range", template, {"axis": axis, "x": x, "shape": x.shape, "low": -rank, "high": rank - 1}
        )
    return axis + rank if axis < 0 else axis


def axes_of(axes: Iterable[int], x: Spec, added: int = 0) -> tuple[int, ...]:
    axes = tuple(axes)
    found = tuple(axis_of(axis, x, added) for axis in axes)
    require(len(set(found)) == len(found), "repeated-axis", "{node} names an axis twice in {axes}", axes=axes)
    return found


def same_rank(first: Spec, other: Spec) -> None:
    if first.rank != other.rank:
        template = "{node} needs inputs with equally many axes: {shape} from {first}, {other_shape} from {other}"
        facts = {"first": first, "shape": first.shape, "other": other, "other_shape": other.shape}
        raise Violation("same-rank", template, facts)


def same_shapes(specs: Sequence[Spec], why: str, but: Collection[int] = ()) -> None:
    """Require equal sizes on all axes `but` some. `why` follows the node's name in the message: "joins along C"."""
    first = specs[0]
    for other in specs[1:]:
        same_rank(first, other)
        for axis, (size, other_size) in enumerate(zip(first.shape, other.shape)):
            if size != other_size and axis not in but:
                template = "{node} {why}, so {sizes} must agree: {size} from {first}, {other_size} from {other}"
                facts = {"size": size, "first": first, "other_size": other_size, "other": other}
                raise Violation("same-shape", template, {"why": why, "sizes": first.sizes_along(axis), **facts})


def broadcast_shapes(specs: Sequence[Spec]) -> Shape:
    """Line the shapes up on the right; a size of 1 stretches to fit."""
    widest = max(specs, key=lambda spec: len(spec.shape))
    sizes = list(widest.shape)
    sources = [widest] * len(widest.shape)
    for spec in specs:
        for axis, size in enumerate(spec.shape, len(sizes) - len(spec.shape)):
            if size == sizes[axis] or size == 1:
                continue
            if sizes[axis] != 1:
                template = "{node} needs {sizes} that agree or are 1: {size} from {first}, {other_size} from {other}"
                facts = {"size": sizes[axis], "first": sources[axis], "other_size": size, "other": spec}
                raise Violation("broadcast", template, {"sizes": widest.sizes_along(axis), **facts})
            sizes[axis] = size
            sources[axis] = spec
    return tuple(sizes)


def dtype_numbered(number: int) -> np.dtype:
    dtype = DTYPES.get(number, OPAQUE)
    require(
        dtype != OPAQUE, "unknown-type", "{node} names data type {number}, which is no type of number", number=number
    )
    return dtype
