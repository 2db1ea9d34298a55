"""The one memory budget that weights and kept tensors share, across all models and users of this process."""

import math
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from ctypes import addressof, c_char
from functools import cache, cached_property
from typing import TypeVar

import numpy as np
from cachetools import LRUCache

from engine.base import limits

Name = TypeVar("Name")

_SET_ASIDE_BYTES = 2**20
_ALIGNMENT = 64
_ENTRY_BYTES = 400  # the key, the array's header and the cache's own bookkeeping
_ALIGNED_BYTES = 2**18  # from here on, vectors that straddle cache lines cost more than aligning does
_MAPPED_BYTES = 31 * 2**20  # past this, glibc always takes fresh memory from the system
_spare: ContextVar[list[np.ndarray] | None] = ContextVar("spare", default=None)
_lock = threading.Lock()
_orphans: list[set[Hashable]] = []  # the keys of owners that are gone


class Owner:
    """An object without which some kept arrays are of no use. They are dropped as soon as it is gone."""

    @cached_property
    def kept_keys(self) -> set[Hashable]:
        keys: set[Hashable] = set()
        weakref.finalize(self, _disown, keys).atexit = False
        return keys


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


def has_room(array: np.ndarray) -> bool:
    """Whether it can be kept without dropping anything else."""
    return kept_bytes() + _weigh(array) <= _kept.maxsize


def recall(key: Hashable) -> np.ndarray | None:
    with _lock:
        return _kept.get(key)


def keep(key: Hashable, array: np.ndarray, owner: Owner | None = None) -> np.ndarray:
    """Kept arrays are shared, so they become read-only."""
    array.flags.writeable = False
    with _lock:
        if _weigh(array) <= _kept.maxsize:
            _kept[key] = array
        if owner is not None:
            keys = owner.kept_keys
            keys.add(key)
            if len(keys) > 2 * len(_kept):  # most have been evicted
                keys.intersection_update(_kept)
    _drop_orphans()
    return array


def remember(key: Hashable, make: Callable[[], np.ndarray], owner: Owner | None = None) -> np.ndarray:
    array = recall(key)
    return keep(key, make(), owner) if array is None else array


def set_aside(arrays: Mapping[Name, np.ndarray]) -> dict[Name, np.ndarray]:
    """Read-only copies of arrays that cannot be made again, and so cannot be dropped to keep the budget.

    Unless they are small, they lie in a nameless file. The system then pages them in and out as it needs.
    """
    numbers = {name: array for name, array in arrays.items() if array.size and not array.dtype.hasobject}
    copies: dict[Name, np.ndarray] = {}
    if sum(array.nbytes for array in numbers.values()) >= _SET_ASIDE_BYTES:
        with suppress(OSError):  # with no room on the disk, memory has to do
            copies = _mapped(numbers)
    copies = {name: copies[name] if name in copies else array.copy() for name, array in arrays.items()}
    for copy in copies.values():
        copy.flags.writeable = False
    return copies


def _mapped(arrays: Mapping[Name, np.ndarray]) -> dict[Name, np.ndarray]:
    import mmap
    import tempfile

    starts = {}
    with tempfile.TemporaryFile(prefix="sporescope-") as file:
        for name, array in arrays.items():
            file.write(bytes(-file.tell() % _ALIGNMENT))
            starts[name] = file.tell()
            file.write(array.ravel().data)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return {name: np.ndarray(array.shape, array.dtype, mapped, starts[name]) for name, array in arrays.items()}


def _disown(keys: set[Hashable]) -> None:
    _orphans.append(keys)
    _drop_orphans()


def _drop_orphans() -> None:
    # An owner can go at any moment, also while this very thread holds the lock. The next `keep` then catches up.
    while _orphans and _lock.acquire(blocking=False):
        try:
            for key in _orphans.pop() if _orphans else ():
                _kept.pop(key, None)
        finally:
            _lock.release()


@cache
def reuse_freed_memory() -> None:
    """Freeing a block this large raises glibc's mmap threshold, so layers reuse memory instead of faulting it in."""
    np.empty(_MAPPED_BYTES, np.uint8)


@contextmanager
def recycling() -> Iterator[None]:
    """Within this, `empty` reuses large arrays that have been freed. The system would have to clear fresh ones."""
    reuse_freed_memory()
    token = _spare.set([])
    try:
        yield
    finally:
        _spare.reset(token)


def empty(shape: tuple[int, ...], dtype: np.dtype, read_often: bool = False) -> np.ndarray:
    """Like `np.empty`, for a kernel's result. It starts on a cache line if it is large or will be read often."""
    size = math.prod(shape) * dtype.itemsize
    if size < _ALIGNED_BYTES and not read_often:
        return np.empty(shape, dtype)
    size += _ALIGNMENT
    if size <= _MAPPED_BYTES or (spare := _spare.get()) is None:
        block = np.empty(size, np.uint8)
    else:
        while spare and spare[-1].size != size:
            spare.pop()
        owner = spare.pop() if spare else np.empty(size, np.uint8)
        block = np.frombuffer(owner.data, np.uint8)  # every view of it will keep it alive
        weakref.finalize(block, spare.append, owner).atexit = False
    return np.ndarray(shape, dtype, block, -addressof(c_char.from_buffer(block.data)) % _ALIGNMENT)
