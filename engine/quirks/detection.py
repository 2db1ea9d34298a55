import math

from engine.ops.detection.priors import PriorBox
from engine.ops.detection.regions import CropAndResize
from engine.ops.detection.suppress import DetectionPostProcess, NonMaxSuppression
from engine.quirks.builds import ARM, X86
from engine.quirks.site import Site
from engine.quirks.table import Quirk, always


def _limit_is_shared(s: Site[NonMaxSuppression]) -> bool:
    scores = s.inputs[1]
    return math.prod(scores.shape[:-1]) > 1 and 0 < s.op.max_output_boxes < scores.size


def _steps_miss_the_image(s: Site[PriorBox]) -> bool:
    op = s.op
    spans = (op.step_h * op.fmap_h, op.image_size_h), (op.step_w * op.fmap_w, op.image_size_w)
    return not all(math.isclose(*span, rel_tol=1e-4) for span in spans)


QUIRKS = [
    Quirk(
        NonMaxSuppression, "nms-shared-limit", _limit_is_shared,
        "limits its boxes over several classes or images", "applies the limit to their total",
        "the limit is for each image and class", "Raise the limit to the number of scores",
    ),
    Quirk(
        DetectionPostProcess, "runtime-needs-constant", lambda s: not s.inputs[2].constant,
        "has anchors that are not a constant", way_round="Store the anchors in the model",
        source="base/detection_post_process_base.cc",
    ),
    Quirk(
        PriorBox, "prior-absent-list", lambda s: s.stored("max_sizes", None) is None,
        "stores no max_sizes", way_round="Store an empty list", source="src/common/ops/populate/prior_box_populate.cc",
    ),
    Quirk(
        PriorBox, "prior-clip", lambda s: s.op.clip,
        "has clip on", "does not clip", "the corners stay within 0 to 1", "Follow it with a Clip", on=X86,
    ),
    Quirk(
        PriorBox, "prior-min-sizes", lambda s: len(s.op.min_sizes) > 1,
        "has several min sizes", "reads the second as 0", "each size gets its boxes", "Use one PriorBox per size",
        on=X86,
    ),
    Quirk(
        PriorBox, "prior-steps", _steps_miss_the_image,
        "has steps that do not span the image exactly", "divides the corners by step × cells",
        "they are fractions of the image", "Set the steps to 0, or rescale the boxes afterwards", on=X86,
    ),
    Quirk(
        CropAndResize, "crop-nearest", lambda s: s.op.method == "NEAREST",
        "has the method NEAREST", "interpolates linearly", "it takes the nearest cell",
    ),
    Quirk(
        PriorBox, "runtime-layout", lambda s: s.x.format == "NCHW",
        "has an NCHW feature map", "gives other values", way_round="Transpose it with [0, 2, 3, 1] first", on=X86,
    ),
    Quirk(
        PriorBox, "runtime-dtype", lambda s: s.op.inputs[0].dtype.kind != "f",
        "has a feature map that is not float", way_round="Cast it to float32", on=X86,
    ),
    Quirk(
        PriorBox, "prior-box", always,
        "is a PriorBox", "crashes", way_round="Store the boxes as a constant",
        on=ARM, source="nnacl_c/kernel/prior_box.c",
    ),
]  # fmt: skip
