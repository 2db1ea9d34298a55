"""The parts of a model, as the file has them. Indices are their only identity, since names can repeat."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from engine.base.errors import UsageError, require
from engine.format.read import LazyTables, Table
from engine.format.schema import TYPE_NUMBERS
from engine.format.source import Blob, Source

Shape = tuple[int, ...]
Key = str | int  # a name, or an index where names repeat


class Tensor(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    shape: Shape | None  # None on a result whose shape the file does not store; -1 marks a dynamic size
    dtype: np.dtype  # object for anything that is not an array of numbers
    format: str = "NHWC"
    data: Blob | None = None  # set on constants only
    quantisation: LazyTables | tuple[Table, ...] = ()  # QuantParam tables; a field at its default is absent
    compression: str = "NONE"  # a WeightQuantCompressType, or HUFFMAN
    clusters: tuple[float, ...] = ()  # the values of clustered weights
    channel_axis: int | None = None  # where the file's version, and not the operator, settles it
    foreign_type: int | None = None  # the file's number for a type that is neither numbers nor a list

    def holding(self, array: np.ndarray) -> "Tensor":
        """This tensor as a constant with these values."""
        assert array.dtype in TYPE_NUMBERS
        return self._replace(shape=array.shape, dtype=array.dtype, data=Blob.of(array.tobytes()), compression="NONE")


class Node(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    kind: str
    attributes: Mapping[str, Any]  # stored fields only; enums by name, vectors as tuples, Vec2D as a tuple of rows
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    quant_type: str = "QUANT_NONE"


class Subgraph(NamedTuple):
    name: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    nodes: tuple[int, ...]  # in an order in which they can run; those on or behind a cycle come last
    listed: tuple[int, ...] | None = None  # the tensors that the file lists for it


def fits(shape: Shape, declared: Shape) -> bool:
    """Whether a shape is one that `declared` allows, where -1 stands for any size."""
    return len(shape) == len(declared) and all(wanted in (size, -1) for size, wanted in zip(shape, declared))


Part = TypeVar("Part", Node, Tensor)


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A model as inference reads it. `Model` adds the edits, some of which need inference."""

    name: str
    nodes: tuple[Node, ...]
    tensors: tuple[Tensor, ...]
    subgraphs: tuple[Subgraph, ...]
    input_indices: tuple[int, ...]
    output_indices: tuple[int, ...]
    source: Source | None = None  # None if it was built in memory
    version: str = ""
    edited_from: Self | None = None

    @property
    def original(self) -> Self:
        """The model as it was loaded or built, which has the stored attributes and shapes."""
        return self.edited_from or self

    @property
    def inputs(self) -> list[Tensor]:
        return [self.tensors[index] for index in self.input_indices]

    @property
    def outputs(self) -> list[Tensor]:
        return [self.tensors[index] for index in self.output_indices]

    @cached_property
    def producers(self) -> dict[int, int]:
        """The node that writes each tensor, which no edit changes."""
        if self.edited_from:
            return self.edited_from.producers
        return {tensor: node.index for node in self.nodes for tensor in node.outputs}

    @cached_property
    def consumers(self) -> dict[int, list[int]]:
        """The nodes that read each tensor, once per use."""
        if self.edited_from and all(new.inputs == old.inputs for new, old in zip(self.nodes, self.edited_from.nodes)):
            return self.edited_from.consumers
        found: dict[int, list[int]] = {}
        for node in self.nodes:
            for tensor in node.inputs:
                found.setdefault(tensor, []).append(node.index)
        return found

    @cached_property
    def _node_places(self) -> dict[str, list[int]]:
        return self.edited_from._node_places if self.edited_from else _places(self.nodes)

    @cached_property
    def _tensor_places(self) -> dict[str, list[int]]:
        same_names = self.edited_from and len(self.edited_from.tensors) == len(self.tensors)
        return self.original._tensor_places if same_names else _places(self.tensors)

    def node(self, key: Key) -> Node:
        return _find("node", self.nodes, key, self._node_places.get(key, ()) if isinstance(key, str) else ())

    def tensor(self, key: Key) -> Tensor:
        """By name or index. `NODE:k` also names a node's k-th output, and `NODE` its first."""
        places = self._tensor_places.get(key, ()) if isinstance(key, str) else ()
        if isinstance(key, str) and not places:
            makers = [*self._node_places.get(key, ()), *self._node_places.get(key.rpartition(":")[0], ())]
            for node in (self.nodes[maker] for maker in sorted(makers)):
                for place, index in enumerate(node.outputs):
                    if key == f"{node.name}:{place}" or key == node.name:
                        self.node(node.name)  # refuses a name that repeats
                        return self.tensors[index]
        return _find("tensor", self.tensors, key, places)

    def input(self, key: Key) -> Tensor:
        """By name, or by the index of its tensor."""
        if isinstance(key, int) and key in self.input_indices:
            return self.tensors[key]
        return _find("input", self.inputs, key, [at for at, t in enumerate(self.inputs) if t.name == key])

    def by_input(self, given: Sequence[Any] | Mapping[Any, Any], what: str) -> dict[int, Any]:
        """Values given as a list in input order or a dict by name, keyed by the index of their tensor."""
        if isinstance(given, Mapping):
            return {self.input(key).index: value for key, value in given.items()}
        if len(given) != len(self.inputs):
            names = ", ".join(tensor.name for tensor in self.inputs)
            raise UsageError(f"The model has {len(self.inputs)} input(s) ({names}), but got {len(given)} {what}.")
        return dict(zip(self.input_indices, given))

    def callee(self, number: int, argument_count: int) -> Subgraph:
        """The subgraph that a Call enters."""
        template = "{node} calls subgraph {number}, but those that can be called are 1 to {last}"
        require(
            0 < number < len(self.subgraphs), "subgraph-index", template, number=number, last=len(self.subgraphs) - 1
        )
        subgraph = self.subgraphs[number]
        template = "{node} passes {given} value(s) to {name}, which takes {count}"
        facts = {"given": argument_count, "name": subgraph.name, "count": len(subgraph.inputs)}
        require(argument_count == len(subgraph.inputs), "argument-count", template, **facts)
        return subgraph

    def assume(self, shapes: Mapping[int, Shape]) -> Self:
        """A model to check or run at these input shapes, which are not edits and so are not saved."""
        tensors = list(self.tensors)
        for index, shape in shapes.items():
            if shape != tensors[index].shape:
                tensors[index] = tensors[index]._replace(shape=shape)
        unchanged = all(tensors[index] is self.tensors[index] for index in shapes)
        return self if unchanged else replace(self, tensors=tuple(tensors), edited_from=self.original)


def _places(parts: Sequence[Part]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for place, part in enumerate(parts):
        found.setdefault(part.name, []).append(place)
    return found


def _find(what: str, parts: Sequence[Part], key: Key, named: Sequence[int] = ()) -> Part:
    """`named` has the places of the parts whose name is `key`."""
    if not isinstance(key, str):
        if 0 <= key < len(parts) and parts[key].index == key:
            return parts[key]
        found = [part for part in parts if part.index == key]
    else:
        found = [parts[place] for place in named]
        if not found and key.isdecimal() and len(key) < 12:
            return _find(what, parts, int(key))
    if len(found) > 1:
        indices = ", ".join(str(part.index) for part in found[:8])
        raise UsageError(f"{len(found)} {what}s are named {key!r}: give the index of one ({indices}).")
    if not found:
        names = [part.name for part in parts[:5000]]
        close = names if len(names) <= 4 else get_close_matches(str(key), names)
        raise UsageError(f"There is no {what} {key!r}." + (f" Did you mean {' or '.join(close)}?" if close else ""))
    return found[0]
