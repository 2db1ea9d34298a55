"""What can be selected. A node's box has the node's index as its id; inputs and outputs have negative ids."""

from typing import NamedTuple


class Pick(NamedTuple):
    """A clicked cell."""

    output: bool
    position: int  # among the node's inputs or outputs
    cell: tuple[int, ...]


class Followed(NamedTuple):
    """A cell that is followed through the model."""

    tensor: int
    cell: tuple[int, ...]
    backwards: bool


class Edge(NamedTuple):
    tensor: int
    reader: int  # a box: the node that reads the tensor, or an output of the model


def io_box(tensor: int, output: bool = False) -> int:
    return -2 * tensor - 1 - output


def tensor_of(box: int) -> int:
    return (-box - 1) // 2


def is_output(box: int) -> bool:
    return box % 2 == 0
