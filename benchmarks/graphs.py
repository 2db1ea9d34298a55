"""Models of any number of tiny nodes, which show the cost of a node and not that of its arithmetic."""

import engine
from engine.model.model import Model


def chain(nodes: int, cells: int = 8) -> Model:
    """Each node adds 1 to the result of the one before."""
    net = engine.Builder("chain")
    x = net.input("x", (1, cells))
    one = net.constant("one", 1.0)
    for number in range(nodes):
        x = net.add("AddFusion", f"add_{number}", x, one)
    return net.model(x)


def fan(nodes: int) -> Model:
    """All nodes but the last read the input, and the last joins their results."""
    net = engine.Builder("fan")
    x = net.input("x", (1, 8))
    negated = [net.add("Neg", f"neg_{number}", x) for number in range(nodes - 1)]
    return net.model(net.add("Concat", "join", *negated, axis=0))
