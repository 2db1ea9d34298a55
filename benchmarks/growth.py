"""Whether the cost of a node stays the same in a graph that is a hundred times as large."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

import engine
from benchmarks.graphs import chain, fan
from benchmarks.networks import network
from benchmarks.rows import Measurement, fastest
from engine.model.model import Model
from inspector.views.topology import drawing_of

_FEW = 1_000
_MANY = 100_000
_MOST = 2  # a quadratic step would give 100; leaving the processor's cache gives a little over 1


def _per_node(build: Callable[[int], Model], nodes: int, repeat: int) -> dict[str, float]:
    content = engine.to_bytes(build(nodes))
    model = engine.load(content)
    inputs = [np.ones((1, 8), "f4")]
    stages: dict[str, Callable[[], object]] = {
        "Load": lambda: engine.load(content),
        "Check": lambda: engine.check(replace(model)),  # a copy has no kept report or drawing
        "Layout": lambda: drawing_of(replace(model)),
        "Run": lambda: engine.run(model, inputs),
    }
    return {name: fastest(work, repeat) * 1e3 / nodes for name, work in stages.items()}


def measure(folder: Path) -> Iterator[Measurement]:
    for shape, build in (("a deep chain", chain), ("a wide fan", fan)):
        few = _per_node(build, _FEW, 9)
        many = _per_node(build, _MANY, 2)
        for stage in few:
            what = f"{stage}, per node of {shape} of {_MANY:,}"
            yield Measurement(what, many[stage], f"with {_FEW:,}", few[stage], _MOST, "µs")


def debugging(folder: Path) -> Iterator[Measurement]:
    path, inputs = network(folder, "branching")
    debugger = engine.Debugger(engine.load(path), inputs)
    values = count(1)
    nodes = list(debugger.model.nodes)
    node = next(node for node in nodes[len(nodes) // 2 :] if node.kind == "MulFusion")

    def edit() -> None:
        debugger.edit(node.index, b=[next(values)] * 16)
        debugger.values(node.name)

    yield Measurement("Step through 10,000 nodes", fastest(debugger.run, 1))
    yield Measurement(
        "Find the first node's values by name, from the end", fastest(lambda: debugger.values(nodes[0].name))
    )
    yield Measurement("Edit the middle node, to its new values, with the cursor at the end", fastest(edit))
    debugger.restart()
    debugger.run_to(node.index)
    yield Measurement("The same with the cursor at that node", fastest(edit))
    yield Measurement("One step", fastest(debugger.step))
