"""What some operators can say of a result that they cannot give yet. Formulas of sizes are carried on with it."""

from typing import Any

from engine.opdef.operator import Operator

Outline = tuple[int | None, ...]  # a shape, with None on the axes that the data decides


class DataSized(Operator):
    """Its `infer` gives None for an output with a size that depends on the data."""

    def outlines(self, *specs: Any, **_: Any) -> list[Outline]:
        """One for each such output, in their order."""
        raise NotImplementedError


class Measuring(Operator):
    """Its result follows from the shape of its input alone."""

    def measure(self, shape: tuple[int, ...]) -> int | tuple[int, ...]:
        raise NotImplementedError


class Counting(Operator):
    """Makes a vector of evenly spaced numbers from its parameters alone."""

    def ends(self) -> tuple[Any, Any]:
        """The first and the last of them."""
        raise NotImplementedError
