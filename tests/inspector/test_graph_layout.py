"""Properties of the graph's layout, read from the geometry that the browser receives."""

import itertools
import json
import random
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest

from inspector.graph import Box, Link, draw


def place(boxes, links):
    graph = SimpleNamespace(**json.loads(draw(boxes, links).geometry.content))
    graph.layer = [sorted(set(graph.y)).index(y) for y in graph.y] if len(boxes) < 100 else None
    return graph


def place_pairs(count, pairs):
    """Plain boxes that each have one output."""
    return place([Box(i, "Add") for i in range(count)], [Link(source, target, source) for source, target in pairs])


def random_graph(seed, cycles=False, frames=0):
    """Boxes out of order, of many sizes, some isolated and some with several outputs, in frames at random."""
    rng = random.Random(seed)
    count = rng.randint(2, 60)
    parents, outer = [None], []
    for number in range(frames):
        outer.append(Box(f"f{number}", "x" * rng.randint(1, 60), parent=rng.choice(parents), form="frame"))
        parents.append(outer[-1].id)
    boxes = [
        Box(
            i,
            "x" * rng.randint(1, 30),
            detail=rng.choice(["", "weights 3×3"]),
            parent=rng.choice(parents),
            form=rng.choice(["plain", "plain", "folded"]),
            computed=rng.random() < 0.2,
        )
        for i in range(count)
    ]
    links = []
    for target in range(1, count):
        for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
            source = rng.randrange(count) if cycles else rng.randrange(max(0, target - rng.choice([2, 30])), target)
            links.append(Link(source, target, 3 * source + rng.choice([0, 0, 0, 1, 2])))
    calls = [Link(rng.randrange(count), frame.id, -1) for frame in outer[:2]]
    rng.shuffle(boxes)
    return place([*outer, *boxes], [*links, *calls])


def rectangles(graph):
    return [
        (x - width / 2, y, x + width / 2, y + height)
        for x, y, width, height in zip(graph.x, graph.y, graph.width, graph.height)
    ]


def pieces(graph):
    """Each stretch of each edge, with the tensor that it carries."""
    for source, tensor, route in zip(graph.source, graph.tensor, graph.route):
        for start, end in itertools.pairwise(zip(route[::2], route[1::2])):
            yield (source, tensor), start, end


def lanes(graph):
    """The vertical runs that are long enough to pass a box."""
    for wire, (x, y), (other_x, other_y) in pieces(graph):
        if x == other_x and abs(other_y - y) > 26:
            yield wire, (x - 1, min(y, other_y), x + 1, max(y, other_y))


def overlap(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def crossings(graph):
    """Pairs of edges that swap sides between one height and the next."""
    heights = sorted({y for route in graph.route for y in route[1::2]})
    gaps = defaultdict(set)
    for route in graph.route:
        passed = [y for y in heights if route[1] <= y <= route[-1]]
        for y, step in zip(passed, itertools.pairwise(np.interp(passed, route[1::2], route[::2]))):
            gaps[y].add(step)
    return sum((a[0] - b[0]) * (a[1] - b[1]) < 0 for gap in gaps.values() for a, b in itertools.combinations(gap, 2))


def boxes_keep_to_their_frames(graph):
    """Every box is inside its own frame, below the title, and meets no other box there."""
    boxes = rectangles(graph)
    for parent, (left, top, right, bottom) in zip(graph.parent, boxes):
        if parent >= 0:
            frame = boxes[parent]
            assert frame[0] < left and frame[1] + graph.titleBar <= top and right < frame[2] and bottom <= frame[3]
        assert graph.bounds["left"] < left and right < graph.bounds["right"] and bottom <= graph.bounds["bottom"]
    for (one, a), (other, b) in itertools.combinations(zip(graph.parent, boxes), 2):
        assert one != other or not overlap(a, b)


@pytest.mark.parametrize("cycles", [False, True])
@pytest.mark.parametrize("frames", [0, 4])
def test_boxes_edges_and_labels_keep_clear_of_each_other(cycles, frames):
    for seed in range(25):
        graph = random_graph(seed, cycles, frames)
        boxes_keep_to_their_frames(graph)
        boxes, runs = rectangles(graph), set(lanes(graph))
        labels = {
            (x + 2, y, x + 5 + graph.labelRoom, y + 16)
            for tensor, (x, y, *_) in zip(graph.tensor, graph.route)
            if tensor >= 0
        }
        solids = [*(box for box, form in zip(boxes, graph.form) if form != "frame"), *labels]
        assert not any(overlap(a, b) for a, b in itertools.combinations(solids, 2)), seed
        for (_, tensor), (x, y), (other_x, other_y) in set(pieces(graph)):
            covered = (min(x, other_x), min(y, other_y), max(x, other_x), max(y, other_y))
            assert not any(overlap(covered, solid) for solid in solids if tensor >= 0 or solid not in labels), seed
        apart = (
            (a, b) for (one, a), (other, b) in itertools.combinations(runs, 2) if one != other and -1 not in one + other
        )
        assert not any(overlap(a, b) for a, b in apart), seed
        for source, target, route in zip(graph.source, graph.target, graph.route):
            assert boxes[source][0] < route[0] < boxes[source][2] and route[1] == boxes[source][3], seed
            assert boxes[target][0] < route[-2] < boxes[target][2] and route[-1] == boxes[target][1], seed


def test_edges_go_downward_and_each_tensor_has_one_lane():
    for seed in range(60):
        graph = random_graph(seed)
        assert all(route[1::2] == sorted(route[1::2]) for route in graph.route), seed
        rows = sorted(set(graph.y))
        passing = [(wire, run[0]) for wire, run in lanes(graph) if any(run[1] <= y < run[3] for y in rows)]
        assert len(set(passing)) == len({wire for wire, _ in passing}), seed


def test_a_deep_chain_is_straight():
    count = 20_000
    graph = place_pairs(count, [(i + 1, i) for i in range(count - 1)])
    assert set(graph.x) == {0}
    assert graph.y == sorted(set(graph.y), reverse=True)


def test_nested_skips_leave_the_chain_straight_and_do_not_cross():
    graph = place_pairs(40, [(i, i + 1) for i in range(39)] + [(i, 39 - i) for i in range(0, 18, 2)])
    assert set(graph.x) == {0}
    assert crossings(graph) == 0


def test_parallel_branches_do_not_cross():
    pairs, fork, count = [], 0, 1
    for lengths in itertools.permutations([1, 2, 3, 5]):
        join = count + sum(lengths)
        for length in lengths:
            pairs += itertools.pairwise([fork, *range(count, count + length), join])
            count += length
        fork, count = join, join + 1
    assert crossings(place_pairs(count, pairs)) == 0


def test_overlapping_skips_reuse_lanes():
    graph = place_pairs(1000, [(i, i + 1) for i in range(999)] + [(i, i + 6) for i in range(994)])
    assert len({run[0] for _, run in lanes(graph) if run[3] - run[1] > 100}) <= 12


def test_a_late_input_sits_just_above_its_consumer():
    graph = place_pairs(7, [(0, 1), (1, 2), (2, 3), (3, 4), (5, 6), (6, 4)])
    assert graph.layer == [0, 1, 2, 3, 4, 2, 3]


def test_no_boxes_and_no_links():
    assert place([], []).x == []
    assert len(set(place_pairs(5, []).x)) == 5
