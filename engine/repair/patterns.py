"""Puts into words which sizes pass, claiming nothing beyond the range in which each was tried."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

_MOST_LISTED = 6


class Pattern(NamedTuple):
    """The sizes that pass on one axis, while the other axes keep sizes that do."""

    axes: tuple[tuple[int, int], ...]  # input tensor and axis; several if they change together
    label: str  # such as "height"
    low: int
    high: int  # every size from `low` to `high` was tried
    passing: tuple[int, ...]


def _rule(pattern: Pattern, plural: bool) -> str:
    low, high, passing = pattern[2:]
    first, last, gaps = passing[0], passing[-1], {b - a for a, b in pairwise(passing)}
    if len(passing) == 1:
        return f"must be {first}"
    if gaps == {1}:
        bounds = {(True, True): f"from {first} to {last}", (True, False): f"at least {first}"}
        bounds[False, True] = f"at most {last}"
        found = bounds.get((first > low, last < high))
        return f"must be {found}" if found else "can be anything"
    step = min(gaps)
    if len(gaps) == 1 and last + step > high:
        words = f"{'multiples' if plural else 'a multiple'} of {step}"
        words = f"{first % step} more than a multiple of {step}" if first % step else words
        return f"must be {words}" + (f", from {first} on" if first - step >= low else "")
    runs = [[passing[0]]]
    for before, size in pairwise(passing):
        runs += [] if size == before + 1 else [[]]
        runs[-1].append(size)
    listed = [f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    more = " or some larger sizes" if len(listed) > _MOST_LISTED else ""
    return f"must be one of {', '.join(listed[:_MOST_LISTED])}{more}"


def sentences(patterns: Sequence[Pattern]) -> list[str]:
    """Such as "height and width must be multiples of 32 (tried: every height from 192 to 288, ...)"."""
    alike: dict[str, list[Pattern]] = {}
    for pattern in patterns:
        if pattern.passing:
            alike.setdefault(_rule(pattern, plural=False), []).append(pattern)
    found = []
    for group in alike.values():
        ranges = ", ".join(f"{p.label + ' ' if len(group) > 1 else 'every size '}{p.low} to {p.high}" for p in group)
        manner = ", one axis at a time" if len(group) > 1 else ""
        labels = " and ".join(pattern.label for pattern in group)
        found.append(f"{labels} {_rule(group[0], len(group) > 1)} (tried {ranges}{manner})")
    return found
