"""The steps of a run. As far as the check knows them, they are worked out once for all runs at that size."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from engine.inference.report import Report
from engine.inference.schedule import Visit, schedule
from engine.inference.stages import Resolved
from engine.ir.graph import Graph
from engine.ir.liveness import dead_after
from engine.ops import traits

if TYPE_CHECKING:
    from weakref import ref


class Leg(NamedTuple):
    visit: Visit
    settled: Resolved | None = None  # if the check has seen the very shapes that the run will
    dead: Sequence[int] = ()  # the results that can be freed after it


class Route:
    def __init__(self, model: Graph, report: Report, folding: bool) -> None:
        """With `folding`, nodes whose results the check has computed are left out."""
        self.known = {
            tensor.index: spec.value
            for tensor, spec in zip(model.tensors, report.specs)
            if spec and tensor.data and spec.value is not None
        }
        self.weights: dict[int, ref[np.ndarray]] = {}  # alive while the memory budget keeps them
        self.fixed: list[Leg] | None = None  # unless the order depends on the data
        self.is_settled = False
        # With calls, the order depends on the data, and a spec can describe several values of its tensor.
        if len(model.subgraphs) > 1 or any(traits(node).calls for node in model.nodes):
            return
        visits = []
        for visit in schedule(model, self.known.__getitem__):
            resolved = report.nodes[visit.node.index]
            if folding and _is_folded(report, resolved):
                self.known.update((spec.tensor, spec.known()) for spec in resolved.outputs)
            else:
                visits.append(visit)
        made = {index for visit in visits for index in visit.writes}.union(model.input_indices)
        uses = [filter(made.__contains__, visit.reads + visit.writes) for visit in visits]
        self.fixed = [
            Leg(visit, _settled(report.nodes[visit.node.index]), dead)
            for visit, dead in zip(visits, dead_after(uses, model.output_indices))
        ]
        self.is_settled = all(leg.settled for leg in self.fixed)

    @staticmethod
    def of(model: Graph, report: Report, folding: bool) -> "Route":
        if folding not in report.routes:
            report.routes[folding] = Route(model, report, folding)
        return report.routes[folding]

    def legs(self, model: Graph, value_of: Callable[[int], np.ndarray]) -> Iterable[Leg]:
        return map(Leg, schedule(model, value_of)) if self.fixed is None else self.fixed


def _is_folded(report: Report, resolved: Resolved) -> bool:
    for spec in resolved.outputs:
        if spec.value is None or spec.dtype.hasobject or spec is not report.specs[spec.tensor]:
            return False
    return bool(resolved.outputs and resolved.op and not resolved.op.abstract_eval)


def _settled(resolved: Resolved) -> Resolved | None:
    if resolved.status != "fine" or resolved.op is None or resolved.op.waiting:
        return None
    for spec in resolved.inputs:
        if spec.dims is None or spec.dtype.hasobject:
            return None
    return resolved
