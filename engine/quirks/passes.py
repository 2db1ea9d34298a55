"""Faults of several nodes: the runtime rewrites the graph as it loads it, and some of the rewrites are wrong."""

from engine.ops.activation import Activation
from engine.ops.convolution.forward import Conv2DFusion
from engine.ops.movement.reorder import Transpose
from engine.ops.normalisation.standardise import InstanceNorm
from engine.ops.shape.reshape import Reshape
from engine.quirks.site import AnyGraphSite, GraphSite, Survey
from engine.quirks.table import Pattern

_PASSES = "src/litert/runtime_pass.cc"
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
]  # fmt: skip
