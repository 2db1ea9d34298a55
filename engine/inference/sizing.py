"""Sensible sizes for the axes that a file leaves dynamic."""

from collections.abc import Mapping
from itertools import product
from typing import TypeVar

from engine.inference.infer import check
from engine.ir.graph import Graph, Shape, Tensor

AnyGraph = TypeVar("AnyGraph", bound=Graph)

_PICTURE_SIDES = (224, 256, 128, 64, 32, 28, 320, 416, 512, 299, 96, 48)
_LENGTHS = (16, 32, 8, 64, 128, 4, 1, 256, 512, 2, 3, 12)


def assumed_shapes(model: Graph) -> dict[int, Shape]:
    """The sizes of `at_assumed_sizes`, per dynamic input."""
    return {
        new.index: new.shape or () for old, new in zip(model.inputs, at_assumed_sizes(model).inputs) if new is not old
    }


def at_assumed_sizes(model: AnyGraph) -> AnyGraph:
    """With dynamic inputs at the first sizes at which the shapes pass: those given to other inputs, or usual ones.

    If none pass, the inputs still agree with each other, so that the error is that of the size that was given.
    It is the very model that was tried, so checking it again costs nothing.
    """
    dynamic = [tensor for tensor in model.inputs if min(tensor.shape or (0,)) < 0]
    if not dynamic:
        return model
    # They follow on every axis, on the batch alone, or not at all.
    ranks = {len(tensor.shape or ()) for tensor in dynamic}
    leads = [{rank: _given(model, rank, axes) for rank in ranks} for axes in (slice(None), slice(1), slice(0))]
    tries: list[dict[int, Shape]] = []
    for lead, (side, length) in product(leads, zip(_PICTURE_SIDES, _LENGTHS)):
        shapes = {t.index: _filled(t, lead[len(t.shape or ())], side, length) for t in dynamic}
        if shapes not in tries and not check(sized := model.assume(shapes)).errors:
            return sized
        tries.append(shapes)
    return model.assume(tries[0])


def _given(model: Graph, rank: int, axes: slice) -> dict[int, int]:
    """The sizes that other inputs were given on these axes. One of the same rank has the last word."""
    found: dict[int, int] = {}
    for other in sorted(model.inputs, key=lambda other: len(other.shape or ()) == rank):
        sizes = list(enumerate(zip(model.original.tensors[other.index].shape or (), other.shape or ())))
        found |= {axis: size for axis, (stored, size) in sizes[axes] if stored != size >= 0}
    return found


def _filled(tensor: Tensor, given: Mapping[int, int], side: int, length: int) -> Shape:
    shape = tensor.shape or ()
    usual = [length] if len(shape) == 1 else [1, *[length] * (len(shape) - 1)]
    if len(shape) == 4:
        usual = [1, 3, side, side] if tensor.format == "NCHW" else [1, side, side, 3]
    return tuple(given.get(axis, usual[axis]) if size < 0 else size for axis, size in enumerate(shape))
