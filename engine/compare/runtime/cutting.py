"""Narrows a fault of the real runtime down by cutting the model.

Making every tensor an output would be quicker, but it stops the graph passes that many faults come from.
"""

import io
import itertools
import re
import zipfile
from bisect import bisect_left
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.base.progress import stage
from engine.compare.metrics import Precision, measure_values
from engine.compare.references.base import values_of
from engine.compare.runtime.driver import Answer, RealRuntime
from engine.compare.tolerance import Tolerance
from engine.execution.debugger import Debugger
from engine.execution.walk import Walk
from engine.files.export import benchmark_zip, write_npz
from engine.inference.precision import has_int8_nodes
from engine.ir.graph import Node
from engine.model.model import Model
from engine.saving.save import to_bytes

_DEPTHS = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64)  # in nodes upstream
_SLOWEST = 20  # times our own run: the runtime is far quicker than that unless it hangs


class Trial(NamedTuple):
    """A model or a piece of it, with our values at both its ends and what the runtime made of it."""

    model: Model
    inputs: list[np.ndarray]
    expected: list[np.ndarray]
    answer: Answer
    symptom: str | None  # None if the runtime agrees

    def zipped(self) -> bytes:
        """For a bug report: the model, its files for `benchmark`, and the same values with the runtime's in an .npz."""
        sides = (("in", self.inputs), ("out", self.expected), ("runtime", self.answer.outputs))
        values = io.BytesIO()
        write_npz(values, ((f"{side}{place}", x) for side, arrays in sides for place, x in enumerate(arrays)))
        try:
            out = io.BytesIO(benchmark_zip(self.model, self.inputs, self.expected, "model.ms"))
        except UsageError:  # `benchmark` takes no empty output
            out = io.BytesIO()
        with zipfile.ZipFile(out, "a", zipfile.ZIP_DEFLATED) as packed:
            packed.writestr("model.ms", to_bytes(self.model))
            packed.writestr("values.npz", values.getvalue())
        return out.getvalue()


class Fault(NamedTuple):
    node: Node  # the first with which it shows
    smallest: Trial


class Cutter:
    def __init__(self, debugger: Debugger, runtime: RealRuntime, tolerance: Tolerance) -> None:
        self._model, self._walk, self._specs = debugger.model, Walk(debugger.timeline), debugger.report.specs
        self._runtime, self._tolerance = runtime, tolerance
        self._precision: Precision = "int8" if has_int8_nodes(self._model) else "float32"

    def trial(self, model: Model) -> Trial:
        inputs, expected = (self._values(ends) for ends in (model.input_indices, model.output_indices))
        (answer,) = self._runtime.ask([(model, inputs)])
        symptom = None
        if answer.verdict != "ok":
            symptom = f"{answer.verdict}: {re.sub(r'[0-9]+', '', answer.log)}"
        elif not all(map(self._agrees, model.output_indices, expected, answer.outputs)):
            symptom = "differs"
        return Trial(model, inputs, expected, answer, symptom)

    def _values(self, indices: Iterable[int]) -> list[np.ndarray]:
        """As far as our run gets."""
        return [np.asarray(array) for array in map(self._walk.value, indices) if array is not None]

    def _agrees(self, index: int, ours: np.ndarray, theirs: np.ndarray) -> bool:
        mine, other = values_of(self._model, index, ours), values_of(self._model, index, theirs)
        return self._tolerance.judge(measure_values(mine, other, self._precision, is_output=True)).passes

    def narrowed(self, whole: Trial) -> Fault | None:
        """None for a model with branches or loops, and for one that we cannot run either."""
        if len(self._model.subgraphs) > 1 or self._walk.failure or not self._model.nodes:
            return None
        if whole.answer.hangs:  # each piece that hangs costs its whole timeout
            ours = sum(self._walk.timeline.seconds.values())
            self._runtime = self._runtime._replace(seconds=min(self._runtime.seconds, 2 + int(_SLOWEST * ours)))
        order = [self._model.nodes[index] for index in self._model.subgraphs[0].nodes]
        with stage("Narrowing the fault down", len(order).bit_length() + len(_DEPTHS)) as advance:
            trials = itertools.count(1)
            return self._bisected(whole, order, lambda: advance(next(trials)))

    def _bisected(self, whole: Trial, order: list[Node], tick: Callable[[], None]) -> Fault:
        showing = {len(order): whole}

        def shows(count: int) -> bool:
            tick()
            if trial := self._showing(whole, (), self._frontier(order, count)):
                showing[count] = trial
            return trial is not None

        count = bisect_left(range(1, len(order)), True, key=shows) + 1
        node, tried = order[count - 1], []
        for depth in _DEPTHS:
            tick()
            if (inputs := self._inputs_at(node, depth)) not in tried:
                tried.append(inputs)
                trial = self._showing(whole, inputs, node.outputs)
                if trial and self._errs_alike(trial, showing[count]):
                    return Fault(node, trial)
        return Fault(node, showing[count])

    def _showing(self, whole: Trial, inputs: Iterable[int], outputs: Iterable[int]) -> Trial | None:
        """The piece, if it fails as the whole model does: cutting can bring other faults about."""
        try:
            piece = self._model.extract(list(inputs), list(outputs))
        except UsageError:
            return None
        trial = self.trial(piece)
        return trial if trial.symptom == whole.symptom else None

    def _errs_alike(self, piece: Trial, larger: Trial) -> bool:
        """Whether the runtime gives both the same wrong values. A piece can be wrong for a reason of its own."""
        known = dict(zip(larger.model.output_indices, larger.answer.outputs))
        shared = [(i, x) for i, x in zip(piece.model.output_indices, piece.answer.outputs) if i in known]
        return all(np.array_equal(x, known[i], equal_nan=True) or self._agrees(i, x, known[i]) for i, x in shared)

    def _frontier(self, order: list[Node], count: int) -> list[int]:
        """The results of the first nodes that the others need. Sizes are left out, since the runtime folds them."""
        needed = {*self._model.output_indices, *(index for node in order[count:] for index in node.inputs)}
        earlier = (index for node in order[: count - 1] for index in node.outputs if index in needed)
        computed = [index for index in earlier if not ((spec := self._specs[index]) and spec.value is not None)]
        return computed + (
            [index for index in order[count - 1].outputs if index in needed] or [*order[count - 1].outputs]
        )

    def _inputs_at(self, node: Node, depth: int) -> list[int]:
        """The tensors that enter the piece which holds the node and its ancestors to that depth."""
        producers, kept, layer = self._model.producers, {node.index}, {node.index}
        for _ in range(depth - 1):
            layer = {producers[i] for at in layer for i in self._model.nodes[at].inputs if i in producers} - kept
            kept |= layer
        read = {index for at in kept for index in self._model.nodes[at].inputs}
        return sorted(index for index in read if index in producers and producers[index] not in kept)
