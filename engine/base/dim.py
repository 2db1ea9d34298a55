"""Sizes that remember their arithmetic.

Shape rules are written once, on plain ints. Given Dims, the same rules leave a record of how each size came about.
`+`, `-`, `*`, `//`, `%`, `sum`, `math.prod`, `min` and `max` keep the record. `int`, `divmod`, `math.ceil`, `round`,
floats and numpy drop it: use `ceil_div` or `derived` there. Trails read the record as it is, and `sizing.symbolic`
turns it into formulas.
"""

import operator
from collections.abc import Callable
from typing import Any


class Dim(int):
    """An int that is `formula`, a template with one `{}` per term. A leaf has no terms, and says where it is from."""

    formula: str
    terms: tuple[Any, ...]
    origin: Any

    def __new__(cls, value: int, formula: str = "", terms: tuple[Any, ...] = (), origin: Any = None) -> "Dim":
        self = super().__new__(cls, value)
        self.formula, self.terms, self.origin = formula, terms, origin
        return self

    def record(self, value: int, formula: str, terms: tuple[Any, ...]) -> int:
        """The result of a step in which this is one of the terms."""
        return Dim(value, formula, terms)

    def __neg__(self) -> int:
        return self.record(-int(self), "-{}", (self,))


def _recording(symbol: str, apply: Callable[[int, int], int], reflected: bool) -> Callable[[Dim, Any], Any]:
    def method(self: Dim, other: Any) -> Any:
        if not isinstance(other, int):
            return NotImplemented
        left, right = (other, self) if reflected else (self, other)
        return self.record(apply(int(left), int(right)), f"{{}} {symbol} {{}}", (left, right))

    return method


for _name, _symbol in {"add": "+", "sub": "-", "mul": "*", "floordiv": "//", "mod": "%"}.items():
    setattr(Dim, f"__{_name}__", _recording(_symbol, getattr(operator, _name), reflected=False))
    setattr(Dim, f"__r{_name}__", _recording(_symbol, getattr(operator, _name), reflected=True))


def derived(value: int, formula: str, *terms: Any) -> int:
    """`value`, recorded as the result of `formula` if any term is being traced."""
    for term in terms:
        if isinstance(term, Dim):
            return term.record(value, formula, terms)
    return value


def ceil_div(size: int, step: int) -> int:
    return derived(-(-int(size) // int(step)), "ceil({} / {})", size, step)


def plain(size: int, most: int) -> int:
    """A size from 0 to `most`, to index with. It is found by comparing, which a trace sees, unlike indexing."""
    return next((number for number in range(most + 1) if size == number), size)
