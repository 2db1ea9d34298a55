"""The playground's own limits. A link is untrusted, so they are checked on shapes, before a run."""

import math
from collections.abc import Sequence

import numpy as np

from engine.base.errors import UsageError, phrase
from engine.inference.report import Report
from engine.inference.stages import Resolved
from engine.ir.graph import Shape
from engine.kernels.slicing import pairs

MOST_CELLS = 10_000  # per tensor, with its padding
MOST_AXES = 8
MOST_OUTPUTS = 12
MOST_WORK = 1_000_000  # multiplications, or cells that values could ask for
MOST_LINK_CHARACTERS = 8_000


def require_small(what: str, shape: Shape) -> None:
    if len(shape) > MOST_AXES:
        raise UsageError(f"{what} would have {len(shape):,} axes, and the playground takes {MOST_AXES}.")
    cells = math.prod(max(size, 1) for size in shape)  # an axis of size 0 must not hide huge ones
    if cells > MOST_CELLS:
        raise UsageError(f"{what} would be {phrase(shape)}: {cells:,} cells, and the playground takes {MOST_CELLS:,}.")


def require_quick(report: Report, inputs: Sequence[np.ndarray]) -> None:
    for error in report.errors:
        if error.rule == "too-large" and {"what", "shape"} <= error.facts.keys():
            require_small(f"In {error.node}, {error.facts['what']}", error.facts["shape"])
    for resolved in report.nodes.values():
        op = resolved.op
        name = resolved.node.name
        if op is None or resolved.status == "wrong":
            continue
        for spec in resolved.outputs:
            require_small(f"The output of {name}", spec.dims or ())
        if any(spec.dims is None for spec in resolved.outputs):
            _require_work_within_limit(f"{name} could make", _output_bound(resolved, inputs), "cells")
        elif not op.waiting:
            if padding := op.padding():
                padded = tuple(size + sum(sides) for size, sides in zip(op.inputs[0].shape, padding))
                require_small(f"The padded input of {name}", padded)
            for parameter, value in op.populated.items():  # gradient operators pad a tensor that is not their input
                if parameter in op.parameters and op.parameters[parameter].role == "sides":
                    require_small(f"The border of {name}", tuple(map(sum, pairs(value))))
            require_small(f"The window of {name}", op.populated.get("kernel_size") or ())
            _require_work_within_limit(
                f"{name} would take", op.multiply_adds(resolved.outputs[0].shape), "multiplications"
            )


def _require_work_within_limit(start: str, amount: int, unit: str) -> None:
    if amount > MOST_WORK:
        raise UsageError(f"{start} {amount:,} {unit}, and the playground takes {MOST_WORK:,}.")


def _output_bound(resolved: Resolved, inputs: Sequence[np.ndarray]) -> int:
    """A bound on a data-dependent output: the input cells, times every integer that could multiply them."""
    assert resolved.op
    arrays = [*inputs, *(x.value for x in resolved.op.inputs if x.constant and x.value is not None)]
    largest = max((abs(n) for x in arrays if x.dtype.kind in "iu" for n in x.ravel().tolist()), default=1)
    values = [
        resolved.op.populated.get(name)
        for name, parameter in resolved.op.parameters.items()
        if parameter.role != "type"
    ]
    factors = [n for value in values for n in (value if isinstance(value, tuple) else [value]) if isinstance(n, int)]
    return math.prod(max(abs(n), 1) for n in (*factors, largest, max((x.size for x in arrays), default=1)))
