"""What a kernel works out once: its plan for some shapes, and the weights laid out as that plan reads them."""

import weakref
from collections.abc import Callable, Hashable

import numpy as np

from engine.base import memory


class Kernel:
    """One way to contract an input with weights, planned for their shapes and dtype."""

    form: Hashable = None  # names what `lay_out` makes, unless that is only a view

    def lay_out(self, w: np.ndarray) -> np.ndarray:
        return w

    def apply(self, x: np.ndarray, w: np.ndarray, laid_out: np.ndarray) -> np.ndarray:
        """A new array."""
        raise NotImplementedError

    def __call__(self, x: np.ndarray, w: np.ndarray) -> np.ndarray:
        return self.apply(x, w, self.lay_out(w))


class _Form(memory.Owner):
    def __init__(self, weight: np.ndarray, name: Hashable, array: np.ndarray) -> None:
        self.weight = weakref.ref(weight)
        self.name = name
        self.array = weakref.ref(memory.keep(object(), array, self))


class PreparedWeights:
    """One node's cache, for a weight that is a constant of the model.

    Being read-only is not enough: a caller's input may be a read-only view of memory that the caller still writes to.
    """

    def __init__(self) -> None:
        self._used = False
        self._form: _Form | None = None

    def get(self, weight: np.ndarray, name: Hashable, make: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`make(weight)`, remembered for this very array from the node's second run on."""
        if weight.flags.writeable:
            return make(weight)
        form = self._form
        if form and form.weight() is weight and form.name == name and (array := form.array()) is not None:
            return array
        array = make(weight)
        if self._used:  # most models run once, and fresh memory to keep it in costs more than making it
            self._form = _Form(weight, name, array)
        self._used = True
        return array
