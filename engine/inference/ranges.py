"""Bounds on every tensor's values, whatever the model is given. Each is worked out when it is first asked for."""

from collections.abc import Callable, Mapping

import numpy as np

from engine.base.errors import Deferred, ModelFileError, Violation
from engine.inference.precision import quant_params_of, real_values
from engine.inference.stages import Resolved
from engine.ir.graph import Graph
from engine.ir.interval import LARGEST, UNIT, UNKNOWN, ZERO, Interval
from engine.ir.quantisation import NARROW
from engine.ir.spec import Spec
from engine.ir.weights import stored_values
from engine.kernels.activations import Activated, activation_range

MOST_CELLS = 2**16  # a larger constant is not read


class Ranges:
    """What lies over `depth` nodes upstream counts as unknown, and an infinity as the largest float."""

    def __init__(self, model: Graph, nodes: Mapping[int, Resolved], depth: int = 48) -> None:
        self._model = model
        self._nodes = nodes
        self._depth = depth
        self._found: dict[int, Interval] = {}

    def __getitem__(self, spec: Spec) -> Interval:
        if spec.tensor not in self._found:
            if not self._depth and spec.value is None:
                return UNKNOWN
            self._depth -= 1
            found = self._range(spec)
            self._depth += 1
            self._found[spec.tensor] = UNKNOWN if found.undefined else found.clipped(-LARGEST, LARGEST)
        return self._found[spec.tensor]

    def _range(self, spec: Spec) -> Interval:
        if spec.dtype.kind == "O":
            return UNKNOWN
        if spec.value is not None or spec.constant:
            values = known_values(self._model, spec)
            return UNKNOWN if values is None else Interval.of(values)
        if spec.dtype == bool:
            return UNIT
        if spec.dtype.char in NARROW:
            return self._representable(spec)
        resolved = self._nodes.get(self._model.producers.get(spec.tensor, -1))
        if resolved is None or resolved.op is None or resolved.status not in ("fine", "deferred"):
            return UNKNOWN
        if resolved.op.gives_indices and spec.dtype.kind == "i" and _takes_no_integers(resolved):
            return Interval(0, LARGEST)
        if spec.tensor != resolved.node.outputs[0] and not resolved.op.moves:
            return UNKNOWN
        return result_range(resolved, self.__getitem__) or _fused(resolved, UNKNOWN)

    def _representable(self, spec: Spec) -> Interval:
        ends = np.array([np.iinfo(spec.dtype).min, np.iinfo(spec.dtype).max], spec.dtype)
        quant_params = quant_params_of(self._model, spec.tensor)
        if quant_params:
            return Interval.of(quant_params.real(ends)) if quant_params.scales.size == 1 else UNKNOWN
        return Interval.of(ends) if spec.dtype == np.uint8 else UNKNOWN  # int8 may get its scale during the run


def _takes_no_integers(resolved: Resolved) -> bool:
    """TopK, ArgMax and Where can also hand on the integers that they are given."""
    assert resolved.op
    return bool(resolved.op.shape_only) or all(spec.dtype.kind != "i" for spec in resolved.op.inputs)


def known_values(model: Graph, spec: Spec) -> np.ndarray | None:
    """The real values of a folded tensor, or of a constant that is quick to read."""
    try:
        if spec.value is not None:
            return spec.value if spec.dtype == np.float32 else real_values(model, spec.tensor, spec.value)
        if spec.constant and spec.size <= MOST_CELLS:
            return real_values(model, spec.tensor, stored_values(model.tensors[spec.tensor]))
    except (Violation, ModelFileError):
        pass  # a run reports it at the node
    return None


def data_inputs(resolved: Resolved) -> list[Spec]:
    """A subgraph's parameter has the spec of its first argument, whose range need not hold in later turns."""
    assert resolved.op
    pairs = ((resolved.inputs[position], resolved.node.inputs[position]) for position in resolved.op.positions)
    return [
        spec if spec.tensor == index or spec.value is not None else spec._replace(tensor=index, constant=False)
        for spec, index in pairs
    ]


def result_range(resolved: Resolved, range_of: Callable[[Spec], Interval]) -> Interval | None:
    """The range of a node's first result from those of its inputs, or None if its operator has no rule for that."""
    op = resolved.op
    assert op
    inputs = data_inputs(resolved)
    try:
        if op.value_range:
            found = _fused(resolved, op.value_range(*map(range_of, inputs)))
            if resolved.outputs[0].dtype.kind == "i" and not resolved.converts:  # the fraction is lost
                return Interval.hull([found.mapped(np.floor), found.mapped(np.ceil)])
            return found
    except Deferred:
        return None
    moved = [range_of(spec) for place, spec in enumerate(inputs) if op.signature.name(place) in op.moves]
    return Interval.hull([*moved, ZERO] if op.fills_zeros else moved) if moved else None


def _fused(resolved: Resolved, found: Interval) -> Interval:
    op = resolved.op
    return activation_range(op.activation_type, found) if isinstance(op, Activated) else found
