"""What each accelerator takes. It is read from the source of MindSpore Lite 2.7 and of NNRt, and was not run."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from engine.quirks.site import Site


class Limit(NamedTuple):
    kinds: str  # operator names; empty for all
    refuses: Callable[[Site[Any]], Any]
    reason: str
    source: str  # file and line, under the accelerator's `folder`


class Accelerator(NamedTuple):
    title: str
    folder: str
    source: str  # where its operators are registered
    kinds: Mapping[str, str]  # operator names by the dtype of the node: "float", "int32" and so on, or "" for any
    limits: list[Limit]
    caveat: str
    static: bool = False  # it refuses a node whose output has no size when the model is loaded


_GPU_FLOAT = """
    Abs Activation AddFusion ArgMaxFusion ArgMinFusion AvgPoolFusion BatchNorm BatchToSpace BatchToSpaceND BiasAdd
    Cast Ceil Concat Conv2DFusion Conv2dTransposeFusion Cos Crop DepthToSpace DivFusion Eltwise Equal ExpFusion
    ExpandDims Fill Floor FloorDiv FloorMod FullConnection Gather Greater GreaterEqual LayerNormFusion Less
    LessEqual Log LogicalAnd LogicalNot LogicalOr MatMulFusion MaxPoolFusion Maximum Minimum MulFusion Neg NotEqual
    PReLUFusion PadFusion PowFusion ReduceFusion Reshape Resize Round Rsqrt ScaleFusion Shape Sin SliceFusion
    Softmax SpaceToBatch SpaceToBatchND SpaceToDepth Split Sqrt Square SquaredDifference Squeeze Stack StridedSlice
    SubFusion Transpose Unsqueeze"""
_KIRIN_FLOAT = """
    Abs Activation AddFusion ArgMaxFusion AvgPoolFusion BroadcastTo Cast Ceil Concat Conv2DFusion
    Conv2dTransposeFusion Cos CropAndResize DivFusion Eltwise Equal ExpFusion ExpandDims Flatten Floor FloorDiv
    FloorMod FullConnection FusedBatchNorm Gather Greater GreaterEqual InstanceNorm Less LessEqual Log LogicalAnd
    LogicalNot LogicalOr MatMulFusion MaxPoolFusion Maximum Minimum MulFusion Neg NotEqual PadFusion Reciprocal
    ReduceFusion Reshape Resize Round Rsqrt ScaleFusion Sin SliceFusion Softmax Split Sqrt Square Squeeze
    StridedSlice SubFusion TileFusion Transpose Unsqueeze Unstack"""
_NNRT_2_0 = """
    Activation AddFusion ArgMaxFusion AvgPoolFusion BatchToSpaceND BiasAdd Cast Concat Conv2DFusion
    Conv2dTransposeFusion DivFusion Eltwise ExpandDims Fill FullConnection FusedBatchNorm Gather LayerNormFusion
    LessEqual MatMulFusion MaxPoolFusion Maximum MulFusion OneHot PReLUFusion PadFusion PowFusion QuantDTypeCast
    ReduceFusion Reshape Resize Rsqrt ScaleFusion Shape SliceFusion Softmax SpaceToBatchND Split Sqrt
    SquaredDifference Squeeze Stack StridedSlice SubFusion TileFusion TopKFusion Transpose Unsqueeze"""
_NNRT_2_1 = (
    _NNRT_2_0
    + """
    All Assert BroadcastTo Ceil Clip ConstantOfShape Cos Crop DepthToSpace DetectionPostProcess Equal Erf ExpFusion
    Flatten Floor GatherNd Greater GreaterEqual InstanceNorm L2NormalizeFusion LRN LSTM Less Log LogSoftmax
    LogicalAnd LogicalNot LogicalOr Minimum Mod Neg NotEqual Range Rank Reciprocal Round ScatterNd Select Sin
    SpaceToDepth SparseToDense Square Unstack Where"""
)
_ARITHMETIC = """
    AddFusion DivFusion Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr Maximum Minimum
    NotEqual SubFusion"""


def _activation_but(names: str) -> Callable[[Site[Any]], bool]:
    return lambda s: s.op.activation_type not in names.split()


def _computes_parameters(s: Site[Any]) -> bool:
    return not all(spec.constant for spec in s.inputs[1:])


def _computes_weights(s: Site[Any]) -> bool:
    return not s.inputs[1].constant


def _scales_an_inner_axis(s: Site[Any]) -> bool:
    scale, axis = s.inputs[1], s.stored("axis") % max(s.x.rank, 1)
    return scale.rank != s.x.rank and (scale.size == 1 or (s.x.rank, axis) not in ((4, 3), (4, 1), (2, 1)))


def _broadcasts_both_sides(s: Site[Any]) -> bool:
    if s.y.rank != 4 or s.y.shape in (spec.shape for spec in s.inputs):
        return False
    height, width = s.y.shape[1:3] if s.y.format == "NHWC" else s.y.shape[2:]
    return height * width > 1664


def _has_unequal_ranks(s: Site[Any]) -> bool:
    return len({spec.rank for spec in s.inputs} - {0}) > 1


def _pads_past_its_stride(s: Site[Any]) -> bool:
    (top, _, left, _), (rows, columns) = s.stored("pad", (0, 0, 0, 0)), s.op.strides
    return top > rows or left > columns


_FLOATS = "needs floats in and out"
_CONSTANT_WEIGHTS = "needs constant weights"
_CONSTANT_PARAMETERS = "needs its parameters as constants"
_FOUR_AXES = "takes at most 4 axes"
_ONLY_CONSTANT = "pads only with a constant"
_NO_CUBIC = "resizes only with LINEAR or NEAREST"

_GPU_LIMITS = [
    Limit(
        "Activation", _activation_but("RELU RELU6 LEAKY_RELU SIGMOID TANH SWISH HSWISH HSIGMOID"),
        "has only RELU, RELU6, LEAKY_RELU, SIGMOID, TANH, SWISH, HSWISH and HSIGMOID", "activation.cc:58",
    ),
    Limit("ArgMaxFusion ArgMinFusion", lambda s: s.y.dtype.kind != "f", "gives values, not indices", "argminmax.cc:38"),
    Limit(_ARITHMETIC, lambda s: s.y.dtype.kind == "b", _FLOATS, "arithmetic.cc:67"),
    Limit(
        "AddFusion SubFusion MulFusion DivFusion", _activation_but("NO_ACTIVATION RELU RELU6"),
        "fuses only RELU and RELU6", "arithmetic.cc:89",
    ),
    Limit("BatchNorm", lambda s: s.x.rank != 4 or s.x.shape[0] > 1, "needs one image", "batchnorm.cc:48"),
    Limit("Cast", lambda s: s.y.dtype.char not in "efi", "casts only to floats and int32", "cast.cc:58"),
    Limit("Concat", lambda s: len(s.inputs) > 16, "joins at most 16 inputs on a Mali GPU", "concat.cc:90"),
    Limit("Concat", lambda s: s.y.rank > 4, _FOUR_AXES, "concat.cc:98"),
    Limit("Conv2DFusion", _computes_weights, _CONSTANT_WEIGHTS, "conv2d.cc:45"),
    Limit("Conv2dTransposeFusion", _computes_parameters, _CONSTANT_WEIGHTS, "conv2d_transpose.cc:47"),
    Limit("Crop", lambda s: s.x.shape[-1] % 4 or s.y.shape[-1] % 4, "needs channels in multiples of 4", "crop.cc:61"),
    Limit("Gather", lambda s: s.x.rank > 4, _FOUR_AXES, "gather.cc:49"),
    Limit("Gather", lambda s: s.inputs[1].rank > 1, "takes indices of at most one axis", "gather.cc:60"),
    Limit(
        "LayerNormFusion", lambda s: s.x.rank != 4 or s.op.begin_norm_axis != 3,
        "normalises only the last of 4 axes", "layer_norm.cc:45",
    ),
    Limit("MatMulFusion", lambda s: s.op.transpose_a, "has no transpose_a", "matmul.cc:55"),
    Limit("MatMulFusion", lambda s: not 2 <= s.x.rank == s.y.rank <= 4, "takes 2 to 4 axes", "matmul.cc:69"),
    Limit("PadFusion", lambda s: len(s.inputs) != 2, "takes no third input with the border's value", "pad.cc:37"),
    Limit("PadFusion", lambda s: s.x.rank > 4, _FOUR_AXES, "pad.cc:46"),
    Limit("PadFusion", lambda s: s.op.padding_mode != "CONSTANT", _ONLY_CONSTANT, "pad.cc:59"),
    Limit("AvgPoolFusion MaxPoolFusion", _activation_but("NO_ACTIVATION RELU"), "fuses only RELU", "pooling2d.cc:49"),
    Limit("PowFusion", lambda s: s.x.rank != s.inputs[1].rank, "needs an exponent of equal rank", "power.cc:39"),
    Limit("ReduceFusion", lambda s: s.x.shape[:1] > (1,), "needs a batch of 1", "reduce.cc:188"),
    Limit(
        "ReduceFusion", lambda s: s.op.mode in ("ReduceASum", "ReduceAll", "ReduceL2"),
        "has no ASum, All or L2", "reduce.cc:195",
    ),
    Limit("ReduceFusion", _computes_parameters, _CONSTANT_PARAMETERS, "reduce.cc:200"),
    Limit(
        "ReduceFusion", lambda s: s.x.rank == 4 and (0 in s.op.axes or set(s.op.axes) == {1, 3}),
        "reduces only neighbouring axes after the batch", "reduce.cc:204",
    ),
    Limit(
        "Reshape Squeeze Unsqueeze ExpandDims", lambda s: max(s.x.rank, s.y.rank) > 5, "takes at most 5 axes",
        "reshape.cc:45",
    ),
    Limit("Resize", lambda s: s.op.method not in ("LINEAR", "NEAREST"), _NO_CUBIC, "resize.cc:47"),
    Limit("ScaleFusion", _scales_an_inner_axis, "scales only the channels or the rows", "scale.cc:64"),
    Limit("Softmax", lambda s: s.x.rank > 4, _FOUR_AXES, "softmax.cc:52"),
    Limit("Softmax", lambda s: s.x.rank == 4 and 0 in s.op.axis, "does not work along the batch", "softmax.cc:60"),
    Limit(
        "Split", lambda s: len(s.outputs) != 2 and s.op.axis, "splits only in two, except along the first axis",
        "split.cc:86",
    ),
    Limit("Stack", lambda s: not 0 < s.x.rank <= 4, "takes 1 to 4 axes", "stack.cc:91"),
    Limit("SliceFusion StridedSlice", _computes_parameters, _CONSTANT_PARAMETERS, "strided_slice.cc:61"),
    Limit(
        "SliceFusion StridedSlice", lambda s: s.inputs[1].shape != (s.x.rank,), "needs a begin for every axis",
        "strided_slice.cc:69",
    ),
    Limit("Transpose", lambda s: s.x.rank > 4, _FOUR_AXES, "transpose.cc:42"),
    Limit("Transpose", _computes_parameters, _CONSTANT_PARAMETERS, "transpose.cc:46"),
]  # fmt: skip

_KIRIN_LIMITS = [
    Limit("", lambda s: s.inputs[0].rank > 4, _FOUR_AXES, "op/npu_op.h:131"),
    Limit(
        "Activation", _activation_but("RELU RELU6 LEAKY_RELU SIGMOID TANH SWISH HSIGMOID ELU GELU"),
        "has only RELU, RELU6, LEAKY_RELU, SIGMOID, TANH, SWISH, HSIGMOID, ELU and GELU", "op/activation_npu.cc:28",
    ),
    Limit("MulFusion", _broadcasts_both_sides, "broadcasts both sides up to 1,664 pixels", "op/arithmetic_npu.cc:39"),
    Limit(_ARITHMETIC, _has_unequal_ranks, "needs inputs of equal rank", "op/arithmetic_npu.cc:46"),
    Limit("Less", lambda s: s.x.rank == 1, "does not compare vectors", "op/arithmetic_npu.cc:53"),
    Limit("AvgPoolFusion", _pads_past_its_stride, "pads by at most its stride", "op/avg_pooling_npu.cc:39"),
    Limit("BroadcastTo", _computes_parameters, _CONSTANT_PARAMETERS, "op/broadcast_to_npu.cc:30"),
    Limit("Conv2DFusion", _computes_weights, _CONSTANT_WEIGHTS, "op/convolution_npu.cc:27"),
    Limit("Conv2dTransposeFusion", _computes_weights, _CONSTANT_WEIGHTS, "op/deconvolution_npu.cc:26"),
    Limit("Conv2dTransposeFusion", lambda s: s.op.group != 1, "has no groups", "op/deconvolution_npu.cc:35"),
    Limit("Gather", lambda s: s.inputs[1].dtype != "int32", "needs int32 indices", "op/gather_npu.cc:27"),
    Limit(
        "MatMulFusion", lambda s: max(s.x.rank, s.inputs[1].rank) > 2 and max(s.x.shape) > 1024,
        "takes stacks with sizes of at most 1,024", "op/matmul_npu.cc:36",
    ),
    Limit("PadFusion", lambda s: s.op.padding_mode != "CONSTANT", _ONLY_CONSTANT, "op/pad_npu.cc:34"),
    Limit("PadFusion", _computes_weights, _CONSTANT_PARAMETERS, "op/pad_npu.cc:41"),
    Limit("ReduceFusion", _computes_parameters, _CONSTANT_PARAMETERS, "op/reduce_npu.cc:30"),
    Limit(
        "ReduceFusion", lambda s: s.op.mode not in ("ReduceMean", "ReduceSum") or s.op.reduce_to_end,
        "has only a plain mean and sum", "op/reduce_npu.cc:35",
    ),
    Limit("Reshape", _computes_parameters, _CONSTANT_PARAMETERS, "op/reshape_npu.cc:28"),
    Limit("Reshape", lambda s: s.y.rank > 4, "gives at most 4 axes", "op/reshape_npu.cc:32"),
    Limit("Resize", lambda s: s.op.method not in ("LINEAR", "NEAREST"), _NO_CUBIC, "op/resize_npu.cc:31"),
    Limit(
        "Resize", lambda s: s.x.shape[1] > s.y.shape[1] or s.x.shape[2] > s.y.shape[2], "cannot shrink",
        "op/resize_npu.cc:37",
    ),
    Limit(
        "ScaleFusion", lambda s: len(s.inputs) > 2 and s.stored("axis") % max(s.x.rank, 1) not in (1, 3),
        "adds an offset only along axis 1 or 3", "op/scale_npu.cc:39",
    ),
    Limit("TileFusion", _computes_parameters, _CONSTANT_PARAMETERS, "op/tile_npu.cc:26"),
    Limit("Transpose", _computes_parameters, _CONSTANT_PARAMETERS, "op/transpose_npu.cc:26"),
    Limit(
        "Transpose", lambda s: s.op.perm not in ((0, 3, 1, 2), (0, 2, 3, 1)), "goes only between NHWC and NCHW",
        "op/transpose_npu.cc:36",
    ),
    Limit("Unsqueeze", lambda s: s.x.rank > 3, "takes at most 3 axes", "op/unsqueeze_npu.cc:24"),
]  # fmt: skip

_NNRT_FOLDER = "ai_neural_network_runtime/frameworks/native/neural_network_runtime/"
_NNRT_CAVEAT = (
    "This is an upper bound, since the vendor's driver decides, and some NNRt devices take only a precompiled model."
)

ACCELERATORS = {
    "gpu": Accelerator(
        "GPU (OpenCL)",
        "src/litert/kernel/opencl/kernel/",
        "*.cc",
        {
            "float": _GPU_FLOAT,
            "int32": "Concat Crop ExpandDims Gather OneHot Reshape SparseToDense Squeeze Unsqueeze",
            "int8": "AddFusion",
        },
        _GPU_LIMITS,
        "With dynamic shapes, the limits on shapes are checked only during the run, and then fail it.",
    ),
    "kirin": Accelerator(
        "Kirin NPU",
        "src/litert/delegate/npu/",
        "npu_delegate.cc:134",
        {
            "float": _KIRIN_FLOAT,
            "int32": "Cast ReduceFusion Reshape StridedSlice",
            "bool": "BroadcastTo Cast LogicalAnd LogicalNot LogicalOr TileFusion",
        },
        _KIRIN_LIMITS,
        "Newer HarmonyOS hands a Kirin NPU the whole graph, and fails if it is refused.",
        static=True,
    ),
    "nnrt": Accelerator(
        "NNRt 2.1", _NNRT_FOLDER, "lite_graph_to_hdi_model_v2_1.cpp", {"": _NNRT_2_1}, [], _NNRT_CAVEAT
    ),
    "nnrt-2.0": Accelerator(
        "NNRt 1.0 and 2.0", _NNRT_FOLDER, "lite_graph_to_hdi_model_v2_0.cpp", {"": _NNRT_2_0}, [], _NNRT_CAVEAT
    ),
}
