"""What the condition of a quirk can see."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

from engine.ir.graph import Graph, Node, Tensor
from engine.ir.interval import Interval
from engine.ir.spec import Spec
from engine.opdef.operator import Operator

Op = TypeVar("Op", bound=Operator, covariant=True)
Fact = TypeVar("Fact")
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
    def node(self) -> Node: ...
    @property
    def status(self) -> str: ...
    @property
    def op(self) -> Operator | None: ...
    @property
    def inputs(self) -> Sequence[Spec]: ...
    @property
    def outputs(self) -> Sequence[Spec]: ...


class Survey:
    """A graph once all of it is inferred. It lasts for one check."""

    def __init__(self, model: Graph, nodes: Mapping[int, Inferred], range_of: Callable[[Spec], Interval]) -> None:
        self.model = model
        self.nodes = nodes  # in running order
        self.range_of = range_of  # the values that a tensor can take
        self._facts: dict[Callable[[Survey], Any], Any] = {}

    def once(self, find: Callable[["Survey"], Fact]) -> Fact:
        """A fact about the whole graph, which is found only once however many nodes ask."""
        if find not in self._facts:
            self._facts[find] = find(self)
        return self._facts[find]

    def at(self, index: int | None, operator: type[Other]) -> "GraphSite[Other] | None":
        """A node, if it is valid and of this class."""
        found = None if index is None else self.nodes.get(index)
        if found is None or found.status not in ("fine", "deferred") or not isinstance(found.op, operator):
            return None
        return GraphSite(found.op, self)


def _places(survey: Survey) -> dict[int, int]:
    return {index: place for place, index in enumerate(survey.nodes)}


def unsized_inputs(model: Graph) -> set[int]:
    """Those whose size the file leaves open, or will once it is saved with an axis that an edit has freed."""
    shapes = [(tensor.index, tensor.shape) for tensor in (*model.original.inputs, *model.inputs)]
    return {index for index, shape in (*shapes, *model.declared.items()) if -1 in (shape or ())}


def _unsized_tensors(survey: Survey) -> set[int]:
    """Those that depend on such an input."""
    unsized = unsized_inputs(survey.model)
    for found in survey.nodes.values() if unsized else ():
        if not unsized.isdisjoint(found.node.inputs):
            unsized.update(found.node.outputs)
    return unsized


class GraphSite(Site[Op]):
    """A node in its graph."""

    __slots__ = ("model", "survey")

    def __init__(self, op: Op, survey: Survey) -> None:
        found = survey.nodes[op.node.index]
        super().__init__(op, found.inputs, found.outputs, survey.model.tensors)
        self.model = survey.model
        self.survey = survey

    @property
    def loads_unsized(self) -> bool:
        """Whether the runtime picks this node's kernel before it knows the size of its first input."""
        return self.x.dims is None or self.x.tensor in self.survey.once(_unsized_tensors)

    def maker(self, spec: Spec, operator: type[Other]) -> "GraphSite[Other] | None":
        return self.survey.at(self.model.producers.get(spec.tensor), operator)

    def readers(self, spec: Spec) -> Sequence[int]:
        return self.model.consumers.get(spec.tensor, ())

    def has_one_reader(self, spec: Spec) -> bool:
        return len(set(self.readers(spec))) == 1

    def only_reader(self, spec: Spec, operator: type[Other]) -> "GraphSite[Other] | None":
        return self.survey.at(self.readers(spec)[0], operator) if self.has_one_reader(spec) else None

    def runs_before(self, other: int) -> bool:
        """Whether this node comes before another in running order."""
        places = self.survey.once(_places)
        return places[self.op.node.index] < places.get(other, -1)

    def is_input(self, spec: Spec) -> bool:
        return spec.tensor in self.model.input_indices

    def is_output(self, spec: Spec) -> bool:
        return spec.tensor in self.model.output_indices


AnySite = Site[Operator]
AnyGraphSite = GraphSite[Operator]
