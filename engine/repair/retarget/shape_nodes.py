"""Nodes that work a formula out from the shapes of the model's inputs, on each run."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import count, groupby
from typing import Any

import numpy as np

from engine.ir.graph import Graph, Shape
from engine.model.draft import Ref
from engine.model.edits import Edit
from engine.model.model import plain_parameters
from engine.model.surgery import Constant, Insert, Operand
from engine.sizing.algebra import Atom, Expr
from engine.sizing.baked.analysis import InputAxis

# No size is negative, so the division of integers that every runtime has is the floor.
_KINDS = {"floor": "DivFusion", "min": "Minimum", "max": "Maximum"}


def _integers(*values: int) -> Constant:
    return Constant.of(np.array(values, np.int32))


class ShapeNodes:
    """Appends its nodes to `edits`. Each part of a formula is computed once."""

    def __init__(self, graph: Graph, axes: Mapping[str, InputAxis], edits: list[Edit]) -> None:
        self._graph, self._axes, self._edits = graph, axes, edits
        self._made: dict[object, Ref] = {}
        self._numbers = count()

    def node(self, kind: str, *inputs: Operand, **parameters: Any) -> Ref:
        key = kind, inputs, plain_parameters(parameters)
        if key not in self._made:
            wiring = self._graph.wiring
            names = (f"sizes/{kind}_{number}" for number in self._numbers)
            name = next(n for n in names if n not in wiring.nodes_named and f"{n}:0" not in wiring.tensors_named)
            self._edits.append(Insert(-1, name, *key))
            self._made[key] = Ref(-1, f"{name}:0")
        return self._made[key]

    def tensor(self, formulas: Sequence[Expr], shape: Shape | None = None) -> Operand:
        """An int32 vector, or a scalar if `shape` is ()."""
        parts: list[Operand] = []
        for is_number, run in groupby(formulas, lambda formula: not formula.symbols):
            sizes = list(run)
            parts += [_integers(*(size.offset for size in sizes))] if is_number else map(self._size, sizes)
        vector = parts[0] if len(parts) == 1 else self.node("Concat", *parts, axis=0)
        return self.node("Squeeze", vector, axis=(0,)) if shape == () else vector

    def power(self, formula: Expr, power: float) -> Ref:
        """A float32 vector of one cell."""
        size = self.node("Cast", self._size(formula), dst_type="float32")
        exponent = Constant.of(np.array([power], "float32"))
        return size if power == 1 else self.node("PowFusion", size, exponent, scale=1.0)

    def _size(self, formula: Expr) -> Operand:
        terms = []
        for atoms, factor in sorted(formula.terms.items(), reverse=True):
            number = [_integers(factor)] if factor != 1 or not atoms else []
            terms.append(self._chain("MulFusion", [*map(self._atom, atoms), *number]))
        return self._chain("AddFusion", terms or [_integers(0)])

    def _atom(self, atom: Atom) -> Operand:
        if atom.kind != "symbol":
            return self._chain(_KINDS[atom.kind], map(self._size, atom.arguments))
        tensor, axis = self._axes[atom]
        shape = self.node("Shape", Ref.to(self._graph.tensors[tensor]))
        return self.node("Gather", shape, _integers(axis), _integers(0))

    def _chain(self, kind: str, operands: Iterable[Operand]) -> Operand:
        return reduce(lambda a, b: self.node(kind, a, b), operands)
