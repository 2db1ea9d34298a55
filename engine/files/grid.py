"""The real values that a quantised input or result can take."""

import math
from typing import NamedTuple

import numpy as np

from engine.graph import Tensor


class Grid(NamedTuple):
    step: float
    zero: int
    dtype: np.dtype

    def real(self, stored: np.ndarray) -> np.ndarray:
        return np.asarray((stored.astype(np.float32) - self.zero) * np.float32(self.step))

    def stored(self, real: np.ndarray) -> np.ndarray:
        ends = np.iinfo(self.dtype)
        return np.asarray(np.rint(np.nan_to_num(real) / self.step + self.zero).clip(ends.min, ends.max), self.dtype)


def grid_of(tensor: Tensor) -> Grid | None:
    if tensor.dtype.kind not in "iu" or tensor.dtype.itemsize > 1 or len(tensor.quantisation) != 1:
        return None
    row = tensor.quantisation[0]
    step = row.get("scale", 1.0)
    return Grid(step, row.get("zeroPoint", 0), tensor.dtype) if math.isfinite(step) and step > 0 else None
