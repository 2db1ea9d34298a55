"""A model as boxes and links, as far as it is unfolded."""

from collections import Counter
from collections.abc import Collection, Iterator

from engine.analysis.modules import Module
from engine.ir.graph import Node
from engine.model.model import Model
from engine.ops import OPERATORS, traits
from inspector.graph import Box, Drawing, Id, Link, draw
from inspector.graph.drawing import Layouts
from inspector.graph.layout import layout
from inspector.state.outline import Outline
from inspector.state.places import io_box, is_output, tensor_of
from inspector.wording import sizes

_WEIGHTED = ("convolution", "matrix", "recurrent")


class Unfolded:
    """`opened` has the keys of the open modules, and `hidden` the nodes of shape arithmetic that get no box."""

    def __init__(
        self, outline: Outline, opened: Collection[str], hidden: Collection[int], layouts: Layouts = layout
    ) -> None:
        self.outline, self._model = outline, outline.model
        self._hidden = hidden
        self.boxes: list[Box] = []
        self.folded: list[Module] = []
        self.box_of: dict[int, Id] = {}  # for every node, input and output, the box that stands for it
        self._fill(outline.tree.root, None, opened)
        self.own = {box.id for box in self.boxes if box.form == "plain"}
        self.bundles: dict[int, list[int]] = {}  # by the tensor of a link, those that it stands for
        self.links = [*self._bundled(), *self._calls()]
        self._lay_arithmetic_on_its_users()
        self.drawing = draw(self.boxes, self.links, layouts)

    def _fill(self, module: Module, frame: Id | None, opened: Collection[str]) -> None:
        shown = (node for node in reversed(module.arithmetic) if node not in self._hidden)
        for child in (*self.outline.children(module), *shown):
            if not isinstance(child, Module):
                self.box_of[child] = child
                self.boxes.append(self._plain_box(child)._replace(parent=frame))
            elif child.key in opened:
                self.boxes.append(Box(child.key, child.name, parent=frame, form="frame", repeats=child.repeats))
                self._fill(child, child.key, opened)
            else:
                self.folded.append(child)
                self.boxes.append(self._folded_box(child)._replace(parent=frame))
                for inner in child.walk() if len(self._model.subgraphs) > 1 else ():
                    for port in self.outline.ports(inner):
                        self.box_of[port] = child.key
                self.box_of |= dict.fromkeys(child.nodes, child.key)

    def _plain_box(self, box: int) -> Box:
        model = self._model
        if box < 0:
            name = model.tensors[tensor_of(box)].name
            return Box(box, name, name, "output" if is_output(box) else "input")
        node = model.nodes[box]
        family, detail = _family(node), ""
        if family in _WEIGHTED and len(node.inputs) > 1 and (weights := model.tensors[node.inputs[1]]).data:
            detail = f"weights {sizes(weights.shape)}"
        arithmetic = self.outline.tree.arithmetic
        fed = (model.producers.get(tensor) for tensor in node.inputs)
        computed = box not in arithmetic and not arithmetic.isdisjoint(fed)
        short = self.outline.tree.short_name(box, node.name)
        return Box(box, node.kind, node.name, family, detail, computed=computed, short=short)

    def _folded_box(self, module: Module) -> Box:
        """It has the colour of the operators that do its work."""
        if module.kind == "ports":
            family = "output" if is_output(module.nodes[0]) else "input"
        else:
            families = Counter(_family(self._model.nodes[index]) for index in module.computing[:200])
            family = max(families, key=lambda name: (name in _WEIGHTED, families[name]), default="unknown")
        return Box(module.key, module.name, family=family, form="folded", repeats=module.repeats)

    def _bundled(self) -> Iterator[Link]:
        """Tensors that go from one folded box to the same boxes share an edge."""
        model, box_of = self._model, self.box_of
        makers = {index: io_box(index) for index in self.outline.entries} | model.producers
        results = set(model.output_indices)
        first: dict[object, int] = {}
        for tensor, maker in makers.items():
            if maker in self._hidden:
                continue
            source = box_of[maker]
            readers = [box_of[reader] for reader in model.consumers.get(tensor, ()) if reader not in self._hidden]
            if tensor in results:
                readers.append(box_of[io_box(tensor, output=True)])
            targets = [target for target in dict.fromkeys(readers) if target != source or source == maker]
            if targets:
                carrier = tensor if source == maker else first.setdefault((source, frozenset(targets)), tensor)
                self.bundles.setdefault(carrier, []).append(tensor)
                if carrier == tensor:
                    yield from (Link(source, target, tensor) for target in targets)

    def _calls(self) -> list[Link]:
        subgraphs, drawn = self.outline.tree.subgraphs, {box.id for box in self.boxes}
        links = []
        for node in self._model.nodes if len(subgraphs) > 1 else ():
            parameter = traits(node).subgraph_parameter
            if parameter and 0 <= (number := node.attributes.get(parameter, 0)) < len(subgraphs):
                target = next(module.key for module in reversed(subgraphs[number].lineage) if module.key in drawn)
                if self.box_of.get(node.index, target) != target:
                    links.append(Link(self.box_of[node.index], target, -1))
        return list(dict.fromkeys(links))

    def _lay_arithmetic_on_its_users(self) -> None:
        model = self._model
        for module in self.outline.tree.modules.values():
            for index in module.arithmetic:  # each comes after its readers
                if index not in self.box_of:
                    readers = (r for tensor in model.nodes[index].outputs for r in model.consumers.get(tensor, ()))
                    self.box_of[index] = next((self.box_of[r] for r in readers if r in self.box_of), module.key)


def _family(node: Node) -> str:
    definition = OPERATORS.get(node.kind)
    return definition.family if definition else "unknown"


def drawing_of(model: Model) -> Drawing:
    """The first view."""
    outline = Outline(model)
    return Unfolded(outline, outline.open_at_first(), outline.tree.arithmetic).drawing
