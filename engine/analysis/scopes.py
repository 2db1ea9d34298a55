"""The scopes in nodes' names, as ONNX exporters, TensorFlow and MindSpore write them."""

from collections.abc import Iterable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import groupby, takewhile

from engine.base.traversal import post_order

Path = tuple[str, ...]
Feeders = Mapping[int, Sequence[int]]  # by node, the earlier nodes that it reads

_DEEPEST = 16  # scopes; the time to fold grows with the depth
_MOST_ADOPTED = 24  # connected nodes without a scope; more than that are a part of the model in their own right
_FUSION_PREFIX = "layer_norm_"  # the converter puts it before the name of the last node that it fused


def split_name(name: str) -> tuple[Path | None, str]:
    """A name's scopes, and the rest. None if it has none, which is how the converter names its own nodes."""
    if "/" not in name:
        return None, name
    first = name.partition(";")[0]  # TensorFlow Lite lists the names of all that it fused
    *scopes, rest = first.removeprefix(_FUSION_PREFIX).split("/")
    if scopes == ["Default"]:
        return None, rest
    return tuple(scope for scope in scopes if scope and scope != "Default")[:_DEEPEST], rest


def paths_of(names: Mapping[int, str], feeders: Feeders) -> dict[int, Path]:
    """Each node's scopes. One whose name has none is put in the innermost scope that holds its neighbours."""
    paths = {node: path for node, name in names.items() if (path := split_name(name)[0]) is not None}
    if not paths:
        return dict.fromkeys(names, ())
    neighbours: dict[int, list[int]] = {node: [] for node in names if node not in paths}
    for node in names:
        for feeder in feeders[node]:
            if node in neighbours:
                neighbours[node].append(feeder)
            if feeder in neighbours:
                neighbours[feeder].append(node)
    for start in neighbours:
        if start not in paths:
            joined = list(post_order([start], lambda node: filter(neighbours.__contains__, neighbours[node])))
            around = [paths[other] for node in joined for other in neighbours[node] if other not in neighbours]
            paths |= dict.fromkeys(joined, common_path(around) if len(joined) <= _MOST_ADOPTED else ())
    return paths


def common_path(paths: Iterable[Path]) -> Path:
    return tuple(level[0] for level in takewhile(lambda level: len(set(level)) == 1, zip(*paths)))


def convex_parts(owners: Mapping[int, str | int], feeders: Feeders) -> list[list[int]]:
    """Split nodes, given in running order, by their owners, into parts of which each reads only earlier ones.

    An owner gets several parts only if paths leave it and come back, as they do with a layer that is called twice.
    """
    runs = [list(run) for _, run in groupby(owners, owners.__getitem__)]
    members: dict[str | int, list[int]] = {}
    for run in runs:
        members.setdefault(owners[run[0]], []).extend(run)
    if len(members) == len(runs):
        return runs

    # Kahn's algorithm on nodes, which takes a whole owner at a time for as long as one is ready.
    place = {node: position for position, node in enumerate(owners)}
    readers: dict[int, list[int]] = {node: [] for node in owners}
    waits, outside = dict.fromkeys(owners, 0), dict.fromkeys(members, 0)
    for node, owner in owners.items():
        for feeder in filter(owners.__contains__, feeders[node]):
            readers[feeder].append(node)
            waits[node] += 1
            outside[owner] += owners[feeder] != owner
    ready = {owner: [node for node in nodes if not waits[node]] for owner, nodes in members.items()}
    whole = [(place[members[owner][-1]], owner) for owner, count in outside.items() if not count]
    heapify(whole)
    left = set(owners)
    earliest = (node for node in owners if node in left)
    parts = []
    while left:
        owner = heappop(whole)[1] if whole else owners[next(earliest)]
        part = []
        while ready[owner]:
            part.append(ready[owner].pop())
            for reader in readers[part[-1]]:
                other = owners[reader]
                waits[reader] -= 1
                if not waits[reader]:
                    ready[other].append(reader)
                if other != owner:
                    outside[other] -= 1
                    if not outside[other]:
                        heappush(whole, (place[members[other][-1]], other))
        left.difference_update(part)
        parts.append(sorted(part, key=place.__getitem__))
    return parts
