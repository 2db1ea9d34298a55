"""Transformed weights that a kernel computes once, kept within the memory budget."""

import weakref
from collections.abc import Callable, Hashable

import numpy as np

from engine.base import memory


class _Forms(memory.Owner):
    def __init__(self, weight: np.ndarray) -> None:
        self.weight = weakref.ref(weight)
        self.token = object()  # for keys, which must not keep their owner alive


class PreparedWeights:
    """One node's cache, for a weight that is a constant of the model.

    Being read-only is not enough: a caller's input may be a read-only view of memory that the caller still writes to.
    """

    def __init__(self) -> None:
        self._forms: _Forms | None = None

    def get(self, weight: np.ndarray, form: Hashable, make: Callable[[], np.ndarray]) -> np.ndarray:
        """`make()`, remembered from its second use on this very array."""
        if weight.flags.writeable:
            return make()
        forms = self._forms
        if forms is None or forms.weight() is not weight:
            self._forms = _Forms(weight)
            return make()  # most models run once, and fresh memory to keep it in costs more than making it
        return memory.remember((forms.token, form), make, forms)
