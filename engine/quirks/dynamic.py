"""Operators that read a shape on loading. Behind a dynamic input, the runtime then knows not even a tensor's rank."""

from collections.abc import Callable
from typing import Unpack

from engine.ops.activation import PReLUFusion
from engine.ops.detection.suppress import DetectionPostProcess
from engine.ops.elementwise.affine import ScaleFusion
from engine.ops.matrix import Affine
from engine.ops.movement.crop import Crop
from engine.ops.movement.split import SplitWithOverlap, Unstack
from engine.ops.training.losses import NLLLoss
from engine.quirks.builds import X86
from engine.quirks.site import Site
from engine.quirks.table import Op, Operators, Options, Pattern, always


def _needs_size(operators: Operators[Op], applies: Callable[[Site[Op]], object], **options: Unpack[Options]) -> Pattern:
    return Pattern(
        operators, "needs-size", lambda s: s.loads_unsized and not s.is_input(s.x) and applies(s),
        "depends on a dynamic input", "reads its input's shape before that is known, and refuses it",
        way_round="Spell it out with other operators, or save the model at a fixed size", **options,
    )  # fmt: skip


QUIRKS = [
    _needs_size(PReLUFusion, lambda s: s.inputs[1].size > 1, on=X86),
    _needs_size(ScaleFusion, always, on=X86),
    _needs_size(Crop, lambda s: s.stored("axis") not in (0, -1), source="nnacl_c/infer/crop_infer.c"),
    _needs_size(SplitWithOverlap, lambda s: s.stored("split_dim") > 0, source="base/split_with_over_lap_base.cc"),
    _needs_size(Unstack, lambda s: s.stored("axis") not in (0, -1), source="nnacl_c/infer/unstack_infer.c"),
    _needs_size(DetectionPostProcess, always, source="nnacl_c/infer/detection_post_process_infer.c"),
    _needs_size(NLLLoss, always, source="nnacl_c/infer/nllloss_infer.c"),
    _needs_size(Affine, always, source="fp32/affine_fp32.cc"),
]
