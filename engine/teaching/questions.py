"""Exercises in predicting an output's shape. Some nodes are wrong, and then the answer is that they fail."""

import math
from collections.abc import Callable
from random import Random
from typing import Any

from engine.base.errors import UsageError
from engine.files.typed import parse_shape
from engine.ir.graph import Shape
from engine.teaching.playground import Playground
from engine.teaching.setup import Setup

Given = dict[str, Any]  # shapes by the tensor's label, and parameters by name


def _sizes(dice: Random, count: int, low: int = 2, high: int = 6) -> Shape:
    return tuple(dice.randint(low, high) for _ in range(count))


def _image(dice: Random, low: int = 5, high: int = 12) -> Shape:
    return 1, *_sizes(dice, 2, low, high), dice.randint(1, 3)


def _crop(dice: Random) -> Given:
    x = _image(dice, 6, 9)
    return {"x": x, "like": (1, *_sizes(dice, 2, 2, 5), x[3]), "axis": 1, "offsets": (*_sizes(dice, 2, 0, 4), 0)}


def _to_batch(dice: Random) -> Given:
    x, block, (top, left) = _image(dice), _sizes(dice, 2, 2, 3), _sizes(dice, 2, 0, 2)
    bottom, right = -(x[1] + top) % block[0], -(x[2] + left) % block[1] + (dice.random() < 0.15)
    return {"x": x, "block_shape": block, "paddings": (top, bottom, left, right)}


def _from_batch(dice: Random) -> Given:
    block = _sizes(dice, 2, 2, 3)
    batch = math.prod(block) * dice.randint(1, 2) + (dice.random() < 0.15)
    return {"x": (batch, *_image(dice, 2, 4)[1:]), "block_size": block, "crops": _sizes(dice, 4, 0, 1)}


def _extreme(dice: Random) -> Given:
    choices = {"axis": dice.randint(-2, 2), "top_k": dice.choice([1, 1, 2, 3]), "keep_dims": dice.random() < 0.4}
    return {"x": _sizes(dice, 3), **choices}


def _fill(dice: Random) -> Given:
    return {"value": dice.choice([(), (1,), (1, 1), (2,)]), "shape": _sizes(dice, dice.randint(1, 3))}


def _broadcast(dice: Random) -> Given:
    rows, columns, added = _sizes(dice, 3)
    return {"x": (rows, 1), "shape": (added, dice.choice([-1, -1, 1, rows + 1]), columns)}


def _pad(dice: Random) -> Given:
    mode = dice.choice(["CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC"])
    return {"x": _sizes(dice, 2, 3), "paddings": _sizes(dice, 4, 0, 3), "padding_mode": mode}


def _transpose(dice: Random) -> Given:
    perm = dice.choice([(0, 2, 3, 1), (0, 3, 1, 2), (3, 2, 1, 0), (1, 2, 0, 3), (2, 0, 3, 1)])
    return {"x": tuple(dice.sample(range(2, 8), 4)), "perm": perm}


def _reshape(dice: Random) -> Given:
    x = _sizes(dice, 3)
    return {"x": x, "shape": dice.choice([(0, -1), (-1, x[1]), (x[2], -1, x[0]), (-1, 4), (0, 2, -1)])}


def _slice(dice: Random) -> Given:
    ends = dice.choice([-1, -2, 5, 20]), dice.randint(4, 12)
    return {"x": _sizes(dice, 2, 6, 10), "begin": _sizes(dice, 2, 0, 3), "end": ends, "strides": _sizes(dice, 2, 1, 3)}


def _gather(dice: Random) -> Given:
    return {"x": _sizes(dice, 3, 3), "indices": _sizes(dice, dice.randint(0, 2), 2, 4), "axis": dice.randint(-1, 2)}


def _padding(dice: Random, name: str) -> Given:
    mode = dice.choice(["PAD", "PAD", "SAME", "VALID"])
    return {"pad_mode": mode} | ({name: (dice.randint(0, 1),) * 4} if mode == "PAD" else {})


def _convolution(dice: Random) -> Given:
    x, (filters, kernel), (stride, dilation) = _image(dice), _sizes(dice, 2, 2, 4), _sizes(dice, 2, 1, 2)
    tensors = {"x": x, "w": (filters, kernel, kernel, x[3]), "bias": (filters,)}
    return tensors | {"stride": (stride,) * 2, "dilation": (dilation,) * 2} | _padding(dice, "pad_list")


def _transposed(dice: Random) -> Given:
    x, (filters, kernel) = _image(dice, 2, 5), _sizes(dice, 2, 2, 4)
    tensors = {"x": x, "w": (x[3], kernel, kernel, filters)}
    return tensors | {"stride": (dice.randint(1, 3),) * 2} | _padding(dice, "pad_list")


def _pooling(dice: Random) -> Given:
    window = {"kernel_size": (dice.randint(2, 3),) * 2, "strides": (2, 2)}
    return {"x": _image(dice), **window, "round_mode": dice.choice(["FLOOR", "CEIL"]), "pad_mode": "PAD"}


def _resize(dice: Random) -> Given:
    x = (1, *(2 * size for size in _sizes(dice, 2)), dice.randint(1, 3))
    return {"x": x, "size": (1.0, dice.choice([0.5, 1.5, 2.0]), dice.choice([0.5, 2.0, 3.0]), 1.0)}


ASKED: dict[str, Callable[[Random], Given]] = {
    "SpaceToBatchND": _to_batch,
    "Conv2DFusion": _convolution,
    "Reshape": _reshape,
    "MaxPoolFusion": _pooling,
    "Transpose": _transpose,
    "ArgMaxFusion": _extreme,
    "PadFusion": _pad,
    "StridedSlice": _slice,
    "Crop": _crop,
    "Gather": _gather,
    "Conv2dTransposeFusion": _transposed,
    "BroadcastTo": _broadcast,
    "BatchToSpace": _from_batch,
    "Resize": _resize,
    "AvgPoolFusion": _pooling,
    "Fill": _fill,
    "ArgMinFusion": _extreme,
}


class Question:
    """The same number always gives the same question. Without a `kind`, the operators take turns."""

    def __init__(self, number: int, kind: str | None = None) -> None:
        self.kind = kind or list(ASKED)[(number - 1) % len(ASKED)]
        if self.kind not in ASKED:
            raise UsageError(f"There are no questions on {self.kind!r:.40}, only on {', '.join(ASKED)}.")
        setup, given = Setup.of(self.kind), ASKED[self.kind](Random(f"{self.kind} {number}"))
        self.shapes = {name: value for name, value in given.items() if name in setup.tensors}
        self.parameters = {name: value for name, value in given.items() if name not in setup.tensors}
        for name, value in given.items():
            setup = setup.with_shape(name, value) if name in self.shapes else setup.with_parameter(name, value)
        self.playground = Playground(setup)
        self.answer = self.playground.resolved.outputs[0].dims  # None if the node fails

    def mark(self, guess: str | None) -> tuple[bool, str]:
        """Whether a typed shape, or None for "it fails", is right, and a remark that gives nothing away."""
        shape = None if guess is None else parse_shape(guess)
        if shape == self.answer:
            return True, "Right."
        if shape is None:
            return False, "Not yet: this node works."
        if self.answer is None:
            return False, "Not yet: check first that the node can work at all."
        if len(shape) != len(self.answer):
            return False, f"Not yet: the output does not have {len(shape)} {'axis' if len(shape) == 1 else 'axes'}."
        wrong = [f"axis {axis}" for axis, (given, size) in enumerate(zip(shape, self.answer)) if given != size]
        return False, f"Not yet: look again at {' and '.join(wrong)}."
