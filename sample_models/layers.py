"""Layers that the samples share."""

import zlib
from typing import Any

import numpy as np

from engine.model.builder import Builder


def weights(name: str, *shape: int) -> np.ndarray:
    """Random, but the same on every build, and of a size that keeps the signal's scale."""
    random = np.random.default_rng(zlib.crc32(name.encode()))
    return (random.standard_normal(shape) * (2 / np.prod(shape[1:])) ** 0.5).astype("float32")


def conv(net: Builder, name: str, x: int, filters: np.ndarray, bias: np.ndarray | None = None, **changes: Any) -> int:
    """A convolution with ReLU that keeps the size of its input, unless `changes` say otherwise."""
    out, height, width, depth = filters.shape
    defaults = {
        "format": "NHWC",
        "kernel_size": (height, width),
        "stride": (1, 1),
        "dilation": (1, 1),
        "pad_list": (height // 2, height // 2, width // 2, width // 2),
        "group": 1,
        "in_channel": depth,
        "out_channel": out,
        "activation_type": "RELU",
    }
    bias = np.zeros(out, "float32") if bias is None else bias
    return net.add("Conv2DFusion", name, x, filters, bias, **defaults | changes)


def random_conv(net: Builder, name: str, x: int, depth: int, out: int, size: int = 3, **changes: Any) -> int:
    return conv(net, name, x, weights(name, out, size, size, depth), **changes)


def halve(net: Builder, name: str, x: int, **changes: Any) -> int:
    defaults = {"format": "NHWC", "kernel_size": (2, 2), "strides": (2, 2), "pad": (0, 0, 0, 0)}
    return net.add("MaxPoolFusion", name, x, **defaults | changes)


def double(net: Builder, name: str, x: int, depth: int, out: int) -> int:
    geometry = {"kernel_size": (2, 2), "stride": (2, 2), "dilation": (1, 1), "pad_list": (0, 0, 0, 0)}
    return net.add(
        "Conv2dTransposeFusion", name, x, weights(name, depth, 2, 2, out), np.zeros(out, "float32"),
        format="NHWC", group=1, in_channel=depth, out_channel=out, output_paddings=(0, 0), **geometry,
    )  # fmt: skip


def dense(net: Builder, name: str, x: int, matrix: np.ndarray, bias: np.ndarray | None = None) -> int:
    bias = np.zeros(len(matrix), "float32") if bias is None else bias
    return net.add("FullConnection", name, x, matrix, bias, has_bias=True)
