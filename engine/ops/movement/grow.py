"""Operators that make a tensor larger, by a border or by repeating it."""

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.interval import Interval
from engine.ir.spec import Spec
from engine.kernels.axes import axes_of
from engine.kernels.slicing import Window, cut, pairs, require_entries, spread
from engine.opdef.held import Held
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells


class PadFusion(Operator):
    """Adds a border before and after each axis, most often so that a convolution keeps a picture's size.

    On 1 2 3, two cells of CONSTANT give 0 0 1 2 3 0 0. REFLECT mirrors about the edge cell, giving 3 2 1 2 3 2 1,
    and SYMMETRIC repeats it, giving 2 1 1 2 3 3 2. A negative padding cuts cells off.
    """

    paddings: Shape = operand(1, "The cells added before and after each axis.", "per-axis-sides", stored_as="")
    padding_mode: str = attribute("What the border is made of: one value, or a mirror image.")
    constant_value: float = operand(2, "The border's value in CONSTANT mode.", scalar=True, real=True)

    shape_rule = "Each size becomes before + size + after. A mirror image can be no wider than what it mirrors."
    numpy = (
        "sides = np.reshape(paddings, (-1, 2))\n"
        'value = {"constant_values": constant_value} if padding_mode == "CONSTANT" else {}\n'
        "kept = tuple(slice(max(-a, 0), size - max(-b, 0)) for size, (a, b) in zip(x.shape, sides))\n"
        "y = np.pad(x[kept], np.maximum(sides, 0), padding_mode.lower(), **value)"
    )
    aliases = "ONNX Pad, PyTorch nn.functional.pad, TensorFlow pad"
    modes = {
        "PyTorch nn.ReflectionPad2d": {"padding_mode": "REFLECT"},
    }
    example = {"x": cells(2, 3, first=1), "paddings": (1, 1, 2, 0)}
    moves = ("x",)

    def infer(self, x: Spec) -> Shape:
        mode = self.padding_mode
        template = "{node} has padding_mode {mode}, which is none of CONSTANT, REFLECT and SYMMETRIC"
        require(mode in ("CONSTANT", "REFLECT", "SYMMETRIC"), "unknown-enum", template, mode=mode)
        template = "{node} has {count} paddings, but needs {needed}: before and after each axis of {shape} from {x}"
        facts = {"count": len(self.paddings), "needed": 2 * x.rank, "shape": x.shape, "x": x}
        require(len(self.paddings) == 2 * x.rank, "parameter-length", template, **facts)
        for axis, (sides, (_, kept)) in enumerate(zip(pairs(self.paddings), self._kept(x.shape))):
            facts = {"sides": sides, "along": x.axis_name(axis), "x": x, "size": x.shape[axis]}
            template = "{node} cuts {along} by the paddings {sides}, but {x} has only {size}"
            require(kept >= 0, "pad-size", template, **facts)
            if mode != "CONSTANT":
                most = max(kept - 1, 0) if mode == "REFLECT" else kept
                template = "{node} pads {along} by {sides}, but {mode} can mirror at most {most} of the {size} from {x}"
                require(max(sides) <= most, "pad-size", template, mode=mode, most=most, **facts)
        sizes = zip(x.shape, pairs(self.paddings))
        return tuple(before + size + after if before or after else size for size, (before, after) in sizes)

    def compute(self, x: np.ndarray) -> np.ndarray:
        x = cut(x, self._kept(x.shape))
        sides = self.padding()
        if not any(map(any, sides)):
            return x
        if self.padding_mode == "CONSTANT":
            return np.pad(x, sides, constant_values=np.array(self.constant_value).astype(x.dtype))
        return np.pad(x, sides, "reflect" if self.padding_mode == "REFLECT" else "symmetric")

    def value_range(self, x: Interval) -> Interval:
        return Interval.around([x.low, x.high, self.constant_value]) if self.padding_mode == "CONSTANT" else x

    def padding(self) -> list[tuple[int, int]]:
        return [(max(before, 0), max(after, 0)) for before, after in pairs(self.paddings)]

    def held_sizes(self) -> list[Held]:
        return [Held("paddings", "padding", [entry // 2 for entry in range(len(self.paddings))])]

    def _kept(self, shape: Shape) -> Window:
        """What negative paddings leave of the input."""
        cuts = pairs([max(-side, 0) for side in self.paddings])
        return [(before, size - before - after) for size, (before, after) in zip(shape, cuts)]


class BroadcastTo(Operator):
    """Stretches the axes of size 1 to a target shape, and adds missing axes in front.

    The two shapes are lined up on the right. Only a size of 1 can stretch: to repeat a longer axis, use TileFusion.
    Where the target has 1 or -1, the input's size stays. Networks use it to give every pixel a copy of one global
    vector, or every item of a batch the same token.
    """

    shape: Shape = operand(1, "The target, as an attribute or a second input. -1 keeps a size.", "shape", least=-1)

    shape_rule = "Lined up on the right, each pair of sizes must agree or hold a 1. The output takes the other one."
    numpy = "y = x * np.ones(output_shape, x.dtype)"
    aliases = "ONNX Expand, PyTorch expand broadcast_to Tensor.expand_as, TensorFlow broadcast_to"
    example = {"x": cells(3, 1, first=1), "shape": (2, 3, 4)}
    moves = ("x",)

    def populate(self, x: Spec) -> None:
        added = len(self.shape) - x.rank
        if added >= 0:
            leading = self.shape[:added]
            target = self.shape[added:]
        else:
            leading = ()
            target = (1,) * -added + self.shape
        facts = {"target": self.shape, "shape": x.shape, "x": x}
        template = "{node} has a -1 in {target} on a new axis, where {shape} from {x} has no size to keep"
        require(-1 not in leading, "broadcast-keep", template, **facts)
        template = (
            "{node} cannot stretch {shape} from {x} to {target}: lined up on the right, {along} is {size} where the "
            "target has {wanted}, and only a size of 1 stretches"
        )
        for axis, (size, wanted) in enumerate(zip(x.shape, target)):
            fits = size == 1 or wanted in (size, 1, -1)
            require(fits, "broadcast", template, along=x.axis_name(axis), size=size, wanted=wanted, **facts)
        self.output_shape = leading + tuple(
            size if wanted in (1, -1) else wanted for size, wanted in zip(x.shape, target)
        )

    def infer(self, x: Spec) -> Shape:
        return self.output_shape

    def compute(self, x: np.ndarray) -> np.ndarray:
        return np.broadcast_to(x, self.output_shape)

    def held_sizes(self) -> list[Held]:
        rank = self.inputs[0].rank
        return [Held("shape", "stretch", [axis if axis >= 0 else None for axis in range(rank - len(self.shape), rank)])]


class TileFusion(Operator):
    """Repeats the whole input along each axis, like tiles on a wall: twice 1 2 3 is 1 2 3 1 2 3."""

    multiples: Shape = operand(1, "How many copies lie along each axis.", "per-axis", least=0)
    dims: Shape = attribute("The axis of each multiple. Without it there is one for every axis.", "axes", default=())

    shape_rule = "Each size is multiplied by its axis's multiple."
    numpy = "y = np.tile(x, repeats)"
    aliases = "ONNX Tile, PyTorch repeat tile, TensorFlow tile"
    example = {"x": cells(2, 2, first=1), "multiples": (2, 3)}
    moves = ("x",)

    def populate(self, x: Spec) -> None:
        axes = axes_of(self.dims or range(x.rank), x)
        require_entries(
            "multiples", self.multiples, len(axes), "one for each of its dims" if self.dims else "one per axis"
        )
        self.repeats = spread(axes, self.multiples, (1,) * x.rank)

    def infer(self, x: Spec) -> Shape:
        return tuple(size * copies for size, copies in zip(x.shape, self.repeats))

    def compute(self, x: np.ndarray) -> np.ndarray:
        shape = self.infer(self.inputs[0])
        # numpy tiles one axis at a time, so an empty result could still take any amount of memory on the way.
        return np.empty(shape, x.dtype) if 0 in shape else np.tile(x, self.repeats)

    def held_sizes(self) -> list[Held]:
        return [Held("multiples", "extent")]
