from typing import Any

from engine.opdef.operator import Operator


class MostlyMoving(Operator):
    """An operator that only copies cells, except with certain parameters or inputs."""

    def _moves_nothing(self) -> None:
        """Override the class's `moves` for this node alone."""
        vars(self)["moves"] = ()

    @property
    def populated(self) -> dict[str, Any]:
        return {name: value for name, value in super().populated.items() if name != "moves"}
