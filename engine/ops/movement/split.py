"""One input, cut into several outputs."""

from itertools import accumulate

import numpy as np

from engine.base.dim import ceil_div
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.axes import axis_of
from engine.kernels.slicing import replaced, require_entries
from engine.opdef.held import Held
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells


class Splitting(Operator):
    """Cuts parts along `axis`, at the `starts` and of the `sizes` that a subclass populates."""

    axis: int
    starts: Shape
    sizes: Shape
    moves = ("x",)

    def require_parts(self, parameter: str, count: int) -> None:
        template = "{node} has {parameter} {count}, but the file lists {outputs} output(s)"
        outputs = len(self.node.outputs)
        require(count == outputs, "output-count", template, parameter=parameter, count=count, outputs=outputs)

    def infer(self, x: Spec) -> list[Shape]:
        return [replaced(x.shape, self.axis, size) for size in self.sizes]

    def compute(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        before = (slice(None),) * self.axis
        return tuple(x[(*before, slice(start, start + size))] for start, size in zip(self.starts, self.sizes))


class Split(Splitting):
    """Cuts the input into consecutive parts along one axis, which undoes a Concat.

    Attention layers compute queries, keys and values in one product and then split it in three.
    """

    axis: int = attribute("The axis that is cut.", "axis")
    output_num: int = attribute("The number of parts, which is the node's number of outputs.", least=1)
    size_splits: Shape = operand(
        1,
        "The size of each part; one -1 takes the rest. Without it the parts are equal.",
        "count",
        default=(),
        least=-1,
    )

    shape_rule = "Each output has its part's size on `axis`, and those sizes add up to the input's."
    numpy = "y0, y1 = np.split(x, np.cumsum(sizes)[:-1], axis)"
    aliases = "ONNX Split, PyTorch split chunk, TensorFlow split"
    example = {"x": cells(3, 5), "axis": 1, "output_num": 2, "size_splits": (2, -1), "outputs": 2}

    def populate(self, x: Spec) -> None:
        self.require_parts("output_num", self.output_num)
        self.axis = axis_of(self.axis, x)
        size = x.shape[self.axis]
        count = self.output_num
        parts = self.size_splits
        facts = {"x": x, "size": size, "along": x.axis_name(self.axis)}
        if parts:
            require_entries("size_splits", parts, count, "one per output")
            require(parts.count(-1) <= 1, "split-ambiguous", "{node} has more than one -1 in {parts}", parts=parts)
            total = sum(part for part in parts if part != -1)
            template = "{node} cuts {along} into {parts}, which take {total}, but {x} has {size}"
            fits = total <= size if -1 in parts else total == size
            if not fits and total < size:
                template += ". The runtime (2.0-x86) runs it all the same, and drops the rest"
            require(fits, "split-size", template, parts=parts, total=total, **facts)
            self.sizes = tuple(size - total if part == -1 else part for part in parts)
        else:
            template = (
                "{node} cuts {along} into {count} equal parts, but {size} from {x} is not a multiple of {count}."
                " The runtime refuses that on 2.0-x86, and shortens the last part on 2.7: give size_splits"
            )
            require(size % count == 0, "split-size", template, count=count, **facts)
            self.sizes = (size // count,) * count
        self.starts = (0, *accumulate(self.sizes[:-1]))

    def held_sizes(self) -> list[Held]:
        return [Held("size_splits", "parts", [self.axis] * len(self.size_splits))]


class SplitWithOverlap(Splitting):
    """Cuts the input into parts that share some rows at their borders.

    It lets several processors each run a part of one convolution: the shared rows are those that a window needs from
    its neighbour.
    """

    split_dim: int = attribute("The axis that is cut.", "axis")
    number_split: int = attribute("The number of parts, which is the node's number of outputs.", least=1)
    ratio: Shape = attribute("Each part's share of the axis.", "count", least=0)
    extend_top: Shape = attribute("How far each part reaches back before its border.", "count")
    extend_bottom: Shape = attribute("How far each part reaches on past its border.", "count")

    shape_rule = "Borders lie at ceil(size × running ratio / total ratio). Each part is then widened at both ends."
    numpy = "y0, y1 = (x.take(range(start, start + size), axis) for start, size in zip(starts, sizes))"
    example = {
        "x": cells(6, 3), "split_dim": 0, "number_split": 2, "ratio": (1, 1), "extend_top": (0, 1),
        "extend_bottom": (1, 0), "outputs": 2,
    }  # fmt: skip

    def populate(self, x: Spec) -> None:
        self.require_parts("number_split", self.number_split)
        for parameter in ("ratio", "extend_top", "extend_bottom"):
            require_entries(parameter, getattr(self, parameter), self.number_split, "one per output")
        total = sum(self.ratio)
        template = "{node} has the ratio {ratio}, in which no part has a share"
        require(total, "parameter-range", template, ratio=self.ratio)
        self.axis = axis_of(self.split_dim, x)
        size = x.shape[self.axis]
        borders = [0, *(ceil_div(size * share, total) for share in accumulate(self.ratio))]
        self.starts = tuple(border - top for border, top in zip(borders, self.extend_top))
        ends = [border + bottom for border, bottom in zip(borders[1:], self.extend_bottom)]
        template = "{node} takes part {part} from {start} to {end} along {along}, but {x} runs from 0 to {size}"
        for part, (start, end) in enumerate(zip(self.starts, ends)):
            facts = {"part": part, "start": start, "end": end, "along": x.axis_name(self.axis), "x": x, "size": size}
            require(0 <= start <= end <= size, "slice-inside", template, **facts)
        self.sizes = tuple(end - start for start, end in zip(self.starts, ends))


class Unstack(Operator):
    """Makes an output of each position along one axis, which undoes a Stack. Unrolled loops take their steps so."""

    axis: int = attribute("The axis that is taken apart.", "axis")

    shape_rule = "There are as many outputs as `axis` has positions. Each has the input's shape without that axis."
    numpy = "y0, y1, y2 = np.moveaxis(x, axis, 0)"
    aliases = "PyTorch unbind, TensorFlow unstack unpack"
    example = {"x": cells(3, 4), "axis": 0, "outputs": 3}
    moves = ("x",)

    def populate(self, x: Spec) -> None:
        self.axis = axis_of(self.axis, x)

    def infer(self, x: Spec) -> list[Shape]:
        size = x.shape[self.axis]
        count = len(self.node.outputs)
        template = "{node} has {count} output(s), one per position along {along}, but {x} has {size}"
        require(size == count, "output-count", template, count=count, along=x.axis_name(self.axis), x=x, size=size)
        return [replaced(x.shape, self.axis)] * count

    def compute(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(np.moveaxis(x, self.axis, 0))
