"""Rules for choosing cells by position, and for parameters that have an entry per axis."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.base.dim import ceil_div
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute

Window = Sequence[tuple[int, int]]  # start and size, on each axis


def require_entries(parameter: str, value: Sequence[Any], length: int, why: str) -> None:
    """`why` says what the entries stand for: "one per axis"."""
    template = "{node} needs {length} value(s) in {parameter}, {why}, but has {count}: {value}"
    facts = {"parameter": parameter, "length": length, "why": why, "count": len(value), "value": value}
    require(len(value) == length, "parameter-length", template, **facts)


def replaced(shape: Shape, axis: int, *sizes: int) -> Shape:
    """`shape` with `sizes` in the place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def spread(axes: Iterable[int], values: Iterable[int], others: Iterable[int]) -> Shape:
    """An entry for every axis: `values` on `axes`, and `others` on the rest."""
    given = dict(zip(axes, values))
    return tuple(given.get(axis, other) for axis, other in enumerate(others))


def pairs(flat: Sequence[int]) -> list[tuple[int, int]]:
    return list(zip(flat[::2], flat[1::2]))


def require_inside(window: Window, x: Spec, rule: str, word: str) -> None:
    """`word` is what the operator calls a start: "offset"."""
    for axis, ((start, size), limit) in enumerate(zip(window, x.shape)):
        facts = {"along": x.axis_name(axis), "start": start}
        require(start >= 0, rule, "{node} starts at {start} along {along}, before the first cell", **facts)
        template = "{node} runs past the end of {along}: {word} {start} + size {size} = {end}, but {x} has only {limit}"
        require(
            start + size <= limit, rule, template, word=word, size=size, end=start + size, x=x, limit=limit, **facts
        )


def cut(x: np.ndarray, window: Window) -> np.ndarray:
    return np.asarray(x[tuple(slice(start, start + size) for start, size in window)])


class _Range(NamedTuple):
    """The positions that a slice picks on one axis."""

    start: int
    step: int
    length: int


def _bit(mask: int, entry: int) -> int:
    return mask >> entry & 1


class Strided(Operator):
    """TensorFlow's encoding of a Python index. After `select`, it is `x[self.index()].reshape(sliced_shape)`."""

    begin_mask: int = attribute("Bit i set: entry i ignores its begin, as in x[:3].", "mask")
    end_mask: int = attribute("Bit i set: entry i ignores its end, as in x[3:].", "mask")
    ellipsis_mask: int = attribute("Bit i set: entry i is `...`, all the axes that the others leave over.", "mask")
    new_axis_mask: int = attribute("Bit i set: entry i adds an axis of size 1, as in x[None].", "mask")
    shrink_axis_mask: int = attribute("Bit i set: entry i picks one position and drops the axis, as in x[3].", "mask")

    def select(self, x: Spec, begin: Shape, end: Shape, strides: Shape) -> None:
        """Populate `starts`, `steps` and `counts` for each axis of `x`, and `sliced_shape`."""
        require_entries("end", end, len(begin), "one for each begin")
        require_entries("strides", strides, len(begin), "one for each begin")
        ranges = []
        shape = []
        for entry, axis in self.entries(x, len(begin)):
            if axis is None:
                shape.append(1)
            elif entry is not None and _bit(self.shrink_axis_mask, entry):
                index = 0 if _bit(self.begin_mask, entry) else begin[entry]
                ranges.append(_Range(_position(index, x, axis), 1, 1))
            else:
                size = x.shape[axis]
                ranges.append(_Range(0, 1, size) if entry is None else self._range(entry, size, begin, end, strides))
                shape.append(ranges[-1].length)
        self.starts = tuple(picked.start for picked in ranges)
        self.steps = tuple(picked.step for picked in ranges)
        self.counts = tuple(picked.length for picked in ranges)
        self.sliced_shape = tuple(shape)

    def entries(self, x: Spec, count: int) -> Iterator[tuple[int | None, int | None]]:
        """Pair entries with axes of `x`. An axis that stays whole has the entry None, a new one the axis None."""
        dots = [entry for entry in range(count) if _bit(self.ellipsis_mask, entry)]
        template = "{node} has ellipsis_mask {mask}, which marks entries {entries}: only one can be an ellipsis"
        require(len(dots) <= 1, "slice-ellipsis", template, mask=self.ellipsis_mask, entries=dots)
        used = sum(not _bit(self.ellipsis_mask | self.new_axis_mask, entry) for entry in range(count))
        template = "{node} slices {count} axes, but {x} has only {rank}: {shape}"
        require(used <= x.rank, "parameter-length", template, count=used, x=x, rank=x.rank, shape=x.shape)
        axes = iter(range(x.rank))
        for entry in range(count):
            if entry in dots:
                yield from ((None, next(axes)) for _ in range(x.rank - used))
            else:
                yield entry, None if _bit(self.new_axis_mask, entry) else next(axes)
        yield from ((None, axis) for axis in axes)

    def _range(self, entry: int, size: int, begin: Shape, end: Shape, strides: Shape) -> _Range:
        step = strides[entry]
        require(step, "slice-stride", "{node} has a 0 in its strides {strides}, so it never moves on", strides=strides)
        first, beyond = (0, size) if step > 0 else (size - 1, -1)
        low, high = (first, beyond) if step > 0 else (beyond, first)
        start, stop = (min(max(at + size if at < 0 else at, low), high) for at in (begin[entry], end[entry]))
        start = first if _bit(self.begin_mask, entry) else start
        stop = beyond if _bit(self.end_mask, entry) else stop
        length = stop - start if step > 0 else start - stop
        count = length if step == 1 else ceil_div(length, step if step > 0 else -step)
        return _Range(start, step, max(count, 0))

    def index(self) -> tuple[Any, ...]:
        """A slice for each axis of the tensor given to `select`."""
        slices = []
        for start, step, count in zip(self.starts, self.steps, self.counts):
            stop = start + step * count
            slices.append(slice(start, stop if stop >= 0 else None, step) if count else slice(0))
        return (*slices, ...)


def _position(index: int, x: Spec, axis: int) -> int:
    size = x.shape[axis]
    template = "{node} picks position {index} along {along}, but {x} has only {size}"
    require(-size <= index < size, "index-range", template, index=index, along=x.axis_name(axis), x=x, size=size)
    return index + size if index < 0 else index
