"""What inference knows of a tensor."""

import math
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from engine.base.errors import Deferred
from engine.base.tuples import quick_maker
from engine.ir.graph import Shape

Trust = Literal["inferred", "unverified", "blocked"]

_NOUNS = {"N": "batch sizes", "H": "heights", "W": "widths", "C": "channel counts", "K": "filter counts"}


class Spec(NamedTuple):
    dims: Shape | None  # None until a run decides it
    dtype: np.dtype
    format: str = "NHWC"  # the runtime's label, which every tensor has whatever its axes are
    value: np.ndarray | None = None  # small tensors are evaluated during inference
    tensor: int = -1
    origin: str = ""  # the name of the node that makes it, or its own on an input or a constant
    constant: bool = False  # stored in the file, which the runtime requires of some inputs
    trust: Trust = "inferred"
    layout: str = ""  # what its four axes are, such as "NCHW", where the graph shows that

    def __str__(self) -> str:
        return self.origin

    @property
    def shape(self) -> Shape:
        """The shape. If it is not known yet, the rule that asks is deferred."""
        if self.dims is None:
            raise Deferred
        return self.dims

    @property
    def rank(self) -> int:
        if self.dims is None:
            raise Deferred
        return len(self.dims)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def known(self) -> np.ndarray:
        """The values. If they are not known yet, the rule that asks is deferred."""
        if self.value is None:
            raise Deferred
        return self.value

    @property
    def letters(self) -> str:
        """One letter per axis, or none unless both the shape and the layout are known."""
        return self.layout if self.dims is not None and len(self.dims) == len(self.layout) else ""

    def axis_name(self, axis: int) -> str:
        return self.letters[axis] if self.letters else f"axis {axis}"

    def sizes_along(self, axis: int) -> str:
        """Such as "heights", for a sentence that compares this axis across tensors."""
        return _NOUNS[self.letters[axis]] if self.letters else f"sizes on axis {axis}"

    def same(self, other: "Spec") -> bool:
        if self is other:
            return True
        if _all_but_value(self) != _all_but_value(other):
            return False
        if self.value is None or other.value is None:
            return self.value is other.value
        return same_values(self.value, other.value)


new_spec = quick_maker(Spec)
_all_but_value = attrgetter(*(name for name in Spec._fields if name != "value"))


def same_values(a: np.ndarray, b: np.ndarray) -> bool:
    """Bit for bit, so that NaN equals itself; lists and function values by identity."""
    return a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes()
