"""Assembles new models."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from engine.base.errors import UsageError
from engine.ir.graph import Node, Nodes, Subgraph, Tensor
from engine.model.model import Model
from engine.model.operands import arranged, as_array


class TensorIndex(int):
    """What a Builder gives for a tensor, so that it cannot be mistaken for a number."""


class Builder:
    """Tensors are passed around as the indices that it gives. An array, a list or a float becomes a constant.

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
        index = TensorIndex(len(self.tensors))
        self.tensors.append(Tensor(index, name, None if shape is None else tuple(shape), np.dtype(dtype), layout))
        return index

    def input(self, name: str, shape: Sequence[int], dtype: Any = "float32", layout: str = "NHWC") -> int:
        self._inputs[self._current].append(self._tensor(name, shape, dtype, layout))
        return self._inputs[self._current][-1]

    def constant(self, name: str, values: Any) -> int:
        """Python's numbers become int32 and float32, as the converter has them; arrays keep their dtype."""
        array = as_array(name, values)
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
        if bare := [x for x in inputs if type(x) is int]:
            raise UsageError(
                f"{name} is given the bare integer {bare[0]}. For a constant, write {bare[0]}.0 or np.int32({bare[0]});"
                " for a tensor, pass what the Builder gave for it."
            )
        quant_type = parameters.pop("quant_type", "QUANT_NONE")
        attributes, given = arranged(kind, inputs, parameters)
        indices = [x if isinstance(x, TensorIndex) else self.constant(f"{name}.{role}", x) for role, x in given]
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
        return Model(self.name, Nodes(self.nodes), tuple(self.tensors), tuple(subgraphs), subgraphs[0].inputs, outputs)
