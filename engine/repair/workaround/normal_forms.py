"""The same operator with its parameters written out, or the operator that the runtime has for the same job."""

from typing import Any

import numpy as np

from engine.opdef.operator import Operator
from engine.ops.activation import Elu, LeakyRelu
from engine.ops.convolution.filtering import Filtering
from engine.ops.create.fill import ConstantOfShape, Fill, FillV2
from engine.ops.elementwise.unary import Cast, Clip
from engine.ops.indexing.scatter import ScatterNd
from engine.ops.indexing.search import NonZero, Select
from engine.ops.indexing.sparse import SparseSegmentSum, SparseToDense
from engine.ops.movement.blocks import BatchToSpaceND
from engine.ops.movement.crop import Crop
from engine.ops.movement.depth import Shuffling
from engine.ops.movement.grow import BroadcastTo, PadFusion, TileFusion
from engine.ops.movement.join import Concat
from engine.ops.movement.reorder import FormatTranspose, ReverseV2
from engine.ops.movement.slices import SliceFusion, StridedSlice
from engine.ops.movement.split import Split
from engine.ops.pooling import AvgPoolFusion, MaxPoolFusion
from engine.ops.reduction.rank import ArgExtreme
from engine.ops.reduction.reduce import All
from engine.ops.resize import Resize
from engine.ops.shape.identity import Depend, Dropout
from engine.ops.shape.measure import Rank
from engine.ops.shape.reshape import Reshaping
from engine.quirks.site import AnySite, Site
from engine.quirks.table import Operators
from engine.repair.workaround.parts import activate, cut, reshape, unchanged
from engine.repair.workaround.steps import Rewrites, Step, again, data, step

REWRITES = Rewrites()
_NORMALISE = "normalise the parameters of {}"
_SUBSTITUTE = "use another operator for {}"
_POOLS: Operators[AvgPoolFusion | MaxPoolFusion] = (AvgPoolFusion, MaxPoolFusion)


@REWRITES.of(Operator, _NORMALISE)
def _populated(s: AnySite) -> Step | None:
    """Axes counted from the front and in order, and known parameters as int32 constants."""
    changes: dict[str, Any] = {}
    for name, parameter in s.op.parameters.items():
        spec = s.op.operands.get(name)
        if spec and spec.value is None:
            continue
        if parameter.role == "axes" and (spec or name in s.op.node.attributes):
            changes[name] = tuple(sorted(getattr(s.op, name)))
        elif parameter.role in ("axis", "permutation") or (spec and spec.dtype.kind != "f"):
            changes[name] = getattr(s.op, name)
    return again(s, **changes) if changes else None


@REWRITES.of(Filtering, _NORMALISE)
def _listed_pads(s: Site[Filtering]) -> Step:
    return again(s, pad_mode="PAD", pad_list=s.op.pad_list)


@REWRITES.of(_POOLS, _NORMALISE)
def _listed_pool_pads(s: Site[AvgPoolFusion | MaxPoolFusion]) -> Step:
    return again(s, pad_mode="PAD", pad=s.op.pad, strides=s.op.strides)


@REWRITES.of(ArgExtreme, _NORMALISE)
def _stated_outputs(s: Site[ArgExtreme]) -> Step:
    return again(s, top_k=s.op.top_k, out_max_value=s.op.out_max_value and len(s.outputs) == 1)


@REWRITES.of(Clip, _NORMALISE)
def _bounds_as_attributes(s: Site[Clip]) -> Step:
    return step("Clip", s.x, min=s.op.min, max=s.op.max)


@REWRITES.of(Concat, _NORMALISE)
def _without_empty_inputs(s: Site[Concat]) -> Step:
    return step("Concat", *(spec for spec in s.inputs if not spec.constant or spec.size), axis=s.op.axis)


@REWRITES.of(Split, _NORMALISE)
def _listed_sizes(s: Site[Split]) -> Step:
    return step("Split", s.x, axis=s.op.axis, output_num=s.op.output_num, size_splits=s.op.sizes)


@REWRITES.of(TileFusion, _NORMALISE)
def _multiple_per_axis(s: Site[TileFusion]) -> Step:
    return step("TileFusion", s.x, list(s.op.repeats))


@REWRITES.of(BroadcastTo, _NORMALISE)
def _whole_shape(s: Site[BroadcastTo]) -> Step:
    return step("BroadcastTo", s.x, list(s.y.shape))


@REWRITES.of(Resize, _NORMALISE)
def _stated_size(s: Site[Resize]) -> Step:
    size = s.y.shape[1:3]
    return again(s, preserve_aspect_ratio=False, **({"size": size} if s.op.operands else _sides(*size)))


def _sides(height: int, width: int) -> dict[str, Any]:
    return {"new_height": height, "new_width": width}


@REWRITES.of(StridedSlice, _NORMALISE)
def _range_per_axis(s: Site[StridedSlice]) -> Step:
    op = s.op
    lasts = [start + stride * (count - 1) for start, stride, count in zip(op.starts, op.steps, op.counts)]
    ends = [last + 1 if stride > 0 else last - 1 - size for last, stride, size in zip(lasts, op.steps, s.x.shape)]
    sliced = step("StridedSlice", s.x, list(op.starts), ends, list(op.steps))
    return sliced if op.counts == s.y.shape else reshape(sliced, s.y.shape)


@REWRITES.of((Crop, SliceFusion), _SUBSTITUTE)
def _plain_slice(s: AnySite) -> Step:
    begin, size = zip(*s.op.window() or ())
    return step("SliceFusion", s.x, list(begin), list(size))


@REWRITES.of(PadFusion, _SUBSTITUTE)
def _cuts_apart(s: Site[PadFusion]) -> Step | None:
    if min(s.op.paddings, default=0) >= 0:
        return None
    padded = again(s, paddings=[max(side, 0) for side in s.op.paddings])
    return step("SliceFusion", padded, [max(-side, 0) for side in s.op.paddings[::2]], list(s.y.shape))


@REWRITES.of((Dropout, Depend, Cast, Shuffling, Reshaping, ReverseV2, BroadcastTo), "bypass {}")
def _bypassed(s: AnySite) -> Step | None:
    return unchanged(s.x) if (s.x.shape, s.x.dtype) == (s.y.shape, s.y.dtype) else None


@REWRITES.of(Reshaping, _SUBSTITUTE)
def _plain_reshape(s: Site[Reshaping]) -> Step:
    return reshape(s.x, s.y.shape)


@REWRITES.of(FormatTranspose, _SUBSTITUTE)
def _plain_transpose(s: Site[FormatTranspose]) -> Step:
    return step("Transpose", s.x, list(s.op.perm))


@REWRITES.of(BatchToSpaceND, _SUBSTITUTE)
def _batch_to_space(s: Site[BatchToSpaceND]) -> Step:
    return step("BatchToSpace", s.x, block_size=s.op.block_sizes, crops=s.op.crops)


@REWRITES.of(LeakyRelu, _SUBSTITUTE)
def _leaky_activation(s: Site[LeakyRelu]) -> Step:
    return activate(s.x, "LEAKY_RELU", alpha=s.op.negative_slope)


@REWRITES.of(Elu, _SUBSTITUTE)
def _elu_activation(s: Site[Elu]) -> Step:
    return activate(s.x, "ELU", alpha=s.op.alpha)


@REWRITES.of(All, _SUBSTITUTE)
def _reduce_all(s: Site[All]) -> Step:
    return step("ReduceFusion", s.x, axes=s.op.axes, mode="ReduceAll", keep_dims=bool(s.op.keep_dims))


@REWRITES.of((Fill, FillV2), _SUBSTITUTE)
def _fill_with_scalar(s: AnySite) -> Step:
    return step("Fill", reshape(s.x, ()) if s.x.rank else s.x, s.op.operands["shape"])


@REWRITES.of(ConstantOfShape, _SUBSTITUTE)
def _fill_and_cast(s: Site[ConstantOfShape]) -> Step:
    return step("Cast", again(s, data_type=np.dtype("float32")), dst_type=s.y.dtype)


@REWRITES.of(Rank, _SUBSTITUTE)
def _size_of_shape(s: Site[Rank]) -> Step:
    return step("Size", step("Shape", s.x))


@REWRITES.of(NonZero, _SUBSTITUTE)
def _where(s: Site[NonZero]) -> Step:
    return step("Transpose", step("Where", s.x), [1, 0])


@REWRITES.of(Select, _SUBSTITUTE)
def _select_by_where(s: Site[Select]) -> Step:
    return step("Where", *data(s))


@REWRITES.of(ScatterNd, _SUBSTITUTE)
def _add_to_zeros(s: Site[ScatterNd]) -> Step:
    return step("TensorScatterAdd", step("Fill", np.zeros((), s.y.dtype), s.op.operands["shape"]), *data(s))


@REWRITES.of(SparseToDense, _SUBSTITUTE)
def _update_the_default(s: Site[SparseToDense]) -> Step:
    indices, values, default = data(s)
    rows = reshape(indices, (-1, s.y.rank))
    updates = step("BroadcastTo", reshape(values, (-1,)), cut(step("Shape", rows), 1, 0, 0, 1))
    return step("ScatterNdUpdate", step("Fill", reshape(default, ()), s.op.operands["shape"]), rows, updates)


@REWRITES.of(SparseSegmentSum, _SUBSTITUTE)
def _gather_and_add(s: Site[SparseSegmentSum]) -> Step:
    x, indices, segments = data(s)
    zeros = step("Fill", np.zeros((), s.y.dtype), list(s.y.shape))
    return step("TensorScatterAdd", zeros, reshape(segments, (-1, 1)), step("Gather", x, indices, axis=0))
