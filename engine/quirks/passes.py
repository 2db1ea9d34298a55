"""Faults of several nodes: the runtime rewrites the graph as it loads it, and some of the rewrites are wrong."""

from engine.ops.activation import Activation
from engine.ops.convolution.forward import Conv2DFusion
from engine.ops.elementwise.unary import Cast
from engine.ops.indexing.gather import Gather
from engine.ops.movement.join import Concat
from engine.ops.movement.reorder import Transpose
from engine.ops.movement.split import Split
from engine.ops.normalisation.standardise import InstanceNorm
from engine.ops.reduction.reduce import ReduceFusion
from engine.ops.shape.reshape import Reshape
from engine.quirks.builds import ARM
from engine.quirks.site import AnyGraphSite, GraphSite, Survey
from engine.quirks.table import Pattern

_PASSES = "src/litert/runtime_pass.cc"
_FUSIONS = "src/litert/pass/online_fusion"
_TO_NCHW = (0, 3, 1, 2)
_TO_NHWC = (0, 2, 3, 1)


def _behind_a_real_transpose(survey: Survey) -> set[int]:
    """The tensors that the pass cannot reach: it gives up at the first Transpose that changes a shape."""
    behind: set[int] = set()
    for found in survey.nodes.values():
        stops = isinstance(found.op, Transpose) and found.inputs[0].dims != found.outputs[0].dims
        if stops or not behind.isdisjoint(found.node.inputs):
            behind.update(found.node.outputs)
    return behind


def _is_deleted(s: GraphSite[Transpose]) -> bool:
    if s.x.shape != s.y.shape:
        return False
    order = [axis for axis in s.op.perm if s.x.shape[axis] > 1]
    makers = {s.model.producers[spec.tensor] for spec in s.inputs if spec.tensor in s.model.producers}
    if order == sorted(order) or len(makers) != 1 or not s.only_reader(s.y, Reshape):
        return False
    return s.x.tensor not in s.survey.once(_behind_a_real_transpose)


def _plain_convolution_before(s: AnyGraphSite) -> GraphSite[Conv2DFusion] | None:
    """The convolution without groups that only this node reads."""
    convolution = s.maker(s.x, Conv2DFusion)
    return convolution if convolution and convolution.op.group == 1 and s.has_one_reader(s.x) else None


def _loses_its_transposes(s: GraphSite[InstanceNorm]) -> bool:
    """The pass takes the two Transposes for changes of layout, and their result for each reader's first input."""
    there = s.maker(s.x, Transpose)
    back = s.only_reader(s.y, Transpose)
    if not (there and back and s.has_one_reader(s.x) and _plain_convolution_before(there)):
        return False
    readers = (s.model.nodes[index] for index in s.readers(back.y))
    misplaced = s.is_output(back.y) or any(back.y.tensor in node.inputs[1:] for node in readers)
    return misplaced or (there.op.perm, back.op.perm) != (_TO_NCHW, _TO_NHWC)


def _blocks_an_output(s: GraphSite[InstanceNorm]) -> bool:
    activation = s.maker(s.x, Activation) if s.has_one_reader(s.x) else None
    convolution = _plain_convolution_before(activation or s)
    return convolution is not None and (s.is_output(convolution.y) or s.is_output(s.x))


def _is_kept_sum(s: GraphSite[ReduceFusion] | None) -> bool:
    return s is not None and s.op.mode == "ReduceSum" and bool(s.op.keep_dims)


def _sums_of_parts(s: GraphSite[Concat], split: GraphSite[Split]) -> list[GraphSite[ReduceFusion]]:
    """One for each part, if the Concat takes them side by side and in order, as the pass wants. Else none."""
    sums = [found for part in split.outputs if (found := s.only_reader(part, ReduceFusion)) and _is_kept_sum(found)]
    wanted = [found.y.tensor for found in sums]
    joined = [spec.tensor for spec in s.inputs if spec.tensor in wanted]
    if len(sums) < len(split.outputs) or joined != wanted or not 0 <= split.stored("axis") == s.stored("axis"):
        return []
    first = s.op.node.inputs.index(wanted[0])
    return sums if list(s.op.node.inputs[first : first + len(wanted)]) == wanted else []


def _joins_fused_sums(s: GraphSite[Concat]) -> bool:
    """The fused kernel learns its sizes only from a resize, and even then reads neither the sums' axes nor types."""
    summing = (s.maker(spec, ReduceFusion) for spec in s.inputs)
    splits = {split.op.node.index: split for found in summing if found and (split := s.maker(found.x, Split))}
    for split in splits.values():
        for found in _sums_of_parts(s, split):
            others = [size for axis, size in enumerate(found.x.shape) if axis != s.op.axis]
            is_plain = found.x.dtype == "float32" and found.y.shape == (*others[: s.op.axis], 1, *others[s.op.axis :])
            is_needed = s.is_output(found.x) or s.is_output(found.y) or not s.has_one_reader(found.y)
            if is_needed or not (is_plain and split.loads_unsized):
                return True
    return False


def _breaks_fused_lookup(s: GraphSite[Gather]) -> bool:
    """The fused kernel takes a float32 matrix and integer indices, and the pass looks at neither."""
    total = s.only_reader(s.y, ReduceFusion)
    if not (total and _is_kept_sum(total) and s.x.constant and len(s.inputs) == 3 and len(total.inputs) == 2):
        return False
    indices = s.inputs[1]
    if indices.rank != 2 or s.op.axis != 0 or total.inputs[1].known().ravel().tolist() != [1]:
        return False
    cast = s.maker(indices, Cast) if s.has_one_reader(indices) else None
    from_floats = cast is not None and cast.x.dtype.kind == "f"
    return from_floats or s.x.rank != 2 or s.x.dtype == "int32" or s.is_output(s.y)


QUIRKS = [
    Pattern(
        Transpose, "transpose-deleted", _is_deleted,
        "swaps axes of equal size, and only a Reshape reads it", "deletes it on loading, and gives wrong values",
        "it moves the cells", "Put another node between the two", source=_PASSES,
    ),
    Pattern(
        InstanceNorm, "norm-transposes", _loses_its_transposes,
        "stands between two Transposes behind a convolution", "removes both, and then crashes or gives wrong values",
        way_round="Put another node before it", source=_PASSES,
    ),
    Pattern(
        InstanceNorm, "norm-blocks", _blocks_an_output,
        "reads a convolution's result that is also an output of the model",
        "gives that output in blocks of channels", "it is NHWC", "Put another node before it", source=_PASSES,
    ),
    Pattern(
        Concat, "sums-fused", _joins_fused_sums,
        "joins the sums of all parts of a Split", "fuses them on loading, and then gives zeros or crashes",
        way_round="Put another node between each sum and it", source=f"{_FUSIONS}/split_reduce_concat_fusion_pass.cc",
    ),
    Pattern(
        Gather, "lookup-fused", _breaks_fused_lookup,
        "looks up rows that are then summed, and is no inner lookup of integers in a float32 matrix",
        "fuses the two on loading as if it were, and fails or gives wrong values",
        way_round="Put another node between the two", on=ARM, source=f"{_FUSIONS}/cast_gather_reduce_fusion_pass.cc",
    ),
]  # fmt: skip
