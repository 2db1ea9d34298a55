"""What a page says about one tensor: its values, its names and what to mark on it."""

import weakref
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.analysis.statistics import NUMERIC_KINDS, Statistics, summarize


class RecentStatistics:
    """Those of the arrays that were shown last. A shown array is never changed in place, and is not kept alive."""

    def __init__(self) -> None:
        self._known: deque[tuple[weakref.ref[np.ndarray], Statistics]] = deque(maxlen=64)

    def of(self, array: np.ndarray) -> Statistics:
        found = next((statistics for held, statistics in self._known if held() is array), None)
        if found is None:
            found = summarize(array)
            self._known.append((weakref.ref(array), found))
        return found


@dataclass(eq=False)
class Card:
    """One tensor. All text is shown as text, and every index counts in the array without its padding."""

    title: str
    array: np.ndarray | None = None
    subtitle: str = ""
    axes: Sequence[str] | None = None
    """A name per axis. H and W become rows and columns. Names that do not fit the rank are left out."""
    placeholder: str = "Not computed yet."
    before: str = ""
    """A sign drawn before the card, such as "→" before the first output."""
    view: str | None = None
    """The view to start in, where it suits the array: grid, picture, mosaic, bars, slice or histogram."""
    labels: Sequence[str] | None = None
    """A class name per element of a vector."""
    scale: tuple[float, float] | None = None
    """The values at the ends of the colour scale, for cards that should share one."""
    lit: np.ndarray | None = None
    """Cells to light while the rest dims, at the array's shape or the padded shape."""
    picked: Sequence[int] | None = None
    window: Sequence[tuple[int, int]] | None = None
    """(start, size) per axis. A window that leaves the array is drawn overhanging it."""
    padding: Sequence[tuple[int, int]] | None = None
    """(before, after) per axis, drawn as a hatched border. Negative amounts draw nothing."""
    filler: np.ndarray | None = None
    """Cells of the array itself that are padding."""
    tint: np.ndarray | None = None
    """An identity below `tint_count` per cell, or -1, that colours it in place of its value."""
    tint_count: int = 0
    across: int | None = None
    """How many panels of numbers stand side by side, where their arrangement means something."""

    def __post_init__(self) -> None:
        if self.array is None:
            return
        self.array = np.asarray(self.array)
        for name, entries in {"picked": self.picked, "window": self.window, "padding": self.padding}.items():
            if entries is not None and len(entries) != len(self.shape):
                raise ValueError(f"{name} has {len(entries)} entries, but the array has {len(self.shape)} axes.")
        for name, mask in {"lit": self.lit, "filler": self.filler, "tint": self.tint}.items():
            shapes = [self.shape, tuple(map(len, self.padded))] if name == "lit" else [self.shape]
            if mask is not None and mask.shape not in shapes:
                raise ValueError(f"{name} has shape {mask.shape}, but the array has shape {self.shape}.")

    @property
    def values(self) -> np.ndarray:
        assert self.array is not None
        return self.array

    @cached_property
    def statistics(self) -> Statistics:
        return summarize(self.values)

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.array is None else self.array.shape

    @property
    def message(self) -> str | None:
        """The sentence that stands in for the drawing when there is nothing to draw."""
        if self.array is None:
            return self.placeholder
        if self.array.dtype.kind not in NUMERIC_KINDS:
            return f"Values of type {self.array.dtype.name} are not plotted."
        return None if self.array.size else f"Empty: shape {list(self.shape)} holds no values."

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.axes) if self.axes is not None and len(self.axes) == len(self.shape) else ()

    def axis_name(self, axis: int) -> str:
        return self.names[axis] if self.names else f"axis {axis}"

    @property
    def padded(self) -> list[range]:
        """The indices of the data and its padding, per axis."""
        padding = [(0, 0)] * len(self.shape) if self.padding is None else self.padding
        return [range(-max(int(low), 0), size + max(int(high), 0)) for size, (low, high) in zip(self.shape, padding)]

    @property
    def extent(self) -> list[range]:
        """The indices that can be drawn: the padded array, and enough of an overhanging window to show it."""
        if self.window is None:
            return self.padded
        extent = []
        for span, (start, size) in zip(self.padded, self.window):
            reach = max(2, len(span) // 2)
            low, high = max(int(start), span.start - reach), min(int(start) + int(size), span.stop + reach)
            extent.append(range(min(span.start, low), max(span.stop, high)))
        return extent

    @property
    def lit_origin(self) -> list[int]:
        """The index of the lit mask's first cell."""
        unpadded = self.lit is None or self.lit.shape == self.shape
        return [0 if unpadded else span.start for span in self.padded]

    @property
    def focus(self) -> list[int] | None:
        """The cell that the view should go to: the picked one, else the first lit, else the window's corner."""
        if self.picked is not None:
            return [int(index) for index in self.picked]
        if self.lit is not None and self.lit.any():
            first = np.unravel_index(self.lit.argmax(), self.lit.shape)
            return [int(index) + origin for index, origin in zip(first, self.lit_origin)]
        return None if self.window is None else [int(start) for start, _ in self.window]
