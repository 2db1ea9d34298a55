from typing import Unpack

from engine.opdef.operator import Operator
from engine.ops.create.fill import Fill
from engine.ops.movement.blocks import BatchToSpace, BatchToSpaceND, SpaceToBatch, SpaceToBatchND
from engine.ops.movement.crop import Crop
from engine.ops.movement.depth import DepthToSpace, SpaceToDepth
from engine.ops.movement.grow import BroadcastTo, PadFusion, TileFusion
from engine.ops.movement.reorder import FormatTranspose, ReverseSequence, ReverseV2, Transpose
from engine.ops.movement.slices import SliceFusion, Splice, StridedSlice
from engine.ops.movement.split import Split, SplitWithOverlap
from engine.quirks.builds import ARM, ARM_FLOAT16, X86
from engine.quirks.site import AnySite, Site
from engine.quirks.table import REFUSES, VALID, WRONG, Operators, Options, Pattern, Quirk, always, named

_BLOCKS = (SpaceToBatch, SpaceToBatchND, BatchToSpace)
_MERGE_AXES = "Merge neighbouring axes with a Reshape"
_FROM_THE_END = "it counts from the end"


def _too_many_axes(s: AnySite) -> bool:
    for spec in (*s.inputs, *s.outputs):  # every node asks, and a loop is twice as fast as `any`
        if spec.dims and len(spec.dims) > 8:
            return not isinstance(s.op, Fill | BroadcastTo)  # which have rows of their own
    return False


def _at_most(rank: int, operators: Operators[Operator], runtime: str = REFUSES, **options: Unpack[Options]) -> Quirk:
    when = f"has over {rank} axes"
    return Quirk(operators, "runtime-rank", lambda s: s.x.rank > rank, when, runtime, VALID, _MERGE_AXES, **options)


def _shifts_several_axes(s: Site[Crop]) -> bool:
    lone = len(s.op.offsets) == 1 and s.op.offsets[0] != 0
    return lone and 0 <= s.stored("axis") < s.x.rank - 1 and s.x.dtype != "int8"  # the int8 kernel is right


def _cuts_before_axis(s: Site[Crop]) -> bool:
    return s.x.shape[: s.op.axis] != s.y.shape[: s.op.axis]


def _is_stored_twice(s: AnySite) -> bool:
    """Whether a parameter is both an attribute and a constant input, with different values."""
    for name, spec in s.op.operands.items():
        rows = (row if isinstance(row, tuple) else (row,) for row in s.stored(name, ()))
        stored = [value for row in rows for value in row]
        if isinstance(s.op, BroadcastTo) and set(stored) == {1}:
            continue  # no target at all, which the converter leaves where it has folded the real one
        if stored and spec.constant and stored != spec.known().ravel().tolist():
            return True
    return False


def _broadcast_rank(s: Site[BroadcastTo]) -> int:
    shape = s.op.operands.get("shape")
    return max(shape.size if shape else len(s.op.shape), len(s.x.dims or ()))


QUIRKS = [
    Quirk(Operator, "runtime-rank", _too_many_axes, "has a tensor with more than 8 axes", way_round=_MERGE_AXES),
    Quirk(
        Crop, "crop-lone-offset", _shifts_several_axes,
        "has one offset for several axes", "checks it on all of them and shifts only the first", "it shifts them all",
        "Give one offset per axis",
    ),
    Quirk(
        Crop, "runtime-negative-axis", lambda s: s.stored("axis") < 0 and s.op.offsets not in ((), (0,)),
        "has a negative axis", "refuses it, or leaves a lone offset out", _FROM_THE_END,
        "Count the axis from the front",
    ),
    Quirk(
        Crop, "runtime-rank", lambda s: s.x.rank < 4 and s.x.dtype != "int8",
        "crops fewer than 4 axes", "has a kernel for exactly 4, and leaves the output unwritten",
        way_round="Reshape both inputs to 4 axes, or use SliceFusion",
    ),
    Quirk(
        Crop, "runtime-rank", lambda s: s.x.rank > 4,
        "crops more than 4 axes", "takes at most 4 axes and 4 offsets", way_round="Use SliceFusion",
    ),
    Quirk(
        Crop, "crop-before-axis", _cuts_before_axis,
        "has a second input that is smaller on an axis before `axis`", "cuts that axis too, as is shown here",
        "Caffe's Crop keeps such axes whole", "Check that the two inputs are meant to differ there", on=X86,
    ),
    Quirk(
        (SpaceToBatch, SpaceToBatchND), "block-limit", lambda s: s.op.m > 4,
        "has more than 4 block sizes", "holds at most 4 of them, and at most 4 paddings",
        way_round="Use PadFusion, Reshape and Transpose",
    ),
    Quirk(
        (SpaceToBatch, SpaceToBatchND), "block-limit", lambda s: 2 < s.op.m <= 4,
        "has more than 4 paddings", "holds at most 4: top, bottom, left, right",
        way_round="Use PadFusion, Reshape and Transpose",
    ),
    Quirk(
        BatchToSpace, "block-limit", lambda s: s.op.m > 2,
        "has more than 2 block sizes", "holds only 2, with 4 crops", way_round="Use Reshape, Transpose and SliceFusion",
        source="src/common/ops/populate/batch_to_space_populate.cc",
    ),
    Quirk(
        _BLOCKS, "block-limit", lambda s: s.op.m == 1,
        "has only one block size", "needs two, for the height and the width",
        way_round="Give the width a block size of 1, with zeros before and after it",
    ),
    Quirk(
        _BLOCKS, "runtime-rank", lambda s: s.x.rank != 4,
        "has an input that does not have 4 axes", "takes exactly 4", way_round="Reshape it to [N, H, W, C]",
    ),
    Quirk(
        named("SpaceToBatch SpaceToBatchND BatchToSpace SpaceToDepth DepthToSpace CropAndResize LRN ROIPooling"),
        "runtime-layout", lambda s: s.x.format != "NHWC",
        "has an input that is not labelled NHWC", way_round="Transpose it with [0, 2, 3, 1] first",
    ),
    Quirk(
        (SpaceToBatchND, BatchToSpace, BroadcastTo), "parameter-twice", _is_stored_twice,
        "has a parameter as both an attribute and an input, with different values",
        "uses the input, as is shown here", "that is ambiguous", "Make them agree", on=X86,
    ),
    Quirk(BatchToSpaceND, "runtime-no-kernel", always, "is a BatchToSpaceND", way_round="Use BatchToSpace"),
    Quirk(FormatTranspose, "runtime-no-kernel", always, "is a FormatTranspose", way_round="Use Transpose"),
    Quirk(
        (SpaceToDepth, DepthToSpace), "block-limit", lambda s: s.op.block_size == 1,
        "has a block size of 1", "needs at least 2", "it copies its input", "Remove the node",
    ),
    Quirk(
        BroadcastTo, "runtime-rank", lambda s: _broadcast_rank(s) > 8,
        "has a shape of more than 8 entries", "holds at most 8, and runs only 7", way_round=_MERGE_AXES,
    ),
    Quirk(
        BroadcastTo, "runtime-rank", lambda s: _broadcast_rank(s) == 8,
        "has a result with 8 axes", "runs only 7, although its `shape` holds 8 entries", way_round=_MERGE_AXES,
    ),
    Quirk(
        BroadcastTo, "broadcast-keep", lambda s: not s.op.operands and -1 in s.op.shape,
        "has a -1 in its shape attribute", definition="it keeps the input's size", way_round="Write 1 in its place",
    ),
    Quirk(
        BroadcastTo, "broadcast-keep", lambda s: s.op.operands and -1 in s.op.shape and len(s.op.shape) != s.x.rank,
        "has a -1 in a shape whose length is not the input's rank",
        "counts its axis from the left, and so refuses it or gives a wrong shape", "the shapes line up on the right",
        "Write 1 in its place",
    ),
    Quirk(
        PadFusion, "pad-negative", lambda s: min(s.op.paddings, default=0) < 0,
        "has a negative padding", definition="it cuts cells off", way_round="Cut with SliceFusion",
    ),
    Quirk(
        Split, "split-rest-first", lambda s: -1 in s.op.size_splits[:-1],
        "has a -1 before the last of its size_splits", definition="that part takes the rest",
        way_round="Write the size out",
    ),
    Quirk(
        Transpose, "runtime-negative-axis", lambda s: (s.op.operands["perm"].known() < 0).any(),
        "has a negative entry in its perm", definition=_FROM_THE_END, way_round="Count the axes from the front",
    ),
    Quirk(
        TileFusion, "tile-dims", lambda s: s.op.dims != tuple(range(len(s.op.dims))) and s.y.shape != s.x.shape,
        "has dims other than 0, 1, 2, ...", "gives the right shape and then crashes", "it repeats the named axes",
        "Give a multiple for every axis, in order",
    ),
    _at_most(4, ReverseV2),
    _at_most(5, ReverseSequence, WRONG, source="nnacl_c/reverse_sequence_parameter.h"),
    _at_most(6, (PadFusion, SliceFusion)),
    _at_most(7, (StridedSlice, TileFusion), on=X86),
    Quirk(
        (SliceFusion, SplitWithOverlap), "runtime-negative-axis",
        lambda s: min((s.stored("split_dim"), *s.stored("axes", ()))) < 0,
        "has a negative axis", "refuses it or cuts in the wrong place", _FROM_THE_END, "Count the axis from the front",
        on=X86,
    ),
    Quirk(
        SplitWithOverlap, "split-one-part", lambda s: s.op.number_split == 1,
        "makes only one part", "needs at least 2", way_round="Remove the node",
        source="base/split_with_over_lap_base.cc",
    ),
    Quirk(
        ReverseV2, "no-axes", lambda s: not s.op.axis,
        "lists no axes", definition="it copies its input", way_round="Remove the node", on=X86,
    ),
    Quirk(
        Splice, "splice-batch", lambda s: s.x.shape[0] > 1,
        "has a batch above 1", "fills only the first item", "it splices every item", "Run one item at a time",
    ),
    Quirk(
        TileFusion, "tile-zero", lambda s: 0 in s.op.multiples,
        "has a multiple of 0", definition="it gives an empty tensor", on=X86,
    ),
    Quirk(
        Transpose, "transpose-four-entries", lambda s: s.x.rank == 3 and s.op.operands["perm"].size == 4,
        "has four entries in its perm for three axes", "only copies", "it swaps the last two axes",
        "Write the perm as [0, 2, 1]", on=ARM, source="nnacl_c/kernel/transpose.c",
    ),
    Quirk(
        ReverseV2, "reverse-threads", lambda s: s.x.size % 2 and s.x.size > 1,
        "reverses an odd number of cells", "copies one too many where it has two threads, and gives wrong values",
        way_round="Use a Gather with the positions in reverse order", on=ARM, source="nnacl_c/kernel/reverse.c",
    ),
    Pattern(
        named("SpaceToBatch SpaceToBatchND SpaceToDepth SplitWithOverlap TopKFusion"), "reads-input-as-float32",
        lambda s: s.is_input(s.x),
        "reads an input of the model directly", "takes its float16 cells for float32",
        way_round="Put another node before it", on=ARM_FLOAT16, dtypes="float32", source="fp32/space_to_batch_fp32.cc",
    ),
]  # fmt: skip
