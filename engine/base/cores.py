"""Shares a kernel's parts among threads. Which thread does a part never changes a bit of the result."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from engine.base.errors import UsageError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Part = TypeVar("Part")

_MOST_THREADS = 4  # more would only wait for Python's lock
_SMALL_KERNELS = ("SkylakeX", "Cooperlake", "SapphireRapids")  # OpenBLAS's names for AVX-512

_threads: int | None = None
_sharing = ContextVar("sharing", default=False)


@cache
def _blas() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def has_small_kernels() -> bool:
    """Whether BLAS multiplies small matrices where they lie, on one thread, instead of copying them first."""
    return {getattr(library, "architecture", "") in _SMALL_KERNELS for library in _blas()} == {True}


def set_threads(count: int | None) -> None:
    """Use at most this many threads from now on. With None, the engine uses as many as numpy's BLAS may."""
    global _threads
    if count is not None and not (isinstance(count, int) and count > 0):
        raise UsageError(f"The number of threads is a whole number from 1, or None, and not {count!r}.")
    _threads = count


def available() -> int:
    """The threads that a kernel can use here and now."""
    if _sharing.get():
        return 1
    if _threads is not None:
        return min(_threads, _MOST_THREADS)
    # Without small kernels, the threads of BLAS take the cores themselves.
    return min(_blas()[0].num_threads, _MOST_THREADS) if has_small_kernels() else 1


@cache
def _pool(process: int) -> "ThreadPoolExecutor":
    """One per process, since threads do not survive a fork."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_THREADS - 1, "sporescope")


def share(work: Callable[[Part], object], parts: Sequence[Part], least: int = 2) -> None:
    """Calls `work` on each part. The caller starts at once, and never waits for a thread that has found no core."""
    if len(parts) < least or (threads := available()) < 2:
        for part in parts:
            work(part)
        return
    queue = iter(parts)

    def take_parts() -> None:
        _sharing.set(True)
        try:
            for part in queue:
                work(part)
        finally:
            deque(queue, 0)  # after an error, the others stop too

    helpers = []
    try:
        with suppress(RuntimeError):  # no thread can be started, as when Python is exiting
            for _ in range(min(threads, len(parts)) - 1):
                helpers.append(_pool(os.getpid()).submit(copy_context().run, take_parts))
        copy_context().run(take_parts)
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
