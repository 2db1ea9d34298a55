"""A change of the inputs' shapes, as sizes at which to ask the findings."""

from collections.abc import Mapping
from typing import NamedTuple

from engine.ir.graph import Graph, Shape
from engine.sizing.baked.analysis import InputAxis, symbol_of
from engine.sizing.baked.findings import Point
from engine.sizing.baked.unknowns import multiples


def declared_shapes(graph: Graph, sized: Graph) -> dict[int, Shape]:
    """Of the inputs. One that has no stored shape is free on all the axes that it has in `sized`."""
    return {
        tensor.index: (-1,) * len(example.shape or ()) if tensor.shape is None else tensor.shape
        for tensor, example in zip(graph.inputs, sized.inputs)
    }


class Move(NamedTuple):
    axes: dict[InputAxis, int]  # the new size of each that moves; -1 for any
    old: Point
    points: list[Point]  # the new sizes, or samples of them

    @classmethod
    def of(cls, graph: Graph, shapes: Mapping[int, Shape], dynamic: Mapping[int, Shape] | None = None) -> "Move":
        """From the sizes of `graph`. Those that are -1 in `dynamic` are only an example, and were free already."""
        axes, old, freed = {}, {}, []
        for index, shape in shapes.items():
            before = graph.tensors[index].shape or ()
            declared = (dynamic or {}).get(index, before)
            for axis, size in enumerate(shape):
                if size != before[axis]:
                    axes[index, axis], old[symbol_of((index, axis))] = size, before[axis]
                    if size < 0 <= declared[axis]:
                        freed.append(symbol_of((index, axis)))
        new = {symbol_of(axis): old[symbol_of(axis)] if size < 0 else size for axis, size in axes.items()}
        return cls(axes, old, [new, *multiples(new, freed)] if freed else [new])

    @classmethod
    def to(cls, point: Point, like: "Move") -> "Move":
        """The axes of another move, at these sizes."""
        return cls({axis: point[symbol_of(axis)] for axis in like.axes}, like.old, [point])

    @property
    def uneven(self) -> Point:
        """With each free size one more than the old: readings that agree on its multiples may part between them."""
        is_freed = len(self.points) > 1
        return {name: size + (is_freed and size != self.points[1][name]) for name, size in self.points[0].items()}

    @property
    def fixed(self) -> dict[str, int]:
        return {symbol_of(axis): size for axis, size in self.axes.items() if size >= 0}
