"""Follows a shape rule along one branch, and notes which sizes it needs to be equal."""

from collections.abc import Callable, Mapping

from engine.sizing.algebra import Expr
from engine.sizing.branches import Explorer, Outcome
from engine.sizing.conditions import NEVER
from engine.sizing.facts import Facts

Equation = tuple[Expr, Expr]

_LAST_ASKED = 3  # a rule fails right after comparing two sizes with each other, and each with 1
_MOST_RERUNS = 8  # a rule that needs more equations joins many inputs, and needs them all


class ExampleJudge(Explorer):
    """Orders sizes as the example does, but takes different formulas for different sizes until the rule fails.

    So a batch that happens to be 1 is not broadcast away, and `needed` has no equation that is a mere coincidence.
    """

    def __init__(self, facts: Facts, example: Mapping[str, int]) -> None:
        super().__init__(facts, example)
        self.needed: dict[Equation, None] = {}  # by the latest rule, in order
        self.ranks: list[int | None] = []  # of the outputs that it has to give
        self._denied: list[Equation] = []

    def at_least(self, a: Expr, b: Expr) -> bool:
        return bool(a.at(self.example) >= b.at(self.example))

    def equal(self, a: Expr, b: Expr) -> bool:
        if a == b or (a, b) in self.needed or (b, a) in self.needed:
            return True
        if a.at(self.example) != b.at(self.example):
            return False
        if len(self.needed) >= _MOST_RERUNS and a.symbols and b.symbols:
            self.needed[a, b] = None
            return True
        self._denied.append((a, b))
        return False

    def explore(self, rule: Callable[[], Outcome]) -> Outcome:
        while True:
            self._denied = []
            outcome = rule()
            if not self._denied or (outcome.holds != NEVER and self._has_ranks(outcome)):
                return outcome
            between_sizes = [(a, b) for a, b in self._denied[-_LAST_ASKED:] if a.symbols and b.symbols]
            self.needed[(between_sizes or self._denied)[-1]] = None

    def _has_ranks(self, outcome: Outcome) -> bool:
        return all(wanted in (rank, None) for (rank, _), wanted in zip(outcome.form, self.ranks))
