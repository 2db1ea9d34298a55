"""Operators that reduce each window to one number, channel by channel."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.interval import Interval
from engine.ir.spec import Spec
from engine.kernels import fixed_point, float16
from engine.kernels.activations import Activated
from engine.kernels.fixed_point import Quantised
from engine.kernels.products import signed
from engine.kernels.windows import NO_PADS, Slide, patches, require_image, slide_over
from engine.opdef.held import Held
from engine.opdef.links import Link, Links
from engine.opdef.parameters import attribute
from engine.opdef.samples import digits

_EACH_WINDOW = """\
y = np.zeros((len(x), output_h, output_w, x.shape[3]))
for i, j in np.ndindex(output_h, output_w):
    top, left = i * strides[0] - pad[0], j * strides[1] - pad[2]
    window = x[:, max(top, 0) : top + kernel_size[0], max(left, 0) : left + kernel_size[1]]
    y[:, i, j] = window.{}(axis=(1, 2))"""


class _Pooling(Activated):
    kernel_size: Shape = attribute("The height and width of the window.", "spatial", default=None)
    strides: Shape = attribute("How far the window moves in one step.", "spatial", default=None)
    pad_mode: str = attribute("PAD uses `pad`, VALID has no padding, and SAME pads so that only the strides resize.")
    pad: Shape = attribute("How far windows may reach past each edge.", "sides", default=NO_PADS, least=0)
    round_mode: str = attribute("CEIL keeps a last window that only partly fits, and FLOOR drops it.")
    is_global: bool = attribute("Use one window over the whole image, whatever its size.", stored_as="global")

    shape_rule = (
        "Height and width each become (size + pads - kernel) / stride + 1, rounded as `round_mode` says. With SAME they"
        " become ceil(size / stride), and with global pooling 1. The channels stay."
    )
    example = {"x": digits(1, 4, 6, 1, low=0), "kernel_size": (2, 2), "strides": (2, 2)}
    accepts = "f"
    ranks = {"x": 4}
    layouts = ("NHWC",)

    def populate(self, x: Spec) -> None:
        require_image(x)
        template = "{node} has nothing to pool: {x} has the shape {shape}"
        require(min(x.shape[1:3]) > 0, "empty-window", template, x=x, shape=x.shape)
        if self.is_global:
            self.kernel_size = x.shape[1:3]
            self.strides = (1, 1)
        for name, value in (("kernel_size", self.kernel_size), ("strides", self.strides)):
            template = "{node} has no {parameter}, which it needs unless it is global"
            require(value, "missing-parameter", template, parameter=name)
            template = "{node} needs {parameter} of at least 1, but has {value}"
            require(min(value) >= 1, "parameter-range", template, parameter=name, value=value)
        mode = "VALID" if self.is_global else self.pad_mode
        self._windows = slide_over(x, self.kernel_size, self.strides, (1, 1), mode, self.pad, self.round_mode == "CEIL")
        self.pad = self._windows.pads
        self.output_h, self.output_w = (1, 1) if self.is_global else self._windows.places
        for along, slide in zip("HW", self._windows):
            _require_cells(slide, along, x)

    def infer(self, x: Spec) -> Shape:
        return x.shape[0], self.output_h, self.output_w, x.shape[3]

    def _pooled(self, x: np.ndarray, combine: np.ufunc, neutral: float) -> np.ndarray:
        """Pools one axis at a time, which takes height + width passes instead of their product."""
        for axis, slide in enumerate(self._windows, 1):
            lead = (slice(None),) * axis
            if slide.places == 1:
                x = combine.reduce(x[*lead, : slide.kernel - slide.before], axis, keepdims=True)
                continue
            shape = (*x.shape[:axis], slide.places, *x.shape[axis + 1 :])
            limits.reserve(shape, x.itemsize)
            y = np.full(shape, neutral, x.dtype)
            for places, cells in _passes(slide):
                combine(y[*lead, places], x[*lead, cells], out=y[*lead, places])
            x = y
        return x

    def extra_cells(self, output: Shape) -> int:
        cells = 0
        shape = list(self.inputs[0].shape)
        for axis, slide in enumerate(self._windows, 1):
            shape[axis] = slide.places
            passes = min(slide.kernel, slide.size)
            overhead = limits.PASS_CELLS if slide.places > 1 else 0
            cells += passes * (max(math.prod(shape), slide.places) + overhead)
        return cells

    def value_range(self, x: Interval) -> Interval:
        return x

    def links(self, x: np.ndarray) -> list[Links]:
        return [self._windows.links() | {3: Link(3)}]

    def padding(self) -> list[tuple[int, int]]:
        return self._windows.padding()

    def held_sizes(self) -> list[Held]:
        sides = zip(self.inputs[0].shape[1:3], self.kernel_size, self.strides)
        tiles = all(size == kernel or (kernel == stride and size % kernel == 0) for size, kernel, stride in sides)
        if self.is_global:
            return []
        if any(self.pad) or not tiles:
            may_be_same = self.pad_mode == "PAD" and self.round_mode == "FLOOR"
            return [Held("pad", "padding", (1, 1, 2, 2), slides=self._windows)] if may_be_same else []
        return [Held("kernel_size", "window", (1, 2), whole="global")]


def _require_cells(slide: Slide, along: str, x: Spec) -> None:
    template = (
        "{node} has a window with only padding in it: along {along} it pads by {before}, and the kernel is {kernel}"
    )
    require(
        slide.before < slide.kernel, "empty-window", template, along=along, before=slide.before, kernel=slide.kernel
    )
    start = (slide.places - 1) * slide.stride - slide.before
    template = (
        "{node} has a window with only padding in it: along {along} the last starts at {start}, and {x} has {size}"
    )
    require(start < slide.size, "empty-window", template, along=along, start=start, x=x, size=slide.size)


def _passes(slide: Slide) -> Iterator[tuple[slice, slice]]:
    """Windows and the cells that go into them: one pass per tap, or per cell where those are fewer."""
    if slide.kernel <= slide.size:
        yield from ((places, cells) for _, places, cells in slide.taps())
        return
    for cell in range(slide.size):
        first = (cell + slide.before - slide.kernel) // slide.stride + 1
        last = (cell + slide.before) // slide.stride
        yield slice(max(first, 0), last + 1), slice(cell, cell + 1)


class MaxPoolFusion(_Pooling):
    """Keeps the largest value in each window, channel by channel.

    It shrinks a map while keeping its strongest responses, so that a feature still counts when it shifts by a pixel.
    Padding never wins, even against negative values.
    """

    numpy = _EACH_WINDOW.format("max")
    aliases = "ONNX MaxPool, PyTorch nn.MaxPool2d, TensorFlow nn.max_pool2d keras.layers.MaxPooling2D"
    modes = {
        "ONNX GlobalMaxPool, PyTorch nn.AdaptiveMaxPool2d": {"global": True},
        "TensorFlow keras.layers.GlobalMaxPooling2D keras.layers.GlobalMaxPool2D": {"global": True},
    }

    def compute(self, x: np.ndarray) -> np.ndarray:
        return self.activated(self._pooled(x, np.maximum, -np.inf))

    def compute_int8(self, scale: np.ndarray, x: Quantised) -> np.ndarray:
        return fixed_point.rescale_in_float(self._pooled(x.steps(np.float32), np.maximum, -np.inf), x.scale, scale)

    def spell(self, x: Sequence[str]) -> str:
        return self.spell_activated(f"max({', '.join(x)})")


class AvgPoolFusion(_Pooling):
    """Takes the mean of each window, channel by channel.

    It shrinks and smooths a map. Padding is not counted, so a window at the edge is the mean of fewer cells. Most
    classifiers end with a global one, which leaves one number per channel for an image of any size.
    """

    numpy = _EACH_WINDOW.format("mean")
    aliases = "ONNX AveragePool, PyTorch nn.AvgPool2d, TensorFlow nn.avg_pool2d"
    modes = {
        "ONNX GlobalAveragePool, PyTorch nn.AdaptiveAvgPool2d": {"global": True},
        "TensorFlow keras.layers.GlobalAveragePooling2D keras.layers.GlobalAvgPool2D": {"global": True},
    }
    float16_inside = True

    def compute(self, x: np.ndarray) -> np.ndarray:
        y = self.sums(x)
        y /= self._counts
        return self.activated(y)

    def specialised(self) -> Callable[..., np.ndarray]:
        return self.compute

    def compute_int8(self, scale: np.ndarray, x: Quantised) -> np.ndarray:
        """The mean is rounded at the input's scale first, with halves up."""
        means = self.sums(x.steps(np.float64)) / self._counts
        return fixed_point.rescale_in_float(np.floor(means + 0.5), x.scale, scale)

    @cached_property
    def _counts(self) -> np.ndarray:
        rows, columns = self._windows
        return self.sums(np.ones((1, rows.size, columns.size, 1), np.float32))

    @cached_property
    def _ones(self) -> list[np.ndarray]:
        """For each axis, if the only window holds the whole image. A product with them is the fastest sum."""
        whole = all(slide.places == 1 and slide.kernel >= slide.before + slide.size for slide in self._windows)
        return [np.ones(slide.size, np.float32) for slide in self._windows] if whole else []

    def sums(self, x: np.ndarray) -> np.ndarray:
        if x.dtype == np.float16:
            windows = patches(x, self._windows)
            limits.reserve(windows.shape, x.itemsize)
            cells = windows.reshape(*windows.shape[:3], math.prod(self.kernel_size), x.shape[3])
            return float16.accumulate(np.add, cells, 3).squeeze(3)
        if self._ones:
            down, across = self._ones
            return (down @ (across @ x))[:, None, None]
        return self._pooled(x, np.add, 0)

    def spell(self, x: Sequence[str]) -> str:
        return self.spell_activated(f"({' + '.join(map(signed, x))}) / {len(x)}")
