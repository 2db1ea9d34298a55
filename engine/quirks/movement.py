from engine.quirks.table import ANY, Quirk

QUIRKS = [
    Quirk(
        ANY, "runtime-rank",
        lambda s: any(spec.dims and len(spec.dims) > 8 for spec in (*s.inputs, *s.outputs)),
        "has a tensor with more than 8 axes", way_round="Merge neighbouring axes with a Reshape",
    ),
    Quirk(
        "Crop", "crop-lone-offset",
        lambda s: len(s.op.offsets) == 1 and s.op.offsets[0] and s.op.axis != s.x.rank - 1,
        "has one offset for several axes", "checks it on all of them and shifts only the first", "it shifts them all",
        "Give one offset per axis",
    ),
]  # fmt: skip
