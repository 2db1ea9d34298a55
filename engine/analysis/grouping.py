"""Where to cut a sequence of boxes, given in an order in which they can run, into groups."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, pairwise
from math import ceil

from engine.analysis.scopes import Feeders

_LONGEST_PERIOD = 8
_MOST_LIVE = 4  # results that may cross a block's end: its own, and those that all blocks share, such as a mask


def live_counts(boxes: Sequence[Sequence[int]], feeders: Feeders) -> list[int]:
    """For each place before, between and after boxes of nodes, how many earlier nodes are read further on."""
    place = {node: position for position, nodes in enumerate(boxes) for node in nodes}
    last_read = {feeder: position for node, position in place.items() for feeder in feeders[node]}
    changes = [0] * (len(boxes) + 1)
    for node, last in last_read.items():
        if place.get(node, last) < last:
            changes[place[node] + 1] += 1
            changes[last + 1] -= 1
    return list(accumulate(changes))


def blocks(live: Sequence[int]) -> list[slice]:
    """Single-entry, single-exit blocks. If one would hold most boxes, results that pass by them all are let through."""
    count = len(live) - 1
    for most in range(1, _MOST_LIVE + 1):
        cuts = [place for place, crossing in enumerate(live) if crossing <= most]
        if max(stop - start for start, stop in pairwise(cuts)) <= count / 2:
            return [slice(*ends) for ends in pairwise(cuts)]
    return [slice(place, place + 1) for place in range(count)]


def even_runs(live: Sequence[int], most: int) -> list[slice]:
    """At most `most` runs of about one length, cut where the fewest results cross."""
    count = len(live) - 1
    runs = min(most, ceil(count / most))
    reach = count // runs // 3
    cuts = [0]
    for middle in (number * count // runs for number in range(1, runs)):
        near = range(middle - reach, middle + reach + 1)
        cuts.append(min((live[place], abs(place - middle), place) for place in near)[2])
    return [slice(*ends) for ends in pairwise([*cuts, count])]


def periods(signatures: Sequence[Hashable]) -> Iterator[slice]:
    """Each turn of a pattern that repeats, such as A B A B, and singly whatever is in no pattern."""
    start, count = 0, len(signatures)
    while start < count:
        period, turns = 1, 1
        for length in range(1, min(_LONGEST_PERIOD, (count - start) // 2) + 1):
            stop = start + length
            while stop < count and signatures[stop] == signatures[stop - length]:
                stop += 1
            found = (stop - start) // length
            if found > 1 and found * length > turns * period:
                period, turns = length, found
        for _ in range(turns):
            yield slice(start, start + period)
            start += period
