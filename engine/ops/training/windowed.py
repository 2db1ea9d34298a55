"""The gradients of convolution and pooling, on the same windows as the forward operators."""

import math

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.convolving import by_group, convolve_transposed, pixel_bands
from engine.kernels.slicing import require_entries
from engine.kernels.windows import NO_PADS, patches, require_image, slide_over
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells, constant, listed
from engine.ops.convolution.filtering import Filtering
from engine.ops.training.gradients import require_gradient_of

_PLAIN = {"stride": (1, 1), "dilation": (1, 1), "group": 1}
_EACH_PRODUCT = """\
y = np.zeros([shape[axis] for axis in (0, 2, 3, 1)])
for n, i, j, k, a, b in np.ndindex(*dy.shape, *kernel_size):
    row, column = i * stride[0] + a * dilation[0] - pad_list[0], j * stride[1] + b * dilation[1] - pad_list[2]
    first = k // (dy.shape[3] // group) * depth
    if 0 <= row < input_h and 0 <= column < input_w:
        """


class ConvolutionGradient(Filtering):
    stride: Shape = attribute("The forward stride. Of four entries the last two count.", "count", least=1)
    dilation: Shape = attribute("The forward dilation. Of four entries the last two count.", "count", least=1)
    shape: Shape = operand(
        2, "The output's sizes, with the channels second as the training framework has them.", "count", least=1
    )

    same_dtype = ("dy", "x", "w")
    ranks = {"dy": 4, "x": 4, "w": 4}
    layouts = ("NHWC",)

    def forward_operand(self, dy: Spec, origin: str) -> Spec:
        """The tensor whose gradient is the output."""
        require_entries("shape", self.shape, 4, "one per axis")
        count, channels, height, width = self.shape
        return Spec((count, height, width, channels), dy.dtype, origin=origin)

    def populate_forward(self, dy: Spec, x: Spec, w: Spec) -> None:
        """Populate as the forward convolution does."""
        for name, value in (("stride", self.stride), ("dilation", self.dilation)):
            template = "{node} needs 2 or 4 entries in {parameter}, but has {value}"
            require(len(value) in (2, 4), "parameter-length", template, parameter=name, value=value)
        self.stride = self.stride[-2:]
        self.dilation = self.dilation[-2:]
        self.check_filters(x, w)
        self.input_h = x.shape[1]
        self.input_w = x.shape[2]
        self.depth = w.shape[3]
        self.check_channels(x, w, self.depth * self.group)
        self._windows = slide_over(x, self.kernel_size, self.stride, self.dilation, self.pad_mode, self.pad_list)
        self.pad_list = self._windows.pads
        require_gradient_of(dy, (x.shape[0], *self._windows.places, w.shape[0]))

    def infer(self, dy: Spec, other: Spec) -> Shape:
        return self.forward_operand(dy, "").shape

    def output_format(self) -> str:
        return "NHWC"

    def multiply_adds(self, output: Shape) -> int:
        return self.inputs[0].size * math.prod(self.kernel_size) * self.depth

    def extra_cells(self, output: Shape) -> int:
        dy = self.inputs[0].shape
        taps = math.prod(self.kernel_size)
        pixels = math.prod(dy[:3]) * taps + dy[0] * self._windows.padded_pixels
        return pixels * self.group * self.depth + taps * limits.PASS_CELLS


class Conv2DBackpropInputFusion(ConvolutionGradient):
    """The gradient of a convolution's input: each cell of `dy` stamps its filter back onto the window that it read.

    That is a transposed convolution. It carries the gradient on to the layer before.
    """

    shape_rule = "`shape` is [N, C, H, W] and the output [N, H, W, C]. Convolving that must give the shape of `dy`."
    numpy = _EACH_PRODUCT + "y[n, row, column, first : first + depth] += dy[n, i, j, k] * w[k, a, b]"
    aliases = "PyTorch nn.grad.conv2d_input, TensorFlow raw_ops.Conv2DBackpropInput"
    example = {
        "dy": cells(1, 2, 2, 1, first=1),
        "w": constant(cells(1, 2, 2, 1, first=1)),
        "shape": (1, 1, 3, 3),
        **_PLAIN,
    }

    def populate(self, dy: Spec, w: Spec) -> None:
        self.populate_forward(dy, self.forward_operand(dy, "the forward input"), w)

    def compute(self, dy: np.ndarray, w: np.ndarray) -> np.ndarray:
        return self.activated(convolve_transposed(dy, w, self._windows, self.group))


class Conv2DBackpropFilterFusion(ConvolutionGradient):
    """The gradient of a convolution's weights: the sum of all the windows of `x`, each scaled by its cell of `dy`.

    The optimiser moves the filters against it.
    """

    shape_rule = (
        "`shape` is [filters, channels / group, H, W] and the output [filters, H, W, channels / group]. Convolving `x`"
        " with that must give the shape of `dy`."
    )
    numpy = _EACH_PRODUCT + "y[k, a, b] += dy[n, i, j, k] * x[n, row, column, first : first + depth]"
    aliases = "PyTorch nn.grad.conv2d_weight, TensorFlow raw_ops.Conv2DBackpropFilter"
    example = {
        "dy": listed([[[[1], [0]], [[0], [10]]]]),
        "x": cells(1, 3, 3, 1, first=1),
        "shape": (1, 1, 2, 2),
        **_PLAIN,
    }

    def output_layout(self) -> str:
        return "KHWC"

    def populate(self, dy: Spec, x: Spec) -> None:
        self.populate_forward(dy, x, self.forward_operand(dy, "(the forward filters)"))

    def compute(self, dy: np.ndarray, x: np.ndarray) -> np.ndarray:
        count = dy.shape[3]
        taps = math.prod(self.kernel_size) * self.depth
        dw = np.zeros((self.group, count // self.group, taps), dy.dtype)
        if dy.size:
            patch_view = patches(x, self._windows)
            for band in pixel_bands(dy.shape, self.group * taps):
                dw += dy[band].reshape(-1, *dw.shape[:2]).transpose(1, 2, 0) @ by_group(patch_view[band], self.group)
        return self.activated(dw.reshape(count, *self.kernel_size, self.depth))


class MaxPoolGrad(Operator):
    """The gradient of max pooling: each window's gradient goes to the cell that won it, and the others get none.

    Of equal cells the first wins. `pooled` is the forward output.
    """

    kernel_size: Shape = attribute("The height and width of the forward window.", "spatial", least=1)
    strides: Shape = attribute("How far the window moved in one step.", "spatial", least=1)
    pad_mode: str = attribute("SAME pads so that only the strides resize. The other modes have no padding.")

    shape_rule = "The output has the shape of `x`. Pooling that must give the shape of `pooled` and of `dy`."
    numpy = """\
y = np.zeros(x.shape)
for n, i, j, c in np.ndindex(dy.shape):
    top, left = i * strides[0] - pad[0], j * strides[1] - pad[2]
    window = n, slice(max(top, 0), top + kernel_size[0]), slice(max(left, 0), left + kernel_size[1]), c
    y[window][np.unravel_index(x[window].argmax(), x[window].shape)] += dy[n, i, j, c]"""
    aliases = "PyTorch max_pool2d_with_indices_backward, TensorFlow raw_ops.MaxPoolGrad"
    example = {
        "x": listed([[[[1], [7], [3], [2]], [[4], [0], [1], [5]]]]),
        "pooled": listed([[[[7], [5]]]]),
        "dy": listed([[[[10], [20]]]]),
        "kernel_size": (2, 2),
        "strides": (2, 2),
    }
    accepts = "f"
    same_dtype = ("x", "dy")
    ranks = {"x": 4}
    shape_only = ("pooled",)

    def populate(self, x: Spec, pooled: Spec, dy: Spec) -> None:
        require_image(x)
        self._windows = slide_over(x, self.kernel_size, self.strides, (1, 1), self.pad_mode, NO_PADS)
        self.pad = self._windows.pads
        for spec in (dy, pooled):
            require_gradient_of(spec, (x.shape[0], *self._windows.places, x.shape[3]))

    def compute(self, x: np.ndarray, pooled: np.ndarray, dy: np.ndarray) -> np.ndarray:
        dx = np.zeros(x.shape, x.dtype)
        if dy.size:
            limits.reserve((*dy.shape, *self.kernel_size), 8)
            patch_view = np.moveaxis(patches(x, self._windows, -np.inf), 5, 3)
            taps = np.divmod(patch_view.reshape(*dy.shape, -1).argmax(4), self.kernel_size[1])
            image, *places, channel = np.ix_(*map(range, dy.shape))
            # In a window of nothing but -inf, argmax may pick the padding, so clip to the image.
            rows, columns = (s.cell(place, tap).clip(0) for s, place, tap in zip(self._windows, places, taps))
            winners = np.ravel_multi_index((image, rows, columns, channel), x.shape)
            np.add.at(dx.reshape(-1), winners.ravel(), dy.ravel())
        return dx
