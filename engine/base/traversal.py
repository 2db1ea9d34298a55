"""Graph traversal without recursion, since a chain of nodes can be deeper than Python's stack."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Vertex = TypeVar("Vertex")


def post_order(
    roots: Iterable[Vertex],
    children: Callable[[Vertex], Iterable[Vertex]],
    key: Callable[[Vertex], Hashable] = lambda vertex: vertex,
) -> Iterator[Vertex]:
    """Each vertex that the roots lead to, once, after its children, from left to right. `key` is its identity."""
    seen: set[Hashable] = set()
    path: list[Vertex] = []
    unvisited = [iter(roots)]  # the roots, then the children of each vertex on the path
    while unvisited:
        for vertex in unvisited[-1]:
            if (identity := key(vertex)) not in seen:
                seen.add(identity)
                path.append(vertex)
                unvisited.append(iter(children(vertex)))
                break
        else:
            unvisited.pop()
            if path:
                yield path.pop()
