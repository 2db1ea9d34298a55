import math

from engine.ops.control.calls import PartialFusion
from engine.ops.indexing.search import Unique
from engine.ops.reduction.rank import ArgExtreme, TopKFusion
from engine.ops.reduction.reduce import All, CumSum, ReduceFusion
from engine.ops.shape.reshape import Reshaping
from engine.quirks.builds import ARM, FLOAT32, X86
from engine.quirks.site import AnyGraphSite, GraphSite, Site
from engine.quirks.table import SCHEDULER, Pattern, Quirk, always


def _starts_maxima_at_zero(s: Site[ReduceFusion]) -> bool:
    """The runtime reduces one axis at a time, in the order given, and only copies if all of them have size 1."""
    if s.op.mode != "ReduceMax" or s.x.dtype.kind != "f" or s.x.size == s.y.size:
        return False
    sizes = list(s.x.shape)
    for axis in s.op.axes:
        if math.prod(sizes[axis + 1 :]) > 1:
            return True
        sizes[axis] = 1
    return False


def _reads_later(s: AnyGraphSite, reader: int) -> bool:
    """A function value keeps its arguments until it is called."""
    return s.runs_before(reader) or s.survey.at(reader, PartialFusion) is not None


def _spoils_its_input(s: GraphSite[ReduceFusion]) -> bool:
    """The runtime works in the input's memory, which a change of shape shares with the tensor before it."""
    if s.op.mode not in ("ReduceSumSquare", "ReduceASum") or s.x.dtype.kind != "f":
        return False
    spec = s.x
    while not s.is_output(spec) and not any(_reads_later(s, reader) for reader in s.readers(spec)):
        reshaping = s.maker(spec, Reshaping)
        if reshaping is None:
            return False
        spec = reshaping.x
    return True


def _needs_floats(s: Site[ReduceFusion]) -> bool:
    return s.op.mode == "ReduceL2" or (s.op.reduce_to_end and s.op.coeff not in (0, 1))


def _has_ragged_integer_rows(s: Site[CumSum]) -> bool:
    width = math.prod(s.x.shape[s.op.axis + 1 :])
    return s.x.dtype == "int32" and (s.op.exclusive or s.op.reverse) and width > 4 and width % 4 != 0


QUIRKS = [
    Pattern(
        ReduceFusion, "reduce-max-negative", lambda s: _starts_maxima_at_zero(s) and s.survey.range_of(s.x).low < 0,
        "takes a float maximum over an axis that is not the last", "turns negative maxima into 0",
        "they stay negative", "If values can be negative, move the axis to the end, or negate a ReduceMin of -x",
        on=FLOAT32,
    ),
    Pattern(
        ReduceFusion, "reduce-overwrites-input", _spoils_its_input,
        "adds the squares or magnitudes of a tensor that is read again later", "writes them over that tensor",
        "its input stays as it was", "Use a Square or an Abs, and then ReduceSum", source="nnacl_c/kernel/reduce.c",
    ),
    Quirk(
        ReduceFusion, "reduce-coeff", lambda s: s.op.coeff not in (0, 1) and not s.op.reduce_to_end,
        "has a coeff without reduce_to_end", "ignores it", "it multiplies the result", "Multiply in a node of its own",
    ),
    Quirk(
        ReduceFusion, "reduce-to-end-keep", lambda s: s.op.reduce_to_end and s.op.keep_dims,
        "has reduce_to_end and keep_dims", "drops the axes", "they stay with size 1", "List the axes instead",
        source="nnacl_c/infer/reduce_infer.c",
    ),
    Quirk(
        ReduceFusion, "reduce-integer-mode",
        lambda s: s.x.dtype == "int32" and s.op.mode in ("ReduceSumSquare", "ReduceASum"),
        "adds squares or magnitudes of int32 values", "adds the plain values", way_round="Cast to float32",
        source="nnacl_c/kernel/reduce.c",
    ),
    Quirk(
        ReduceFusion, "reduce-integer-refused", lambda s: s.x.dtype == "int32" and _needs_floats(s),
        "has mode ReduceL2 or a coeff on int32 values", way_round="Cast to float32", source="nnacl_c/kernel/reduce.c",
    ),
    Quirk(
        ReduceFusion, "runtime-dtype", lambda s: s.x.dtype in ("int64", "uint8"),
        "gets int64 or uint8 data", "refuses it or gives wrong values", way_round="Cast it to int32",
        source=SCHEDULER,
    ),
    Quirk(
        ReduceFusion, "runtime-needs-constant", lambda s: len(s.inputs) > 1 and not s.inputs[1].constant,
        "has axes that are not a constant", way_round="Store the axes in the model", source="nnacl_c/kernel/reduce.c",
    ),
    Quirk(All, "runtime-no-kernel", always, "is an All", way_round="Use ReduceFusion with mode ReduceAll"),
    Quirk(
        ArgExtreme, "arg-value-bits", lambda s: s.op.out_max_value and len(s.outputs) == 2,
        "has two outputs and out_max_value", "writes the bits of the values into the indices",
        "they are the indices and the values", "Turn out_max_value off",
    ),
    Quirk(
        ArgExtreme, "arg-scalar", lambda s: s.y.rank == 0,
        "gives a scalar", way_round="Turn keep_dims on", on=X86,
    ),
    Quirk(
        ArgExtreme, "arg-rank", lambda s: s.y.rank > 4,
        "gives more than 4 axes", way_round="Merge the axes on either side of the searched one with a Reshape", on=X86,
    ),
    Quirk(
        (ArgExtreme, TopKFusion, CumSum, Unique), "runtime-dtype", lambda s: s.x.dtype in ("int64", "uint8"),
        "gets int64 or uint8 data", way_round="Cast it to int32",
    ),
    Quirk(
        Unique, "runtime-dtype", lambda s: s.x.dtype == "bool", "gets bool data", way_round="Cast it to int32",
        source="nnacl_c/kernel/unique.c",
    ),
    Quirk(
        CumSum, "cumsum-unwritten", _has_ragged_integer_rows,
        "is an exclusive or reversed int32 sum of slices whose size is above 4 and no multiple of 4",
        "leaves some cells unwritten", "every cell gets its total", "Sum in float32, or along the last axis",
    ),
    Quirk(
        CumSum, "runtime-needs-constant", lambda s: not s.op.operands["axis"].constant,
        "has an axis that is not a constant", way_round="Store the axis in the model", source="fp32/cumsum_fp32.cc",
    ),
    Quirk(
        ArgExtreme, "arg-rank", lambda s: s.op.top_k > 1 and s.x.rank > 4,
        "has a top_k above 1 and more than 4 axes", "leaves cells unwritten",
        way_round="Merge the axes on either side of the searched one with a Reshape",
        on=ARM, source="nnacl_c/fp32/arg_min_max_fp32.c",
    ),
]  # fmt: skip
