"""The data types that the runtime's kernels do not take."""

from engine.ops.create.fill import OneHot
from engine.ops.movement.join import Concat
from engine.ops.movement.reorder import Transpose
from engine.quirks.builds import ARM, BUILDS, X86, Builds
from engine.quirks.table import SCHEDULER, Quirk, always, named

_ALL_DTYPES = "bool float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64"

_FLOAT_ARITHMETIC = (
    "Ceil Floor Round Sin Cos Erf ExpFusion Log Log1p Sqrt Rsqrt Square Reciprocal IsFinite RealDiv SquaredDifference "
    "PowFusion AddN Eltwise BiasAdd ScaleFusion Activation PReLUFusion GLU Softmax LogSoftmax BatchNorm "
    "FusedBatchNorm InstanceNorm LayerNormFusion L2NormalizeFusion LRN NLLLoss"
)
_INT32_ARITHMETIC = (
    "Abs Neg Clip AddFusion SubFusion MulFusion DivFusion FloorDiv FloorMod Mod Maximum Minimum Less LessEqual Greater "
    "GreaterEqual"
)
_FLOAT_MOVEMENT = (
    "SpaceToBatch SpaceToBatchND BatchToSpace SpaceToDepth DepthToSpace PadFusion SplitWithOverlap ReverseSequence "
    "Splice RandomNormal"
)
_INT32_MOVEMENT = f"{_FLOAT_MOVEMENT} Crop Stack Unstack ReverseV2 Flatten Size ZerosLike OnesLike"
_RESHAPING = "Reshape Squeeze ExpandDims"
_INT32_INDEXING = "GatherD Where Select ScatterNd ScatterNdUpdate TensorScatterAdd"
_INDEX_PARAMETERS = (
    "SpaceToBatchND BatchToSpace PadFusion Transpose SliceFusion StridedSlice TileFusion OneHot TopKFusion "
    "CropAndResize ScatterNd SparseReshape UniformReal EmbeddingLookupFusion"
)


def _takes_only(kinds: str, taken: str) -> Quirk:
    """Quantised and float16 inputs count as float32, since the operator is given their real values."""
    names = taken.split()
    return Quirk(
        named(kinds), "runtime-type", lambda s: s.op.inputs[0].dtype.name not in names,
        f"gets data that is not {' or '.join(names)}", way_round=f"Cast it to {names[0]}",
        dtypes=" ".join(name for name in _ALL_DTYPES.split() if name not in names), source=SCHEDULER,
    )  # fmt: skip


def _refuses(dtype: str, kinds: str, on: Builds = BUILDS) -> Quirk:
    return Quirk(
        named(kinds), "runtime-dtype", always, f"gets {dtype} data",
        way_round="Cast it to a type that it takes, such as float32", dtypes=dtype, on=on, source=SCHEDULER,
    )  # fmt: skip


def _cannot_give(dtype: str, kinds: str) -> Quirk:
    """For operators whose first input may be a condition or indices."""
    return Quirk(
        named(kinds), "runtime-dtype", lambda s: s.y.dtype == dtype, f"gets {dtype} data",
        "refuses it, crashes or gives wrong values", way_round="Cast it to int32", source=SCHEDULER,
    )  # fmt: skip


def _wide_parameters(kinds: str, on: Builds = BUILDS) -> Quirk:
    return Quirk(
        named(kinds), "runtime-parameter-dtype", lambda s: any(x.dtype == "int64" for x in s.op.operands.values()),
        "has a parameter in an int64 tensor", "refuses it or reads its bytes as int32, so that [2, 3] becomes [2, 0]",
        way_round="Make the tensor int32", on=on,
    )  # fmt: skip


QUIRKS = [
    _takes_only(_FLOAT_ARITHMETIC, "float32"),
    _takes_only(_INT32_ARITHMETIC, "float32 int32"),
    _takes_only("NotEqual", "float32 int32 int64"),
    _takes_only("LogicalNot LogicalOr", "bool float32"),
    _takes_only("LogicalAnd Equal", "float32 int32 bool"),
    _refuses("int32", _FLOAT_MOVEMENT),
    _refuses("int64", f"{_INT32_MOVEMENT} BroadcastTo Concat TileFusion Squeeze Fill RaggedRange"),
    _refuses("bool", f"{_INT32_MOVEMENT} Split SliceFusion Shape"),
    _refuses("bool", "StridedSlice Equal", X86),
    _refuses("uint8", f"{_INT32_MOVEMENT} {_RESHAPING} Concat Split SliceFusion StridedSlice Fill OneHot"),
    _cannot_give("int64", f"{_INT32_INDEXING} InvertPermutation"),
    _cannot_give("bool", _INT32_INDEXING),
    _cannot_give("uint8", f"{_INT32_INDEXING} Gather GatherNd InvertPermutation SparseSegmentSum"),
    _wide_parameters(_INDEX_PARAMETERS),
    _wide_parameters("ReduceFusion", X86),
    Quirk(
        (Transpose, OneHot), "runtime-dtype", always,
        "gets int64 data", "reads its bytes as int32, and gives wrong values", way_round="Cast it to int32",
        dtypes="int64", source=SCHEDULER,
    ),
    Quirk(
        Concat, "runtime-dtype", always,
        "gets bool data", "copies four bytes for each cell, and gives wrong values", way_round="Cast it to int32",
        dtypes="bool", on=ARM, source="nnacl_c/kernel/concat.c",
    ),
]  # fmt: skip
