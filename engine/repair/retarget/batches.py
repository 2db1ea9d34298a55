"""Verifies a new batch outright: each item has to give what it gives alone."""

from collections.abc import Collection, Sequence

import numpy as np

from engine.base.errors import ModelError
from engine.base.progress import stage
from engine.execution.effort import Effort
from engine.execution.running import run
from engine.inference.infer import check
from engine.ir.graph import Tensor
from engine.model.model import Model
from engine.sizing.baked.analysis import InputAxis, symbol_of
from engine.sizing.baked.findings import Factors, Findings, Point, evaluated

# Of one item. Four times this takes a few seconds.
_QUICK_MULTIPLY_ADDS = 5 * 10**9
_QUICK_CELLS = 2 * 10**8
_TOLERANCE = 1e-3  # of the largest value: a batch may be summed in another order


def is_quick(model: Model) -> bool:
    try:
        effort = Effort.planned(model, check(model))
    except ModelError:
        return False
    return effort.multiply_adds <= _QUICK_MULTIPLY_ADDS and effort.cells <= _QUICK_CELLS


def keeps_items_apart(
    alone: Model, doubled: Model, findings: Findings, axes: Sequence[InputAxis], point: Point
) -> bool | None:
    """`doubled` is at `point`, twice as long on the batch `axes`. None if the runs or the outputs cannot show it."""
    batch = {symbol_of(axis) for axis in axes}
    if any(_batch_place(findings.factors.get(index, ()), batch) is None for index in alone.output_indices):
        return None
    random = np.random.default_rng(0)
    shared = {tensor.index: _noise(tensor, random) for tensor in alone.inputs}
    items = [shared, shared | {index: _noise(alone.tensors[index], random) for index, _ in axes}]
    both = shared | {index: np.concatenate([item[index] for item in items], axis) for index, axis in axes}
    with stage("Testing the new batch", 2) as advance:
        try:
            expected = [run(alone, item) for item in items]
        except ModelError:
            return None
        advance(1)
        try:
            together = run(doubled, both)
        except ModelError:
            return False
    for index, output, *singles in zip(alone.output_indices, together, *expected):
        halves = _halves(output, findings.factors[index], batch, point)
        if halves is None or not all(map(_agree, halves, singles)):
            return False
    return True


def _noise(tensor: Tensor, random: np.random.Generator) -> np.ndarray:
    """0 and 1 are valid as tokens, positions and masks alike."""
    if tensor.dtype.kind == "f":
        return random.random(tensor.shape).astype(tensor.dtype)
    return random.integers(0, 100 if tensor.quantisation else 2, tensor.shape).astype(tensor.dtype)


def _batch_place(axes: Sequence[Factors], batch: Collection[str]) -> int | None:
    """Among the factors of all axes."""
    factors = [factor for axis in axes for factor in axis]
    places = [place for place, factor in enumerate(factors) if not factor.symbols.isdisjoint(batch)]
    return places[0] if len(places) == 1 and factors[places[0]].atom in batch else None


def _halves(
    output: np.ndarray, axes: Sequence[Factors], batch: Collection[str], point: Point
) -> list[np.ndarray] | None:
    shape = evaluated((factor for axis in axes for factor in axis), point)
    return np.split(output.reshape(shape), 2, _batch_place(axes, batch) or 0) if np.prod(shape) == output.size else None


def _agree(half: np.ndarray, single: np.ndarray) -> bool:
    a, b = (array.ravel().astype(np.float64) for array in (half, single))
    if single.dtype.kind != "f":  # a rounding can move a level, or the winner of a near tie
        return a.size == b.size and bool(np.count_nonzero(np.abs(a - b) > (single.itemsize == 1)) <= a.size // 1000)
    largest = np.abs(b[np.isfinite(b)]).max(initial=0)
    return a.size == b.size and np.allclose(a, b, 0, _TOLERANCE * largest, equal_nan=True)
