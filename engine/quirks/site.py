"""What the condition of a quirk can see."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

from engine.ir.graph import Graph, Tensor
from engine.ir.spec import Spec
from engine.opdef.operator import Operator

Op = TypeVar("Op", bound=Operator, covariant=True)
Other = TypeVar("Other", bound=Operator)


class Site(Generic[Op]):
    """A node that is valid by its definition. A condition that reads anything unknown does not hold yet.

    It shows nothing of the graph: an edit elsewhere leaves the node's result, and so its warnings, as they were.
    """

    __slots__ = ("inputs", "op", "outputs", "tensors")

    def __init__(self, op: Op, inputs: Sequence[Spec], outputs: Sequence[Spec], tensors: Sequence[Tensor]) -> None:
        self.op = op  # populated; `op.inputs` has the data inputs as real numbers
        self.inputs = inputs  # all inputs, in their stored dtypes
        self.outputs = outputs
        self.tensors = tensors

    @property
    def x(self) -> Spec:
        return self.inputs[self.op.positions[0]]

    @property
    def y(self) -> Spec:
        return self.outputs[0]

    def stored(self, attribute: str, default: Any = 0) -> Any:
        """An attribute as it was before `populate` normalised it."""
        return self.op.node.attributes.get(attribute, default)


class Inferred(Protocol):
    """What inference found at a node."""

    @property
    def status(self) -> str: ...
    @property
    def op(self) -> Operator | None: ...
    @property
    def inputs(self) -> Sequence[Spec]: ...
    @property
    def outputs(self) -> Sequence[Spec]: ...


class GraphSite(Site[Op]):
    """A node in its graph, once all of that is inferred."""

    __slots__ = ("_nodes", "model")

    def __init__(self, op: Op, model: Graph, nodes: Mapping[int, Inferred]) -> None:
        found = nodes[op.node.index]
        super().__init__(op, found.inputs, found.outputs, model.tensors)
        self.model, self._nodes = model, nodes

    def at(self, index: int | None, operator: type[Other]) -> "GraphSite[Other] | None":
        """Another node, if it is valid and of this class."""
        found = None if index is None else self._nodes.get(index)
        if found is None or found.status not in ("fine", "deferred") or not isinstance(found.op, operator):
            return None
        return GraphSite(found.op, self.model, self._nodes)

    def maker(self, spec: Spec, operator: type[Other]) -> "GraphSite[Other] | None":
        return self.at(self.model.producers.get(spec.tensor), operator)

    def readers(self, spec: Spec) -> Sequence[int]:
        return self.model.consumers.get(spec.tensor, ())

    def only_reader(self, spec: Spec, operator: type[Other]) -> "GraphSite[Other] | None":
        readers = set(self.readers(spec))
        return self.at(readers.pop(), operator) if len(readers) == 1 else None

    def runs_before(self, other: int) -> bool:
        """Whether this node comes before another in running order."""
        return next(index for index in self._nodes if index in (other, self.op.node.index)) != other

    def is_input(self, spec: Spec) -> bool:
        return spec.tensor in self.model.input_indices

    def is_output(self, spec: Spec) -> bool:
        return spec.tensor in self.model.output_indices


AnySite = Site[Operator]
AnyGraphSite = GraphSite[Operator]
