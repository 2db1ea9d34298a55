"""Searches for the edits that make a node agree with its ONNX source."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import ModelError, UsageError
from engine.base.progress import tracked
from engine.compare.measuring import Measurement, Measurements
from engine.compare.metrics import measure_values
from engine.compare.references.base import values_of
from engine.compare.references.changes import own_parameters
from engine.compare.references.onnx_run import SourceNode
from engine.compare.references.pairing import computed_inputs
from engine.compare.replay import Replay
from engine.compare.tolerance import Tolerance
from engine.execution.running import run
from engine.inference.infer import check
from engine.ir.graph import Node
from engine.model.edits import Edit
from engine.model.model import Model
from engine.model.parameters import Parameter

MOST_NODES = 64
_FEWEST_CELLS = 4  # with fewer, an unrelated edit can agree by chance
_MOST_TRIALS = 200  # per node

Rewrite = Callable[[Model], Model]


class Mend(NamedTuple):
    model: Model
    edits: tuple[Edit, ...]  # `apply` makes `model` of the one that was compared
    nodes: tuple[str, ...]  # that then agree


def mend_nodes(
    model: Model, measured: Measurements, faulty: Mapping[int, Sequence[SourceNode]], tolerance: Tolerance
) -> Mend | None:
    """`faulty` has each node's counterparts. Every candidate is tried on the node alone, with the source's inputs."""
    rows = {row.step.visit.node.index: row for row in measured.rows if row.step.visit.node.index in faulty}
    mended, names = model, []
    for index, row in tracked(islice(rows.items(), MOST_NODES), "Trying edits", min(len(rows), MOST_NODES)):
        telling = math.prod(row.total.reference_shape) >= _FEWEST_CELLS
        if telling and (rewrite := _rewrite_for(measured, row, faulty[index], tolerance)):
            mended = rewrite(mended)
            names.append(model.nodes[index].name)
    return Mend(mended, tuple(e for e in mended.edits if e not in model.edits), tuple(names)) if names else None


def _rewrite_for(
    measured: Measurements, row: Measurement, sources: Sequence[SourceNode], tolerance: Tolerance
) -> Rewrite | None:
    model, node = measured.model, row.step.visit.node
    arrays = dict(zip(node.inputs, measured.inputs_for(row.step, Replay(measured.walk)).arrays))
    try:
        piece = model.extract(list(dict.fromkeys(computed_inputs(model, node))), [row.tensor])
    except UsageError:
        return None
    inputs, found = {index: arrays[index] for index in piece.input_indices}, []
    for rewrite in islice(_candidates(model, node, sources), _MOST_TRIALS):
        try:
            (result,) = run(rewrite(piece), inputs)
        except (UsageError, ModelError):
            continue
        theirs = measured.reference.values(row.tensor, result)
        precision = row.own.precision if row.own else "float32"
        judged = tolerance.judge(measure_values(values_of(model, row.tensor, result), theirs, precision), own=True)
        if judged.passes:
            found.append((max(judged.share, 0.05), rewrite))  # below that, only the order of the candidates counts
    return min(found, key=lambda pair: pair[0])[1] if found else None


def _candidates(model: Model, node: Node, sources: Sequence[SourceNode]) -> Iterator[Rewrite]:
    def setting(**values: Any) -> Rewrite:
        return lambda model: model.edit(node.index, **values)

    stated = [value for source in sources for value in source.attributes.values()]
    parameters = {name: p for name, p in own_parameters(model, node).items() if p.used and p.home != "computed"}
    for name, parameter in parameters.items():
        for value in dict.fromkeys(_values_for(parameter, stated)):
            if value != parameter.value:
                yield setting(**{name: value})
                if parameter.role == "sides" and "pad_mode" in parameters:
                    yield setting(**{name: value}, pad_mode="PAD")
    sides = next((name for name, parameter in parameters.items() if parameter.role == "sides"), None)
    if sides and "SAME_LOWER" in stated and (pads := _mirrored_pads(model, node)):
        yield setting(**{sides: pads}, pad_mode="PAD")
    for source in sources:
        if source.kind in _REWRITES:
            yield lambda model, source=source: _REWRITES[source.kind](model, node, source)  # type: ignore[misc]


def _mirrored_pads(model: Model, node: Node) -> tuple[int, ...]:
    """The runtime's SAME puts an odd cell after. Listed pads hold for one size, so a dynamic model gets none."""
    op = check(model).nodes[node.index].op
    if op is None or op.waiting or any(-1 in (tensor.shape or ()) for tensor in model.original.inputs):
        return ()
    return tuple(pad for before, after in (op.padding() or ())[1:3] for pad in (after, before))


def _values_for(parameter: Parameter, stated: list[Any]) -> Iterator[Any]:
    """Every choice of an enum or a flag, and of the source's numbers those that have the parameter's form."""
    yield from parameter.choices
    if isinstance(parameter.value, bool):
        yield not parameter.value
    elif parameter.role == "sides":
        for pads in (value for value in stated if isinstance(value, tuple)):
            if len(pads) in (4, 8):  # ONNX lists all the starts, and then all the ends
                half = len(pads) // 2
                yield pads[half - 2], pads[-2], pads[half - 1], pads[-1]
    elif isinstance(parameter.value, tuple):
        lists = (value if isinstance(value, tuple) else (value,) for value in stated if not isinstance(value, str))
        yield from (value for value in lists if len(value) == len(parameter.value))
    elif not parameter.choices:
        numbers = (entry for value in stated for entry in (value if isinstance(value, tuple) else (value,)))
        yield from (number for number in numbers if type(number) is type(parameter.value))


def _with_hard_sigmoid_slope(model: Model, node: Node, source: SourceNode) -> Model:
    """The runtime's is always x / 6 + 1 / 2, so its input is scaled and shifted to match."""
    steps = {"MulFusion": 6 * source.attributes["alpha"], "AddFusion": 6 * source.attributes["beta"] - 3}
    for (kind, amount), neutral, role in zip(steps.items(), (1, 0), ("slope", "offset")):
        if amount != neutral:
            model = model.insert(kind, f"{node.name}_{role}", np.array([amount], "f4"), before=(node.index, 0))
    return model


def _with_counted_pads(model: Model, node: Node, source: SourceNode) -> Model:
    """The runtime's average leaves the pads out, so they become real zeros."""
    pads = model.knobs(node.index).get("pad")
    if pads is None or len(pads.value or ()) != 4:
        raise UsageError(f"{node.name} has no pads.")
    paddings = [[0, 0], pads.value[:2], pads.value[2:], [0, 0]]
    padded = model.insert("PadFusion", f"{node.name}_pad", before=(node.index, 0), paddings=paddings)
    return padded.edit(node.index, pad=(0, 0, 0, 0))


# What the converter drops, and no parameter can say.
_REWRITES = {"HardSigmoid": _with_hard_sigmoid_slope, "AveragePool": _with_counted_pads}
