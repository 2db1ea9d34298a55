from engine.ops.shape.identity import Depend, Dropout
from engine.ops.shape.measure import Rank
from engine.ops.shape.reshape import ExpandDims, Flatten, Squeeze, Unsqueeze
from engine.quirks.builds import X86
from engine.quirks.table import Quirk, always

_IN_ORDER = "List the axes in ascending order"

QUIRKS = [
    Quirk(
        Flatten, "flatten-axis", lambda s: not 0 <= s.stored("axis", 1) < s.x.rank,
        "has an axis that is negative or equals its input's rank", way_round="Count from the front, or use Reshape",
    ),
    Quirk(
        Squeeze, "axes-order", lambda s: list(s.op.axis) != sorted(s.op.axis),
        "lists its axes out of order", "removes only some of them", "it removes them all", _IN_ORDER,
    ),
    Quirk(
        Unsqueeze, "axes-order", lambda s: list(s.op.axis) != sorted(s.op.axis),
        "lists its axes out of order", way_round=_IN_ORDER,
    ),
    Quirk(
        Unsqueeze, "no-axes", lambda s: not s.op.axis and 1 in s.x.shape,
        "lists no axes", "then removes the axes of size 1", "it copies its input", "Remove the node",
        source="nnacl_c/infer/unsqueeze_infer.c",
    ),
    Quirk(
        ExpandDims, "runtime-needs-constant", lambda s: not s.op.operands["axis"].constant,
        "has an axis that is not a constant", way_round="Store the axis in the model", on=X86,
    ),
    Quirk(
        Rank, "rank-as-float", always,
        "is a Rank", "gives a float32 of shape [1], and takes only float32", "it gives an int32 scalar",
        "Use Shape and then Size",
    ),
    Quirk(Depend, "runtime-no-kernel", always, "is a Depend", way_round="Remove the node"),
    Quirk(
        Dropout, "runtime-no-kernel", always, "is a Dropout", "has it only for training", way_round="Remove the node"
    ),
]  # fmt: skip
