"""Shares a kernel's parts among threads. Which thread does a part never changes a bit of the result."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

from engine.base.errors import UsageError

Part = TypeVar("Part")

_MOST_THREADS = 4  # more would only wait for Python's lock
_SMALL_KERNELS = ("SkylakeX", "Cooperlake", "SapphireRapids")  # OpenBLAS's names for AVX-512
_TRIAL_SECONDS = 0.01  # of shared work, after which it is judged
_REST_SECONDS = 0.5  # without helpers, when they have found no free core
_LEAST_CORES = 1.15  # at work on average, for the helpers to be worth waking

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


def threads() -> int:
    if _threads is not None:
        return min(_threads, _MOST_THREADS)
    # Without small kernels, the threads of BLAS take the cores themselves.
    return min(_blas()[0].num_threads, _MOST_THREADS) if has_small_kernels() else 1


class _Helpers:
    """Threads that wait for jobs, and a record of whether the machine has had cores for them."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.resting_until = 0.0
        self._seconds = self._core_seconds = 0.0
        with suppress(RuntimeError):  # no more threads can be started, and so the caller does every part
            for _ in range(_MOST_THREADS - 1):
                threading.Thread(target=self._serve, name="sporescope", daemon=True).start()

    def _serve(self) -> None:
        while True:
            self.jobs.get()()

    def record(self, seconds: float, core_seconds: float) -> None:
        self._seconds += seconds
        self._core_seconds += core_seconds
        if self._seconds > _TRIAL_SECONDS:
            if self._core_seconds < _LEAST_CORES * self._seconds:
                self.resting_until = time.perf_counter() + _REST_SECONDS
            self._seconds = self._core_seconds = 0.0


@cache
def _helpers(process: int) -> _Helpers:
    """By process, since threads do not survive a fork."""
    return _Helpers()


def share(work: Callable[[Part], object], parts: Sequence[Part], least: int = 2) -> None:
    """Calls `work` on each part, with helpers if there are at least that many parts."""
    if len(parts) >= least and not _sharing.get() and (count := threads()) > 1:
        helpers = _helpers(os.getpid())
        if time.perf_counter() > helpers.resting_until:
            _with_helpers(work, parts, helpers, min(count, len(parts)) - 1)
            return
    for part in parts:
        work(part)


def _with_helpers(work: Callable[[Part], object], parts: Sequence[Part], helpers: _Helpers, count: int) -> None:
    """The caller starts at once, and does not wait for a helper that has not begun."""
    started = time.perf_counter()
    queue = iter(parts)
    errors: list[BaseException] = []
    core_seconds: list[float] = []

    def take_parts(working: threading.Lock) -> None:
        if not working.acquire(blocking=False):
            return
        _sharing.set(True)
        start = time.thread_time()
        try:
            for part in queue:
                work(part)
        except BaseException as error:
            errors.append(error)
            deque(queue, 0)  # so that the others stop too
        finally:
            core_seconds.append(time.thread_time() - start)
            working.release()

    own, *others = (threading.Lock() for _ in range(count + 1))
    for working in others:
        helpers.jobs.put(partial(copy_context().run, take_parts, working))
    copy_context().run(take_parts, own)
    for working in others:
        working.acquire()
    if errors:
        raise errors[0]
    helpers.record(time.perf_counter() - started, sum(core_seconds))
