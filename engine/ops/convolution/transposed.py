import math
from collections.abc import Sequence

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Node, Shape, Tensor
from engine.ir.spec import Spec
from engine.kernels.convolving import convolve_transposed
from engine.kernels.windows import NO_PADS, Slide, Windows, extent_of
from engine.opdef.links import Band, Link, Links
from engine.opdef.parameters import attribute
from engine.opdef.samples import cells, constant, listed
from engine.ops.convolution.filtering import Filtering


class Conv2dTransposeFusion(Filtering):
    """Runs a convolution backwards: each input cell stamps a filter, scaled by its value, onto a larger image.

    The stamps lie `stride` apart and are added where they overlap. The weights are [channels in, height, width,
    channels out / group]. Pads are cut off the output, not added to the input. Decoders and generators use it to
    enlarge a map in a way that is learned. A kernel that is no multiple of the stride leaves a chequered pattern.
    """

    pad_list: Shape = attribute("The rows and columns that are cut off the output.", "sides", default=NO_PADS, least=0)
    output_paddings: Shape = attribute(
        "Extra rows at the bottom and columns at the right of the output.", "spatial", default=(0, 0), least=0
    )

    shape_rule = (
        "Height and width each become (size - 1) × stride + extent - pads + output padding, where extent ="
        " (kernel - 1) × dilation + 1. With SAME they become size × stride + output padding."
    )
    numpy = """\
count, kh, kw, depth = w.shape
y = np.zeros((len(x), output_h, output_w, depth * group)) + (0 if bias is None else bias)
for n, i, j, c, a, b in np.ndindex(*x.shape, kh, kw):
    row, column = i * stride[0] + a * dilation[0] - pad_list[0], j * stride[1] + b * dilation[1] - pad_list[2]
    first = c // (count // group) * depth
    if 0 <= row < output_h and 0 <= column < output_w:
        y[n, row, column, first : first + depth] += x[n, i, j, c] * w[c, a, b]"""
    aliases = "ONNX ConvTranspose, PyTorch nn.ConvTranspose2d, TensorFlow nn.conv2d_transpose, Caffe Deconvolution"
    example = {
        "x": cells(1, 2, 2, 1, first=1),
        "w": constant(listed([[[[1], [2], [1]], [[2], [4], [2]], [[1], [2], [1]]]])),
        "stride": (2, 2),
        "dilation": (1, 1),
        "group": 1,
    }
    legacy_channel_axes = {1: 0}
    bias_position = 2

    @classmethod
    def scale_axis(cls, tensors: Sequence[Tensor], node: Node, position: int) -> int:
        """The weights' output channels, which come first only if it is depthwise."""
        shape = tensors[node.inputs[position]].shape
        depthwise = node.attributes.get("group", 0) > 1 and shape and shape[-1] == 1
        return -1 if position == 1 and not depthwise else 0

    def populate(self, x: Spec, w: Spec, bias: Spec | None = None) -> None:
        self.check_filters(x, w)
        self.input_channel = w.shape[0]
        self.output_channel = w.shape[3] * self.group if self.group > 1 else w.shape[3]
        self.check_channels(x, w, self.input_channel)
        self.check_bias(bias, self.output_channel, "channels")
        self._windows = Windows(self._slide(x, 0), self._slide(x, 1))
        self.pad_list = self._windows.pads
        self.output_h, self.output_w = (slide.size for slide in self._windows)

    def _slide(self, x: Spec, axis: int) -> Slide:
        """The windows lie on the output, one for each cell of the input."""
        places = x.shape[axis + 1]
        stride = self.stride[axis]
        extra = self.output_paddings[axis]
        extent = extent_of(self.kernel_size[axis], self.dilation[axis])
        if self.pad_mode == "SAME":
            size = places * stride
            cut = max(extent - stride - extra, 0)
            before = cut // 2
            after = cut - cut // 2
        else:
            before, after = (self.pad_list if self.pad_mode == "PAD" else NO_PADS)[2 * axis : 2 * axis + 2]
            full = (places - 1) * stride + extent
            size = full - before - after
            template = "{node} cuts {before} and {after} off along {along}, which leaves nothing of the {full} it makes"
            facts = {"before": before, "after": after, "along": "HW"[axis], "full": full + extra}
            require(size + extra > 0, "pads-fit", template, **facts)
        return Slide(size + extra, self.kernel_size[axis], stride, self.dilation[axis], before, after, places)

    def infer(self, x: Spec, w: Spec, bias: Spec | None = None) -> Shape:
        return x.shape[0], self.output_h, self.output_w, self.output_channel

    def compute(self, x: np.ndarray, w: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray:
        return self.finished(convolve_transposed(x, w, self._windows, self.group), bias)

    def links(self, x: np.ndarray, w: np.ndarray, bias: np.ndarray | None = None) -> list[Links]:
        depth = w.shape[3]
        same_group = Link(3, lambda out, channel: out // depth == channel // (len(w) // self.group))
        (x_rows, w_rows), (x_columns, w_columns) = map(_stamping, (1, 2), self._windows)
        return [
            {0: Link(0), 1: x_rows, 2: x_columns, 3: same_group},
            {0: same_group, 1: w_rows, 2: w_columns, 3: Link(3, lambda out, place: out % depth == place)},
            self.bias_links(bias, 3),
        ]

    def spell(self, x: Sequence[str], w: Sequence[str], bias: Sequence[str] = ()) -> str:
        # The weights list channels first, and a later cell reaches the same place with an earlier tap.
        paired = np.array(w, object).reshape(self.input_channel // self.group, -1)[:, ::-1].T
        return self.spell_products(zip(x, paired.flat), bias)

    def multiply_adds(self, output: Shape) -> int:
        return self.inputs[0].size * math.prod(self.inputs[1].shape[1:])

    def extra_cells(self, output: Shape) -> int:
        stamps = math.prod(self.inputs[0].shape[:3]) * output[3]
        return (stamps + limits.PASS_CELLS) * math.prod(self.kernel_size)


def _stamping(axis: int, slide: Slide) -> tuple[Link, Link]:
    """The input cells, and the taps, that reach a position of the output."""

    def reaches(cell: np.ndarray, tap: np.ndarray) -> np.ndarray:
        place, gap = np.divmod(cell - slide.cell(0, tap), slide.stride)
        return (gap == 0) & (place >= 0) & (place < slide.places)

    def ends(cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return -((slide.cell(0, slide.kernel - 1) - cell) // slide.stride), (cell - slide.cell(0, 0)) // slide.stride

    return Link(axis, lambda cell, place: slide.covers(place, cell), Band(ends, 1 / slide.stride)), Link(axis, reaches)
