from engine.quirks.table import Quirk, Site, always

_MISSING = ("NO_ACTIVATION", "ABS", "RELU1", "SOFTSIGN", "SELU", "THRESHOLDRELU", "LINEAR", "SIGN", "FAST_GELU")


def _has_no_channel_axis(s: Site) -> bool:
    return not s.op.channel_shared and s.x.rank != 4 and (s.x.rank, s.x.format) != (2, "NCHW")


QUIRKS = [
    Quirk(
        "Activation", "activation-kernel", lambda s: s.op.activation_type in _MISSING,
        "has an activation type with no kernel", way_round="Build the function from other operators",
    ),
    Quirk(
        "Activation", "approximated", lambda s: s.op.activation_type == "TANH",
        "is approximated on the device", "is off by up to 0.0001", "it is exact", severity="info",
    ),
    Quirk(
        "LeakyRelu Elu", "runtime-no-kernel", always,
        "is an operator with no kernel of its own", way_round="Use an Activation of type LEAKY_RELU or ELU",
    ),
    Quirk(
        "PReLUFusion", "prelu-rank", _has_no_channel_axis,
        "has a slope per channel on an input that is neither an image nor a matrix marked NCHW",
        way_round="Reshape the input to four axes, channels last",
    ),
    Quirk(
        "PReLUFusion", "prelu-nchw", lambda s: not s.op.channel_shared and s.x.rank == 4 and s.x.format == "NCHW",
        "has a slope per channel on an NCHW input", "cycles the slopes over consecutive cells",
        "each slope belongs to one position on axis 1", "Transpose the input to NHWC",
    ),
    Quirk(
        "GLU", "glu-first-axis", lambda s: s.stored("axis", -1) == 0,
        "halves axis 0", "gives an output of the input's shape", "that axis is halved",
        "Count the axis from the end, as minus the rank",
    ),
]  # fmt: skip
