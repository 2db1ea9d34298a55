from engine.quirks.table import Quirk

_POOLS = "AvgPoolFusion MaxPoolFusion"

QUIRKS = [
    Quirk(
        _POOLS, "valid-with-pads",
        lambda s: s.op.pad_mode == "VALID" and any(s.stored("pad", ())),
        "is VALID but lists pads", "pads anyway", "there is no padding", "Set the pads to 0, or pad_mode to PAD",
    ),
    Quirk(
        _POOLS, "pool-activation",
        lambda s: s.op.activation_type not in ("NO_ACTIVATION", "RELU", "RELU6"),
        "has a fused activation other than RELU or RELU6", "ignores it", "it is applied",
        "Make the activation a node of its own",
    ),
]  # fmt: skip
