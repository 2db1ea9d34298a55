"""A graph and its parts. An index is an identity: names can repeat, and edits never renumber."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np

from engine.base.errors import UsageError, require
from engine.format.read import LazyTables, Table
from engine.format.schema import TYPE_NUMBERS
from engine.format.size_note import SizeNote
from engine.format.source import Blob, Source

if TYPE_CHECKING:
    from engine.inference.report import Report
    from engine.sizing.formulas import Sizes
    from engine.sizing.trace import Trace

Shape = tuple[int, ...]
Key = str | int  # a name, or an index where names repeat


class Tensor(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    shape: Shape | None  # None on a result or an input with no stored shape; -1 marks a dynamic size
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
        held = self._replace(shape=array.shape, dtype=array.dtype, data=Blob.of(array.tobytes()), compression="NONE")
        if self.quantisation and self.quantisation[0].get("numBits", 8) % 8:  # or they would be read as packed
            return held._replace(quantisation=tuple(row | {"numBits": 8 * array.itemsize} for row in self.quantisation))
        return held


class Node(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    kind: str
    attributes: Mapping[str, Any]  # stored fields only; enums by name, vectors as tuples, Vec2D as a tuple of rows
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    quant_type: str = "QUANT_NONE"
    unknown_fields: tuple[str, ...] = ()  # where it or its tensors store what the schema lacks, in words


class Subgraph(NamedTuple):
    name: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    nodes: tuple[int, ...]  # in an order in which they can run; those on or behind a cycle come last


def fits(shape: Shape, declared: Shape | None) -> bool:
    """Whether a shape is one that `declared` allows, where -1 stands for any size and None for any rank."""
    if declared is None:
        return True
    return len(shape) == len(declared) and all(wanted in (size, -1) for size, wanted in zip(shape, declared))


class Nodes(Collection[Node]):
    """A graph's nodes by index. A removed node leaves a gap, and `Subgraph.nodes` has the running order."""

    def __init__(self, nodes: Iterable[Node | None]) -> None:
        self._by_index = tuple(nodes)
        self._present = tuple(filter(None, self._by_index))

    def __getitem__(self, index: int) -> Node:
        if node := self._by_index[index]:
            return node
        raise IndexError(f"node {index} has been removed")

    def __iter__(self) -> Iterator[Node]:
        return iter(self._present)

    def __reversed__(self) -> Iterator[Node]:
        return reversed(self._present)

    def __len__(self) -> int:
        return len(self._present)

    def __contains__(self, node: object) -> bool:
        """Whether this very node is here, unchanged."""
        return isinstance(node, Node) and self.get(node.index) is node

    def get(self, index: int) -> Node | None:
        return self._by_index[index] if 0 <= index < len(self._by_index) else None

    @cached_property
    def indices(self) -> frozenset[int]:
        return frozenset(node.index for node in self._present)

    @property
    def next_index(self) -> int:
        return len(self._by_index)

    def by_index(self) -> list[Node | None]:
        return list(self._by_index)


class Wiring:
    """Look-ups that are made on first use, and shared by the edits of a graph that rewire nothing."""

    def __init__(self, nodes: Nodes, tensors: Sequence[Tensor]) -> None:
        self._nodes = nodes
        self._tensors = tensors

    @cached_property
    def producers(self) -> dict[int, int]:
        return {tensor: node.index for node in self._nodes for tensor in node.outputs}

    @cached_property
    def consumers(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for node in self._nodes:
            for tensor in node.inputs:
                found.setdefault(tensor, []).append(node.index)
        return found

    @cached_property
    def nodes_named(self) -> dict[str, list[int]]:
        return _by_name(self._nodes)

    @cached_property
    def tensors_named(self) -> dict[str, list[int]]:
        return _by_name(self._tensors)


Part = TypeVar("Part", Node, Tensor)
AnyGraph = TypeVar("AnyGraph", bound="Graph")


class Reports:
    """The checks of one graph, kept on it so that they are made once and freed with it."""

    own: "Report | None" = None
    latest_run: "tuple[dict[int, Shape], Report] | None" = None  # its input shapes, and the report at those
    trace: "Trace | None" = None
    linked_trace: "Trace | None" = None
    sizes: "Sizes | None" = None


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A model as inference reads it. `Model` adds the edits, some of which need inference."""

    name: str
    nodes: Nodes
    tensors: tuple[Tensor, ...]  # by index; one that an edit has removed has no name
    subgraphs: tuple[Subgraph, ...]
    input_indices: tuple[int, ...]
    output_indices: tuple[int, ...]
    source: Source | None = None  # None if it was built in memory
    version: str = ""
    framework: str = ""  # that it was converted from, if the file says
    size_note: SizeNote | None = None  # of a file that was saved while it held an earlier input size
    edited_from: Self | None = None
    declared: Mapping[int, Shape | None] = field(init=False, default_factory=dict)  # of inputs whose sizes are assumed

    @cached_property
    def reports(self) -> Reports:
        return Reports()

    @property
    def original(self) -> Self:
        """The model as it was loaded or built, which has the stored attributes and shapes."""
        return self.edited_from or self

    @property
    def sizes_left(self) -> dict[int, Shape]:
        """Of inputs that are back at the file's shape: the other one at which parameters were edited meanwhile."""
        return {}

    @property
    def inputs(self) -> list[Tensor]:
        return [self.tensors[index] for index in self.input_indices]

    @property
    def outputs(self) -> list[Tensor]:
        return [self.tensors[index] for index in self.output_indices]

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring(self.nodes, self.tensors)

    def wired_as(self, other: "Graph") -> Self:
        """This graph, which has the same connections and names as the other, and so can share its look-ups."""
        vars(self)["wiring"] = other.wiring
        return self

    @cached_property
    def producers(self) -> dict[int, int]:
        """The node that writes each tensor."""
        return self.wiring.producers

    @cached_property
    def consumers(self) -> dict[int, list[int]]:
        """The nodes that read each tensor, once per use."""
        return self.wiring.consumers

    def sources(self, tensor: int) -> tuple[int, ...]:
        """The tensors that one is computed from: none for an input or a constant."""
        return self.nodes[self.producers[tensor]].inputs if tensor in self.producers else ()

    def stored(self, index: int) -> Tensor:
        """A tensor as the file has it. One that an edit has added has no other form than its present one."""
        tensors = self.original.tensors
        return tensors[index] if index < len(tensors) else self.tensors[index]

    def node(self, key: Key) -> Node:
        """By name or index."""
        if isinstance(key, int) and (node := self.nodes.get(key)):
            return node
        named = self.wiring.nodes_named.get(key, ()) if isinstance(key, str) else ()
        return _find("node", self.nodes, key, [self.nodes[index] for index in named])

    def tensor(self, key: Key) -> Tensor:
        """By name or index. `NODE:k` also names a node's k-th output, and `NODE` its first."""
        if not isinstance(key, str):
            if 0 <= key < len(self.tensors) and self.tensors[key].name:
                return self.tensors[key]
            return _find("tensor", self.tensors, key, [])
        named = self.wiring.tensors_named.get(key, ())
        if not named:
            nodes = self.wiring.nodes_named
            for node in map(
                self.nodes.__getitem__, sorted([*nodes.get(key, ()), *nodes.get(key.rpartition(":")[0], ())])
            ):
                for place, index in enumerate(node.outputs):
                    if key == f"{node.name}:{place}" or key == node.name:
                        self.node(node.name)  # refuses a name that repeats
                        return self.tensors[index]
        return _find("tensor", self.tensors, key, [self.tensors[index] for index in named])

    def input(self, key: Key) -> Tensor:
        """By name, or by the index of its tensor."""
        if isinstance(key, int) and key in self.input_indices:
            return self.tensors[key]
        return _find("input", self.inputs, key, [tensor for tensor in self.inputs if tensor.name == key])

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

    def assume(self, shapes: Mapping[int, Shape | None]) -> Self:
        """A graph to check or run at these input shapes, which are not edits and so are not saved."""
        changed = {index: shape for index, shape in shapes.items() if shape != self.tensors[index].shape}
        if not changed:
            return self
        tensors = list(self.tensors)
        for index, shape in changed.items():
            tensors[index] = tensors[index]._replace(shape=shape)
        graph = replace(self, tensors=tuple(tensors), edited_from=self.original).wired_as(self)
        declared = {index: self.tensors[index].shape for index in changed} | dict(self.declared)
        vars(graph)["declared"] = {index: shape for index, shape in declared.items() if shape != tensors[index].shape}
        return graph


def _by_name(parts: Iterable[Part]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for part in parts:
        found.setdefault(part.name, []).append(part.index)
    found.pop("", None)
    return found


def _find(what: str, parts: Iterable[Part], key: Key, named: Sequence[Part]) -> Part:
    """The one part whose name is `key`, which `named` lists, or else whose index it is."""
    found = named
    if not found and (not isinstance(key, str) or (key.isdecimal() and len(key) < 12)):
        found = [part for part in parts if part.index == int(key) and part.name]
    if len(found) > 1:
        indices = ", ".join(str(part.index) for part in found[:8])
        raise UsageError(f"{len(found)} {what}s are named {key!r}: give the index of one ({indices}).")
    if not found:
        from difflib import get_close_matches

        names = [part.name for part in islice(parts, 5000) if part.name]
        close = names if len(names) <= 4 else get_close_matches(str(key), names)
        raise UsageError(f"There is no {what} {key!r}." + (f" Did you mean {' or '.join(close)}?" if close else ""))
    return found[0]
