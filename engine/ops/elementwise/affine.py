import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.activations import Activated
from engine.kernels.axes import axis_of
from engine.kernels.cellwise import Cellwise
from engine.kernels.channels import channel_axis, laid_along, links_along, require_per_channel, scaled
from engine.kernels.pieces import in_pieces
from engine.opdef.links import Links, across
from engine.opdef.parameters import attribute
from engine.opdef.samples import cells, constant, listed


class BiasAdd(Cellwise):
    """Adds one learned number per channel, the last axis. It follows a convolution or a matrix product."""

    shape_rule = "The output has the shape of `x`. The bias is shaped like its last axis, or axes."
    formula = "{} + {}"
    numpy = "y = x + bias"
    aliases = "ONNX Add, TensorFlow nn.bias_add"
    example = {"x": cells(2, 3), "bias": constant(listed([10, 20, 30]))}
    accepts = "fiu"
    same_dtype = ("x", "bias")

    def infer(self, x: Spec, bias: Spec) -> Shape:
        if bias.rank <= 1:
            require_per_channel("bias", bias, x, channel_axis(x))
        template = "{node} needs a bias shaped like the last axes of {shape} from {x}, but {spec} is {other_shape}"
        facts = {"x": x, "shape": x.shape, "spec": bias, "other_shape": bias.shape}
        require(bias.shape == x.shape[-bias.rank :], "per-channel", template, **facts)
        return x.shape

    def compute(self, x: np.ndarray, bias: np.ndarray) -> np.ndarray:
        return in_pieces(np.add, x, bias)


class ScaleFusion(Cellwise, Activated):
    """Multiplies by a learned scale and adds a learned offset, usually one of each per channel.

    This is all that is left of a batch normalisation after training, where no convolution before it can absorb it.
    """

    axis: int = attribute("The axis of `x` that the scale's first axis lines up with.", "axis")

    shape_rule = "The output has the shape of `x`. The scale and the offset have the sizes of `x` from `axis` on."
    numpy = (
        "shape = scale.shape + (1,) * (x.ndim - axis - scale.ndim)\n"
        "y = x * scale.reshape(shape) + (0 if offset is None else offset.reshape(shape))"
    )
    aliases = "Caffe Scale, ONNX BatchNormalization, PyTorch nn.BatchNorm2d"
    example = {
        "x": cells(2, 3, first=1),
        "scale": constant(listed([2, 10, -1])),
        "offset": constant(listed([1, 0, 5])),
        "axis": 1,
    }
    accepts = "f"
    same_dtype = ("x", "scale", "offset")

    @property
    def formula(self) -> str:
        return "{} * {} + {}" if len(self.inputs) == 3 else "{} * {}"

    def populate(self, x: Spec, *weights: Spec) -> None:
        self.axis = axis_of(self.axis, x)

    def infer(self, x: Spec, scale: Spec, offset: Spec | None = None) -> Shape:
        sizes = x.shape[self.axis : self.axis + scale.rank]
        template = "{node} scales from axis {axis} on, where {x} has {sizes}, but {scale} has {shape}"
        facts = {"axis": self.axis, "x": x, "sizes": sizes, "scale": scale, "shape": scale.shape}
        require(scale.shape == sizes, "scale-shape", template, **facts)
        if offset is not None:
            template = "{node} needs one offset per scale: {scale} has {size} values, but {offset} has {other_size}"
            facts = {"scale": scale, "size": scale.size, "offset": offset, "other_size": offset.size}
            require(offset.size == scale.size, "scale-shape", template, **facts)
        return x.shape

    def compute(self, x: np.ndarray, scale: np.ndarray, offset: np.ndarray | None = None) -> np.ndarray:
        factors = laid_along(scale, x.shape, self.axis, scale.ndim)
        if offset is None:
            return self.activated(in_pieces(np.multiply, x, factors))
        return scaled(x, factors, offset.reshape(factors.shape), self.activation_type)

    def links(self, x: np.ndarray, *weights: np.ndarray) -> list[Links | None]:
        return [across(x.ndim, ()), *(links_along(each, x.shape, self.axis, weights[0].ndim) for each in weights)]

    def spell(self, *numbers: list[str]) -> str:
        return self.spell_activated(super().spell(*numbers))
