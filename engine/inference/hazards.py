"""What a check can say about values: notes whose cause is possible, and constants that a converter spoilt."""

from collections.abc import Iterator, Mapping

import numpy as np

from engine.base.errors import Deferred, Diagnostic, counted
from engine.inference import float16
from engine.inference.hazard_table import Hazard, Values, hazards_of
from engine.inference.ranges import Ranges, data_inputs, known_values, result_range
from engine.inference.stages import Resolved, real_inputs
from engine.ir.graph import Graph, Node
from engine.ir.interval import Interval
from engine.ir.spec import Spec
from engine.kernels.cellwise import Cellwise
from engine.kernels.float16 import rounded as rounded_to_float16
from engine.opdef.operator import Operator
from engine.ops.elementwise.binary import AddFusion
from engine.quirks.builds import ARM_FLOAT16, BUILDS, Builds

_SMALLEST_FLOAT16 = 2.0**-25  # from here down, float16 rounds to 0


def value_diagnostics(model: Graph, nodes: Mapping[int, Resolved]) -> dict[int, tuple[Diagnostic, ...]]:
    """By node, for every build."""
    by_node: dict[int, tuple[Diagnostic, ...]] = {}
    for found in _diagnostics(model, nodes):
        assert found.node_index is not None
        by_node[found.node_index] = (*by_node.get(found.node_index, ()), found)
    return by_node


def _diagnostics(model: Graph, nodes: Mapping[int, Resolved]) -> Iterator[Diagnostic]:
    # Most causes are ruled out within a few nodes, as for the root of a mean of squares.
    near, far = Ranges(model, nodes, depth=5), Ranges(model, nodes)
    large: dict[int, tuple[Spec, Interval]] = {}
    for resolved in nodes.values():
        op = resolved.op
        if op is None or resolved.status == "wrong":
            continue
        for hazard in hazards_of(resolved):
            if _is_possible(model, resolved, hazard, near) and _is_possible(model, resolved, hazard, far):
                yield hazard.note(resolved.node)
        if takes_masks(op):
            for position in op.positions:
                spec = resolved.inputs[position]
                if spec.constant and spec.dtype.kind == "f" and (found := _constant_range(model, spec)):
                    peak = max(-found.low, found.high)
                    if peak >= float16.OVERFLOW:
                        large[spec.tensor] = spec, found
                    elif peak <= _SMALLEST_FLOAT16 and isinstance(op, AddFusion):
                        yield from _lost_epsilon(resolved, position, peak, far)
        elif resolved.converts:
            for spec in (resolved.inputs[position] for position in op.positions):
                if spec.constant and spec.dtype == np.float16 and spec.rank == 1:  # a bias, or a norm's statistics
                    values = known_values(model, spec)
                    if values is not None and (found_weights := spoilt_weights(resolved.node, spec, values)):
                        yield found_weights
    if large:
        yield from _infinite_constants(model, nodes, far, large)


def takes_masks(op: Operator) -> bool:
    """Whether an infinite constant can be meant."""
    return bool(op.moves) or isinstance(op, Cellwise)


def _is_possible(model: Graph, resolved: Resolved, hazard: Hazard, ranges: Ranges) -> bool:
    op = resolved.op
    assert op
    if hazard.possible is None:
        return False
    arrays = [spec.value for spec in resolved.inputs if spec.value is not None]
    try:
        if hazard.happens and len(arrays) == len(resolved.inputs) and not op.waiting:
            return bool(hazard.happens(Values(resolved, model.tensors, arrays, real_inputs(model, resolved, arrays))))
        return bool(hazard.possible(op.settled(), lambda place: ranges[data_inputs(resolved)[place]]))
    except Deferred:
        return False


def _constant_range(model: Graph, spec: Spec) -> Interval | None:
    """Only for what a mask or an epsilon can be, since reading every bias and weight would slow the check."""
    if spec.value is not None and spec.value.size == 1:
        number = spec.value.item()
        return Interval(number, number)
    values = known_values(model, spec) if spec.rank > 1 else None
    return None if values is None else Interval.of(values)


def spoilt_weights(node: Node, constant: Spec, values: np.ndarray) -> Diagnostic | None:
    """Unlike a mask, weights are never meant to be infinite."""
    if np.isfinite(values).all():
        return None
    count = int(np.count_nonzero(~np.isfinite(values)))
    message = f"{node.name} reads the constant {constant}, which is infinite or NaN in {counted(count, 'cell')}."
    if constant.dtype == np.float16:
        message += " Saving as float16 does that to anything above 65,504: convert with float32 weights."
    return Diagnostic("warning", "infinite-constant", node.name, message, node.index, {"constant": constant.tensor})


def _lost_epsilon(resolved: Resolved, position: int, value: float, ranges: Ranges) -> Iterator[Diagnostic]:
    """A tiny number that is added to what is never negative keeps a divisor from 0."""
    node, epsilon = resolved.node, resolved.inputs[position]
    if epsilon.size != 1 or ranges[data_inputs(resolved)[1 - position]].low != 0:
        return
    effect = "so values that are all equal give NaN after it. Use an epsilon of at least 1e-7."
    if epsilon.dtype == np.float16:
        message = f"{node.name} adds an epsilon that became 0 when it was saved as float16, {effect}"
        yield Diagnostic("warning", "zero-epsilon", node.name, message, node.index)
    elif value:
        message = f"{node.name} adds an epsilon of {value:.2g}, which is 0 in float16, {effect}"
        yield Diagnostic("info", "zero-epsilon", node.name, message, node.index, {}, ARM_FLOAT16)


def _infinite_constants(
    model: Graph, nodes: Mapping[int, Resolved], ranges: Ranges, large: Mapping[int, tuple[Spec, Interval]]
) -> Iterator[Diagnostic]:
    stored = {index: (spec, found) for index, (spec, found) in large.items() if found.infinite}
    rounded = {i: (spec, found.mapped(rounded_to_float16)) for i, (spec, found) in large.items() if i not in stored}
    for resolved, constant, effect in _spoilt_by(model, nodes, ranges, stored, BUILDS):
        how = "became infinite when it was saved as float16" if constant.dtype == np.float16 else "is infinite"
        yield _infinite(resolved, constant, "infinite-constant", how, effect, ())
    for resolved, constant, effect in _spoilt_by(model, nodes, ranges, rounded, ARM_FLOAT16):
        found = large[constant.tensor][1]
        how = f"holds {max(found.low, found.high, key=abs):.3g} and so is infinite in float16"
        yield _infinite(resolved, constant, "float16-overflow", how, effect, ARM_FLOAT16)


def _infinite(resolved: Resolved, constant: Spec, rule: str, how: str, effect: str, builds: Builds) -> Diagnostic:
    node = resolved.node
    message = (
        f"{node.name} depends on the constant {constant}, which {how}, and {effect}."
        " For a mask, -10000 does the same job."
    )
    return Diagnostic("warning", rule, node.name, message, node.index, {"constant": constant.tensor}, builds)


def _spoilt_by(
    model: Graph,
    nodes: Mapping[int, Resolved],
    ranges: Ranges,
    constants: Mapping[int, tuple[Spec, Interval]],
    builds: Builds,
) -> Iterator[tuple[Resolved, Spec, str]]:
    """Follows each infinity until a node absorbs it, as Softmax does a mask's, or is spoilt by it."""
    infinite = dict(constants)  # by tensor, the constant that it comes from and its own range

    def range_of(spec: Spec) -> Interval:
        return infinite[spec.tensor][1] if spec.tensor in infinite else ranges[spec]

    for resolved in nodes.values() if constants else ():
        op = resolved.op
        if op is None or resolved.status == "wrong" or op.shape_only:
            continue
        reads = [resolved.inputs[position].tensor for position in op.positions]
        if builds == ARM_FLOAT16 and not float16.has_kernel(op, resolved.outputs):
            reads = [index for index in reads if index not in constants]
        source = next((infinite[index][0] for index in reads if index in infinite), None)
        if source is None:
            continue
        found = result_range(resolved, range_of)
        if found is None or found.undefined:
            yield resolved, source, "this node can turn that into NaN or lose its other input, as 0 × infinity does"
        elif found.infinite:
            infinite |= dict.fromkeys(resolved.node.outputs, (source, found))
            unintended = builds == ARM_FLOAT16 or source.dtype == np.float16
            if unintended and not set(resolved.node.outputs).isdisjoint(model.output_indices):
                yield resolved, source, "that reaches an output"
