"""What each node costs, at the model's present parameters and input sizes."""

import math
from typing import Any, NamedTuple

from engine.base.errors import Deferred
from engine.execution.observed import observed
from engine.execution.timeline import Timeline
from engine.inference.infer import check
from engine.inference.report import Report
from engine.inference.stages import Resolved
from engine.ir.graph import Node
from engine.ir.liveness import live_totals
from engine.ir.quantisation import has_quant_params
from engine.ir.spec import Spec
from engine.model.model import Model
from engine.ops import OPERATORS


class Cost(NamedTuple):
    """None is unknown. A node in a loop counts once, except that its time covers all iterations."""

    parameters: int  # values in its weights; shapes, axes and indices are not among them
    multiply_adds: int | None
    activation_bytes: int | None  # of its outputs
    live_bytes: int | None  # of every input and result that has to be held while it runs
    seconds: float | None  # as measured in this engine, once it has run


class Costs(NamedTuple):
    nodes: dict[int, Cost]  # by index, in running order
    total: Cost  # of what is known; shared weights count once, and `live_bytes` is the peak
    partial: frozenset[str]  # the fields of `total` that leave something out
    peak_node: int | None


def costs(model: Model, timeline: Timeline | None = None) -> Costs:
    """For a debugger, `costs(debugger.sized, debugger.timeline)`, which also knows what the run has decided."""
    report = check(model) if timeline is None else observed(timeline)
    seconds = _seconds(timeline)
    live = _live_bytes(model, report)
    weights: dict[int, int] = {}
    nodes = {}
    for index, resolved in report.nodes.items():
        own = _weights(model, resolved.node)
        weights |= own
        sizes = [_bytes(spec) for spec in resolved.outputs]
        made = None if None in sizes else sum(filter(None, sizes))
        nodes[index] = Cost(sum(own.values()), _multiply_adds(resolved), made, live[index], seconds.get(index))

    def known(field: str) -> list[Any]:
        return [value for cost in nodes.values() if (value := getattr(cost, field)) is not None]

    def summed(field: str) -> Any:
        return sum(values) if (values := known(field)) else None

    partial = {field for field in Cost._fields if len(known(field)) < len(nodes)}
    if len(model.subgraphs) > 1:  # only a run tells which nodes are reached, and how often
        partial |= {"multiply_adds", "activation_bytes", "live_bytes"}
    peak = max(known("live_bytes"), default=None)
    total = Cost(sum(weights.values()), summed("multiply_adds"), summed("activation_bytes"), peak, summed("seconds"))
    peak_node = None if peak is None else next(index for index, size in live.items() if size == peak)
    return Costs(nodes, total, frozenset(partial), peak_node)


def _weights(model: Model, node: Node) -> dict[int, int]:
    """The size of each constant that holds real numbers to compute with."""
    definition = OPERATORS.get(node.kind)
    not_weights: set[int] = set()
    constants = [(p, model.tensors[index]) for p, index in enumerate(node.inputs) if model.tensors[index].data]
    if definition and constants:
        names = definition.input_names(len(node.inputs))
        not_weights = {
            p for p, name in enumerate(names) if name in definition.parameters or name in definition.shape_only
        }
    return {
        tensor.index: max(math.prod(tensor.shape or ()), 0)
        for position, tensor in constants
        if position not in not_weights
        and (tensor.dtype.kind == "f" or node.quant_type == "QUANT_ALL" or has_quant_params(tensor, tensor.dtype))
    }


def _multiply_adds(resolved: Resolved) -> int | None:
    if resolved.op is None or resolved.status != "fine":
        return None
    try:
        return int(resolved.op.multiply_adds(resolved.outputs[0].dims or ())) if resolved.outputs else 0
    except Deferred:
        return None


def _bytes(spec: Spec | None) -> int | None:
    if spec is None or spec.dims is None or spec.trust != "inferred":
        return None
    return 0 if spec.dtype.kind == "O" else int(math.prod(spec.dims)) * spec.dtype.itemsize


def _live_bytes(model: Model, report: Report) -> dict[int, int | None]:
    """By node, the bytes of inputs and results that are live while it runs, or None if a size is unknown."""
    uses = [
        [tensor for tensor in resolved.node.inputs + resolved.node.outputs if model.tensors[tensor].data is None]
        for resolved in report.nodes.values()
    ]
    sizes = list(map(_bytes, report.specs))
    given = set(model.input_indices) & set(model.output_indices).union(*uses)
    totals = live_totals(uses, lambda tensor: sizes[tensor] or 0, given, model.output_indices)
    unknown = live_totals(uses, lambda tensor: int(sizes[tensor] is None), given, model.output_indices)
    return {index: None if missing else total for index, total, missing in zip(report.nodes, totals, unknown)}


def _seconds(timeline: Timeline | None) -> dict[int, float]:
    if timeline is None:
        return {}
    found: dict[int, float] = {}
    for step in timeline.steps:
        if step.writes and (took := timeline.seconds.get(step.writes[0])) is not None:
            found[step.visit.node.index] = found.get(step.visit.node.index, 0.0) + took
    return found
