from engine.quirks.table import Quirk, Site


def _other_rounding(s: Site) -> bool:
    return s.op.method == "NEAREST" and s.op.nearest_mode != s.op.normal_rounding()


def _cubic_before_start(s: Site) -> bool:
    grows = s.op.new_height > s.x.shape[1] > 1 or s.op.new_width > s.x.shape[2] > 1
    return s.op.method == "CUBIC" and s.op.coordinate_transform_mode == "HALF_PIXEL" and grows


QUIRKS = [
    Quirk(
        "Resize", "resize-nearest-mode", _other_rounding,
        "states a nearest_mode", "always rounds down, or half up with ALIGN_CORNERS", "positions are rounded as stated",
        "Export the model with that rounding",
    ),
    Quirk(
        "Resize", "resize-cubic-start", _cubic_before_start,
        "enlarges with CUBIC and HALF_PIXEL", "moves those positions to 0, so the first rows and columns differ",
        "it samples before the first pixel",
    ),
    Quirk(
        "Resize", "resize-exclude-outside",
        lambda s: s.op.method == "CUBIC" and s.op.exclude_outside,
        "sets exclude_outside", "ignores it and repeats the edge", "pixels past the edge are left out",
    ),
    Quirk(
        "Resize", "resize-aspect-ratio",
        lambda s: s.op.preserve_aspect_ratio,
        "sets preserve_aspect_ratio", way_round="Turn it off, and state the size that it gives",
    ),
]  # fmt: skip
