"""Properties of the graph's layout, read from the geometry that the browser receives."""

import itertools
import json
import random
from collections import defaultdict
from types import SimpleNamespace

import pytest

from inspector.graph import Box, Call, Link, draw


def place(boxes, links, calls=()):
    return SimpleNamespace(**json.loads(draw(boxes, links, calls).geometry.content))


def place_pairs(count, pairs):
    """Plain boxes that each have one output."""
    return place([Box(i, "Add") for i in range(count)], [Link(source, target, source) for source, target in pairs])


def random_graph(seed, cycles=False, groups=1):
    """Boxes out of order, of many sizes, some isolated and some with several outputs."""
    rng = random.Random(seed)
    count = rng.randint(2, 60)
    boxes = [
        Box(i, "x" * rng.randint(1, 30), group=3 * rng.randrange(groups), detail=rng.choice(["", "weights 3×3"]))
        for i in range(count)
    ]
    links = []
    for target in range(1, count):
        for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
            source = rng.randrange(count) if cycles else rng.randrange(max(0, target - rng.choice([2, 30])), target)
            links.append(Link(source, target, 3 * source + rng.choice([0, 0, 0, 1, 2])))
    calls = [Call(rng.randrange(count), rng.choice(boxes).group) for _ in range(groups - 1)]
    rng.shuffle(boxes)
    return place(boxes, links, calls)


def rectangles(graph):
    return [
        (x - width / 2, graph.top[layer], x + width / 2, graph.top[layer] + height)
        for x, width, layer, height in zip(graph.x, graph.width, graph.layer, graph.height)
    ]


def lanes(graph):
    """The vertical run of each link that does not simply go to the next layer, with the tensor that it carries."""
    for source, target, tensor, x in zip(graph.source, graph.target, graph.tensor, graph.lane):
        start, end = graph.layer[source], graph.layer[target]
        if end > start + 1:
            yield (source, tensor), (x - 1, graph.top[start + 1], x + 1, graph.bend[end - 1])
        elif end <= start:
            yield (source, tensor), (x - 1, graph.top[end], x + 1, graph.bend[start])


def overlap(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def crossings(graph):
    """Pairs of edges that swap sides between one layer and the next."""
    gaps = defaultdict(set)
    for source, target, port, lane in zip(graph.source, graph.target, graph.port, graph.lane):
        path = [port, *[lane] * (graph.layer[target] - graph.layer[source] - 1), graph.x[target]]
        for layer, step in enumerate(itertools.pairwise(path), graph.layer[source]):
            gaps[layer].add(step)
    return sum((a[0] - b[0]) * (a[1] - b[1]) < 0 for gap in gaps.values() for a, b in itertools.combinations(gap, 2))


@pytest.mark.parametrize("cycles", [False, True])
@pytest.mark.parametrize("groups", [1, 3])
def test_boxes_lanes_and_labels_keep_clear_of_each_other(cycles, groups):
    for seed in range(40):
        graph = random_graph(seed, cycles, groups)
        boxes, runs = rectangles(graph), set(lanes(graph))
        labels = {
            (port + 2, boxes[source][3], port + 5 + graph.labelRoom, graph.bend[graph.layer[source]])
            for source, tensor, port in zip(graph.source, graph.tensor, graph.port)
            if tensor >= 0
        }
        solids = [*boxes, *labels]
        assert not any(overlap(a, b) for a, b in itertools.combinations(solids, 2)), seed
        assert not any(overlap(run, solid) for _, run in runs for solid in solids), seed
        assert not any(overlap(a, b) for (one, a), (other, b) in itertools.combinations(runs, 2) if one != other), seed
        assert all(boxes[source][0] < port < boxes[source][2] for source, port in zip(graph.source, graph.port))


def test_edges_go_downward_and_each_tensor_has_one_lane():
    for seed in range(60):
        graph = random_graph(seed)
        boxes = rectangles(graph)
        assert all(boxes[source][3] < boxes[target][1] for source, target in zip(graph.source, graph.target)), seed
        runs = list(lanes(graph))
        assert len({(wire, run[0]) for wire, run in runs}) == len({wire for wire, _ in runs}), seed


def test_each_box_is_inside_its_own_frame():
    boxes = [Box(i, "Add", group=group) for i, group in enumerate([5, 0, 5, 0, 0, 2])]
    graph = place(boxes, [Link(0, 2, 0), Link(1, 3, 1), Link(1, 4, 1), Link(3, 5, 3)], [Call(4, 5)])
    frames = dict(zip([0, 2, 5], graph.frames, strict=True))
    assert not any(overlap(a, b) for a, b in itertools.combinations(graph.frames, 2))
    for box, (left, top, right, bottom) in zip(boxes, rectangles(graph)):
        frame = frames[box.group]
        assert frame[0] < left and frame[1] < top and right < frame[2] and bottom < frame[3]
    assert graph.title[graph.target[-1]] == "subgraph 5"


def test_a_deep_chain_is_straight():
    count = 20_000
    graph = place_pairs(count, [(i + 1, i) for i in range(count - 1)])
    assert set(graph.x) == {0}
    assert graph.layer == list(reversed(range(count)))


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
    assert len(set(graph.lane)) <= 12


def test_a_late_input_sits_just_above_its_consumer():
    graph = place_pairs(7, [(0, 1), (1, 2), (2, 3), (3, 4), (5, 6), (6, 4)])
    assert graph.layer == [0, 1, 2, 3, 4, 2, 3]


def test_no_boxes_and_no_links():
    assert place([], []).x == []
    assert len(set(place_pairs(5, []).x)) == 5
