"""Orders nodes so that each runs after those that it reads."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from engine.ir.graph import Node


def topological_order(nodes: Sequence[Node]) -> tuple[list[int], list[int]]:
    """The runnable order nearest to the given one, and the nodes on or behind a cycle (Kahn's algorithm)."""
    producer = {tensor: place for place, node in enumerate(nodes) for tensor in node.outputs}
    if all(producer.get(tensor, -1) < place for place, node in enumerate(nodes) for tensor in node.inputs):
        return [node.index for node in nodes], []

    waits = [0] * len(nodes)
    readers = defaultdict(list)
    for place, node in enumerate(nodes):
        for tensor in filter(producer.__contains__, node.inputs):
            waits[place] += 1
            readers[producer[tensor]].append(place)
    ready = [place for place, count in enumerate(waits) if not count]
    order = []
    while ready:
        done = heapq.heappop(ready)
        order.append(nodes[done].index)
        for place in readers[done]:
            waits[place] -= 1
            if not waits[place]:
                heapq.heappush(ready, place)
    return order, [node.index for node, count in zip(nodes, waits) if count]
