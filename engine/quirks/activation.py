from engine.ops.activation import GLU, Activation, Elu, LeakyRelu, PReLUFusion
from engine.quirks.table import Quirk, always

_MISSING = ("NO_ACTIVATION", "ABS", "RELU1", "SOFTSIGN", "SELU", "THRESHOLDRELU", "LINEAR", "SIGN", "FAST_GELU")

QUIRKS = [
    Quirk(
        Activation, "activation-kernel", lambda s: s.op.activation_type in _MISSING,
        "has an activation type with no kernel", way_round="Build the function from other operators",
    ),
    Quirk(
        Activation, "equal-bounds", lambda s: s.op.activation_type == "HARD_TANH" and s.op.min_val == s.op.max_val,
        "has equal bounds", way_round="Set max_val above min_val", source="nnacl_c/fp32/activation_fp32.c",
    ),
    Quirk(
        (LeakyRelu, Elu), "runtime-no-kernel", always,
        "is an operator with no kernel of its own", way_round="Use an Activation of type LEAKY_RELU or ELU",
    ),
    Quirk(
        PReLUFusion, "prelu-rank", lambda s: s.x.rank != 4 and (s.x.rank, s.x.format) != (2, "NCHW"),
        "has an input that is neither an image nor a matrix marked NCHW",
        way_round="Reshape the input to four axes, channels last",
    ),
    Quirk(
        PReLUFusion, "prelu-nchw", lambda s: not s.op.channel_shared and s.x.rank == 4 and s.x.format == "NCHW",
        "has a slope per channel on an NCHW input", "cycles the slopes over consecutive cells",
        "each slope belongs to one position on axis 1", "Transpose the input to NHWC",
    ),
    Quirk(
        GLU, "glu-first-axis", lambda s: s.stored("axis", -1) == 0,
        "halves axis 0", "gives an output of the input's shape", "that axis is halved",
        "Count the axis from the end, as minus the rank",
    ),
]  # fmt: skip
