"""The one memory budget that weights and kept tensors share, across all models and users of this process."""

import gc
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from cachetools import LRUCache

from engine.base import limits

_ENTRY_BYTES = 400  # the key, the array's header and the cache's own books
_lock = threading.Lock()
_owned: dict[int, set[Hashable]] = {}  # keys, by the id of the object without which they are of no use
_orphans: list[set[Hashable]] = []


def _weigh(array: np.ndarray) -> int:
    return _ENTRY_BYTES + array.nbytes


def _empty(size: int) -> LRUCache[Hashable, np.ndarray]:
    return LRUCache(size, getsizeof=_weigh)


_kept = _empty(limits.memory_budget())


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


def keep(key: Hashable, array: np.ndarray, owner: object = None) -> np.ndarray:
    """Kept arrays are shared, so they become read-only. One with an `owner` is dropped as soon as that is gone."""
    array.flags.writeable = False
    with _lock:
        if _weigh(array) <= _kept.maxsize:
            _kept[key] = array
        if owner is not None:
            if id(owner) not in _owned:
                weakref.finalize(owner, _disown, id(owner)).atexit = False
            keys = _owned.setdefault(id(owner), set())
            keys.add(key)
            if len(keys) > 2 * len(_kept):  # most have been evicted
                keys.intersection_update(_kept)
    _drop_orphans()
    return array


def remember(key: Hashable, make: Callable[[], np.ndarray], owner: object = None) -> np.ndarray:
    array = recall(key)
    return keep(key, make(), owner) if array is None else array


def _disown(owner: int) -> None:
    _orphans.append(_owned.pop(owner, set()))
    _drop_orphans()


def _drop_orphans() -> None:
    # An owner can go at any moment, also while this very thread holds the lock. The next `keep` then catches up.
    while _orphans and _lock.acquire(blocking=False):
        try:
            for key in _orphans.pop() if _orphans else ():
                _kept.pop(key, None)
        finally:
            _lock.release()


@contextmanager
def without_collection() -> Iterator[None]:
    """A graph's parts hold no cycles, yet making so many would set the garbage collector off again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@cache
def reuse_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps freed memory instead of faulting it in again for each layer."""
    np.empty(31 * 2**20, np.uint8)
