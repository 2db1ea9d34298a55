"""Refuses a run that would take too long or hold too much: before it starts, as far as its shapes are known."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from copy import copy
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from engine.base import limits
from engine.base.errors import Diagnostic, ModelError
from engine.ir.graph import Node
from engine.ir.spec import Spec

if TYPE_CHECKING:
    from engine.inference.report import Report
    from engine.inference.stages import Resolved
    from engine.model.model import Model

_planned: WeakKeyDictionary[Report, Effort] = WeakKeyDictionary()


class Effort:
    """What a run is known to need. The main graph counts from the start, and all else just before it is done."""

    def __init__(self) -> None:
        self.multiply_adds = self.cells = 0
        self._counted: dict[int, Resolved] = {}

    @staticmethod
    def planned(model: Model, report: Report) -> Effort:
        if report not in _planned:
            effort = Effort()
            main = [report.nodes[index] for index in model.subgraphs[0].nodes if index in report.nodes]
            for resolved in main:
                effort.add(model, resolved)
            effort._counted = {resolved.node.index: resolved for resolved in main}
            _require_room_throughout(model, report, main)
            for number in report.looping:
                _require_light_turn(model, report, number)
            _planned[report] = effort
        return copy(_planned[report])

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


def _work(model: Model, resolved: Resolved) -> tuple[int, int]:
    """Multiply-adds, and cells that are read or written."""
    op = resolved.op
    if op is None or op.waiting or op.abstract_eval or resolved.status not in ("fine", "deferred"):
        return 0, 0
    read = resolved.inputs
    if (op.moves or op.shape_only) and not resolved.converts:  # of a table, Gather reads only what it gives
        read = [spec for spec in read if model.tensors[spec.tensor].compression != "NONE"]
    cells = sum([math.prod(spec.dims) for spec in (*read, *resolved.outputs) if spec.dims])
    output = resolved.outputs[0].dims if resolved.outputs else None
    return (0, cells) if output is None else (op.multiply_adds(output), cells + op.extra_cells(output))


def _require_light_turn(model: Model, report: Report, number: int) -> None:
    """How often a loop turns is known only afterwards, so each turn must leave room for many."""
    cells = 0
    for resolved in filter(None, map(report.nodes.get, model.subgraphs[number].nodes)):
        cells += sum(math.prod(spec.dims) for spec in resolved.outputs if spec.dims)
        if cells > limits.TURN_CELLS:
            raise _too_much(resolved.node, f"writes {cells:,} cells in one turn of a loop", limits.TURN_CELLS)


def _require_room_throughout(model: Model, report: Report, main: list[Resolved]) -> None:
    def size(indices: Iterable[int]) -> int:
        return sum([sizes[index] for index in indices])

    sizes = list(map(_bytes, report.specs))
    require_room(None, size(model.output_indices))
    alive, freed = size(model.input_indices), Counter[int]()
    require_room(None, alive)
    if sum(sizes) <= limits.RUN_BYTES:
        return
    for index, reader in last_readers(model).items():
        freed[reader] += sizes[index] if model.tensors[index].data is None else 0
    for node in (resolved.node for resolved in main):
        alive += size(node.outputs)
        require_room(node, alive + size(index for index in set(node.inputs) if model.tensors[index].data))
        alive -= freed[node.index]


def _bytes(spec: Spec | None) -> int:
    return math.prod(spec.dims) * spec.dtype.itemsize if spec and spec.dims and spec.trust == "inferred" else 0


def last_readers(model: Model) -> dict[int, int]:
    """After which node each tensor can go. Loops read tensors again, so with subgraphs none does."""
    if len(model.subgraphs) > 1:
        return {}
    nodes = (model.nodes[index] for index in model.subgraphs[0].nodes)
    last = {tensor: node.index for node in nodes for tensor in node.outputs + node.inputs}
    return last | dict.fromkeys(model.output_indices, -1)


def require_room(node: Node | None, alive: int) -> None:
    if alive > limits.RUN_BYTES:
        raise _too_much(node, f"holds {limits.in_units(alive)} of tensors at once", limits.in_units(limits.RUN_BYTES))


def _too_much(node: Node | None, what: str, limit: int | str) -> ModelError:
    message = f"run {what}, over the limit of {limit if isinstance(limit, str) else f'{limit:,}'}"
    if node is None:
        return ModelError([Diagnostic("error", "too-large", None, f"The {message}")])
    return ModelError([Diagnostic("error", "too-large", node.name, f"At {node.name} the {message}", node.index)])
