import math
from collections.abc import Sequence

import numpy as np

from engine.base import limits
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.convolving import by_group, convolution, pixel_bands
from engine.kernels.prepared import Kernel
from engine.kernels.products import Contraction, Shaped, signed
from engine.kernels.windows import patches, slide_over
from engine.opdef.held import Held
from engine.opdef.links import Link, Links
from engine.opdef.samples import constant, digits, listed
from engine.ops.convolution.filtering import Filtering

_EACH_WINDOW = """\
top, bottom, left, right = pad_list
padded = np.pad(x, [(0, 0), (top, bottom), (left, right), (0, 0)])
count, kh, kw, depth = w.shape
y = np.zeros((len(x), output_h, output_w, count))
for n, i, j, k in np.ndindex(y.shape):
    first = k // (count // group) * depth
    window = padded[n, i * stride[0] :: dilation[0], j * stride[1] :: dilation[1]][:kh, :kw, first : first + depth]
    y[n, i, j, k] = {} + (0 if bias is None else bias[k])"""


class _Sliding(Filtering):
    shape_rule = (
        "Height and width each become (size + pads - extent) // stride + 1, where extent = (kernel - 1) × dilation + 1."
        " With SAME they become ceil(size / stride). There is one output channel per filter."
    )

    def populate(self, x: Spec, w: Spec, bias: Spec | None = None) -> None:
        self.check_filters(x, w)
        self.input_channel = w.shape[3] * self.group if self.group > 1 else w.shape[3]
        self.output_channel = w.shape[0]
        self.check_channels(x, w, self.input_channel)
        self.check_bias(bias, self.output_channel, "channels")
        self._windows = slide_over(x, self.kernel_size, self.stride, self.dilation, self.pad_mode, self.pad_list)
        self.pad_list = self._windows.pads
        self.output_h, self.output_w = self._windows.places

    def infer(self, x: Spec, w: Spec, bias: Spec | None = None) -> Shape:
        return x.shape[0], self.output_h, self.output_w, self.output_channel

    def links(self, x: np.ndarray, w: np.ndarray, bias: np.ndarray | None = None) -> list[Links]:
        same_group = Link(3, lambda out, channel: out // (len(w) // self.group) == channel // w.shape[3])
        return [self._windows.links() | {3: same_group}, self._filter_links(), self.bias_links(bias, 3)]

    def _filter_links(self) -> Links:
        return {0: Link(3)}

    def padding(self) -> list[tuple[int, int]]:
        return self._windows.padding()

    def held_sizes(self) -> list[Held]:
        return [Held("pad_list", "padding", (1, 1, 2, 2), slides=self._windows)] if self.pad_mode == "PAD" else []

    def multiply_adds(self, output: Shape) -> int:
        return math.prod(output) * math.prod(self.inputs[1].shape[1:])

    def extra_cells(self, output: Shape) -> int:
        under_windows = math.prod(self._windows.places) * math.prod(self.kernel_size)
        return output[0] * (self._windows.padded_pixels + under_windows) * self.input_channel


class Conv2DFusion(_Sliding, Contraction):
    """Slides small filters over an image, and sums the products of each filter with the cells under it.

    The weights are [filters, height, width, channels / group], and each filter makes one output channel: a map of
    where its pattern occurs. Since the same few weights serve everywhere, networks use it to find edges, textures and
    parts wherever they lie. A stride shrinks the map, a dilation widens the view at no cost, and groups split the
    channels into sets that do not mix.
    """

    numpy = _EACH_WINDOW.format("(window * w[k]).sum()")
    aliases = "ONNX Conv QLinearConv, PyTorch nn.Conv2d, TensorFlow nn.conv2d, Caffe Convolution"
    modes = {
        "PyTorch nn.Conv1d, TensorFlow nn.conv1d": {"x": (1, 1, 6, 1), "w": (1, 1, 3, 1)},
        "TensorFlow nn.depthwise_conv2d": {"x": (1, 4, 4, 2), "w": (2, 2, 2, 1), "bias": (2,), "group": 2},
        "TensorFlow nn.atrous_conv2d": {"dilation": (2, 2)},
    }
    example = {
        "x": digits(1, 4, 4, 1, low=0, high=5),
        "w": constant(listed([[[[1], [2]], [[-1], [3]]]])),
        "bias": constant(listed([1])),
        "stride": (1, 1),
        "dilation": (1, 1),
        "group": 1,
    }

    def compute(self, x: np.ndarray, w: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray:
        return self.activated(self.products(x, w, bias))

    with_weights = Contraction.layer

    def kernel_for(self, x: Shaped, w: Shaped) -> Kernel:
        return convolution(x.shape, w.shape, x.dtype, self._windows, self.group)

    def _filter_links(self) -> Links:
        """A tap that lies on the padding adds nothing."""
        return {0: Link(3), 1: Link(1, self._windows.rows.lands_inside), 2: Link(2, self._windows.columns.lands_inside)}


class AdderFusion(_Sliding):
    """A convolution with no multiplications: each result is minus the distance between a window and a filter.

    The distance is the sum of absolute differences, so the result is highest, at 0, where the image equals the filter.
    AdderNets use it because additions cost a chip less energy than products.
    """

    numpy = _EACH_WINDOW.format("-np.abs(window - w[k]).sum()")
    aliases = "AdderNet adder2d"
    example = Conv2DFusion.example

    def compute(self, x: np.ndarray, w: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray:
        y = np.empty((len(x), *self._windows.places, len(w)), x.dtype)
        patch_view = patches(x, self._windows)
        per_group = len(w) // self.group
        for band in pixel_bands(y.shape, self.group * w[0].size):
            rows = by_group(patch_view[band], self.group)
            results = y[band].reshape(-1, len(w))
            for index, weights in enumerate(w):
                results[:, index] = -np.abs(rows[index // per_group] - weights.ravel()).sum(axis=1)
        return self.finished(y, bias)

    def extra_cells(self, output: Shape) -> int:
        return super().extra_cells(output) + 3 * self.multiply_adds(output) + output[3] * limits.PASS_CELLS

    def spell(self, x: Sequence[str], w: Sequence[str], bias: Sequence[str] = ()) -> str | None:
        if len(x) != len(w):  # some taps lie on the padding, and the numerals do not say which
            return None
        distances = [f"|{cell} - {signed(weight)}|" for cell, weight in zip(x, w)]
        return self.spell_activated(" - ".join([*(bias or ["0"]), *distances]))
