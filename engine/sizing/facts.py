"""What follows from the conditions so far. An answer is proved, or it is None."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy

from engine.sizing.algebra import Atom, Expr, as_expr, of_atom, product
from engine.sizing.conditions import (
    ALWAYS,
    NEVER,
    Condition,
    Junction,
    Relation,
    at_least,
    equal,
    joined,
    parts_of,
    solved,
    substituted,
    without_extreme,
)
from engine.sizing.periodic import ANY_SIZE, Allowed, Aperiodic

Bounds = tuple[float, float]

_MOST_CASES = 3  # minima and maxima of one formula that are taken apart
_LONGEST_PRODUCT = 6  # whose atoms are counted from their least values, each of which doubles the terms


class Facts:
    """Immutable. Every symbol is at least 1, and an equation is solved for the latest of its `symbols`."""

    def __init__(self, symbols: Sequence[str] = (), memory: int | None = None) -> None:
        """Once a symbol is defined, only its last `memory` conditions are kept, which bounds the cost of a guard."""
        self._memory = memory
        self._places = {name: place for place, name in enumerate(symbols)}
        self.definitions: Mapping[str, Expr] = {}  # of the symbols that equations gave
        self.impossible = False
        self._conditions: tuple[Condition, ...] = ()  # all the others, on the remaining symbols
        self._allowed: Mapping[str, Allowed] = {}  # by the conditions on one symbol
        self.joint: tuple[Condition, ...] = ()  # those that relate several symbols, or have no table
        self._forget()

    def _forget(self) -> None:
        self._extended: dict[Condition, Facts] = {}
        self._decided: dict[Condition, bool | None] = {}
        self._bounded: dict[Expr, Bounds] = {}
        self._simplified: dict[Expr, Expr] = {}

    def place(self, symbol: str) -> int:
        return self._places.get(symbol, len(self._places))

    def allowed(self, symbol: str) -> Allowed:
        """The sizes that the conditions on this symbol alone leave."""
        return self._allowed.get(symbol, ANY_SIZE)

    def assuming(self, condition: Condition) -> "Facts":
        if condition == ALWAYS:
            return self
        if condition not in self._extended:
            facts = self._extended[condition] = copy(self)
            facts._add(list(parts_of(condition, "and")))
            facts._forget()
        return self._extended[condition]

    def _add(self, waiting: list[Condition]) -> None:
        while waiting and not self.impossible:
            condition = substituted(waiting.pop(), self.definitions)
            if isinstance(condition, Junction) and condition.word == "and":
                waiting += condition.parts
            elif condition == NEVER:
                self.impossible = True
            elif definition := solved(condition, self.place):
                waiting += self._define(*definition)
            else:
                self._conditions += (condition,)
                self._restrict(condition)

    def _define(self, name: str, formula: Expr) -> list[Condition]:
        """Gives the conditions that have to be added again, without the symbol."""
        self.definitions = {n: f.substituted({name: formula}) for n, f in self.definitions.items()} | {name: formula}
        stale = [condition for condition in self._conditions if name in condition.symbols]
        self._conditions = tuple(condition for condition in self._conditions if name not in condition.symbols)
        self.joint = tuple(condition for condition in self.joint if name not in condition.symbols)
        return [*stale[-(self._memory or 0) :], at_least(formula, 1)]

    def _restrict(self, condition: Condition) -> None:
        if len(condition.symbols) == 1:
            with suppress(Aperiodic):
                (name,) = condition.symbols
                allowed = self.allowed(name).both(Allowed.by(condition))
                self._allowed = {**self._allowed, name: allowed}
                self.impossible = not allowed.table.any()
                return
        self.joint += (condition,)

    def decide(self, condition: Condition) -> bool | None:
        """Whether the condition holds at all the sizes that are left, or at none of them."""
        if condition not in self._decided:
            self._decided[condition] = self.impossible or self._decide(substituted(condition, self.definitions))
        return self._decided[condition]

    def proves(self, condition: Condition, depth: int = 1) -> bool:
        """Like `decide`, but it also goes through the cases of up to `depth` facts that have an "or"."""
        if (known := self.decide(condition)) is not None or not depth:
            return bool(known)
        symbols = substituted(condition, self.definitions).symbols
        choices = [fact.parts for fact in self.joint if isinstance(fact, Junction) and fact.symbols & symbols]
        return any(
            all(self.assuming(case).proves(condition, depth - 1) for case in cases) for cases in choices[-_MOST_CASES:]
        )

    def _decide(self, condition: Condition) -> bool | None:
        if condition in self.joint:
            return True
        if len(condition.symbols) == 1:
            with suppress(Aperiodic):
                if (known := self.allowed(*condition.symbols).decides(condition)) is not None or not self.joint:
                    return known
        if isinstance(condition, Junction):
            answers = {self.decide(part) for part in condition.parts}
            decisive = condition.word == "or"
            return decisive if decisive in answers else None if None in answers else not decisive
        if condition.negated() in self.joint:
            return False
        low, high = self._related_bounds(condition.expr)
        if condition.test == ">=":
            return True if low >= 0 else False if high < 0 else None
        if low == high == 0:
            return condition.test == "=="
        return condition.test == "!=" if low > 0 or high < 0 else None

    def _related_bounds(self, expr: Expr) -> Bounds:
        """Bounds that also use one fact which relates several symbols, and shares a term with the formula."""
        low, high = self.bounds(expr)
        for fact in self.joint:
            if isinstance(fact, Relation) and fact.test != "!=" and any(fact.expr.terms.keys() & expr.terms):
                for positive in (fact.expr, -fact.expr) if fact.test == "==" else (fact.expr,):
                    low, high = max(low, self.bounds(expr - positive)[0]), min(high, self.bounds(expr + positive)[1])
        return low, high

    def bounds(self, expr: Expr) -> Bounds:
        """The least and the most that it can be, or wider bounds."""
        if expr not in self._bounded:
            self._bounded[expr] = self._bounds(expr.substituted(self.definitions))
        return self._bounded[expr]

    def _bounds(self, expr: Expr) -> Bounds:
        if expr.number is not None:
            return expr.number, expr.number
        if len(expr.symbols) == 1:
            with suppress(Aperiodic):
                return self.allowed(*expr.symbols).bounds(expr)
        extremes = [atom for atom in expr.atoms if atom.kind in ("min", "max") and (atom,) in expr.terms]
        if 0 < len(extremes) <= _MOST_CASES:  # r + max(a, b) is max(r + a, r + b)
            atom, factor = extremes[0], expr.terms[extremes[0],]
            lows, highs = zip(*(self.bounds(expr + (part - of_atom(atom)) * factor) for part in atom.arguments))
            pick = max if (atom.kind == "max") == (factor > 0) else min
            return pick(lows), pick(highs)
        low, high = self._expanded_bounds(expr)
        number, factors = (expr - expr.offset).factors
        if len(factors) > 1:
            other = _product([(number, number), *map(self.bounds, factors)])
            low, high = max(low, other[0] + expr.offset), min(high, other[1] + expr.offset)
        return low, high

    def _expanded_bounds(self, expr: Expr) -> Bounds:
        """Term by term, after counting each atom from its least value: that proves (a - 1) * (b - 1) >= 0."""
        spans = {atom: self._atom_bounds(atom) for atom in expr.atoms}
        is_short = len(expr.leading[0]) <= _LONGEST_PRODUCT
        least = {atom: int(low) if is_short and math.isfinite(low) else 0 for atom, (low, _) in spans.items()}
        low = high = 0.0
        for monomial, factor in expr.mapped(lambda atom: of_atom(atom) + least[atom]).terms.items():
            term = _product([(factor, factor), *((spans[a][0] - least[a], spans[a][1] - least[a]) for a in monomial)])
            low, high = low + term[0], high + term[1]
        return low, high

    def _atom_bounds(self, atom: Atom) -> Bounds:
        if atom.kind == "symbol":
            return self.bounds(of_atom(atom))
        lows, highs = zip(*map(self.bounds, atom.arguments))
        if atom.kind != "floor":
            pick = min if atom.kind == "min" else max
            return pick(lows), pick(highs)
        if lows[0] < 0 or lows[1] < 1:
            return -math.inf, math.inf
        return lows[0] // highs[1], highs[0] // lows[1] if math.isfinite(highs[0]) else math.inf

    def simplified(self, expr: Expr) -> Expr:
        """Without the arguments of minima and maxima that never win, and with one rounding for several."""
        if all(atom.kind == "symbol" for atom in expr.atoms):
            return expr
        if expr not in self._simplified:
            simpler = self._pruned(expr)
            if len(simpler.symbols) == 1 and len(simpler.atoms) > 1:
                with suppress(Aperiodic):
                    simpler = self.allowed(*simpler.symbols).refitted(simpler)
            self._simplified[expr] = simpler
        return self._simplified[expr]

    def shortest(self, expr: Expr) -> Expr:
        """For people: each factor as the conditions on its symbol allow, such as `h` for `32 * ((h + 31) // 32)`."""
        number, factors = self.simplified(expr.substituted(self.definitions)).factors
        parts = []
        for factor in factors:
            scaled = self._shortest_factor(factor * number)
            # The number may undo a division, or part of one.
            if scaled.factors[0] == 1 or all(atom.kind == "symbol" for atom in scaled.atoms):
                factor, number = scaled, 1
            parts.append(self._shortest_factor(factor))
        return product([number, *parts])

    def _shortest_factor(self, expr: Expr) -> Expr:
        if len(expr.symbols) == 1 and (expr.atom is None or expr.atom.kind != "symbol"):
            with suppress(Aperiodic):
                if (fitted := self.allowed(*expr.symbols).refitted(expr)) is not expr:
                    return fitted
        return expr.mapped(
            lambda atom: atom.of(map(self.shortest, atom.arguments)) if atom.arguments else of_atom(atom)
        )

    def _pruned(self, expr: Expr) -> Expr:
        def change(atom: Atom) -> Expr:
            if atom.kind == "symbol":
                return of_atom(atom)
            arguments = [self.simplified(argument) for argument in atom.arguments]
            for loser in list(arguments) if atom.kind != "floor" else ():
                leads = ((a - loser if atom.kind == "max" else loser - a) for a in arguments if a is not loser)
                if any(self.proves(at_least(lead, 0)) for lead in leads):
                    arguments = [argument for argument in arguments if argument is not loser]
            if atom.kind == "floor" and arguments[1].number is None and (ratio := self._ratio(*arguments)):
                return as_expr(ratio)
            return atom.of(arguments)

        return expr.mapped(change)

    def _ratio(self, dividend: Expr, divisor: Expr) -> int | None:
        """The quotient, if the facts make it one number. Large sizes suggest which."""
        sizes = dict.fromkeys(dividend.symbols | divisor.symbols, 2**40)
        guess = round(dividend.at(sizes) / (divisor.at(sizes) or 1))
        return guess if self.bounds(divisor)[0] > 0 and self.decide(equal(dividend, divisor * guess)) else None

    def reduced(self, condition: Condition) -> Condition:
        """The part of a condition that is still open."""
        if (known := self.decide(condition)) is not None:
            return ALWAYS if known else NEVER
        if isinstance(condition, Junction):
            return joined(condition.word, map(self.reduced, condition.parts))
        simpler = condition.mapped(self.simplified)
        cases = without_extreme(simpler) if isinstance(simpler, Relation) else simpler
        return simpler if cases is simpler else self.reduced(cases)


def _product(spans: Sequence[Bounds]) -> Bounds:
    low = high = 1.0
    for span in spans:
        corners = [a * b if a and b else 0 for a in (low, high) for b in span]
        low, high = min(corners), max(corners)
    return low, high
