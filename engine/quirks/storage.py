"""Ways of storing weights, and of rounding, that the runtime does not load."""

from engine.ir.quantisation import has_quant_params
from engine.opdef.operator import Operator
from engine.ops.control.lists import Listing
from engine.ops.convolution.transposed import Conv2dTransposeFusion
from engine.ops.quantisation import (
    DynamicQuant,
    FakeQuantWithMinMaxVars,
    FakeQuantWithMinMaxVarsPerChannel,
    QuantDTypeCast,
)
from engine.quirks.builds import ARM, X86
from engine.quirks.site import AnySite
from engine.quirks.table import SCHEDULER, Quirk, always, named


def _has_integer_weights(s: AnySite) -> bool:
    if s.op.node.quant_type != "QUANT_WEIGHT":
        return False
    return any(spec.constant and has_quant_params(s.tensors[spec.tensor], spec.dtype) for spec in s.inputs)


def _reads_an_empty_constant(s: AnySite) -> bool:
    """The runtime takes a constant without bytes for a tensor that something has yet to compute."""
    for spec in s.inputs:  # every node asks, and a loop is twice as fast as `any`
        if spec.constant and spec.dims and 0 in spec.dims:
            return not isinstance(s.op, Listing)
    return False


QUIRKS = [
    Quirk(
        named("Conv2DFusion Conv2dTransposeFusion MatMulFusion FullConnection Affine"), "quantised-weights",
        _has_integer_weights,
        "has weights that are stored as integers", 'refuses them ("can not find tensor data in origin tensor data")',
        "they are decoded to float32", "Convert with float16 or mixed-bit (bit_num=0) weights, or try another release",
        on=X86,
    ),
    Quirk(
        (FakeQuantWithMinMaxVars, FakeQuantWithMinMaxVarsPerChannel), "fake-quant-kernel", always,
        "rounds as in training", "has no kernel for it", way_round="Let the converter fold it into the tensor's scale",
        source=SCHEDULER,
    ),
    Quirk(
        QuantDTypeCast, "runtime-dtype", lambda s: s.y.dtype == "int16",
        "quantises to int16", way_round="Quantise to int8", source="base/quant_dtype_cast.cc",
    ),
    Quirk(
        DynamicQuant, "dynamic-channels", lambda s: s.op.channel_axes,
        "asks for a scale per channel", "gives other values", "each channel has its own", "Turn activation_channel off",
        on=X86,
    ),
    Quirk(
        Conv2dTransposeFusion, "quantised-weights",
        lambda s: _has_integer_weights(s) and len(s.tensors[s.inputs[1].tensor].quantisation) not in (1, s.x.shape[3]),
        "has integer weights with a scale per output channel", "looks for one per input channel, and refuses them",
        "they are decoded to float32", "Store them as floats", on=ARM, source="src/litert/weight_decoder.h",
    ),
    Quirk(
        Operator, "empty-constant", _reads_an_empty_constant,
        "reads a constant that has no cells", "hangs or crashes", way_round="Write it out, or store the node's result",
    ),
]  # fmt: skip
