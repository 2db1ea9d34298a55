"""What the cells of a tensor see of one axis of the model's input, and how one node hands that on.

Each cell carries the first and the last input position that reach it. Padding gets the positions that a larger input
would have had there, so the border clips nothing.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from engine.execution.masks import compact
from engine.execution.provenance import Provenance
from engine.ir.graph import Shape
from engine.opdef.links import Band, Link, Links

_LONGEST_PERIOD = 64  # cells; the longest repeating pattern that is continued into the padding as such
_MOST_PAIRS = 2**24  # of positions that a link with no band is asked about


class Reach(NamedTuple):
    """The arrays are in broadcast form and all hold minima, so that they combine in one way.

    A cell that sees nothing has infinity, and one that sees the whole axis minus infinity.
    """

    length: int  # of the input's axis
    first: np.ndarray
    negated_last: np.ndarray
    anchor: np.ndarray  # one position per field, evenly spaced even where a border has bent the field
    axis: int | None = None  # of the tensor, if the fields advance evenly along it and along no other
    step: float = 0  # input positions per cell along `axis`

    @staticmethod
    def of_input(shape: Shape, axis: int) -> "Reach":
        positions = _line(np.arange(shape[axis], dtype=float), axis, len(shape))
        return Reach(shape[axis], positions, -positions, positions, axis, 1)

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.first, self.negated_last, self.anchor

    @property
    def whole(self) -> bool:
        return bool((self.first == -np.inf).all())

    @property
    def widest(self) -> float:
        return float(np.max(-self.negated_last - self.first)) + 1

    @property
    def stride(self) -> float | None:
        """Between neighbouring fields, even where the cells have been regrouped, as patches are into tokens."""
        if self.axis is not None:
            return abs(self.step)
        gaps = np.diff(np.unique(self.anchor[np.isfinite(self.anchor)].round(6)))
        return float(gaps.min()) if gaps.size else None

    def mapped(self, change: Callable[[np.ndarray], np.ndarray], axis: int | None) -> "Reach":
        first, negated_last, anchor = (compact(change(array)) for array in self.arrays)
        return Reach(self.length, first, negated_last, anchor, axis, self.step)

    def everything(self, rank: int) -> "Reach":
        return self.mapped(lambda _: np.full((1,) * rank, -np.inf), None)

    def along(self, axis: int, size: int, step: float) -> "Reach":
        return self._replace(anchor=_line(np.arange(size) * float(step), axis, self.first.ndim), axis=axis, step=step)

    def spans_input(self, stride: float | None) -> np.ndarray:
        """Per cell. Strided windows may leave out a remainder at the end."""
        return np.asarray((self.first <= 0) & (-self.negated_last >= self.length - max(stride or 1, 1)))


def through(provenance: Provenance, place: int, output: int, reach: Reach) -> Reach | None:
    """From one data input of a node to one output, or None if it cannot be known."""
    op = provenance.op
    before, after = provenance.input_shapes[op.positions[place]], provenance.output_shapes[output]
    if (links := provenance.links(place, output)) is not None:
        return _linked(reach, links, before, after)
    if not provenance.is_exact(place, output):
        return None
    pads = op.padding() if place == 0 else None
    if pads and after == tuple(size + sum(pad) for size, pad in zip(before, pads)):
        return _slid(reach, {axis: _margin(pad[0]) for axis, pad in enumerate(pads) if any(pad)}, before, after)
    moved = reach.mapped(lambda array: provenance.moved(place, array, np.inf, output), None)
    seen = moved.first < np.inf
    return _tracked(moved._replace(anchor=compact(np.where(seen, moved.anchor, np.inf))))


def joined(parts: Sequence[Reach]) -> Reach:
    first, negated_last, anchor = (compact(reduce(np.minimum, arrays)) for arrays in zip(*(p.arrays for p in parts)))
    union = Reach(parts[0].length, first, negated_last, anchor)
    local = [part for part in parts if np.isfinite(part.first).any()]
    axes = {part.axis for part in local}
    if len(axes) == 1 and (axis := local[0].axis) is not None:
        size = max(part.anchor.shape[axis] for part in local)
        return union.along(axis, size, min((part.step for part in local), key=abs))
    # Each place paired with each other, as in attention's scores: the widest field is as large as the input is.
    varying = [found for part in local if (found := _varying_axes(part.anchor))]
    if len(varying) > 1 and not set.intersection(*varying) and union.spans_input(local[0].stride).any():
        return union.everything(first.ndim)
    return _tracked(union)


def _line(values: np.ndarray, axis: int, rank: int) -> np.ndarray:
    return values.reshape([-1 if other == axis else 1 for other in range(rank)])


def _margin(before: int) -> Band:
    """Padding, as a window of one cell."""
    return Band(lambda places: (places - before, places - before), 1)


def _linked(reach: Reach, links: Links, before: Shape, after: Shape) -> Reach | None:
    """The axes keep the input's order until the end, each with the size of the output's axis that it is tied to."""
    varying = {axis for array in reach.arrays for axis, size in enumerate(array.shape) if size > 1} | {reach.axis}
    links = {axis: link for axis, link in sorted(links.items()) if axis in varying}
    uneven = {axis: link for axis, link in links.items() if not link.band and link.related is not np.equal}
    if any(before[axis] * after[link.output_axis] > _MOST_PAIRS for axis, link in uneven.items()):
        return None
    links = {axis: link for axis, link in links.items() if not _reads_all(link, before[axis], after[link.output_axis])}
    targets = [link.output_axis for link in links.values()]
    if len(set(targets)) < len(targets):
        return None
    pooled = tuple(axis for axis in range(len(before)) if axis not in links)
    merges = reach.axis in pooled or not _varying_axes(reach.anchor).isdisjoint(pooled)
    kept = reach.mapped(lambda array: array.min(pooled, keepdims=True), reach.axis if reach.axis in links else None)
    if kept.whole or (merges and kept.spans_input(reach.stride).all()):
        return reach.everything(len(after))
    for axis in uneven.keys() & links.keys():
        gather = partial(_least_related, link=links[axis], axis=axis, size=after[links[axis].output_axis])
        kept = kept.mapped(gather, None if axis == kept.axis else kept.axis)
    sizes = tuple(after[links[axis].output_axis] if axis in links else 1 for axis in range(len(before)))
    slid = _slid(_tracked(kept), {axis: link.band for axis, link in links.items() if link.band}, before, sizes)
    others = [axis for axis in range(len(after)) if axis not in targets]
    return slid and slid.mapped(
        lambda array: np.expand_dims(array.squeeze(pooled).transpose(np.argsort(targets)), others),
        None if slid.axis is None else links[slid.axis].output_axis,
    )


def _reads_all(link: Link, size: int, output_size: int) -> bool:
    """As a dense convolution does its channels, and as the one window of a global pooling does its map."""
    if link.related is np.equal or size == 1:
        return False
    if link.band:
        first, last = link.band.ends(np.zeros(1, int))
        return (output_size, first[0], last[0]) == (1, 0, size - 1)
    return bool(np.all(link.related(np.arange(output_size)[:, None], np.arange(size)[None, :])))


def _least_related(array: np.ndarray, link: Link, axis: int, size: int) -> np.ndarray:
    if array.shape[axis] == 1:
        return array
    related = link.related(np.arange(size)[:, None], np.arange(array.shape[axis])[None, :])
    return np.stack([array.compress(row, axis).min(axis, initial=np.inf) for row in related], axis)


def _slid(reach: Reach, bands: dict[int, Band], before: Shape, after: Shape) -> Reach | None:
    """After windows have slid along some axes. It is unknown if the fields differ unevenly along one of them."""
    across = tuple(bands.keys() - {reach.axis})
    if not _varying_axes(*reach.arrays).isdisjoint(across):
        return None
    reach = reach.mapped(lambda array: array.min(across, keepdims=True), reach.axis)
    if reach.axis is None or reach.axis not in bands:
        return reach
    axis = reach.axis
    places = np.arange(after[axis])
    starts, ends = bands[axis].ends(places)
    positions = np.arange(min(starts.min(), ends.min()), max(starts.max(), ends.max()) + 2)
    edges = np.stack([starts, ends + 1], 1).ravel() - positions[0]

    def least(array: np.ndarray, step: float) -> np.ndarray:
        minima = np.minimum.reduceat(_continued(array, axis, before[axis], step, positions), edges, axis)
        return np.where(_line(starts <= ends, axis, array.ndim), minima.take(places * 2, axis), np.inf)

    slid = reach._replace(first=least(reach.first, reach.step), negated_last=least(reach.negated_last, -reach.step))
    return slid.along(axis, after[axis], reach.step * bands[axis].step)


def _continued(array: np.ndarray, axis: int, size: int, step: float, positions: np.ndarray) -> np.ndarray:
    """The entries at positions that may lie beyond the ends, where the pattern goes on as it does inside."""
    rows = np.moveaxis(array, axis, 0)
    rows = np.broadcast_to(rows, (size, *rows.shape[1:]))
    periods = range(1, min(size, _LONGEST_PERIOD + 1))
    period = next((n for n in periods if np.allclose(rows[n:], rows[:-n] + n * step, rtol=0)), size)
    turns = np.where((positions < 0) | (positions >= size), positions // period, 0)
    return np.moveaxis(rows[positions - turns * period] + _line(turns * period * step, 0, rows.ndim), 0, axis)


def _varying_axes(*arrays: np.ndarray) -> set[int]:
    """Those along which cells that see something differ."""
    return {
        axis
        for array in arrays
        for axis, size in enumerate(array.shape)
        if size > 1 and (array.min(axis) < np.where(array == np.inf, -np.inf, array).max(axis)).any()
    }


def _tracked(reach: Reach) -> Reach:
    """With the axis along which its fields advance evenly, if there is one. Cells may repeat, as after upsampling."""
    if reach.axis is not None or len(axes := _varying_axes(reach.anchor)) != 1:
        return reach
    (axis,) = axes
    line = reach.anchor.min(tuple(other for other in range(reach.anchor.ndim) if other != axis))
    line = line[np.isfinite(line)]
    changes = np.flatnonzero(np.diff(line))
    if not changes.size:
        return reach
    period = int(changes[1] - changes[0] if len(changes) > 1 else max(changes[0] + 1, len(line) - changes[0] - 1))
    steps = line[period:] - line[:-period]
    even = steps[0] and np.allclose(steps, steps[0])
    return reach.along(axis, reach.anchor.shape[axis], float(steps[0]) / period) if even else reach
