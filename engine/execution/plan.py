"""The steps of a run. As far as the check knows them, they are worked out once for all runs at that size."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.base.errors import Violation
from engine.inference.report import Report
from engine.inference.schedule import Visit, schedule
from engine.inference.stages import Resolved
from engine.ir.graph import Graph, Shape, Tensor
from engine.ir.liveness import dead_after
from engine.ir.spec import Spec
from engine.ir.weights import stored_rows, stored_values
from engine.opdef.operator import Operator
from engine.ops import traits

if TYPE_CHECKING:
    from weakref import ref


# These are plain tuples, since named ones unpack far more slowly.
DirectCall = tuple[Callable[..., np.ndarray], tuple[int, ...], int]  # a function, the tensors it takes, and its result
Instruction = tuple[Visit, tuple[int, ...], DirectCall | None]  # in the middle, the results that can be freed after it


class ExecutionPlan:
    def __init__(self, model: Graph, report: Report, plain: bool) -> None:
        """A `plain` run is in float32 and unwatched, so it can leave out the nodes that the check has computed."""
        self.known = {
            tensor.index: spec.value
            for tensor, spec in zip(model.tensors, report.specs)
            if spec and tensor.data and spec.value is not None
        }
        self.weights: dict[int, ref[np.ndarray]] = {}  # alive while the memory budget keeps them
        self.fixed: list[Instruction] | None = None  # unless the order depends on the data
        self.is_settled = False  # whether the check knows every shape
        # With calls, the order depends on the data, and a spec can describe several values of its tensor.
        if len(model.subgraphs) > 1 or any(traits(node).calls for node in model.nodes):
            return
        visits = []
        for visit in schedule(model, self.known.__getitem__):
            resolved = report.nodes[visit.node.index]
            if plain and _is_folded(report, resolved):
                self.known.update((spec.tensor, spec.known()) for spec in resolved.outputs)
            else:
                visits.append(visit)
        made = {index for visit in visits for index in visit.writes}.union(model.input_indices)
        uses = [filter(made.__contains__, visit.reads + visit.writes) for visit in visits]
        nodes = [report.nodes[visit.node.index] for visit in visits]
        settled = list(map(_is_settled, nodes))
        self.is_settled = all(settled)
        self.fixed = []
        unshared: dict[int, Shape] = {}  # the results that have their memory to themselves
        for visit, node, known, dead in zip(visits, nodes, settled, dead_after(uses, model.output_indices)):
            call = _direct_call(model, node, dead, unshared) if plain and known else None
            if call is None:
                _may_be_viewed(visit.reads, unshared)
            self.fixed.append((visit, tuple(dead), call))

    @staticmethod
    def of(model: Graph, report: Report, plain: bool) -> "ExecutionPlan":
        if plain not in report.plans:
            report.plans[plain] = ExecutionPlan(model, report, plain)
        return report.plans[plain]

    def instructions(self, model: Graph, value_of: Callable[[int], np.ndarray]) -> Iterable[Instruction]:
        return ((visit, (), None) for visit in schedule(model, value_of)) if self.fixed is None else self.fixed


def _is_folded(report: Report, resolved: Resolved) -> bool:
    for spec in resolved.outputs:
        if spec.value is None or spec.dtype.hasobject or spec is not report.specs[spec.tensor]:
            return False
    return bool(resolved.outputs and resolved.op and not resolved.op.abstract_eval)


def _is_settled(resolved: Resolved) -> bool:
    if resolved.status != "fine" or resolved.op is None or resolved.op.waiting:
        return False
    return not [spec for spec in resolved.inputs if spec.dims is None or spec.dtype.hasobject]


def _direct_call(model: Graph, resolved: Resolved, dead: list[int], unshared: dict[int, Shape]) -> DirectCall | None:
    """For a node with one result, which converts nothing and which the check has seen at the very shapes of the run."""
    op = resolved.op
    if op is None or op.updates or resolved.converts or len(resolved.outputs) != 1:
        return None
    data = [resolved.node.inputs[position] for position in op.positions]
    y = resolved.outputs[0]
    if not y.dims or y.dtype.char != "f":
        compute = None
    elif op.with_weights and all(spec.constant for spec in op.inputs[1:]):
        try:
            compute = op.with_weights(partial(_read, model.tensors, op.inputs[1:]))
        except Violation:  # which the run will report when it gets there
            return None
        del data[1:]
    else:
        compute = op.specialised()
    if compute is None:
        _may_be_viewed(data, unshared)
        compute = op.compute
        if op.rows_read and op.inputs[0].constant and op.inputs[0].value is None:
            compute = partial(_looked_up, op, model.tensors[data.pop(0)])
        return partial(_only_result, compute, y.dtype), tuple(data), y.tensor
    if isinstance(compute, np.ufunc):  # its `out` can be an input that nothing else will read
        data += [index for index in dead if unshared.get(index) == y.shape][:1]
    unshared[y.tensor] = y.shape
    return compute, tuple(data), y.tensor


def _read(tensors: Sequence[Tensor], constants: Sequence[Spec]) -> list[np.ndarray]:
    return [
        stored_values(tensors[spec.tensor], checked=True, passing=True) if spec.value is None else spec.value
        for spec in constants
    ]


def _may_be_viewed(tensors: Iterable[int], unshared: dict[int, Shape]) -> None:
    for index in tensors:
        unshared.pop(index, None)


def _only_result(compute: Callable[..., Any], dtype: np.dtype, *arrays: np.ndarray) -> np.ndarray:
    y = compute(*arrays)
    return np.asanyarray(y[0] if isinstance(y, (tuple, list)) else y, dtype)


def _looked_up(op: Operator, table: Tensor, *others: np.ndarray) -> Any:
    """A table of embeddings can be most of a model, and one run reads only a few of its rows."""
    return op.compute(stored_rows(table, op.rows_read(*others)), *others)
