"""Sizes that were folded into arithmetic, as in a sum that is divided by the number of its terms."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.inference.stages import Resolved
from engine.ir.interval import Interval
from engine.ir.spec import Spec
from engine.kernels.cellwise import Cellwise
from engine.sizing.algebra import Expr, product
from engine.sizing.baked.findings import Amount
from engine.sizing.baked.state import State, formulas

_MOST_NUMBERS = 4  # such as the width, height, width and height that boxes are divided by
_COMMON = 8  # numbers up to this are all over activations and attention
_ROUNDINGS = 8  # units in the last place of float32 that a folded number may be off by


class _Sum(NamedTuple):
    terms: Expr  # how many there are
    fixed: tuple[int, ...]  # the sizes of the summed tensor that do not move

    def divisors(self) -> Iterator[tuple[Expr, float]]:
        """Sizes, each with its power: of a mean, an unbiased variance, scaled attention and a Gram matrix."""
        yield from ((self.terms, 1), (self.terms - 1, 1), (self.terms, 0.5))
        yield from ((self.terms * size, 1) for size in dict.fromkeys([*self.fixed, math.prod(self.fixed)]))


class _Scaling(NamedTuple):
    """A node that only multiplies its data by a stored number, or divides it by one."""

    old: Resolved
    position: int  # of the number
    factor: float


class Amounts:
    """A factor next to a sum over a size that moves is moved too. Any other number that could be a size is a doubt."""

    def __init__(self, state: State) -> None:
        self.state = state
        self._inputs = [size for index in state.graph.input_indices for size in self._moving(state.specs.get(index))]
        self._fixed: set[int] = set()  # the sizes so far that do not move
        self._suspects: dict[int, list[tuple[Expr, str]]] = {}  # by node, a size that it may hold and the doubt
        # By tensor:
        self._reduced: dict[int, frozenset[Expr]] = {}  # the sizes reduced away since the last weights
        self._sums: dict[int, _Sum] = {}  # the sum that it is cell by cell a function of
        self._scalings: dict[int, _Scaling] = {}  # the scaling whose cells it holds

    def finish(self) -> None:
        nodes, state = self.state.graph.nodes, self.state
        for index, suspects in self._suspects.items():
            state.doubts += [state.unless_kept(nodes[index], *suspect) for suspect in suspects]

    def _moving(self, spec: Spec | None) -> list[Expr]:
        if spec is None:
            return []
        sizes = [*formulas(spec), *(factor for axis in self.state.factors_of(spec) for factor in axis)]
        return [size for size in sizes if size.symbols]

    def visit(self, old: Resolved, specs: Sequence[Spec], output: Spec) -> None:
        op, state = old.op, self.state
        if op is None or output.tensor not in state.from_data or op.waiting or old.outputs[0].dims is None:
            return
        self._fixed.update(size.offset for size in formulas(output) if not size.symbols)
        data = [spec for spec in specs if spec.tensor in state.from_data]
        if found := self._sum_in(old, data, output):
            scalings = (self._scalings[spec.tensor] for spec in data if spec.tensor in self._scalings)
            if not any(self._move(scaling, found) for scaling in scalings):
                self._sums[output.tensor] = found
        if op.multiply_adds(old.outputs[0].shape):
            return
        reduced = self._note_reduced(old, specs, output)
        source = data[0].tensor if len(data) == 1 else -1
        summed = self._sums.get(source) if op.moves or isinstance(op, Cellwise) else None
        if op.moves and source in self._scalings:
            self._scalings[output.tensor] = self._scalings[source]
        if isinstance(op, Cellwise):
            scaling = _scaling(old)
            if scaling and summed and self._move(scaling, summed):
                return
            if scaling:
                self._scalings[output.tensor] = scaling
            self._suspect(old, specs, reduced, summed)
        if summed:
            self._sums[output.tensor] = summed

    def _note_reduced(self, old: Resolved, specs: Sequence[Spec], output: Spec) -> frozenset[Expr]:
        assert old.op
        left = frozenset[str]().union(*(size.symbols for size in formulas(output)))
        own = () if old.op.moves else (size for spec in specs for size in self._moving(spec))
        reduced = {size for size in own if size.symbols.isdisjoint(left)}
        if reduced and (terms := product(formulas(specs[0])).divided(product(formulas(output)))):
            reduced.add(terms)
        reduced.update(size for spec in specs for size in self._reduced.get(spec.tensor, ()))
        self._reduced[output.tensor] = frozenset(size for size in reduced if size.symbols.isdisjoint(left))
        return self._reduced[output.tensor]

    def _sum_in(self, old: Resolved, data: Sequence[Spec], output: Spec) -> _Sum | None:
        """Of a reduction that adds, or of a product of two tensors, over axes of which one moves."""
        op = old.op
        assert op
        if op.moves or isinstance(op, Cellwise) or len(data) != (2 if op.multiply_adds(old.outputs[0].shape) else 1):
            return None
        sizes = Counter(size for spec in data for size in formulas(spec))
        sizes.subtract(formulas(output))
        terms = product(size for size, count in sizes.items() for _ in range(count // len(data)))
        if not terms.symbols or self.state.old(terms) < 2:
            return None
        if len(data) == 1 and not _adds(old):
            return None
        return _Sum(terms, tuple(size.offset for size in formulas(data[0]) if not size.symbols))

    def _move(self, scaling: _Scaling, summed: _Sum) -> bool:
        """Whether it is taken to divide by a number that comes from the count of the sum's terms."""
        node, constant = scaling.old.node, scaling.old.inputs[scaling.position]
        for size, power in summed.divisors():
            number = self.state.old(size)
            if number < 2 or not _is_close(1 / scaling.factor, number**power, constant.dtype):
                continue
            if power < 1 and number <= _COMMON:
                return False
            if power < 1:  # the root of a head's size is the usual one, and a whole root could be anything
                is_unclear = number in self._fixed or math.isqrt(number) ** 2 == number
            else:
                is_unclear = number <= _COMMON or number in summed.fixed or number**2 in summed.fixed
            self._suspects[node.index] = [(size, _doubt(scaling.old, number**power))] if is_unclear else []
            if power < 1 and number in self._fixed:
                return False
            stored_power = power if constant.known().item() > 1 else -power
            self.state.amounts[node.index] = Amount(node, scaling.position, number, size, stored_power)
            return True
        return False

    def _suspect(self, old: Resolved, specs: Sequence[Spec], reduced: Iterable[Expr], summed: _Sum | None) -> None:
        old_size = self.state.old
        for number, dtype in _numbers(old):
            own = (size for spec in specs for size in self._moving(spec))
            large = [size for size in dict.fromkeys([*own, *self._inputs]) if old_size(size) > _COMMON]
            large += [summed.terms] if summed and old_size(summed.terms) > _COMMON else []
            sizes = [*sorted(reduced, key=lambda size: size.key), *large]
            found = [size for size in sizes if _is_close(number, old_size(size), dtype)]
            if _is_close(number, whole := round(number), dtype):
                if summed and summed.terms in large and whole % old_size(summed.terms) == 0:
                    found.append(summed.terms)
            else:  # few other numbers come so close to a root or a logarithm
                for size in (size for size in large if old_size(size) not in self._fixed):
                    if any(_is_close(number, form(old_size(size)), dtype) for form in (math.sqrt, math.log)):
                        found.append(size)
            self._suspects.setdefault(old.node.index, []).extend((size, _doubt(old, number)) for size in found)


def _doubt(old: Resolved, number: float) -> str:
    return f"{old.node.name} computes with {number:.6g} or its inverse, which may come from the old size."


def _adds(old: Resolved) -> bool:
    """Whether a reduction of ones grows with their number."""
    op = old.op
    assert op
    ones = op.value_range(Interval(1, 1)) if op.value_range and len(op.inputs) == 1 else None
    return ones is not None and 0 < ones.low < ones.high


def _scaling(old: Resolved) -> _Scaling | None:
    op = old.op
    assert op
    numbers = [place for place, spec in enumerate(old.inputs) if spec.constant and spec.size == 1]
    if len(numbers) != 1 or len(op.positions) != 2 or any(spec.dtype.kind != "f" for spec in old.inputs):
        return None
    stored, probe = old.inputs[numbers[0]].known().astype("float32").ravel(), np.array([1, 2], "float32")
    with np.errstate(all="ignore"):
        once, twice = op.compute(*(stored if place in numbers else probe for place in op.positions))
    return _Scaling(old, numbers[0], float(once)) if 0 < once < 1 and twice == 2 * once else None


def _numbers(old: Resolved) -> Iterator[tuple[float, np.dtype]]:
    """Those above 1 that small constants hold, or hold the inverse of."""
    assert old.op
    for position, spec in zip(old.op.positions, old.op.inputs):
        if spec.constant and spec.value is not None and spec.value.size <= _MOST_NUMBERS:
            for value in map(abs, map(float, spec.value.flat)):
                number = 1 / value if 1e-9 < value < 1 else value
                if 1 < number < 2**31:
                    yield number, old.inputs[position].dtype


def _is_close(number: float, meant: float, dtype: np.dtype) -> bool:
    """As close as a number that was stored as `dtype` can be."""
    tolerance = 2.0**-11 if dtype == np.float16 else _ROUNDINGS * 2.0**-23
    return math.isclose(number, meant, rel_tol=tolerance)
