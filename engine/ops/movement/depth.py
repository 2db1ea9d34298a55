"""Operators that trade blocks of space for channels."""

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import cells

_TO_NHWC = (0, 2, 3, 1)


class Shuffling(Operator):
    block_size: int = attribute("The side of the square block.", "count", least=1)

    ranks = {"x": 4}
    layouts = ("NHWC",)
    moves = ("x",)

    def shuffled(self, x: np.ndarray, split: Shape, order: Shape) -> np.ndarray:
        limits.reserve(split, x.itemsize)
        return x.reshape(split).transpose(order).reshape(self.infer(self.inputs[0]))


class SpaceToDepth(Shuffling):
    """Folds each square block of pixels into the channels of one pixel.

    The picture shrinks and nothing is lost, which is why detectors use it in the place of a first pooling.
    """

    format: str = attribute("The input's layout, which has to be NHWC.")

    shape_rule = "[N, H, W, C] becomes [N, H / block, W / block, C × block²]. The block must divide H and W."
    numpy = "b = block_size\ny = np.concatenate([x[:, i::b, j::b] for i in range(b) for j in range(b)], axis=3)"
    aliases = "ONNX SpaceToDepth, PyTorch pixel_unshuffle, TensorFlow nn.space_to_depth"
    example = {"x": cells(1, 4, 4, 1), "block_size": 2, "format": "NHWC"}

    def populate(self, x: Spec) -> None:
        template = "{node} has the format {format}, but works only on NHWC"
        require(self.format == "NHWC", "unknown-layout", template, format=self.format)

    def infer(self, x: Spec) -> Shape:
        batch, height, width, channels = x.shape
        block = self.block_size
        template = "{node} needs a {along} that is a multiple of its block size {block}, but {x} has {size}"
        for along, size in (("height", height), ("width", width)):
            require(size % block == 0, "block-divides", template, along=along, block=block, x=x, size=size)
        return batch, height // block, width // block, channels * block * block

    def compute(self, x: np.ndarray) -> np.ndarray:
        batch, height, width, channels = x.shape
        block = self.block_size
        return self.shuffled(x, (batch, height // block, block, width // block, block, channels), (0, 1, 3, 2, 4, 5))


class DepthToSpace(Shuffling):
    """Unfolds the channels of each pixel into a square block of pixels.

    Super-resolution networks end with it: they work at the small size with many channels, and enlarge only once.
    """

    mode: str = attribute(
        "The channels' order: DCR (TensorFlow) goes by position in the block first, CRD (PyTorch) by output channel.",
        default="DCR",
    )

    shape_rule = (
        "[N, H, W, C] becomes [N, H × block, W × block, C / block²]. The squared block must divide C."
        " An input that is marked NCHW, as on HarmonyOS, has its channels on axis 1."
    )
    numpy = (
        "(n, h, w, c), b = x.shape, block_size\n"
        "y = np.zeros((n, h * b, w * b, c // b**2))\n"
        "for k in range(b**2):\n"
        '    y[:, k // b :: b, k % b :: b] = x[..., k :: b**2] if mode == "CRD" else np.split(x, b**2, axis=3)[k]'
    )
    aliases = "ONNX DepthToSpace, TensorFlow nn.depth_to_space"
    modes = {
        "PyTorch pixel_shuffle": {"mode": "CRD"},
    }
    example = {"x": cells(1, 2, 2, 4), "block_size": 2}

    @property
    def _channels_first(self) -> bool:
        return self.inputs[0].format == "NCHW"

    def output_layout(self) -> str:
        return "NCHW" if self._channels_first else "NHWC"

    def infer(self, x: Spec) -> Shape:
        batch, height, width, channels = (x.shape[axis] for axis in (_TO_NHWC if self._channels_first else range(4)))
        block = self.block_size
        template = "{node} has the mode {mode}, which is neither DCR nor CRD"
        require(self.mode in ("DCR", "CRD", ""), "unknown-enum", template, mode=self.mode)
        area = block * block
        template = "{node} needs channels in multiples of {block} × {block} = {area}, but {x} has {channels}"
        require(channels % area == 0, "block-divides", template, block=block, area=area, x=x, channels=channels)
        if self._channels_first:
            return batch, channels // area, height * block, width * block
        return batch, height * block, width * block, channels // area

    def compute(self, x: np.ndarray) -> np.ndarray:
        x = x.transpose(_TO_NHWC) if self._channels_first else x
        block = self.block_size
        depth = x.shape[3] // block**2
        if self.mode == "CRD":
            parts = (depth, block, block)
            rows_and_columns = (1, 4, 2, 5)
            channels = 3
        else:
            parts = (block, block, depth)
            rows_and_columns = (1, 3, 2, 4)
            channels = 5
        order = (0, channels, *rows_and_columns) if self._channels_first else (0, *rows_and_columns, channels)
        return self.shuffled(x, (*x.shape[:3], *parts), order)
