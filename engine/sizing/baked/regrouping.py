"""Reads the target of a Reshape as a regrouping of its input's factors, in their order."""

from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

from engine.ir.graph import Shape
from engine.sizing.algebra import Expr, as_expr
from engine.sizing.baked.findings import Factors
from engine.sizing.baked.state import State

_USUAL_PATCH = 2


class Regrouped(NamedTuple):
    axes: list[Factors]
    unclear: list[Expr]  # the factors that could as well lie otherwise
    unplaced: list[Expr]  # those of size 1, which the numbers do not show, that have no axis of 1 to themselves
    splits: list[tuple[Expr, Expr]]  # a count and a block, where only custom says that the block is the fixed one


class Regrouping:
    """`computed` are the axes whose sizes the model works out from its input, and `rest` is the one with a -1."""

    def __init__(
        self, state: State, factors: Sequence[Expr], target: Shape, computed: Collection[int], rest: int | None
    ) -> None:
        self.size, self.batch = state.old, state.batch
        self.left = deque(factors)
        self.target, self.computed, self.rest = target, computed, rest
        self.axes: list[list[Expr]] = [[] for _ in target]
        self.unclear: list[Expr] = []
        self.unplaced: list[Expr] = []
        self.splits: list[tuple[Expr, Expr]] = []
        self.is_sequence = len(factors) <= 3  # batch, positions and features
        self.after_ones: list[Expr] = []

    def result(self) -> Regrouped:
        ones: list[int] = []
        for axis, size in enumerate(self.target):
            if size == 1:
                ones.append(axis)
            else:
                self._place_ones(ones, axis)
                self._fill(axis)
                ones = []
        self._place_ones(ones, None)
        if len(self.after_ones) > 1:  # [1, h, 1, w] may be one window each way
            self.unclear += self.after_ones
        axes = [tuple(axis) or (as_expr(1),) for axis in self.axes]
        return Regrouped(axes, self.unclear, self.unplaced, self.splits)

    def _place_ones(self, ones: list[int], following: int | None) -> None:
        """Deal the factors of size 1 that come next to the axes of size 1 that come before `following`."""
        units = []
        while self.left and self.size(self.left[0]) == 1:
            units.append(self.left.popleft())
        if len(units) != len(ones):
            # A leading 1 that stays is the batch, unless the batch is what moves.
            is_batch = not any(self.axes) and all(unit.symbols.isdisjoint(self.batch) for unit in units)
            units = [unit for place, unit in enumerate(units) if unit.symbols or (is_batch and not place and ones)]
            leads = len(units) == 1 and not any(self.axes) and (ones or 1 not in self.target)
            if len(units) != len(ones) and not leads:
                self.unplaced += units
        marked = [axis for axis in ones if axis in self.computed]
        homes = marked if 0 < len(units) == len(marked) else ones
        for axis, unit in zip(homes, units):
            self.axes[axis].append(unit)
        if (surplus := units[len(homes) :]) and self.target:
            # It is the outer part of the next axis, unless that is the last, which holds features: [time × batch, C].
            last = len(self.target) - 1
            is_before_features = following == last and last > 0 and not ones
            self.axes[last if following is None else following - is_before_features] += surplus
        if len(ones) > len(units) and self.left and self.left[0].symbols:
            if ones[-1] in self.computed:  # a count of windows that happens to be 1
                whole = self.left.popleft()
                self.axes[ones[-1]].append(whole // self.size(whole))
                self.left.appendleft(as_expr(self.size(whole)))
            else:
                self.after_ones.append(self.left[0])

    def _fill(self, axis: int) -> None:
        needed = self.target[axis]
        while needed > 1:
            factor = self.left.popleft()
            size = self.size(factor)
            if needed % size == 0:
                self.axes[axis].append(factor)
                needed //= size
            elif size % needed == 0:
                outer, inner = self._split(factor, needed, axis)
                self.axes[axis].append(outer)
                self.left.appendleft(inner)
                needed = 1
            else:  # the cut falls inside two factors, which are then as one
                self.left[0] = factor * self.left[0]
                self.unclear += [self.left[0]] if self.left[0].symbols else []

    def _split(self, factor: Expr, outer: int, axis: int) -> tuple[Expr, Expr]:
        """The inner part is the fixed one, such as a patch or a window, unless the target says otherwise."""
        inner = self.size(factor) // outer
        if not factor.symbols:
            return as_expr(outer), as_expr(inner)
        if axis not in self.computed:
            if axis + 1 in self.computed:
                return as_expr(outer), factor // outer
            if axis + 1 == self.rest:
                self.unclear.append(factor)
                return as_expr(outer), factor // outer
            if outer == inner and self.is_sequence:  # it may be laid out as a square
                self.unclear.append(factor)
            if inner > _USUAL_PATCH and axis != self.rest:
                self.splits.append((factor // inner, as_expr(inner)))
        return factor // inner, as_expr(inner)
