"""Images at a new size."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.base import limits
from engine.base.dim import derived
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.products import signed
from engine.kernels.windows import require_image
from engine.opdef.held import Held
from engine.opdef.links import Band, Link, Links
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import listed

# Each takes a position as an integer numerator and denominator, so that halves are exact.
_ROUNDINGS = {
    "FLOOR": lambda top, bottom: top // bottom,
    "CEIL": lambda top, bottom: -(-top // bottom),
    "ROUND_HALF_UP": lambda top, bottom: (2 * top + bottom) // (2 * bottom),
    "ROUND_HALF_DOWN": lambda top, bottom: -((bottom - 2 * top) // (2 * bottom)),
}


class Resize(Operator):
    """Gives an image a new height and width, by reading each new pixel from a position in the old one.

    NEAREST copies one pixel, LINEAR blends the 2 × 2 round the position, and CUBIC the 4 × 4. Past the edge, the edge
    repeats. Segmentation and detection networks use it to bring a coarse map up to the size of a fine one. Frameworks
    disagree on the positions, so a wrong `coordinate_transform_mode` shifts the picture by part of a pixel.
    """

    size: tuple[Any, ...] = operand(
        1,
        "The new [height, width] or [N, H, W, C]: sizes if they are integers, and scales if they are floats.",
        "shape",
        default=None,
        real=True,
    )
    new_height: int = attribute("The output's height, unless a second input gives it.", "count")
    new_width: int = attribute("The output's width, unless a second input gives it.", "count")
    method: str = attribute("How a pixel is made from those round its position.")
    coordinate_transform_mode: str = attribute(
        "What lines up: the first pixels (ASYMMETRIC), the first and last (ALIGN_CORNERS) or the edges (HALF_PIXEL)."
    )
    nearest_mode: str = attribute(
        "How NEAREST rounds. NORMAL rounds down, or half up with ALIGN_CORNERS."
        " ROUND_HALF_DOWN with ASYMMETRIC is how ONNX's default is converted, and also rounds down."
    )
    cubic_coeff: float = attribute("How much CUBIC sharpens: -0.75 in PyTorch and ONNX, and -0.5 in TensorFlow.")
    exclude_outside: int = attribute("If not 0, CUBIC leaves out pixels past the edge instead of repeating the edge.")
    preserve_aspect_ratio: bool = attribute("Use the largest size of the input's proportions that fits in the new one.")

    shape_rule = "Height and width become the sizes given, or the old ones times the scales, rounded to nearest."
    numpy = """\
def weights(old, new):
    i, a = np.arange(new), cubic_coeff
    at = {"ASYMMETRIC": i * old / new, "ALIGN_CORNERS": i * (old - 1) / max(new - 1, 1),
          "HALF_PIXEL": (i + 0.5) * old / new - 0.5}[coordinate_transform_mode]
    if method == "NEAREST":
        at = {"FLOOR": np.floor(at), "CEIL": np.ceil(at), "ROUND_HALF_UP": np.floor(at + 0.5),
              "ROUND_HALF_DOWN": np.ceil(at - 0.5)}[nearest_mode]
    table = np.zeros((new, old))
    for cell in range(-2, old + 2):
        d = abs(at - cell)
        cubic = np.where(d < 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2 * (d < 2))
        if 0 <= cell < old or not (exclude_outside and method == "CUBIC"):
            table[:, np.clip(cell, 0, old - 1)] += cubic if method == "CUBIC" else np.maximum(1 - d, 0)
    return table / table.sum(axis=1, keepdims=True)

y = np.einsum("ih,jw,nhwc->nijc", weights(x.shape[1], new_height), weights(x.shape[2], new_width), x)"""
    aliases = (
        "ONNX Resize Upsample, PyTorch nn.functional.interpolate, TensorFlow image.resize keras.layers.UpSampling2D"
    )
    modes = {
        "PyTorch nn.UpsamplingNearest2d nn.functional.upsample_nearest": {"method": "NEAREST"},
    }
    example = {
        "x": listed([[[[0], [4], [8]], [[8], [12], [20]]]]),
        "new_height": 3,
        "new_width": 5,
        "coordinate_transform_mode": "ALIGN_CORNERS",
    }
    accepts = "f"
    ranks = {"x": 4}
    layouts = ("NHWC",)

    def populate(self, x: Spec) -> None:
        require_image(x)
        require(self.method != "UNKNOWN", "unknown-enum", "{node} has the method UNKNOWN, not LINEAR, NEAREST or CUBIC")
        if self.nearest_mode == "NORMAL" or self.lost_half_pixel():  # first, since the size may have to wait
            self.nearest_mode = self.normal_rounding()
        old = x.shape[1:3]
        require(min(old) > 0, "empty-input", "{node} has no pixels to read: {x} is {shape}", x=x, shape=x.shape)
        new = (self.new_height, self.new_width) if self.size is None else self._requested_size(old)
        template = "{node} needs a new height and width of at least 1, but has {size}"
        require(min(new) > 0, "parameter-range", template, size=new)
        if self.preserve_aspect_ratio:
            scale = min(new[0] / old[0], new[1] / old[1])
            new = tuple(max(_scaled(size, scale), 1) for size in old)
        self.new_height, self.new_width = new
        if self.method == "NEAREST":
            self.moves = ("x",)

    def lost_half_pixel(self) -> bool:
        """Whether this is what the converter makes of ONNX's default: it keeps the rounding and drops HALF_PIXEL.

        Read literally, that pair gives neither ONNX's picture nor the runtime's. For whole scales, rounding
        down gives both.
        """
        stored = self.node.attributes.get("nearest_mode")
        return stored == "ROUND_HALF_DOWN" and self.coordinate_transform_mode == "ASYMMETRIC"

    def normal_rounding(self) -> str:
        return "ROUND_HALF_UP" if self.coordinate_transform_mode == "ALIGN_CORNERS" else "FLOOR"

    def _requested_size(self, old: Shape) -> Shape:
        kind = self.operands["size"].dtype.kind
        require(kind != "b", "parameter-type", "{node} needs sizes or scales, but has {value}", value=self.size)
        are_sizes = kind != "f"
        if are_sizes and len(self.size) == 1:  # Caffe's zoom factor, which multiplies the gaps between pixels
            return tuple((size - 1) * self.size[0] + 1 for size in old)
        template = "{node} needs 2 entries in size (H, W) or 4 (N, H, W, C), but has {value}"
        require(len(self.size) in (2, 4), "parameter-length", template, value=self.size)
        pair = self.size if len(self.size) == 2 else self.size[1:3]
        template = "{node} needs finite scales, but has {value}"
        require(all(abs(entry) < 2**64 for entry in pair), "parameter-range", template, value=pair)
        return pair if are_sizes else tuple(map(_scaled, old, pair))

    def infer(self, x: Spec) -> Shape:
        return x.shape[0], self.new_height, self.new_width, x.shape[3]

    def _source_positions(self, old: int, new: int) -> tuple[np.ndarray, int]:
        """Where each new pixel lies in the old image, as numerators and their denominator."""
        steps = np.arange(new)
        if self.coordinate_transform_mode == "ALIGN_CORNERS":
            return steps * (old - 1), max(new - 1, 1)
        if self.coordinate_transform_mode == "HALF_PIXEL":
            return (2 * steps + 1) * old - new, 2 * new
        return steps * old, new

    def taps(self, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """For each new position along an axis, the old positions that it reads and their weights."""
        old = self.inputs[0].shape[axis]
        new = (self.new_height, self.new_width)[axis - 1]
        limits.reserve((new, 4), 8)
        top, bottom = self._source_positions(old, new)
        if self.method == "NEAREST":
            return _ROUNDINGS[self.nearest_mode](top, bottom).clip(0, old - 1)[:, None], np.ones((new, 1), np.float32)
        cells = (top // bottom)[:, None] + (np.arange(2) if self.method == "LINEAR" else np.arange(-1, 3))
        distance = np.abs(top[:, None] / bottom - cells)
        inside = cells.clip(0, old - 1)
        if self.method == "LINEAR":
            return inside, (1 - distance).astype(np.float32)
        sharp = self.cubic_coeff
        weights = (distance - 1) * np.where(
            distance < 1, (sharp + 2) * distance**2 - distance - 1, sharp * (distance - 2) ** 2
        )
        if self.exclude_outside:
            weights *= cells == inside
            weights /= weights.sum(axis=1, keepdims=True)
        return inside, weights.astype(np.float32)

    def compute(self, x: np.ndarray) -> np.ndarray:
        # The width goes first, since whole rows are cheaper to copy, unless that makes the larger image in between.
        for axis in (2, 1) if self.new_height >= x.shape[1] else (1, 2):
            cells, weights = self.taps(axis)
            y = x.take(cells[:, 0], axis)
            if self.method != "NEAREST":
                weights = weights.T.reshape(-1, len(cells), *(1,) * (3 - axis))
                y *= weights[0]
                for tap in range(1, len(weights)):
                    part = x.take(cells[:, tap], axis)
                    part *= weights[tap]
                    y += part
            x = y
        return x

    def links(self, x: np.ndarray) -> list[Links]:
        return [{0: Link(0), 1: self._link(1), 2: self._link(2), 3: Link(3)}]

    def _link(self, axis: int) -> Link:
        cells, weights = self.taps(axis)
        size = self.inputs[0].shape[axis]
        first = np.where(weights != 0, cells, size).min(1)
        last = np.where(weights != 0, cells, 0).max(1)
        aligned = self.coordinate_transform_mode == "ALIGN_CORNERS" and min(size, len(cells)) > 1
        step = (size - 1) / (len(cells) - 1) if aligned else size / len(cells)

        def related(new: np.ndarray, old: np.ndarray) -> np.ndarray:
            return (weights[new] * (cells[new] == np.expand_dims(old, -1))).sum(axis=-1) != 0

        return Link(axis, related, Band(lambda new: (first[new], last[new]), step))

    def spell_at(self, cell: Shape, *numbers: Sequence[str]) -> str:
        shares = []
        for axis in (1, 2):
            cells, weights = (taps[cell[axis]] for taps in self.taps(axis))
            summed = np.bincount(cells - cells.min(), weights)
            shares.append(summed[summed != 0])
        return " + ".join(f"{share:.3g}×{signed(x)}" for share, x in zip(np.outer(*shares).flat, numbers[0]))

    def held_sizes(self) -> list[Held]:
        if self.size is None:
            return [Held("size", "resampling", (1, 2), ("new_height", "new_width"))]
        if self.operands["size"].dtype.kind == "f" or len(self.size) == 1:  # scales hold for every size
            return []
        return [Held("size", "resampling", (1, 2) if len(self.size) == 2 else (None, 1, 2, None))]


def _scaled(size: int, scale: float) -> int:
    # The product is taken in float32, as on the device: that decides which way a half goes.
    product = float(np.float32(size) * np.float32(scale))
    return derived(math.floor(product + 0.5), "round({} * {})", size, int(scale) if scale % 1 == 0 else scale)
