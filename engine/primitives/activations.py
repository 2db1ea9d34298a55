"""Activation functions, alone or fused into the operator before them."""

import numpy as np

from engine.definition import Operator
from engine.fields import attribute


def activate(name: str, x: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Apply an ActivationType. `out` may be overwritten, which saves an allocation where it is `x` itself."""
    if name == "RELU":
        return np.maximum(x, 0, out=out)
    if name == "RELU6":
        return np.clip(x, 0, 6, out=out)
    return x


class Activated(Operator):
    """An operator that ends with a fused activation."""

    activation_type: str = attribute("A function applied to each result, which saves a node of its own.")

    def activated(self, y: np.ndarray) -> np.ndarray:
        """`y` must be the operator's own new array, since it may be changed in place."""
        y = np.asarray(y)
        return activate(self.activation_type, y, out=y)

    def spell_activated(self, spelled: str) -> str:
        return spelled if self.activation_type == "NO_ACTIVATION" else f"{self.activation_type.lower()}({spelled})"
