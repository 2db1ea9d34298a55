"""What a kernel works out once: its plan for some shapes, and the weights laid out as that plan reads them."""

import weakref
from collections.abc import Hashable

import numpy as np

from engine.base import memory
from engine.kernels.pieces import BAND, in_pieces

Bias = np.ndarray | None


class Kernel:
    """One way to sum the products of an input and weights, and add a bias. It is planned for their shapes and dtype."""

    form: Hashable = None  # names what `lay_out` makes, unless that is only a view

    def lay_out(self, w: np.ndarray, bias: Bias) -> np.ndarray:
        return w

    def apply(self, x: np.ndarray, w: np.ndarray, bias: Bias, laid_out: np.ndarray) -> np.ndarray:
        """A new array."""
        raise NotImplementedError

    def __call__(self, x: np.ndarray, w: np.ndarray, bias: Bias = None) -> np.ndarray:
        return self.apply(x, w, bias, self.lay_out(w, bias))


def biased(y: np.ndarray, bias: Bias) -> np.ndarray:
    """Adds along the last axis, in place if `y` is contiguous."""
    return y if bias is None else in_pieces(np.add, y, bias.squeeze(), out=y, cells=4 * BAND)


class _Form(memory.Owner):
    def __init__(self, name: Hashable, w: np.ndarray, bias: Bias, array: np.ndarray) -> None:
        self.name = name
        self.w = weakref.ref(w)
        self.bias = weakref.ref(w if bias is None else bias)
        self.array = weakref.ref(memory.keep(object(), array, self))


class PreparedWeights:
    """One node's cache, within the memory budget, for weights that are constants of the model.

    Being read-only is not enough: a caller's input may be a read-only view of memory that the caller still writes to.
    """

    def __init__(self) -> None:
        self._used = False
        self._form: _Form | None = None

    def get(self, kernel: Kernel, w: np.ndarray, bias: Bias) -> np.ndarray:
        """`kernel.lay_out(w, bias)`, remembered for these very arrays from the node's second run on."""
        other = w if bias is None else bias
        form = self._form
        if form and form.w() is w and form.bias() is other and form.name == kernel.form:
            array = form.array()
            if array is not None:
                return array
        array = kernel.lay_out(w, bias)
        if not (w.flags.writeable or other.flags.writeable):
            # Most models run once, and fresh memory costs more than this layout. So would reading a weight again.
            if self._used and memory.has_room(array):
                self._form = _Form(kernel.form, w, bias, array)
            self._used = True
        return array
