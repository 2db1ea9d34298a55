"""The order in which nodes run, through branches and loops, with no recursion."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from engine.base import limits
from engine.base.errors import Diagnostic, ModelError, Violation, require
from engine.inference.stages import updated_positions
from engine.ir.closures import Closure
from engine.ir.graph import Graph, Node, Subgraph
from engine.ops import traits


class Visit(NamedTuple):
    node: Node
    reads: tuple[int, ...]
    writes: tuple[int, ...]  # a Call writes the inputs of the subgraph that it enters
    subgraph: int
    turn: int  # how often this subgraph has been entered, from 1
    returning: bool = False  # the end of a Call, which only hands over the subgraph's outputs


def is_jump(model: Graph, subgraph: Subgraph, call: Node) -> bool:
    """Whether a Call ends its subgraph, which makes it a tail call whose outputs are placeholders."""
    return subgraph.nodes[-1] == call.index and set(call.outputs).isdisjoint(model.output_indices)


def schedule(model: Graph, value_of: Callable[[int], np.ndarray]) -> Iterator[Visit]:
    """Each visit must be carried out before the next is asked for, since a Call looks at the value of its function."""
    turns = Counter({0: 1})
    callers: list[tuple[Visit, int]] = []
    number = 0
    place = 0
    steps = 0
    while True:
        subgraph = model.subgraphs[number]
        if place == len(subgraph.nodes):
            if not callers:
                return
            call, place = callers.pop()
            number = call.subgraph
            yield call._replace(reads=subgraph.outputs, writes=call.node.outputs, returning=True)
            continue
        node = model.nodes[subgraph.nodes[place]]
        place = place + 1
        steps = steps + 1
        if steps > limits.RUN_STEPS:
            message = f"At {node.name} the run has taken {limits.RUN_STEPS:,} steps, which is the limit"
            raise ModelError([Diagnostic("error", "loop-limit", node.name, message, node.index)])
        definition = traits(node)
        if not definition.calls or not node.inputs:
            variables = tuple(node.inputs[place] for place in updated_positions(node)) if definition.updates else ()
            yield Visit(node, node.inputs, node.outputs + variables, number, turns[number])
            continue
        returns = not is_jump(model, subgraph, node)
        waiting = [call.subgraph for call, _ in callers]
        if returns:
            waiting.append(number)
        target, callee = _target(model, node, value_of(node.inputs[0]), turns, waiting)
        call = Visit(node, node.inputs, callee.inputs, number, turns[number])
        yield call
        if returns:
            callers.append((call, place))
        number = target
        place = 0
        turns[number] += 1


def _target(
    model: Graph, node: Node, function: np.ndarray, turns: Counter[int], waiting: list[int]
) -> tuple[int, Subgraph]:
    try:
        closure = Closure.within(function)
        callee = model.callee(closure.subgraph, len(closure.arguments) + len(node.inputs) - 1)
        # A subgraph has one set of tensors, so a second run of it would overwrite those of the first.
        template = "{node} enters {name} while that still waits for a call to return: recursion works only as a jump"
        require(closure.subgraph not in waiting, "recursive-call", template, name=callee.name)
        template = "{node} has entered {name} {limit} times, which is the limit: the loop may never end"
        facts = {"name": callee.name, "limit": limits.LOOP_TURNS}
        require(turns[closure.subgraph] < limits.LOOP_TURNS, "loop-limit", template, **facts)
    except Violation as violation:
        raise ModelError([violation.at(node.name, node.index)]) from None
    return closure.subgraph, callee
