"""Which input cells an output cell depends on, and which output cells an input cell feeds.

Operators that only move cells are run on tensors of cell numbers. The others give `links` from axis to axis.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.base.errors import UsageError, counted
from engine.ir.graph import Shape
from engine.opdef.links import Links
from engine.opdef.operator import Operator

_MOST_SPELLED = 40  # cells per input


class Origins(NamedTuple):
    masks: list[np.ndarray]  # one per input of the node
    padded: np.ndarray | None  # the first data input's mask including its padding, if it has any
    exact: bool  # False if a whole input is marked because nothing finer is known
    sentence: str


def numeral(value: float) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def subscript(name: str, cell: Sequence[int]) -> str:
    return f"{name}[{','.join(map(str, cell))}]" if len(cell) else name


def _outer(shape: Shape, lines: Sequence[tuple[int, np.ndarray]]) -> np.ndarray:
    """The cells whose position on each listed axis is marked."""
    marks = [np.ones(size, bool) for size in shape]
    for axis, line in lines:
        marks[axis] &= line
    mask = np.zeros(shape, bool)
    mask[np.ix_(*marks)] = True
    return mask


class Provenance:
    """For one populated operator and the values that it was given."""

    def __init__(
        self, op: Operator, shapes: Sequence[Shape], data: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
    ) -> None:
        self._op = op
        self._shapes = shapes
        self._data = data
        self._outputs = outputs
        self._names = [op.signature.name(place) for place in range(len(data))]
        sizes = [array.size if name in op.moves else 0 for name, array in zip(self._names, data)]
        self._first_numbers = np.cumsum([0, *sizes]).tolist()

    @property
    def moved_cells(self) -> int:
        return self._first_numbers[-1]

    def numbering(self, place: int) -> np.ndarray | None:
        """A number for each cell of a moved data input, unique across all such inputs."""
        if self._names[place] not in self._op.moves:
            return None
        dtype = np.int32 if self.moved_cells < 2**30 else np.int64
        return np.arange(*self._first_numbers[place : place + 2], dtype=dtype).reshape(self._data[place].shape)

    @cached_property
    def arrivals(self) -> list[np.ndarray]:
        """Per output of a moving operator, the number of the cell that lands in each place; -1 for padding."""

        def moved(shift: int) -> list[np.ndarray]:
            numbered = [self.numbering(place) for place in range(len(self._data))]
            results = self._op.compute(*(x if n is None else n + shift for x, n in zip(self._data, numbered)))
            return [np.asarray(result) for result in (results if isinstance(results, tuple | list) else [results])]

        if not self._op.moves:
            return []
        # Padding can look like a cell number, but it stays the same when all the numbers are shifted by 1.
        with np.errstate(all="ignore"):
            return [np.where(b == a + 1, a, -1).astype(np.int64) for a, b in zip(moved(0), moved(1))]

    @cached_property
    def _links(self) -> list[Links | None]:
        links = list(self._op.links(*self._data) or ())
        return (links + [None] * len(self._data))[: len(self._data)]

    def behind(self, cell: Sequence[int], output: int = 0) -> Origins:
        op = self._op
        cell = _inside(cell, self._outputs[output].shape)
        masks = [np.zeros(shape, bool) for shape in self._shapes]  # operands stay unmarked: they give no values
        padded = None
        whole = []
        copied = None
        linked = self._outputs[output].shape == self._outputs[0].shape
        for place, (position, name) in enumerate(zip(op.positions, self._names)):
            shape = self._shapes[position]
            links = self._links[place]
            if name in op.moves:
                number = int(self.arrivals[output][cell]) - self._first_numbers[place]
                if 0 <= number < math.prod(shape):
                    masks[position].flat[number] = True
                    label = f"{name}[{place}]" if self._names.count(name) > 1 else name
                    copied = subscript(label, [int(i) for i in np.unravel_index(number, shape)] if shape else ())
            elif name in op.shape_only:
                continue
            elif links is None or not linked:
                masks[position][...] = True
                whole.append(name)
            else:
                pads = (op.padding() if place == 0 else None) or [(0, 0)] * len(shape)
                spans = [np.arange(-before, size + after) for size, (before, after) in zip(shape, pads)]
                lines = [(axis, link.related(cell[link.output_axis], spans[axis])) for axis, link in links.items()]
                mask = _outer(tuple(map(len, spans)), lines)
                masks[position] = np.asarray(mask[tuple(slice(first, first + n) for n, (first, _) in zip(shape, pads))])
                padded = mask if mask.shape != shape else padded
        return Origins(masks, padded, not whole, self._sentence(cell, output, masks, whole, copied))

    def _sentence(self, cell: Shape, output: int, masks: list[np.ndarray], whole: list[str], copied: str | None) -> str:
        result = subscript("y" if len(self._outputs) == 1 else f"y{output}", cell)
        value = numeral(self._outputs[output][cell].item()) if self._outputs[output].dtype != object else "a list"
        if self._op.moves:
            return f"{result} = {copied} = {value}" if copied else f"{result} = {value} (padding, from no cell)"
        if whole:
            return f"{result} = {value} depends on the whole of {', '.join(dict.fromkeys(whole))}"
        data_masks = [masks[position] for position in self._op.positions]
        counts = [int(np.count_nonzero(mask)) for mask in data_masks]
        if output == 0 and max(counts, default=0) <= _MOST_SPELLED:
            numerals = [list(map(numeral, array[mask].tolist())) for array, mask in zip(self._data, data_masks)]
            if spelled := self._op.spell_at(cell, *numerals):
                return f"{result} = {spelled} = {value}"
        parts = [f"{counted(count, 'cell')} of {name}" for count, name in zip(counts, self._names) if count]
        return f"{result} = {value}, from {' and '.join(parts) or 'shapes and parameters alone'}"

    def fed_by(self, position: int, cell: Sequence[int]) -> list[np.ndarray]:
        """One mask per output: the cells that this cell of the node's input at `position` feeds."""
        op = self._op
        cell = _inside(cell, self._shapes[position])
        place = op.positions.index(position) if position in op.positions else None
        if place is None or self._names[place] in op.shape_only:
            return [np.zeros(y.shape, bool) for y in self._outputs]
        if (numbers := self.numbering(place)) is not None:
            return [np.asarray(arrived == numbers[cell]) for arrived in self.arrivals[: len(self._outputs)]]
        shape = self._outputs[0].shape
        links = self._links[place] or {}
        lines = [
            (link.output_axis, link.related(np.arange(shape[link.output_axis]), cell[axis]))
            for axis, link in links.items()
        ]
        return [_outer(y.shape, lines if y.shape == shape else []) for y in self._outputs]


def _inside(cell: Sequence[int], shape: Shape) -> Shape:
    if len(cell) != len(shape) or not all(-size <= place < size for place, size in zip(cell, shape)):
        raise UsageError(f"There is no cell {list(cell)} in a tensor of shape {list(shape)}.")
    return tuple(int(place) % size for place, size in zip(cell, shape))
