"""Which layers of a quantised model to keep in float: each one's effect on the outputs of its float twin."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from engine.base.errors import ModelError, UsageError
from engine.base.progress import tracked
from engine.compare.metrics import measure
from engine.compare.references.axes import inverse, reordered
from engine.compare.references.base import stored_like, values_of
from engine.compare.references.other_model import ModelReference, on_same_inputs
from engine.compare.references.pairing import computed_inputs
from engine.compare.replay import Arrays, Replay, outputs_with
from engine.execution.debugger import Debugger
from engine.execution.effort import Effort
from engine.execution.running import Inputs
from engine.execution.timeline import Step
from engine.execution.walk import Walk
from engine.inference.precision import quant_params_of
from engine.ir.graph import Node
from engine.model.model import Model
from engine.ops import traits

if TYPE_CHECKING:
    import pandas as pd

_BUDGET = 3e11  # multiply-adds in all trials: about ten seconds
_NODE_COST = 2e6  # what running any node costs, in multiply-adds
_FEWEST_MEASURED = 16
_EXPLAINED = 0.75  # of the error's power, which halves the error
_MOST_KEPT = 10


class Layer(NamedTuple):
    node: int  # in the quantised model
    name: str  # in the float model, which is what the converter calls it
    kind: str
    effect: float  # the relative error of the outputs if this layer alone is quantised


class Sensitivity(NamedTuple):
    layers: list[Layer]  # the largest effect first
    unmeasured: int  # the layers with the smallest errors of their own, which the budget left out
    samples: int
    keep: list[Layer]  # in float
    error: float  # of the outputs with every layer quantised
    error_if_kept: float

    @property
    def config_line(self) -> str:
        """For [common_quant_param] in the converter's config file."""
        return f"skip_quant_node={','.join(layer.name for layer in sorted(self.keep))}"

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [(layer.name, layer.kind, layer.effect, layer in self.keep) for layer in self.layers]
        return pd.DataFrame(rows, columns=["node", "type", "effect", "keep_in_float"])


def is_quantised(model: Model, node: Node) -> bool:
    """Whether its results or its weights are."""
    stored = [*node.outputs, *(index for index in node.inputs if model.tensors[index].data)]
    return node.quant_type == "QUANT_DYNAMIC" or any(quant_params_of(model, index) for index in stored)


def has_quantised_nodes(model: Model) -> bool:
    return any(is_quantised(model, node) for node in model.nodes)


class _Sample:
    """Both models on one set of inputs."""

    def __init__(self, quantised: Debugger, twin: Model) -> None:
        reference = ModelReference(quantised, on_same_inputs(quantised, twin))
        self.pairing = reference.pairing
        self.floats = reference.walk
        self._ours = Walk(quantised.timeline)
        self._replay = Replay(self._ours)
        ours, theirs = self.pairing.ours, self.pairing.theirs
        twin_steps = {step.visit.node.index: step for step in self.floats.latest}
        self.layers: dict[int, tuple[Step, Step]] = {}  # ours and the twin's, by our node
        for step in self._ours.latest:
            node = step.visit.node
            other = twin_steps.get(self.pairing.nodes.get(node.index, -1))
            if other and is_quantised(ours, node) and not traits(node).adapts:
                sources = [self._source(index, other) for index in computed_inputs(ours, node)]
                if None not in sources and len(node.outputs) == len(other.visit.writes):
                    self.layers[node.index] = step, other
        self._plain = {index: self.floats.value(index) for index in theirs.output_indices}
        if failure := self._ours.failure or self.floats.failure:
            raise failure

    def _source(self, index: int, twin: Step) -> int | None:
        """The position at which the twin reads the same values."""
        orders = (self.pairing.order_between(index, other) for other in twin.visit.reads)
        return next((place for place, order in enumerate(orders) if order is not None), None)

    def _quantised_results(self, node: int, floats: list[np.ndarray]) -> Arrays:
        """What our layer makes of the twin's inputs, as the twin's results."""
        (step, twin), pairing = self.layers[node], self.pairing
        arrays = self._replay.inputs(step)
        for place, index in enumerate(step.visit.reads):
            if pairing.ours.tensors[index].data is None and (source := self._source(index, twin)) is not None:
                real = reordered(floats[source], pairing.order_between(index, twin.visit.reads[source]) or ())
                arrays[place] = stored_like(pairing.ours, index, arrays[place], real)
        results = {}
        for (index, array), other in zip(self._replay.compute(step, arrays).items(), twin.visit.writes):
            real = values_of(pairing.ours, index, array).real
            results[other] = reordered(real, inverse(pairing.order_between(index, other) or ()))
        return results

    def own_error(self, node: int) -> float:
        twin = self.layers[node][1]
        try:
            results = self._quantised_results(node, Replay(self.floats).inputs(twin))
        except ModelError:
            return math.inf
        return _relative_error((array, self.floats.value(index)) for index, array in results.items())

    def error_with(self, nodes: Iterable[int]) -> float:
        """That of the twin's outputs when these layers are quantised."""
        substitutes = {self.layers[node][1].number: partial(self._quantised_results, node) for node in nodes}
        outputs = outputs_with(self.floats, substitutes, "Ranking the layers")
        return 1.0 if outputs is None else _relative_error((x, self._plain[index]) for index, x in outputs.items())


def _relative_error(pairs: Iterable[tuple[np.ndarray, np.ndarray | None]]) -> float:
    """Of the worst tensor, and of its worst part. Another shape, or a NaN, is wholly wrong."""
    errors = [0.0]
    for array, plain in pairs:
        if plain is not None and not plain.dtype.hasobject:
            found = measure(array, plain) if array.shape == plain.shape else None
            errors.append(1.0 if found is None or found.nonfinite else found.relative_rms)
            errors += [part.largest / scale for part, scale in found.separate_parts(coarse=True)] if found else []
    return max(errors)


def rank_layers(quantised: Debugger, twin: Model, more_inputs: Sequence[Inputs] = ()) -> Sensitivity:
    """On the debugger's inputs and on `more_inputs`, with one layer of the twin quantised at a time."""
    samples = [
        _Sample(debugger, twin) for debugger in (quantised, *(Debugger(quantised.model, x) for x in more_inputs))
    ]
    first = samples[0]
    nodes = [node for node in first.layers if all(node in sample.layers for sample in samples)]
    if not nodes:
        raise UsageError(f"No quantised layer of {quantised.model.name} has a counterpart in {twin.name}.")
    timeline = first.floats.timeline
    trial_cost = Effort.planned(timeline.model, timeline.report).multiply_adds + _NODE_COST * len(first.floats.steps)
    affordable = max(_FEWEST_MEASURED, int(2 * _BUDGET / (trial_cost * len(samples))))  # a trial runs half the model
    measured = sorted(nodes, key=first.own_error, reverse=True)[:affordable] if len(nodes) > affordable else nodes

    def error_with(quantised_nodes: list[int]) -> float:
        return math.sqrt(sum(sample.error_with(quantised_nodes) ** 2 for sample in samples) / len(samples))

    layers = []
    for node in tracked(measured, "Ranking the layers", len(measured)):
        other = first.layers[node][1].visit.node
        layers.append(Layer(node, other.name, other.kind, error_with([node])))
    layers.sort(key=lambda layer: -layer.effect)
    power = np.cumsum([layer.effect**2 for layer in layers])
    keep = layers[: min(int(np.searchsorted(power, _EXPLAINED * power[-1])) + 1, _MOST_KEPT)]
    others = [node for node in nodes if node not in {layer.node for layer in keep}]
    return Sensitivity(layers, len(nodes) - len(measured), len(samples), keep, error_with(nodes), error_with(others))
