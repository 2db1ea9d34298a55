"""Which node of another model does the work of each of ours, when names cannot be relied on."""

from collections import Counter
from collections.abc import Callable, Iterator

from engine.base.errors import UsageError
from engine.ir.graph import Node
from engine.model.model import Model

# An export adds these for another layout or precision, and they leave the values as they were.
_PASSING = ("Transpose", "QuantDTypeCast", "Cast")
_MOST_CANDIDATES = 16

Likeness = Callable[[int, int], float]  # of one of our tensors and one of theirs


class Pairing:
    """Two nodes are a pair if they are of one kind and read paired tensors, or else if they have one name."""

    def __init__(self, ours: Model, theirs: Model, likeness: Likeness | None = None) -> None:
        self.ours, self.theirs = ours, theirs
        self.same_origin = ours.original is theirs.original
        self.nodes: dict[int, int] = {}  # ours to theirs
        self.tensors = paired_inputs(ours, theirs)
        self.stand_ins: dict[int, int] = {}  # for what a passing node gives that has no pair: its input's
        self._taken: set[int] = set()
        if self.same_origin:
            for node in ours.nodes:
                self._pair(node, theirs.nodes[node.index])
        else:
            self._by_structure(likeness)

    def _pair(self, node: Node, twin: Node) -> None:
        self.nodes[node.index] = twin.index
        self._taken.add(twin.index)
        self.tensors.update(zip(node.outputs, twin.outputs))

    def spare(self) -> list[Node]:
        """Their nodes that have no pair."""
        return [node for node in self.theirs.nodes if node.index not in self._taken]

    def _by_structure(self, likeness: Likeness | None) -> None:
        ours, theirs = self.ours, self.theirs
        roots: dict[int, int] = {}  # their tensors, traced back through passing nodes
        readers: dict[tuple[str, tuple[int | None, ...]], dict[int, Node]] = {}
        for twin in _in_order(theirs):
            sources = tuple(roots.get(index, index) for index in _flowing(theirs, twin))
            readers.setdefault((twin.kind, sources), {})[twin.index] = twin
            if twin.kind in _PASSING and sources and twin.outputs:
                roots[twin.outputs[0]] = sources[0]
        counts = Counter(node.name for node in (*ours.nodes, *theirs.nodes))
        named = {twin.name: twin for twin in theirs.nodes if counts[twin.name] == 2}
        for number, subgraph in enumerate(ours.subgraphs[1:], 1):
            if len(ours.subgraphs) == len(theirs.subgraphs):
                self.tensors.update(zip(subgraph.inputs, theirs.subgraphs[number].inputs))

        for node in _in_order(ours):
            read = [self.tensors.get(index, self.stand_ins.get(index)) for index in _flowing(ours, node)]
            free = readers.get((node.kind, tuple(None if i is None else roots.get(i, i) for i in read)), {})
            namesake = named.get(node.name)
            namesake = namesake if namesake and namesake.index not in self._taken else None
            chosen = self._best(node, free, namesake, likeness) or namesake
            if chosen:
                self._pair(node, chosen)
            elif node.kind in _PASSING and read and read[0] is not None and node.outputs:
                self.stand_ins[node.outputs[0]] = read[0]
        if len(ours.outputs) == len(theirs.outputs):
            by_name = {tensor.name: tensor.index for tensor in theirs.outputs}
            alike = len(by_name) == len(ours.outputs) and by_name.keys() == {tensor.name for tensor in ours.outputs}
            for tensor, index in zip(ours.outputs, theirs.output_indices):
                self.tensors.setdefault(tensor.index, by_name[tensor.name] if alike else index)

    def _best(self, node: Node, free: dict[int, Node], namesake: Node | None, likeness: Likeness | None) -> Node | None:
        """Among siblings, such as the query, key and value projections, the values tell which is which."""
        candidates = [namesake] if namesake and namesake.index in free else []
        candidates += [twin for twin, _ in zip(free.values(), range(_MOST_CANDIDATES)) if twin is not namesake]
        candidates = [twin for twin in candidates if twin.index not in self._taken]
        if not candidates:
            return None
        if node.kind == "Transpose":  # one that changes the layout is not the pair of one that the network asks for
            candidates = [twin for twin in candidates if _perm(self.theirs, twin) == _perm(self.ours, node)]
        if likeness and len(candidates) > 1 and node.outputs and candidates[0] is not namesake:
            candidates.sort(key=lambda twin: -likeness(node.outputs[0], twin.outputs[0]) if twin.outputs else 1)
        return free.pop(candidates[0].index) if candidates else None


def _perm(model: Model, node: Node) -> object:
    parameter = model.knobs(node.index).get("perm")
    return parameter and parameter.value


def _in_order(model: Model) -> Iterator[Node]:
    return (model.nodes[index] for subgraph in model.subgraphs for index in subgraph.nodes)


def _flowing(model: Model, node: Node) -> list[int]:
    return [index for index in node.inputs if model.tensors[index].data is None]


def paired_inputs(ours: Model, theirs: Model) -> dict[int, int]:
    """By name where both have the same names, and otherwise in order."""
    if len(ours.inputs) != len(theirs.inputs):
        counts = f"{ours.name} has {len(ours.inputs)} input(s) and {theirs.name} has {len(theirs.inputs)}"
        raise UsageError(f"{counts}, so they cannot run on the same values.")
    by_name = {tensor.name: tensor.index for tensor in theirs.inputs}
    if len(by_name) == len(ours.inputs) and by_name.keys() == {tensor.name for tensor in ours.inputs}:
        return {tensor.index: by_name[tensor.name] for tensor in ours.inputs}
    return dict(zip(ours.input_indices, theirs.input_indices))
