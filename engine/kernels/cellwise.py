"""The base of operators whose every output cell is a formula of the matching input cells."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from engine.kernels.products import signed
from engine.opdef.links import Links, broadcast
from engine.opdef.operator import Operator


def filled(formula: str, numerals: Iterable[str]) -> str:
    """A formula with numbers put in. Negative ones get brackets, unless the formula is a call that has its own."""
    if not (formula[0].isalpha() and formula.endswith(")")):
        numerals = map(signed, numerals)
    return formula.replace(" * ", "×").format(*numerals)


class Cellwise(Operator):
    shape_rule = "The output has the input's shape."

    @property
    def formula(self) -> str:
        """A template with one `{}` per data input. It is a plain string unless parameters have a part in it."""
        raise NotImplementedError

    def links(self, *arrays: Any, **_: Any) -> list[Links | None]:
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        return [broadcast(array.shape, shape) for array in arrays]

    def spell(self, *numbers: Any, **_: Any) -> str:
        return filled(self.formula, (cell for (cell,) in numbers))
