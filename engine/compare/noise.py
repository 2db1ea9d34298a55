"""How much of each tensor may be mere rounding, which tells values that have cancelled from values that are small."""

from collections.abc import Mapping

import numpy as np

from engine.analysis.overflow import peak_of
from engine.compare.metrics import CANCELLATION


class Noise:
    """A node leaves a millionth of its largest input, and hands on its inputs' noise in proportion to its result.

    So activations that fade layer by layer, as in an untrained network, are still compared by their own size.
    """

    def __init__(self) -> None:
        self._found: dict[int, tuple[float, float]] = {}  # by tensor, its peak and its noise

    def __getitem__(self, tensor: int) -> float:
        return self._found[tensor][1] if tensor in self._found else CANCELLATION

    def see(self, inputs: Mapping[int, np.ndarray], outputs: Mapping[int, np.ndarray]) -> None:
        """`inputs` are those that are not constants."""
        floats = [(index, x) for index, x in inputs.items() if x.dtype.kind == "f"]
        sources = [self._found.get(index) or (peak_of(x), 0.0) for index, x in floats]
        for index, array in outputs.items():
            peak = peak_of(array)
            left = [max(CANCELLATION * top, noise * peak / top) for top, noise in sources if top and peak]
            self._found[index] = peak, min(max(left, default=CANCELLATION), CANCELLATION)
