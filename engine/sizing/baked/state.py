"""What the pass over a graph knows so far."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

from engine.inference.report import Report
from engine.ir.graph import Graph, Node
from engine.ir.spec import Spec
from engine.sizing.algebra import Expr, as_expr
from engine.sizing.baked.findings import Amount, Doubt, Factors, Point, Repeat, Rewrite, Tie
from engine.sizing.baked.judge import Equation, ExampleJudge
from engine.sizing.baked.unknowns import Unknowns
from engine.sizing.symbolic import SymInt, expr_of
from engine.sizing.tracer import Step, Tracer


def formulas(spec: Spec) -> tuple[Expr, ...]:
    return tuple(map(expr_of, spec.dims or ()))


def moves(spec: Spec) -> bool:
    """Whether its shape depends on the inputs' sizes."""
    return SymInt in map(type, spec.dims or ())


class State:
    def __init__(self, graph: Graph, report: Report, example: Point, batch: set[str]) -> None:
        self.batch = batch  # the symbols that stand for it
        self.graph, self.report = graph, report  # at the old sizes, at which it passes
        self.tracer = Tracer(graph, example, ExampleJudge)
        self.unknowns = Unknowns(self.tracer)
        self.specs: dict[int, Spec] = {}  # those that differ from the report's
        self.factors: dict[int, tuple[Factors, ...]] = {}
        self.from_data = set(graph.input_indices)  # the tensors whose values depend on the inputs' values
        self._sizes: dict[int, dict[Expr, int]] = {}
        self._unsettled: deque[tuple[Expr, int]] = deque()
        self.products: dict[Expr, Factors] = {}  # the latest order of each product's factors
        self.borders: dict[Expr, list[Expr]] = {}  # where the parts of a joined axis meet
        self.counts: dict[Expr, tuple[Expr, Doubt]] = {}  # of blocks that an axis is cut into, with the block's size
        self.rewrites: list[Rewrite] = []
        self.repeats: list[Repeat] = []
        self.amounts: dict[int, Amount] = {}  # by node
        self.ties: list[Tie] = []
        self.doubts: list[Doubt] = []
        self.unplaced: list[Doubt] = []
        self.lost: list[Doubt] = []

    def old(self, formula: Expr) -> int:
        return formula.at(self.tracer.example)

    def resized(self, spec: Spec, sizes: Iterable[Expr | int], **changes: Any) -> Spec:
        return spec._replace(dims=tuple(map(self.tracer.size, sizes)), **changes)

    def factors_of(self, spec: Spec) -> tuple[Factors, ...]:
        return self.factors.get(spec.tensor) or tuple((size,) for size in formulas(spec))

    def step(self, node: Node, specs: Sequence[Spec]) -> tuple[Step, list[Equation]]:
        """The node's own rule on these inputs, and the sizes that it needs to be equal."""
        judge = self.tracer.judge
        assert isinstance(judge, ExampleJudge)
        judge.needed = {}
        judge.ranks = [None if old.dims is None else old.rank for old in self.report.nodes[node.index].outputs]
        return self.tracer.step(node, specs), list(judge.needed)

    def note(self, spec: Spec, factors: tuple[Factors, ...]) -> None:
        spec = self.specs[spec.tensor] = self.resized(spec, map(self.unknowns.resolved, formulas(spec)))
        if moves(spec):
            self.factors[spec.tensor] = factors
        for axis, size in enumerate(formulas(spec)):
            if size.symbols:
                if size not in self.products:
                    self._note_size(size, axis)
                self.products[size] = factors[axis]

    def _note_size(self, size: Expr, axis: int) -> None:
        if not self.unknowns.is_settled(size):
            self._unsettled.append((size, axis))
        elif (size := self.unknowns.resolved(size)).symbols:
            self._sizes.setdefault(self.old(size), {}).setdefault(size, axis)

    def sizes_of(self, value: int) -> dict[Expr, int]:
        """The settled sizes that move and that had this value, each with the axis on which it was first seen."""
        while self._unsettled and self.unknowns.is_settled(self._unsettled[0][0]):
            self._note_size(*self._unsettled.popleft())
        return self._sizes.get(value, {})

    def unless_kept(self, node: Node, size: Expr, sentence: str) -> Doubt:
        """A doubt that matters once this size is not the old one."""
        return Doubt(node, sentence, (size, as_expr(self.old(size))))
