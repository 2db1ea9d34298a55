"""The sizes that one axis may have, in the shortest terms: a least, a most, and a pattern that repeats."""

from typing import NamedTuple

import numpy as np

from engine.sizing.periodic import Allowed

Run = tuple[int, int]  # the first and the last
_MOST_RUNS = 6  # in words
_MOST_LISTED = 128  # in Python


class Limit(NamedTuple):
    """One thing that a size has to be."""

    python: str  # with {0} for the symbol
    words: str
    counts: bool = True  # whether a unit can follow the words


def limits_of(allowed: Allowed) -> list[Limit] | None:
    """What all holds of exactly these sizes; None if that takes too much to say."""
    members = allowed.members()
    if not members.size:
        return None
    if not allowed.endless:
        runs = _runs(members)
        if len(runs) == 1 and runs[0][0] < runs[0][1]:
            return [*_least(runs[0][0], 1), _most(runs[0][1])]
        if len(runs) <= 3:
            return [_among(runs)]
        span = allowed.table[members[0] - 1 : members[-1]]
        period = runs[-1][0] - runs[-2][0]
        if (span[period:] != span[:-period]).any():
            return [_among(runs)] if len(runs) <= _MOST_LISTED else None
        start, ends = int(members[0]), [_most(runs[-1][1])]
    else:
        cycle = allowed.table[-allowed.period :]
        period = next(p for p in range(1, len(cycle) + 1) if len(cycle) % p == 0 and (cycle == np.roll(cycle, p)).all())
        start, ends = allowed.start, []
    repeating = np.zeros(period, bool)
    repeating[np.arange(start, start + period) % period] = allowed.has(np.arange(start, start + period))
    early = np.arange(1, start)
    departures = early[allowed.has(early) != repeating[early % period]]
    regular = np.arange(period) + (departures[-1] + 1 if departures.size else 1)
    least = int(regular[repeating[regular % period]][0])
    first = int(np.flatnonzero(np.roll(repeating, -1))[0]) + 1
    pattern, others = _pattern(repeating), _runs(members[members < least])
    if pattern is None or len(others) > _MOST_LISTED:
        return None
    limits = [*pattern, *_least(least, first), *ends]
    if not others:
        return limits
    small = _among(others)
    python = " and ".join(f"({limit.python})" if " or " in limit.python else limit.python for limit in limits)
    return [
        Limit(f"{python} or {small.python}", f"{', '.join(limit.words for limit in limits)}, or else {small.words}")
    ]


def _least(size: int, anyway: int) -> list[Limit]:
    return [Limit(f"{{0}} >= {size}", f"at least {size}")] if size > anyway else []


def _most(size: int) -> Limit:
    return Limit(f"{{0}} <= {size}", f"at most {size}")


def _among(runs: list[Run]) -> Limit:
    python = [f"{{0}} == {a}" if a == b else f"{{0}} <= {b}" if a == 1 else f"{a} <= {{0}} <= {b}" for a, b in runs]
    words = " or ".join(str(a) if a == b else f"{a} to {b}" for a, b in runs)
    if len(runs) > _MOST_RUNS:
        singles = ", ".join(str(a) for a, b in runs if a == b)
        python = [text for text, (a, b) in zip(python, runs) if a < b] + ([f"{{0}} in [{singles}]"] if singles else [])
        words = f"one of {sum(b - a + 1 for a, b in runs)} sizes from {runs[0][0]} to {runs[-1][1]}"
    return Limit(" or ".join(python), f"exactly {words}" if words.isdecimal() else words)


def _pattern(repeating: np.ndarray) -> list[Limit] | None:
    """`repeating` says which remainders pass."""
    period = len(repeating)
    if repeating.all():
        return []
    runs = _runs(np.flatnonzero(repeating))
    if repeating[0] and repeating[-1]:  # one run goes through a multiple
        runs = [(runs[-1][0] - period, runs[0][1]), *runs[1:-1]]
    if len(runs) > _MOST_RUNS:
        return None
    python, words = [], []
    for first, last in runs:
        shifted = f"({{0}} {'+' if first < 0 else '-'} {abs(first)})" if first else "{0}"
        python.append(f"{{0}} % {period} == {first}" if first == last else f"{shifted} % {period} <= {last - first}")
        ends = (f"{period}k {'-' if end < 0 else '+'} {abs(end)}" if end else f"{period}k" for end in (first, last))
        words.append(" to ".join(dict.fromkeys(ends)))
    return [Limit(" or ".join(python), f"a multiple of {period}" if runs == [(0, 0)] else " or ".join(words), False)]


def _runs(sizes: np.ndarray) -> list[Run]:
    pieces = np.split(sizes, np.flatnonzero(np.diff(sizes) > 1) + 1)
    return [(int(piece[0]), int(piece[-1])) for piece in pieces if piece.size]
