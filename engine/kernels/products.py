"""What convolutions and matrix products share: a sum of products, then a bias, then an activation."""

import math
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Node
from engine.ir.spec import Spec
from engine.kernels import fixed_point
from engine.kernels.activations import Activated, activator
from engine.kernels.fixed_point import Quantised
from engine.kernels.prepared import Bias, Kernel, PreparedWeights, biased
from engine.opdef.links import Link, Links

Shaped = np.ndarray | Spec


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

    def finished(self, y: np.ndarray, bias: Bias) -> np.ndarray:
        """`y` must be the operator's own new array."""
        return self.activated(biased(y, bias))

    def spell_products(self, pairs: Iterable[tuple[str, str]], bias: Sequence[str]) -> str:
        terms = [f"{signed(left)}×{signed(right)}" for left, right in pairs] + [signed(number) for number in bias]
        return self.spell_activated(" + ".join(terms) or "0")

    def spell(self, x: Sequence[str], w: Sequence[str], bias: Sequence[str] = ()) -> str | None:
        return self.spell_products(zip(x, w), bias)


class Contraction(Weighted):
    """A `Weighted` operator with an int8 kernel, which reuses its sums of products."""

    bias_position = 2

    def __init__(self, node: Node, specs: Sequence[Spec]) -> None:
        super().__init__(node, specs)
        self._kernels: dict[Hashable, Kernel] = {}  # shared with the nodes that follow this one's precedent

    def kernel_for(self, x: Shaped, w: Shaped) -> Kernel:
        """It goes only by their shapes and dtype."""
        raise NotImplementedError

    def products(self, x: np.ndarray, w: np.ndarray, bias: Bias = None) -> np.ndarray:
        """A new array with the sums, before the activation."""
        kernel = self._kernel(x, w)
        return kernel.apply(x, w, bias, self._laid_out(kernel, w, bias))

    def layer(self, read_weights: Callable[[], list[np.ndarray]]) -> Callable[[np.ndarray], np.ndarray]:
        """For `with_weights`. It refers to the weights weakly, so that only the memory budget holds them."""
        kernel = self._kernel(*self._inputs[:2])
        activate = activator(self.activation_type)
        has_bias = len(self._inputs) > 2
        kept: tuple[Callable[[], np.ndarray | None], ...] = (lambda: None,) * 3

        def applied(x: np.ndarray) -> np.ndarray:
            nonlocal kept
            w, last, laid_out = kept[0](), kept[1](), kept[2]()
            if w is None or last is None or laid_out is None:
                weights = read_weights()
                w, last = weights[0], weights[-1]
                laid_out = self._laid_out(kernel, w, last if has_bias else None)
                kept = weakref.ref(w), weakref.ref(last), weakref.ref(laid_out)
            y = kernel.apply(x, w, last if has_bias else None, laid_out)
            return activate(y, y)

        return applied

    def _kernel(self, x: Shaped, w: Shaped) -> Kernel:
        case = x.shape, w.shape, x.dtype
        return self._kernels.get(case) or self._kernels.setdefault(case, self.kernel_for(x, w))

    def _laid_out(self, kernel: Kernel, w: np.ndarray, bias: Bias) -> np.ndarray:
        prepared = self._prepared if kernel.form else None
        return prepared.get(kernel, w, bias) if prepared else kernel.lay_out(w, bias)

    def inherit(self, earlier: "Contraction") -> None:
        if self._prepared and earlier._prepared:
            self._prepared = earlier._prepared

    @cached_property
    def _prepared(self) -> PreparedWeights | None:
        return PreparedWeights() if all(spec.constant for spec in self._inputs[1:]) else None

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
