"""Stored numbers whose meaning is settled later, by what their results have to join."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

from engine.ir.graph import Node
from engine.sizing.algebra import Expr, as_expr
from engine.sizing.baked.findings import Doubt, Point
from engine.sizing.conditions import equal, solved
from engine.sizing.tracer import Tracer


class Guess(NamedTuple):
    """What a number is taken for if nothing joins its result."""

    readings: Sequence[Expr]  # the likeliest first
    sentence: str = ""  # the doubt, at sizes where the readings part


class Unknown(NamedTuple):
    node: Node
    guess: Callable[[], Guess]  # asked at the end, when the unknowns before it are settled


def multiples(example: Point, names: Sequence[str]) -> list[Point]:
    """Sizes at which to tell formulas apart. Multiples of a size that divides evenly do so too."""
    return [
        {**example, **{name: example[name] * factor for name, factor in zip(names, cycle(factors))}}
        for factors in ((2, 3, 5, 7, 4), (3, 2, 4, 5, 7, 6))
    ]


class Unknowns:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._inputs = list(tracer.example)
        self._probes = multiples(tracer.example, self._inputs)
        self._order = {name: place for place, name in enumerate(self._inputs)}
        self._open: dict[str, Unknown] = {}
        self._defined: dict[str, Expr] = {}
        self._resolved: dict[Expr, Expr] = {}
        self._pending: dict[str, list[Expr]] = {}  # by unknown, formulas that must be 0 and that define none

    def new(self, node: Node, value: int, guess: Callable[[], Guess]) -> Expr:
        name = f"?{len(self._order)}"
        self._order[name] = len(self._order)
        self._open[name] = Unknown(node, guess)
        return self._tracer.symbol(name, value)

    def resolved(self, formula: Expr) -> Expr:
        """Without the symbols that are defined by now."""
        if self._defined.keys().isdisjoint(formula.symbols):
            return formula
        known = self._resolved.get(formula, formula)
        while stale := [name for name in known.symbols if name in self._defined]:
            known = known.substituted({name: self._defined[name] for name in stale})
        self._resolved[formula] = known
        return known

    def is_settled(self, formula: Expr) -> bool:
        return self._open.keys().isdisjoint(self.resolved(formula).symbols)

    def is_zero(self, formula: Expr) -> bool:
        """Whether a settled formula is 0, at least at the sizes that divide as evenly as the old ones."""
        return not any(self.resolved(formula).at(probe) for probe in self._probes)

    def equate(self, a: Expr, b: Expr) -> None:
        difference = self.resolved(a - b)
        unknown = [name for name in difference.symbols if name in self._open]
        definition = solved(equal(difference, 0), self._order.__getitem__)
        if definition and (definition[0] in unknown or (not unknown and definition[1].symbols)):
            self._define(*definition)
            return
        for name in unknown:
            self._pending.setdefault(name, []).append(difference)

    def fix(self, formula: Expr) -> None:
        """The formula has to keep its value. If it has only unknowns, they keep theirs."""
        names = self.resolved(formula).symbols
        if names <= self._open.keys():
            for name in names:
                self._define(name, as_expr(self._tracer.example[name]))

    def _define(self, name: str, formula: Expr) -> None:
        self._defined[name] = formula
        self._open.pop(name, None)
        for difference in self._pending.pop(name, ()):
            self.equate(difference, as_expr(0))

    def settle(self) -> list[Doubt]:
        """Give each unknown that is still open its likeliest reading."""
        doubts = []
        for name in list(self._open):
            if name in self._open:
                node, guess = self._open[name]
                readings, sentence = guess()
                readings = [self.resolved(reading) for reading in readings]
                readings = [reading for reading in readings if self._fits({name: reading})] or readings
                self._define(name, readings[0])
                if sentence and len(set(readings)) > 1:
                    doubts.append(Doubt(node, sentence, tuple(readings)))
        return doubts

    def _fits(self, reading: Mapping[str, Expr]) -> bool:
        (name,) = reading
        differences = (self.resolved(pending).substituted(reading) for pending in self._pending.get(name, ()))
        return all(self.is_zero(difference) for difference in differences if self.is_settled(difference))
