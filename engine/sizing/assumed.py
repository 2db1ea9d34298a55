"""Sizes for the axes that a model leaves dynamic: those that other inputs force, and ones to check and run it at."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile

from engine.base.traversal import post_order
from engine.inference.infer import check
from engine.ir.graph import AnyGraph, Graph, Shape
from engine.sizing.axes import Axis, dynamic_axes, shapes_at, usual_sizes

# The tracer is imported where it is needed: most models pass at the usual sizes, and a check starts up sooner.

_RANKS = (4, 2, 3, 1, 5)  # for an input that has no stored shape, and does not pass as a scalar


def assumed_shapes(graph: Graph) -> dict[int, Shape]:
    """The sizes of `at_assumed_sizes`, per dynamic input."""
    pairs = zip(graph.inputs, at_assumed_sizes(graph).inputs)
    return {new.index: new.shape or () for old, new in pairs if new is not old}


def at_assumed_sizes(graph: AnyGraph) -> AnyGraph:
    """With dynamic inputs at sizes that meet the model's conditions, as near to the usual ones as those allow.

    If there are none, it is at sizes that get furthest, so that the error is not one of sizes that were made up.
    It is the very graph that was tried, so checking it again costs nothing.
    """
    if all(tensor.shape is not None and -1 not in tensor.shape for tensor in graph.inputs):
        return graph
    tried: list[AnyGraph] = []
    for sized in _candidates(graph):
        if not check(sized).errors:
            return sized
        tried.append(sized)
    return max(tried, key=_nodes_passed)


def _nodes_passed(graph: Graph) -> int:
    return sum(1 for _ in takewhile(lambda resolved: resolved.status != "wrong", check(graph).nodes.values()))


def _candidates(graph: AnyGraph) -> Iterator[AnyGraph]:
    if any(tensor.shape is None for tensor in graph.inputs):
        yield _ranked(graph)
        return
    free = opened(graph)
    axes = dynamic_axes(free)
    given = _given(graph, axes)
    wanted = usual_sizes(axes, given)
    seen = []
    if not given or len({axis.tensor for axis in axes.values()}) == 1:
        seen.append(wanted)
        yield graph.assume(shapes_at(free, axes, wanted))

    from engine.sizing.solving import solve
    from engine.sizing.trace import traced_near

    # Most edits leave the sizes as they were, and the original's conditions are worked out only once.
    has_same_axes = free.inputs == graph.original.inputs and dynamic_axes(graph.original) == axes
    for source in (graph.original, free) if has_same_axes else (free,):
        sizes = solve(traced_near(source, wanted).conditions, wanted, given).sizes
        if sizes not in seen:
            seen.append(sizes)
            yield graph.assume(shapes_at(free, axes, sizes))


def _ranked(graph: AnyGraph) -> AnyGraph:
    """With each input of unknown rank at the first rank that its readers take."""
    unknown = [tensor.index for tensor in graph.inputs if tensor.shape is None]
    shapes: dict[int, Shape] = dict.fromkeys(unknown, ())
    best = at_assumed_sizes(graph.assume(shapes))
    for _ in unknown:
        errors = check(best).errors
        upstream = _upstream(graph, errors[0].node_index) if errors else ()
        index = next((tensor for tensor in upstream if tensor in unknown), None)
        if index is None:
            break
        unknown.remove(index)
        for rank in _RANKS:
            other = at_assumed_sizes(graph.assume(shapes | {index: (-1,) * rank}))
            if _nodes_passed(other) > _nodes_passed(best):
                best, shapes = other, shapes | {index: (-1,) * rank}
            if not check(best).errors:
                break
    return best


def _upstream(graph: Graph, node: int | None) -> Iterable[int]:
    """The tensors that a node depends on."""
    return post_order(() if node is None else graph.nodes[node].inputs, graph.sources)


def unsettled_inputs(graph: Graph) -> dict[int, Shape | None]:
    """The declared shapes of the inputs whose assumed sizes are arbitrary, since an error hides their conditions."""
    errors = check(graph).errors
    if not graph.declared or not errors:
        return {}
    settled = set(_upstream(graph, errors[0].node_index))
    hidden = {index: shape for index, shape in graph.declared.items() if index not in settled}
    is_assumed = hidden and at_assumed_sizes(graph.assume(graph.declared)).inputs == graph.inputs  # not the user's
    return hidden if is_assumed else {}


def linked_shapes(graph: Graph) -> dict[int, Shape]:
    """The shapes of the inputs on whose dynamic axes the sizes that were set elsewhere force a size.

    A size of 1 that would only pass by broadcasting does not count as a choice.
    """
    free = opened(graph)
    axes = dynamic_axes(free)
    given = _given(graph, axes)
    if not given or len(given) == len(axes) or len({axis.tensor for axis in axes.values()}) == 1:
        return {}

    from engine.sizing.solving import forced
    from engine.sizing.trace import traced_near

    sizes = forced(traced_near(free, usual_sizes(axes, given)).conditions, given)
    shapes = shapes_at(free, axes, dict.fromkeys(axes, -1) | sizes | given)
    return {index: shape for index, shape in shapes.items() if shape != graph.tensors[index].shape}


def opened(graph: AnyGraph) -> AnyGraph:
    """With -1 again on the axes that are dynamic in the file."""
    shapes = {}
    for tensor in graph.inputs:
        stored = graph.stored(tensor.index).shape if tensor.index in graph.original.input_indices else None
        if tensor.shape and stored and len(stored) == len(tensor.shape):
            shapes[tensor.index] = tuple(-1 if old < 0 else new for old, new in zip(stored, tensor.shape))
    free = graph.assume(shapes)
    return graph.original if _is_same(free, graph.original) else free  # which has its trace already


def _given(graph: Graph, axes: Mapping[str, Axis]) -> dict[str, int]:
    sizes = {name: (graph.tensors[axis.tensor].shape or ())[axis.axis] for name, axis in axes.items()}
    return {name: size for name, size in sizes.items() if size >= 0}


def _is_same(graph: Graph, other: Graph) -> bool:
    if graph.inputs != other.inputs or graph.subgraphs != other.subgraphs:
        return False
    if not all(node in other.nodes for node in graph.nodes):
        return False
    return all(a is b or a.index in graph.input_indices for a, b in zip(graph.tensors, other.tensors))
