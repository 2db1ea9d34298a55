"""Conditions on sizes: comparisons of formulas, joined by "and" and "or"."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any, Literal, NamedTuple

from engine.sizing.algebra import Expr, as_expr, maximum, minimum, of_atom, symbol

_TESTS = {">=": operator.ge, "==": operator.eq, "!=": operator.ne}


class Relation(NamedTuple):
    """`expr` compared with 0. Make one with `at_least` or `equal`."""

    expr: Expr
    test: Literal[">=", "==", "!="]

    @property
    def symbols(self) -> frozenset[str]:
        return self.expr.symbols

    @property
    def key(self) -> str:
        return self.expr.key + self.test

    def at(self, sizes: Mapping[str, Any]) -> Any:
        """Whether it holds at these sizes, which are ints or numpy arrays of them."""
        return _TESTS[self.test](self.expr.at(sizes), 0)

    def negated(self) -> "Relation":
        if self.test == ">=":
            return Relation(-self.expr - 1, ">=")
        return Relation(self.expr, "!=" if self.test == "==" else "==")

    def mapped(self, change: Callable[[Expr], Expr]) -> "Condition":
        expr = change(self.expr)
        if self.test == ">=":
            return at_least(expr, 0)
        return equal(expr, 0) if self.test == "==" else equal(expr, 0).negated()

    def relations(self) -> list["Relation"]:
        return [self]

    def indicator(self) -> Expr:
        """1 where it holds, and 0 elsewhere."""
        if self.test == ">=":
            return minimum(maximum(self.expr + 1, 0), 1)
        differs = minimum(maximum(self.expr, -self.expr), 1)
        return differs if self.test == "!=" else 1 - differs


class Junction(NamedTuple):
    """Make one with `all_of` or `any_of`."""

    word: Literal["and", "or"]
    parts: tuple["Condition", ...]
    symbols: frozenset[str] = frozenset()

    @property
    def key(self) -> str:
        return f"{self.word}({','.join(part.key for part in self.parts)})"

    def at(self, sizes: Mapping[str, Any]) -> Any:
        join = operator.and_ if self.word == "and" else operator.or_
        return reduce(join, (part.at(sizes) for part in self.parts), self.word == "and")

    def negated(self) -> "Condition":
        return joined("or" if self.word == "and" else "and", [part.negated() for part in self.parts])

    def mapped(self, change: Callable[[Expr], Expr]) -> "Condition":
        return joined(self.word, [part.mapped(change) for part in self.parts])

    def relations(self) -> list[Relation]:
        return [relation for part in self.parts for relation in part.relations()]


Condition = Relation | Junction
ALWAYS = Junction("and", ())
NEVER = Junction("or", ())


def at_least(a: Expr | int, b: Expr | int) -> Condition:
    difference = as_expr(a) - b
    if difference.number is not None:
        return ALWAYS if difference.number >= 0 else NEVER
    return Relation(difference // _common_factor(difference), ">=")


def equal(a: Expr | int, b: Expr | int) -> Condition:
    difference = as_expr(a) - b
    if difference.number is not None:
        return ALWAYS if difference.number == 0 else NEVER
    factor = _common_factor(difference) * (1 if difference.leading[1] > 0 else -1)
    return NEVER if difference.offset % factor else Relation(difference // factor, "==")


def _common_factor(expr: Expr) -> int:
    return math.gcd(*(factor for monomial, factor in expr.terms.items() if monomial))


def parts_of(condition: Condition, word: str) -> tuple[Condition, ...]:
    """What `word` joins in it, which may be just itself."""
    return condition.parts if isinstance(condition, Junction) and condition.word == word else (condition,)


def joined(word: Literal["and", "or"], conditions: Iterable[Condition]) -> Condition:
    parts = {part for condition in conditions for part in parts_of(condition, word)}
    decisive = NEVER if word == "and" else ALWAYS
    if decisive in parts or any(isinstance(part, Relation) and part.negated() in parts for part in parts):
        return decisive
    if len(parts) == 1:
        return parts.pop()
    symbols = frozenset[str]().union(*(part.symbols for part in parts))
    return Junction(word, tuple(sorted(parts, key=lambda part: part.key)), symbols)


def all_of(*conditions: Condition) -> Condition:
    return joined("and", conditions)


def any_of(*conditions: Condition) -> Condition:
    return joined("or", conditions)


def is_one(condition: Condition) -> bool:
    """Whether it says that a symbol is 1, which is what lets that size broadcast."""
    return len(condition.symbols) == 1 and condition == equal(symbol(*condition.symbols), 1)


def substituted(condition: Condition, values: Mapping[str, Expr | int]) -> Condition:
    if condition.symbols.isdisjoint(values):
        return condition
    return condition.mapped(lambda expr: expr.substituted(values))


def without_extreme(relation: Relation) -> Condition:
    """A comparison of one minimum or maximum, as comparisons of its arguments; any other as it is."""
    expr = relation.expr
    extremes = [atom for atom in expr.atoms if atom.kind in ("min", "max")]
    if len(extremes) != 1 or [monomial for monomial in expr.terms if extremes[0] in monomial] != [(extremes[0],)]:
        return relation
    atom, factor = extremes[0], expr.terms[extremes[0],]
    cases = [expr + (argument - of_atom(atom)) * factor for argument in atom.arguments]
    largest = (atom.kind == "max") == (factor > 0)  # `expr` is the largest of the cases, or else the least
    if relation.test == ">=":
        return joined("or" if largest else "and", [at_least(case, 0) for case in cases])
    bounded = (at_least(0, case) if largest else at_least(case, 0) for case in cases)
    zero = all_of(*bounded, any_of(*(equal(case, 0) for case in cases)))
    return zero if relation.test == "==" else zero.negated()


def solved(condition: Condition, order: Callable[[str], Any]) -> tuple[str, Expr] | None:
    """For an equation that defines a symbol, the last such symbol in `order` and its formula."""
    if not isinstance(condition, Relation) or condition.test != "==":
        return None
    expr, found = condition.expr, {}
    for atom in expr.atoms:
        factor = expr.terms.get((atom,), 0)
        if atom.kind == "symbol" and abs(factor) == 1:
            formula = (Expr({(atom,): factor}) - expr) * factor
            if atom not in formula.symbols:
                found[str(atom)] = formula
    return max(found.items(), key=lambda item: order(item[0]), default=None)


def link_in(condition: Condition) -> Condition | None:
    """The equation between inputs that a condition is, but for sizes of 1, which broadcast."""
    cases = [case for case in parts_of(condition, "or") if not is_one(case)]
    return cases[0] if len(cases) == 1 and len(cases[0].symbols) > 1 and solved(cases[0], str) else None
