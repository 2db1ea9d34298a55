from collections.abc import Iterator

from engine.ops.movement.slices import SliceFusion, StridedSlice
from engine.quirks.builds import X86
from engine.quirks.site import Site
from engine.quirks.table import Quirk


def _sliced_axes(s: Site[StridedSlice]) -> Iterator[tuple[int, int, int | None, int | None]]:
    """The size, stride, begin and end on each axis that has a range. A masked begin or end is None."""
    op = s.op
    for entry, axis in op.entries(s.x, len(op.begin)):
        if entry is not None and axis is not None:
            begin = None if op.begin_mask >> entry & 1 else op.begin[entry]
            end = None if op.end_mask >> entry & 1 else op.end[entry]
            yield s.x.shape[axis], op.strides[entry], begin, end


def _slices_outside(s: Site[StridedSlice]) -> bool:
    clamps = len(s.inputs) == 5
    for size, stride, begin, end in _sliced_axes(s):
        if begin is not None and (begin > size - (stride < 0) or (begin < -size and not clamps)):
            return True
        if end is not None and not clamps and not -size - 1 <= end <= size:
            return True
    return False


def _masks_a_backward_axis(s: Site[StridedSlice]) -> bool:
    masks = s.op.begin_mask or s.op.end_mask
    return bool(masks) and any(stride < 0 and None in ends for _, stride, *ends in _sliced_axes(s))


def _misplaces_ellipsis(s: Site[StridedSlice]) -> bool:
    op = s.op
    count = len(op.begin)
    dots = op.ellipsis_mask % 2**count
    width = s.x.rank - count + 1 + (op.new_axis_mask % 2**count & ~dots).bit_count()
    return bool(dots) and (width == 0 or (width > 1 and dots.bit_length() < count))


def _shifts_unnamed_axes(s: Site[StridedSlice]) -> bool:
    """An axis that `axes` leaves out ends at its size, and a new axis moves that end on to a shorter one."""
    op = s.op
    return bool(op.axes) and any(
        entry not in op.axes and not op.end_mask >> entry & 1 and op.end[entry] > s.x.shape[axis]
        for entry, axis in op.entries(s.x, len(op.begin))
        if entry is not None and axis is not None
    )


def _steps_in_ellipsis(s: Site[StridedSlice]) -> bool:
    op = s.op
    return any(op.ellipsis_mask >> entry & 1 and stride != 1 for entry, stride in enumerate(op.strides))


QUIRKS = [
    Quirk(
        SliceFusion, "slice-axes", lambda s: len(s.op.axes) < s.x.rank,
        "lists only some axes", definition="the others stay whole", way_round="List every axis, in order",
    ),
    Quirk(
        SliceFusion, "slice-axes", lambda s: len(s.op.axes) == s.x.rank and list(s.op.axes) != sorted(s.op.axes),
        "lists its axes out of order", "follows them for the shape but not for the copy, and can read outside",
        "each entry goes to its axis", "List the axes in order",
    ),
    Quirk(
        StridedSlice, "slice-ellipsis", _misplaces_ellipsis,
        "has an ellipsis that does not stand for exactly one axis", "gives it one, so later entries hit the wrong axes",
        "it takes the axes that are left over", "Give every axis an entry, with begin_mask and end_mask",
    ),
    Quirk(
        StridedSlice, "slice-ellipsis", _steps_in_ellipsis,
        "has a stride other than 1 on its ellipsis", "applies it", "an ellipsis keeps its axes whole", "Make it 1",
        source="nnacl_c/infer/strided_slice_infer.c",
    ),
    Quirk(
        StridedSlice, "slice-zero-stride",
        lambda s: 0 in s.op.strides and any(stride == 0 for _, stride, *_ in _sliced_axes(s)),
        "has a stride of 0 on an axis that it drops", definition="that stride is not used", way_round="Make it 1",
        source="nnacl_c/infer/strided_slice_infer.c",
    ),
    Quirk(
        StridedSlice, "slice-axes-new-axis", _shifts_unnamed_axes,
        "has both axes and a new_axis_mask", way_round="Add the new axis with an Unsqueeze",
        source="nnacl_c/infer/strided_slice_infer.c",
    ),
    Quirk(
        StridedSlice, "slice-backwards-mask",
        _masks_a_backward_axis,
        "masks the begin or end of an axis with a negative stride", "takes 0 and the size, as for a positive stride",
        "it runs from the far end back", "Write the positions out: begin -1 and end -size - 1", on=X86,
    ),
    Quirk(
        StridedSlice, "slice-unclamped", _slices_outside,
        "has a begin or end beyond its axis", "refuses it or reads outside", "it stops at the edge",
        "Bring it inside the axis, or set its bit in begin_mask or end_mask",
    ),
    Quirk(
        StridedSlice, "slice-negative-mask",
        lambda s: any(mask < 0 for name, mask in s.op.node.attributes.items() if name.endswith("_mask")),
        "has a negative mask", way_round="Set only the bits of the entries that it has",
        source="src/common/ops/populate/strided_slice_populate.cc",
    ),
    Quirk(
        StridedSlice, "slice-no-strides", lambda s: len(s.inputs) == 3,
        "has no strides", "then ignores begin and end", "the strides are 1", "Add strides of 1",
    ),
]  # fmt: skip
