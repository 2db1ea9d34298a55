"""A graph that is being edited. It is copied once for a batch of edits, each of which then costs what it touches."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, NamedTuple

import numpy as np

from engine.base.errors import UsageError, some_of
from engine.ir.graph import AnyGraph, Node, Nodes, Subgraph, Tensor
from engine.ir.order import topological_order


class Ref(NamedTuple):
    """A node or tensor as an edit names it. The name finds it in another export, and the index where names repeat."""

    index: int  # type: ignore[assignment]
    name: str

    @classmethod
    def to(cls, part: Node | Tensor) -> "Ref":
        return cls(part.index, part.name)


class Draft(Generic[AnyGraph]):
    def __init__(self, base: AnyGraph) -> None:
        self.base = base
        self.nodes = base.nodes.by_index()
        self.tensors = list(base.tensors)
        self._subgraphs = list(base.subgraphs)
        self.inputs = base.input_indices
        self.outputs = base.output_indices
        self._rewired = False
        # What differs from the base's wiring
        self._consumers: dict[int, list[int]] = {}
        self._producers: dict[int, int] = {}
        self._added_nodes: dict[str, list[int]] = {}
        self._added_tensors: dict[str, list[int]] = {}

    # Looking up

    @property
    def subgraphs(self) -> Sequence[Subgraph]:
        """Their `nodes` are brought up to date by `graph`."""
        return self._subgraphs

    @cached_property
    def _listings(self) -> dict[int, list[int]]:
        """By tensor, the subgraphs that have or once had it as an input or output."""
        found: dict[int, list[int]] = {}
        for number, subgraph in enumerate(self._subgraphs):
            for tensor in {*subgraph.inputs, *subgraph.outputs}:
                found.setdefault(tensor, []).append(number)
        return found

    def _handing_on(self, tensor: int) -> list[int]:
        return [number for number in self._listings.get(tensor, ()) if tensor in self._subgraphs[number].outputs]

    def nodes_named(self, name: str) -> list[Node]:
        indices = (*self.base.wiring.nodes_named.get(name, ()), *self._added_nodes.get(name, ()))
        return [node for index in indices if (node := self.nodes[index])]

    def tensors_named(self, name: str) -> list[Tensor]:
        indices = (*self.base.wiring.tensors_named.get(name, ()), *self._added_tensors.get(name, ()))
        return [self.tensors[index] for index in indices if self.tensors[index].name]

    def node(self, ref: Ref) -> Node:
        node = self.nodes[ref.index] if 0 <= ref.index < len(self.nodes) else None
        if node and node.name == ref.name:
            return node
        found = self.nodes_named(ref.name)
        _require_one("node", ref, len(found))
        return found[0]

    def tensor(self, ref: Ref) -> Tensor:
        if 0 <= ref.index < len(self.tensors) and self.tensors[ref.index].name == ref.name != "":
            return self.tensors[ref.index]
        found = self.tensors_named(ref.name)
        _require_one("tensor", ref, len(found))
        return found[0]

    def _consumer_indices(self, tensor: int) -> list[int]:
        return self._consumers[tensor] if tensor in self._consumers else self.base.consumers.get(tensor, [])

    def consumers(self, tensor: int) -> list[Node]:
        """The nodes that read a tensor, once per use."""
        return [node for index in self._consumer_indices(tensor) if (node := self.nodes[index])]

    def use_count(self, tensor: int) -> int:
        handed_on = tensor in self.outputs or bool(self._handing_on(tensor))
        return len(self._consumer_indices(tensor)) + handed_on

    def producer(self, tensor: int) -> Node | None:
        index = self._producers.get(tensor, self.base.producers.get(tensor))
        return None if index is None else self.nodes[index]

    @cached_property
    def subgraph_of(self) -> dict[int, int]:
        """By node. A file can hold nodes that no subgraph lists."""
        return {index: number for number, subgraph in enumerate(self.base.subgraphs) for index in subgraph.nodes}

    def scope(self, tensor: int) -> int | None:
        """The subgraph in which a tensor has its value, or None for a constant, which has it in all."""
        if producer := self.producer(tensor):
            return self.subgraph_of.get(producer.index)
        listings = self._listings.get(tensor, ())
        return min((number for number in listings if tensor in self._subgraphs[number].inputs), default=None)

    # Changing

    def add_tensor(self, tensor: Tensor) -> Tensor:
        """It gets a new index, and a name that no other tensor has."""
        name, number = tensor.name, 1
        while self.tensors_named(name):
            number += 1
            name = f"{tensor.name}_{number}"
        self.tensors.append(tensor._replace(index=len(self.tensors), name=name))
        self._added_tensors.setdefault(name, []).append(len(self.tensors) - 1)
        return self.tensors[-1]

    def add_constant(self, name: str, array: np.ndarray) -> int:
        return self.add_tensor(Tensor(-1, name, (), array.dtype).holding(array)).index

    def add_node(self, node: Node, subgraph: int) -> Node:
        """It gets a new index."""
        node = node._replace(index=len(self.nodes))
        self.nodes.append(None)
        self.subgraph_of[node.index] = subgraph
        self._added_nodes.setdefault(node.name, []).append(node.index)
        self._producers |= dict.fromkeys(node.outputs, node.index)
        self.put(node)
        return node

    def put(self, node: Node) -> None:
        """Take a node in place of the one with its index."""
        old = self.nodes[node.index]
        if old is None or old.inputs != node.inputs:
            self._relink(node.index, old.inputs if old else (), node.inputs)
        self.nodes[node.index] = node

    def put_input(self, node: Node, position: int, tensor: int) -> None:
        self.put(node._replace(inputs=(*node.inputs[:position], tensor, *node.inputs[position + 1 :])))

    def _relink(self, node: int, old: Sequence[int], new: Sequence[int]) -> None:
        self._rewired = True
        if len(old) == len(new):  # a node may have thousands of inputs, of which one changes
            changed = [pair for pair in zip(old, new) if pair[0] != pair[1]]
            old, new = [pair[0] for pair in changed], [pair[1] for pair in changed]
        for tensor in {*old, *new}:
            if tensor not in self._consumers:
                self._consumers[tensor] = list(self._consumer_indices(tensor))
        for tensor in old:
            self._consumers[tensor].remove(node)
        for tensor in new:
            self._consumers[tensor].append(node)

    def redirect(self, old: int, new: int, readers: Iterable[Node]) -> None:
        """These readers of a tensor, and whatever hands it on as an output, get another in its place."""

        def swapped(indices: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(new if index == old else index for index in indices)

        for reader in readers:
            self.put(reader._replace(inputs=swapped(reader.inputs)))
        self.outputs = swapped(self.outputs)
        for number in self._handing_on(old):
            self.put_ends(number, outputs=swapped(self._subgraphs[number].outputs))

    def put_ends(self, number: int, **ends: Any) -> None:
        """Give a subgraph other `inputs` or `outputs`."""
        subgraph = self._subgraphs[number] = self._subgraphs[number]._replace(**ends)
        for tensor in (*subgraph.inputs, *subgraph.outputs):
            if number not in (listings := self._listings.setdefault(tensor, [])):
                listings.append(number)

    def make_one_graph(self) -> None:
        """All nodes that are left become the main graph, between the model's inputs and outputs."""
        self._rewired = True
        self._subgraphs = [Subgraph(self._subgraphs[0].name, self.inputs, self.outputs, ())]
        self.subgraph_of.update((node.index, 0) for node in self.nodes if node)
        vars(self).pop("_listings", None)

    def detach(self, node: Node) -> None:
        """Take a node out, and leave its outputs."""
        self._relink(node.index, node.inputs, ())
        self.nodes[node.index] = None

    def discard(self, tensor: int) -> None:
        """Its index stays taken, and it has no name to be found by."""
        self._rewired = True
        self.tensors[tensor] = Tensor(tensor, "", None, self.tensors[tensor].dtype)

    def delete(self, node: Node) -> None:
        self.detach(node)
        for tensor in node.outputs:
            self.discard(tensor)

    def prune(self, tensors: Iterable[int]) -> None:
        """Delete the nodes that only served to compute these tensors, if nothing uses them any more."""
        stack = list(tensors)
        while stack:
            producer = self.producer(stack.pop())
            if producer and not any(map(self.use_count, producer.outputs)):
                self.delete(producer)
                stack += producer.inputs

    # The result

    def graph(self, **fields: Any) -> AnyGraph:
        graph = replace(
            self.base,
            nodes=Nodes(self.nodes),
            tensors=tuple(self.tensors),
            subgraphs=tuple(self._ordered() if self._rewired else self.subgraphs),
            input_indices=self.inputs,
            output_indices=self.outputs,
            edited_from=self.base.original,
            **fields,
        )
        return graph if self._rewired else graph.wired_as(self.base)

    def _ordered(self) -> Iterable[Subgraph]:
        """New nodes run as soon as they can. So the order depends on the graph alone, not on how it was reached."""
        original = self.base.original
        added = range(original.nodes.next_index, len(self.nodes))
        members: list[list[Node]] = [[] for _ in self.subgraphs]
        for index in (*added, *(index for subgraph in original.subgraphs for index in subgraph.nodes)):
            if node := self.nodes[index]:
                members[self.subgraph_of[index]].append(node)
        for subgraph, nodes in zip(self.subgraphs, members):
            order, on_cycle = topological_order(nodes)
            if on_cycle and not topological_order(list(self.base.nodes))[1]:
                names = [node.name for index in on_cycle if (node := self.nodes[index])]
                raise UsageError(f"That would make a cycle, in which {some_of(names, 1)} would wait for ever.")
            yield subgraph._replace(nodes=(*order, *on_cycle))


def _require_one(what: str, ref: Ref, count: int) -> None:
    if count != 1:
        raise UsageError(f"{count} {what}s are named {ref.name!r}." if count else f"There is no {what} {ref.name!r}.")
