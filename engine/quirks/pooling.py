from operator import lt

from engine.ops.matrix import FullConnection
from engine.ops.pooling import AvgPoolFusion, MaxPoolFusion
from engine.quirks.table import Quirk

QUIRKS = [
    Quirk(
        (AvgPoolFusion, MaxPoolFusion), "valid-with-pads",
        lambda s: s.op.pad_mode == "VALID" and not s.op.is_global and any(s.stored("pad", ())),
        "is VALID but lists pads", "pads anyway", "there is no padding", "Set the pads to 0, or pad_mode to PAD",
    ),
    Quirk(
        (AvgPoolFusion, MaxPoolFusion, FullConnection), "ignored-activation",
        lambda s: s.op.activation_type not in ("NO_ACTIVATION", "LINEAR", "RELU", "RELU6"),
        "has a fused activation other than RELU or RELU6", "ignores it", "it is applied",
        "Make the activation a node of its own",
    ),
    Quirk(
        AvgPoolFusion, "global-no-strides", lambda s: s.op.is_global and not s.stored("strides", ()),
        "is global and has no strides", definition="it needs none", way_round="Set strides to [1, 1]",
        source="src/common/ops/populate/pooling_populate.cc",
    ),
    Quirk(
        AvgPoolFusion, "global-same",
        lambda s: s.op.is_global and s.op.pad_mode == "SAME" and any(map(lt, s.stored("strides", ()), s.x.shape[1:3])),
        "is global and SAME", "gives ceil(size / stride) rows and columns", "it gives one cell per channel",
        "Set pad_mode to VALID", source="nnacl_c/infer/pooling_infer.c",
    ),
    Quirk(
        AvgPoolFusion, "global-pads", lambda s: s.op.is_global and s.op.pad_mode != "SAME" and any(s.stored("pad", ())),
        "is global but lists pads", "slides its window over the padded input", "it gives one mean per channel",
        "Set the pads to 0", source="nnacl_c/infer/pooling_infer.c",
    ),
]  # fmt: skip
