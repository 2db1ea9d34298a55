"""Chooses a card's view, and which of its cells that view shows."""

import math
from dataclasses import dataclass, field

import numpy as np

from inspector.tensors.card import Card

VIEW_NAMES = {
    "grid": "Numbers",
    "picture": "Picture",
    "mosaic": "Mosaic",
    "bars": "Bars",
    "slice": "Slice",
    "histogram": "Histogram",
}
MOST_CELLS = 110_000  # About one per pixel of a card.
MOST_NUMBERS = 1024
MOST_TILES = 512
KERNELS_PER_SIDE = 16


@dataclass(frozen=True)
class Choice:
    """What the user set in a card, and where its focus was then: a new focus moves the view, an old one does not."""

    view: str | None = None
    rows: int | None = None
    columns: int | None = None
    starts: dict[int, int] = field(default_factory=dict)
    focus: list[int] | None = None


@dataclass(frozen=True)
class Selection:
    """The indices shown per axis. Axes other than `rows` and `columns` give one panel per index."""

    view: str
    rows: int | None
    columns: int | None
    spans: list[range]

    @property
    def plane(self) -> list[int]:
        return [axis for axis in (self.rows, self.columns) if axis is not None]

    @property
    def panel_axes(self) -> list[int]:
        return [axis for axis in range(len(self.spans)) if axis not in self.plane]

    def stack(self, cells: np.ndarray) -> np.ndarray:
        """Values per shown cell, rearranged to (panel, row, column)."""
        height, width = (1 if axis is None else len(self.spans[axis]) for axis in (self.rows, self.columns))
        return np.transpose(cells, self.panel_axes + self.plane).reshape(-1, height, width)

    def take(self, array: np.ndarray) -> np.ndarray:
        """The array's shown cells. Those beyond its edge repeat the edge."""
        indices = (np.clip(_indices(span), 0, size - 1) for span, size in zip(self.spans, array.shape))
        return self.stack(np.asarray(array[np.ix_(*indices)]))

    def within(self, box: list[range]) -> np.ndarray:
        """Which shown cells lie in the box."""
        return self._every_axis([(_indices(s) >= b.start) & (_indices(s) < b.stop) for s, b in zip(self.spans, box)])

    def touching(self, box: list[range]) -> np.ndarray:
        """Which shown cells lie in the box, or stand for a skipped cell that does."""
        bounds = (_bounds(span, side) for span, side in zip(self.spans, box))
        return self._every_axis([low < high for low, high in bounds])

    def marked(self, mask: np.ndarray, origin: list[int]) -> np.ndarray:
        """Which shown cells are set in a mask that starts at `origin`, or stand for a skipped cell that is."""
        shown = np.zeros([len(span) for span in self.spans], bool)
        sources, targets, block_starts = [], [], []
        for span, first, size in zip(self.spans, origin, mask.shape):
            low, high = _bounds(span, range(first, first + size))
            blocks = np.flatnonzero(low < high)
            if not blocks.size:
                return self.stack(shown)
            sources.append(slice(low[blocks[0]] - first, high[blocks[-1]] - first))
            targets.append(slice(blocks[0], blocks[-1] + 1))
            block_starts.append(low[blocks] - low[blocks[0]])
        part = mask[tuple(sources)]
        for axis, starts in enumerate(block_starts):
            if self.spans[axis].step > 1:
                part = np.logical_or.reduceat(part, starts, axis)
        shown[tuple(targets)] = part
        return self.stack(shown)

    def _every_axis(self, per_axis: list[np.ndarray]) -> np.ndarray:
        cells = np.ones((), bool)
        for along in per_axis:
            cells = cells[..., None] & along
        return self.stack(cells)


def _indices(span: range) -> np.ndarray:
    return np.arange(span.start, span.stop, span.step)


def _bounds(span: range, side: range) -> tuple[np.ndarray, np.ndarray]:
    """The part of `side` that each shown index stands for."""
    indices = _indices(span)
    return np.maximum(indices, side.start), np.minimum(indices + span.step, min(span.stop, side.stop))


def natural_plane(card: Card) -> tuple[int | None, int | None]:
    """The axes that read best as rows and columns."""
    shape = [len(span) for span in card.extent]
    small = math.prod(shape) <= 16
    for height, width in (("H", "W"), ("KH", "KW")):
        if height in card.names and width in card.names:
            rows, columns = card.names.index(height), card.names.index(width)
            if small or shape[rows] * shape[columns] > 1:
                return rows, columns
    channels_last = len(shape) in (3, 4) and (shape[-1] <= 4 or shape[-3] == shape[-2])
    if channels_last and math.prod(shape) > 256 and min(shape[-3:-1]) > 1:
        return len(shape) - 3, len(shape) - 2
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    if len(long_axes) >= 2:
        return long_axes[-2], long_axes[-1]
    if len(shape) >= 2 and (small or not long_axes) and math.prod(shape[:-2]) == 1:
        return len(shape) - 2, len(shape) - 1
    return None, max(long_axes, default=len(shape) - 1) if shape else None


def suitable_views(card: Card) -> list[str]:
    """The views that can show this card, best first."""
    sizes = [len(span) for span in card.extent]
    cells = math.prod(sizes)
    rows, columns = natural_plane(card)
    others = [axis for axis in range(len(sizes)) if axis not in (rows, columns)]
    vector = sum(size > 1 for size in sizes) == 1
    side = 0 if rows is None or columns is None else min(sizes[rows], sizes[columns])
    suits = {
        "picture": side >= 8 and bool(others) and _holds_colours(card, others[-1]) and card.tint is None,
        "bars": vector,
        "mosaic": not vector and any(sizes[axis] > 1 for axis in others),
        "slice": len(sizes) >= 2,
        "histogram": cells > 1,
    }
    views = [view for view, suitable in suits.items() if suitable]
    if cells <= MOST_NUMBERS:
        readable = cells <= (256 if card.tint is not None or _has_short_numbers(card) else 108)
        numbers_first = readable and not (vector and (card.labels is not None or cells > 16))
        views.insert(0 if numbers_first else 1, "grid")
    return views


def _holds_colours(card: Card, axis: int) -> bool:
    is_channel = card.names[axis] == "C" if card.names else axis == len(card.shape) - 1
    return is_channel and len(card.extent[axis]) == card.shape[axis] in (1, 3)


def _has_short_numbers(card: Card) -> bool:
    return bool(np.isin(card.values, np.arange(-99, 1000)).all())


def select(card: Card, choice: Choice) -> Selection:
    """The view in force and the cells that it shows."""
    views = suitable_views(card)
    view = next(view for view in (choice.view, card.view, views[0]) if view in views)
    sizes = [len(span) for span in card.extent]
    rows, columns = natural_plane(card)
    if view == "bars":
        rows, columns = None, sizes.index(max(sizes))
    elif view == "slice" and choice.rows is not None:
        rows, columns = choice.rows, choice.columns
    elif view == "slice" and rows is None:
        rows = int(columns == 0)

    counts = _panel_counts(card, view, [axis for axis in range(len(sizes)) if axis not in (rows, columns)])
    height, width = (1 if axis is None else sizes[axis] for axis in (rows, columns))
    panels = 1 if view == "picture" else math.prod(counts.values())
    steps = dict(zip((rows, columns), _steps(height, width, MOST_CELLS // panels)))

    def starting_at(starts: dict[int, int]) -> Selection:
        spans = []
        for axis, extent in enumerate(card.extent):
            if axis in counts:
                start = max(extent.start, min(starts.get(axis, 0), extent.stop - counts[axis]))
                spans.append(range(start, start + counts[axis]))
            else:
                spans.append(range(extent.start, extent.stop, steps[axis]))
        return Selection(view, rows, columns, spans)

    selection = starting_at(choice.starts)
    if card.focus is None or card.focus == choice.focus:
        return selection
    if card.picked is None and card.lit is not None and selection.marked(card.lit, card.lit_origin).any():
        return selection
    hidden = [axis for axis in counts if card.focus[axis] not in selection.spans[axis]]
    return starting_at(choice.starts | {axis: card.focus[axis] // counts[axis] * counts[axis] for axis in hidden})


def _panel_counts(card: Card, view: str, axes: list[int]) -> dict[int, int]:
    """How many indices of each remaining axis are shown at once."""
    sizes = {axis: len(card.extent[axis]) for axis in axes}
    if view == "grid":
        return sizes
    counts = dict.fromkeys(axes, 1)
    if view == "picture":
        counts[axes[-1]] = sizes[axes[-1]]
    elif view == "mosaic":
        *outer, inner = [axis for axis in axes if sizes[axis] > 1]
        counts[inner] = min(sizes[inner], MOST_TILES)
        tile = math.prod(map(len, card.extent)) // math.prod(sizes.values())
        if outer and tile <= 11 * 11 and card.axis_name(outer[-1]) != "N":  # A table of kernels.
            counts[inner] = min(sizes[inner], KERNELS_PER_SIDE)
            counts[outer[-1]] = min(sizes[outer[-1]], KERNELS_PER_SIDE**2 // counts[inner])
    return counts


def _steps(height: int, width: int, most: int) -> tuple[int, int]:
    """Row and column steps that leave about `most` cells: equal, unless the plane is a thin strip."""
    step = math.ceil(math.sqrt(height * width / most))
    if min(height, width) >= 8 * step:
        return step, step
    short, long = sorted((height, width))
    short_step = math.ceil(short / math.isqrt(most))
    long_step = math.ceil(long * math.ceil(short / short_step) / most)
    return (short_step, long_step) if height <= width else (long_step, short_step)
