import math

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.interval import NON_NEGATIVE, UNKNOWN, Interval
from engine.ir.spec import Spec
from engine.kernels import float16
from engine.kernels.axes import axes_of, axis_of
from engine.opdef.links import Link, Links, across
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import digits, listed

_WIDE = 256  # from this many cells on, adding whole slices is faster than `cumsum`
_ANY_COUNT = Interval(1, UNKNOWN.high)

# By mode: the template of one term, the separator, and the template of the whole.
_SPELLINGS = {
    "ReduceMean": ("{}", " + ", "({terms}) / {count}"),
    "ReduceMax": ("{}", ", ", "max({terms})"),
    "ReduceMin": ("{}", ", ", "min({terms})"),
    "ReduceProd": ("{}", " × ", "{terms}"),
    "ReduceSum": ("{}", " + ", "{terms}"),
    "ReduceSumSquare": ("{}²", " + ", "{terms}"),
    "ReduceASum": ("|{}|", " + ", "{terms}"),
    "ReduceAll": ("{}", ", ", "all({terms})"),
    "ReduceL2": ("{}²", " + ", "√({terms})"),
}


def _spelled(mode: str, numbers: list[str]) -> str:
    term, between, whole = _SPELLINGS[mode]
    bare = between == ", " or mode == "ReduceASum"
    terms = [term.format(f"({number})" if number[0] == "-" and not bare else number) for number in numbers]
    return whole.format(terms=between.join(terms), count=len(terms)) if terms else ""


def _combining(mode: str, dtype: np.dtype) -> tuple[np.ufunc, float]:
    """The ufunc that reduces, and its result for an empty axis."""
    if mode in ("ReduceMax", "ReduceMin"):
        lowest, highest = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return (np.maximum, lowest) if mode == "ReduceMax" else (np.minimum, highest)
    return {"ReduceAll": (np.logical_and, True), "ReduceProd": (np.multiply, 1)}.get(mode, (np.add, 0))


def _reduced_in_float16(mode: str, x: np.ndarray, axes: Shape) -> np.ndarray:
    """As a device does it: one axis at a time, and rounded to float16 after each."""
    y = np.square(x) if mode == "ReduceSumSquare" else np.abs(x) if mode == "ReduceASum" else x
    for axis in sorted(axes):
        if mode == "ReduceMean":
            y = float16.mean(y, (axis,))
        elif mode == "ReduceL2":
            y = np.sqrt(float16.total(np.square(y, dtype=np.float32), axis))
        elif mode in ("ReduceSum", "ReduceSumSquare", "ReduceASum"):
            y = float16.total(y, axis)
        else:
            y = float16.accumulate(_combining(mode, x.dtype)[0], y, axis)
        y = y.astype(np.float16)
    return y


def _reduced(mode: str, x: np.ndarray, axes: Shape) -> np.ndarray:
    if x.dtype == np.float16 and x.size:
        return _reduced_in_float16(mode, x, axes)
    combine, initial = _combining(mode, x.dtype)
    y = x
    if mode in ("ReduceSumSquare", "ReduceL2"):
        y = np.square(x)
    elif mode == "ReduceASum":
        y = np.abs(x)
    for axis in sorted(axes):  # outermost first, so that numpy works on long runs of cells
        y = combine.reduce(y, axis, keepdims=True, initial=initial)
    if mode == "ReduceMean":
        return y / math.prod(x.shape[axis] for axis in axes)
    return np.sqrt(y) if mode == "ReduceL2" else y


class Reducing(Operator):
    axes: Shape = operand(1, "The axes that are reduced to one cell. With none, all of them are.", "axes", default=())
    keep_dims: bool = attribute("Whether the reduced axes stay, with size 1, so that the result lines up with `x`.")

    shape_rule = "The reduced axes disappear, or stay with size 1 if `keep_dims` is on. The others are unchanged."

    def populate(self, x: Spec) -> None:
        self.axes = axes_of(self.axes or range(x.rank), x)
        self.num_axes = len(self.axes)

    def infer(self, x: Spec) -> Shape:
        return self._shaped(x.shape)

    def _shaped(self, shape: Shape) -> Shape:
        if self.keep_dims:
            return tuple(1 if axis in self.axes else size for axis, size in enumerate(shape))
        return tuple(size for axis, size in enumerate(shape) if axis not in self.axes)

    def links(self, x: np.ndarray) -> list[Links]:
        return [across(x.ndim, self.axes, kept=bool(self.keep_dims))]


class ReduceFusion(Reducing):
    """Boils some axes down to one number each: their mean, sum, maximum or another summary.

    Every output cell reads all the cells that differ from it only along `axes`. A mean over height and width turns a
    feature map into one number per channel; a maximum and a sum are the two halves of a spelled-out softmax.
    """

    mode: str = attribute("The summary. ASum adds magnitudes, L2 is the root of SumSquare, All is for booleans.")
    reduce_to_end: bool = attribute("Takes one axis, and reduces it and every axis after it, as Caffe does.")
    coeff: float = attribute("A factor for the result. 0 stands for none.")

    numpy = """summary = {
    "ReduceMean": np.mean, "ReduceMax": np.max, "ReduceMin": np.min, "ReduceProd": np.prod, "ReduceAll": np.all
}.get(mode, np.sum)
terms = x * x if mode in ("ReduceSumSquare", "ReduceL2") else abs(x) if mode == "ReduceASum" else x
y = summary(terms, axis=axes, keepdims=keep_dims)
y = (np.sqrt(y) if mode == "ReduceL2" else y) * (coeff or 1)"""
    aliases = "Caffe Reduction"
    modes = {
        "ONNX ReduceMean, PyTorch mean, TensorFlow reduce_mean": {"mode": "ReduceMean"},
        "ONNX ReduceSum, PyTorch sum, TensorFlow reduce_sum": {"mode": "ReduceSum"},
        "ONNX ReduceMax, PyTorch amax max, TensorFlow reduce_max": {"mode": "ReduceMax"},
        "ONNX ReduceMin, PyTorch amin min, TensorFlow reduce_min": {"mode": "ReduceMin"},
        "ONNX ReduceProd, PyTorch prod, TensorFlow reduce_prod": {"mode": "ReduceProd"},
        "ONNX ReduceL1": {"mode": "ReduceASum"},
        "ONNX ReduceL2, PyTorch norm linalg.vector_norm, TensorFlow norm math.reduce_euclidean_norm": {
            "mode": "ReduceL2"
        },
        "ONNX ReduceSumSquare": {"mode": "ReduceSumSquare"},
    }
    example = {"x": digits(3, 4, low=0), "axes": (1,), "mode": "ReduceSum"}
    float16_inside = True

    def populate(self, x: Spec) -> None:
        logical = self.mode == "ReduceAll"
        template = "{node} in mode {mode} works on {kinds}, but {x} is {dtype}"
        facts = {"mode": self.mode, "kinds": "booleans" if logical else "numbers", "x": x, "dtype": x.dtype}
        require(logical == (x.dtype.kind == "b"), "input-type", template, **facts)
        if self.reduce_to_end:
            template = "{node} has reduce_to_end, which starts from one axis, but its axes are {axes}"
            require(len(self.axes) == 1, "parameter-length", template, axes=self.axes)
            self.axes = tuple(range(axis_of(self.axes[0], x), x.rank))
        super().populate(x)

    def compute(self, x: np.ndarray) -> np.ndarray:
        y = _reduced(self.mode, x, self.axes)
        return np.reshape(y if self.coeff in (0, 1) else y * self.coeff, self._shaped(x.shape))

    def value_range(self, x: Interval) -> Interval:
        if self.mode in ("ReduceMean", "ReduceMax", "ReduceMin"):
            found = x
        elif self.mode == "ReduceProd":
            found = NON_NEGATIVE if x.low >= 0 and not x.infinite else UNKNOWN
        else:  # a sum of one or more terms
            terms = x if self.mode == "ReduceSum" else abs(x)
            found = (terms.mapped(np.square) if self.mode == "ReduceSumSquare" else terms) * _ANY_COUNT
        return found * Interval(self.coeff, self.coeff) if self.coeff else found

    def spell(self, x: list[str]) -> str:
        spelled = _spelled(self.mode, x)
        return spelled if self.coeff in (0, 1) or not spelled else f"{self.coeff:.4g} × ({spelled})"


class All(Reducing):
    """Tells whether every cell along some axes is true. Models use it to test a whole mask at once."""

    numpy = "y = np.all(x, axis=axes, keepdims=bool(keep_dims))"
    aliases = "PyTorch all, TensorFlow reduce_all"
    example = {"x": listed([[1, 1, 1], [1, 0, 1], [1, 1, 1]], "bool"), "axes": (1,)}
    accepts = "b"

    def compute(self, x: np.ndarray) -> np.ndarray:
        return np.reshape(_reduced("ReduceAll", x, self.axes), self._shaped(x.shape))

    def spell(self, x: list[str]) -> str:
        return _spelled("ReduceAll", x)


class CumSum(Operator):
    """Keeps a running total along one axis. Language models use it to turn a mask of real tokens into positions."""

    axis: int = operand(1, "The axis along which the total runs.", "axis", scalar=True)
    exclusive: bool = attribute("Leaves each cell out of its own total, so that the first total is 0.")
    reverse: bool = attribute("Runs from the last cell to the first.")

    shape_rule = "The output has the input's shape."
    numpy = """y = np.flip(np.cumsum(np.flip(x, axis), axis), axis) if reverse else np.cumsum(x, axis)
if exclusive:
    y = y - x"""
    aliases = "ONNX CumSum, PyTorch cumsum, TensorFlow cumsum"
    example = {"x": digits(2, 5, low=1, high=5), "axis": 1}
    accepts = "fiu"

    def populate(self, x: Spec) -> None:
        self.axis = axis_of(self.axis, x)

    def compute(self, x: np.ndarray) -> np.ndarray:
        y = np.zeros(x.shape, x.dtype)
        terms, totals = (np.moveaxis(array, self.axis, 0)[:: -1 if self.reverse else 1] for array in (x, y))
        if self.exclusive:
            terms = terms[:-1]
            totals = totals[1:]
        if x.size and math.prod(x.shape[self.axis + 1 :]) >= _WIDE:
            totals[:1] = terms[:1]
            for step in range(1, len(terms)):
                np.add(totals[step - 1], terms[step], out=totals[step])
        else:
            np.cumsum(terms, 0, x.dtype, out=totals)
        return y

    def links(self, x: np.ndarray) -> list[Links]:
        direction = -1 if self.reverse else 1
        nearest = 1 if self.exclusive else 0
        running = Link(self.axis, lambda total, term: direction * (total - term) >= nearest)
        return [across(x.ndim, [self.axis]) | {self.axis: running}]

    def spell(self, x: list[str]) -> str:
        return _spelled("ReduceSum", x)

    def value_range(self, x: Interval) -> Interval:
        return x * (NON_NEGATIVE if self.exclusive else _ANY_COUNT)
