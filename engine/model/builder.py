"""Assembles new models."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from engine.base.errors import UsageError
from engine.format.schema import OPERATOR_NUMBERS, schema_fields
from engine.ir.graph import Node, Subgraph, Tensor
from engine.model.model import Model
from engine.model.parameters import Parameter, as_attribute
from engine.ops import OPERATORS


class Builder:
    """Tensors are passed around as their indices; an array in their place becomes a constant.

    net = Builder("tiny")
    x = net.input("x", (2, 6))
    model = net.model(net.add("Reshape", "fold", x, shape=(3, 4)))
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.tensors: list[Tensor] = []
        self.nodes: list[Node] = []
        self._inputs: list[list[int]] = [[]]  # per subgraph
        self._members: list[list[int]] = [[]]
        self._names, self._current = [name], 0

    def _tensor(self, name: str, shape: Sequence[int] | None, dtype: Any, layout: str = "NHWC") -> int:
        self.tensors.append(
            Tensor(len(self.tensors), name, None if shape is None else tuple(shape), np.dtype(dtype), layout)
        )
        return len(self.tensors) - 1

    def input(self, name: str, shape: Sequence[int], dtype: Any = "float32", layout: str = "NHWC") -> int:
        self._inputs[self._current].append(self._tensor(name, shape, dtype, layout))
        return self._inputs[self._current][-1]

    def constant(self, name: str, values: Any) -> int:
        """Python's numbers become int32 and float32, as the converter has them; arrays keep their dtype."""
        array = np.asarray(values)
        if not isinstance(values, np.ndarray | np.generic):
            array = array.astype(
                "int32" if not array.size else {"i": "int32", "f": "float32"}.get(array.dtype.kind, array.dtype)
            )
        index = self._tensor(name, array.shape, array.dtype)
        self.tensors[index] = self.tensors[index].holding(array)
        return index

    def quantise(self, tensor: int, scales: Sequence[float], zero_points: Sequence[int], dtype: Any = "int8") -> int:
        rows = tuple({"scale": float(scale), "zeroPoint": int(zero)} for scale, zero in zip(scales, zero_points))
        self.tensors[tensor] = self.tensors[tensor]._replace(quantisation=rows, dtype=np.dtype(dtype))
        return tensor

    def add(self, kind: str, name: str, /, *inputs: Any, **parameters: Any) -> int:
        """Add a node, and give its output. Parameters go to its attributes, or else to constant inputs."""
        return self.add_many(kind, name, 1, *inputs, **parameters)[0]

    def add_many(self, kind: str, name: str, count: int, /, *inputs: Any, **parameters: Any) -> list[int]:
        """Add a node with `count` outputs."""
        if kind not in OPERATOR_NUMBERS:
            raise UsageError(f"There is no operator {kind!r}.")
        quant_type = parameters.pop("quant_type", "QUANT_NONE")
        attributes, operands = _sorted_out(kind, len(inputs), parameters)
        given = list(inputs)
        for position, value in sorted(operands.items()):
            given.insert(position, self.constant(f"{name}.{value[0]}", value[1]))
        roles = OPERATORS[kind].input_names(len(given)) if kind in OPERATORS else range(len(given))
        indices = [x if type(x) is int else self.constant(f"{name}.{role}", x) for x, role in zip(given, roles)]
        outputs = [self._tensor(f"{name}:{place}", None, "float32") for place in range(count)]
        self._members[self._current].append(len(self.nodes))
        self.nodes.append(Node(len(self.nodes), name, kind, attributes, tuple(indices), tuple(outputs), quant_type))
        return outputs

    def subgraph(self, name: str) -> int:
        """Reserve a subgraph's number, so that it can be called before it is filled."""
        self._names.append(name)
        self._inputs.append([])
        self._members.append([])
        return len(self._names) - 1

    @contextmanager
    def inside(self, subgraph: int) -> Iterator[None]:
        """Add inputs and nodes to that subgraph. Its outputs are those of its last node."""
        outer, self._current = self._current, subgraph
        yield
        self._current = outer

    def model(self, *outputs: int) -> Model:
        subgraphs = [
            Subgraph(name, tuple(inputs), self.nodes[members[-1]].outputs if members else (), tuple(members))
            for name, inputs, members in zip(self._names, self._inputs, self._members)
        ]
        if len(subgraphs) == 1:
            subgraphs[0] = subgraphs[0]._replace(outputs=outputs)
        return Model(self.name, tuple(self.nodes), tuple(self.tensors), tuple(subgraphs), subgraphs[0].inputs, outputs)


def _sorted_out(kind: str, data_count: int, parameters: Mapping[str, Any]) -> tuple[dict[str, Any], dict[int, Any]]:
    """The attributes, and by position the name and value of each parameter that has to be an input."""
    definition = OPERATORS.get(kind)
    attribute_slots = schema_fields(kind) | (definition.attribute_slots if definition else {})
    attributes, operands = {}, {}
    count = data_count + sum(attribute_slots.get(name) is None for name in parameters)
    for name, value in parameters.items():
        if slot := attribute_slots.get(name):
            attributes[slot.name] = as_attribute(Parameter(name, "attribute", None, slot.type), value)
        elif (
            definition
            and name in definition.fields
            and (position := definition.fields[name].position(count)) is not None
        ):
            operands[position] = name, value
        else:
            raise UsageError(f"{kind} has no parameter {name!r} when it has {count} input(s).")
    return {name: value for name, value in attributes.items() if value is not None}, operands
