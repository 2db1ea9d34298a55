"""Settles questions about a single size exactly.

From some size on, a formula of one symbol repeats with a period, rising by the same amount each time. A table up to
the end of the first such period therefore says everything about all sizes.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from engine.sizing.algebra import Atom, Expr, as_expr, symbol
from engine.sizing.conditions import Condition

_LONGEST_TABLE = 2**18


class Tail(NamedTuple):
    """From `start` on, `period` more in the size adds `slope * period` to the formula."""

    slope: Fraction
    period: int
    start: int


class Aperiodic(Exception):
    """A formula is not linear in the end, or its table would be too long."""


def tail_of(expr: Expr) -> Tail:
    tails = {atom: _atom_tail(atom) for atom in expr.atoms}
    slope = Fraction()
    for monomial, factor in expr.terms.items():
        rising = [atom for atom in monomial if tails[atom].slope]
        level = [atom for atom in monomial if not tails[atom].slope]
        if len(rising) > 1 or (rising and any(tails[atom].period > 1 for atom in level)):
            raise Aperiodic
        if rising:
            ends = (atom.at(dict.fromkeys(atom.symbols, tails[atom].start)) for atom in level)
            slope += factor * tails[rising[0]].slope * math.prod(ends)
    return _together(tails.values())._replace(slope=slope)


def _atom_tail(atom: Atom) -> Tail:
    if atom.kind == "symbol":
        return Tail(Fraction(1), 1, 1)
    if atom.kind == "floor":
        dividend, step = tail_of(atom.arguments[0]), atom.arguments[1].number
        if not step:
            raise Aperiodic
        slope = dividend.slope / step
        return Tail(slope, dividend.period * (slope * dividend.period).denominator, dividend.start)
    tails = [tail_of(argument) for argument in atom.arguments]
    crossings = [_sign_tail(a - b) for place, a in enumerate(atom.arguments) for b in atom.arguments[:place]]
    slope = (min if atom.kind == "min" else max)(tail.slope for tail in tails)
    return _together([*tails, *crossings])._replace(slope=slope)


def _sign_tail(expr: Expr) -> Tail:
    """From where, and with what period, the formula's sign repeats."""
    slope, period, start = tail = tail_of(expr)
    if not slope:
        return tail
    values = expr.at(dict.fromkeys(expr.symbols, np.arange(start, start + period)))
    behind = -int((values if slope > 0 else -values).min())
    return Tail(Fraction(), 1, start + period * max(behind // abs(slope * period) + 1, 0))


def _together(tails: Iterable[Tail]) -> Tail:
    period, start = 1, 1
    for tail in tails:
        period, start = math.lcm(period, tail.period), max(start, tail.start)
    if start + period > _LONGEST_TABLE:
        raise Aperiodic
    return Tail(Fraction(), period, start)


class Allowed(NamedTuple):
    """A set of sizes: `table[size - 1]` says whether one is in it, and the table's last `period` entries repeat."""

    table: np.ndarray
    period: int

    @classmethod
    def by(cls, condition: Condition) -> "Allowed":
        """The sizes at which a condition on one symbol holds."""
        _, period, start = _together(_sign_tail(relation.expr) for relation in condition.relations())
        sizes = np.arange(1, start + period)
        return cls(np.broadcast_to(condition.at(dict.fromkeys(condition.symbols, sizes)), sizes.shape), period)

    @property
    def start(self) -> int:
        return len(self.table) - self.period + 1

    @property
    def endless(self) -> bool:
        return bool(self.table[-self.period :].any())

    def has(self, sizes: np.ndarray) -> np.ndarray:
        return self.table[np.minimum(sizes, self.start + (sizes - self.start) % self.period) - 1]

    def members(self, *others: Tail) -> np.ndarray:
        """Its sizes, up to the end of the first period that it shares with these."""
        _, period, start = _together([self.tail, *others])
        sizes = np.arange(1, start + period)
        return sizes[self.has(sizes)]

    @property
    def tail(self) -> Tail:
        return Tail(Fraction(), self.period, self.start)

    def both(self, other: "Allowed") -> "Allowed":
        _, period, start = _together([self.tail, other.tail])
        sizes = np.arange(1, start + period)
        return Allowed(self.has(sizes) & other.has(sizes), period)

    def decides(self, condition: Condition) -> bool | None:
        """True if the condition holds at all of these sizes, and False if at none."""
        other = Allowed.by(condition)
        holds = other.has(self.members(other.tail))
        return True if holds.all() else None if holds.any() else False

    def bounds(self, expr: Expr) -> tuple[float, float]:
        tail = tail_of(expr)
        values = expr.at(dict.fromkeys(expr.symbols, self.members(tail)))
        if not values.size:
            return math.inf, -math.inf
        slope = tail.slope if self.endless else 0
        return -math.inf if slope < 0 else int(values.min()), math.inf if slope > 0 else int(values.max())

    def refitted(self, expr: Expr) -> Expr:
        """The same values at these sizes as `k * ((a * size + b) // d) + c`, if they have that form."""
        tail, (name,) = tail_of(expr), expr.symbols
        sizes = self.members(tail)
        if not sizes.size:
            return expr
        values = expr.at({name: sizes})
        first, rise = int(values[0]), values - values[0]
        slope = tail.slope if self.endless or rise.any() else Fraction()
        if not slope:
            return expr if rise.any() else as_expr(first)
        for scale in (1, math.gcd(*rise.tolist(), (slope * tail.period).numerator)):
            a, d = (slope / scale).as_integer_ratio()
            shifts = rise // scale * d - a * sizes
            least, most = int(shifts.max()), int(shifts.min()) + d - 1
            if least <= most:
                b = most // d * d if most // d * d >= least else most
                return (symbol(name) * a + b) // d * scale + first
        return expr


ANY_SIZE = Allowed(np.ones(1, bool), 1)
