"""What holds a fixed model to its size."""

from typing import NamedTuple

from engine.base.errors import phrase
from engine.inference.infer import check
from engine.inference.layouts import layout_of
from engine.ir.graph import Graph, Node
from engine.sizing.assumed import at_assumed_sizes
from engine.sizing.baked.analysis import analyse
from engine.sizing.baked.findings import evaluated
from engine.sizing.baked.move import Move, declared_shapes


class Pin(NamedTuple):
    node: str
    node_index: int
    message: str
    movable: bool  # a retarget rewrites it
    constant: int | None = None  # the tensor of a table or of weights


def pins(graph: Graph) -> list[Pin]:
    """One for each node that holds a fixed size of an input, other than a picture's channels; the immovable first.

    There are none for a model that has errors at its own size.
    """
    sized = at_assumed_sizes(graph)
    if check(sized).errors:
        return []
    freed = {}
    for tensor in sized.inputs:
        layout = layout_of(graph, tensor) or "?" * len(tensor.shape or ())
        # A later axis of 1 is mostly one step of a sequence, which no file shows how to lengthen.
        stays = [
            letter == "C" or (axis > 0 and n == 1) for axis, (letter, n) in enumerate(zip(layout, tensor.shape or ()))
        ]
        freed[tensor.index] = tuple(size if stay else -1 for size, stay in zip(tensor.shape or (), stays))
    move = Move.of(sized, freed, declared_shapes(graph, sized))
    findings, found = analyse(sized, move.axes), dict[int, Pin]()

    def add(node: Node, message: str, movable: bool, constant: int | None = None) -> None:
        found.setdefault(node.index, Pin(node.name, node.index, message, movable, constant))

    for tie in findings.ties:
        if tie.applies(move.old, move.points):
            add(tie.node, tie.words(sized, move.old), False, tie.constant)
    for doubt in findings.doubts:
        if doubt.applies(move.points):
            add(doubt.node, doubt.sentence, False)
    for rewrite in findings.rewrites:
        if rewrite.applies(move.points):
            stored = phrase(evaluated(rewrite.stored, move.old))
            add(rewrite.node, f"{rewrite.node.name} has the size in its {rewrite.held.name} {stored}.", True)
    for repeat in findings.repeats:
        if repeat.applies(move.points):
            name = sized.tensors[repeat.node.inputs[repeat.position]].name
            add(repeat.node, f"{repeat.node.name} reads {name} {phrase(repeat.shape)}, which only repeats.", True)
    for amount in findings.amounts:
        if amount.applies(move.points):
            add(amount.node, f"{amount.node.name} {amount.words}.", True)
    return list(found.values())
