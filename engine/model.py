"""An immutable model, and the edits that lead from one to the next."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from engine.errors import UsageError, require
from engine.format.source import Source
from engine.graph import Node, Shape, Subgraph, Tensor
from engine.knobs import DTYPE_SUFFIX, Knob, as_attribute, as_constant, as_dtype, as_numbers, knobs, repeating_attribute

Key = str | int  # a name, or an index where names repeat
Part = TypeVar("Part", Node, Tensor)


class Edit(NamedTuple):
    """One value that differs from the file's."""

    on: Literal["node", "input"]
    target: int  # the index of the node, or of the input's tensor
    name: str
    field: str
    before: Any
    after: Any


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Edits share every Node and Tensor that they do not touch, so `is` tells what has changed."""

    name: str
    nodes: tuple[Node, ...]
    tensors: tuple[Tensor, ...]
    subgraphs: tuple[Subgraph, ...]
    input_indices: tuple[int, ...]
    output_indices: tuple[int, ...]
    source: Source | None = None  # None if it was built in memory
    version: str = ""
    edits: tuple[Edit, ...] = ()
    edited_from: "Model | None" = None

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.nodes)} nodes, {len(self.edits)} edits>"

    @property
    def original(self) -> "Model":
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

    def knobs(self, node: Key) -> dict[str, Knob]:
        return knobs(self.node(node), self.tensors)

    def resize(self, shapes: Sequence[Iterable[int]] | Mapping[Any, Iterable[int]]) -> "Model":
        """A model with other input shapes."""
        model = self
        for index, shape in self.by_input(shapes, "shape(s)").items():
            sized = model.assume({index: shape})
            if sized is not model:
                tensor, stored = sized.tensors[index], self.original.tensors[index].shape
                model = sized._recording(Edit("input", index, tensor.name, "shape", stored, tensor.shape))
        return model

    def assume(self, shapes: Mapping[int, Iterable[int]]) -> "Model":
        """A model to check or run at these input shapes, which are not edits and so are not saved."""
        tensors = list(self.tensors)
        for index, shape in shapes.items():
            if (sizes := _as_shape(tensors[index].name, shape)) != tensors[index].shape:
                tensors[index] = tensors[index]._replace(shape=sizes)
        unchanged = all(tensors[index] is self.tensors[index] for index in shapes)
        return self if unchanged else replace(self, tensors=tuple(tensors), edited_from=self.original)

    def edit(self, node: Key, /, **values: Any) -> "Model":
        """A model with other parameters on one node. `NAME_dtype` changes the type of a constant input."""
        model, index = self, self.node(node).index
        for field, value in values.items():
            model = model._with(model.nodes[index], field, value)
        return model

    def apply(self, edits: Iterable[Edit]) -> "Model":
        """Repeat edits, which may come from another export of the model: names are tried before indices."""
        model = self
        for edit in edits:
            parts: Sequence[Node | Tensor] = model.nodes if edit.on == "node" else model.tensors
            key = edit.target if edit.target < len(parts) and parts[edit.target].name == edit.name else edit.name
            model = (
                model.edit(key, **{edit.field: edit.after}) if edit.on == "node" else model.resize({key: edit.after})
            )
        return model

    def _with(self, node: Node, field: str, value: Any) -> "Model":
        available = self.knobs(node.index)
        retyping = field not in available and field.endswith(DTYPE_SUFFIX)
        knob = available.get(field.removesuffix(DTYPE_SUFFIX) if retyping else field)
        if knob is None or (retyping and knob.home != "constant"):
            raise UsageError(f"{node.name} has no parameter {field!r}. It has: {', '.join(available) or 'none'}.")
        if knob.home == "computed":
            raise UsageError(f"{node.name} gets its {field} from other nodes or from an input: edit those instead.")
        if knob.position is None:
            attributes = {**node.attributes, field: as_attribute(knob, value)}
            model = self._replacing(node._replace(attributes={k: v for k, v in attributes.items() if v is not None}))
        else:
            old = self.tensors[node.inputs[knob.position]] if knob.home == "constant" else None
            if retyping and old:
                value, old = knob.value, old._replace(dtype=as_dtype(field, value))
            model = self._holding(node, knob.position, knob.name, as_constant(knob, value, old))
            if not retyping and (twin := repeating_attribute(node, knob)):
                attributes = {**node.attributes, twin.name: as_attribute(twin, value)}
                model = model._replacing(model.nodes[node.index]._replace(attributes=attributes))
        edited = model.knobs(node.index).get(knob.name)
        if edited is None or edited.home == "computed":
            raise UsageError(f"{field} is given too many values to be a parameter.")
        before, after = (knob.type, edited.type) if retyping else (knob.value, edited.value)
        return model._recording(Edit("node", node.index, node.name, field, before, after))

    def _replacing(self, node: Node, tensors: tuple[Tensor, ...] | None = None) -> "Model":
        nodes = (*self.nodes[: node.index], node, *self.nodes[node.index + 1 :])
        return replace(self, nodes=nodes, tensors=tensors or self.tensors, edited_from=self.original)

    def _holding(self, node: Node, position: int, name: str, array: np.ndarray) -> "Model":
        """Put `array` in an input of the node: in a copy, if anything else uses that constant."""
        index = node.inputs[position] if position < len(node.inputs) else None
        # Edits only ever take users away from the file's constants, and give each copy a single user.
        shared = index is None or len(self.original.consumers.get(index, ())) > 1 or index in self.output_indices
        tensor = Tensor(-1, "", (), array.dtype) if index is None else self.tensors[index]
        if shared:
            tensor = tensor._replace(index=len(self.tensors), name=f"{node.name}.{name}")
        tensors = (*self.tensors[: tensor.index], tensor.holding(array), *self.tensors[tensor.index + 1 :])
        inputs = (*node.inputs[:position], tensor.index, *node.inputs[position + 1 :])
        return self._replacing(node._replace(inputs=inputs), tensors)

    def _recording(self, edit: Edit) -> "Model":
        """Keep one entry per value, and none for a value that is back at the file's."""
        earlier = [old for old in self.edits if old[:4] == edit[:4]]
        edit = edit._replace(before=earlier[0].before) if earlier else edit
        others = tuple(old for old in self.edits if old not in earlier)
        return replace(self, edits=others if edit.before == edit.after else (*others, edit))


def _as_shape(name: str, shape: Iterable[int]) -> Shape:
    sizes = as_numbers(f"The shape of {name}", shape, np.dtype("int32"))
    if sizes.ndim != 1 or (sizes < -1).any():
        raise UsageError(f"The shape of {name} must be a list of sizes, such as [1, 96, 96, 3], not {sizes.tolist()}.")
    return tuple(sizes.tolist())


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
