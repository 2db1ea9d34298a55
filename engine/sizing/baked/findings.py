"""What the analysis finds. Every size in it is a formula of the input axes that move."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from engine.base.errors import Diagnostic, Severity, phrase
from engine.ir.graph import Graph, Node, Shape
from engine.opdef.held import Held
from engine.sizing.algebra import Expr

RULE = "baked-size"

Point = Mapping[str, int]  # a size for each symbol
Factors = tuple[Expr, ...]  # of one axis, from the outermost to the innermost


def evaluated(formulas: Iterable[Expr], point: Point) -> Shape:
    return tuple(formula.at(point) for formula in formulas)


class Rewrite(NamedTuple):
    """A parameter that a fresh export would write differently."""

    node: Node
    held: Held
    position: int | None  # of the input that has it, unless attributes do
    stored: tuple[Expr, ...]  # its entries
    meant: tuple[Expr, ...]  # what they come to, where some stand for "the rest"
    wanted: tuple[Expr, ...]

    def applies(self, points: Sequence[Point]) -> bool:
        if self.held.use == "padding":  # it goes by remainders, which the samples of a free size do not show
            free = {name for name, size in points[0].items() if size != points[-1][name]}
            if any(free & entry.symbols for entry in self.wanted):
                return True
        return any(evaluated(self.meant, point) != evaluated(self.wanted, point) for point in points)


class Repeat(NamedTuple):
    """An input that only repeats along some axes, and has to be as long on them as the tensor that it meets."""

    node: Node
    position: int
    shape: Shape
    wanted: tuple[Expr, ...]

    def applies(self, points: Sequence[Point]) -> bool:
        return any(self.shape != evaluated(self.wanted, point) for point in points)


class Amount(NamedTuple):
    """A stored number that is a power of a size, such as the divisor of a mean."""

    node: Node
    position: int
    stored: int  # the size that it was worked out from
    size: Expr
    power: float

    def applies(self, points: Sequence[Point]) -> bool:
        return any(self.size.at(point) != self.stored for point in points)

    @property
    def words(self) -> str:
        """Goes on from the node's name."""
        return f"divides by {self.stored ** abs(self.power):.6g}, which comes from the size of the input"


class Tie(NamedTuple):
    """A size that no edit can move."""

    node: Node
    size: Expr
    constant: int | None = None  # the tensor that is made for it; without one, the operator itself needs it
    trained: bool = False  # the constant is a weight, and not a folded table

    def applies(self, old: Point, points: Sequence[Point]) -> bool:
        """A table for 12 × 16 cells does not serve 16 × 12, so each factor counts."""
        atoms = self.size.atoms
        return any(atom.at(old) != atom.at(point) for point in points for atom in atoms)

    def words(self, graph: Graph, old: Point) -> str:
        name, size = self.node.name, self.size.at(old)
        if self.constant is None:
            return f"{name} works only on an axis of {size}, which comes from the size of the input."
        tensor = graph.tensors[self.constant]
        constant = f"{tensor.name} {phrase(tensor.shape)}"
        if self.trained:
            return f"{name} has the weights {constant}, which were trained for a size of {size} and fit no other."
        reader = "The model gives" if self.constant in graph.output_indices else f"{name} reads"
        return (
            f"{reader} the constant {constant}, a table that was worked out for {size} positions. "
            "For another size the model has to be exported again."
        )

    def diagnostic(self, graph: Graph, old: Point, severity: Severity = "error") -> Diagnostic:
        facts = {} if self.constant is None or self.trained else {"constant": self.constant}
        return Diagnostic(severity, RULE, self.node.name, self.words(graph, old), self.node.index, facts)


class Doubt(NamedTuple):
    """A place that can be read in several ways. It matters at the sizes where they part."""

    node: Node
    sentence: str
    readings: tuple[Expr, ...]

    def applies(self, points: Sequence[Point]) -> bool:
        return any(len(set(evaluated(self.readings, point))) > 1 for point in points)


class Findings(NamedTuple):
    rewrites: list[Rewrite]
    repeats: list[Repeat]
    amounts: list[Amount]
    ties: list[Tie]
    doubts: list[Doubt]
    unproven: list[Doubt]  # guesses at where a batch of 1 lies, which a run can settle
    lost: list[Doubt]  # where the analysis gave up, which says nothing against the model
    factors: Mapping[int, tuple[Factors, ...]]  # of the model's outputs whose shapes move, by tensor and axis
    shapes: Mapping[int, tuple[Expr, ...]]  # of all tensors whose shapes move
