"""Functions that bend each value, without which a stack of layers would be one linear map."""

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.interval import Interval
from engine.ir.spec import Spec
from engine.kernels.activations import FUNCTIONS, activate, activation_range, activator, function_for, leak
from engine.kernels.axes import axis_of
from engine.kernels.cellwise import Cellwise, filled
from engine.kernels.channels import channel_axis, laid_along, links_along, require_per_channel
from engine.kernels.pieces import in_pieces
from engine.opdef.links import Link, Links, across
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import constant, listed
from engine.ops.elementwise.unary import require_ordered

_RAMP = listed([-8, -4, -2, -1, 0, 1, 2, 4, 8])


class Activation(Cellwise):
    """Bends each cell by a fixed function. Without one between them, any number of layers would act as a single one.

    RELU zeroes what is negative, and RELU6 also stops at 6. SIGMOID squeezes into 0 to 1, and TANH into -1 to 1. GELU
    and SWISH are smooth relatives of RELU; HSWISH and HSIGMOID are cheap imitations that were made for phones.
    """

    activation_type: str = attribute("The function.")
    alpha: float = attribute(
        "The slope of LEAKY_RELU or HSIGMOID, the depth of ELU or CELU, or the threshold of THRESHOLDRELU."
    )
    min_val: float = attribute("The lower bound of HARD_TANH.")
    max_val: float = attribute("The upper bound of HARD_TANH.")
    approximate: bool = attribute("Whether GELU is made of tanh in place of erf.")
    beta: float = attribute("The offset of HSIGMOID after 2.7. With 0 it is x / 6 + 0.5, whatever `alpha` is.")

    aliases = "TensorFlow keras.layers.Activation"
    modes = {
        "ONNX Relu, PyTorch nn.ReLU, TensorFlow nn.relu": {"activation_type": "RELU"},
        "PyTorch nn.ReLU6, TensorFlow nn.relu6": {"activation_type": "RELU6"},
        "ONNX Sigmoid, PyTorch sigmoid, TensorFlow sigmoid": {"activation_type": "SIGMOID"},
        "ONNX Tanh, PyTorch tanh, TensorFlow tanh": {"activation_type": "TANH"},
        "ONNX Gelu, PyTorch nn.GELU, TensorFlow nn.gelu": {"activation_type": "GELU"},
        "ONNX Swish, PyTorch nn.SiLU, TensorFlow nn.swish nn.silu": {"activation_type": "SWISH"},
        "ONNX HardSwish, PyTorch nn.Hardswish": {"activation_type": "HSWISH"},
        "ONNX HardSigmoid, PyTorch nn.Hardsigmoid": {"activation_type": "HSIGMOID"},
        "ONNX Softplus, PyTorch nn.Softplus, TensorFlow nn.softplus": {"activation_type": "SOFTPLUS"},
        "ONNX Softsign, PyTorch nn.Softsign, TensorFlow nn.softsign": {"activation_type": "SOFTSIGN"},
        "ONNX Selu, PyTorch nn.SELU, TensorFlow nn.selu": {"activation_type": "SELU"},
        "ONNX Sign, PyTorch sign, TensorFlow sign": {"activation_type": "SIGN"},
        "ONNX Celu, PyTorch nn.CELU": {"activation_type": "CELU", "alpha": 1.0},
        "ONNX ThresholdedRelu, PyTorch nn.Threshold": {"activation_type": "THRESHOLDRELU", "alpha": 1.0},
        "PyTorch nn.Hardtanh": {"activation_type": "HARD_TANH", "min_val": -1.0, "max_val": 1.0},
    }
    example = {"x": _RAMP, "activation_type": "RELU6"}
    accepts = "fiu"

    @property
    def formula(self) -> str:
        return f"{self.activation_type.lower()}({{}})"

    def as_numpy(self) -> str:
        return FUNCTIONS[self.activation_type].statements

    def populate(self, x: Spec) -> None:
        function_for(self.activation_type, x)
        if self.activation_type == "HARD_TANH":
            require_ordered(self.min_val, self.max_val)
        if self.activation_type == "CELU":
            require(self.alpha, "parameter-range", "{node} is a CELU, which divides by alpha, but has an alpha of 0")

    @property
    def float16_inside(self) -> bool:
        return self.activation_type == "SOFTPLUS"

    @property
    def _settings(self) -> list[Any]:
        return [getattr(self, name) for name in FUNCTIONS[self.activation_type].settings]

    def compute(self, x: np.ndarray) -> np.ndarray:
        return activate(self.activation_type, x, settings=self._settings)

    def specialised(self) -> Callable[..., np.ndarray] | None:
        return None if self.activation_type == "NO_ACTIVATION" else activator(self.activation_type, self._settings)

    def value_range(self, x: Interval) -> Interval:
        return activation_range(self.activation_type, x, self._settings)


class LeakyRelu(Cellwise):
    """Keeps positive cells and shrinks negative ones. A little always gets through, so no unit stops learning."""

    negative_slope: float = attribute("Multiplies the cells below 0.")

    formula = "leaky_relu({})"
    numpy = "y = np.where(x > 0, x, negative_slope * x)"
    accepts = "f"
    aliases = "ONNX LeakyRelu, PyTorch nn.LeakyReLU, TensorFlow nn.leaky_relu"
    example = {"x": _RAMP, "negative_slope": 0.25}

    def compute(self, x: np.ndarray) -> np.ndarray:
        return activate("LEAKY_RELU", x, settings=[self.negative_slope])


class Elu(Cellwise):
    """Keeps positive cells, and bends negative ones smoothly towards `-alpha`, which holds the mean near 0."""

    alpha: float = attribute("How far below 0 the results can go.")

    formula = "elu({})"
    numpy = f"y = {FUNCTIONS['ELU'].numpy}"
    accepts = "f"
    aliases = "ONNX Elu, PyTorch nn.ELU, TensorFlow nn.elu"
    example = {"x": _RAMP, "alpha": 1.0}

    def compute(self, x: np.ndarray) -> np.ndarray:
        return activate("ELU", x, settings=[self.alpha])


class PReLUFusion(Cellwise):
    """A leaky RELU whose slopes are learned: one for each channel, or one for all. Face networks often use it.

    The channels are the last axis, or axis 1 of an input that is marked NCHW.
    """

    channel_shared: bool = attribute("Whether one slope serves all channels. The number of slopes overrules it.")

    shape_rule = "The output has the shape of `x`. There is one slope, or one per channel."
    numpy = "y = np.where(x > 0, x, x * slope.reshape([-1] + [1] * (x.ndim - 1 - channel_axis)))"
    aliases = "ONNX PRelu, PyTorch nn.PReLU, TensorFlow keras.layers.PReLU"
    example = {"x": listed([[[[-4, -4], [2, 2]], [[6, -8], [-2, 3]]]]), "slope": constant(listed([0.5, 0.25]))}
    accepts = "f"
    same_dtype = ("x", "slope")

    def populate(self, x: Spec, slope: Spec) -> None:
        self.channel_shared = slope.size == 1
        self.channel_axis = channel_axis(x, by_label=True)
        if not self.channel_shared:
            require_per_channel("slope", slope, x, self.channel_axis)

    def compute(self, x: np.ndarray, slope: np.ndarray) -> np.ndarray:
        if self.channel_shared:
            return activate("LEAKY_RELU", x, settings=[slope.item()])
        return in_pieces(leak, x, laid_along(slope, x.shape, self.channel_axis))

    def links(self, x: np.ndarray, slope: np.ndarray) -> list[Links | None]:
        return [across(x.ndim, ()), links_along(slope, x.shape, self.channel_axis)]

    def spell(self, x: list[str], slope: list[str]) -> str:
        return filled("{} * {}", x + slope) if x[0].startswith("-") else f"max({x[0]}, 0)"


class GLU(Operator):
    """A gated linear unit. It cuts one axis in two, and the second half decides how much of the first gets through.

    Each cell of the first half is multiplied by the sigmoid of its partner. Speech and language models use it.
    """

    axis: int = attribute("The axis that is halved.", "axis")

    shape_rule = "The size along `axis` must be even, and is halved."
    numpy = "values, gates = np.split(x, 2, axis)\ny = values / (1 + np.exp(-gates))"
    aliases = "PyTorch nn.GLU"
    example = {"x": listed([[2, 4, 6, 0, 0, 0], [2, 4, 6, -5, 0, 5]])}
    accepts = "f"

    def populate(self, x: Spec) -> None:
        self.axis = axis_of(self.axis, x)

    def infer(self, x: Spec) -> Shape:
        size = x.shape[self.axis]
        template = "{node} cuts {along} in half, but {x} has the odd size {size} there"
        require(size % 2 == 0, "split-even", template, along=x.axis_name(self.axis), x=x, size=size)
        return (*x.shape[: self.axis], size // 2, *x.shape[self.axis + 1 :])

    def compute(self, x: np.ndarray) -> np.ndarray:
        values, gates = np.split(x, 2, self.axis)
        return values * activate("SIGMOID", gates)

    def links(self, x: np.ndarray) -> list[Links]:
        half = x.shape[self.axis] // 2
        return [across(x.ndim, ()) | {self.axis: Link(self.axis, lambda output, place: place % half == output)}]

    def spell(self, x: list[str]) -> str:
        return filled("{} * sigmoid({})", x)
