"""Edits as commands, and the two that change a value. Those that change the graph are in `surgery` and `cutting`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from engine.base.errors import UsageError
from engine.ir.graph import Node, Shape, Tensor
from engine.ir.weights import stored_values
from engine.model.draft import Draft, Ref
from engine.model.parameters import (
    DTYPE_SUFFIX,
    Parameter,
    as_attribute,
    as_constant,
    as_dtype,
    as_numbers,
    parameters_of,
    repeating_attribute,
    type_number,
)


@dataclass(frozen=True)
class Edit(ABC):
    """One change to a model, made of plain values. It names what it changes, so it can be repeated on a new export."""

    on: ClassVar[Literal["node", "input", "graph"]]
    target: int  # the index of the node or of the input's tensor; -1 for the graph
    name: str

    @property
    def ref(self) -> Ref:
        return Ref(self.target, self.name)

    @abstractmethod
    def apply(self, draft: Draft[Any]) -> "Edit | None":
        """Change the draft, and give the edit as it is to be recorded, or None if it changes nothing."""


@dataclass(frozen=True)
class Revert(Edit):
    """Takes an earlier edit out of the list, and so is never in one. `Model.apply` takes it before any others."""

    on = "graph"
    edit: Edit

    def apply(self, draft: Draft[Any]) -> None:
        raise UsageError("Edits are taken back before new ones are made.")


def taken_back(edits: Iterable[Edit]) -> list[Edit]:
    """What the Reverts at the head of a list take back."""
    undone = []
    for edit in edits:
        if not isinstance(edit, Revert):
            break
        undone.append(edit.edit)
    return undone


@dataclass(frozen=True)
class SetValue(Edit):
    """A later edit of the same value can take this one's place."""

    field: str
    before: Any  # filled in when the edit is applied
    after: Any

    @property
    def subject(self) -> tuple[str, int, str]:
        return self.on, self.target, self.field

    @abstractmethod
    def state(self, draft: Draft[Any]) -> object:
        """All that this edit can change, in a form that compares by content."""


class Resize(SetValue):
    """Its `field` is "shape"."""

    on = "input"

    def apply(self, draft: Draft[Any]) -> "Resize | None":
        tensor = draft.tensor(self.ref)
        if tensor.index not in draft.inputs:
            raise UsageError(f"{tensor.name} is not an input of the model.")
        shape = as_shape(tensor.name, self.after)
        if shape == tensor.shape:
            return None
        draft.tensors[tensor.index] = tensor._replace(shape=shape)
        return replace(self, target=tensor.index, before=tensor.shape, after=shape)

    def state(self, draft: Draft[Any]) -> object:
        return draft.tensor(self.ref).shape


class SetParameter(SetValue):
    """A `field` that ends in `_dtype` is the type of a constant input. A computed parameter becomes a constant."""

    on = "node"

    def apply(self, draft: Draft[Any]) -> "SetParameter | None":
        node, state = draft.node(self.ref), self.state(draft)
        available = parameters_of(node, draft.tensors)
        retyping = self.field not in available and self.field.endswith(DTYPE_SUFFIX)
        parameter = available.get(self.field.removesuffix(DTYPE_SUFFIX) if retyping else self.field)
        if parameter is None or (retyping and parameter.home != "constant"):
            raise UsageError(f"{node.name} has no parameter {self.field!r}. It has: {', '.join(available) or 'none'}.")
        value = type_number(self.field, self.after) if parameter.role == "type" and not retyping else self.after
        if retyping:
            before, after = _retype(draft, node, parameter, as_dtype(self.field, value))
        elif parameter.position is None:
            before, after = parameter.value, _set_attribute(draft, node, parameter, value)
        else:
            before, after = _set_constant(draft, node, parameter, value)
        return None if self.state(draft) == state else replace(self, target=node.index, before=before, after=after)

    def state(self, draft: Draft[Any]) -> object:
        node = draft.node(self.ref)
        values = [(p.name, p.home, p.type, p.value) for p in parameters_of(node, draft.tensors).values()]
        return repr(values), [draft.tensors[index].shape for index in node.inputs if draft.tensors[index].data]


def as_shape(name: str, shape: Any) -> Shape:
    sizes = as_numbers(f"The shape of {name}", shape, np.dtype("int32"))
    if sizes.ndim != 1 or (sizes < -1).any():
        raise UsageError(f"The shape of {name} must be a list of sizes, such as [1, 96, 96, 3], not {sizes.tolist()}.")
    return tuple(sizes.tolist())


def nested_tuples(value: Any) -> Any:
    """Lists, at any depth, as tuples."""
    return tuple(map(nested_tuples, value)) if isinstance(value, list | tuple) else value


def _set_attribute(draft: Draft[Any], node: Node, parameter: Parameter, value: Any) -> Any:
    value = as_attribute(parameter, value)
    attributes = {**node.attributes, parameter.name: value}
    draft.put(node._replace(attributes={name: kept for name, kept in attributes.items() if kept is not None}))
    return value


def _retype(draft: Draft[Any], node: Node, parameter: Parameter, dtype: np.dtype) -> tuple[str, str]:
    assert parameter.position is not None
    old = draft.tensors[node.inputs[parameter.position]]
    _store(draft, node, parameter, as_constant(parameter, parameter.value, old._replace(dtype=dtype)))
    return parameter.type, dtype.name


def _set_constant(draft: Draft[Any], node: Node, parameter: Parameter, value: Any) -> tuple[Any, Any]:
    """Gives the values before and after: flat, unless that would not tell their arrangement."""
    assert parameter.position is not None
    old = draft.tensors[node.inputs[parameter.position]] if parameter.home == "constant" else None
    array = as_constant(parameter, value, old)
    if twin := repeating_attribute(node, parameter):
        _set_attribute(draft, node, twin, array)
    edited = _store(draft, draft.node(Ref.to(node)), parameter, array)
    if as_constant(parameter, edited.value, old).shape == array.shape:
        return parameter.value, edited.value
    before = nested_tuples(stored_values(old).tolist()) if old and parameter.value != () else parameter.value
    return before, nested_tuples(array.tolist())


def _store(draft: Draft[Any], node: Node, parameter: Parameter, array: np.ndarray) -> Parameter:
    """Put an array in an input of the node: in a new tensor, unless that input is a constant of this node alone."""
    position = parameter.position
    assert position is not None
    replaced = node.inputs[position : position + 1]
    tensor = draft.tensors[replaced[0]] if parameter.home == "constant" else Tensor(-1, "", (), array.dtype)
    if parameter.home == "constant" and draft.use_count(tensor.index) == 1:
        draft.tensors[tensor.index] = tensor.holding(array)
    else:
        copy = draft.add_tensor(tensor.holding(array)._replace(name=f"{node.name}.{parameter.name}"))
        draft.put_input(node, position, copy.index)
        draft.prune(replaced)
    edited = parameters_of(draft.node(Ref.to(node)), draft.tensors).get(parameter.name)
    if edited is None or edited.home == "computed":
        raise UsageError(f"{parameter.name} is given too many values to be a parameter.")
    return edited
