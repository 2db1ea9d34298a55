"""Finds the nodes that only work out a shape, an axis or an index for other nodes."""

from collections.abc import Collection, Iterable

from engine.base.traversal import post_order
from engine.ir.graph import Graph, Node
from engine.ops import OPERATORS, traits


def shape_arithmetic(graph: Graph) -> frozenset[int]:
    """The nodes that derive only from shapes and constants, and feed only parameters or more of the same."""
    tensors, consumers = graph.tensors, graph.consumers
    derived: set[int] = set()  # tensors that depend on no input's values
    candidates = []
    for node in (graph.nodes[index] for subgraph in graph.subgraphs for index in subgraph.nodes):
        definition = OPERATORS.get(node.kind)
        if not definition or definition.random or definition.calls or definition.makes_handle or definition.updates:
            continue
        read = _inputs_but(node, definition.shape_only) if definition.shape_only else node.inputs
        if all(tensor in derived or tensors[tensor].data is not None for tensor in read):
            derived.update(node.outputs)
            candidates.append(node)

    results = {*graph.output_indices, *(tensor for subgraph in graph.subgraphs for tensor in subgraph.outputs)}
    found: set[int] = set()
    data: dict[int, set[int]] = {}  # by reader, the tensors that it computes with
    for node in reversed(candidates):
        readers = {reader for tensor in node.outputs for reader in consumers.get(tensor, ())}
        for reader in readers - found - data.keys():
            definition = traits(graph.nodes[reader])
            data[reader] = set(_inputs_but(graph.nodes[reader], {*definition.parameters, *definition.shape_only}))
        is_data = any(not data[reader].isdisjoint(node.outputs) for reader in readers - found)
        if readers and not is_data and results.isdisjoint(node.outputs):
            found.add(node.index)
    return frozenset(found)


def _inputs_but(node: Node, names: Collection[str]) -> list[int]:
    named = zip(node.inputs, traits(node).input_names(len(node.inputs)))
    return [tensor for tensor, name in named if name not in names]


def ancestors(graph: Graph, nodes: Iterable[int], among: Collection[int]) -> set[int]:
    """These nodes, and all that lead to them by way of the nodes `among`."""

    def before(index: int) -> list[int]:
        return [found for tensor in graph.nodes[index].inputs if (found := graph.producers.get(tensor, -1)) in among]

    return set(post_order(nodes, before))


def descendants(graph: Graph, nodes: Iterable[int], among: Collection[int]) -> set[int]:
    """These nodes, and all that they lead to by way of the nodes `among`."""

    def after(index: int) -> list[int]:
        outputs = graph.nodes[index].outputs
        return [found for tensor in outputs for found in graph.consumers.get(tensor, ()) if found in among]

    return set(post_order(nodes, after))
