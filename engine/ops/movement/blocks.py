"""Operators that trade blocks of space for items of the batch."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.slicing import pairs, require_entries
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells

_BLOCK = "The block's size on each axis after the batch: height, width."
_PADDINGS = "The zeros added before and after each of those axes: top, bottom, left, right."
_CROPS = "The cells cut off before and after each of those axes: top, bottom, left, right."


class Stage(NamedTuple):
    """An intermediate result, which the lesson shows."""

    title: str
    array: np.ndarray


class Blocked(Operator):
    """Populates `block_sizes`, their number `m`, and the flat form of the paddings or crops."""

    block_parameter: ClassVar[str]
    sides_parameter: ClassVar[str]
    stages: Callable[..., list[Stage]]
    moves = ("x",)

    def populate(self, x: Spec) -> None:
        self.block_sizes: Shape = self._given(self.block_parameter)
        self.m = len(self.block_sizes)
        parameter = self.sides_parameter
        rows = self._given(self.sides_parameter)
        template = "{node} has a row with no data in its {parameter}"
        require(None not in rows, "missing-parameter", template, parameter=parameter)
        sides = tuple(side for row in rows for side in (row if isinstance(row, tuple) else (row,)))
        setattr(self, parameter, sides)
        require_entries(parameter, sides, 2 * self.m, f"before and after each of its {self.m} block axes")
        template = "{node} needs {parameter} of at least 0, but has {value}"
        require(min(sides) >= 0, "parameter-range", template, parameter=parameter, value=sides)
        template = "{node} needs a batch axis and {m} more for its block {block}, but {x} has {rank}: {shape}"
        facts = {"m": self.m, "block": self.block_sizes, "x": x, "rank": x.rank, "shape": x.shape}
        require(x.rank > self.m, "input-rank", template, **facts)

    def _given(self, parameter: str) -> Any:
        value = getattr(self, parameter)
        positions = self.parameters[parameter].positions
        source = "as an attribute" if positions is None else "as an attribute or, with both its parameters, as inputs"
        template = "{node} has no {parameter}, which it needs {source}"
        require(value, "missing-parameter", template, parameter=parameter, source=source)
        return value

    def batch_order(self, rank: int) -> list[int]:
        """From [N, H/bh, bh, W/bw, bw, C], with `rank` axes, to [bh, bw, N, H/bh, W/bw, C]."""
        end = 2 * self.m + 1
        return [*range(2, end, 2), 0, *range(1, end, 2), *range(end, rank)]

    def compute(self, x: np.ndarray) -> np.ndarray:
        return self.stages(x)[-1].array


class ToBatch(Blocked):
    paddings: Any
    sides_parameter = "paddings"
    shape_rule = (
        "Each padded size must be a multiple of its block size, and is divided by it. The batch is multiplied by all "
        "the block sizes. Devices take 4 axes, at most 4 block sizes and 4 paddings."
    )
    numpy = (
        "top, bottom, left, right = paddings\n"
        "padded = np.pad(x, [(0, 0), (top, bottom), (left, right), (0, 0)])\n"
        "bh, bw = block_sizes\n"
        "y = np.concatenate([padded[:, i::bh, j::bw] for i in range(bh) for j in range(bw)])"
    )
    fills_zeros = True

    def infer(self, x: Spec) -> Shape:
        sizes = []
        template = (
            "{node} pads {along} to {before} + {size} from {x} + {after} = {padded}, which is not a multiple of its "
            "block size {block}"
        )
        for axis, (block, (before, after)) in enumerate(zip(self.block_sizes, pairs(self.paddings)), 1):
            size = x.shape[axis]
            padded = before + size + after
            facts = {"before": before, "size": size, "after": after, "padded": padded, "block": block}
            require(padded % block == 0, "block-divides", template, along=x.axis_name(axis), x=x, **facts)
            sizes.append(padded // block)
        return (math.prod(self.block_sizes, start=x.shape[0]), *sizes, *x.shape[self.m + 1 :])

    def stages(self, x: np.ndarray) -> list[Stage]:
        """The input padded, split to [N, H/bh, bh, W/bw, bw, C], and with bh and bw moved to the batch."""
        shape = self.infer(self.inputs[0])
        split = (len(x), *(n for pair in zip(shape[1:], self.block_sizes) for n in pair), *shape[self.m + 1 :])
        limits.reserve(split, x.itemsize)
        padded = np.pad(x, self.padding()) if any(self.paddings) else x
        blocks = padded.reshape(split)
        moved = blocks.transpose(self.batch_order(blocks.ndim)).reshape(shape)
        return [Stage("Padded", padded), Stage("Split into blocks", blocks), Stage("Moved to the batch", moved)]

    def padding(self) -> list[tuple[int, int]]:
        return [(0, 0), *pairs(self.paddings), *[(0, 0)] * (self.inputs[0].rank - self.m - 1)]


class SpaceToBatchND(ToBatch):
    """Deals the pixels of a picture out to several smaller pictures, like cards.

    It pads the picture with zeros, splits it into blocks, and makes one item of the batch from each position within a
    block: all the top-left cells, then all the top-right ones, and so on. Neighbours in a small picture were a block
    apart in the large one, so an ordinary convolution on them, followed by BatchToSpace, is a dilated convolution.
    """

    block_shape: Shape = operand({3: 1}, _BLOCK, "spatial", default=(), least=1, free_length=True)
    paddings: Any = operand({3: 2}, _PADDINGS, "sides", default=(), free_length=True)

    block_parameter = "block_shape"
    aliases = "TensorFlow space_to_batch_nd"
    example = {"x": cells(1, 4, 5, 1, first=1), "block_shape": (2, 2), "paddings": ((0, 0), (0, 1))}


class SpaceToBatch(ToBatch):
    """The older form of SpaceToBatchND: its parameters are always attributes.

    It pads a picture, then makes an item of the batch from each position within a block.
    """

    block_size: Shape = attribute(_BLOCK, "spatial", default=(), least=1, free_length=True)
    paddings: Any = attribute(_PADDINGS, "sides", default=(), free_length=True)

    block_parameter = "block_size"
    aliases = "TensorFlow nn.space_to_batch"
    example = {"x": cells(1, 4, 4, 1, first=1), "block_size": (2, 2), "paddings": ((0, 0), (0, 0))}


class FromBatch(Blocked):
    crops: Any
    sides_parameter = "crops"
    shape_rule = (
        "The batch must be a multiple of the block's number of cells, and is divided by it. Each size is multiplied "
        "by its block size, less its crops."
    )
    numpy = (
        "(n, h, w, c), (bh, bw), (top, bottom, left, right) = x.shape, block_sizes, crops\n"
        "whole = np.zeros((n // (bh * bw), h * bh, w * bw, c))\n"
        "for k, part in enumerate(np.split(x, bh * bw)):\n"
        "    whole[:, k // bw :: bh, k % bw :: bw] = part\n"
        "y = whole[:, top : h * bh - bottom, left : w * bw - right]"
    )

    def infer(self, x: Spec) -> Shape:
        batch = x.shape[0]
        count = math.prod(self.block_sizes[1:], start=self.block_sizes[0])
        sizes = []
        template = (
            "{node} weaves {count} items into one with its block {block}, but the batch of {batch} from {x} is not a "
            "multiple of {count}"
        )
        require(batch % count == 0, "block-divides", template, count=count, block=self.block_sizes, batch=batch, x=x)
        template = (
            "{node} crops {before} + {after} off {along}, which has only {size} from {x} × block {block} = {whole}"
        )
        for axis, (block, (before, after)) in enumerate(zip(self.block_sizes, pairs(self.crops)), 1):
            size = x.shape[axis]
            whole = size * block
            facts = {"before": before, "after": after, "size": size, "block": block, "whole": whole}
            require(before + after <= whole, "crop-inside", template, along=x.axis_name(axis), x=x, **facts)
            sizes.append(whole - before - after)
        return (batch // count, *sizes, *x.shape[self.m + 1 :])

    def stages(self, x: np.ndarray) -> list[Stage]:
        """The batch split to [bh, bw, N, H, W, C], woven to [N, H × bh, W × bw, C], and cropped."""
        batch = len(x) // math.prod(self.block_sizes)
        split = (*self.block_sizes, batch, *x.shape[1:])
        limits.reserve(split, x.itemsize)
        blocks = x.reshape(split)
        sizes = [size * block for size, block in zip(x.shape[1:], self.block_sizes)]
        woven = blocks.transpose(np.argsort(self.batch_order(blocks.ndim)))
        woven = woven.reshape(batch, *sizes, *x.shape[self.m + 1 :])
        kept = (slice(before, size - after) for size, (before, after) in zip(sizes, pairs(self.crops)))
        return [Stage("Batch split", blocks), Stage("Woven into blocks", woven), Stage("Cropped", woven[:, *kept])]


class BatchToSpace(FromBatch):
    """Weaves several small pictures of the batch into one large one, and trims its border.

    It undoes SpaceToBatchND: each small picture supplies one position within every block. It is the last step of a
    dilated convolution from TensorFlow, where the crops remove what the padding added.
    """

    block_size: Shape = operand({3: 1}, _BLOCK, "spatial", default=(), least=1, free_length=True)
    crops: Any = operand({3: 2}, _CROPS, "sides", default=(), free_length=True)

    block_parameter = "block_size"
    aliases = "TensorFlow batch_to_space"
    example = {"x": cells(4, 2, 3, 1, first=1), "block_size": (2, 2), "crops": ((0, 0), (0, 1))}


class BatchToSpaceND(FromBatch):
    """BatchToSpace under its newer name: it weaves items of the batch into one picture, and trims the border."""

    block_shape: Shape = operand({3: 1}, _BLOCK, "spatial", default=(), least=1, free_length=True)
    crops: Any = operand({3: 2}, _CROPS, "sides", default=(), free_length=True)

    block_parameter = "block_shape"
    aliases = "TensorFlow batch_to_space_nd"
    example = {"x": cells(4, 2, 2, 1, first=1), "block_shape": (2, 2), "crops": ((0, 0), (0, 0))}
