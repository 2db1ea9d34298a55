"""How long work says how far it has got, to whoever watches this thread: a terminal, the page, or nobody.

A watcher stops the work by raising. So only loops that leave nothing half changed are tracked.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")
Watcher = Callable[[int, int, str], object]  # told how much is done, of how much, and what the work is

PULSE_SECONDS = 0.1  # how often work that waits for another process or thread reports


@dataclass
class _Watch:
    report: Watcher
    rest: Callable[[], object]
    shown: tuple[int, int, str] | None = None  # of the outermost stage


_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watched(report: Watcher, rest: Callable[[], object] = lambda: None) -> Iterator[None]:
    """`rest` is called whenever no stage is under way any more."""
    token = _watch.set(_Watch(report, rest))
    try:
        yield
    finally:
        _watch.reset(token)


@contextmanager
def unwatched() -> Iterator[None]:
    """For work that would leave something half changed if it were stopped."""
    token = _watch.set(None)
    try:
        yield
    finally:
        _watch.reset(token)


@contextmanager
def stage(words: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the amount that is done. A stage within another repeats the outer one's report."""
    watch = _watch.get()
    is_outermost = watch is not None and watch.shown is None

    def advance(done: int) -> None:
        if watch and is_outermost:
            watch.shown = min(done, total), total, words
        if watch and watch.shown:
            watch.report(*watch.shown)

    try:
        advance(0)
        yield advance
    finally:
        if watch and is_outermost:
            watch.shown = None
            watch.rest()


def tracked(items: Iterable[Item], words: str, total: int) -> Iterable[Item]:
    """For a `for` loop, of which each item is one unit of a stage."""
    return items if _watch.get() is None else _counted(items, words, total)


def _counted(items: Iterable[Item], words: str, total: int) -> Iterator[Item]:
    with stage(words, total) as advance:
        for done, item in enumerate(items, 1):
            yield item
            advance(done)
