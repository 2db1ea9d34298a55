import numpy as np

from engine.ops.normalisation.shares import LRN, L2NormalizeFusion, LogSoftmax, LpNormalization, Softmax
from engine.ops.normalisation.standardise import (
    BatchNorm,
    FusedBatchNorm,
    GroupNormFusion,
    InstanceNorm,
    LayerNormFusion,
)
from engine.quirks.builds import ARM, ARM_FLOAT16, BUILDS, X86
from engine.quirks.table import SCHEDULER, Quirk, always

_SPELL = "Spell it out with ReduceFusion and arithmetic"

QUIRKS = [
    Quirk(
        (Softmax, LogSoftmax), "softmax-negative-axis", lambda s: np.min(s.stored("axis")) < -1,
        "has an axis below -1", way_round="Count the axis from the front",
    ),
    *(
        Quirk(
            operator, "softmax-rank", lambda s: s.x.rank > 5,
            "has an input with more than 5 axes", way_round="Merge neighbouring axes with a Reshape", on=builds,
        )
        for operator, builds in ((Softmax, X86), (LogSoftmax, BUILDS))
    ),
    Quirk(
        Softmax, "softmax-axes", lambda s: len(s.op.axis) > 1,
        "lists more than one axis", way_round="Merge those axes with a Reshape",
    ),
    Quirk(LpNormalization, "runtime-no-kernel", always, "is an LpNormalization", way_round=_SPELL, source=SCHEDULER),
    Quirk(GroupNormFusion, "runtime-no-kernel", always, "is a GroupNormFusion", way_round=_SPELL, on=X86),
    Quirk(
        GroupNormFusion, "runtime-layout", lambda s: (s.x.format, s.x.rank) != ("NCHW", 4),
        "has an input that is not an NCHW image", way_round=_SPELL, on=ARM, source="nnacl_c/kernel/group_norm.c",
    ),
    Quirk(
        InstanceNorm, "instance-norm-rank", lambda s: (s.x.format, s.x.rank) == ("NCHW", 3),
        "has an input with 3 axes, as nn.GroupNorm exports", "refuses it or gives wrong values",
        way_round="Reshape it to four axes", on=X86 + ARM_FLOAT16, source="fp16/instance_norm_fp16.cc",
    ),
    Quirk(
        LayerNormFusion, "layer-norm-bare", lambda s: len(s.inputs) == 1,
        "has no gamma and beta", way_round="Give it a gamma of ones and a beta of zeros",
    ),
    Quirk(
        LayerNormFusion, "layer-norm-wide-weights",
        lambda s: len(s.inputs) > 1 and s.op.begin_params_axis < s.op.begin_norm_axis,
        "has begin_params_axis before begin_norm_axis", "picks the wrong cells of gamma and beta",
        "they are broadcast", "Apply gamma and beta in a ScaleFusion after it",
    ),
    Quirk(
        L2NormalizeFusion, "l2-axes", lambda s: s.op.axis != (s.x.rank - 1,) and len(s.op.axis) != s.x.rank,
        "has axes that are neither the last one nor all", way_round="Transpose the axis to the end",
    ),
    Quirk(
        L2NormalizeFusion, "l2-no-axes", lambda s: s.stored("axis", None) is None,
        "has no axis attribute", way_round="List the axes", source="src/common/ops/populate/l2_norm_populate.cc",
    ),
    Quirk(
        L2NormalizeFusion, "ignored-activation",
        lambda s: s.op.activation_type not in ("NO_ACTIVATION", "LINEAR", "RELU", "RELU6"),
        "has a fused activation other than RELU or RELU6", "ignores it", "it is applied",
        "Make the activation a node of its own", source="src/common/ops/populate/l2_norm_populate.cc",
    ),
    Quirk(
        InstanceNorm, "instance-norm-rank", lambda s: s.x.rank > 4 or (s.x.rank < 4 and s.x.format != "NCHW"),
        "has an input with more than 4 axes, or with fewer and no NCHW label", way_round="Reshape it to four axes",
        source="fp32/instance_norm_fp32.cc",
    ),
    Quirk(
        (FusedBatchNorm, LayerNormFusion), "statistics-outputs", lambda s: len(s.outputs) > 1,
        "has the further outputs of a training graph", "gives them other values or shapes", "they are its statistics",
        "Read only the first output", severity="info", source="nnacl_c/infer/layer_norm_infer.c",
    ),
    Quirk(
        LRN, "lrn-radius", lambda s: s.op.depth_radius == 0,
        "has a depth_radius of 0", way_round="Spell it out with Square, PowFusion and DivFusion",
        source="nnacl_c/kernel/local_response_norm.c",
    ),
    Quirk(
        LRN, "lrn-rank", lambda s: s.x.rank != 4,
        "has an input that is not an image", way_round="Reshape it to four axes, channels last",
    ),
    Quirk(
        LRN, "lrn-middle-channel", lambda s: 1 < s.x.shape[-1] == 2 * s.op.depth_radius + 1,
        "has exactly as many channels as its window is wide", "leaves the middle channel unwritten",
        "all channels are normalised", "Pad with a channel of zeros, and cut it off afterwards",
    ),
    Quirk(
        (BatchNorm, FusedBatchNorm), "runtime-needs-constant",
        lambda s: not all(spec.constant for spec in s.inputs[1:]),
        "has statistics or weights that are not constant", "refuses it or gives wrong values",
        way_round="Store them in the model, or spell it out with arithmetic", source="nnacl_c/kernel/batch_norm.c",
    ),
]  # fmt: skip
