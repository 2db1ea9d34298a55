"""The provenance of one step of a run, with as few of the run's values as it takes."""

from typing import NamedTuple

import numpy as np

from engine.base.errors import ModelError
from engine.execution.provenance import Provenance
from engine.execution.running import resolve_for
from engine.execution.timeline import Step, Timeline
from engine.inference.stages import real_inputs
from engine.ir.spec import Spec
from engine.ops import traits


class Relation(NamedTuple):
    provenance: Provenance
    steering: list[int]  # positions of inputs that can move any cell: parameters and sizes that only the run decides


def is_controlled(step: Step) -> bool:
    """Whether a branch or a loop decides if the step is taken."""
    return step.visit.subgraph != 0 or traits(step.visit.node).calls


def steers_moves(step: Step, timeline: Timeline) -> list[int]:
    """The positions of the data inputs whose values say where a moving operator's cells go, such as indices."""
    resolved = timeline.report.nodes.get(step.visit.node.index)
    if not (resolved and resolved.status != "wrong" and (op := resolved.op) and op.moves):
        return []
    return [p for place, p in enumerate(op.positions) if op.signature.name(place) not in (*op.moves, *op.shape_only)]


def is_settled(step: Step, timeline: Timeline) -> bool:
    """Whether the check found the node's parameters and all its shapes."""
    resolved = timeline.report.nodes.get(step.visit.node.index)
    if resolved is None or resolved.op is None or resolved.op.waiting or resolved.status == "wrong":
        return False
    return all(spec.dims is not None for spec in (*resolved.inputs, *resolved.outputs))


def relation_of(step: Step, timeline: Timeline, with_indices: bool = True) -> Relation | None:
    """None where any cell may reach any other: at a call, a list, or a node that the engine cannot compute.

    Without indices, a settled node needs no value at all, but only its links may be asked.
    """
    node = step.visit.node
    checked = timeline.report.nodes.get(node.index)
    if checked is None or traits(node).calls or step.visit.writes != node.outputs:
        return None
    if any(spec.dtype == object for spec in (*checked.inputs, *checked.outputs)):
        return None
    try:
        if is_settled(step, timeline):
            assert checked.op
            needed = steers_moves(step, timeline) if with_indices else []
            inputs = [
                timeline.value(key) if position in needed else _blank(spec)
                for position, (key, spec) in enumerate(zip(step.reads, checked.inputs))
            ]
            op, outputs = checked.op, [_blank(spec) for spec in checked.outputs]
            data = [inputs[position] for position in op.positions]
        else:
            inputs = [timeline.value(key) for key in step.reads]
            resolved = resolve_for(timeline.model, timeline.report, node, inputs)
            assert resolved.op
            op, outputs = resolved.op, timeline.results(step)
            data = real_inputs(timeline.model, resolved, inputs)
    except ModelError:
        return None
    steering = [
        position
        for position, spec in enumerate(checked.inputs)
        if spec.dims is None or (position not in op.positions and spec.value is None and not spec.constant)
    ]
    return Relation(Provenance(op, [x.shape for x in inputs], data, outputs), steering)


def _blank(spec: Spec) -> np.ndarray:
    """Stands for a tensor of which only the shape is read, and takes no memory."""
    return np.broadcast_to(np.zeros((), spec.dtype), spec.shape)
