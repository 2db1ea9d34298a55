"""Following a cell through resnet18, on a new debugger each time, so that nothing is at hand."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import engine
from benchmarks.networks import network
from benchmarks.rows import Measurement, milliseconds
from engine.execution.debugger import Debugger

_MOST_MS = 300


def measure(folder: Path) -> Iterator[Measurement]:
    path, inputs = network(folder, "resnet18")
    model = engine.load(path)
    specs = engine.check(model).specs
    steps = [model.nodes[index] for index in model.subgraphs[0].nodes]
    last_map = [node for node in steps if node.kind == "AddFusion"][-1]

    def middle(tensor: int) -> tuple[int, list[int]]:
        spec = specs[tensor]
        assert spec
        return tensor, [size // 2 for size in spec.shape]

    questions: dict[str, Callable[[Debugger], object]] = {
        "Back from a class score": lambda debugger: debugger.follow_back(*middle(model.output_indices[0])),
        "Back from the last block": lambda debugger: debugger.follow_back(*middle(last_map.outputs[0])),
        "Forwards from a pixel": lambda debugger: debugger.follow_forward(*middle(model.input_indices[0])),
        "Every node's receptive field": lambda debugger: [debugger.receptive_field(node.index) for node in steps],
    }
    for what, ask in questions.items():
        times = [milliseconds(partial(ask, Debugger(model, inputs))) for _ in range(5)]
        yield Measurement(f"{what}, on resnet18", min(times), most=_MOST_MS)
