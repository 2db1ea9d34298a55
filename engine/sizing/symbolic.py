"""Numbers that shape rules take for ints and floats, and that carry a formula of the model's dynamic sizes."""

import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partialmethod
from typing import Any, Protocol

import numpy as np

from engine.base.dim import Dim
from engine.sizing.algebra import Expr, as_expr

_SAMPLES = 8192  # the sizes at which a formula is held to the float32 arithmetic that it stands for


class Underivable(Exception):
    """A step has no formula."""


class Judge(Protocol):
    """Says how comparisons come out, and what the symbols are in the example."""

    example: Mapping[str, int]

    def at_least(self, a: Expr, b: Expr) -> bool: ...

    def equal(self, a: Expr, b: Expr) -> bool: ...


def expr_of(number: Any) -> Expr:
    return number.expr if isinstance(number, SymInt) else as_expr(number)


def sym_int(expr: Expr, judge: Judge, value: int | None = None) -> int:
    """A plain int where the formula is a constant."""
    return SymInt.of(expr, judge, value) if expr.number is None else expr.number


class _Ordered:
    def _at_least(self, a: Any, b: Any) -> bool:
        raise NotImplementedError

    def __ge__(self, other: Any) -> bool:
        return self._at_least(self, other)

    def __le__(self, other: Any) -> bool:
        return self._at_least(other, self)

    def __gt__(self, other: Any) -> bool:
        return not self._at_least(other, self)

    def __lt__(self, other: Any) -> bool:
        return not self._at_least(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __bool__(self) -> bool:
        return not self == 0  # noqa: SIM201

    def __abs__(self) -> Any:
        return self if self >= 0 else -self  # type: ignore[operator]


class SymInt(_Ordered, Dim):
    """A Dim with a formula in place of its record. Its value is the example's, and its comparisons go to a judge."""

    expr: Expr
    judge: Judge

    __hash__ = Dim.__hash__

    @classmethod
    def of(cls, expr: Expr, judge: Judge, value: int | None = None) -> "SymInt":
        number = int.__new__(cls, expr.at(judge.example) if value is None else value)
        number.expr, number.judge = expr, judge
        return number

    def record(self, value: int, formula: str, terms: tuple[Any, ...]) -> int:
        if formula == "round({} * {})":
            return (SymFloat.of(terms[0], self.judge) * terms[1] + 0.5).__floor__()
        if formula == "ceil({} / {})":
            return -(-terms[0] // terms[1])
        raise Underivable

    def __neg__(self) -> int:
        return self * -1

    def _at_least(self, a: Any, b: Any) -> bool:
        if isinstance(a, int) and isinstance(b, int):
            return self.judge.at_least(expr_of(a), expr_of(b))
        return SymFloat.of(a, self.judge) >= b

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | np.integer):
            return self.judge.equal(self.expr, expr_of(other))
        return isinstance(other, float | SymFloat) and SymFloat.of(self, self.judge) == other

    def _step(self, apply: Callable[[Any, Any], Any], reflected: bool, other: Any) -> Any:
        if isinstance(other, float) or apply is operator.truediv:
            real = SymFloat.of(self, self.judge)
            return apply(other, real) if reflected else apply(real, other)
        if not isinstance(other, int):
            return NotImplemented
        a, b = (other, self) if reflected else (self, other)
        # The example may divide by 0 on a branch that it does not take.
        value = apply(int(a), int(b)) if int(b) else None
        return sym_int(apply(expr_of(a), expr_of(b)), self.judge, value)

    def fmod(self, other: int) -> int:
        """For `np.fmod` of an object array."""
        remainder = abs(self) % abs(other)
        return remainder if self >= 0 else -remainder


for _name in ("add", "sub", "mul", "floordiv", "mod", "truediv"):
    setattr(SymInt, f"__{_name}__", partialmethod(SymInt._step, getattr(operator, _name), False))
    setattr(SymInt, f"__r{_name}__", partialmethod(SymInt._step, getattr(operator, _name), True))


class SymFloat(_Ordered):
    """A float32 that is `top / bottom` but for rounding. `rounded` gives what it really is, at arrays of sizes."""

    def __init__(self, top: Expr, bottom: Expr, rounded: Callable[[Mapping[str, Any]], Any], judge: Judge) -> None:
        shared = math.gcd(*top.terms.values(), *bottom.terms.values())
        self.top, self.bottom = top // shared, bottom // shared
        self.rounded, self.judge = rounded, judge

    @classmethod
    def of(cls, number: Any, judge: Judge) -> "SymFloat":
        if isinstance(number, SymFloat):
            return number
        if isinstance(number, SymInt):
            return cls(number.expr, as_expr(1), lambda sizes: np.float32(number.expr.at(sizes)), judge)
        stored = np.float32(number)
        if not np.isfinite(stored):
            raise Underivable
        meant = Fraction(float(stored)).limit_denominator(10_000)  # 1/3 for 0.33333334
        ratio = meant if np.float32(meant) == stored else Fraction(float(stored))
        return cls(as_expr(ratio.numerator), as_expr(ratio.denominator), lambda sizes: stored, judge)

    def _step(self, apply: Callable[[Any, Any], Any], reflected: bool, other: Any) -> "SymFloat":
        a, b = (self.of(other, self.judge), self) if reflected else (self, self.of(other, self.judge))
        if apply is operator.mul:
            top, bottom = a.top * b.top, a.bottom * b.bottom
        elif apply is operator.truediv:
            if self.judge.equal(b.top, as_expr(0)):
                raise Underivable
            sign = 1 if self.judge.at_least(b.top, as_expr(0)) else -1  # the bottom stays positive
            top, bottom = a.top * b.bottom * sign, a.bottom * b.top * sign
        else:
            top, bottom = apply(a.top * b.bottom, b.top * a.bottom), a.bottom * b.bottom
        return SymFloat(top, bottom, lambda sizes: apply(a.rounded(sizes), b.rounded(sizes)), self.judge)

    __add__ = __radd__ = partialmethod(_step, operator.add, False)
    __mul__ = __rmul__ = partialmethod(_step, operator.mul, False)
    __sub__ = partialmethod(_step, operator.sub, False)
    __rsub__ = partialmethod(_step, operator.sub, True)
    __truediv__ = partialmethod(_step, operator.truediv, False)
    __rtruediv__ = partialmethod(_step, operator.truediv, True)

    def __neg__(self) -> "SymFloat":
        return self * -1

    def _at_least(self, a: Any, b: Any) -> bool:
        if any(isinstance(side, float) and math.isinf(side) for side in (a, b)):
            return a > 0 if isinstance(a, float) else b < 0
        return self.judge.at_least((self.of(a, self.judge) - b).top, as_expr(0))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int | float | SymFloat) and self.judge.equal((self - other).top, as_expr(0))

    __hash__ = None  # type: ignore[assignment]

    def __floor__(self) -> int:
        whole = self.top // self.bottom
        if not self._rounds_to(whole):
            raise Underivable
        return sym_int(whole, self.judge)

    def __ceil__(self) -> int:
        return -(-self).__floor__()

    def __trunc__(self) -> int:
        return self.__floor__() if self >= 0 else self.__ceil__()

    def _rounds_to(self, whole: Expr) -> bool:
        """Whether float32 stays on the same side of each whole number as the exact ratio does."""
        names = sorted(self.judge.example)
        sizes = {name: np.roll(np.arange(1, _SAMPLES + 1), 37 * place) for place, name in enumerate(names)}
        with np.errstate(all="ignore"):
            real = self.rounded(sizes)
        exact = (np.abs(real) < 2**22) & (self.bottom.at(sizes) > 0)  # float32 has no halves beyond that
        return bool(np.all(~exact | (np.floor(real) == whole.at(sizes))))
