"""Small tensors whose cells are formulas, such as a computed shape, and the kernels that run on them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from engine.ir.graph import Shape
from engine.kernels.cellwise import Cellwise
from engine.opdef.operator import Operator
from engine.sizing.algebra import Expr, as_expr
from engine.sizing.symbolic import Judge, SymFloat, SymInt, Underivable, expr_of, sym_int

MOST_CELLS = 64


class Cells(np.ndarray):
    """An object array that answers with the dtype that it stands for, so that kernels run on it unchanged."""

    _dtype: np.dtype
    _judge: Judge

    def __new__(cls, values: Any, dtype: np.dtype, judge: Judge) -> "Cells":
        source = np.array(values, object)
        self = np.empty(source.shape, object).view(cls)
        self.flat[:] = [_converted(value, dtype, judge) for value in source.flat]
        self._dtype, self._judge = dtype, judge
        return self

    def __array_finalize__(self, source: Any) -> None:
        vars(self).update(getattr(source, "__dict__", ()))

    @property
    def dtype(self) -> np.dtype:
        return self._dtype if super().dtype.kind == "O" and vars(self) else super().dtype

    def astype(self, dtype: Any, *_: Any, **__: Any) -> "Cells":
        return Cells(self, np.dtype(dtype), self._judge)


def _converted(value: Any, dtype: np.dtype, judge: Judge) -> Any:
    if not isinstance(value, SymInt | SymFloat):
        return np.array(value).astype(dtype).item()
    if dtype.kind == "b":
        return bool(value)
    if dtype.itemsize < 4:  # sizes overflow it
        raise Underivable
    return SymFloat.of(value, judge) if dtype.kind == "f" else math.trunc(value) if type(value) is SymFloat else value


def formulas_in(cells: np.ndarray, dtype: np.dtype, judge: Judge) -> list[Expr]:
    """One formula for each cell, or the top and the bottom of each float."""
    if dtype.kind != "f":
        return [expr_of(cell) for cell in cells.flat]
    reals = (SymFloat.of(cell, judge) for cell in cells.flat)
    return [part for real in reals for part in (real.top, real.bottom)]


def from_formulas(formulas: Iterator[Expr], shape: Shape, dtype: np.dtype, judge: Judge) -> np.ndarray:
    """The reverse of `formulas_in`: a plain array, if all the cells are constants."""
    values: list[Any] = []
    for _ in range(math.prod(shape)):
        values.append(_ratio(next(formulas), next(formulas), judge) if dtype.kind == "f" else next(formulas))
    values = [sym_int(value, judge) if isinstance(value, Expr) else value for value in values]
    if not any(isinstance(value, SymInt | SymFloat) for value in values):
        return np.array(values).astype(dtype).reshape(shape)
    # A truth that depends on the sizes stays a formula that is 0 or 1.
    cells = Cells(values, np.dtype("int32") if dtype.kind == "b" else dtype, judge).reshape(shape)
    cells._dtype = dtype  # type: ignore[attr-defined]
    return cells


def _ratio(top: Expr, bottom: Expr, judge: Judge) -> Any:
    if top.number is not None and bottom.number:
        return top.number / bottom.number
    return SymFloat(top, bottom, lambda sizes: np.float32(top.at(sizes)) / np.float32(bottom.at(sizes)), judge)


def computed(op: Operator, arrays: Sequence[np.ndarray], judge: Judge) -> list[np.ndarray]:
    """The operator's own kernel, on arrays of which some are Cells. Underivable if it needs real numbers."""
    if isinstance(op, Cellwise):
        arrays = [_lifted(np.atleast_1d(array), judge) for array in arrays]
    try:
        results = op.compute(*arrays)
    except (TypeError, AttributeError, ValueError, IndexError, ArithmeticError):
        raise Underivable from None
    results = results if isinstance(results, tuple | list) else [results]
    plain = [np.asarray(result) if isinstance(result, np.ndarray) else np.array(result, object) for result in results]
    if any(result.dtype.kind not in "Ob" for result in plain):  # numpy has taken the examples' values
        raise Underivable
    return plain


def _lifted(array: np.ndarray, judge: Judge) -> np.ndarray:
    """With constants as SymInts too, which have the methods that numpy looks for on objects."""
    cells = array.copy() if isinstance(array, Cells) else Cells(array, array.dtype, judge)
    cells.flat[:] = [SymInt.of(as_expr(cell), judge) if type(cell) is int else cell for cell in cells.flat]
    return cells
