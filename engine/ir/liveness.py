"""Liveness: a value is held from the first step that uses it to the last. A step uses what it reads and writes."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

Value = TypeVar("Value", bound=Hashable)


def dead_after(uses: Sequence[Iterable[Value]], kept: Iterable[Value] = ()) -> list[list[Value]]:
    """For each step, the values that it is the last to use. Those that are `kept` live to the end."""
    last = {value: step for step, values in enumerate(uses) for value in values}
    for value in kept:
        last.pop(value, None)
    dead: list[list[Value]] = [[] for _ in uses]
    for value, step in last.items():
        dead[step].append(value)
    return dead


def live_totals(
    uses: Sequence[Sequence[Value]], size: Callable[[Value], int], given: Iterable[Value], kept: Iterable[Value]
) -> Iterator[int]:
    """For each step, the total size of the values that are live during it. The `given` ones live from the start."""
    live = {value: size(value) for value in given}
    total = sum(live.values())
    for values, dead in zip(uses, dead_after(uses, kept)):
        for value in values:
            if value not in live:
                live[value] = size(value)
                total += live[value]
        yield total
        total -= sum(map(live.pop, dead))
