import numpy as np

from engine.ops.resize import Resize
from engine.quirks.site import Site
from engine.quirks.table import Quirk

_LONGEST_SIDE = 2**16


def _other_rounding(s: Site[Resize]) -> bool:
    return s.op.method == "NEAREST" and s.op.nearest_mode != s.op.normal_rounding()


def _one_corner(s: Site[Resize]) -> bool:
    blends = s.op.method != "NEAREST" and s.op.coordinate_transform_mode == "ALIGN_CORNERS"
    return blends and s.x.dtype != "int8" and 1 in (s.op.new_height, s.op.new_width)


def _rounds_astray(s: Site[Resize]) -> bool:
    """The runtime divides by a float32 scale, so a position on the very border of two pixels can fall short."""
    mode = s.op.coordinate_transform_mode
    if s.op.method != "NEAREST" or _other_rounding(s):
        return False
    corners = int(mode == "ALIGN_CORNERS")
    half = np.float32(mode == "HALF_PIXEL") / 2
    for axis, new in ((1, s.op.new_height), (2, s.op.new_width)):
        old = s.x.shape[axis]
        if old > 1 and 1 < new <= _LONGEST_SIDE:
            at = (np.arange(new, dtype=np.float32) + half) / (np.float32(new - corners) / np.float32(old - corners))
            cells = np.floor((at - half).astype(float) + corners / 2).clip(0, old - 1)
            if (cells != s.op.taps(axis)[0][:, 0]).any():
                return True
    return False


def _cubic_before_start(s: Site[Resize]) -> bool:
    grows = s.op.new_height > s.x.shape[1] > 1 or s.op.new_width > s.x.shape[2] > 1
    return s.op.method == "CUBIC" and s.op.coordinate_transform_mode == "HALF_PIXEL" and grows


QUIRKS = [
    Quirk(
        Resize, "resize-nearest-mode", _other_rounding,
        "states a nearest_mode", "always rounds down, or half up with ALIGN_CORNERS", "positions are rounded as stated",
        "Export the model with that rounding",
    ),
    Quirk(
        Resize, "resize-cubic-start", _cubic_before_start,
        "enlarges with CUBIC and HALF_PIXEL", "moves those positions to 0, so the first rows and columns differ",
        "it samples before the first pixel",
    ),
    Quirk(
        Resize, "resize-exclude-outside",
        lambda s: s.op.method == "CUBIC" and s.op.exclude_outside,
        "sets exclude_outside", "ignores it and repeats the edge", "pixels past the edge are left out",
    ),
    Quirk(
        Resize, "resize-aspect-ratio",
        lambda s: s.op.preserve_aspect_ratio,
        "sets preserve_aspect_ratio", way_round="Turn it off, and state the size that it gives",
    ),
    Quirk(
        Resize, "resize-converted-nearest",
        lambda s: s.op.method == "NEAREST" and s.op.lost_half_pixel(),
        "is ASYMMETRIC with ROUND_HALF_DOWN, as the converter writes ONNX's default",
        "always rounds down, and so does the engine here", "positions are rounded to nearest",
        "Use whole scales, or export the model with asymmetric and floor",
        source="tools/converter/parser/onnx/onnx_resize_parser.cc",
    ),
    Quirk(
        Resize, "resize-nearest-border", _rounds_astray,
        "has positions on the very border of two pixels", "takes the earlier one for some, through float32 rounding",
        "they take the later pixel", "Use a scale that is a power of 2", source="nnacl_c/fp32/resize_fp32.c",
    ),
    Quirk(
        Resize, "resize-one-corner", _one_corner,
        "has ALIGN_CORNERS and a new size of 1", "gives NaN", "it takes the first pixel", "Use ASYMMETRIC",
        source="nnacl_c/fp32/resize_fp32.c",
    ),
    Quirk(
        Resize, "resize-size-type",
        lambda s: "size" in s.op.operands and s.op.operands["size"].dtype not in ("int32", "float32"),
        "has sizes that are neither int32 nor float32", "refuses it or crashes", way_round="Store them as int32",
        source="nnacl_c/infer/resize_infer.c",
    ),
]  # fmt: skip
