"""Finding the best cells along an axis."""

import numpy as np


def best(x: np.ndarray, k: int, axis: int = -1, largest: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """The positions and values of the `k` best cells, best first. Ties keep their order, and NaN comes last."""
    if k == 1:
        places = (np.argmax if largest else np.argmin)(x, axis, keepdims=True)
        values = np.take_along_axis(x, places, axis)
        if not np.isnan(values).any():
            return places, values
    # For integers `~` reverses the order, where `-` could overflow.
    keys = (-x if x.dtype.kind == "f" else ~x) if largest else x
    places = np.argsort(keys, axis, kind="stable").take(np.arange(k), axis)
    return places, np.take_along_axis(x, places, axis)
