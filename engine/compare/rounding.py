"""How large an error float16 rounding explains, at one node and in the outputs.

Each node runs in float16, and again in float32 on inputs that are moved by up to half a float16 step. The difference
shows how sensitive it is on these very values. Our kernels round a sum once, and a device's at every term, so the
difference is then scaled by the square root of the number of terms.
"""

import math
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from engine.base.errors import ModelError
from engine.compare.metrics import measure
from engine.compare.replay import Arrays, outputs_with
from engine.execution.running import carry_out, resolve_for
from engine.execution.timeline import Step
from engine.execution.walk import Walk
from engine.ops import traits
from engine.ops.convolution.filtering import Filtering

_HALF_STEP = 2.0**-11  # of a value
_WINOGRAD = 4  # times the error of a plain sum, as measured on arm64
_FEWEST_CELLS = 64  # in a smaller output, one run can be close by chance
_RUNS_IF_FEWER = 4


class Rounding:
    """Errors are relative root mean squares, by tensor. They are infinite where nothing can be said."""

    def __init__(self, walk: Walk, on_device: bool) -> None:
        """Off a device, only values and weights are rounded, and no sum."""
        self._walk, self._on_device = walk, on_device
        self._model, self._report = walk.timeline.model, walk.timeline.report

    def of_node(self, step: Step, arrays: list[np.ndarray]) -> dict[int, float]:
        try:
            results = self._results(step, arrays, seed=0)
        except ModelError:
            return {}
        return {index: _relative_error(plain + error, plain) for index, (plain, error) in results.items()}

    @cached_property
    def of_outputs(self) -> dict[int, float]:
        """With every node's rounding handed on to the next."""
        plain = {i: x for i in self._model.output_indices if (x := self._walk.value(i)) is not None and _is_float(x)}
        steps = [step for step in self._walk.steps if self._rounds(step)]
        errors = dict.fromkeys(plain, 0.0)
        for seed in range(_RUNS_IF_FEWER if any(x.size < _FEWEST_CELLS for x in plain.values()) else 1):
            substitutes = {step.number: partial(self._rounded, step, seed) for step in steps}
            outputs = outputs_with(self._walk, substitutes, "Measuring float16 rounding")
            for index, array in plain.items():
                errors[index] = max(errors[index], _relative_error(outputs[index], array) if outputs else math.inf)
        return errors

    def _rounds(self, step: Step) -> bool:
        """Not a node that only copies, nor arithmetic on sizes."""
        node = step.visit.node
        if step.visit.returning or traits(node).calls or traits(node).moves:
            return False
        return not all((spec := self._report.specs[index]) and spec.value is not None for index in node.outputs)

    def _rounded(self, step: Step, seed: int, arrays: list[np.ndarray]) -> Arrays:
        return {index: plain + error for index, (plain, error) in self._results(step, arrays, seed).items()}

    def _results(self, step: Step, arrays: list[np.ndarray], seed: int) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Each float result, and an error like the one that rounding gives it."""
        visit = step.visit
        random = np.random.default_rng([seed, step.number])
        with np.errstate(all="ignore"):
            moved = [
                _dithered(array, random) if self._model.tensors[index].data is None and _is_float(array) else array
                for index, array in zip(visit.reads, arrays)
            ]
            narrow = carry_out(self._model, self._report, visit, arrays, float16=True)
            wide = carry_out(self._model, self._report, visit, moved)
            growth = self._growth(step, arrays, wide[0].shape) if self._on_device and wide else 1.0
            return {
                index: (x, np.nan_to_num(growth * (x - y), nan=0, posinf=0, neginf=0).astype(x.dtype))
                for index, x, y in zip(visit.writes, narrow, wide)
                if _is_float(x) and x.shape == y.shape
            }

    def _growth(self, step: Step, arrays: list[np.ndarray], shape: Sequence[int]) -> float:
        op = resolve_for(self._model, self._report, step.visit.node, arrays).op
        if op is None:
            return 1.0
        terms = op.multiply_adds(tuple(shape)) / max(math.prod(shape), 1)
        return max(math.sqrt(terms) / 2, 1.0) * (_WINOGRAD if isinstance(op, Filtering) and _may_be_tiled(op) else 1)


def _may_be_tiled(op: Filtering) -> bool:
    """Whether a device may choose Winograd's algorithm, which it does by the sizes and the number of threads."""
    is_depthwise = op.group > 1 and op.inputs[1].shape[3] == 1
    return max(op.kernel_size) > 1 and max(*op.stride, *op.dilation) == 1 and not is_depthwise


def _dithered(array: np.ndarray, random: np.random.Generator) -> np.ndarray:
    factors = 1 + _HALF_STEP * (2 * random.random(array.shape, np.float32) - 1)
    return np.asarray(array * factors, array.dtype)


def _is_float(array: np.ndarray) -> bool:
    return array.dtype.kind == "f"


def _relative_error(array: np.ndarray, plain: np.ndarray) -> float:
    found = measure(array, plain) if array.shape == plain.shape else None
    return math.inf if found is None or found.nonfinite else found.relative_rms
