"""Which input cells of a node its output cells depend on, and which output cells its input cells feed.

Operators that only move cells are run on tensors of cell numbers. The others give `links` from axis to axis.
"""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.base.errors import counted
from engine.execution.masks import carry, compact, inside, one_cell, spread, whole
from engine.ir.graph import Shape
from engine.kernels.products import signed
from engine.opdef.links import Link, Links
from engine.opdef.operator import Operator

_MOST_SPELLED = 40  # cells per input
_LEAST_DIGITS = 4


class Origins(NamedTuple):
    masks: list[np.ndarray]  # one per input of the node
    padded: np.ndarray | None  # the first data input's mask including its padding, if it has any
    exact: bool  # False if a whole input is marked because nothing finer is known
    sentence: str


def numeral(value: float, digits: int = _LEAST_DIGITS) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def numerals(*groups: np.ndarray) -> list[list[str]]:
    """Each group's values, all with as many digits as it takes to tell any two that differ apart."""
    # By way of its shortest text, so that a float32's 0.1 never shows as 0.100000001.
    values = [
        [float(str(v)) for v in group.flat] if group.dtype.kind == "f" else group.ravel().tolist() for group in groups
    ]
    distinct = {value for group in values for value in group if isinstance(value, float) and not np.isnan(value)}
    digits = _LEAST_DIGITS
    while len({numeral(value, digits) for value in distinct}) < len(distinct):
        digits += 1
    return [[numeral(value, digits) for value in group] for group in values]


def subscript(name: str, cell: Sequence[int]) -> str:
    return f"{name}[{','.join(map(str, cell))}]" if len(cell) else name


class Provenance:
    """For one populated operator and the values that it was given.

    `back` and `forward` take and give masks in broadcast form. They read no values but those of the data inputs that
    steer a moving operator, such as Gather's indices. Operands stay unmarked: they give no values.
    """

    def __init__(
        self, op: Operator, shapes: Sequence[Shape], data: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
    ) -> None:
        self.op = op
        self.input_shapes = shapes
        self.output_shapes = [y.shape for y in outputs]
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
        if self._names[place] not in self.op.moves:
            return None
        dtype = np.int32 if self.moved_cells < 2**30 else np.int64
        return np.arange(*self._first_numbers[place : place + 2], dtype=dtype).reshape(self._data[place].shape)

    @cached_property
    def arrivals(self) -> list[np.ndarray]:
        """Per output of a moving operator, the number of the cell that lands in each place; -1 for padding."""

        def moved(shift: int) -> list[np.ndarray]:
            numbered = [self.numbering(place) for place in range(len(self._data))]
            results = self.op.compute(*(x if n is None else n + shift for x, n in zip(self._data, numbered)))
            return [np.asarray(result) for result in (results if isinstance(results, tuple | list) else [results])]

        if not self.op.moves:
            return []
        # Padding can look like a cell number, but it stays the same when all the numbers are shifted by 1.
        with np.errstate(all="ignore"):
            return [np.where(b == a + 1, a, -1).astype(np.int64) for a, b in zip(moved(0), moved(1))]

    def moved(self, place: int, values: np.ndarray, filler: float, output: int) -> np.ndarray:
        """Where a value for each cell of one moved input ends up. Cells that come from elsewhere get `filler`."""
        table = np.full(self.moved_cells + 1, filler, values.dtype)  # padding, numbered -1, takes the last entry
        self._own(table, place)[...] = values
        return np.asarray(table[self.arrivals[output]])

    def _own(self, table: np.ndarray, place: int) -> np.ndarray:
        """One input's part of a table by cell number, as a view."""
        return table[slice(*self._first_numbers[place : place + 2])].reshape(self._data[place].shape)

    @cached_property
    def _links(self) -> list[Links | None]:
        links = list(self.op.links(*self._data) or ())
        return (links + [None] * len(self._data))[: len(self._data)]

    def links(self, place: int, output: int) -> Links | None:
        """Operators state links for their first output, and they hold for any other of its shape."""
        return self._links[place] if self._outputs[output].shape == self._outputs[0].shape else None

    def is_exact(self, place: int, output: int) -> bool:
        """False if the whole of this data input is taken, because nothing finer is known."""
        return self._names[place] in (*self.op.moves, *self.op.shape_only) or self.links(place, output) is not None

    def _is_moved(self, place: int, output: int) -> bool:
        """Links are cheaper than cell numbers, where a moving operator has them."""
        return self._names[place] in self.op.moves and self.links(place, output) is None

    def back(self, mask: np.ndarray, output: int = 0, places: Collection[int] | None = None) -> dict[int, np.ndarray]:
        """By the position of each data input (or of those at `places`), the cells behind a mask of an output."""
        shape = self._outputs[output].shape
        masks = {}
        table = None
        for place in range(len(self._data)) if places is None else places:
            if self._names[place] in self.op.shape_only:
                continue
            if self._is_moved(place, output):
                if table is None:
                    table = np.zeros(self.moved_cells + 1, bool)
                    table[self.arrivals[output][np.broadcast_to(mask, shape)]] = True
                found = compact(self._own(table, place))
            else:
                found = carry(mask, self.links(place, output) or {}, self._data[place].shape, shape, backwards=True)
            masks[self.op.positions[place]] = found
        return masks

    def forward(self, position: int, mask: np.ndarray) -> list[np.ndarray]:
        """One mask per output: the cells that a mask of the node's input at `position` feeds."""
        place = self.op.positions.index(position) if position in self.op.positions else None
        if place is None or self._names[place] in self.op.shape_only:
            return [whole(y.shape, False) for y in self._outputs]
        return [
            compact(self.moved(place, mask, False, output))
            if self._is_moved(place, output)
            else carry(mask, self.links(place, output) or {}, self.input_shapes[position], y.shape, backwards=False)
            for output, y in enumerate(self._outputs)
        ]

    def fed_by(self, position: int, cell: Sequence[int]) -> list[np.ndarray]:
        masks = self.forward(position, one_cell(cell, self.input_shapes[position]))
        return [spread(mask, y.shape) for mask, y in zip(masks, self._outputs)]

    def behind(self, cell: Sequence[int], output: int = 0) -> Origins:
        cell = inside(cell, self._outputs[output].shape)
        mask = one_cell(cell, self._outputs[output].shape)
        found = self.back(mask, output)
        masks = [
            spread(found.get(position, np.zeros((), bool)), shape) for position, shape in enumerate(self.input_shapes)
        ]
        whole_inputs = [name for place, name in enumerate(self._names) if not self.is_exact(place, output)]
        sentence = self._sentence(cell, output, [masks[position] for position in self.op.positions], whole_inputs)
        return Origins(masks, self._with_padding(mask, output), not whole_inputs, sentence)

    def _with_padding(self, mask: np.ndarray, output: int) -> np.ndarray | None:
        links = self.links(0, output) if self._data and not self.op.moves else None
        pads = self.op.padding() if links else None
        if not (links and pads and any(map(any, pads))):
            return None
        shape = tuple(before + size + after for size, (before, after) in zip(self._data[0].shape, pads))
        shifted = {axis: _shifted(link, pads[axis][0]) for axis, link in links.items()}
        return spread(carry(mask, shifted, shape, self._outputs[output].shape, backwards=True), shape)

    def _sentence(self, cell: Shape, output: int, masks: list[np.ndarray], whole_inputs: list[str]) -> str:
        """`masks` are those of the data inputs."""
        result = subscript("y" if len(self._outputs) == 1 else f"y{output}", cell)
        y = self._outputs[output]
        value = numeral(y[cell].item()) if y.dtype != object else "a list"
        if self.op.moves:
            copied = self._copied(masks)
            return f"{result} = {copied} = {value}" if copied else f"{result} = {value} (padding, from no cell)"
        if whole_inputs:
            return f"{result} = {value} depends on the whole of {', '.join(dict.fromkeys(whole_inputs))}"
        read = [array[mask] for array, mask in zip(self._data, masks)]
        if output == 0 and y.dtype != object and (spelled := self._spelled(cell, read)):
            return f"{result} = {spelled}"
        parts = [f"{counted(cells.size, 'cell')} of {name}" for cells, name in zip(read, self._names) if cells.size]
        return f"{result} = {value}, from {' and '.join(parts) or 'shapes and parameters alone'}"

    def _copied(self, masks: list[np.ndarray]) -> str | None:
        for place, (name, mask) in enumerate(zip(self._names, masks)):
            if name in self.op.moves and mask.any():
                label = f"{name}[{place}]" if self._names.count(name) > 1 else name
                return subscript(label, np.argwhere(mask)[0].tolist())
        return None

    def _spelled(self, cell: Shape, read: list[np.ndarray]) -> str | None:
        result = np.asarray(self._outputs[0][cell])
        if self.op.working:
            with np.errstate(all="ignore"):
                working = self.op.working(self._data[0][cell], *read)
            *texts, (value,) = numerals(*map(np.asarray, working.numbers.values()), result)
            plain = {name: ", ".join(group) for name, group in zip(working.numbers, texts)}
            formula = working.formula.format_map({name: signed(text) for name, text in plain.items()})
            formula = re.sub(r"\((\([^()]*\))\)", r"\1", formula)  # exp((-1)) needs only one pair of brackets
            return f"{formula} = {value}" + (f", where {working.legend.format_map(plain)}" if working.legend else "")
        if any(cells.size > _MOST_SPELLED for cells in read):
            return None
        *texts, (value,) = numerals(*read, result)
        spelled = self.op.spell_at(cell, *texts)
        return spelled and f"{spelled} = {value}"


def _shifted(link: Link, padding: int) -> Link:
    return Link(link.output_axis, lambda output, place: link.related(output, place - padding))
