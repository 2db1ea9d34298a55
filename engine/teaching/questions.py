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


def _sizes(rng: Random, count: int, low: int = 2, high: int = 6) -> Shape:
    return tuple(rng.randint(low, high) for _ in range(count))


def _mistake(rng: Random) -> int:
    """Now and then 1, to add to a size so that the node fails."""
    return int(rng.random() < 0.15)


def _image(rng: Random, low: int = 5, high: int = 12) -> Shape:
    return 1, *_sizes(rng, 2, low, high), rng.randint(1, 3)


def _crop(rng: Random) -> Given:
    x = _image(rng, 6, 9)
    return {"x": x, "like": (1, *_sizes(rng, 2, 2, 5), x[3]), "axis": 1, "offsets": (*_sizes(rng, 2, 0, 4), 0)}


def _to_batch(rng: Random) -> Given:
    x = _image(rng)
    block = _sizes(rng, 2, 2, 3)
    top, left = _sizes(rng, 2, 0, 2)
    bottom = -(x[1] + top) % block[0]
    right = -(x[2] + left) % block[1] + _mistake(rng)
    return {"x": x, "block_shape": block, "paddings": (top, bottom, left, right)}


def _from_batch(rng: Random) -> Given:
    block = _sizes(rng, 2, 2, 3)
    batch = math.prod(block) * rng.randint(1, 2) + _mistake(rng)
    return {"x": (batch, *_image(rng, 2, 4)[1:]), "block_size": block, "crops": _sizes(rng, 4, 0, 1)}


def _extreme(rng: Random) -> Given:
    choices = {"axis": rng.randint(-2, 2), "top_k": rng.choice([1, 1, 2, 3]), "keep_dims": rng.random() < 0.4}
    return {"x": _sizes(rng, 3), **choices}


def _fill(rng: Random) -> Given:
    return {"value": rng.choice([(), (1,), (1, 1), (2,)]), "shape": _sizes(rng, rng.randint(1, 3))}


def _broadcast(rng: Random) -> Given:
    rows, columns, added = _sizes(rng, 3)
    return {"x": (rows, 1), "shape": (added, rng.choice([-1, -1, 1, rows + 1]), columns)}


def _pad(rng: Random) -> Given:
    mode = rng.choice(["CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC"])
    return {"x": _sizes(rng, 2, 3), "paddings": _sizes(rng, 4, 0, 3), "padding_mode": mode}


def _transpose(rng: Random) -> Given:
    perm = rng.choice([(0, 2, 3, 1), (0, 3, 1, 2), (3, 2, 1, 0), (1, 2, 0, 3), (2, 0, 3, 1)])
    return {"x": tuple(rng.sample(range(2, 8), 4)), "perm": perm}


def _reshape(rng: Random) -> Given:
    x = _sizes(rng, 3)
    return {"x": x, "shape": rng.choice([(0, -1), (-1, x[1]), (x[2], -1, x[0]), (-1, 4), (0, 2, -1)])}


def _slice(rng: Random) -> Given:
    ends = rng.choice([-1, -2, 5, 20]), rng.randint(4, 12)
    return {"x": _sizes(rng, 2, 6, 10), "begin": _sizes(rng, 2, 0, 3), "end": ends, "strides": _sizes(rng, 2, 1, 3)}


def _gather(rng: Random) -> Given:
    return {"x": _sizes(rng, 3, 3), "indices": _sizes(rng, rng.randint(0, 2), 2, 4), "axis": rng.randint(-1, 2)}


def _padding(rng: Random, name: str) -> Given:
    mode = rng.choice(["PAD", "PAD", "SAME", "VALID"])
    return {"pad_mode": mode} | ({name: (rng.randint(0, 1),) * 4} if mode == "PAD" else {})


def _convolution(rng: Random) -> Given:
    x = _image(rng)
    filters, kernel = _sizes(rng, 2, 2, 4)
    stride, dilation = _sizes(rng, 2, 1, 2)
    tensors = {"x": x, "w": (filters, kernel, kernel, x[3]), "bias": (filters,)}
    return tensors | {"stride": (stride,) * 2, "dilation": (dilation,) * 2} | _padding(rng, "pad_list")


def _transposed(rng: Random) -> Given:
    x = _image(rng, 2, 5)
    filters, kernel = _sizes(rng, 2, 2, 4)
    tensors = {"x": x, "w": (x[3], kernel, kernel, filters)}
    return tensors | {"stride": (rng.randint(1, 3),) * 2} | _padding(rng, "pad_list")


def _pooling(rng: Random) -> Given:
    window = {"kernel_size": (rng.randint(2, 3),) * 2, "strides": (2, 2)}
    return {"x": _image(rng), **window, "round_mode": rng.choice(["FLOOR", "CEIL"]), "pad_mode": "PAD"}


def _resize(rng: Random) -> Given:
    x = (1, *(2 * size for size in _sizes(rng, 2)), rng.randint(1, 3))
    return {"x": x, "size": (1.0, rng.choice([0.5, 1.5, 2.0]), rng.choice([0.5, 2.0, 3.0]), 1.0)}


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
        setup = Setup.of(self.kind)
        given = ASKED[self.kind](Random(f"{self.kind} {number}"))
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
