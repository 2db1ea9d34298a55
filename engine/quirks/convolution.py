from engine.kernels.windows import extent_of
from engine.ops.convolution.forward import AdderFusion, Conv2DFusion
from engine.ops.convolution.transposed import Conv2dTransposeFusion
from engine.ops.matrix import MatMulFusion
from engine.quirks.builds import ARM, ARM_FLOAT16, ARM_FLOAT32, X86
from engine.quirks.site import Site
from engine.quirks.table import FLOATS, Pattern, Quirk, always


def _pads_past_window(s: Site[Conv2DFusion]) -> bool:
    op = s.op
    if max(op.pad_list) < min(op.kernel_size):  # as nearly always
        return False
    extents = [extent_of(kernel, dilation) for kernel, dilation in zip(op.kernel_size, op.dilation)]
    plain = op.kernel_size == op.dilation == (1, 1)
    return not plain and any(pad >= extents[side // 2] for side, pad in enumerate(op.pad_list))


def _depthwise(s: Site[Conv2DFusion | Conv2dTransposeFusion]) -> bool:
    return s.op.group == s.op.input_channel == s.op.output_channel


def _misses_pointwise_pads(s: Site[Conv2DFusion]) -> bool:
    op = s.op
    only_after = op.stride == (1, 1) and not any(op.pad_list[::2])
    return op.kernel_size == (1, 1) and any(op.pad_list) and (only_after or (op.group > 1 and _depthwise(s)))


def _same_gap(s: Site[Conv2dTransposeFusion]) -> bool:
    sizes = zip(s.op.kernel_size, s.op.dilation, s.op.stride, s.op.output_paddings)
    return s.op.pad_mode == "SAME" and any(stride + extra >= extent_of(k, d) + 2 for k, d, stride, extra in sizes)


def _has_tap_outside_every_window(s: Site[Conv2DFusion]) -> bool:
    """The kernel that works a row at a time counts the pixels that each tap touches, and the count can be negative."""
    op = s.op
    if op.group == 1 or not _depthwise(s) or max(op.pad_list[2:]) <= min(s.x.shape[2], s.y.shape[2]):
        return False
    stride = op.stride[1]
    left = op.pad_list[2]
    for tap in range(0, extent_of(op.kernel_size[1], op.dilation[1]), op.dilation[1]):
        start = max(0, int((left - tap + stride - 1) / stride))  # C's division rounds towards zero
        end = min(s.y.shape[2], int((s.x.shape[2] + left - tap + stride - 1) / stride))
        if end < start:
            return True
    return False


def _writes_past_last_row(s: Site[Conv2DFusion]) -> bool:
    """The kernel for known sizes fills every column that starts in the left pad, even if the output has fewer."""
    op = s.op
    top, _, left, _ = op.pad_list
    if op.group == 1 or left <= op.stride[1] * s.y.shape[2] or not _depthwise(s):
        return False
    # Only rows whose windows lie wholly inside are filled so. The rows below them take up what spills over.
    extent = extent_of(op.kernel_size[0], op.dilation[0])
    last_inner = min((s.x.shape[1] + top - extent) // op.stride[0], s.y.shape[1] - 1)
    room = (s.y.shape[1] - last_inner) * s.y.shape[2]
    return last_inner * op.stride[0] >= top and left > op.stride[1] * room


QUIRKS = [
    Quirk(
        (Conv2DFusion, Conv2dTransposeFusion, MatMulFusion), "product-activation",
        lambda s: s.op.activation_type not in ("NO_ACTIVATION", "RELU", "RELU6"),
        "has a fused activation other than RELU or RELU6", way_round="Make the activation a node of its own",
    ),
    Quirk(
        Conv2DFusion, "valid-with-pads",
        lambda s: s.op.pad_mode == "VALID" and any(s.stored("pad_list", ())),
        "is VALID but lists pads", "pads anyway", "there is no padding", "Set the pads to 0, or pad_mode to PAD",
    ),
    Quirk(
        Conv2DFusion, "pads-past-window", _pads_past_window,
        "has a pad at least as wide as its window", "may read outside the input", "it reads zeros there",
        "Pad with a PadFusion node instead", on=X86,
    ),
    Quirk(
        Conv2DFusion, "pads-past-window", lambda s: s.op.group > 1 and _depthwise(s) and _pads_past_window(s),
        "is depthwise, and has a pad at least as wide as its window", "may read outside the input",
        "it reads zeros there", "Pad with a PadFusion node instead", on=ARM,
    ),
    Quirk(
        Conv2dTransposeFusion, "transposed-valid-dilation",
        lambda s: s.op.pad_mode == "VALID" and any(k > 1 and d > 1 for k, d in zip(s.op.kernel_size, s.op.dilation)),
        "is VALID with a dilation", "sizes the output as if there were none", "the output grows with the dilation",
        "Set pad_mode to PAD, with pads of 0",
    ),
    Quirk(
        Conv2dTransposeFusion, "transposed-groups",
        lambda s: s.op.group > 1 and not _depthwise(s),
        "has groups but is not depthwise", way_round="Split the channels, and give each group a node of its own",
    ),
    Quirk(
        Conv2dTransposeFusion, "transposed-depthwise-dilation",
        lambda s: _depthwise(s) and s.op.dilation != (1, 1),
        "is depthwise with a dilation", way_round="Write the gaps into the weights as zeros",
    ),
    Quirk(
        Conv2dTransposeFusion, "transposed-same-stride", _same_gap,
        "is SAME with a stride at least 2 wider than its window",
        way_round="Set pad_mode to PAD, and make up the size with output_paddings",
    ),
    Quirk(
        AdderFusion, "adder-values", always,
        "is an AdderFusion", "gives other values, and does not pad for SAME",
        "it gives the bias less the distance between window and filter",
    ),
    Quirk(
        Conv2DFusion, "grouped-computed-weights",
        lambda s: s.op.group > 1 and not _depthwise(s) and not s.inputs[1].constant,
        "has groups, and weights that are not constant",
        way_round="Split the channels, and give each group a node of its own", on=X86,
    ),
    Quirk(
        Conv2DFusion, "pointwise-pads", _misses_pointwise_pads,
        "pads round a 1x1 window", "gives wrong values", "it reads zeros there", "Pad with a PadFusion node instead",
        source="nnacl_c/kernel/convolution_1x1.c",
    ),
    Quirk(
        Conv2DFusion, "grouped-batch", lambda s: s.op.group > 1 and s.x.shape[0] > 1 and not _depthwise(s),
        "has groups and a batch above 1", "computes only the first image", "it computes them all",
        "Split the channels, and give each group a node of its own",
        on=ARM_FLOAT32, dtypes="float32", source="nnacl_c/kernel/group_convolution.c",
    ),
    Pattern(
        Conv2DFusion, "depthwise-narrow", lambda s: _has_tap_outside_every_window(s) and s.loads_unsized,
        "is depthwise in a dynamic model, and has a pad wider than its input", "crashes",
        way_round="Pad with a PadFusion node instead", on=X86, dtypes="float32",
    ),
    Pattern(
        Conv2DFusion, "depthwise-narrow", lambda s: _writes_past_last_row(s) and not s.loads_unsized,
        "is depthwise, and has a left pad wider than its output", "writes past that output, and can crash",
        way_round="Pad with a PadFusion node instead", on=X86, dtypes="float32",
    ),
    Quirk(
        Conv2DFusion, "depthwise-narrow", lambda s: s.op.group >= 32 and _has_tap_outside_every_window(s),
        "is depthwise with 32 or more channels, and has a pad wider than its input", "crashes",
        way_round="Pad with a PadFusion node instead",
        on=ARM_FLOAT16, dtypes=FLOATS, source="nnacl_c/fp16/conv_depthwise_fp16.c",
    ),
    Quirk(
        Conv2dTransposeFusion, "transposed-relu6",
        lambda s: s.op.activation_type == "RELU6" and s.op.group > 1 and _depthwise(s),
        "is depthwise with a fused RELU6", "leaves negative values as they are", "they become 0",
        "Make the activation a node of its own",
        on=ARM_FLOAT16, dtypes=FLOATS, source="nnacl_c/fp16/conv_depthwise_fp16.c",
    ),
]  # fmt: skip
