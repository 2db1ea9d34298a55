"""Which row each box sits in, and which boxes stand in one straight chain."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


def neighbours(count: int, sources: Ints, targets: Ints) -> list[list[int]]:
    """For each of `count` vertices, the targets of the links that leave it."""
    flat = targets[np.argsort(sources, kind="stable")].tolist()
    ends = np.bincount(sources, minlength=count).cumsum().tolist()
    return [flat[start:end] for start, end in zip([0, *ends], ends)]


def assign_layers(successors: list[list[int]], in_degrees: list[int]) -> tuple[list[int], list[int]]:
    """Each box's layer, and the length of the longest path that leaves it.

    A box sits just below its last producer. Feeders (an input, or a weight being decoded) sit just above their
    first consumer instead, which spares a long edge from the top of the graph.
    """
    count = len(successors)
    waiting, layer, feeder = in_degrees.copy(), [0] * count, [True] * count
    order: list[int] = []
    ready = [box for box in range(count) if not waiting[box]]
    unvisited = (box for box in range(count) if waiting[box] > 0)
    for _ in range(count):
        box = ready.pop() if ready else next(unvisited)  # With nothing ready, a cycle is broken here.
        waiting[box] = 0
        order.append(box)
        below = layer[box] + 1
        feeds_one = feeder[box] and len(successors[box]) == 1
        for successor in successors[box]:
            if waiting[successor]:
                if layer[successor] < below:
                    layer[successor] = below
                if not feeds_one:
                    feeder[successor] = False
                waiting[successor] -= 1
                if not waiting[successor]:
                    ready.append(successor)

    remaining = [0] * count
    for box in reversed(order):
        own, first_use = layer[box], count
        for successor in successors[box]:
            if layer[successor] > own:
                if layer[successor] < first_use:
                    first_use = layer[successor]
                if remaining[successor] >= remaining[box]:
                    remaining[box] = remaining[successor] + 1
        if feeder[box] and first_use < count:
            layer[box] = first_use - 1
    return layer, remaining


def find_chains(successors: list[list[int]], layer: list[int], remaining: list[int]) -> list[list[int]]:
    """Split the boxes into paths through consecutive layers, beginning with the longest path."""
    free = [True] * len(layer)
    chains = []
    for box in np.lexsort((np.array(layer), -np.add(layer, remaining))).tolist():
        if not free[box]:
            continue
        chain = []
        while box >= 0:
            chain.append(box)
            free[box] = False
            below, best, longest = layer[box] + 1, -1, -1
            for successor in successors[box]:
                if free[successor] and layer[successor] == below and remaining[successor] > longest:
                    best, longest = successor, remaining[successor]
            box = best
        chains.append(chain)
    return chains
