"""The dynamic axes of a model's inputs, and their names."""

import keyword
import re
from collections.abc import Mapping
from typing import NamedTuple

from engine.inference.layouts import layout_of
from engine.ir.graph import AnyGraph, Graph, Shape

_USUAL = {"N": 1, "H": 224, "W": 224, "C": 3, "": 16}
_FUNCTIONS = ("min", "max", "abs", "ceil", "floor")


class Axis(NamedTuple):
    """A dynamic axis of an input."""

    tensor: int
    axis: int
    letter: str  # N, H, W or C, where that is known
    usual: int  # the file's size, if an edit has freed the axis, or else a common one


def dynamic_axes(graph: Graph) -> dict[str, Axis]:
    """Each with a name that Python can evaluate: n, h, w and c, or the input's name and the number of the axis."""
    dynamic = [tensor for tensor in graph.inputs if -1 in (tensor.shape or ())]
    layouts = {tensor.index: layout_of(graph, tensor) for tensor in dynamic}
    pictures = sum(map(bool, layouts.values()))
    axes: dict[str, Axis] = {}
    for tensor in dynamic:
        shape, layout = tensor.shape or (), layouts[tensor.index]
        stored = graph.stored(tensor.index).shape or ()
        stem = re.sub(r"[^A-Za-z0-9]+", "_", tensor.name).strip("_")[-24:]
        stem = stem if stem[:1].isalpha() else f"x{stem}"
        for axis in (axis for axis, size in enumerate(shape) if size < 0):
            letter = layout[axis] if layout else "N" if axis == 0 and len(shape) > 1 else ""
            letter = letter if letter in _USUAL else ""
            alone = len(dynamic) == 1 or (pictures == 1 and letter != "N")
            name = letter.lower() if letter and alone else f"{stem}_{letter.lower() if layout and letter else axis}"
            while name in axes or name in _FUNCTIONS or keyword.iskeyword(name):
                name += "_"
            usual = stored[axis] if len(stored) == len(shape) and stored[axis] > 0 else _USUAL[letter]
            axes[name] = Axis(tensor.index, axis, letter, usual)
    return axes


def usual_sizes(axes: Mapping[str, Axis], given: Mapping[str, int]) -> dict[str, int]:
    """A size for each axis: the one that is given to it or to the same axis of another input, or the usual one."""
    alike = {(axes[name].axis, axes[name].letter): size for name, size in reversed(list(given.items()))}
    return {name: given.get(name, alike.get((a.axis, a.letter), a.usual)) for name, a in axes.items()}


def shapes_at(graph: Graph, axes: Mapping[str, Axis], sizes: Mapping[str, int]) -> dict[int, Shape]:
    """The shape of each dynamic input."""
    shapes = {axis.tensor: list(graph.tensors[axis.tensor].shape or ()) for axis in axes.values()}
    for name, axis in axes.items():
        shapes[axis.tensor][axis.axis] = sizes[name]
    return {index: tuple(shape) for index, shape in shapes.items()}


def with_free_pictures(graph: AnyGraph) -> AnyGraph:
    """With -1 for the height and the width of each input that has them."""
    layouts = {tensor.index: layout_of(graph, tensor) for tensor in graph.inputs}
    shapes = {
        index: tuple(-1 if letter in "HW" else size for letter, size in zip(layout, graph.tensors[index].shape or ()))
        for index, layout in layouts.items()
        if layout
    }
    return graph.assume(shapes)
