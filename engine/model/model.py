"""An immutable model, and the edits that lead from one to the next."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.ir.graph import Graph, Key, Node, Shape, Tensor
from engine.model.parameters import (
    DTYPE_SUFFIX,
    Parameter,
    as_attribute,
    as_constant,
    as_dtype,
    as_numbers,
    parameters_of,
    repeating_attribute,
)

_serials = itertools.count()


class Edit(NamedTuple):
    """One value that differs from the file's."""

    on: Literal["node", "input"]
    target: int  # the index of the node, or of the input's tensor
    name: str
    field: str
    before: Any
    after: Any


@dataclass(frozen=True, eq=False, repr=False)
class Model(Graph):
    """Edits share every Node and Tensor that they do not touch, so `is` tells what has changed."""

    edits: tuple[Edit, ...] = ()

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.nodes)} nodes, {len(self.edits)} edits>"

    @cached_property
    def serial(self) -> int:
        """A number that no other model of this process has."""
        return next(_serials)

    def knobs(self, node: Key) -> dict[str, Parameter]:
        return parameters_of(self.node(node), self.tensors)

    def resize(self, shapes: Sequence[Iterable[int]] | Mapping[Any, Iterable[int]]) -> "Model":
        """A model with other input shapes."""
        model = self
        for index, shape in self.by_input(shapes, "shape(s)").items():
            sized = model.assume({index: _as_shape(self.tensors[index].name, shape)})
            if sized is not model:
                tensor, stored = sized.tensors[index], self.original.tensors[index].shape
                model = sized._recording(Edit("input", index, tensor.name, "shape", stored, tensor.shape))
        return model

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
        parameter = available.get(field.removesuffix(DTYPE_SUFFIX) if retyping else field)
        if parameter is None or (retyping and parameter.home != "constant"):
            raise UsageError(f"{node.name} has no parameter {field!r}. It has: {', '.join(available) or 'none'}.")
        if parameter.home == "computed":
            raise UsageError(f"{node.name} gets its {field} from other nodes or from an input: edit those instead.")
        if parameter.position is None:
            attributes = {**node.attributes, field: as_attribute(parameter, value)}
            model = self._replacing(node._replace(attributes={k: v for k, v in attributes.items() if v is not None}))
        else:
            old = self.tensors[node.inputs[parameter.position]] if parameter.home == "constant" else None
            if retyping and old:
                value, old = parameter.value, old._replace(dtype=as_dtype(field, value))
            model = self._holding(node, parameter.position, parameter.name, as_constant(parameter, value, old))
            if not retyping and (twin := repeating_attribute(node, parameter)):
                attributes = {**node.attributes, twin.name: as_attribute(twin, value)}
                model = model._replacing(model.nodes[node.index]._replace(attributes=attributes))
        edited = model.knobs(node.index).get(parameter.name)
        if edited is None or edited.home == "computed":
            raise UsageError(f"{field} is given too many values to be a parameter.")
        before, after = (parameter.type, edited.type) if retyping else (parameter.value, edited.value)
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
