"""Takes one node through populate, infer and compute."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from engine.base import limits
from engine.base.errors import Diagnostic, ModelFileError, Violation, some_of
from engine.base.tuples import quick_maker
from engine.format.schema import OPAQUE, operator_title
from engine.inference import float16 as half
from engine.inference import int8, precision
from engine.ir.closures import boxed
from engine.ir.graph import Graph, Node, Shape
from engine.ir.spec import Spec, Trust, new_spec
from engine.opdef.operator import Operator, as_list
from engine.ops import OPERATORS, traits
from engine.quirks import warnings_at

Status = Literal["fine", "wrong", "deferred", "blocked", "unverified"]

FOLDED_CELLS = 4096  # of integers, such as shapes and indices
FOLDED_FLOATS = 64  # such as scales and bounds
_FOLDED_EXTRA = 2**20  # of scratch cells: a small result can still need a huge padded input


class Resolved(NamedTuple):
    """A node after populate and infer."""

    node: Node
    status: Status
    inputs: Sequence[Spec]
    outputs: Sequence[Spec]
    op: Operator | None = None  # on a wrong node, as far as it got
    diagnostics: tuple[Diagnostic, ...] = ()
    converts: bool = False  # its inputs are float16 or quantised

    @property
    def fails(self) -> bool:
        """Whether it is wrong, or lies behind a node that is."""
        return self.status in ("wrong", "blocked")


new_resolved = quick_maker(Resolved)


def is_small(shape: Shape, dtype: np.dtype) -> bool:
    return math.prod(shape) <= (FOLDED_CELLS if dtype.kind != "f" and dtype.itemsize > 2 else FOLDED_FLOATS)


def resolve(model: Graph, node: Node, specs: Sequence[Spec], inferring: bool = True) -> Resolved:
    """Populate and infer. When `inferring`, also evaluate small results and look for the runtime's quirks."""
    trust: Trust = "inferred"
    for spec in specs:
        if spec.trust == "blocked":
            return halted(node, specs)
        if spec.trust == "unverified":
            trust = "unverified"
    definition = OPERATORS.get(node.kind)
    if definition is None:
        return _unverified(model, node, specs)
    op = None
    try:
        real = specs if definition.raw else precision.real_specs(model.tensors, node, specs)
        op = definition(node, real)
        shapes = op.shapes()
        dtypes = as_list(op.dtypes(*op.inputs), len(shapes))
        if real is not specs:
            for shape, dtype in zip(shapes, dtypes):
                _possible(shape, dtype)  # as real values, which take more room
            dtypes = precision.stored_dtypes(model.tensors, node, specs, dtypes)
        if op.calibrate:
            op.calibrate(model.tensors)
        label = op.output_format()
        layout = op.output_layout() if shapes and len(shapes[0] or ()) == 4 else ""
        outputs = [
            new_spec((_possible(shape, dtype), dtype, label, None, index, node.name, False, trust, layout))
            for shape, dtype, index in zip(shapes, dtypes, node.outputs)
        ]
        status = "deferred" if None in shapes else "fine"
        resolved = new_resolved((node, status, specs, outputs, op, (), real is not specs))
        if not inferring:
            return resolved
        resolved = _folded(model, resolved, op)
        warnings = warnings_at(op, specs, resolved.outputs, model.tensors)
        if node.unknown_fields:
            warnings += (_unknown_fields(node),)
        return resolved._replace(diagnostics=warnings) if warnings else resolved
    except (Violation, ModelFileError, MemoryError) as problem:
        error = diagnosed(node, problem)
        if trust == "unverified":
            error = error._replace(message=f"{error.message} (going by stored shapes that could not be verified)")
        return halted(node, specs, error, op)


def _unknown_fields(node: Node) -> Diagnostic:
    message = (
        f"{node.name} comes with a field that no known schema has: {some_of(node.unknown_fields)}. It is left out of"
        " the check and the run, so a later runtime may compute something else."
    )
    return Diagnostic("warning", "unknown-field", node.name, message, node.index)


def diagnosed(node: Node, problem: Violation | ModelFileError | MemoryError) -> Diagnostic:
    if isinstance(problem, MemoryError):
        message = f"This machine has too little free memory for {node.name}. {problem}".strip()
        return Diagnostic("error", "out-of-memory", node.name, message, node.index)
    if isinstance(problem, Violation):
        return problem.at(node.name, node.index)
    return Diagnostic("error", "unreadable-data", node.name, str(problem), node.index)


def halted(node: Node, specs: Sequence[Spec], error: Diagnostic | None = None, op: Operator | None = None) -> Resolved:
    """A node that gives no outputs: wrong if it has an `error`, and otherwise blocked by one upstream."""
    outputs = [Spec(None, OPAQUE, tensor=index, origin=node.name, trust="blocked") for index in node.outputs]
    return Resolved(node, "wrong" if error else "blocked", specs, outputs, op, (error,) if error else ())


def _possible(shape: Shape | None, dtype: np.dtype) -> Shape | None:
    if shape:
        for size in shape:  # `min` would compare sizes with each other, and each comparison is a branch of a trace
            if size < 0:
                raise Violation("negative-size", "{node} would give the impossible shape {shape}", {"shape": shape})
        limits.reserve(shape, dtype.itemsize, "an output")
    return shape


def _unverified(model: Graph, node: Node, specs: Sequence[Spec]) -> Resolved:
    """An unknown operator keeps its stored output shapes, as long as its inputs have their stored shapes too."""
    fresh = node in model.original.nodes and all(
        spec.constant or model.stored(spec.tensor).shape in (None, spec.dims) for spec in specs
    )
    outputs = []
    for tensor in map(model.stored, node.outputs):
        usable = fresh and tensor.shape and min(tensor.shape) >= 0 and len(tensor.shape) <= limits.RANK
        dims = tensor.shape if usable else None
        outputs.append(Spec(dims, tensor.dtype, tensor.format, None, tensor.index, node.name, False, "unverified"))
    kind = operator_title(node.kind, node.attributes)
    shapes = "its stored shapes carry on, unverified" if fresh else "its stored shapes no longer apply"
    message = f"{node.name} is {kind}, which the engine does not compute: {shapes}."
    warning = Diagnostic("warning", "unsupported-operator", node.name, message, node.index)
    return Resolved(node, "unverified", specs, outputs, None, (warning,))


def _folded(model: Graph, resolved: Resolved, op: Operator) -> Resolved:
    """Evaluate the node if its inputs are known and its outputs small, so that computed shapes resolve."""
    if op.abstract_eval:
        value = boxed(op.abstract_eval(*op.inputs))
        return resolved._replace(outputs=[spec._replace(value=value) for spec in resolved.outputs])
    unknown_first = op.positions and resolved.inputs[0].value is None and not op.shape_only  # fast path for most nodes
    if unknown_first or op.waiting or not op.folds or op.updates:
        return resolved
    arrays = [spec.value for spec in resolved.inputs]
    for place, position in enumerate(op.positions):
        if arrays[position] is None:
            spec = resolved.inputs[position]
            if spec.dims is None or op.signature.name(place) not in op.shape_only:
                return resolved
            arrays[position] = np.broadcast_to(np.zeros((), spec.dtype), spec.dims)
    if any(spec.dtype == OPAQUE or (spec.dims and not is_small(spec.dims, spec.dtype)) for spec in resolved.outputs):
        return resolved
    if resolved.outputs and op.extra_cells(resolved.outputs[0].dims or ()) > _FOLDED_EXTRA:
        return resolved
    with np.errstate(all="ignore"):
        results = compute(model, resolved, arrays)  # type: ignore[arg-type]
    outputs = [
        spec._replace(dims=result.shape, value=result if is_small(result.shape, result.dtype) else None)
        for spec, result in zip(resolved.outputs, results)
    ]
    return resolved._replace(status="fine", outputs=outputs)


def real_inputs(model: Graph, resolved: Resolved, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The data inputs as `compute` takes them."""
    assert resolved.op
    if resolved.converts:
        node = resolved.node
        specs = resolved.inputs
        return [precision.to_real(model.tensors, node, p, arrays[p], specs) for p in resolved.op.positions]
    return [arrays[position] for position in resolved.op.positions]


def compute(model: Graph, resolved: Resolved, arrays: Sequence[np.ndarray], float16: bool = False) -> list[np.ndarray]:
    """The node's outputs, then the new values of the variables that it updates."""
    op = resolved.op
    assert op
    if resolved.converts and int8.has_integer_kernel(model.tensors, op, resolved.inputs, resolved.outputs):
        return [int8.compute(model.tensors, op, resolved.inputs, resolved.outputs[0], arrays)]
    inputs = real_inputs(model, resolved, arrays)
    results = half.compute(op, inputs) if float16 and half.has_kernel(op, resolved.outputs) else op.compute(*inputs)
    results = results if isinstance(results, tuple | list) else (results,)
    if op.calls:
        return list(results)
    specs = resolved.outputs
    if op.updates:
        variables = [resolved.inputs[position] for position in updated_positions(resolved.node)]
        results = [*results[: len(specs)], *results[len(results) - len(variables) :]]
        specs = [*specs, *variables]
    if resolved.converts:
        tensors = model.tensors
        return [precision.to_stored(tensors, op.node, s, np.asanyarray(r), arrays) for s, r in zip(specs, results)]
    return [np.asanyarray(result, spec.dtype) for spec, result in zip(specs, results)]


def updated_positions(node: Node) -> list[int]:
    """The inputs that an optimiser gives new values."""
    definition = traits(node)
    if not definition.updates:
        return []
    return [place for place, name in enumerate(definition.input_names(len(node.inputs))) if name in definition.updates]
