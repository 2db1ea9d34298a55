"""Refuses a run that would take too long or hold too much: before it starts, as far as its shapes are known."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from engine.base import limits
from engine.base.errors import Diagnostic, ModelError
from engine.ir.graph import Node
from engine.ir.liveness import live_totals
from engine.ir.spec import Spec

if TYPE_CHECKING:
    from engine.inference.report import Report
    from engine.inference.stages import Resolved
    from engine.model.model import Model

# Rough speeds of this engine on one core, for telling a quick computation from a slow one.
_NODES_A_SECOND, _MULTIPLY_ADDS_A_SECOND, _CELLS_A_SECOND = 1e4, 1e10, 2e8


class Effort:
    """What a run is known to need. The main graph is counted before the run, other nodes as they are reached."""

    def __init__(self, earlier: Effort | None = None) -> None:
        self.multiply_adds: int = earlier.multiply_adds if earlier else 0
        self.cells: int = earlier.cells if earlier else 0
        self._counted: dict[int, Resolved] = earlier._counted if earlier else {}

    @staticmethod
    def planned(model: Model, report: Report) -> Effort:
        if report.planned_effort is None:
            effort = Effort()
            main = [report.nodes[index] for index in model.subgraphs[0].nodes if index in report.nodes]
            for resolved in main:
                effort.add(model, resolved)
            effort._counted = {resolved.node.index: resolved for resolved in main}
            nodes = [resolved.node for resolved in main]
            # Subgraphs and loops read tensors again, so with those none is freed.
            kept = model.output_indices if len(model.subgraphs) == 1 else range(len(model.tensors))
            _require_room_throughout(model, report, nodes, kept)
            for number in report.looping:
                _require_light_turn(model, report, number)
            report.planned_effort = effort
        return Effort(report.planned_effort)

    def add(self, model: Model, resolved: Resolved) -> None:
        if self._counted.get(resolved.node.index) is resolved:
            return
        multiply_adds, cells = _work(model, resolved)
        self.multiply_adds += multiply_adds
        self.cells += cells
        if self.multiply_adds > limits.RUN_MULTIPLY_ADDS:
            raise _too_much(resolved.node, f"needs {self.multiply_adds:,} multiply-adds", limits.RUN_MULTIPLY_ADDS)
        if self.cells > limits.RUN_CELLS:
            raise _too_much(resolved.node, f"reads and writes {self.cells:,} cells", limits.RUN_CELLS)


def estimated_seconds(model: Model, resolved: Resolved) -> float:
    """Infinite for a node whose sizes are not known yet."""
    if resolved.status != "fine":
        return math.inf
    multiply_adds, cells = _work(model, resolved)
    return 1 / _NODES_A_SECOND + multiply_adds / _MULTIPLY_ADDS_A_SECOND + cells / _CELLS_A_SECOND


def _work(model: Model, resolved: Resolved) -> tuple[int, int]:
    """Multiply-adds, and cells that are read or written."""
    op = resolved.op
    if op is None or op.waiting or op.abstract_eval or resolved.status not in ("fine", "deferred"):
        return 0, 0
    read = resolved.inputs
    if (op.moves or op.shape_only) and not resolved.converts:  # Gather reads only the rows that it outputs
        read = [spec for spec in read if model.tensors[spec.tensor].compression != "NONE"]
    cells = sum([math.prod(spec.dims) for spec in (*read, *resolved.outputs) if spec.dims])
    output = resolved.outputs[0].dims if resolved.outputs else None
    return (0, cells) if output is None else (op.multiply_adds(output), cells + op.extra_cells(output))


def _require_light_turn(model: Model, report: Report, number: int) -> None:
    """The number of iterations is not known before the run, so one iteration has a limit of its own."""
    cells = 0
    for resolved in filter(None, map(report.nodes.get, model.subgraphs[number].nodes)):
        cells += sum(math.prod(spec.dims) for spec in resolved.outputs if spec.dims)
        if cells > limits.TURN_CELLS:
            raise _too_much(resolved.node, f"writes {cells:,} cells in one turn of a loop", limits.TURN_CELLS)


def _require_room_throughout(model: Model, report: Report, nodes: Sequence[Node], kept: Sequence[int]) -> None:
    sizes = list(map(_bytes, report.specs))
    for ends in (model.output_indices, model.input_indices):
        require_room(None, sum(sizes[index] for index in ends))
    if sum(sizes) <= limits.RUN_BYTES:
        return
    uses = [[index for index in node.inputs + node.outputs if not model.tensors[index].data] for node in nodes]
    for node, alive in zip(nodes, live_totals(uses, sizes.__getitem__, model.input_indices, kept)):
        require_room(node, alive + sum(sizes[index] for index in set(node.inputs) if model.tensors[index].data))


def _bytes(spec: Spec | None) -> int:
    return math.prod(spec.dims) * spec.dtype.itemsize if spec and spec.dims and spec.trust == "inferred" else 0


def require_room(node: Node | None, alive: int) -> None:
    if alive > limits.RUN_BYTES:
        raise _too_much(node, f"holds {limits.in_units(alive)} of tensors at once", limits.in_units(limits.RUN_BYTES))


def _too_much(node: Node | None, what: str, limit: int | str) -> ModelError:
    amount = limit if isinstance(limit, str) else f"{limit:,}"
    message = f"run {what}, over the limit of {amount}"
    if node is None:
        return ModelError([Diagnostic("error", "too-large", None, f"The {message}")])
    return ModelError([Diagnostic("error", "too-large", node.name, f"At {node.name} the {message}", node.index)])
