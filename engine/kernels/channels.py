"""Weights that hold one number per channel, or per cell of some neighbouring axes."""

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.activations import activate
from engine.kernels.pieces import in_pieces
from engine.opdef.links import Link, Links


def channel_axis(x: Spec, by_label: bool = False) -> int:
    """The last axis. With `by_label`, axis 1 of a tensor whose format label is NCHW."""
    require(x.rank, "input-rank", "{node} works channel by channel, but {x} is a scalar", x=x)
    return 1 if by_label and x.format == "NCHW" and x.rank > 1 else x.rank - 1


def require_per_channel(name: str, weights: Spec, x: Spec, axis: int) -> None:
    template = "{node} needs one {input} per channel: {x} has {channels} channels, but {spec} has {size} values"
    facts = {"input": name, "x": x, "channels": x.shape[axis], "spec": weights, "size": weights.size}
    require(weights.size == x.shape[axis], "per-channel", template, **facts)


def laid_along(weights: np.ndarray, shape: Shape, axis: int, count: int = 1) -> np.ndarray:
    """`weights`, shaped to broadcast over `count` axes of `shape` from `axis` on."""
    return weights.reshape(shape[axis : axis + count] + (1,) * (len(shape) - axis - count))


def links_along(weights: np.ndarray, shape: Shape, axis: int, count: int = 1) -> Links | None:
    """The links of `laid_along`. There are none if the weights group their cells in another way than the axes do."""
    own = [place for place, size in enumerate(weights.shape) if size != 1]
    covered = [place for place in range(axis, axis + count) if shape[place] != 1]
    if weights.size != 1 and [weights.shape[place] for place in own] != [shape[place] for place in covered]:
        return None
    return {place: Link(output_axis) for place, output_axis in zip(own, covered)}


def scaled(
    x: np.ndarray,
    scale: np.ndarray,
    offset: np.ndarray,
    activation: str = "NO_ACTIVATION",
    out: np.ndarray | None = None,
) -> np.ndarray:
    """`activation(x * scale + offset)`, for a scale and an offset of one shape."""

    def kernel(piece: np.ndarray, factors: np.ndarray, terms: np.ndarray, target: np.ndarray) -> None:
        np.multiply(piece, factors, out=target)
        target += terms
        activate(activation, target, out=target)

    return in_pieces(kernel, x, scale, offset, out=out)
