"""Runs a model from its inputs to its outputs."""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from engine.base import memory
from engine.base.errors import Diagnostic, ModelError, ModelFileError, UsageError, Violation
from engine.base.progress import tracked
from engine.execution.effort import Effort, require_room
from engine.execution.plan import ExecutionPlan
from engine.format.source import reading_often
from engine.inference.infer import check
from engine.inference.report import Report
from engine.inference.schedule import Visit
from engine.inference.stages import Resolved, compute, diagnosed, resolve
from engine.ir.graph import Node, Shape
from engine.ir.spec import Spec
from engine.ir.weights import stored_values
from engine.model.model import Model
from engine.model.parameters import as_numbers

Inputs = Sequence[Any] | Mapping[Any, Any]
Watch = Callable[[Visit, list[np.ndarray], list[np.ndarray]], object]  # told what each visit read and wrote


def run(model: Model, inputs: Inputs, float16: bool = False, watch: Watch | None = None) -> list[np.ndarray]:
    """The outputs, in order, for inputs given as a list or by name. The model is resized to fit them.

    With `float16`, values are rounded as on a device that has float16 enabled.
    """
    try:
        given = as_inputs(model, inputs)
        for tensor in model.inputs:
            if tensor.index not in given:
                raise UsageError(f"No values are given for the input {tensor.name}.")
    except UsageError as error:
        raise ModelError([Diagnostic("error", "bad-input", None, str(error))]) from None
    model, report = _sized(model, {index: array.shape for index, array in given.items()})
    if report.errors:
        raise ModelError(report.errors)

    effort = Effort.planned(model, report)
    plan = ExecutionPlan.of(model, report, not (watch or float16))
    values = _Values(model, report, plan)
    values.update(given)
    value_of = values.__getitem__
    held = {index: array.nbytes for index, array in given.items()}
    alive = sum(held.values())
    with np.errstate(all="ignore"), memory.recycling(), reading_often():
        instructions = tracked(plan.instructions(model, value_of), "Running", len(plan.fixed or model.nodes))
        for visit, dead, direct in instructions:
            if direct:
                function, data, result = direct
                try:
                    values[result] = function(*map(value_of, data))
                except (Violation, ModelFileError, MemoryError) as problem:
                    raise ModelError([diagnosed(visit.node, problem)]) from None
            else:
                arrays = list(map(value_of, visit.reads))
                results = carry_out(model, report, visit, arrays, effort, float16)
                if watch:
                    watch(visit, arrays, results)
                values.update(zip(visit.writes, results))
                del arrays, results
            if not plan.is_settled:  # otherwise it was all counted before the run
                for index in visit.writes:
                    alive += values[index].nbytes - held.get(index, 0)
                    held[index] = values[index].nbytes
                require_room(visit.node, alive)
                alive -= sum(held.pop(index, 0) for index in dead)
            for index in dead:
                values.pop(index, None)
    outputs = list(map(value_of, model.output_indices))
    require_room(None, sum(array.nbytes for array in outputs))
    with room_for("the outputs"):  # results can be views of weights or of the caller's inputs
        return [np.array(array, order="C") for array in outputs]


class _Values(dict[int, np.ndarray]):
    """A run's tensors by index. A weight is fetched for each use, so that only the memory budget holds it."""

    def __init__(self, model: Model, report: Report, plan: ExecutionPlan) -> None:
        super().__init__(plan.known)
        self._model = model
        self._report = report
        self._weights = plan.weights

    def __missing__(self, index: int) -> np.ndarray:
        earlier = self._weights.get(index)
        array = earlier() if earlier else None
        if array is None:
            array = constant_value(self._model, self._report, index, passing=True)
            self._weights[index] = weakref.ref(array)
        return array


@contextmanager
def room_for(what: str) -> Iterator[None]:
    """Reports running out of memory for arrays that no node makes."""
    try:
        yield
    except MemoryError:
        message = f"This machine has too little free memory for {what}."
        raise ModelError([Diagnostic("error", "out-of-memory", None, message)]) from None


def _sized(model: Model, shapes: dict[int, Shape]) -> tuple[Model, Report]:
    """The model at these input shapes, and its report, which repeated runs at one size share."""
    sized = model.assume(shapes)
    latest = model.reports.latest_run
    if latest is None or latest[0] != shapes:
        latest = model.reports.latest_run = shapes, check(sized)
    return sized, latest[1]


def as_inputs(model: Model, inputs: Inputs) -> dict[int, np.ndarray]:
    """Arrays by the index of their tensor, in the model's dtypes if no value is changed by that."""
    if isinstance(inputs, np.ndarray):
        raise UsageError("Inputs are a list of arrays or a dict by name: put the array in a list.")
    given = model.by_input(inputs, "array(s)")
    return {i: as_numbers(model.tensors[i].name, array, model.tensors[i].dtype) for i, array in given.items()}


def constant_value(model: Model, report: Report, index: int, passing: bool = False) -> np.ndarray:
    spec = report.specs[index]
    tensor = model.tensors[index]
    if tensor.data is None:
        raise ModelError([Diagnostic("error", "missing-tensor", None, f"This run gives {tensor.name} no value.")])
    try:
        if spec and spec.value is not None:
            return spec.value
        return stored_values(tensor, checked=bool(spec and spec.constant), passing=passing)
    except (Violation, ModelFileError, MemoryError) as problem:
        readers = model.consumers.get(index)
        reader = model.nodes[readers[0]] if readers else None
        error = diagnosed(reader, problem) if reader else Diagnostic("error", "unreadable-data", None, str(problem))
        raise ModelError([error]) from problem


def carry_out(
    model: Model,
    report: Report,
    visit: Visit,
    arrays: list[np.ndarray],
    effort: Effort | None = None,
    float16: bool = False,
) -> list[np.ndarray]:
    """The values that one visit writes. Its work is first added to that of its run."""
    if visit.returning:
        return arrays
    resolved = resolve_for(model, report, visit.node, arrays)
    if effort:
        effort.add(model, resolved)
    try:
        memory.reuse_freed_memory()
        return compute(model, resolved, arrays, float16)
    except (Violation, ModelFileError, MemoryError) as problem:
        raise ModelError([diagnosed(visit.node, problem)]) from None


def resolve_for(model: Model, report: Report, node: Node, arrays: Sequence[np.ndarray]) -> Resolved:
    """The node as the check resolved it, or resolved again on these values if the check had deferred it."""
    resolved = report.nodes.get(node.index)
    if resolved is None or resolved.status not in ("wrong", "unverified"):
        if resolved and resolved.op and not resolved.op.waiting and _as_inferred(resolved.inputs, arrays):
            return resolved
        specs = [_actual(model, report, index, array) for index, array in zip(node.inputs, arrays)]
        checked = resolved and resolved.op
        resolved = resolve(model, node, specs, inferring=False)
        if checked and resolved.op:
            resolved.op.inherit(checked)
    if resolved.status in ("wrong", "unverified"):
        raise ModelError(found._replace(severity="error") for found in resolved.diagnostics)
    return resolved


def _as_inferred(specs: Sequence[Spec], arrays: Sequence[np.ndarray]) -> bool:
    for spec, array in zip(specs, arrays):  # noqa: SIM110 (a generator would double the cost, on every node)
        if spec.dims != array.shape or spec.dtype != array.dtype:
            return False
    return True


def _actual(model: Model, report: Report, index: int, array: np.ndarray) -> Spec:
    tensor = model.tensors[index]
    spec = report.specs[index] or Spec(None, array.dtype, tensor.format, None, index, tensor.name)
    value = spec.value if array.dtype == object and not array.size else array  # an empty list has no item to go by
    return spec._replace(dims=array.shape, dtype=array.dtype, value=value, trust="inferred")
