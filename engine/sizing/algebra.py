"""Formulas of sizes: integer polynomials over symbols and over floor divisions, minima and maxima of formulas.

Arithmetic keeps a formula in normal form, so that most formulas that are equal also compare equal.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, reduce
from typing import Any, Literal

import numpy as np


class Atom(str):
    """What polynomials are made of. Its text is its identity, and the order of atoms."""

    kind: Literal["symbol", "floor", "min", "max"]
    arguments: tuple["Expr", ...]  # of a floor, the dividend and the divisor
    symbols: frozenset[str]

    def __new__(cls, kind: Any, arguments: tuple["Expr", ...] = (), name: str = "") -> "Atom":
        self = super().__new__(cls, name or f"{kind}({','.join(argument.key for argument in arguments)})")
        self.kind, self.arguments = kind, arguments
        self.symbols = frozenset([name] if name else ()).union(*(argument.symbols for argument in arguments))
        return self

    def at(self, sizes: Mapping[str, Any]) -> Any:
        if self.kind == "symbol":
            return sizes[self]
        values = [argument.at(sizes) for argument in self.arguments]
        if self.kind == "floor":  # a divisor of 0 only occurs at sizes that some condition refuses
            return values[0] // (values[1] + (values[1] == 0))
        if all(isinstance(value, int) for value in values):
            return min(values) if self.kind == "min" else max(values)
        return reduce(np.minimum if self.kind == "min" else np.maximum, values)

    def of(self, arguments: Iterable["Expr"]) -> "Expr":
        """The same function of other arguments."""
        return _floor_divide(*arguments) if self.kind == "floor" else _extreme(self.kind, arguments)


Monomial = tuple[Atom, ...]  # sorted, with repeats for powers; the constant term has ()


class Expr:
    """An immutable formula. `==` compares normal forms; `conditions` has the comparisons of values."""

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = {monomial: factor for monomial, factor in terms.items() if factor}

    @cached_property
    def key(self) -> str:
        return "".join(f"{factor:+}{'*'.join(monomial)}" for monomial, factor in sorted(self.terms.items()))

    @cached_property
    def atoms(self) -> list[Atom]:
        return sorted({atom for monomial in self.terms for atom in monomial})

    @cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset[str]().union(*(atom.symbols for atom in self.atoms))

    @property
    def offset(self) -> int:
        """The constant term."""
        return self.terms.get((), 0)

    @property
    def number(self) -> int | None:
        """The value, if it is a constant."""
        return None if any(self.terms) else self.offset

    @property
    def atom(self) -> Atom | None:
        """The atom, if it is nothing more."""
        return self.atoms[0] if len(self.atoms) == 1 and self.terms == {(self.atoms[0],): 1} else None

    @property
    def leading(self) -> tuple[Monomial, int]:
        """The first term in graded lexicographic order."""
        return min(self.terms.items(), key=lambda term: (-len(term[0]), term[0]), default=((), 0))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Expr):
            return self.terms == other.terms
        return self.number is not None and self.number == other

    def __hash__(self) -> int:
        return hash(self.key if self.number is None else self.number)

    def __repr__(self) -> str:
        return f"Expr({self.key or 0})"

    def __add__(self, other: "Expr | int") -> "Expr":
        terms = dict(self.terms)
        for monomial, factor in as_expr(other).terms.items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return Expr(terms)

    def __mul__(self, other: "Expr | int") -> "Expr":
        if not isinstance(other, Expr):
            return Expr({monomial: factor * int(other) for monomial, factor in self.terms.items()})
        terms: dict[Monomial, int] = {}
        for left, factor in self.terms.items():
            for right, other_factor in other.terms.items():
                monomial = tuple(sorted(left + right))
                terms[monomial] = terms.get(monomial, 0) + factor * other_factor
        return Expr(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Expr":
        return self * -1

    def __sub__(self, other: "Expr | int") -> "Expr":
        return self + -other

    def __rsub__(self, other: int) -> "Expr":
        return -self + other

    def __floordiv__(self, other: "Expr | int") -> "Expr":
        return _floor_divide(self, as_expr(other))

    def __mod__(self, other: "Expr | int") -> "Expr":
        return self - self // other * other

    def at(self, sizes: Mapping[str, Any]) -> Any:
        """The value at these sizes, which are ints or numpy arrays of them."""
        values = {atom: atom.at(sizes) for atom in self.atoms}
        try:
            return sum(math.prod((values[atom] for atom in term), start=factor) for term, factor in self.terms.items())
        except OverflowError:  # a coefficient that int64 does not hold
            return self.at({name: np.asarray(sizes[name], object) for name in self.symbols})

    def mapped(self, change: Callable[[Atom], "Expr"]) -> "Expr":
        """With each atom of the outermost polynomial replaced."""
        values = {atom: change(atom) for atom in self.atoms}
        if all(value.atom == atom for atom, value in values.items()):
            return self
        products = (product([factor, *(values[atom] for atom in term)]) for term, factor in self.terms.items())
        return sum(products, as_expr(0))

    def substituted(self, values: Mapping[str, "Expr | int"]) -> "Expr":
        """With formulas or numbers in the place of some symbols."""

        def change(atom: Atom) -> Expr:
            if atom.kind == "symbol":
                return as_expr(values.get(atom, of_atom(atom)))
            return atom.of(argument.substituted(values) for argument in atom.arguments)

        return self if self.symbols.isdisjoint(values) else self.mapped(change)

    def divided(self, divisor: "Expr") -> "Expr | None":
        """The quotient, if polynomial division leaves nothing over."""
        first, first_factor = divisor.leading
        quotient, rest = as_expr(0), self
        while rest.terms:
            monomial, factor = rest.leading
            if not first_factor or factor % first_factor or any(first.count(a) > monomial.count(a) for a in first):
                return None
            step = Expr({_without(monomial, first): factor // first_factor})
            quotient, rest = quotient + step, rest - step * divisor
        return quotient

    @cached_property
    def factors(self) -> tuple[int, tuple["Expr", ...]]:
        """A number and formulas whose product this is. It finds every factor that has an atom to itself."""
        if self.number is not None:
            return self.number, ()
        content = math.gcd(*self.terms.values()) * (1 if self.leading[1] > 0 else -1)
        whole = Expr({monomial: factor // content for monomial, factor in self.terms.items()})
        for atom in whole.atoms if len(whole.leading[0]) > 1 else ():
            power = max(monomial.count(atom) for monomial in whole.terms)
            highest = {_without(m, (atom,) * power): f for m, f in whole.terms.items() if m.count(atom) == power}
            in_every_term = all(atom in monomial for monomial in whole.terms)
            for factor in (of_atom(atom),) if in_every_term else Expr(highest).factors[1]:
                if (rest := whole.divided(factor)) is not None:
                    return content, tuple(sorted((factor, *rest.factors[1]), key=lambda part: part.key))
        return content, (whole,)


def as_expr(value: Expr | int) -> Expr:
    return value if isinstance(value, Expr) else Expr({(): int(value)})


def of_atom(atom: Atom) -> Expr:
    return Expr({(atom,): 1})


def symbol(name: str) -> Expr:
    return of_atom(Atom("symbol", name=name))


def product(factors: Iterable[Expr | int]) -> Expr:
    return reduce(Expr.__mul__, factors, as_expr(1))


def minimum(*values: Expr | int) -> Expr:
    return _extreme("min", map(as_expr, values))


def maximum(*values: Expr | int) -> Expr:
    return _extreme("max", map(as_expr, values))


def cancelled(a: Expr, b: Expr) -> tuple[Expr, Expr, list[Expr]]:
    """Both without the factors that they share, other than numbers, and those factors."""
    shared = []
    for factor in b.factors[1]:
        if factor in a.factors[1]:
            a, b = a.divided(factor) or a, b.divided(factor) or b
            shared.append(factor)
    return a, b, shared


def _without(monomial: Monomial, atoms: Monomial) -> Monomial:
    left = list(monomial)
    for atom in atoms:
        left.remove(atom)
    return tuple(left)


def _extreme(kind: str, values: Iterable[Expr]) -> Expr:
    pick = min if kind == "min" else max
    offsets: dict[Expr, int] = {}  # of formulas that differ by a constant, only one matters
    for value in values:
        inner = (value - value.offset).atom
        for part in [p + value.offset for p in inner.arguments] if inner and inner.kind == kind else [value]:
            offsets[part - part.offset] = pick(part.offset, offsets.get(part - part.offset, part.offset))
    arguments = sorted((rest + offset for rest, offset in offsets.items()), key=lambda argument: argument.key)
    return arguments[0] if len(arguments) == 1 else of_atom(Atom(kind, tuple(arguments)))


def _floor_divide(dividend: Expr, divisor: Expr) -> Expr:
    if divisor.number is None:
        if (quotient := dividend.divided(divisor)) is not None:
            return quotient
        dividend, divisor, _ = cancelled(dividend, divisor)
        if divisor.number is None:
            return of_atom(Atom("floor", (dividend, divisor)))
    step = divisor.offset
    if step < 0:
        dividend, step = -dividend, -step
    whole = Expr({m: factor // step for m, factor in dividend.terms.items() if not m or factor % step == 0})
    rest = dividend - whole * step
    if rest.number is not None:
        return whole
    if (shared := math.gcd(step, *(factor for monomial, factor in rest.terms.items() if monomial))) > 1:
        return whole + Expr({monomial: factor // shared for monomial, factor in rest.terms.items()}) // (step // shared)
    if rest.leading[1] < 0:
        return whole - (step - 1 - rest) // step
    for atom in rest.atoms:  # (a // b + c) // d is (a + b * c) // (b * d)
        if atom.kind == "floor" and rest.terms.get((atom,)) == 1 and (atom.arguments[1].number or 0) > 0:
            inner, inner_step = atom.arguments
            return whole + (inner + (rest - of_atom(atom)) * inner_step) // (inner_step * step)
    return whole + of_atom(Atom("floor", (rest, as_expr(step))))
