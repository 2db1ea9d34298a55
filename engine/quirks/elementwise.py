import math
from itertools import zip_longest

import numpy as np

from engine.kernels.activations import Activated
from engine.ops.elementwise.affine import ScaleFusion
from engine.ops.elementwise.binary import (
    AddFusion,
    DivFusion,
    FloorDiv,
    LogicalAnd,
    LogicalOr,
    MulFusion,
    PowFusion,
    SubFusion,
)
from engine.ops.elementwise.several import AddN, Eltwise
from engine.ops.elementwise.unary import Cast, Clip, ExpFusion
from engine.quirks.site import AnySite, Site
from engine.quirks.table import Operators, Quirk, named

_INT32_TOO = (
    "Abs Neg Clip AddFusion SubFusion MulFusion DivFusion FloorDiv FloorMod Mod Maximum Minimum Equal Less LessEqual "
    "Greater GreaterEqual"
)
_FLOAT_ONLY = (
    "Ceil Floor Round Sin Cos Erf ExpFusion Log Log1p Sqrt Rsqrt Square Reciprocal IsFinite RealDiv SquaredDifference "
    "PowFusion AddN Eltwise BiasAdd ScaleFusion Activation PReLUFusion GLU Softmax LogSoftmax BatchNorm "
    "FusedBatchNorm InstanceNorm LayerNormFusion L2NormalizeFusion LRN NLLLoss"
)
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


def _takes(kinds: str, *names: str) -> Quirk:
    dtypes = frozenset(map(np.dtype, names))
    when, way_round = f"gets data that is not {' or '.join(names)}", f"Cast it to {names[0]}"
    return Quirk(named(kinds), "runtime-type", lambda s: s.op.inputs[0].dtype not in dtypes, when, way_round=way_round)


def _unknown_cast(s: AnySite) -> bool:
    return s.x.dtype != s.y.dtype and s.y.dtype.name not in _CASTS.get(s.x.dtype.name, "").split()


def _may_round_negatives(s: AnySite) -> bool:
    """Shape arithmetic is known before the run, and shows itself harmless."""
    a, b = s.op.inputs
    if a.dtype != np.int32 or a.value is None or b.value is None or s.y.value is None:
        return a.dtype == np.int32
    return bool(((s.y.value < 0) & (a.value % b.value != 0)).any())


def _divides_int32_rows(s: AnySite) -> bool:
    """The only int32 kernel is the one in which one side stays the same along a row."""
    a, b = s.inputs
    if a.dtype != np.int32 or 1 in (a.size, b.size):
        return False
    return next(
        size == other for size, other in zip_longest(a.shape[::-1], b.shape[::-1], fillvalue=1) if size * other != 1
    )


def _mixes_signs(s: AnySite) -> bool:
    exponents = s.inputs[1].known()
    return exponents.size >= 4 and exponents.min() < 0 <= exponents.max()


def _drops_exponent_terms(s: Site[ExpFusion]) -> bool:
    op = s.op
    return not math.isclose(op.scale * op.log_base, 1, rel_tol=1e-6) and (op.scale == 1 or op.shift != 0)


QUIRKS = [
    _takes(_FLOAT_ONLY, "float32"),
    _takes(_INT32_TOO, "float32", "int32"),
    _takes("NotEqual", "float32", "int32", "int64"),
    _takes("LogicalNot LogicalOr", "bool", "float32"),
    _takes("LogicalAnd", "bool", "float32", "int32"),
    Quirk(
        LogicalAnd, "and-of-numbers", lambda s: s.x.dtype.name in ("float32", "int32"),
        "gets numbers in place of booleans", "gives wrong values", "all but 0 count as true",
        "Compare each input with 0 first",
    ),
    Quirk(
        LogicalOr, "or-of-floats", lambda s: s.x.dtype.kind == "f" and s.x.shape[-1:] != s.inputs[1].shape[-1:],
        "broadcasts floats along the last axis", way_round="Compare each input with 0 first",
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
        "Make the exponent a scalar",
    ),
    Quirk(
        PowFusion, "pow-integer-exponent", lambda s: s.op.inputs[1].dtype.kind != "f",
        "has an integer exponent", "reads its bytes as a float", way_round="Make the exponent float32",
    ),
    Quirk(
        PowFusion, "pow-mixed-signs", _mixes_signs,
        "has exponents of both signs", "can give a whole exponent the sign of its neighbour", "each keeps its own",
        "Raise to the magnitudes, and take a Reciprocal where they were negative",
    ),
    Quirk(
        DivFusion, "div-int32", _divides_int32_rows,
        "divides int32 where both sides vary along the last axis", way_round="Divide in float32",
    ),
    Quirk(
        Clip, "clip-bound-inputs",
        lambda s: any(spec.value is None or spec.value != s.stored(name) for name, spec in s.op.operands.items()),
        "has bounds in inputs that its attributes do not match", "uses the attributes", "the inputs count",
        "Put the bounds in the min and max attributes",
    ),
    Quirk(
        Clip, "equal-bounds", lambda s: s.op.min == s.op.max,
        "has equal bounds", way_round="Set max above min",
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
    ),
]  # fmt: skip
