"""Every operator that the engine computes. A file or folder here is a family, and is found without being listed."""

import importlib
import pkgutil

from engine.opdef.operator import REGISTERED as OPERATORS

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)


def operators() -> list[str]:
    """The names of the operators that the engine computes."""
    return sorted(OPERATORS)
