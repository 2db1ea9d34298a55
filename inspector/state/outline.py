"""Every box that a model's graph can have, as one tree: its modules, its nodes, and its inputs and outputs."""

from collections.abc import Collection, Iterable
from heapq import heappop, heappush
from itertools import count

from engine.analysis.modules import MOST_BOXES, Child, Module, ModuleTree
from engine.analysis.shape_arithmetic import ancestors, descendants
from engine.model.model import Model
from inspector.state.places import io_box, tensor_of

_MOST_PORTS = 4  # inputs, or outputs, that have a box each in a folded graph
_READABLE_ROWS = 13  # of boxes, when the graph is fitted to a laptop's screen
_FRAME_ROWS = 0.6  # what a frame's title and margins add
_LEAST_SHARE = 0.15  # of the nodes, for a module to be open at first


class Outline:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.tree = tree = ModuleTree(model)
        self.modules = dict(tree.modules)
        self.home = dict(tree.home)
        self._ports: dict[Module, list[Child]] = {}
        self.entries = dict.fromkeys(model.input_indices, 0)  # the subgraph of each tensor that no node makes
        for number, subgraph in enumerate(model.subgraphs[1:], 1):
            self.entries = dict.fromkeys(subgraph.inputs, number) | self.entries
        places: dict[tuple[Module, bool], list[int]] = {}
        for index, number in self.entries.items():
            places.setdefault((tree.subgraphs[number], False), []).append(io_box(index))
        for index in dict.fromkeys(model.output_indices):
            maker = tree.home.get(model.producers.get(index, -1), tree.subgraphs[0])
            frame = next((module for module in maker.lineage if module.kind == "subgraph"), tree.subgraphs[0])
            places.setdefault((frame, True), []).append(io_box(index, output=True))
        for (module, output), boxes in places.items():
            self._place(module, boxes, "outputs" if output else "inputs")

    def _place(self, module: Module, boxes: list[int], noun: str) -> None:
        """Many inputs of one shape, such as a cache of keys and values, are folded too."""
        groups = [[box] for box in boxes]
        if not self.tree.flat and len(boxes) > _MOST_PORTS:
            alike: dict[object, list[int]] = {}
            for box in boxes:
                tensor = self.model.tensors[tensor_of(box)]
                alike.setdefault((tensor.shape, tensor.dtype), []).append(box)
            groups = [group for group in alike.values() if len(group) > 2]
            groups += [[box] for group in alike.values() if len(group) <= 2 for box in group]
            groups = groups if len(groups) <= _MOST_PORTS else [boxes]
        for group in groups:
            home = module
            if len(group) > 1:
                home = Module(f"{noun} {group[0]}", "ports", f"{len(group)} {noun}", list(group), parent=module)
                self.modules[home.key] = home
            self._ports.setdefault(module, []).append(group[0] if home is module else home)
            self.home |= dict.fromkeys(group, home)

    def children(self, module: Module) -> list[Child]:
        return [*self._ports.get(module, ()), *module.children]

    def ports(self, module: Module) -> list[int]:
        """The boxes of a subgraph's inputs and outputs."""
        placed = self._ports.get(module, ())
        return [box for port in placed for box in (port.nodes if isinstance(port, Module) else [port])]

    def open_at_first(self) -> set[str]:
        """The largest modules, for as long as the whole graph can be read at once."""
        if self.tree.flat:
            return set(self.modules)
        opened: set[str] = set()
        order = count()
        boxes, rows = 1, 1.0
        waiting = [(0, next(order), self.tree.root)]
        while waiting:
            module = heappop(waiting)[2]
            children = self.children(module)
            boxes += len(children) - 1
            rows += len(module.children) - 1 + 2 * (module in self._ports) + _FRAME_ROWS * bool(opened)
            if opened and (boxes > MOST_BOXES or rows > _READABLE_ROWS):
                break
            opened.add(module.key)
            for inner in module.modules:
                if inner.kind != "repeat" and len(inner.computing) >= _LEAST_SHARE * len(self.tree.root.computing):
                    heappush(waiting, (-len(inner.computing), next(order), inner))
        return opened

    def chains(self, users: Iterable[int], members: Collection[int]) -> set[int]:
        """The shape arithmetic that feeds these nodes, and all that lies before and after these members of it."""
        model, arithmetic = self.model, self.tree.arithmetic
        before = ancestors(model, [*(user for user in users if user in model.nodes.indices), *members], arithmetic)
        return (before | descendants(model, members, arithmetic)) & arithmetic
