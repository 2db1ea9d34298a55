"""The last resort: work out now what the node does at this size, and store that in a constant."""

import numpy as np

from engine.opdef.operator import Operator
from engine.ops.resize import Resize
from engine.quirks.site import AnySite, Site
from engine.repair.workaround.parts import multiply, reduce, reshape
from engine.repair.workaround.steps import Rewrites, Step, Value, data, step

REWRITES = Rewrites()
MOST_CELLS = 2**22  # in a table, which is then 16 MB of the file
_FIRST_CELL = 2**48  # cells are numbered from here, so that the numbers differ from any value that a node fills in


def _known_or_blank(s: AnySite, place: int) -> np.ndarray:
    spec = s.op.inputs[place]
    return np.zeros(spec.shape, spec.dtype) if s.op.signature.name(place) in s.op.shape_only else spec.known()


def _fits_a_table(s: AnySite) -> bool:
    plain = all(ours.dtype == stored.dtype for ours, stored in zip(s.op.inputs, data(s)))
    return plain and len(s.outputs) == 1 and 0 < s.y.size <= MOST_CELLS and not s.op.waiting


@REWRITES.of(Operator, "store the result of {}")
def _stored_result(s: AnySite) -> Step | None:
    if not _fits_a_table(s) or not s.op.folds or s.op.updates or s.y.dtype.kind == "O":
        return None
    result = s.op.compute(*(_known_or_blank(s, place) for place in range(len(s.op.inputs))))
    return reshape(np.asarray(result, s.y.dtype).ravel(), s.y.shape)


@REWRITES.of(Resize, "resample by a table in {}")
def _resampled(s: Site[Resize]) -> Step | None:
    """Along each axis in turn, every new pixel gathers its taps and weighs them."""
    if s.op.waiting:
        return None
    x: Value = s.x
    for axis in (1, 2):
        cells, weights = s.op.taps(axis)
        if s.op.method == "NEAREST":
            x = step("Gather", x, cells[:, 0].astype("int32"), axis=axis)
        else:
            taps = step("Gather", x, cells.astype("int32"), axis=axis)
            weighted = multiply(taps, weights.reshape(*weights.shape, *(1,) * (3 - axis)))
            x = reduce(weighted, "ReduceSum", (axis + 1,), keep_dims=False)
    assert isinstance(x, Step)
    return x


@REWRITES.of(Operator, "gather the cells of {} by a table")
def _gathered(s: AnySite) -> Step | None:
    """An operator that only moves cells is run on their numbers."""
    op = s.op
    if not op.moves or not _fits_a_table(s):
        return None
    sources: list[Value] = []
    arrays = []
    total = 0
    for place, spec in enumerate(op.inputs):
        if op.signature.name(place) in op.moves:
            arrays.append(np.arange(total, total + spec.size, dtype="float64").reshape(spec.shape) + _FIRST_CELL)
            sources.append(reshape(spec, (-1,)))
            total += spec.size
        else:
            arrays.append(_known_or_blank(s, place))
    numbers = np.asarray(op.compute(*arrays), "float64")
    moved = (numbers >= _FIRST_CELL) & (numbers < _FIRST_CELL + total)
    fillers, which = np.unique(numbers[~moved], return_inverse=True)
    table = np.where(moved, numbers - _FIRST_CELL, 0).astype("int32")
    table[~moved] = total + which
    if fillers.size:
        sources.append(fillers.astype(s.y.dtype))
    return step("Gather", step("Concat", *sources, axis=0) if len(sources) > 1 else sources[0], table, axis=0)
