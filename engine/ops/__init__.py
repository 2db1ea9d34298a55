"""Every operator that the engine computes. A file or folder here is a family, and is found without being listed."""

import importlib
import pkgutil

from engine.ir.graph import Node
from engine.opdef.operator import REGISTERED as OPERATORS
from engine.opdef.operator import Operator

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)


def traits(node: Node) -> type[Operator]:
    """The class to ask for a node's traits. An operator that the engine does not compute has the defaults."""
    return OPERATORS.get(node.kind, Operator)


def operators() -> list[str]:
    """The names of the operators that the engine computes."""
    return sorted(OPERATORS)
