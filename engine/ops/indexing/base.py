from typing import Any

from engine.opdef.operator import Operator


class MostlyMoving(Operator):
    """Only copies cells, but for one form in which a node computes new values."""

    def _moves_nothing(self) -> None:
        vars(self)["moves"] = ()

    @property
    def populated(self) -> dict[str, Any]:
        return {name: value for name, value in super().populated.items() if name != "moves"}
