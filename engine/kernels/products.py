"""What convolutions and matrix products share: a sum of products, then a bias, then an activation."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from engine.base.errors import require
from engine.ir.spec import Spec
from engine.kernels import fixed_point
from engine.kernels.activations import Activated
from engine.kernels.fixed_point import Quantised
from engine.opdef.links import Link, Links

_FEW_CELLS = 2**13  # up to here, lengthening a bias costs more than it saves


def signed(numeral: str) -> str:
    return f"({numeral})" if numeral.startswith("-") else numeral


class Weighted(Activated):
    """An operator whose results are sums of products, with one bias for each position on the output's last axis."""

    def check_bias(self, bias: Spec | None, count: int, what: str) -> None:
        if bias is not None:
            template = "{node} makes {count} {what} and needs a bias for each, but {bias} has the shape {shape}"
            fits = bias.size == count == max(bias.shape, default=1)
            require(fits, "bias-length", template, count=count, what=what, bias=bias, shape=bias.shape)

    def bias_links(self, bias: np.ndarray | None, output_axis: int) -> Links:
        return {bias.shape.index(bias.size): Link(output_axis)} if bias is not None and bias.size > 1 else {}

    def finished(self, y: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
        """`y` must be the operator's own new array."""
        if bias is not None and bias.ndim and y.ndim == 4 and y.size > _FEW_CELLS and y.flags.c_contiguous:
            rows = y.reshape(-1, y.shape[2] * y.shape[3])  # long runs add twice as fast as a few channels at a time
            rows += bias.reshape(1, -1).repeat(y.shape[2], axis=0).ravel()
        elif bias is not None:
            y += bias.squeeze()
        return self.activated(y)

    def spell_products(self, pairs: Iterable[tuple[str, str]], bias: Sequence[str]) -> str:
        terms = [f"{signed(left)}×{signed(right)}" for left, right in pairs] + [signed(number) for number in bias]
        return self.spell_activated(" + ".join(terms) or "0")

    def spell(self, x: Sequence[str], w: Sequence[str], bias: Sequence[str] = ()) -> str | None:
        return self.spell_products(zip(x, w), bias)


class Contraction(Weighted):
    """A `Weighted` operator with an int8 kernel, which reuses its sums of products."""

    bias_position = 2

    def products(self, x: np.ndarray, w: np.ndarray) -> np.ndarray:
        """A new array with the sums, before the bias."""
        raise NotImplementedError

    def term_numbers(self, w: np.ndarray) -> np.ndarray:
        """Each weight's place in its sum, in the order in which a kernel adds. It is shaped to broadcast."""
        return np.arange(math.prod(w.shape[1:])).reshape(w.shape[1:])

    def compute_int8(self, scale: np.ndarray, x: Quantised, w: Quantised, bias: np.ndarray | None = None) -> np.ndarray:
        # float64 holds these sums exactly, and multiplies far faster than integers do.
        sums = self.products(x.steps(np.float64), w.steps(np.float64)).astype(np.int64)
        if bias is not None:
            sums += bias.squeeze()
        factors = fixed_point.scale_of_product(x, w).astype(np.float64) / scale.astype(np.float32)
        return fixed_point.rescale(sums, factors.squeeze())
