"""Forms of a weight that a kernel works out once, kept within the memory budget."""

import weakref
from collections.abc import Callable, Hashable

import numpy as np

from engine.base import memory

# An id is reused once its array is gone, so it only leads to a token, which is dropped with the array.
_tokens: dict[int, memory.Owner] = {}


def prepared(weight: np.ndarray, constant: bool, form: Hashable, make: Callable[[], np.ndarray]) -> np.ndarray:
    """`make()`, remembered from its second use on for this very array, if that cannot change.

    Being read-only is not enough: a caller's input may be a read-only view of memory that the caller still writes to.
    """
    if not constant or weight.flags.writeable:
        return make()
    fresh = memory.Owner()
    token = _tokens.setdefault(id(weight), fresh)
    if token is fresh:
        weakref.finalize(weight, _tokens.pop, id(weight))
        return make()  # most models run once, and fresh memory to keep it in costs more than making it
    return memory.remember((weakref.ref(token), form), make, token)
