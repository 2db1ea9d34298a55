"""The one memory budget that weights and kept tensors share, across all models and users of this process."""

import os
import threading
from collections.abc import Callable, Hashable

import numpy as np
from cachetools import LRUCache

_ENTRY_BYTES = 400  # the key, the array's header and the cache's own books
_lock = threading.Lock()


def _weigh(array: np.ndarray) -> int:
    return _ENTRY_BYTES + array.nbytes


def _empty(size: int) -> LRUCache[Hashable, np.ndarray]:
    return LRUCache(size, getsizeof=_weigh)


_kept = _empty(int(os.environ.get("SPORESCOPE_MEMORY_MB", 1024)) * 2**20)


def set_budget(size: int) -> None:
    """Keep at most this many bytes from now on. Whatever is dropped is read or computed again when needed."""
    global _kept
    with _lock:
        _kept = _empty(size)


def kept_bytes() -> int:
    return int(_kept.currsize)


def recall(key: Hashable) -> np.ndarray | None:
    with _lock:
        return _kept.get(key)


def keep(key: Hashable, array: np.ndarray) -> np.ndarray:
    """Kept arrays are shared, so they become read-only."""
    array.flags.writeable = False
    with _lock:
        if _weigh(array) <= _kept.maxsize:
            _kept[key] = array
    return array


def remember(key: Hashable, make: Callable[[], np.ndarray]) -> np.ndarray:
    array = recall(key)
    return keep(key, make()) if array is None else array
