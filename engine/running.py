"""Runs a model from its inputs to its outputs."""

from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from engine import limits, memory
from engine.errors import Diagnostic, ModelError, ModelFileError, UsageError, Violation
from engine.graph import Node, Shape
from engine.infer import check
from engine.knobs import as_numbers
from engine.model import Model
from engine.report import Report
from engine.schedule import Visit, schedule
from engine.spec import Spec
from engine.stages import Resolved, compute, diagnosed, resolve
from engine.weights import stored_values

Inputs = Sequence[Any] | Mapping[Any, Any]

_latest_sizes: WeakKeyDictionary[Model, tuple[dict[int, Shape], Report]] = WeakKeyDictionary()


def run(model: Model, inputs: Inputs) -> list[np.ndarray]:
    """The outputs, in order, for inputs given as a list or by name. The model is resized to fit them."""
    try:
        values = as_inputs(model, inputs)
        for tensor in model.inputs:
            if tensor.index not in values:
                raise UsageError(f"No values are given for the input {tensor.name}.")
    except UsageError as error:
        raise ModelError([Diagnostic("error", "bad-input", None, str(error))]) from None
    model, report = _sized(model, {index: array.shape for index, array in values.items()})
    if report.errors:
        raise ModelError(report.errors)

    def value_of(index: int) -> np.ndarray:
        array = values.get(index)
        return constant_value(model, report, index) if array is None else array

    last_readers, alive = _last_readers(model), 0
    with np.errstate(all="ignore"):
        for visit in schedule(model, value_of):
            results = carry_out(model, report, visit, [value_of(index) for index in visit.reads])
            for index, array in zip(visit.writes, results):
                alive += array.nbytes - (values[index].nbytes if index in values else 0)
                values[index] = array
            require_room(visit.node, alive)
            for index in visit.reads + visit.writes:
                if last_readers.get(index) == visit.node.index and index in values:
                    alive -= values.pop(index).nbytes
    # Results can be views of weights or of the caller's inputs.
    return [np.array(value_of(index), order="C") for index in model.output_indices]


def _sized(model: Model, shapes: dict[int, Shape]) -> tuple[Model, Report]:
    """A dynamic model is mostly run at one size again and again, and then checked only once."""
    sized, latest = model.assume(shapes), _latest_sizes.get(model)
    if latest is None or latest[0] != shapes:
        latest = _latest_sizes[model] = shapes, check(sized)
    return sized, latest[1]


def as_inputs(model: Model, inputs: Inputs) -> dict[int, np.ndarray]:
    """Arrays by the index of their tensor, in the model's dtypes if no value is changed by that."""
    if isinstance(inputs, np.ndarray):
        raise UsageError("Inputs are a list of arrays or a dict by name: put the array in a list.")
    given = model.by_input(inputs, "array(s)")
    return {i: as_numbers(model.tensors[i].name, array, model.tensors[i].dtype) for i, array in given.items()}


def _last_readers(model: Model) -> dict[int, int]:
    """After which node each tensor can go. Loops read tensors again, so with subgraphs none does."""
    if len(model.subgraphs) > 1:
        return {}
    nodes = (model.nodes[index] for index in model.subgraphs[0].nodes)
    last = {tensor: node.index for node in nodes for tensor in node.outputs + node.inputs}
    return last | dict.fromkeys(model.output_indices, -1)


def require_room(node: Node, alive: int) -> None:
    if alive > limits.RUN_BYTES:
        sizes = f"{limits.in_units(alive)} of tensors at once, over the limit of {limits.in_units(limits.RUN_BYTES)}"
        raise ModelError(
            [Diagnostic("error", "too-large", node.name, f"At {node.name} the run holds {sizes}", node.index)]
        )


def constant_value(model: Model, report: Report, index: int) -> np.ndarray:
    spec, tensor = report.specs[index], model.tensors[index]
    if tensor.data is None:
        raise ModelError([Diagnostic("error", "missing-tensor", None, f"This run gives {tensor.name} no value.")])
    try:
        return spec.value if spec and spec.value is not None else stored_values(tensor)
    except (Violation, ModelFileError) as problem:
        readers = model.consumers.get(index)
        reader = model.nodes[readers[0]] if readers else None
        error = diagnosed(reader, problem) if reader else Diagnostic("error", "unreadable-data", None, str(problem))
        raise ModelError([error]) from problem


def carry_out(model: Model, report: Report, visit: Visit, arrays: list[np.ndarray]) -> list[np.ndarray]:
    """The values that one visit writes."""
    if visit.returning:
        return arrays
    memory.reuse_freed_memory()
    resolved = resolve_for(model, report, visit.node, arrays)
    try:
        return compute(model, resolved, arrays)
    except (Violation, ModelFileError) as problem:
        raise ModelError([diagnosed(visit.node, problem)]) from None


def resolve_for(model: Model, report: Report, node: Node, arrays: Sequence[np.ndarray]) -> Resolved:
    """The node as the check resolved it, or resolved again where that had to wait for these values."""
    resolved = report.nodes.get(node.index)
    if resolved is None or resolved.status not in ("wrong", "unverified"):
        if resolved and resolved.op and not resolved.op.waiting and _foreseen(resolved.inputs, arrays):
            return resolved
        specs = [_actual(model, report, index, array) for index, array in zip(node.inputs, arrays)]
        resolved = resolve(model, node, specs, inferring=False)
    if resolved.status in ("wrong", "unverified"):
        raise ModelError(found._replace(severity="error") for found in resolved.diagnostics)
    return resolved


def _foreseen(specs: Sequence[Spec], arrays: Sequence[np.ndarray]) -> bool:
    for spec, array in zip(specs, arrays):  # noqa: SIM110 (a generator would double the cost, on every node)
        if spec.dims != array.shape or spec.dtype != array.dtype:
            return False
    return True


def _actual(model: Model, report: Report, index: int, array: np.ndarray) -> Spec:
    tensor = model.tensors[index]
    spec = report.specs[index] or Spec(None, array.dtype, tensor.format, None, index, tensor.name)
    value = spec.value if array.dtype == object and not array.size else array  # an empty list has no item to go by
    return spec._replace(dims=array.shape, dtype=array.dtype, value=value, trust="inferred")
