"""Packs columns of boxes and edges to the left and right of a spine: the longest path."""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from inspector.graph.layers import Ints

LANE_REACH = 8


class Column(NamedTuple):
    """A chain of boxes from layer `start`, then a lane down to layer `stop` (exclusive). Either may be empty."""

    start: int
    stop: int
    reaches: tuple[list[int], list[int]]  # The room that each box needs to the left of the axis, and to the right.


def pack(columns: list[Column], linked: list[list[int]], layers: int) -> tuple[Ints, Ints]:
    """The x of each column, and how far each layer then reaches to the left and to the right.

    The first is the spine, at 0. Every other goes next to those already placed, on the side of the columns that it is
    linked to. Short columns go first, so that a long skip passes around the short ones instead of crossing them.
    """
    outline = np.zeros((2, layers), np.int64)
    # Indexing a memoryview is several times quicker than indexing an array; long lanes still use the array.
    sides = outline[0].data, outline[1].data
    x = [0] * len(columns)
    queued = [False] * len(columns)
    queue: list[tuple[int, int, int]] = []

    def enqueue(indices: list[int]) -> None:
        for index in indices:
            if not queued[index]:
                queued[index] = True
                start, stop, _ = columns[index]
                # Equally long columns with the same remainder cannot overlap, so they share one x.
                heappush(queue, (stop - start, start % (stop - start), index))

    def clearance(side: int, column: Column) -> int:
        start, stop, reaches = column.start, column.stop, column.reaches[1 - side]
        lane = start + len(reaches)
        taken = sides[side]
        distance = max(map(int.__add__, taken[start:lane], reaches), default=0)
        if lane < stop:
            widest = max(taken[lane:stop]) if stop - lane < 64 else int(outline[side, lane:stop].max())
            distance = max(distance, widest + LANE_REACH)
        return distance

    def occupy(side: int, column: Column, distance: int) -> None:
        start, stop, reaches = column.start, column.stop, column.reaches[side]
        taken = sides[side]
        for layer, reach in enumerate(reaches, start):
            taken[layer] = distance + reach
        outline[side, start + len(reaches) : stop] = distance + LANE_REACH

    queued[0] = True
    occupy(0, columns[0], 0)
    occupy(1, columns[0], 0)
    enqueue(linked[0])
    for seed in range(len(columns)):
        if not queue and not queued[seed]:
            enqueue([seed])
        while queue:
            index = heappop(queue)[2]
            column = columns[index]
            pull = sum([x[other] for other in linked[index]])
            if pull:
                side = int(pull > 0)
                distance = clearance(side, column)
            else:
                left, right = clearance(0, column), clearance(1, column)
                side, distance = (1, right) if right <= left else (0, left)
            occupy(side, column, distance)
            x[index] = distance if side else -distance
            enqueue(linked[index])
    return np.array(x, np.int64), outline
