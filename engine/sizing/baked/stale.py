"""The places where a resized model still holds its old size, although the shapes pass."""

from collections.abc import Iterator

from engine.base.errors import Diagnostic, phrase
from engine.inference.infer import check
from engine.inference.report import Report
from engine.ir.graph import Graph, Node, Shape
from engine.ir.spec import Spec
from engine.sizing.assumed import at_assumed_sizes
from engine.sizing.baked.analysis import analyse
from engine.sizing.baked.findings import RULE, Findings, Rewrite, evaluated
from engine.sizing.baked.move import Move, declared_shapes

_WAY_OUT = "Retarget the model (sporescope resize) instead of only resizing its input."


def stale_sizes(graph: Graph, report: Report, shapes: dict[int, Shape]) -> Iterator[Diagnostic]:
    """`shapes` are the present ones of the file's inputs. The file itself shows where they were written in."""
    old = at_assumed_sizes(graph.original)
    if check(old).errors:
        return
    move = Move.of(old, shapes, declared_shapes(graph.original, old))
    known, axes = check(graph.original).held_sizes, frozenset(move.axes)
    if axes not in known:
        known.clear()
        known[axes] = analyse(old, axes)
    seen = set()
    for node, message, facts in _Stale(graph, report, known[axes], move).found():
        if node.index not in seen:
            seen.add(node.index)
            yield Diagnostic("warning", RULE, node.name, message, node.index, facts)


class _Stale:
    def __init__(self, graph: Graph, report: Report, findings: Findings, move: Move) -> None:
        self.graph, self.report, self.findings, self.move = graph, report, findings, move

    def found(self) -> Iterator[tuple[Node, str, dict[str, int]]]:
        old, points = self.move.old, self.move.points
        for tie in self.findings.ties:
            if tie.applies(old, points) and self._passes(tie.node) and self._is_untouched(tie.node):
                yield (
                    tie.node,
                    tie.words(self.graph.original, old),
                    dict(tie.diagnostic(self.graph.original, old).facts),
                )
        for rewrite in self.findings.rewrites:
            if rewrite.applies(points) and self._passes(rewrite.node) and self._is_stale(rewrite):
                yield rewrite.node, self._words(rewrite), {}
        for repeat in self.findings.repeats:
            if repeat.applies(points) and self._passes(repeat.node) and self._is_untouched(repeat.node):
                name = self.graph.tensors[repeat.node.inputs[repeat.position]].name
                yield repeat.node, f"{repeat.node.name} reads {name}, which is made for the old size. {_WAY_OUT}", {}
        for doubt in self.findings.doubts:
            if (
                doubt.applies([*points, self.move.uneven])
                and self._passes(doubt.node)
                and self._is_untouched(doubt.node)
            ):
                yield doubt.node, doubt.sentence, {}

    def _passes(self, node: Node) -> bool:
        """And gets the shapes that were foreseen: behind a stale node or an edit, the file says nothing about it."""
        resolved = self.report.nodes.get(node.index)
        if resolved is None or resolved.node.kind != node.kind or resolved.fails:
            return False
        return all(map(self._is_as_wanted, node.inputs, resolved.inputs))

    def _is_untouched(self, node: Node) -> bool:
        graph = self.graph
        constants = (index for index in node.inputs if graph.stored(index).data)
        return node in graph.nodes and all(graph.tensors[index] is graph.stored(index) for index in constants)

    def _is_stale(self, rewrite: Rewrite) -> bool:
        """By its result where that shows it, since an edit can bring the old size back or take it away."""
        outputs = self.report.nodes[rewrite.node.index].outputs
        if any(spec.dims is None for spec in outputs):
            return self._is_untouched(rewrite.node)
        if not all(map(self._is_as_wanted, rewrite.node.outputs, outputs)):
            return True
        hides = rewrite.held.use in ("start", "index", "window") or rewrite.position is None
        return hides and self._is_untouched(rewrite.node)

    def _is_as_wanted(self, tensor: int, spec: Spec) -> bool:
        wanted = self.findings.shapes.get(tensor)
        return wanted is None or spec.dims in (None, evaluated(wanted, self.move.points[0]))

    def _words(self, rewrite: Rewrite) -> str:
        name, stored = rewrite.held.name, phrase(evaluated(rewrite.stored, self.move.old))
        if len(self.move.points) > 1:
            return f"{rewrite.node.name} still has the old size in its {name} {stored}. {_WAY_OUT}"
        wanted = phrase(evaluated(rewrite.wanted, self.move.points[0]))
        return f"{rewrite.node.name} still has the old size: its {name} {stored} would now be {wanted}. {_WAY_OUT}"
