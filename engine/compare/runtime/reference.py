"""The real runtime's outputs, and the node at which cutting finds its fault."""

import numpy as np

from engine.base.errors import UsageError, counted, some_of
from engine.compare.metrics import Values
from engine.compare.references.base import Reference, values_of
from engine.compare.runtime.cutting import Cutter, Fault
from engine.compare.runtime.driver import RealRuntime
from engine.compare.tolerance import Tolerance
from engine.execution.debugger import Debugger
from engine.ir.graph import Node


class RuntimeReference(Reference):
    name = "the real runtime"
    reruns = True

    def __init__(self, debugger: Debugger, runtime: RealRuntime, tolerance: Tolerance) -> None:
        self._model = debugger.sized
        cutter = Cutter(debugger, runtime, tolerance)
        self.whole = cutter.trial(debugger.model)
        self.fault: Fault | None = cutter.narrowed(self.whole) if self.whole.symptom else None
        self._arrays = dict(zip(self._model.output_indices, self.whole.answer.outputs))
        if self.fault:
            self.culprit, piece = self.fault.node.index, self.fault.smallest
            self._arrays = dict(zip(piece.model.output_indices, piece.answer.outputs)) | self._arrays

    def values(self, index: int, ours: np.ndarray, reader: Node | None = None) -> Values:
        if index not in self._arrays:
            raise UsageError("The runtime gives only outputs." if self._arrays else "The runtime gives nothing.")
        return values_of(self._model, index, self._arrays[index])

    def failure(self) -> str | None:
        answer = self.whole.answer
        if answer.verdict == "ok":
            return None
        what = "refuses the model" if answer.verdict == "rejected" else "gives no answer" if answer.hangs else "crashes"
        where = f", from {self.fault.node.name} on" if self.fault else ""
        return f"The real runtime {what}{where}" + (f": {answer.log.rstrip('.')}." if answer.log else ".")

    def notes(self) -> list[str]:
        if self.fault is None:
            return []
        piece = self.fault.smallest.model
        names = some_of([piece.nodes[index].name for index in piece.subgraphs[0].nodes], 3)
        return [f"A piece of {counted(len(piece.nodes), 'node')} still shows the fault: {names}."]
