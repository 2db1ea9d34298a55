"""Ways of storing weights, and of rounding, that the runtime does not load."""

from engine.ir.quantisation import has_quant_params
from engine.ops.quantisation import (
    DynamicQuant,
    FakeQuantWithMinMaxVars,
    FakeQuantWithMinMaxVarsPerChannel,
    QuantDTypeCast,
)
from engine.quirks.site import AnySite
from engine.quirks.table import Quirk, always, named


def _has_integer_weights(s: AnySite) -> bool:
    if s.op.node.quant_type != "QUANT_WEIGHT":
        return False
    return any(spec.constant and has_quant_params(s.tensors[spec.tensor], spec.dtype) for spec in s.inputs)


QUIRKS = [
    Quirk(
        named("Conv2DFusion Conv2dTransposeFusion MatMulFusion FullConnection Affine"), "quantised-weights",
        _has_integer_weights,
        "has weights that are stored as integers", 'refuses them ("can not find tensor data in origin tensor data")',
        "they are decoded to float32", "Convert with float16 or mixed-bit (bit_num=0) weights, or try another release",
    ),
    Quirk(
        (FakeQuantWithMinMaxVars, FakeQuantWithMinMaxVarsPerChannel), "fake-quant-kernel", always,
        "rounds as in training", "has no kernel for it", way_round="Let the converter fold it into the tensor's scale",
    ),
    Quirk(
        QuantDTypeCast, "runtime-dtype", lambda s: s.y.dtype == "int16",
        "quantises to int16", way_round="Quantise to int8",
    ),
    Quirk(
        DynamicQuant, "dynamic-channels", lambda s: s.op.channel_axes,
        "asks for a scale per channel", "gives other values", "each channel has its own", "Turn activation_channel off",
    ),
]  # fmt: skip
