"""Evenly spaced numbers."""

import math

import numpy as np

from engine.base.dim import ceil_div
from engine.base.errors import require
from engine.base.limits import reserve
from engine.ir.graph import Shape
from engine.ir.interval import Interval
from engine.ir.spec import Spec
from engine.kernels.axes import same_shapes
from engine.opdef.held import Held
from engine.opdef.operator import Operator
from engine.opdef.outlines import Counting, DataSized, Outline
from engine.opdef.parameters import operand
from engine.opdef.samples import constant, listed

_ZERO_STEP = "{node} has a step of 0, so it never reaches its limit"
_ENDLESS = "{node} cannot count its steps, since a start, limit or step is not a finite number"


def _float_steps(start: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> np.ndarray:
    """Counted in the inputs' own precision, which decides whether the last step falls short of the limit."""
    with np.errstate(all="ignore"):
        steps = np.ceil((limit - start) / delta)
    require(np.isfinite(steps).all() and np.isfinite(delta).all(), "range-step", _ENDLESS)
    return np.maximum(steps, 0)


class Range(Counting):
    """Counts from `start` in steps of `delta`, and stops before `limit`. Transformers number their positions so."""

    start: float = operand(0, "The first value.", "count", stored_as="", scalar=True, real=True)
    limit: float = operand(1, "The value before which it stops.", "count", stored_as="", scalar=True, real=True)
    delta: float = operand(2, "The step; negative counts down.", "count", stored_as="", scalar=True, real=True)

    shape_rule = "The output is a vector of ceil((limit − start) / delta) values, or none if that is negative."
    numpy = "y = np.arange(start, limit, delta)"
    aliases = "ONNX Range, PyTorch arange, TensorFlow range"
    example = {"start": 2, "limit": 12, "delta": 3}

    def populate(self) -> None:
        dtypes = [spec.dtype for spec in self.operands.values()]
        template = "{node} needs one type of number for its start, limit and delta, but gets {dtypes}"
        require(len(set(dtypes)) == 1 and dtypes[0].kind != "b", "same-dtype", template, dtypes=dtypes)
        require(self.delta, "range-step", _ZERO_STEP)
        if dtypes[0].kind == "f" and not all(type(end) is float for end in (self.start, self.limit, self.delta)):
            self.count = max(math.ceil((self.limit - self.start) / self.delta), 0)  # formulas, which numpy can't hold
        elif dtypes[0].kind == "f":
            self.count = int(_float_steps(*np.array([self.start, self.limit, self.delta], dtypes[0])))
        else:
            self.count = max(ceil_div(self.limit - self.start, self.delta), 0)  # type: ignore[arg-type]

    def infer(self) -> Shape:
        return (self.count,)

    def ends(self) -> tuple[float, float]:
        return self.start, self.start + (self.count - 1) * self.delta

    def dtypes(self) -> np.dtype:
        return self.operands["start"].dtype

    def compute(self) -> np.ndarray:
        start, delta = np.array([self.start, self.delta], self.dtypes())
        return start + delta * np.arange(self.count).astype(self.dtypes())

    def held_sizes(self) -> list[Held]:
        return [Held("limit", "extent")]

    def value_range(self) -> Interval:
        return Interval.around([self.start, self.limit])


class RaggedRange(DataSized):
    """Makes several ranges of different lengths, laid end to end.

    The second output has the values. The first says where each range starts among them, and where the last one ends.
    A scalar input serves every range.
    """

    shape_rule = "The splits have one entry more than there are ranges. The number of values depends on the data."
    numpy = (
        "rows = [np.arange(*row) for row in np.broadcast(starts, limits, deltas)]\n"
        "y0, y1 = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)"
    )
    aliases = "TensorFlow ragged.range"
    example = {
        "starts": listed([0, 5, 2], "int32"), "limits": listed([3, 7, 6], "int32"),
        "deltas": constant(listed(1, "int32")), "outputs": 2,
    }  # fmt: skip
    accepts = "fi"
    output_counts = (2,)
    same_dtype = ("starts", "limits", "deltas")

    def infer(self, *specs: Spec) -> list[Shape | None]:
        vectors = [spec for spec in specs if spec.rank]
        for spec in vectors:
            template = "{node} takes scalars and vectors, but {spec} has {rank} axes: {shape}"
            require(spec.rank == 1, "input-rank", template, spec=spec, rank=spec.rank, shape=spec.shape)
        if vectors:
            same_shapes(vectors, "makes a range of each entry")
        require(specs[2].value is None or specs[2].value.all(), "range-step", _ZERO_STEP)
        return [((vectors[0].shape[0] if vectors else 1) + 1,), None]

    def outlines(self, *specs: Spec) -> list[Outline]:
        return [(None,)]

    def dtypes(self, starts: Spec, *_: Spec) -> list[np.dtype]:
        return [np.dtype("int32"), starts.dtype]

    def compute(self, starts: np.ndarray, limits: np.ndarray, deltas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        require(deltas.all(), "range-step", _ZERO_STEP)
        rows = np.broadcast_arrays(*np.atleast_1d(starts, limits, deltas))
        steps = _float_steps(*(row if row.dtype.kind == "f" else row.astype(np.float64) for row in rows))
        reserve([int(min(steps.sum(dtype=np.float64), 2.0**63))], 8, "an output")
        counts = steps.astype(np.intp)
        splits = np.concatenate([[0], counts.cumsum()])
        places = np.arange(splits[-1], dtype=np.int32)  # int32, like the splits
        places -= splits[:-1].astype(np.int32).repeat(counts)
        y = places.astype(starts.dtype, copy=False)
        y *= deltas.repeat(counts) if deltas.ndim else deltas
        y += starts.repeat(counts) if starts.ndim else starts
        return splits, y


class LinSpace(Operator):
    """Spreads `num` values evenly from `start` to `stop`, both included. Grids of coordinates are made of it."""

    start: float = operand(0, "The first value.", scalar=True, real=True)
    stop: float = operand(1, "The last value.", scalar=True, real=True)
    num: int = operand(2, "The number of values.", "count", scalar=True, least=1)

    shape_rule = "The output is a float vector of `num` values."
    numpy = "y = np.linspace(start, stop, num)"
    aliases = "PyTorch linspace, TensorFlow linspace"
    example = {"start": 0.0, "stop": 10.0, "num": 6}

    def infer(self) -> Shape:
        return (self.num,)

    def dtypes(self) -> str:
        return "float32"

    def compute(self) -> np.ndarray:
        return np.linspace(float(self.start), float(self.stop), self.num, dtype=np.float32)
