"""The data types that the runtime's movement, shape and create operators do not take."""

from engine.ops.create.fill import OneHot
from engine.ops.movement.reorder import Transpose
from engine.quirks.table import Quirk, named

_FLOAT_ONLY = (
    "SpaceToBatch SpaceToBatchND BatchToSpace SpaceToDepth DepthToSpace PadFusion SplitWithOverlap ReverseSequence "
    "Splice RandomNormal"
)
_FLOAT_OR_INT32 = f"{_FLOAT_ONLY} Crop Stack Unstack ReverseV2 Flatten Size ZerosLike OnesLike"
_REFUSED_DATA = {
    "int32": _FLOAT_ONLY,
    "int64": f"{_FLOAT_OR_INT32} BroadcastTo Concat TileFusion Squeeze Fill RaggedRange",
    "bool": f"{_FLOAT_OR_INT32} Split SliceFusion StridedSlice Shape",
    "uint8": f"{_FLOAT_OR_INT32} Concat Split SliceFusion StridedSlice Reshape Squeeze ExpandDims Fill OneHot",
}


def _refused(dtype: str, kinds: str) -> Quirk:
    way_round = "Cast it to " + ("float32" if dtype == "int32" else "a type that it takes, such as float32")
    return Quirk(named(kinds), "runtime-dtype", lambda s: s.x.dtype == dtype, f"gets {dtype} data", way_round=way_round)


QUIRKS = [
    *(_refused(dtype, kinds) for dtype, kinds in _REFUSED_DATA.items()),
    Quirk(
        (Transpose, OneHot), "runtime-dtype", lambda s: s.x.dtype == "int64",
        "gets int64 data", "reads its bytes as int32, and gives wrong values", way_round="Cast it to int32",
    ),
    Quirk(
        named("SpaceToBatchND BatchToSpace PadFusion Transpose SliceFusion StridedSlice TileFusion OneHot ReduceFusion "
        "TopKFusion CropAndResize ScatterNd SparseReshape UniformReal EmbeddingLookupFusion"),
        "runtime-parameter-dtype", lambda s: any(spec.dtype == "int64" for spec in s.op.operands.values()),
        "has a parameter in an int64 tensor", "refuses it or reads its bytes as int32, so that [2, 3] becomes [2, 0]",
        way_round="Make the tensor int32",
    ),
]  # fmt: skip
