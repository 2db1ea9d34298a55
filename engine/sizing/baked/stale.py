"""The places where a resized model still holds its old size, although the shapes pass."""

from collections.abc import Iterator

from engine.base.errors import Diagnostic, phrase
from engine.format.size_note import SizeNote
from engine.inference.infer import check
from engine.inference.report import Report
from engine.ir.graph import Graph, Node
from engine.ir.spec import Spec
from engine.sizing.assumed import at_assumed_sizes
from engine.sizing.baked.analysis import analyse
from engine.sizing.baked.findings import RULE, Findings, Rewrite, evaluated
from engine.sizing.baked.move import Move, declared_shapes
from engine.sizing.baked.resized import resized_inputs, shapes_made_for

_WAY_OUT = "Retarget the model (sporescope resize) instead of only resizing its input."
_IN_DOUBT = {"in_doubt": True}


def stale_sizes(graph: Graph, report: Report) -> list[Diagnostic]:
    """At most one warning per node."""
    found = {warning.node_index: warning for warning in noted_sizes(graph)}
    stale = _Stale.of(graph, report)
    for warning in stale.warnings() if stale else ():
        found.setdefault(warning.node_index, warning)
    return list(found.values())


def noted_sizes(graph: Graph) -> Iterator[Diagnostic]:
    """For the nodes that the file's note names, until they are edited."""
    note = graph.size_note or SizeNote({})
    for indices, verb, facts in ((note.stale, "still held", {}), (note.doubted, "may still have held", _IN_DOUBT)):
        for node in filter(None, map(graph.original.nodes.get, indices)):
            if _is_untouched(graph, node):
                message = (
                    f"{node.name} {verb} an earlier input size when this file was saved. "
                    "Edit it, or retarget the file that this one was made from (sporescope resize)."
                )
                yield _warning(node, message, facts)


def note_of(suspect: Graph, report: Report, only_resized: bool) -> SizeNote | None:
    """The earlier shapes, from which all warnings can be found again, or after other edits the warned nodes."""
    stale = _Stale.of(suspect, report)
    if stale and only_resized and not any(noted_sizes(suspect)):
        return SizeNote(shapes_made_for(suspect))
    found = {warning.node_index or 0: warning for warning in report.warnings if warning.rule == RULE}
    sure = [index for index, warning in found.items() if "in_doubt" not in warning.facts]
    doubted = {*found, *(stale.unjudged() if stale else ())}.difference(sure)
    return SizeNote({}, sure, sorted(doubted)) if sure or doubted else None


def _warning(node: Node, message: str, facts: dict[str, bool]) -> Diagnostic:
    return Diagnostic("warning", RULE, node.name, message, node.index, facts)


def _is_untouched(graph: Graph, node: Node) -> bool:
    constants = (index for index in node.inputs if graph.stored(index).data)
    return node in graph.nodes and all(graph.tensors[index] is graph.stored(index) for index in constants)


class _Stale:
    def __init__(self, graph: Graph, report: Report, findings: Findings, move: Move) -> None:
        self.graph, self.report, self.findings, self.move = graph, report, findings, move

    @classmethod
    def of(cls, graph: Graph, report: Report) -> "_Stale | None":
        """None unless it is resized from a size at which its file passes. The file shows where that was written in."""
        shapes = resized_inputs(graph)
        made = graph.original.assume(shapes_made_for(graph))
        if not shapes or check(old := at_assumed_sizes(made)).errors:
            return None
        move = Move.of(old, shapes, declared_shapes(made, old))
        known, axes = check(graph.original).held_sizes, frozenset(move.axes)
        if axes not in known:
            known.clear()
            known[axes] = analyse(old, axes)
        return cls(graph, report, known[axes], move)

    def warnings(self) -> Iterator[Diagnostic]:
        for warning, node, rewrite in self._suspects():
            if self._passes(node) and (self._is_stale(rewrite) if rewrite else _is_untouched(self.graph, node)):
                yield warning

    def unjudged(self) -> Iterator[int]:
        """The nodes that are as they were for the old size, behind an error or another stale node."""
        for _, node, _ in self._suspects():
            if not self._passes(node) and _is_untouched(self.graph, node):
                yield node.index

    def _suspects(self) -> Iterator[tuple[Diagnostic, Node, Rewrite | None]]:
        """Whatever of the file would be otherwise at the new size, each with its warning."""
        graph, findings, old, points = self.graph, self.findings, self.move.old, self.move.points
        doubts = [doubt for doubt in findings.doubts if doubt.applies([*points, self.move.uneven])]
        doubted = {doubt.node.index for doubt in doubts}

        def movable(node: Node, words: str) -> Diagnostic:
            return _warning(node, f"{node.name} {words}. {_WAY_OUT}", _IN_DOUBT if node.index in doubted else {})

        for tie in findings.ties:
            if tie.applies(old, points):
                yield tie.diagnostic(graph.original, old, "warning"), tie.node, None
        for rewrite in findings.rewrites:
            if rewrite.applies(points):
                yield movable(rewrite.node, self._words(rewrite)), rewrite.node, rewrite
        for repeat in findings.repeats:
            if repeat.applies(points):
                name = graph.original.tensors[repeat.node.inputs[repeat.position]].name
                yield movable(repeat.node, f"reads {name}, which is made for the old size"), repeat.node, None
        for amount in findings.amounts:
            if amount.applies(points):
                yield movable(amount.node, amount.words), amount.node, None
        for doubt in doubts:
            yield _warning(doubt.node, doubt.sentence, _IN_DOUBT), doubt.node, None

    def _passes(self, node: Node) -> bool:
        """And gets the shapes that were foreseen: behind a stale node or an edit, the file says nothing about it."""
        resolved = self.report.nodes.get(node.index)
        if resolved is None or resolved.node.kind != node.kind or resolved.fails:
            return False
        return all(map(self._is_as_wanted, node.inputs, resolved.inputs))

    def _is_stale(self, rewrite: Rewrite) -> bool:
        """By its result where that shows it, since an edit can bring the old size back or take it away."""
        outputs = self.report.nodes[rewrite.node.index].outputs
        if any(spec.dims is None for spec in outputs):
            return _is_untouched(self.graph, rewrite.node)
        if not all(map(self._is_as_wanted, rewrite.node.outputs, outputs)):
            return True
        hides = rewrite.held.use in ("start", "index", "window", "padding") or rewrite.position is None
        return hides and _is_untouched(self.graph, rewrite.node)

    def _is_as_wanted(self, tensor: int, spec: Spec) -> bool:
        wanted = self.findings.shapes.get(tensor)
        return wanted is None or spec.dims in (None, evaluated(wanted, self.move.points[0]))

    def _words(self, rewrite: Rewrite) -> str:
        name, stored = rewrite.held.name, phrase(evaluated(rewrite.stored, self.move.old))
        if len(self.move.points) > 1:
            return f"still has the old size in its {name} {stored}"
        wanted = phrase(evaluated(rewrite.wanted, self.move.points[0]))
        return f"still has the old size: its {name} {stored} would now be {wanted}"
