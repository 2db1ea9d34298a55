"""Every operator alone, on a large input, beside the real runtime."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import engine
from benchmarks import runtime
from benchmarks.recipes import Recipe, built, reshaped, samples
from benchmarks.rows import Measurement, fastest
from engine.ir.graph import Shape
from engine.model.model import Model
from engine.opdef.samples import Sample, constant, digits
from engine.ops import OPERATORS

CELLS = 2**20
MOST = 10  # times the runtime's time
_SHOWN_FROM = 5  # times the runtime's time
_MOST_ALONE_MS = 50  # for those that the runtime cannot run; slower ones are named


def _floats(*shape: int) -> Sample:
    return Sample(shape, pattern="random")


def _weights(*shape: int) -> Sample:
    return constant(_floats(*shape))


def _indices(*shape: int, below: int) -> Sample:
    return digits(*shape, low=0, high=below - 1, dtype="int32")


def _recurrent(gates: int) -> Recipe:
    weights = {"w": _weights(1, gates * 256, 256), "r": _weights(1, gates * 256, 256), "bias": _weights(1, gates * 512)}
    return {"x": _floats(128, 8, 256), "h": _floats(1, 8, 256), **weights}


_IMAGE = _floats(1, 128, 128, 64)
_TABLE = _floats(1024, 1024)
_LINE = 2**16
_FILTERED = {"x": _floats(1, 56, 56, 64), "w": _weights(64, 3, 3, 64), "bias": _weights(64)}
_FILTERED_AS = {**_FILTERED, "kernel_size": (3, 3), "in_channel": 64, "out_channel": 64}
_SCATTERED = {"x": _TABLE, "indices": _indices(512, 1, below=1024), "updates": _floats(512, 1024)}
_SPARSE = {"indices": _indices(_LINE, 2, below=1024), "values": _weights(_LINE)}
_ON_IMAGES = ("MaxPoolFusion", "AvgPoolFusion", "SpaceToBatch", "SpaceToDepth", "DepthToSpace")
_BATCHES = {"x": _floats(4, 64, 64, 64)}

# What to change in an example that does not grow into a typical case by scaling its shapes.
_LARGE: dict[str, Recipe] = {
    **dict.fromkeys(("Conv2DFusion", "AdderFusion", "Conv2dTransposeFusion"), _FILTERED_AS),
    **{kind: {"x": _IMAGE} for kind in _ON_IMAGES},
    **dict.fromkeys(("BatchToSpace", "BatchToSpaceND"), _BATCHES),
    **dict.fromkeys(("ScatterNdUpdate", "TensorScatterAdd"), _SCATTERED),
    "SpaceToBatchND": {"x": _floats(1, 128, 127, 64)},
    "LRN": {"x": _IMAGE, "bias": 1.0},
    "Resize": {"x": _floats(1, 64, 64, 64), "new_height": 128, "new_width": 128},
    "Crop": {"x": _IMAGE, "like": _floats(1, 120, 120, 64)},
    "LSTM": {**_recurrent(4), "c": _floats(1, 8, 256)},
    "GRU": _recurrent(3),
    "Affine": {"x": _floats(1, 1024, 256), "w": _weights(512, 256), "bias": _weights(256), "output_dim": 512},
    "FullConnection": {"x": _TABLE, "w": _weights(256, 1024), "bias": _weights(256)},
    "TensorListFromTensor": {"x": _TABLE, "element_shape": (1024,)},
    "TensorListStack": {"items": _TABLE, "element_shape": (1024,), "num_elements": 1024},
    "TensorListReserve": {"element_shape": (1024,), "num_elements": 1024},
    "StridedSliceGrad": {"dy": _floats(1023, 512), "shape": (1024, 1024), "end": (1024, 1024)},
    "Gather": {"x": _TABLE, "indices": _indices(1024, below=1024)},
    "GatherNd": {"x": _TABLE, "indices": _indices(_LINE, 2, below=1024)},
    "ScatterNd": {"indices": _SCATTERED["indices"], "updates": _SCATTERED["updates"], "shape": (1024, 1024)},
    "SparseToDense": {**_SPARSE, "shape": (1024, 1024)},
    "SparseFillEmptyRows": {**_SPARSE, "dense_shape": (1024, 1024)},
    "SparseReshape": {"indices": _SPARSE["indices"], "shape": (1024, 1024)},
    "SparseSegmentSum": {
        "x": _TABLE,
        "indices": _indices(1024, below=1024),
        "segment_ids": Sample((1024,), "int32"),
    },
    "InvertPermutation": {"x": Sample((CELLS,), "int32")},
    "EmbeddingLookupFusion": {"tables": [_TABLE], "ids": tuple(range(1024))},
    "OneHot": {"indices": _indices(1024, below=1024), "depth": 1024},
    "Range": {"start": 0, "limit": CELLS, "delta": 1},
    "LinSpace": {"num": CELLS},
    "RaggedRange": {"starts": _indices(1024, below=4), "limits": digits(1024, low=999, high=1024, dtype="int32")},
    "BroadcastTo": {"x": _floats(512, 1), "shape": (2, 512, 1024)},
    "ReverseSequence": {"x": _TABLE, "seq_lengths": tuple(range(1, 1025))},
    "StridedSlice": {"x": _TABLE, "end": (1024, 1024)},
    "SliceFusion": {"x": _TABLE, "size": (1000, -1)},
    "Split": {"x": _TABLE, "size_splits": (400, 624)},
    "Unstack": {"x": _floats(3, CELLS // 3)},
    "Splice": {
        "x": _floats(1, 1026, 256),
        "forward_indexes": tuple(frame + step for frame in range(1024) for step in range(3)),
        "output_dim": 768,
    },
    "PriorBox": {"features": _floats(1, 128, 128, 1), "image": _floats(1, 512, 512, 1)},
    "ROIPooling": {"x": _IMAGE, "regions": Sample((64, 5), "float32", "listed", (0, 8, 8, 99, 99))},
    "CropAndResize": {
        "x": _IMAGE,
        "boxes": Sample((16, 4), "float32", "listed", (0.1, 0.1, 0.9, 0.8)),
        "images": _indices(16, below=1),
        "size": (32, 32),
    },
    "NonMaxSuppression": {
        "boxes": _floats(1, 8192, 4),
        "scores": _floats(1, 8, 8192),
        "max_output_boxes": 100,
        "score_threshold": 0.5,
    },
    "DetectionPostProcess": {
        "encodings": _floats(1, 1917, 4),
        "scores": _floats(1, 1917, 91),
        "anchors": _weights(1917, 4),
        "num_classes": 90,
        "max_detections": 100,
        "nms_score_threshold": 0.5,
    },
    "Conv2DBackpropInputFusion": {"dy": _floats(1, 54, 54, 64), "w": _FILTERED["w"], "shape": (1, 64, 56, 56)},
    "Conv2DBackpropFilterFusion": {"dy": _floats(1, 54, 54, 64), "x": _FILTERED["x"], "shape": (64, 64, 3, 3)},
}


def _every_axis(factor: int, shape: Shape) -> Shape:
    return tuple(size * factor if size > 1 else size for size in shape)


def _first_axis(factor: int, shape: Shape) -> Shape:
    return tuple(size * factor for size in shape[:1]) + shape[1:]


def _grown(kind: str, grow: Callable[[int, Shape], Shape]) -> Recipe:
    def cells(recipe: Recipe) -> int:
        return max(map(math.prod, [recipe.get("shape", ()), *(sample.shape for sample in samples(recipe))]), key=abs)

    recipes = (reshaped(kind, partial(grow, round(1.2**power))) for power in range(80))
    return next((recipe for recipe in recipes if abs(cells(recipe)) >= 0.7 * CELLS), OPERATORS[kind].example)


def large(kind: str) -> tuple[Model, list[np.ndarray]] | None:
    """None for an operator that has no large case."""
    example: Any = OPERATORS[kind].example
    recipes = [example | _LARGE[kind]] if kind in _LARGE else [_grown(kind, _every_axis), _grown(kind, _first_axis)]
    for recipe in (recipe for recipe in recipes if recipe is not example):
        with suppress(engine.ModelError):
            model, inputs = built(kind, recipe)
            engine.run(model, inputs)
            return model, inputs
    return None


def each(kinds: list[str]) -> Iterator[Measurement]:
    """One row per operator, which has no `theirs` if the runtime does not give the same result."""
    for kind in kinds:
        if case := large(kind):
            (real,) = runtime.ask([case], 9)
            ours = fastest(partial(engine.run, *case), 9)
            if real.verdict == "ok" and runtime.departure(engine.run(*case), real.outputs) < 0.01:
                yield Measurement(kind, ours, "the runtime", real.run_ms, MOST)
            else:
                yield Measurement(kind, ours, "the runtime gives no such result")


def measure(folder: Path) -> Iterator[Measurement]:
    rows = list(each(engine.operators()))
    paired = [row for row in rows if row.theirs]
    alone = [row for row in rows if not row.theirs]
    ours = geometric_mean(row.ours for row in paired)
    theirs = geometric_mean(row.theirs or 0 for row in paired)
    yield Measurement(f"**Geometric mean of {len(paired)} operators**", ours, "the runtime", theirs)
    yield from sorted((row for row in paired if row.figure >= _SHOWN_FROM), key=lambda row: -row.figure)
    what = f"**Geometric mean of {len(alone)} that the runtime refuses or computes otherwise**"
    yield Measurement(what, geometric_mean(row.ours for row in alone))
    yield from (row for row in alone if row.ours > _MOST_ALONE_MS)
    left = sorted(set(engine.operators()) - {row.what for row in rows})
    yield Measurement(f"With no large case: {', '.join(left)}", len(left), unit="operators")
