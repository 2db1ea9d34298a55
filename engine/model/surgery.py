"""Edits that add, replace, remove and reconnect nodes."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import UsageError, counted
from engine.format.schema import schema_fields
from engine.inference.infer import check
from engine.ir.graph import Graph, Node, Nodes, Shape, Subgraph, Tensor
from engine.ir.quantisation import has_quant_params
from engine.model.draft import Draft, Ref
from engine.model.edits import Edit
from engine.model.operands import arranged, require_operator
from engine.model.parameters import Parameter, as_attribute, as_numbers, parameters_of
from engine.ops import OPERATORS, traits

MOST_OUTPUTS = 4096


class Constant(NamedTuple):
    """An array as a plain value."""

    dtype: str
    shape: Shape
    content: bytes

    @classmethod
    def of(cls, array: np.ndarray) -> "Constant":
        return cls(array.dtype.name, array.shape, array.tobytes())

    @property
    def array(self) -> np.ndarray:
        return np.frombuffer(self.content, self.dtype).reshape(self.shape)


Operand = Ref | Constant
Parameters = tuple[tuple[str, Any], ...]  # by name; a value is a number, a flag, a word, nested tuples or a Constant


@dataclass(frozen=True)
class Insert(Edit):
    """A new node. On an edge, which `after` or `before` names, the edge's tensor is its first input."""

    on = "node"
    kind: str
    inputs: tuple[Operand, ...] = ()
    parameters: Parameters = ()
    after: Ref | None = None  # a tensor, all of whose readers then read the new node
    before: tuple[Ref, int] | None = None  # one node, and the position of its input
    output_count: int = 1

    def apply(self, draft: Draft[Any]) -> "Insert":
        if not self.name.strip() or draft.nodes_named(self.name):
            raise UsageError(f"A new node needs a name of its own, and {self.name!r} is none.")
        if not 0 < self.output_count <= MOST_OUTPUTS:
            raise UsageError(f"A node has 1 to {MOST_OUTPUTS:,} outputs, not {self.output_count}.")
        edge, readers = self._edge(draft)
        parameters = dict(self.parameters)
        quantisation = _given_quantisation(parameters)
        attributes, inputs = _node_parts(draft, self.name, self.kind, [*edge, *self.inputs], parameters)
        subgraph = self._home(draft, inputs, readers)
        _require_visible(draft, self.name, set(inputs).difference(readers[0].inputs if self.before else ()), subgraph)

        # In an int8 graph, the result keeps its input's scale unless it is given another.
        like = next((draft.tensors[index] for index in inputs if draft.scope(index) is not None), None)
        quantised = like is not None and has_quant_params(like, like.dtype)
        result = Tensor(-1, "", None, np.dtype("float32"))
        if like and quantised:
            result = result._replace(dtype=like.dtype, quantisation=quantisation or like.quantisation)
        elif quantisation:
            result = result._replace(dtype=np.dtype("int8"), quantisation=quantisation)
        names = (f"{self.name}:{place}" for place in range(self.output_count))
        outputs = tuple(draft.add_tensor(result._replace(name=name)).index for name in names)
        quant_type = "QUANT_ALL" if result.quantisation else "QUANT_NONE"
        node = draft.add_node(Node(-1, self.name, self.kind, attributes, inputs, outputs, quant_type), subgraph)

        if self.before:
            draft.put_input(readers[0], self.before[1], outputs[0])
        elif self.after:
            draft.redirect(draft.tensor(self.after).index, outputs[0], readers)
        if result.quantisation:
            _settle_quantisation(draft, node)
        return replace(self, target=node.index)

    def _home(self, draft: Draft[Any], inputs: Sequence[int], readers: Sequence[Node]) -> int:
        """The new node's subgraph. Before a node it is that node's, even if the edge comes from the main graph."""
        scopes = [] if self.before else [scope for scope in map(draft.scope, inputs) if scope is not None]
        homes = {draft.subgraph_of.get(node.index, 0) for node in readers}
        return scopes[0] if scopes else homes.pop() if len(homes) == 1 else 0

    def _edge(self, draft: Draft[Any]) -> tuple[list[Ref], list[Node]]:
        """The tensor on the edge, if there is one, and the nodes that are to read the new node instead."""
        if self.after and self.before:
            raise UsageError("A node goes either after a tensor or before a node, not both.")
        if self.after:
            return [self.after], draft.consumers(draft.tensor(self.after).index)
        if self.before:
            reader, position = draft.node(self.before[0]), self.before[1]
            _require_position(reader, position, len(reader.inputs))
            return [Ref.to(draft.tensors[reader.inputs[position]])], [reader]
        return [], []


@dataclass(frozen=True)
class Replace(Edit):
    """Another operator that writes the same outputs.

    Without `inputs`, it keeps as many data inputs as it takes, and the parameters that both operators have.
    """

    on = "node"
    kind: str
    inputs: tuple[Operand, ...] | None = None
    parameters: Parameters = ()

    def apply(self, draft: Draft[Any]) -> "Replace":
        old, parameters = draft.node(self.ref), dict(self.parameters)
        require_operator(self.kind)
        if quantisation := _given_quantisation(parameters):
            result = draft.tensors[old.outputs[0]] if old.outputs else None
            if result is None or not has_quant_params(result, result.dtype):
                raise UsageError(f"{old.name} has no quantised output to give a scale to.")
            draft.tensors[result.index] = result._replace(quantisation=quantisation)
        operands = self.inputs
        if operands is None:
            kept, carried = _carried_over(draft, old, self.kind, parameters)
            operands = tuple(Ref.to(draft.tensors[index]) for index in kept)
            parameters = carried | parameters
        attributes, inputs = _node_parts(draft, old.name, self.kind, operands, parameters)
        _require_visible(draft, old.name, set(inputs) - set(old.inputs), draft.subgraph_of.get(old.index, 0))
        draft.put(old._replace(kind=self.kind, attributes=attributes, inputs=inputs))
        draft.prune(_parameter_inputs(old).values())
        return replace(self, target=old.index)


@dataclass(frozen=True)
class Remove(Edit):
    """Its readers then read its first input."""

    on = "node"

    def apply(self, draft: Draft[Any]) -> "Remove":
        node = draft.node(self.ref)
        for place, output in enumerate(node.outputs):
            if not draft.use_count(output):
                continue
            tensor = draft.tensors[output]
            if place or not node.inputs or node.inputs[0] == output or traits(node).calls:
                raise UsageError(f"{node.name} has no input to stand for {tensor.name}, which is still in use.")
            draft.redirect(output, node.inputs[0], draft.consumers(output))
        draft.delete(draft.node(Ref.to(node)))  # on a cycle, it may itself have been redirected
        draft.prune(_parameter_inputs(node).values())
        return replace(self, target=node.index)


@dataclass(frozen=True)
class Connect(Edit):
    """One input of a node reads another tensor. The position after the last adds an input."""

    on = "node"
    position: int
    source: Operand

    def apply(self, draft: Draft[Any]) -> "Connect | None":
        node = draft.node(self.ref)
        _require_position(node, self.position, len(node.inputs) + 1)
        count, definition = max(len(node.inputs), self.position + 1), OPERATORS.get(node.kind)
        role = definition.input_names(count)[self.position] if definition else self.position
        tensor = _tensor_of(draft, f"{node.name}.{role}", self.source)
        if node.inputs[self.position : self.position + 1] == (tensor,):
            return None
        _require_visible(draft, node.name, [tensor], draft.subgraph_of.get(node.index, 0))
        draft.put_input(node, self.position, tensor)
        return replace(self, target=node.index)


def _tensor_of(draft: Draft[Any], name: str, operand: Operand | np.ndarray) -> int:
    if isinstance(operand, Ref):
        return draft.tensor(operand).index
    return draft.add_constant(name, operand.array if isinstance(operand, Constant) else operand)


def _node_parts(
    draft: Draft[Any], name: str, kind: str, operands: Sequence[Operand], parameters: Mapping[str, Any]
) -> tuple[dict[str, Any], tuple[int, ...]]:
    """A node's attributes and inputs."""
    values = {key: value.array if isinstance(value, Constant) else value for key, value in parameters.items()}
    attributes, inputs = arranged(kind, operands, values)
    return attributes, tuple(_tensor_of(draft, f"{name}.{role}", operand) for role, operand in inputs)


def _given_quantisation(parameters: dict[str, Any]) -> tuple[dict[str, Any], ...]:
    """Takes `output_scale` and `output_zero_point` out of the parameters, since they belong to the output tensor."""
    if "output_scale" not in parameters:
        return ()
    scale = as_numbers("output_scale", parameters.pop("output_scale"), np.dtype("float64"))
    zero_point = as_numbers("output_zero_point", parameters.pop("output_zero_point", 0), np.dtype("int32"))
    if scale.size != 1 or zero_point.size != 1:
        raise UsageError("output_scale and output_zero_point are one number each.")
    return ({"scale": scale.item(), "zeroPoint": zero_point.item()},)


def _settle_quantisation(draft: Draft[Any], node: Node) -> None:
    """A result keeps its scale only if it turns out to be quantised, which that of a Shape or a Cast is not."""
    alone = _alone(draft, node)
    specs = check(alone).specs
    for index, place in zip(node.outputs, alone.output_indices):
        tensor, spec = draft.tensors[index], specs[place]
        if spec and spec.trust == "inferred":
            quantisation = tensor.quantisation if has_quant_params(tensor, spec.dtype) else ()
            draft.tensors[index] = tensor._replace(dtype=spec.dtype, quantisation=quantisation)


def _alone(draft: Draft[Any], node: Node) -> Graph:
    """A graph of one node, whose computed inputs have their types and no shapes."""
    places = {index: place for place, index in enumerate(dict.fromkeys(node.inputs + node.outputs))}
    tensors = [draft.tensors[index]._replace(index=place) for index, place in places.items()]
    tensors = [tensor if tensor.data else tensor._replace(shape=None) for tensor in tensors]
    reads, writes = (tuple(places[index] for index in side) for side in (node.inputs, node.outputs))
    fed = tuple(place for place in dict.fromkeys(reads) if tensors[place].data is None)
    nodes = Nodes([node._replace(index=0, inputs=reads, outputs=writes)])
    return Graph(node.name, nodes, tuple(tensors), (Subgraph(node.name, fed, writes, (0,)),), fed, writes)


def _parameter_inputs(node: Node) -> dict[int, int]:
    """The tensors that hold a node's parameters, by position."""
    definition = OPERATORS.get(node.kind)
    positions = definition.operand_positions(len(node.inputs)).values() if definition else ()
    return {position: node.inputs[position] for position in positions}


def _carried_over(
    draft: Draft[Any], old: Node, kind: str, given: Mapping[str, Any]
) -> tuple[list[int], dict[str, Any]]:
    """The data inputs and the parameters that another operator takes over from a node."""
    definition, held = OPERATORS.get(kind), _parameter_inputs(old)
    inputs = [index for position, index in enumerate(old.inputs) if position not in held]
    if definition and not definition.signature.repeats:
        inputs = inputs[: len(definition.signature.names)]
    carried, fields = {}, schema_fields(kind)
    for name, parameter in parameters_of(old, draft.tensors).items():
        if name in old.attributes and name in fields and parameter.home == "attribute":
            with suppress(UsageError):  # the name means something else there
                carried[name] = as_attribute(Parameter(name, "attribute", None, fields[name].type), parameter.value)
        elif definition and parameter.position in held and name in definition.parameters and name not in given:
            if parameter.home == "computed":
                raise UsageError(f"{old.name} computes its {name}: give {kind} a value for it, or all its inputs.")
            carried[name] = np.array(parameter.value, parameter.type)
    return inputs, carried


def _require_position(node: Node, position: int, count: int) -> None:
    if not 0 <= position < count:
        raise UsageError(f"{node.name} has {counted(len(node.inputs), 'input')}, from 0 on, and none at {position}.")


def _require_visible(draft: Draft[Any], reader: str, tensors: Iterable[int], subgraph: int) -> None:
    for index in tensors:
        if (scope := draft.scope(index)) not in (None, subgraph):
            tensor, there, here = draft.tensors[index], draft.subgraphs[scope], draft.subgraphs[subgraph]
            raise UsageError(f"{reader} is in {here.name}, and cannot read {tensor.name} of the subgraph {there.name}.")
