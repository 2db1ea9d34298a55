"""How an operator declares which of its parameters can hold a size of the model's inputs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from engine.kernels.windows import Slide

# What a parameter's entries are, each for its own axis of the first input.
Use = Literal[
    "regrouping",  # another shape for the same cells
    "resampling",  # the size that the axis is brought to
    "stretch",  # the size that an axis of 1 is repeated to
    "extent",  # a size of the output, or a number of copies, that no input dictates
    "start",  # the first position that is taken
    "stop",  # the position after the last
    "length",  # how many positions are taken from the start
    "parts",  # the lengths into which the axis is cut
    "window",  # the size of windows that tile the axis
    "padding",  # the cells added before and after
    "rows",  # weights whose depth cuts the input into rows
    "index",  # positions that are picked, all on one axis
    "coordinates",  # positions on several axes
]


class Held(NamedTuple):
    name: str  # of a parameter or a data input
    use: Use
    axes: Sequence[int | None] = ()  # per entry; None, or no axis at all, where it has none of the first input
    attributes: Sequence[str] = ()  # those that hold one entry each on a node without the input
    slides: Sequence["Slide"] = ()  # the windows over the height and the width that a padding is for
    whole: str = ""  # a flag that stands for "all of every axis"
