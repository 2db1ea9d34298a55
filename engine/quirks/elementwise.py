import math
from itertools import groupby, zip_longest

import numpy as np

from engine.kernels.activations import Activated
from engine.ops.elementwise.affine import ScaleFusion
from engine.ops.elementwise.binary import (
    AddFusion,
    DivFusion,
    FloorDiv,
    FloorMod,
    LogicalAnd,
    LogicalOr,
    MulFusion,
    NotEqual,
    PowFusion,
    SubFusion,
)
from engine.ops.elementwise.several import AddN, Eltwise
from engine.ops.elementwise.unary import Cast, Clip, ExpFusion, IsFinite
from engine.quirks.builds import ARM, ARM_FLOAT16, ARM_FLOAT32, X86
from engine.quirks.site import AnySite, Site
from engine.quirks.table import FLOATS, Operators, Quirk, always

_FUSING: Operators[Activated] = (AddFusion, MulFusion, ScaleFusion)
_UNSIZED = (31, 36, 41)  # the type numbers of plain int, uint and float
_CASTS = {
    "float32": "int32 int64 int16 uint8 bool float16",
    "float16": "float32 int32 int64 int16 uint8 bool",
    "int32": "float32 int64",
    "int64": "float32 int32",
    "bool": "float32 int32",
    "uint8": "float32",
}


def _unknown_cast(s: AnySite) -> bool:
    return s.x.dtype != s.y.dtype and s.y.dtype.name not in _CASTS.get(s.x.dtype.name, "").split()


def _may_round_negatives(s: AnySite) -> bool:
    """Shape arithmetic is known before the run, and shows itself harmless."""
    a, b = s.op.inputs
    if a.dtype != np.int32 or a.value is None or b.value is None or s.y.value is None:
        return a.dtype == np.int32
    return bool(((s.y.value < 0) & (a.value % b.value != 0)).any())


def _inner_run(s: AnySite) -> tuple[int, bool, bool]:
    """The cells that one call of a binary kernel handles, and whether each side is one number throughout."""
    pairs = zip_longest(s.inputs[0].shape[::-1], s.inputs[1].shape[::-1], fillvalue=1)
    runs = groupby((pair for pair in pairs if pair != (1, 1)), lambda pair: (pair[0] == 1, pair[1] == 1))
    (first, second), sizes = next(runs, ((True, True), iter(())))
    return math.prod(map(max, sizes)), first, second


def _vectorised_length(s: AnySite) -> int:
    """A device build broadcasts a constant on loading, and then runs over the whole output."""
    varying = [spec for spec in s.inputs if not spec.constant]
    return s.y.size if all(spec.size in (1, s.y.size) for spec in varying) else _inner_run(s)[0]


def _repeats_dividend(s: AnySite) -> bool:
    length, first, _ = _inner_run(s)
    return first and length > 1 and not (s.x.constant and s.x.size > 1 and s.y.rank > 1)


def _mixes_signs(s: AnySite) -> bool:
    exponents = s.inputs[1].known()
    return exponents.size >= 4 and exponents.min() < 0 <= exponents.max()


def _drops_exponent_terms(s: Site[ExpFusion]) -> bool:
    op = s.op
    return not math.isclose(op.scale * op.log_base, 1, rel_tol=1e-6) and (op.scale == 1 or op.shift != 0)


QUIRKS = [
    Quirk(
        LogicalAnd, "and-of-numbers", lambda s: s.x.dtype.name in ("float32", "int32"),
        "gets numbers in place of booleans", "gives wrong values", "all but 0 count as true",
        "Compare each input with 0 first", source="nnacl_c/fp32/arithmetic_fp32_simd.h.in",
    ),
    Quirk(
        LogicalOr, "or-of-floats", lambda s: s.x.dtype.kind == "f" and s.x.shape[-1:] != s.inputs[1].shape[-1:],
        "broadcasts floats along the last axis", way_round="Compare each input with 0 first",
        source="nnacl_c/kernel/arithmetic.c",
    ),
    Quirk(
        Cast, "cast-pair", _unknown_cast,
        "converts between two types that have no kernel", way_round="Cast by way of float32, where that has one",
    ),
    Quirk(
        _FUSING, "arithmetic-activation", lambda s: s.op.activation_type not in ("NO_ACTIVATION", "RELU", "RELU6"),
        "has a fused activation other than RELU or RELU6", way_round="Make the activation a node of its own",
    ),
    Quirk(
        AddFusion, "int32-activation", lambda s: s.op.activation_type != "NO_ACTIVATION" and s.x.dtype == np.int32,
        "has a fused activation on int32", way_round="Follow it with a Maximum or a Clip",
    ),
    Quirk(
        (SubFusion, DivFusion), "ignored-activation",
        lambda s: s.op.activation_type not in ("NO_ACTIVATION", "LINEAR"),
        "has a fused activation", "ignores it", "it is applied", "Make the activation a node of its own",
    ),
    Quirk(
        FloorDiv, "floor-div-int32", _may_round_negatives,
        "divides int32", "rounds negative quotients towards zero", "they are rounded down", "Divide in float32",
    ),
    Quirk(
        ExpFusion, "exp-terms", _drops_exponent_terms,
        "has a base without a scale, or a shift with one", "gives exp(x) × base^shift",
        "it is base^(scale × x + shift)", "Use base -1, and multiply and add in nodes before it",
    ),
    Quirk(
        PowFusion, "pow-broadcast", lambda s: s.inputs[1].size != 1 and s.inputs[1].shape != s.x.shape,
        "has an exponent that is neither one number nor shaped like the base", way_round="Broadcast both first",
    ),
    Quirk(
        PowFusion, "pow-rank", lambda s: s.inputs[1].size == 1 and s.inputs[1].rank > s.x.rank,
        "has an exponent with more axes than the base", "keeps the base's shape", "the output gains those axes",
        "Make the exponent a scalar", source="nnacl_c/infer/power_infer.c",
    ),
    Quirk(
        PowFusion, "pow-integer-exponent", lambda s: s.op.inputs[1].dtype.kind != "f",
        "has an integer exponent", "reads its bytes as a float", way_round="Make the exponent float32",
        source="nnacl_c/kernel/pow.c",
    ),
    Quirk(
        PowFusion, "pow-mixed-signs", _mixes_signs,
        "has exponents of both signs", "can give a whole exponent the sign of its neighbour", "each keeps its own",
        "Raise to the magnitudes, and take a Reciprocal where they were negative", on=X86,
    ),
    Quirk(
        DivFusion, "div-int32", lambda s: not any(_inner_run(s)[1:]),
        "divides int32 where both sides vary along the last axis", way_round="Divide in float32", dtypes="int32",
    ),
    Quirk(
        Clip, "clip-bound-inputs",
        lambda s: any(spec.value is None or spec.value != s.stored(name) for name, spec in s.op.operands.items()),
        "has bounds in inputs that its attributes do not match", "uses the attributes", "the inputs count",
        "Put the bounds in the min and max attributes", on=X86,
    ),
    Quirk(
        Clip, "equal-bounds", lambda s: s.op.min == s.op.max,
        "has equal bounds", way_round="Set max above min", source="nnacl_c/kernel/clip.c",
    ),
    Quirk(
        AddN, "add-n-broadcast", lambda s: any(spec.shape != s.x.shape for spec in s.inputs),
        "has inputs of different shapes", way_round="Use AddFusion, which broadcasts",
    ),
    Quirk(
        Eltwise, "eltwise-inputs", lambda s: len(s.inputs) > 2,
        "has more than two inputs", way_round="Combine them two at a time",
    ),
    Quirk(
        Cast, "cast-unsized", lambda s: s.op.dst_type in _UNSIZED,
        "converts to a type number that states no width", way_round="Use 34 for int32, or 43 for float32",
        source="fp32/cast_fp32.cc",
    ),
    Quirk(
        ExpFusion, "exp-threads", lambda s: s.op.scale != 1 or s.op.shift,
        "has a scale or a shift", "applies it to the first thread's share alone, where it has several threads",
        "it applies to every cell", "Multiply and add in nodes before it", on=ARM, source="nnacl_c/fp32/exp_fp32.c",
    ),
    Quirk(
        IsFinite, "is-finite", always,
        "is an IsFinite", "always gives true, as it is compiled with fast math", "NaN and infinity give false",
        "Compare the magnitude with the largest float", on=ARM,
    ),
    Quirk(
        ScaleFusion, "scale-computed", lambda s: len(s.inputs) > 2 and s.inputs[2].constant > s.inputs[1].constant,
        "has a computed scale and a constant offset", way_round="Use MulFusion and AddFusion",
        on=ARM_FLOAT32, source="nnacl_c/kernel/scale.c",
    ),
    Quirk(
        NotEqual, "not-equal", lambda s: _vectorised_length(s) >= 8,
        "compares 8 or more floats at a time", "tests them for being equal", "it tests them for differing",
        "Use Equal and LogicalNot", on=ARM_FLOAT16, dtypes=FLOATS, source="nnacl_c/fp16/arithmetic_fp16.c",
    ),
    Quirk(
        (FloorDiv, FloorMod), "floor-div-broadcast", _repeats_dividend,
        "broadcasts its first input along the last axis", "reads past that input", "it repeats it",
        "Broadcast it first", on=ARM_FLOAT16, dtypes=FLOATS, source="nnacl_c/fp16/arithmetic_fp16.c",
    ),
    Quirk(
        Cast, "cast-pair", lambda s: s.y.dtype.name in ("bool", "uint8", "int16"),
        "converts floats to bool, uint8 or int16", way_round="Compare with 0, or go by way of int32",
        on=ARM_FLOAT16, dtypes=FLOATS, source="fp16/cast_fp16.cc",
    ),
    Quirk(
        Cast, "cast-same", lambda s: s.y.dtype == "float32",
        "converts float32 to float32", "crashes", "it copies its input", "Remove the node",
        on=ARM_FLOAT16, dtypes="float32",
    ),
]  # fmt: skip
