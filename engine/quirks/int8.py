"""The runtime's integer kernels, which are written apart from its float ones and have faults of their own."""

import math
from collections.abc import Callable
from typing import Unpack

from engine.ir.quantisation import has_quant_params
from engine.ir.spec import Spec
from engine.ops.activation import Activation
from engine.ops.convolution.transposed import Conv2dTransposeFusion
from engine.ops.elementwise.binary import AddFusion, Fused, MulFusion, SubFusion
from engine.ops.indexing.gather import Gather, GatherNd
from engine.ops.indexing.search import Select, Where
from engine.ops.matrix import MatMulFusion
from engine.ops.movement.blocks import SpaceToBatch, SpaceToBatchND
from engine.ops.movement.crop import Crop
from engine.ops.movement.grow import PadFusion
from engine.ops.movement.join import Concat
from engine.ops.movement.slices import Tril, Triu
from engine.ops.normalisation.shares import L2NormalizeFusion, Softmax
from engine.ops.pooling import AvgPoolFusion, MaxPoolFusion
from engine.ops.quantisation import QuantDTypeCast
from engine.ops.reduction.rank import ArgExtreme, ArgMaxFusion, ArgMinFusion, TopKFusion
from engine.ops.reduction.reduce import ReduceFusion
from engine.ops.resize import Resize
from engine.quirks.builds import ARM, ARM_FLOAT16, X86
from engine.quirks.site import AnySite, Site
from engine.quirks.table import REFUSES, SCHEDULER, VALID, Op, Operators, Options, Quirk, always, named

_ALIKE = "Give both inputs the output's shape"
_SAME_SCALE = "Give the output the input's scale and zero point"
_MAIN_KERNELS = """Activation AddFusion AvgPoolFusion Conv2DFusion FullConnection MatMulFusion MaxPoolFusion MulFusion
    Softmax"""
_NO_KERNEL = """AddN Affine BroadcastTo Clip CropAndResize CumSum Elu EmbeddingLookupFusion Erf ExpFusion Fill Flatten
    FloorDiv FloorMod GLU GRU GatherD GroupNormFusion InstanceNorm IsFinite LRN LSTM LeakyRelu Log1p LogSoftmax Maximum
    Minimum Mod Neg NonMaxSuppression OnesLike PReLUFusion ROIPooling Rank RealDiv ReverseSequence ReverseV2
    ScatterNdUpdate Size SpaceToDepth SparseSegmentSum Splice SplitWithOverlap SquaredDifference Stack TensorScatterAdd
    TileFusion Unique Unstack ZerosLike"""


def _row(
    operators: Operators[Op],
    rule: str,
    applies: Callable[[Site[Op]], object],
    when: str,
    runtime: str = REFUSES,
    definition: str = VALID,
    way_round: str = "Keep this node in float32",
    **options: Unpack[Options],
) -> Quirk:
    """A row that holds where the node runs an int8 kernel."""

    def holds(s: Site[Op]) -> object:
        return _is_quantised(s) and applies(s)

    options["dtypes"] = "int8"
    return Quirk(operators, f"int8-{rule}", holds, when, runtime, definition, way_round, **options)


def _is_quantised(s: AnySite) -> bool:
    return s.op.node.quant_type != "QUANT_WEIGHT" and has_quant_params(s.tensors[s.x.tensor], s.x.dtype)


def _mixes_types(s: AnySite) -> bool:
    """Integer weights beside a float input are no mixture: they are decoded on loading."""
    a, b = s.inputs[0], s.inputs[min(1, len(s.inputs) - 1)]
    return {a.dtype.char, b.dtype.char} == {"b", "f"} and not (a if a.dtype.char == "b" else b).constant


def _scale_of(s: AnySite, spec: Spec) -> tuple[float, int]:
    rows = s.tensors[spec.tensor].quantisation
    return (rows[0].get("scale", 1.0), rows[0].get("zeroPoint", 0)) if rows else (1.0, 0)


def _changes_scale(s: AnySite) -> bool:
    (scale, zero_point), (new_scale, new_zero_point) = _scale_of(s, s.x), _scale_of(s, s.y)
    return zero_point != new_zero_point or abs(scale - new_scale) > 2**-23


def _has_output_scale(s: AnySite, scale: float, zero_point: int) -> bool:
    own_scale, own_zero_point = _scale_of(s, s.y)
    return abs(own_scale / scale - 1) < 0.005 and abs(own_zero_point - zero_point) < 2


def _refines(s: AnySite) -> bool:
    return _scale_of(s, s.y)[0] < 0.99 * _scale_of(s, s.x)[0]


def _activation(s: AnySite) -> str:
    return s.stored("activation_type", "NO_ACTIVATION")


def _repeats_inside(s: AnySite) -> bool:
    """Whether an operand is anything but the output's trailing axes."""
    for spec in s.inputs:
        lined_up = (1,) * (s.y.rank - spec.rank) + spec.shape
        stretched = [own != size for own, size in zip(lined_up, s.y.shape) if size != 1]
        if stretched != sorted(stretched, reverse=True):
            return True
    return False


def _scales_each_image(s: AnySite) -> bool:
    small, large = sorted((spec.shape for spec in s.inputs), key=lambda shape: shape[1:3])
    return len(large) == 4 and large[0] > 1 and small != large and small == (large[0], 1, 1, large[3])


def _averages_images(s: Site[ReduceFusion]) -> bool:
    return s.op.mode == "ReduceMean" and s.x.rank == 4 and {axis % 4 for axis in s.op.axes} == {1, 2}


def _shares_matrices(s: AnySite) -> bool:
    return any(math.prod(spec.shape[:-2]) != math.prod(s.y.shape[:-2]) for spec in s.inputs[:2])


QUIRKS = [
    Quirk(
        QuantDTypeCast, "quant-cast-types",
        lambda s: s.y.dtype == "float16" or (s.y.dtype == s.x.dtype and s.y.dtype != "int8"),
        "has a dst_t that is float16, or is the type that it gets", way_round="Go between float32, int8 and uint8",
        source="base/quant_dtype_cast.cc",
    ),
    Quirk(
        named(_MAIN_KERNELS),
        "uint8-kernel", lambda s: has_quant_params(s.tensors[s.x.tensor], s.x.dtype),
        "gets quantised uint8 data", "has no kernel for it", way_round="Quantise to int8, which is dst_t 32",
        dtypes="uint8", source=SCHEDULER,
    ),
    Quirk(
        (Fused, Concat, MatMulFusion), "int8-mixed-types", _mixes_types,
        "gets int8 on one input and float32 on another", way_round="Put a QuantDTypeCast before one of them", on=X86,
    ),
    _row(
        named(_NO_KERNEL), "kernel", always, "gets int8 data", "has no int8 kernel for it",
        source=SCHEDULER,
    ),
    _row(
        Activation, "kernel",
        lambda s: _activation(s) in ("ELU", "SWISH", "GELU", "HSIGMOID", "HARD_TANH", "SOFTPLUS"),
        "gets int8 data", "has no int8 kernel for this activation", source="int8/activation_int8.cc",
    ),
    _row(
        Softmax, "fixed-output", lambda s: not _has_output_scale(s, 1 / 256, -128),
        "has an int8 output whose scale and zero point are not 1/256 and -128", "uses those anyway",
        "the output's own apply", "Give the output those", source="nnacl_c/int8/softmax_int8.c",
    ),
    _row(
        L2NormalizeFusion, "fixed-output", lambda s: not _has_output_scale(s, 1 / 128, 0),
        "has an int8 output whose scale and zero point are not 1/128 and 0", "uses those anyway",
        "the output's own apply", "Give the output those", source="nnacl_c/int8/l2_norm_int8.c",
    ),
    _row(
        (Tril, Triu), "zero-bytes", lambda s: _scale_of(s, s.y)[1],
        "has an int8 output whose zero point is not 0", "fills with the byte 0", "it fills with the zero point",
        source="nnacl_c/fp32/triu_tril_fp32.c",
    ),
    _row(
        AddFusion, "add-broadcast", _repeats_inside,
        "adds int8 tensors of which one is stretched along an inner axis", "gives wrong values", "it broadcasts",
        _ALIKE,
    ),
    _row(
        (SubFusion, MulFusion), "equal-counts", lambda s: s.inputs[0].size == s.inputs[1].size != s.y.size,
        "has int8 inputs of different shapes with equally many elements", "does not broadcast", "it broadcasts", _ALIKE,
    ),
    _row(
        MulFusion, "mul-batch", _scales_each_image,
        "multiplies int8 [N, H, W, C] by [N, 1, 1, C] with N above 1", "mixes up the images", "it broadcasts",
        "Run one image at a time",
    ),
    _row(
        (MulFusion, AvgPoolFusion, MaxPoolFusion), "fused-activation", lambda s: _activation(s) != "NO_ACTIVATION",
        "has a fused activation in int8", "ignores it", "it is applied", "Put an Activation node after it",
    ),
    _row(
        Activation, "leaky-zero-point", lambda s: _activation(s) == "LEAKY_RELU" and _scale_of(s, s.x)[1],
        "is an int8 LEAKY_RELU whose input's zero point is not 0", "applies the slope before it removes the zero point",
        "the slope applies to real values", "Quantise its input symmetrically",
    ),
    _row(
        ReduceFusion, "mean-batch", lambda s: _averages_images(s) and s.x.shape[0] > 1 and s.x.shape[1:3] != (1, 1),
        "takes an int8 mean over height and width with a batch above 1", "usually gives wrong values",
        "it is each image's mean", "Run one image at a time",
    ),
    _row(
        Resize, "half-pixel",
        lambda s: s.stored("coordinate_transform_mode") == "HALF_PIXEL" and s.x.shape != s.y.shape,
        "resizes int8 with HALF_PIXEL", "uses ASYMMETRIC", "it samples at half-pixel positions",
    ),
    _row(
        (SpaceToBatch, SpaceToBatchND), "batch-padding", lambda s: s.y.size > s.x.size,
        "pads int8", "does not pad, and reads past the input", "it pads with the zero point",
        "Pad with a PadFusion before it",
    ),
    _row(
        named("SpaceToBatch SpaceToBatchND Transpose StridedSlice Unsqueeze ExpandDims"), "copies-bytes",
        _changes_scale,
        "has another scale or zero point on its output than on its input", "copies the bytes unchanged",
        "the values are quantised again", _SAME_SCALE,
    ),
    _row(
        PadFusion, "pad-scale", _changes_scale,
        "has another scale or zero point on its output than on its input", way_round=_SAME_SCALE,
    ),
    _row(
        PadFusion, "pad-rank",
        lambda s: s.x.rank > 4 or (s.x.rank < 4 and s.stored("padding_mode", "CONSTANT") == "CONSTANT"),
        "pads int8 that does not have 4 axes", "gives wrong values or crashes", way_round="Reshape it to 4 axes first",
        source="int8/pad_int8.cc",
    ),
    _row(
        (ArgMaxFusion, ArgMinFusion), "indices", lambda s: s.y.dtype.char != "b",
        "asks for the indices of int8 values", way_round="Put a QuantDTypeCast to float32 before it", on=X86,
    ),
    _row(
        (ArgMaxFusion, ArgMinFusion), "several-best", lambda s: s.y.dtype.char == "b" and s.op.top_k > 1,
        "has a top_k above 1 in int8", "crashes", on=X86,
    ),
    _row(
        named("Equal NotEqual Less LessEqual Greater GreaterEqual"), "comparison", lambda s: s.y.dtype == bool,
        "compares int8 values", source="int8/arithmetic_int8.cc",
    ),
    _row(
        Gather, "unmarked", lambda s: s.op.node.quant_type == "QUANT_NONE",
        "gets int8 data but has the quant_type QUANT_NONE", source="int8/gather_int8.cc",
    ),
    _row(GatherNd, "gather-nd", always, "gets int8 data", "crashes", on=X86),
    Quirk(
        (Where, Select), "int8-kernel", lambda s: s.y.dtype == "int8",
        "chooses int8 values", "refuses it or crashes", way_round="Keep this node in float32", source="base/select.cc",
    ),
    _row(
        TopKFusion, "top-k", always,
        "searches int8 values", "gives the first k as they stand", "it gives the largest",
        "Put a QuantDTypeCast to float32 before it", on=X86,
    ),
    _row(
        (Activation, AvgPoolFusion), "finer-output",
        lambda s: _refines(s) and (s.op.kind == "AvgPoolFusion" or _activation(s) in ("RELU", "RELU6")),
        "has finer int8 steps on its output than on its input",
        "can be off by several steps, and wrap round at the ends of the range", "each value goes to the nearest step",
        _SAME_SCALE, severity="info", source="nnacl_c/int8/pooling_int8.c",
    ),
    _row(
        Conv2dTransposeFusion, "transposed-convolution", always,
        "is a transposed convolution in int8", "often gives wrong values or crashes", on=X86,
    ),
    _row(
        Resize, "cubic", lambda s: s.op.method == "CUBIC", "resizes int8 with CUBIC", source="int8/resize_int8.cc",
    ),
    _row(
        ReduceFusion, "mean-plane", lambda s: _averages_images(s) and math.prod(s.x.shape[1:3]) % 16,
        "takes an int8 mean over a number of pixels that is no multiple of 16", "adds cells of the next channel",
        "it is each channel's mean", on=ARM, source="nnacl_c/int8/reduce_int8.c",
    ),
    _row(
        MatMulFusion, "matmul-batch", lambda s: s.op.node.quant_type != "QUANT_DYNAMIC" and _shares_matrices(s),
        "shares an int8 matrix among a batch", "reads past it after the first item, on processors with dot products",
        "it broadcasts", "Fold the batch into the rows with a Reshape", on=ARM, source="int8/matmul_base_int8.cc",
    ),
    Quirk(
        MatMulFusion, "int8-dynamic", lambda s: s.op.node.quant_type == "QUANT_DYNAMIC",
        "is quantised while the model runs", way_round="Turn float16 off",
        on=ARM_FLOAT16, source="int8/matmul_dynamic_base_int8.cc",
    ),
    _row(
        ArgExtreme, "arg-max", always,
        "searches int8 values", "refuses it or crashes", on=ARM, source="int8/argminmax_int8.cc",
    ),
    _row(Crop, "crop", always, "crops int8", on=ARM, source="int8/crop_int8.cc"),
]  # fmt: skip
