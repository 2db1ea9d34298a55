"""Function values. In a run one is a Closure over arrays; in inference, a list of the possible Closures over Specs."""

from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import require
from engine.ir.spec import Spec


def boxed(value: Any) -> np.ndarray:
    """Any value as an array with no axes, so that it travels through the graph as tensors do."""
    box = np.empty((), object)
    box[()] = value
    return box


class Closure(NamedTuple):
    subgraph: int
    arguments: tuple[Any, ...]

    @staticmethod
    def within(array: np.ndarray) -> "Closure":
        value = array.item() if array.shape == () else None
        require(isinstance(value, Closure), "not-a-function", "{node} is given something that is not a function value")
        assert value is not None
        return value

    @staticmethod
    def candidates(*specs: Spec) -> list["Closure"]:
        """The closures that any of these specs might hold, each once."""
        values = (spec.value.item() for spec in specs if spec.value is not None and spec.value.shape == ())
        found = (closure for value in values if isinstance(value, list) for closure in value)
        return list({id(closure): closure for closure in found}.values())  # duplicates would double at every Switch
