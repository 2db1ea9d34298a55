"""A model as a tree of modules, in which every level is short enough to read."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Literal

from engine.analysis.grouping import blocks, even_runs, live_counts, periods
from engine.analysis.scopes import Path, common_path, convex_parts, paths_of, split_name
from engine.analysis.shape_arithmetic import shape_arithmetic
from engine.base.traversal import post_order
from engine.ir.graph import Graph

MOST_BOXES = 30  # on one level; a model of no more nodes is not folded
_MOST_AT_TOP = 16  # so that the first view can be read without scrolling
_RUNS = 10  # into which a level is cut when nothing else shortens it

Kind = Literal["model", "subgraph", "scope", "block", "repeat", "ports"]


@dataclass(eq=False, repr=False)
class Module:
    key: str  # unique in its tree, and the same after edits elsewhere
    kind: Kind
    name: str  # without what the modules around it already say
    children: list["Module | int"]  # modules and nodes, of which each reads only earlier ones
    scope: Path = ()
    repeats: int = 1  # how many identical blocks it stands for
    arithmetic: list[int] = field(default_factory=list)  # nodes of shape arithmetic, which are not among `children`
    parent: "Module | None" = None

    @cached_property
    def computing(self) -> list[int]:
        """Its nodes at any depth, without the shape arithmetic."""
        return [node for child in self.children for node in _nodes_of(child)]

    @cached_property
    def nodes(self) -> list[int]:
        """All its nodes, at any depth."""
        return self.computing + [node for module in self.walk() for node in module.arithmetic]

    @cached_property
    def lineage(self) -> tuple["Module", ...]:
        """From the root down to itself."""
        return (*self.parent.lineage, self) if self.parent else (self,)

    @property
    def path(self) -> str:
        """Its scopes and its name, to tell it from others of that name."""
        inner = self.lineage[1:]
        named = [module for module in inner if module.kind in ("scope", "subgraph")]
        own = _joined(self.scope[len(self.lineage[0].scope) :]) or (named[-1].name if named else "")
        return " › ".join(filter(None, [own, self.name if inner and self not in named else ""]))

    @property
    def modules(self) -> list["Module"]:
        return [child for child in self.children if isinstance(child, Module)]

    def walk(self) -> Iterator["Module"]:
        """Every module in it, and itself, each after those that it holds."""
        return post_order([self], lambda module: module.modules)


Child = Module | int


def _is_node(child: Child) -> bool:
    return not isinstance(child, Module)


def _nodes_of(child: Child) -> Sequence[int]:
    return child.computing if isinstance(child, Module) else (child,)


def innermost(modules: Iterable[Module]) -> Module:
    """The smallest module that holds all of these."""
    levels = zip(*(module.lineage for module in set(modules)))
    return [level[0] for level in levels if len(set(level)) == 1][-1]


class ModuleTree:
    """It depends on names, connections and parameters, and needs no inference."""

    def __init__(self, graph: Graph) -> None:
        self.flat = len(graph.original.nodes) <= MOST_BOXES  # only subgraphs are modules then
        self.arithmetic = frozenset() if self.flat else shape_arithmetic(graph)
        folder = _Folder(graph, self.arithmetic, self.flat)
        self.root = folder.root()
        self.subgraphs = folder.subgraphs or [self.root]  # by number
        self.modules = {module.key: module for module in self.root.walk()}
        self.home: dict[int, Module] = {}  # by node, the innermost module that holds it
        for module in self.modules.values():
            for child in module.children:
                if isinstance(child, Module):
                    child.parent = module
                else:
                    self.home[child] = module
        # Shape arithmetic lies with the nodes that use it, whatever its name.
        for index in filter(self.arithmetic.__contains__, reversed(folder.subgraph_of)):
            readers = (reader for tensor in graph.nodes[index].outputs for reader in graph.consumers.get(tensor, ()))
            self.home[index] = innermost(self.home.get(reader, self.root) for reader in readers)
            self.home[index].arithmetic.append(index)

    def short_name(self, node: int, name: str) -> str:
        """A node's name without the scopes that the modules around it show."""
        path, rest = split_name(name)
        if self.flat or path is None:
            return name if self.flat else rest
        shared = len(common_path([path, self.home[node].scope]))
        return _joined([*path[shared:], rest])


class _Folder:
    def __init__(self, graph: Graph, arithmetic: frozenset[int], flat: bool) -> None:
        self._graph, self._flat = graph, flat
        self.subgraph_of = {index: number for number, part in enumerate(graph.subgraphs) for index in part.nodes}
        self.subgraph_of |= {node.index: 0 for node in graph.nodes if node.index not in self.subgraph_of}
        self.subgraphs: list[Module] = []
        self._feeders: dict[int, list[int]] = {}
        for index in self.subgraph_of:
            if index not in arithmetic:
                read = (graph.producers.get(tensor, -1) for tensor in graph.nodes[index].inputs)
                self._feeders[index] = [feeder for feeder in read if feeder in self._feeders]
        self._paths = paths_of({index: graph.nodes[index].name for index in self._feeders}, self._feeders)
        self._keys: Counter[str] = Counter()
        self._signatures: dict[Child, int] = {}

    def root(self) -> Module:
        graph = self._graph
        if len(graph.subgraphs) <= 1:
            return self._top("model", graph.name, list(self._feeders), _MOST_AT_TOP)
        members: list[list[int]] = [[] for _ in graph.subgraphs]
        for index in self._feeders:
            members[self.subgraph_of[index]].append(index)
        for number, (subgraph, nodes) in enumerate(zip(graph.subgraphs, members)):
            self.subgraphs.append(self._top("subgraph", subgraph.name or f"subgraph {number}", nodes, MOST_BOXES))
        children = list(self.subgraphs) if self._flat else self._in_runs(self.subgraphs, (), _MOST_AT_TOP)
        return Module("model", "model", graph.name, list(children))

    def _key(self, words: str) -> str:
        self._keys[words] += 1
        return f"{self._keys[words]} {words}"

    def _top(self, kind: Kind, name: str, nodes: list[int], most: int) -> Module:
        if self._flat or not nodes:
            return Module(self._key(kind), kind, name, list(nodes))
        scope = self._shared_scope(nodes)
        return Module(self._key(kind), kind, name, self._children(nodes, scope, most), scope)

    def _shared_scope(self, nodes: list[int]) -> Path:
        """Taking all of it at once collapses a chain of only children."""
        return common_path({self._paths[node] for node in nodes})

    def _children(self, nodes: list[int], scope: Path, most: int) -> list[Child]:
        depth = len(scope)
        owners = {node: path[depth] if len(path := self._paths[node]) > depth else node for node in nodes}
        children: list[Child] = []
        for part in convex_parts(owners, self._feeders):
            if len(part) == 1:
                children += part
                continue
            inner = self._shared_scope(part)
            key, name = self._key("/" + "/".join(inner)), _joined(inner[depth:])
            held = self._children(part, inner, MOST_BOXES)
            if len(held) == 1 and isinstance(only := held[0], Module):  # a container of identical layers
                children.append(replace(only, key=key, name=_joined([*inner[depth:], only.name])))
            else:
                children.append(Module(key, "scope", name, held, inner))
        return self._readable(children, scope, most)

    def _readable(self, children: list[Child], scope: Path, most: int) -> list[Child]:
        """Group a level's boxes, in ever less telling ways, until there are at most `most`."""
        children = self._with_repeats(children, scope, of_nodes=False)
        if len(children) > most and all(map(_is_node, children)):
            single_exit = [self._block(children[part], scope) for part in blocks(self._live(children))]
            children = self._with_repeats(single_exit, scope, of_nodes=True)
        if len(children) > most and not all(map(_is_node, children)):
            children = self._merged(children, scope, lambda child: _is_node(child) or child)
        if len(children) > most:
            children = self._merged(children, scope, self._operators, "{} similar blocks")
        return self._in_runs(children, scope, most)

    def _merged(
        self, children: list[Child], scope: Path, key: Callable[[Child], object], name: str = ""
    ) -> list[Child]:
        """Three or more neighbours with one key become a block, unless they are all that there is."""
        found: list[Child] = []
        for _, same in groupby(children, key):
            run = list(same)
            if not 2 < len(run) < len(children):
                found += run
            elif _is_node(run[0]):
                found.append(self._block(run, scope))
            else:
                block = self._group("block", self._in_runs(run, scope, MOST_BOXES), scope)
                if isinstance(block, Module) and all(module.scope == scope for module in block.modules):
                    block.name = name.format(len(run))
                found.append(block)
        return found

    def _operators(self, child: Child) -> object:
        return [self._graph.nodes[node].kind for node in child.computing] if isinstance(child, Module) else child

    def _live(self, children: Sequence[Child]) -> list[int]:
        return live_counts([_nodes_of(child) for child in children], self._feeders)

    def _block(self, children: list[Child], scope: Path) -> Child:
        if len(children) == 1:
            return children[0]
        inner = self._readable(children, scope, MOST_BOXES) if len(children) > MOST_BOXES else children
        return self._group("block", inner, scope)

    def _group(self, kind: Kind, children: list[Child], scope: Path, repeats: int = 1, run: bool = False) -> Child:
        if len(children) == 1:
            return children[0]
        name = _span(*(self._end_name(children[end], end, scope, run) for end in (0, -1)))
        first = next((nodes[0] for child in children if (nodes := _nodes_of(child))), -1)
        return Module(self._key(f"{kind} {first}"), kind, name, children, scope, repeats)

    def _end_name(self, child: Child, end: int, scope: Path, run: bool) -> str:
        """The first or last scope in a box, or else its operator there. Runs differ only in their nodes' names."""
        while isinstance(child, Module):
            if child.kind == "subgraph" or child.scope != scope:
                return child.name
            child = child.children[end]
        node = self._graph.nodes[child]
        own = split_name(node.name)[1] if run else ""
        return _joined(self._paths[child][len(scope) :]) or own or node.kind.removesuffix("Fusion")

    def _in_runs(self, children: Sequence[Child], scope: Path, most: int, repeated: bool = False) -> list[Child]:
        if len(children) <= most:
            return list(children)
        runs = [children[part] for part in even_runs(self._live(children), _RUNS)]
        kind: Kind = "repeat" if repeated else "block"
        return [
            self._group(kind, self._in_runs(run, scope, MOST_BOXES, repeated), scope, len(run) if repeated else 1, True)
            for run in runs
        ]

    def _with_repeats(self, children: list[Child], scope: Path, of_nodes: bool) -> list[Child]:
        """Neighbours with one structure become one box. Single nodes do only where a level has too many boxes."""
        if not of_nodes and len(children) - sum(map(_is_node, children)) < 2:
            return children
        turns: list[Child] = []
        for part in periods([self._signature(child) for child in children]):
            turn = children[part]
            worth = of_nodes or not all(map(_is_node, turn))
            turns += [self._group("block", turn, scope)] if worth else turn
        found: list[Child] = []
        for _, same in groupby(turns, self._signature):
            run = list(same)
            if isinstance(run[0], Module) or (of_nodes and len(run) > 2):
                found.append(self._group("repeat", self._in_runs(run, scope, MOST_BOXES, True), scope, len(run)))
            else:
                found += run
        return found

    def _signature(self, child: Child) -> int:
        """Equal for the same operators, parameters, shapes of constants and connections, in any running order."""
        if child not in self._signatures:
            if isinstance(child, Module):
                inside: dict[int, int] = {}
                for index in child.computing:
                    inside[index] = hash((self._signature(index), *filter(None, map(inside.get, self._feeders[index]))))
                self._signatures[child] = hash(tuple(sorted(inside.values())))
            else:
                node = self._graph.nodes[child]
                tensors = map(self._graph.tensors.__getitem__, node.inputs)
                weights = [tensor.shape for tensor in tensors if tensor.data is not None and tensor.dtype != "int32"]
                self._signatures[child] = hash((node.kind, repr(node.attributes), len(node.inputs), *weights))
        return self._signatures[child]


def _joined(parts: Sequence[str]) -> str:
    """PyTorch repeats a container's name in those of its items: layers/layers.0 is layers.0."""
    return "/".join(part for part, after in zip(parts, [*parts[1:], ""]) if not after.startswith(f"{part}."))


def _span(first: str, last: str) -> str:
    """Such as "layer.0–11", or "stem … pool"."""
    numbered = [re.fullmatch(r"(.*\D|)(\d+)", name[-200:]) for name in (first, last)]
    if first != last and numbered[0] and numbered[1] and numbered[0][1] == numbered[1][1]:
        return f"{first}–{numbered[1][2]}"
    return first if first == last else f"{first} … {last}"
