from engine.kernels.windows import extent_of
from engine.ops.convolution.forward import AdderFusion, Conv2DFusion
from engine.ops.convolution.transposed import Conv2dTransposeFusion
from engine.ops.matrix import MatMulFusion
from engine.quirks.site import Site
from engine.quirks.table import Quirk, always


def _pads_past_window(s: Site[Conv2DFusion]) -> bool:
    op = s.op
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
        "Pad with a PadFusion node instead",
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
        way_round="Split the channels, and give each group a node of its own",
    ),
    Quirk(
        Conv2DFusion, "pointwise-pads", _misses_pointwise_pads,
        "pads round a 1x1 window", "gives wrong values", "it reads zeros there", "Pad with a PadFusion node instead",
    ),
]  # fmt: skip
