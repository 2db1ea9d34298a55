from engine.ops.create.fill import ConstantOfShape, Fill, FillV2, OneHot
from engine.ops.create.noise import RandomNormal, RandomStandardNormal, UniformReal
from engine.ops.create.ranges import LinSpace, RaggedRange, Range
from engine.quirks.builds import ARM_FLOAT16, X86
from engine.quirks.table import Pattern, Quirk, always

QUIRKS = [
    Quirk(
        Fill, "runtime-rank", lambda s: s.op.operands["shape"].size > 8,
        "has a shape of more than 8 entries", "holds at most 8", way_round="Merge neighbouring sizes into one",
    ),
    Pattern(
        Fill, "fill-no-cells", lambda s: not s.y.size and s.is_output(s.y),
        "has a 0 in its shape and gives an output of the model", "crashes", "it gives an empty tensor", on=X86,
    ),
    Quirk(
        Fill, "fill-int-vector", lambda s: s.x.dtype == "int32" and s.x.rank,
        "has an int32 value that is not a scalar", "fails while running", way_round="Give the value no axes", on=X86,
    ),
    Quirk(FillV2, "runtime-no-kernel", always, "is a FillV2", way_round="Use Fill, with the inputs swapped"),
    Quirk(LinSpace, "runtime-no-kernel", always, "is a LinSpace", way_round="Use Range, or store the values"),
    Quirk(
        RandomStandardNormal, "runtime-no-kernel", always, "is a RandomStandardNormal", way_round="Use RandomNormal",
        on=X86,
    ),
    Quirk(
        ConstantOfShape, "runtime-dtype", lambda s: s.stored("data_type") not in (30, 34, 43),
        "makes none of float32 (43), int32 (34) and bool (30)", way_round="Make float32 and Cast it",
    ),
    Quirk(
        ConstantOfShape, "runtime-dtype", lambda s: s.stored("data_type") == 30,
        "makes bool", way_round="Make float32 and Cast it", on=X86,
    ),
    Quirk(
        Range, "runtime-dtype", lambda s: s.y.dtype == "int64", "counts in int64", way_round="Count in int32",
        source="nnacl_c/kernel/range.c",
    ),
    Quirk(
        OneHot, "runtime-negative-axis", lambda s: s.stored("axis") < -1,
        "has an axis below -1", definition="it counts from the end", way_round="Count the axis from the front",
    ),
    Quirk(
        OneHot, "runtime-dtype", lambda s: s.y.dtype.kind != "f",
        "has on and off values that are not floats", way_round="Use float32 values and Cast the result",
    ),
    Quirk(
        OneHot, "runtime-needs-constant", lambda s: not s.op.operands["depth"].constant,
        "has a depth that is not a constant", way_round="Store the depth in the model", on=X86,
    ),
    Quirk(
        (RandomNormal, UniformReal), "random-numbers", always,
        "draws random numbers", "draws other ones than those shown here", "only their distribution is fixed",
        severity="info", source="base/random_normal.cc",
    ),
    Quirk(
        (Range, RaggedRange), "range-of-floats", lambda s: s.inputs and s.outputs[-1].dtype.kind == "f",
        "counts in floats", way_round="Count in int32, and Cast the result",
        on=ARM_FLOAT16, source="nnacl_c/infer/range_infer.c",
    ),
]  # fmt: skip
