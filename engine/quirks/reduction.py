import math

from engine.quirks.table import Quirk, Site, always

_ARG = "ArgMaxFusion ArgMinFusion"


def _cells_after(site: Site, axis: int) -> int:
    return math.prod(site.x.shape[axis + 1 :])


def _has_ragged_integer_rows(site: Site) -> bool:
    width = _cells_after(site, site.op.axis)
    return site.x.dtype == "int32" and (site.op.exclusive or site.op.reverse) and width > 4 and width % 4 != 0


QUIRKS = [
    Quirk(
        "ReduceFusion", "reduce-max-negative",
        lambda s: s.op.mode == "ReduceMax" and s.x.dtype.kind == "f" and any(_cells_after(s, a) > 1 for a in s.op.axes),
        "takes a float maximum over an axis that is not the last", "turns negative maxima into 0",
        "they stay negative", "If values can be negative, move the axis to the end, or negate a ReduceMin of -x",
    ),
    Quirk(
        "ReduceFusion", "reduce-coeff", lambda s: s.op.coeff not in (0, 1) and not s.op.reduce_to_end,
        "has a coeff without reduce_to_end", "ignores it", "it multiplies the result", "Multiply in a node of its own",
    ),
    Quirk("All", "runtime-no-kernel", always, "is an All", way_round="Use ReduceFusion with mode ReduceAll"),
    Quirk(
        _ARG, "arg-value-bits", lambda s: s.op.out_max_value and len(s.outputs) == 2,
        "has two outputs and out_max_value", "writes the bits of the values into the indices",
        "they are the indices and the values", "Turn out_max_value off",
    ),
    Quirk(
        _ARG, "arg-scalar", lambda s: s.y.rank == 0,
        "gives a scalar", way_round="Turn keep_dims on",
    ),
    Quirk(
        _ARG, "arg-rank", lambda s: s.y.rank > 4,
        "gives more than 4 axes", way_round="Merge the axes on either side of the searched one with a Reshape",
    ),
    Quirk(_ARG, "runtime-dtype", lambda s: s.x.dtype == "int64", "searches int64 values", way_round="Cast to int32"),
    Quirk(
        "CumSum", "cumsum-unwritten", _has_ragged_integer_rows,
        "is an exclusive or reversed int32 sum of slices whose size is above 4 and no multiple of 4",
        "leaves some cells unwritten", "every cell gets its total", "Sum in float32, or along the last axis",
    ),
    Quirk(
        "CumSum", "runtime-needs-constant", lambda s: not s.op.operands["axis"].constant,
        "has an axis that is not a constant", way_round="Store the axis in the model",
    ),
]  # fmt: skip
