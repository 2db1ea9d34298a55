import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.axes import axis_of
from engine.kernels.ranking import best
from engine.opdef.held import Held
from engine.opdef.links import Links, across
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import listed

_MOST_AXES = 8
_SCORES = listed([[3, 7, 1, 4], [9, 2, 6, 5], [0, 4, 2, 8]])


def _top_k_shape(x: Spec, axis: int, k: int, parameter: str) -> Shape:
    """The shape of `x` with `k` cells left on the axis."""
    template = "{node} has {parameter} {k}, but {x} has only {size} cell(s) along {along} to choose from"
    facts = {"parameter": parameter, "k": k, "x": x, "size": x.shape[axis], "along": x.axis_name(axis)}
    require(k <= x.shape[axis], "top-k", template, **facts)
    return (*x.shape[:axis], k, *x.shape[axis + 1 :])


class ArgExtreme(Operator):
    axis: int = attribute("The axis that is searched. A negative one counts from the end.", "axis")
    top_k: int = attribute("How many cells to find, best first: from 1 to the size of the axis.", "count")
    keep_dims: bool = attribute("Whether the axis stays, with size 1, when `top_k` is 1. Above 1 it always stays.")
    out_max_value: bool = attribute("Makes a lone output the values found, in place of their indices.")

    shape_rule = (
        "The axis disappears if `top_k` is 1 and `keep_dims` is off; otherwise its size becomes `top_k`. "
        "The other axes are unchanged, and there can be 8 axes at most."
    )
    numpy = """indices = np.argsort(-x if get_max else x, axis, kind="stable").take(range(top_k), axis)
values = np.take_along_axis(x, indices, axis)
if top_k == 1 and not keep_dims:
    indices, values = indices.squeeze(axis), values.squeeze(axis)
y0, y1 = (values if out_value else indices), values"""
    example = {"x": _SCORES, "axis": 1, "top_k": 1}
    accepts = "fiu"
    gives_indices = True

    def shapes(self) -> list[Shape | None]:
        inputs = len(self.node.inputs)
        outputs = len(self.node.outputs)
        template = "{node} takes one input and has its axis as an attribute, but the file lists {count} inputs"
        require(inputs == 1, "input-count", template, count=inputs)
        template = "{node} makes one output (indices or values) or two (indices, values), but the file lists {count}"
        require(outputs in (1, 2), "output-count", template, count=outputs)
        return super().shapes()

    def populate(self, x: Spec) -> None:
        self.get_max = self.kind == "ArgMaxFusion"
        self.out_value = self._gives_values_alone
        if "top_k" not in self.node.attributes:  # the loader spells out the 0 that older files mean by this
            self.top_k = 1
        require(self.top_k >= 1, "top-k", "{node} has top_k {k}, but must find at least 1 cell", k=self.top_k)
        template = "{node} searches along axis {axis}, but {x} is a scalar and has no axes"
        require(x.rank, "axis-range", template, axis=self.axis, x=x, shape=x.shape)
        template = "{node} takes at most {limit} axes, but {x} has {rank}: {shape}"
        require(x.rank <= _MOST_AXES, "input-rank", template, limit=_MOST_AXES, x=x, rank=x.rank, shape=x.shape)
        self.axis = axis_of(self.axis, x)

    @property
    def _gives_values_alone(self) -> bool:
        return self.out_max_value and len(self.node.outputs) == 1

    @property
    def _keeps_axis(self) -> bool:
        return self.keep_dims or self.top_k > 1

    def infer(self, x: Spec) -> list[Shape]:
        shape = _top_k_shape(x, self.axis, self.top_k, "top_k")
        return [shape if self._keeps_axis else shape[: self.axis] + shape[self.axis + 1 :]] * len(self.node.outputs)

    def dtypes(self, x: Spec) -> list[np.dtype]:
        return [x.dtype if self._gives_values_alone else np.dtype("int32"), x.dtype]

    def compute(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        found = best(x, self.top_k, self.axis, self.get_max)
        indices, values = found if self._keeps_axis else (array.squeeze(self.axis) for array in found)
        return (values,) if self.out_value else (indices, values)

    def links(self, x: np.ndarray) -> list[Links]:
        return [across(x.ndim, [self.axis], kept=self._keeps_axis)]

    def spell(self, x: list[str]) -> str | None:
        name = ("" if self.out_value else "arg") + ("max" if self.get_max else "min")
        return f"{name}({', '.join(x)})" if self.top_k == 1 else None


class ArgMaxFusion(ArgExtreme):
    """Finds where the largest value lies along one axis, which turns a classifier's scores into its answer.

    Of equal values the first wins. With `top_k` above 1 the runners-up follow, best first. Two outputs are the int32
    indices and the values found there; a lone output is the indices, or the values if `out_max_value` is on.
    """

    aliases = "ONNX ArgMax, PyTorch argmax, TensorFlow argmax"


class ArgMinFusion(ArgExtreme):
    """Finds where the smallest value lies along one axis, such as the nearest entry in a table of distances.

    Of equal values the first wins. With `top_k` above 1 the runners-up follow, smallest first. Two outputs are the
    int32 indices and the values found there; a lone output is the indices, or the values if `out_max_value` is on.
    Unlike ArgMaxFusion it needs `top_k` stored in the file, since its default is 0.
    """

    aliases = "ONNX ArgMin, PyTorch argmin, TensorFlow argmin"


class TopKFusion(Operator):
    """Gives the `k` largest values along one axis, largest first, and their indices. Equal values keep their order.

    Classifiers use it for their five best guesses, and detectors to keep only the most promising boxes. The stored
    `largest` means nothing: it is 0 in models from TensorFlow too, so the largest values are always taken.
    """

    k: int = operand(1, "How many values to keep.", "count", least=0, scalar=True)
    axis: int = attribute("The axis that is searched.", "axis")
    sorted: bool = attribute("Whether the values come largest first. If not, they keep the order that they had.")

    shape_rule = "Both outputs have the input's shape, with `k` cells along `axis`."
    numpy = """y1 = np.argsort(-x, axis, kind="stable").take(range(k), axis)
y1 = y1 if sorted else np.sort(y1, axis)
y0 = np.take_along_axis(x, y1, axis)"""
    aliases = "ONNX TopK, PyTorch topk, TensorFlow math.top_k"
    example = {"x": _SCORES, "k": 2, "axis": 1, "outputs": 2}
    accepts = "fiu"
    output_counts = (2,)
    gives_indices = True

    def populate(self, x: Spec) -> None:
        self.axis = axis_of(self.axis, x)

    def infer(self, x: Spec) -> list[Shape]:
        return [_top_k_shape(x, self.axis, self.k, "k")] * 2

    def dtypes(self, x: Spec) -> list[np.dtype]:
        return [x.dtype, np.dtype("int32")]

    def compute(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        indices, values = best(x, self.k, self.axis)
        if self.sorted:
            return values, indices
        indices.sort(self.axis)
        return np.take_along_axis(x, indices, self.axis), indices

    def links(self, x: np.ndarray) -> list[Links]:
        return [across(x.ndim, [self.axis])]

    def held_sizes(self) -> list[Held]:
        return [Held("k", "extent")]
