"""Sizes that were folded into arithmetic, as in a sum that is divided by the number of its terms."""

from collections.abc import Iterator, Sequence

from engine.inference.stages import Resolved
from engine.ir.spec import Spec
from engine.kernels.cellwise import Cellwise
from engine.sizing.algebra import Expr, product
from engine.sizing.baked.state import State, formulas

_MOST_NUMBERS = 4  # such as the width, height, width and height that boxes are divided by
_COMMON = 8  # numbers up to this are all over activations and attention


class Amounts:
    def __init__(self, state: State) -> None:
        self.state = state
        self.inputs = [size for index in state.graph.input_indices for size in self._moving(state.specs.get(index))]
        self.reduced: dict[int, frozenset[Expr]] = {}  # by tensor, the sizes reduced away since the last weights

    def _moving(self, spec: Spec | None) -> list[Expr]:
        if spec is None:
            return []
        sizes = [*formulas(spec), *(factor for axis in self.state.factors_of(spec) for factor in axis)]
        return [size for size in sizes if size.symbols]

    def visit(self, old: Resolved, specs: Sequence[Spec], output: Spec) -> None:
        op, state = old.op, self.state
        if op is None or output.tensor not in state.from_data or op.waiting or not old.outputs[0].dims:
            return
        if op.multiply_adds(old.outputs[0].shape):
            return
        own = [size for spec in specs for size in self._moving(spec)]
        left = frozenset[str]().union(*(size.symbols for size in formulas(output)))
        gone = [] if op.moves else list(dict.fromkeys(size for size in own if size.symbols.isdisjoint(left)))
        terms = product(formulas(specs[0])).divided(product(formulas(output))) if gone else None
        reduced = {*gone, *([terms] if terms else [])}
        reduced.update(size for spec in specs for size in self.reduced.get(spec.tensor, ()))
        if reduced := {size for size in reduced if size.symbols.isdisjoint(left)}:
            self.reduced[output.tensor] = frozenset(reduced)
        if not isinstance(op, Cellwise):
            return
        large = [size for size in (*own, *self.inputs) if state.old(size) > _COMMON]
        for number in _whole_numbers(op.inputs):
            for size in (*sorted(reduced, key=lambda size: size.key), *large):
                if state.old(size) == number:
                    sentence = f"{old.node.name} computes with {number} or its inverse, which may be the old size."
                    state.doubts.append(state.unless_kept(old.node, size, sentence))


def _whole_numbers(specs: Sequence[Spec]) -> Iterator[int]:
    """Those above 1 that small constants hold, or hold the inverse of."""
    for spec in specs:
        if spec.constant and spec.value is not None and spec.value.size <= _MOST_NUMBERS:
            for value in map(abs, map(float, spec.value.flat)):
                number = 1 / value if 1e-9 < value < 1 else value
                if 1 < number < 2**31 and abs(number - round(number)) < 1e-6 * number:
                    yield round(number)
