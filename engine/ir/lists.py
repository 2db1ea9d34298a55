"""Tensor lists. A run holds a vector of arrays, with None where nothing is written; inference holds their `Items`."""

from typing import NamedTuple

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec

MOST_ITEMS = 10 * limits.LOOP_TURNS
_SPARE = object()  # marks unused capacity past a list's end, which the first append to that list takes


class Items(NamedTuple):
    """What holds for every item of a list."""

    dtype: np.dtype
    shape: Shape | None

    @staticmethod
    def of(spec: Spec) -> "Items | None":
        """None for a list to which nothing has been written."""
        if spec.value is None or spec.dtype.kind != "O":
            return None
        if spec.value.ndim == 0:
            return spec.value.item() if isinstance(spec.value.item(), Items) else None
        first = next((item for item in spec.value if item is not None), None)
        return None if first is None else Items(first.dtype, None)

    def common(self, other: "Items | None") -> "Items":
        return self if other is None or self.shape == other.shape else Items(self.dtype, None)


def require_length(length: int) -> None:
    template = "{node} needs a list of {length} items, and the limit is {limit}"
    require(length <= MOST_ITEMS, "too-large", template, length=length, limit=MOST_ITEMS)


def with_item(items: np.ndarray, index: int, item: np.ndarray) -> np.ndarray:
    """A list like `items`, with `item` at `index`.

    A list that grows shares its storage with its shorter versions, so keeping a loop's every list takes linear memory.
    """
    length = max(len(items), index + 1)
    require_length(length)
    limits.reserve((length * item.size,), item.itemsize, "a list")
    store = items.base
    if not (index == len(items) and isinstance(store, np.ndarray) and index < len(store) and store[index] is _SPARE):
        store = np.full(2 * length if index >= len(items) else length, _SPARE, object)
        store[: len(items)] = items
        store[len(items) : length] = None
    store[index] = item
    return store[:length]
