"""Follows the order of a tensor's axes through a graph's Transposes. Ours is `theirs.transpose(order)`."""

from functools import reduce

import numpy as np

from engine.files.layout import FIRST, LAST, order_to
from engine.ir.graph import Node
from engine.model.model import Model

Order = tuple[int, ...]  # empty where the axes are in the same order


def composed(*orders: Order) -> Order:
    """The transposes, one after the other."""
    orders = tuple(filter(None, orders))
    if len({len(order) for order in orders}) != 1:
        return ()
    order = reduce(lambda first, then: tuple(first[axis] for axis in then), orders)
    return () if order == tuple(range(len(order))) else order


def inverse(order: Order) -> Order:
    return tuple(np.argsort(order).tolist())


def reordered(array: np.ndarray, order: Order) -> np.ndarray:
    return array.transpose(order) if len(order) == array.ndim else array


def changes_layout(order: Order) -> bool:
    """Whether it only moves the channels from one end to the other."""
    return bool(order) and order in (order_to(FIRST, len(order)), order_to(LAST, len(order)))


def permutation_of(model: Model, node: Node) -> Order | None:
    """That of a node which transposes by a valid constant."""
    for parameter in model.knobs(node.index).values():
        if parameter.role == "permutation" and isinstance(parameter.value, tuple):
            return parameter.value if sorted(parameter.value) == list(range(len(parameter.value))) else None
    return None
