"""Finds where a float16 run overflows, and follows each overflow to see whether it spoils an output.

Downstream of an overflow, each node is also computed in float32 on the values that it would have had. Where the two
agree again, as after the Softmax of a mask, the overflow has done no harm.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from engine.base.errors import ModelError, some_of
from engine.execution.plan import ExecutionPlan
from engine.execution.running import carry_out, resolve_for
from engine.inference import float16
from engine.inference.report import Report
from engine.inference.schedule import Visit
from engine.inference.stages import Resolved, real_inputs
from engine.ir.graph import Node
from engine.kernels.products import Contraction
from engine.model.model import Model

AGREES = 0.05  # as a share of a tensor's largest value; healthy float16 networks were at most 2.6% off on a device


class Overflow(NamedTuple):
    node: Node
    where: Literal["input", "result", "inside", "rounding"]
    position: int  # of the input, if that is where
    peak: float  # the largest magnitude of that input, or of the result in float32

    def words(self, model: Model) -> str:
        """Goes on from the node's name."""
        limit = f"and float16 ends at {float16.LARGEST:,.0f}"
        if self.where == "input":
            name = model.tensors[self.node.inputs[self.position]].name
            return f"reads {name}, which goes up to {self.peak:.3g}, {limit}"
        if self.where == "result":
            return f"gives values up to {self.peak:.3g}, {limit}"
        if self.where == "inside":
            return f"passes {float16.LARGEST:,.0f} on the way to its result, in a sum, a square or an exponential"
        return "gives NaN or infinity, which comes from rounding inside it"


def peak_of(array: np.ndarray) -> float:
    """The largest finite magnitude."""
    if array.dtype.kind != "f" or not array.size:
        return 0.0
    peak = max(-float(array.min()), float(array.max()))
    return peak if np.isfinite(peak) else float(np.abs(array[np.isfinite(array)]).max(initial=0))


def agree(actual: np.ndarray, expected: np.ndarray, share: float = AGREES) -> bool:
    if actual.shape != expected.shape or actual.dtype.kind == "O":
        return actual.shape == expected.shape
    if actual.dtype.kind != "f":
        return np.array_equal(actual, expected)
    return np.allclose(actual, expected, rtol=0, atol=share * peak_of(expected), equal_nan=True)


def _nonfinite(arrays: Sequence[np.ndarray]) -> int:
    return sum(int(np.count_nonzero(~np.isfinite(array))) for array in arrays if array.dtype.kind == "f")


def overflows_inside(resolved: Resolved, inputs: Sequence[np.ndarray]) -> bool:
    assert resolved.op
    if isinstance(resolved.op, Contraction):
        return float16.overflowing_sums(resolved.op, *inputs[:2]) is not None
    try:
        with np.errstate(all="ignore", over="raise"):
            float16.compute(resolved.op, inputs)
    except FloatingPointError:
        return True
    return False


class Overflows:
    """Watches a float16 run."""

    def __init__(self, model: Model, report: Report) -> None:
        self.found: list[Overflow] = []  # in running order, once per node
        self._model = model
        self._report = report
        self._dead = {
            visit.node.index: dead for visit, dead, _ in ExecutionPlan.of(model, report, plain=False).fixed or ()
        }
        self._seen: set[int] = set()
        # By spoilt tensor, the place in `found` of the first overflow behind it, and the values that it should have.
        self._spoilt: dict[int, tuple[int, np.ndarray]] = {}

    def spoilt_outputs(self, overflow: Overflow) -> list[str]:
        """The outputs of which this is the first cause."""
        spoilt = (tensor for tensor in self._model.outputs if tensor.index in self._spoilt)
        return [tensor.name for tensor in spoilt if self.found[self._spoilt[tensor.index][0]] is overflow]

    @property
    def first_harmful(self) -> Overflow | None:
        places = [self._spoilt[index][0] for index in self._model.output_indices if index in self._spoilt]
        return self.found[min(places)] if places else None

    def outcome(self, overflow: Overflow) -> str:
        if outputs := self.spoilt_outputs(overflow):
            return f"It reaches the output {some_of(outputs)}."
        return "With these inputs it reaches no output."

    def see(self, visit: Visit, arrays: list[np.ndarray], results: list[np.ndarray]) -> None:
        causes = [self._spoilt[index][0] for index in visit.reads if index in self._spoilt]
        sound = [self._spoilt[i][1] if i in self._spoilt else array for i, array in zip(visit.reads, arrays)]
        for index in visit.writes:
            self._spoilt.pop(index, None)
        try:
            if not visit.returning:
                own = carry_out(self._model, self._report, visit, sound, float16=True) if causes else results
                if overflow := self._overflow(visit, sound, own):
                    causes.append(self._place_of(overflow))
            expected = carry_out(self._model, self._report, visit, sound) if causes else []
        except ModelError:  # the sound values no longer fit what the run made of the others
            self._spoilt |= {index: (min(causes), array) for index, array in zip(visit.writes, results) if causes}
            return
        for index, array, right in zip(visit.writes, results, expected):
            if not agree(array, right):
                self._spoilt[index] = min(causes), right
        for index in self._dead.get(visit.node.index, ()):
            self._spoilt.pop(index, None)

    def _place_of(self, overflow: Overflow) -> int:
        if overflow.node.index in self._seen:
            return next(place for place, earlier in enumerate(self.found) if earlier.node.index == overflow.node.index)
        self._seen.add(overflow.node.index)
        self.found.append(overflow)
        return len(self.found) - 1

    def _overflow(self, visit: Visit, arrays: list[np.ndarray], results: list[np.ndarray]) -> Overflow | None:
        node = visit.node
        resolved = resolve_for(self._model, self._report, node, arrays)
        op = resolved.op
        if op is None or not float16.has_kernel(op, resolved.outputs):
            return None
        inputs = real_inputs(self._model, resolved, arrays)
        for position, array in zip(op.positions, inputs):
            if (peak := peak_of(array)) >= float16.OVERFLOW:
                return Overflow(node, "input", position, peak)
        spoilt = _nonfinite(results)
        expected = carry_out(self._model, self._report, visit, arrays) if spoilt else results
        spoilt -= _nonfinite(expected)
        if spoilt > 0 and (peak := max(map(peak_of, expected))) >= float16.OVERFLOW:
            return Overflow(node, "result", 0, peak)
        if (op.float16_inside or isinstance(op, Contraction)) and overflows_inside(resolved, inputs):
            return Overflow(node, "inside", 0, peak_of(inputs[0]))
        return Overflow(node, "rounding", 0, 0.0) if spoilt > 0 else None
