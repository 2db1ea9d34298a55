"""Finds, in an ONNX graph, the nodes that the converter made one node of."""

from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from engine.compare.references.axes import Order, composed, inverse
from engine.compare.references.names import inner_names
from engine.compare.references.onnx_run import Source, SourceNode
from engine.ir.graph import Node
from engine.model.model import Model
from engine.opdef.aliases import aliases_of
from engine.ops import traits

# What the converter folds into the node before, if nothing else reads that node's result.
_FOLDED = {
    *("BatchNormalization", "Add", "Sub", "Mul", "Div", "Identity", "Dropout"),
    *("Relu", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish"),
}
_SHAPE_READERS = ("Shape", "Size")
_PASSING = ("Transpose", "Pad", "Identity", "Dropout", "Cast", "QuantizeLinear", "DequantizeLinear")
_REACH = 64  # tensors; the largest fused pattern has about a dozen


class Located(NamedTuple):
    tensor: str  # of the source
    order: Order = ()  # the transpose that gives ours


def onnx_kinds(node: Node) -> set[str]:
    return {alias.name for alias in aliases_of(traits(node)) if alias.framework == "ONNX"}


class SourceGraph:
    def __init__(self, source: Source, model: Model) -> None:
        self._source, self._model = source, model
        self.makers = {name: node for node in source.nodes for name in node.outputs}
        self._places = {node.outputs: place for place, node in enumerate(source.nodes)}
        self._readers: dict[str, list[SourceNode]] = {}
        for reader in source.nodes:
            for name in dict.fromkeys(reader.inputs):
                self._readers.setdefault(name, []).append(reader)
        counts = Counter(node.name for node in source.nodes)
        by_name = {node.name: node for node in source.nodes if node.name and counts[node.name] == 1}
        self.first = {node.index: by_name[node.name] for node in model.nodes if node.name in by_name}
        self.last: dict[int, SourceNode] = {}
        self._claimed = {node.outputs for node in self.first.values()}
        for node in model.nodes:
            if node.index not in self.first and not (traits(node).moves or traits(node).adapts):
                inner = next((by_name[name] for name in inner_names(node.name) if name in by_name), None)
                if inner and inner.outputs not in self._claimed:
                    self.last[node.index] = inner
        self._claimed |= {node.outputs for node in self.last.values()}

    def fused(self, node: Node, first: SourceNode) -> list[SourceNode]:
        """`first`, and the nodes behind it that no node of ours stands for."""
        model, chain = self._model, [first]
        readers = (model.nodes[reader] for index in node.outputs for reader in model.consumers.get(index, ()))
        unnamed = [reader for reader in readers if reader.index not in self.first and reader.index not in self.last]
        taken_kinds = {kind for reader in unnamed for kind in onnx_kinds(reader)}
        while len(chain[-1].outputs) == 1 and (result := chain[-1].outputs[0]) not in self._source.outputs:
            following = [reader for reader in self._readers.get(result, ()) if reader.kind not in _SHAPE_READERS]
            if len(following) != 1 or following[0].outputs in self._claimed:
                break
            (after,) = following
            # x * sigmoid(x) reads the first node's input again.
            self_contained = self._source.computed.intersection(after.inputs) <= {result, first.inputs[0]}
            if after.kind not in _FOLDED - taken_kinds or not self_contained:
                break
            chain.append(after)
        return chain

    def downstream(self, start: Located) -> Iterator[Located]:
        """The tensors close behind one, nearest first, each with the order that its axes would have for us."""
        queue = deque([start])
        seen = {start.tensor}
        while queue and len(seen) < _REACH:
            tensor, order = queue.popleft()
            for reader in self._readers.get(tensor, ()):
                for name in (name for name in reader.outputs if name and name not in seen):
                    seen.add(name)
                    queue.append(Located(name, composed(inverse(_permutation(reader)), order)))
                    yield queue[-1]

    def unclaimed_readers(self, tensor: str, kinds: set[str]) -> Iterator[SourceNode]:
        """Those of these kinds, also behind nodes that the converter may have removed."""
        pending = [tensor]
        while pending:
            for reader in self._readers.get(pending.pop(), ()):
                if reader.outputs not in self._claimed and reader.kind in kinds:
                    yield reader
                elif reader.kind in _PASSING:
                    pending += reader.outputs

    def claim(self, node: SourceNode) -> None:
        self._claimed.add(node.outputs)

    def between(self, starts: set[str], end: str) -> list[SourceNode]:
        """The nodes that compute `end` from `starts`, in order, as far as there are few."""
        found: list[SourceNode] = []
        pending = deque([end])
        while pending and len(found) < _REACH // 4:
            maker = self.makers.get(name := pending.popleft())
            if maker and name not in starts and maker not in found and maker.kind not in _SHAPE_READERS:
                found.append(maker)
                pending += maker.inputs
        return sorted(found, key=lambda node: self._places[node.outputs])


def _permutation(node: SourceNode) -> Order:
    order = node.attributes.get("perm", ()) if node.kind == "Transpose" else ()
    return order if isinstance(order, tuple) and sorted(order) == list(range(len(order))) else ()
