"""Runs a shape rule along every branch that some size can take, and joins the results.

A comparison that the facts leave open is a guard. The rule is run again for each way in which its guards can come out,
so the result does not depend on the example: the branches on which the rule holds make its condition, and their sizes
are merged into one formula.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from engine.sizing.algebra import Expr, cancelled, maximum, minimum, product
from engine.sizing.conditions import ALWAYS, NEVER, Condition, Relation, all_of, any_of, at_least, equal, parts_of
from engine.sizing.facts import Facts
from engine.sizing.periodic import Aperiodic, tail_of
from engine.sizing.symbolic import Underivable

_MOST_BRANCHES = 256
# A product of sizes that come as data doubles its terms with each size, and settling it costs about their square.
_PLAIN_TERMS = 4
_MOST_EFFORT = 12_000
_UNREACHED = 2**30  # no size gets here: such numbers are limits of memory, or stand for "to the end"


class Outcome(NamedTuple):
    holds: Condition  # where the rule passes
    form: Any = None  # what cannot be merged, such as ranks
    numbers: Sequence[Expr] = ()
    detail: Any = None  # of any one branch, and of one that passes if there is such
    assumed: Condition = ALWAYS  # where branches differ in form, the guards of the example's


class Explorer:
    """The judge of the SymInts of one trace."""

    def __init__(self, facts: Facts, example: Mapping[str, int]) -> None:
        self.facts, self.example = facts, example
        self.found: set[str] = set()  # the symbols of sizes that the data decides
        self._forced: Sequence[bool] | None = None  # None between explorations
        self._guards: list[Relation] = []
        self._runs = self._effort = 0
        self._equalities: dict[tuple[Facts, Expr, Expr], bool | list[Condition]] = {}  # each run repeats its start

    def at_least(self, a: Expr, b: Expr) -> bool:
        margin = a - b
        if abs(margin.offset) >= _UNREACHED:
            return margin.offset > 0
        self._spend(margin)
        condition = at_least(margin, 0)
        return bool(condition.at(self.example)) if self._forced is None else self._branch(condition)

    def equal(self, a: Expr, b: Expr) -> bool:
        if a == b:
            return True
        if self._forced is None or abs(a.offset - b.offset) >= _UNREACHED:
            return False
        key = self.facts, a, b
        if key not in self._equalities:
            self._spend(a - b)
            known = self.facts.decide(equal(a, b))
            self._equalities[key] = _equations(*key) if known is None else known
        parts = self._equalities[key]
        return parts if isinstance(parts, bool) else all(map(self._branch, parts))

    def _spend(self, margin: Expr) -> None:
        if self._forced is not None and len(margin.terms) > _PLAIN_TERMS and self.found & margin.symbols:
            self._effort += len(margin.terms) ** 2
            if self._effort > _MOST_EFFORT:
                raise Underivable

    def _branch(self, guard: Condition) -> bool:
        if (known := self.facts.decide(guard)) is not None:
            return known
        assert isinstance(guard, Relation) and self._forced is not None
        place = len(self._guards)
        if place >= _MOST_BRANCHES:  # each guard would take a run of its own
            raise Underivable
        taken = self._forced[place] if place < len(self._forced) else True
        self._guards.append(guard)
        self.facts = self.facts.assuming(guard if taken else guard.negated())
        return taken

    def explore(self, rule: Callable[[], Outcome]) -> Outcome:
        """The outcomes of all the rule's branches, as one."""
        self._runs = self._effort = 0
        self._equalities.clear()
        return self._below(rule, self.facts, [], self._run(rule, []))

    def _run(self, rule: Callable[[], Outcome], forced: list[bool]) -> tuple[list[Relation], Outcome]:
        self._runs += 1
        if self._runs > _MOST_BRANCHES:
            raise Underivable
        facts, self._forced, self._guards = self.facts, forced, []
        try:
            return self._guards, rule()
        finally:
            self.facts, self._forced = facts, None

    def _below(
        self, rule: Callable[[], Outcome], facts: Facts, taken: list[bool], run: tuple[list[Relation], Outcome]
    ) -> Outcome:
        """The branches that start with `taken`. `run` is the one on which all later guards hold."""
        guards, outcome = run
        if len(guards) == len(taken):
            return outcome
        guard, other = guards[len(taken)], [*taken, False]
        yes = self._below(rule, facts.assuming(guard), [*taken, True], run)
        no = self._below(rule, facts.assuming(guard.negated()), other, self._run(rule, other))
        holds = _either(facts, guard, yes.holds, no.holds)
        if NEVER in (yes.holds, no.holds):
            return (yes if no.holds == NEVER else no)._replace(holds=holds)
        if yes.form != no.form:
            kept, side = (yes, guard) if guard.at(self.example) else (no, guard.negated())
            return kept._replace(holds=all_of(side, kept.holds), assumed=all_of(side, kept.assumed))
        sides = facts.assuming(guard).assuming(yes.holds), facts.assuming(guard.negated()).assuming(no.holds)
        numbers = [a if a == b else _merged(facts, guard, sides, a, b) for a, b in zip(yes.numbers, no.numbers)]
        return Outcome(holds, yes.form, numbers, yes.detail, _either(facts, guard, yes.assumed, no.assumed))


def _either(facts: Facts, guard: Relation, yes: Condition, no: Condition) -> Condition:
    """`yes` where the guard holds, and `no` elsewhere."""
    if yes == no:
        return yes
    if NEVER in (yes, no):
        return all_of(guard, yes) if no == NEVER else all_of(guard.negated(), no)
    if ALWAYS in (yes, no):
        return any_of(guard, no) if yes == ALWAYS else any_of(guard.negated(), yes)
    on_yes, on_no = facts.assuming(guard).assuming(yes), facts.assuming(guard.negated()).assuming(no)
    parts = parts_of(yes, "and"), parts_of(no, "and")
    shared = {p for p in parts[0] if p in parts[1] or on_no.decide(p)} | {p for p in parts[1] if on_yes.decide(p)}
    if shared:
        yes, no = (all_of(*(part for part in side if part not in shared)) for side in parts)
        return all_of(*shared, _either(facts, guard, yes, no))
    return any_of(all_of(guard, yes), all_of(guard.negated(), no))


def _merged(facts: Facts, guard: Relation, sides: tuple[Facts, Facts], yes: Expr, no: Expr) -> Expr:
    """A formula that is `yes` where the guard holds, and `no` elsewhere."""
    on_yes, on_no = sides
    fitting = [expr for expr, side in ((no, on_yes), (yes, on_no)) if side.proves(equal(yes, no))]
    if fitting:
        return min(fitting, key=lambda expr: len(expr.key))
    for depth in (1, 2):
        if on_yes.proves(at_least(yes, no), depth) and on_no.proves(at_least(no, yes), depth):
            return facts.simplified(maximum(yes, no))
        if on_yes.proves(at_least(no, yes), depth) and on_no.proves(at_least(yes, no), depth):
            return facts.simplified(minimum(yes, no))
    return no + (yes - no) * facts.simplified(guard.indicator())


def _equations(facts: Facts, a: Expr, b: Expr) -> list[Condition]:
    """`a == b`, as simpler equations where it can be, such as one for the height and one for the width."""
    number, factors = (a - b).factors
    open_factors = [factor for factor in factors if facts.decide(equal(factor, 0)) is not False]
    whole = equal(product([number, *open_factors]), 0)
    left, right, shared = cancelled(a, b)
    if len(whole.symbols) < 2 or any(facts.decide(equal(factor, 0)) is not False for factor in shared):
        return [whole]
    # Two products of positive factors, of which one is never ahead on any symbol, are equal only if all factors are.
    names, margins = sorted(left.symbols | right.symbols), []
    if any(len(factor.symbols) > 1 for factor in left.factors[1] + right.factors[1]):
        return [whole]
    top, bottom = left.factors[0], right.factors[0]
    for name in names:
        ours, theirs = (product(f for f in side.factors[1] if name in f.symbols) for side in (left, right))
        try:
            ratio = tail_of(ours).slope / tail_of(theirs).slope
        except (Aperiodic, ZeroDivisionError):
            return [whole]
        if ratio <= 0 or facts.bounds(ours)[0] < 0 or facts.bounds(theirs)[0] < 0:
            return [whole]
        margins.append(ours * ratio.denominator - theirs * ratio.numerator)
        top, bottom = top * ratio.numerator, bottom * ratio.denominator
    positive = facts.bounds(left)[0] > 0 or facts.bounds(right)[0] > 0
    lows, highs = zip(*map(facts.bounds, margins))
    if top == bottom and positive and (min(lows) >= 0 or max(highs) <= 0):
        return [equal(margin, 0) for margin in margins]
    return [whole]
