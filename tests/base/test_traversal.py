import random

from engine.base.traversal import post_order


def recursively(vertices, edges, seen):
    for vertex in vertices:
        if vertex not in seen:
            seen.add(vertex)
            yield from recursively(edges[vertex], edges, seen)
            yield vertex


def test_post_order_is_that_of_the_recursive_definition_also_with_cycles():
    rng = random.Random(0)
    for _ in range(200):
        edges = [rng.choices(range(12), k=rng.randrange(4)) for _ in range(12)]
        roots = rng.choices(range(12), k=3)
        assert list(post_order(roots, edges.__getitem__)) == list(recursively(roots, edges, set()))


def test_post_order_takes_any_depth_and_tells_vertices_apart_by_their_key():
    assert list(post_order([10_000], lambda n: [n - 1] if n else [])) == list(range(10_001))
    assert list(post_order([[], []], iter, key=id)) == [[], []]
