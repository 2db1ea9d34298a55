"""Which node of another model does the work of each of ours, when names cannot be relied on."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from engine.base.errors import UsageError
from engine.compare.references.axes import Order, changes_layout, composed, inverse, permutation_of
from engine.files.layout import FIRST, LAST, layout_needed, order_to
from engine.inference.infer import check
from engine.ir.graph import Node, Tensor
from engine.model.model import Model
from engine.ops import traits

_MOST_CANDIDATES = 16
_ALIKE = 0.9999  # a cosine


class Counterpart(NamedTuple):
    tensor: int  # theirs
    order: Order = ()  # the transpose that gives ours


Likeness = Callable[[int, Counterpart], float]


class Pairing:
    """Edits of one model pair by identity. Otherwise, two nodes are a pair if they are of one kind and read paired
    tensors, or else if they have one name. The outputs of the two models are always paired with each other."""

    def __init__(self, ours: Model, theirs: Model, likeness: Likeness) -> None:
        self.ours, self.theirs = ours, theirs
        self.same_origin = ours.original is theirs.original
        self.nodes: dict[int, int] = {}  # ours to theirs
        self.tensors = paired_inputs(ours, theirs)
        self._likeness = likeness
        self._taken: set[int] = set()
        self._roots: dict[int, Counterpart] = {}  # their tensors, traced back through nodes that only adapt
        self._inputs_by_root: dict[int, dict[int | None, int]] = {}  # by their node
        if self.same_origin:
            self._by_identity()
        else:
            self._by_structure()
        self._pair_outputs()

    def spare(self) -> list[Node]:
        """Their nodes that have no pair."""
        return [node for node in self.theirs.nodes if node.index not in self._taken]

    def _pair(self, node: Node, twin: Node, order: Order = ()) -> None:
        self.nodes[node.index] = twin.index
        self._taken.add(twin.index)
        self.tensors.update((index, Counterpart(other, order)) for index, other in zip(node.outputs, twin.outputs))

    def _by_identity(self) -> None:
        ours, theirs = self.ours, self.theirs
        for node in ours.nodes:
            if (twin := theirs.nodes.get(node.index)) and twin.name == node.name:
                self._pair(node, twin)
        for index, twin_index in self.nodes.items():  # an inserted node stands in for what its readers read before
            for mine, other in zip(ours.nodes[index].inputs, theirs.nodes[twin_index].inputs):
                if mine in ours.producers and theirs.tensors[other].data is None:
                    self.tensors.setdefault(mine, Counterpart(other))

    def _by_structure(self) -> None:
        ours, theirs = self.ours, self.theirs
        readers: dict[tuple[str, tuple[int | None, ...]], dict[int, Node]] = {}
        for twin in running_order(theirs):
            sources = [self._root(index) for index in computed_inputs(theirs, twin)]
            readers.setdefault((twin.kind, tuple(source.tensor for source in sources)), {})[twin.index] = twin
            if traits(twin).adapts and sources and twin.outputs:
                order = composed(sources[0].order, permutation_of(theirs, twin) or ())
                self._roots[twin.outputs[0]] = Counterpart(sources[0].tensor, order)
        counts = Counter(node.name for node in (*ours.nodes, *theirs.nodes))
        named = {twin.name: twin for twin in theirs.nodes if counts[twin.name] == 2}
        if len(ours.subgraphs) == len(theirs.subgraphs):
            for mine, other in zip(ours.subgraphs[1:], theirs.subgraphs[1:]):
                self.tensors.update(zip(mine.inputs, map(Counterpart, other.inputs)))

        for node in running_order(ours):
            read = [self.tensors.get(index) for index in computed_inputs(ours, node)]
            free = readers.get((node.kind, tuple(found and self._root(found.tensor).tensor for found in read)), {})
            namesake = named.get(node.name)
            namesake = namesake if namesake and namesake.index not in self._taken else None
            if chosen := self._best(node, free, namesake) or self._if_plausible(node, namesake):
                self._pair(node, chosen, self._output_order(node, chosen))
                if chosen is namesake and len(node.outputs) == len(chosen.outputs) == 1:
                    self._follow_fusion(node.outputs[0], counts)
            elif traits(node).adapts and read and read[0] and node.outputs:
                order = composed(read[0].order, permutation_of(ours, node) or ())
                self.tensors[node.outputs[0]] = Counterpart(read[0].tensor, order)

    def _if_plausible(self, node: Node, namesake: Node | None) -> Node | None:
        """Exporters number their nodes, so one name can stand for unrelated nodes in two exports."""
        if namesake is None or not node.outputs or not namesake.outputs:
            return namesake
        specs = check(self.ours).specs[node.outputs[0]], check(self.theirs).specs[namesake.outputs[0]]
        ranks = {len(spec.dims) for spec in specs if spec and spec.dims is not None}
        if len(ranks) > 1:
            return None
        pairs = zip(computed_inputs(self.ours, node), computed_inputs(self.theirs, namesake))
        if traits(node).moves and all(self.order_between(*pair) is None for pair in pairs):
            return namesake if self._likeness(node.outputs[0], Counterpart(namesake.outputs[0])) > _ALIKE else None
        return namesake

    def _follow_fusion(self, index: int, name_counts: Counter[str]) -> None:
        """Ours may have fused the node behind its namesake too, as in x * sigmoid(x)."""
        found, theirs = self.tensors[index], self.theirs
        readers = [theirs.nodes[reader] for reader in theirs.consumers.get(found.tensor, ())]
        if len(readers) == 1 and name_counts[readers[0].name] == 1 and not traits(readers[0]).moves:
            for later in (found._replace(tensor=tensor) for tensor in readers[0].outputs[:1]):
                if self._likeness(index, later) > _ALIKE > self._likeness(index, found):
                    self.tensors[index] = later
                    self._taken.add(readers[0].index)

    def _root(self, index: int) -> Counterpart:
        return self._roots.get(index, Counterpart(index))

    def order_between(self, index: int, other: int) -> Order | None:
        """The transpose from their tensor to ours, if the graphs say that both hold the same values."""
        found = self.tensors.get(index)
        if found is None or self._root(found.tensor).tensor != self._root(other).tensor:
            return None
        return composed(inverse(self._root(other).order), self._root(found.tensor).order, found.order)

    def among_inputs(self, index: int, twin: Node) -> Counterpart | None:
        """The first input of their node that holds the same values as our tensor."""
        if twin.index not in self._inputs_by_root:
            self._inputs_by_root[twin.index] = {
                self._root(i).tensor: i for i in computed_inputs(self.theirs, twin)[::-1]
            }
        other = self._inputs_by_root[twin.index].get(self._root_of_ours(index))
        return None if other is None else Counterpart(other, self.order_between(index, other) or ())

    def _root_of_ours(self, index: int) -> int | None:
        return self._root(self.tensors[index].tensor).tensor if index in self.tensors else None

    def _output_order(self, node: Node, twin: Node) -> Order:
        """Nodes that get their axes in the same order have to give them in the same order."""
        pairs = zip(computed_inputs(self.ours, node), computed_inputs(self.theirs, twin))
        order = next(filter(None, (self.order_between(*pair) for pair in pairs)), ())
        if order and (mine := permutation_of(self.ours, node)):
            return composed(inverse(permutation_of(self.theirs, twin) or ()), order, mine)
        return order if traits(node).keeps_axes and not traits(node).layouts else ()

    def _best(self, node: Node, free: dict[int, Node], namesake: Node | None) -> Node | None:
        """Among siblings, such as the query, key and value projections, the values tell which is which."""
        candidates = [namesake] if namesake and namesake.index in free else []
        candidates += [twin for twin in islice(free.values(), _MOST_CANDIDATES) if twin is not namesake]
        candidates = [twin for twin in candidates if twin.index not in self._taken and twin.outputs]
        if candidates and traits(node).adapts:  # one for the layout is not the pair of one that the network asks for
            candidates = [t for t in candidates if permutation_of(self.theirs, t) == permutation_of(self.ours, node)]
            candidates = [t for t in candidates if self._same_type(node, t)]

        def likeness(twin: Node) -> float:
            return self._likeness(node.outputs[0], Counterpart(twin.outputs[0], self._output_order(node, twin)))

        if len(candidates) > 1 and node.outputs and candidates[0] is not namesake:
            candidates.sort(key=likeness, reverse=True)
        return free.pop(candidates[0].index) if candidates else None

    def _same_type(self, node: Node, twin: Node) -> bool:
        """A quantiser is not the pair of a dequantiser."""
        if permutation_of(self.ours, node) or not node.outputs:
            return True
        return self.ours.tensors[node.outputs[0]].dtype == self.theirs.tensors[twin.outputs[0]].dtype

    def _pair_outputs(self) -> None:
        """By name, by structure, or in order."""
        ours, theirs = self.ours, self.theirs
        free = {tensor.index: tensor for tensor in theirs.outputs}
        chosen: dict[int, int] = {}

        def pair_by(our_key: Callable[[Tensor], object], their_key: Callable[[Tensor], object]) -> None:
            by_key: dict[object, list[int]] = {}
            for other in reversed(free.values()):
                by_key.setdefault(their_key(other), []).append(other.index)
            for mine in ours.outputs:
                if mine.index not in chosen and (alike := by_key.get(our_key(mine))):
                    chosen[mine.index] = free.pop(alike.pop()).index

        if not self.same_origin:
            pair_by(attrgetter("name"), attrgetter("name"))
        pair_by(lambda mine: self._root_of_ours(mine.index), lambda other: self._root(other.index).tensor)
        for mine in ours.outputs if len(ours.output_indices) == len(theirs.output_indices) else ():
            fitting = (other for other in free.values() if not self._is_cut(mine, other))
            if mine.index not in chosen and (other := next(fitting, None)):
                chosen[mine.index] = free.pop(other.index).index
        self.missing_outputs = [tensor.name for tensor in free.values()]
        for index, other_index in chosen.items():
            order = self.order_between(index, other_index) or ()
            specs = check(ours).specs[index], check(theirs).specs[other_index]
            # An app reads an output as it is, so only a layout that its very shape declares is allowed for.
            declared = changes_layout(order) and len({spec and spec.dims for spec in specs}) > 1
            self.tensors[index] = Counterpart(other_index, order if declared else ())

    def _is_cut(self, output: Tensor, other: Tensor) -> bool:
        """Whether theirs has this very tensor inside it, and an app could not take their output for it."""
        found = self.tensors.get(output.index)
        if found is None or self.same_origin:
            return found is not None
        specs = check(self.ours).specs[output.index], check(self.theirs).specs[other.index]
        return self.theirs.tensors[found.tensor].name == output.name and len({s and s.dims for s in specs}) > 1


def running_order(model: Model) -> Iterator[Node]:
    return (model.nodes[index] for subgraph in model.subgraphs for index in subgraph.nodes)


def computed_inputs(model: Model, node: Node) -> list[int]:
    return [index for index in node.inputs if model.tensors[index].data is None]


def paired_inputs(ours: Model, theirs: Model) -> dict[int, Counterpart]:
    """By name where both have the same names, and otherwise in order."""
    if ours.original is theirs.original:
        if lacking := [tensor.name for tensor in theirs.inputs if tensor.index not in ours.input_indices]:
            raise UsageError(f"The edits remove the input {lacking[0]}, so both models cannot run on the same values.")
        return {index: Counterpart(index) for index in theirs.input_indices}
    if len(ours.inputs) != len(theirs.inputs):
        counts = f"{ours.name} has {len(ours.inputs)} input(s) and {theirs.name} has {len(theirs.inputs)}"
        raise UsageError(f"{counts}, so they cannot run on the same values.")
    by_name = {tensor.name: tensor for tensor in theirs.inputs}
    same_names = len(by_name) == len(ours.inputs) and by_name.keys() == {tensor.name for tensor in ours.inputs}
    twins = [by_name[tensor.name] for tensor in ours.inputs] if same_names else theirs.inputs
    return {mine.index: Counterpart(twin.index, _input_order(mine, twin)) for mine, twin in zip(ours.inputs, twins)}


def _input_order(ours: Tensor, theirs: Tensor) -> Order:
    shape = ours.shape or ()
    layout = layout_needed(shape, theirs.shape or ())
    if len(shape) == 4 and {ours.format, theirs.format} == {"NHWC", "NCHW"} and (layout or shape[1] == shape[3]):
        layout = FIRST if theirs.format == "NCHW" else LAST
    return inverse(order_to(layout, len(shape))) if layout else ()
