import math

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels import float16
from engine.kernels.axes import axis_of
from engine.kernels.cellwise import filled
from engine.kernels.channels import channel_axis, laid_along, links_along, require_per_channel, scaled
from engine.kernels.moments import standardised
from engine.opdef.links import Link, Links, across
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import constant, digits, listed
from engine.opdef.working import Working

_EPSILON = "Is added to the variance, so that nothing is divided by 0."
_PAIRS = listed([[1, 10], [3, 30], [5, 20]])
_STATISTICS = {"mean": constant(listed([3, 20])), "variance": constant(listed([4, 100]))}
_AFFINE = {"gamma": constant(listed([1, 2])), "beta": constant(listed([0, 10]))}


def _standardising(own: float, x: np.ndarray, epsilon: float, *weights: np.ndarray) -> Working:
    formula = f"({{own}} - {{mean}}) / sqrt({{variance}} + {epsilon:.4g})" + ("×{gamma} + {beta}" if weights else "")
    legend = "{mean} and {variance} are the mean and variance of {group}"
    mean, variance = (x.dtype.type(statistic(x, dtype=np.float64)) for statistic in (np.mean, np.var))
    return Working.over(x, formula, legend, own=own, mean=mean, variance=variance, **dict(zip(_AFFINE, weights)))


class PerChannel(Operator):
    """A normalisation whose inputs after the first hold one number per channel."""

    epsilon: float = attribute(_EPSILON)

    shape_rule = "The output has the shape of `x`. Each other input has one value per channel."
    accepts = "f"
    same_dtype = ("x", "gamma", "beta", "mean", "variance")
    by_label = False  # whether an input marked NCHW has its channels on axis 1

    def populate(self, x: Spec, *weights: Spec) -> None:
        self.channel_axis = channel_axis(x, self.by_label)
        for name, spec in zip(self.signature.names[1:], weights):
            require_per_channel(name, spec, x, self.channel_axis)

    def links(self, x: np.ndarray, *weights: np.ndarray) -> list[Links | None]:
        return [self._input_links(x), *(links_along(each, x.shape, self.channel_axis) for each in weights)]

    def _input_links(self, x: np.ndarray) -> Links:
        return across(x.ndim, ())


class BatchNorm(PerChannel):
    """Shifts and scales each channel by the mean and variance that training recorded for it.

    Nothing is measured on the batch at hand. Caffe follows it with a Scale for the learned gamma and beta.
    """

    numpy = "y = (x - mean) / np.sqrt(variance + epsilon)"
    aliases = "Caffe BatchNorm"
    example = {"x": _PAIRS, **_STATISTICS}

    def compute(self, x: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return (x - mean.ravel()) / np.sqrt(variance.ravel() + self.epsilon)

    def spell(self, *numbers: list[str]) -> str:
        return filled(f"({{}} - {{}}) / sqrt({{}} + {self.epsilon:.4g})", (cell for (cell,) in numbers))


class FusedBatchNorm(PerChannel):
    """Batch normalisation in one node: each channel is standardised by recorded statistics, then scaled and shifted.

    It keeps values in a steady range from layer to layer. Further outputs, left over from training, repeat the weights.
    """

    numpy = "y = (x - mean) / np.sqrt(variance + epsilon) * gamma + beta"
    aliases = (
        "ONNX BatchNormalization, PyTorch nn.BatchNorm2d nn.functional.batch_norm nn.BatchNorm1d, TensorFlow "
        "nn.batch_normalization"
    )
    example = {"x": _PAIRS, **_AFFINE, **_STATISTICS, "epsilon": 0.0}
    output_counts = (1, 2, 3, 4, 5)

    def infer(self, *specs: Spec) -> list[Shape]:
        return [spec.shape for spec in specs]

    def compute(
        self, x: np.ndarray, gamma: np.ndarray, beta: np.ndarray, mean: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        y = x - mean.ravel()
        y = scaled(y, gamma.ravel() / np.sqrt(variance.ravel() + self.epsilon), beta.ravel(), out=y)
        return y, gamma, beta, mean, variance

    def spell(self, *numbers: list[str]) -> str:
        return filled(f"({{0}} - {{3}}) / sqrt({{4}} + {self.epsilon:.4g}) * {{1}} + {{2}}", (n for (n,) in numbers))


class Grouped(PerChannel):
    """Standardises each image's groups of `_width` neighbouring channels by their own mean and variance."""

    by_label = True
    _width = 1
    float16_inside = True
    ignores_scale = True

    def populate(self, x: Spec, *weights: Spec) -> None:
        template = "{node} needs a batch axis and a channel axis, but {x} has the shape {shape}"
        require(x.rank > 1, "input-rank", template, x=x, shape=x.shape)
        super().populate(x, *weights)

    def compute(self, x: np.ndarray, gamma: np.ndarray, beta: np.ndarray) -> np.ndarray:
        axis = self.channel_axis
        before = math.prod(x.shape[1:axis])
        after = math.prod(x.shape[axis + 1 :])
        groups = x.reshape(len(x), before, x.shape[axis] // self._width, self._width * after)
        axes = (3,) if before == 1 else (1, 3)
        if x.dtype == np.float16:  # the device rounds each square, and keeps the statistics in float32
            mean = float16.mean(groups, axes)
            y = float16.standardised(groups, mean, float16.mean(groups * groups, axes) - mean**2, self.epsilon)
        else:
            y = standardised(groups, axes, self.epsilon)[0]
        y = y.reshape(x.shape)
        return scaled(y, laid_along(gamma, x.shape, axis), laid_along(beta, x.shape, axis), out=y)

    def working(self, own: float, x: np.ndarray, *weights: np.ndarray) -> Working:
        return _standardising(own, x, self.epsilon, *weights)

    def _input_links(self, x: np.ndarray) -> Links:
        together = Link(self.channel_axis, lambda output, place: output // self._width == place // self._width)
        return {0: Link(0), self.channel_axis: together}


class InstanceNorm(Grouped):
    """Gives each channel of each image a mean of 0 and a variance of 1, then scales and shifts it.

    This removes an image's own contrast, which style transfer relies on. The input's layout label says where the
    channels are.
    """

    numpy = (
        "z = np.moveaxis(x, channel_axis, -1)\n"
        "space = tuple(range(1, x.ndim - 1))\n"
        "z = (z - z.mean(space, keepdims=True)) / np.sqrt(z.var(space, keepdims=True) + epsilon)\n"
        "y = np.moveaxis(z * gamma + beta, -1, channel_axis)"
    )
    aliases = "ONNX InstanceNormalization, PyTorch nn.InstanceNorm2d"
    example = {"x": listed([[[[1, 10], [3, 10]], [[3, 50], [1, 50]]]]), **_AFFINE, "epsilon": 1e-5}


class GroupNormFusion(Grouped):
    """Standardises groups of neighbouring channels in each image, then scales and shifts each channel.

    It does not depend on the batch, so it suits models that are trained on few images at a time, such as diffusion's.
    """

    num_groups: int = attribute("How many equal groups the channels form.", least=1)

    numpy = (
        "z = np.moveaxis(x, channel_axis, 1)\n"
        "g = z.reshape(len(x), num_groups, -1)\n"
        "g = (g - g.mean(2, keepdims=True)) / np.sqrt(g.var(2, keepdims=True) + epsilon)\n"
        "y = np.moveaxis(np.moveaxis(g.reshape(z.shape), 1, -1) * gamma + beta, -1, channel_axis)"
    )
    aliases = "ONNX GroupNormalization, PyTorch nn.GroupNorm, TensorFlow keras.layers.GroupNormalization"
    example = {
        "x": digits(1, 1, 3, 4),
        "gamma": constant(listed([1, 1, 2, 2])),
        "beta": constant(listed([0, 0, 10, 10])),
        "num_groups": 2,
    }

    def populate(self, x: Spec, *weights: Spec) -> None:
        super().populate(x, *weights)
        channels = x.shape[self.channel_axis]
        template = "{node} cannot make {groups} equal groups of {channels} channels"
        require(channels % self.num_groups == 0, "group-count", template, groups=self.num_groups, channels=channels)
        self._width = channels // self.num_groups or 1


class LayerNormFusion(Operator):
    """Gives each token's features a mean of 0 and a variance of 1, then scales and shifts them.

    Every block of a transformer has it, to keep values in a steady range. Training adds the mean and the variance as
    further outputs.
    """

    begin_norm_axis: int = attribute("The mean and variance are taken over the axes from this one on.", "axis")
    begin_params_axis: int = attribute("Gamma and beta are shaped like the axes from this one on.", "axis")
    epsilon: float = attribute(_EPSILON)

    shape_rule = "The output has the shape of `x`. Gamma and beta have its sizes from `begin_params_axis` on."
    numpy = (
        "axes = tuple(range(begin_norm_axis, x.ndim))\n"
        "y = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)\n"
        "if gamma is not None:\n"
        "    y = y * gamma + beta"
    )
    aliases = "ONNX LayerNormalization, PyTorch nn.LayerNorm, TensorFlow keras.layers.LayerNormalization"
    example = {
        "x": listed([[1, 3, 1, 3], [10, 10, 50, 50]]),
        "gamma": constant(listed([1, 1, 2, 2])),
        "beta": constant(listed([0, 0, 0, 10])),
        "begin_norm_axis": -1,
        "begin_params_axis": -1,
    }
    accepts = "f"
    same_dtype = ("x", "gamma", "beta")
    output_counts = (1, 3)
    float16_inside = True
    ignores_scale = True

    def populate(self, x: Spec, *weights: Spec) -> None:
        require(len(weights) != 1, "input-count", "{node} has a gamma but no beta: it takes both or neither")
        self.begin_norm_axis = axis_of(self.begin_norm_axis, x)
        self.begin_params_axis = axis_of(self.begin_params_axis, x)
        self.norm_inner_size = math.prod(x.shape[self.begin_norm_axis :])

    def infer(self, x: Spec, *weights: Spec) -> list[Shape]:
        sizes = x.shape[self.begin_params_axis :]
        for name, spec in zip(("gamma", "beta"), weights):
            template = "{node} needs a {input} for each cell of {sizes}, the last axes of {x}, but {spec} has {shape}"
            facts = {"input": name, "sizes": sizes, "x": x, "spec": spec, "shape": spec.shape}
            require(spec.size == math.prod(sizes), "scale-shape", template, **facts)
        kept = x.shape[: self.begin_norm_axis] + (1,) * (x.rank - self.begin_norm_axis)
        return [x.shape, kept, kept]

    def compute(
        self, x: np.ndarray, gamma: np.ndarray | None = None, beta: np.ndarray | None = None
    ) -> tuple[np.ndarray, ...]:
        outer = x.shape[: self.begin_norm_axis]
        sizes = x.shape[self.begin_params_axis :]
        rows = x.reshape(math.prod(outer), self.norm_inner_size)
        if x.dtype == np.float16:  # the device sums in float32, and rounds the statistics
            mean = float16.mean(rows, (1,)).astype(np.float16)
            squares = float16.mean(np.square(rows, dtype=np.float32), (1,))
            variance = (squares - np.square(mean, dtype=np.float32)).astype(np.float16)
            y = float16.standardised(rows, mean, variance, self.epsilon)
        else:
            y, mean, variance = standardised(rows, (1,), self.epsilon)
        y = y.reshape(x.shape)
        kept = outer + (1,) * (x.ndim - len(outer))
        if gamma is not None and beta is not None:
            y = scaled(y, gamma.reshape(sizes), beta.reshape(sizes), out=y)
        return y, mean.reshape(kept), variance.reshape(kept)

    def links(self, x: np.ndarray, *weights: np.ndarray) -> list[Links | None]:
        first = self.begin_params_axis
        pooled = across(x.ndim, range(self.begin_norm_axis, x.ndim))
        return [pooled, *(links_along(each, x.shape, first, x.ndim - first) for each in weights)]

    def working(self, own: float, x: np.ndarray, *weights: np.ndarray) -> Working:
        return _standardising(own, x, self.epsilon, *weights)
