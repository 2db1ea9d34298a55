import math

from engine.ops.convolution.forward import Conv2DFusion
from engine.ops.convolution.transposed import Conv2dTransposeFusion
from engine.ops.matrix import Affine, FullConnection, MatMulFusion
from engine.quirks.builds import ARM_FLOAT16, X86
from engine.quirks.table import FLOATS, Pattern, Quirk

QUIRKS = [
    Quirk(
        MatMulFusion, "matmul-left-vector",
        lambda s: s.x.rank == 1,
        "has a vector on the left", "keeps an axis of size 1 for it", "the result has no axis for its one row",
        "Reshape the vector to [1, depth]",
    ),
    Quirk(
        MatMulFusion, "matmul-right-vector",
        lambda s: s.inputs[1].rank == 1,
        "has a vector on the right", way_round="Reshape the vector to [depth, 1]",
    ),
    Quirk(
        MatMulFusion, "matmul-integers",
        lambda s: s.op.inputs[0].dtype.kind == "i",
        "multiplies integers", way_round="Cast both sides to float32",
    ),
    Quirk(
        (MatMulFusion, FullConnection, Conv2DFusion, Conv2dTransposeFusion), "computed-bias",
        lambda s: len(s.inputs) == 3 and not s.inputs[2].constant,
        "has a bias that is not a constant", way_round="Add it with an AddFusion node",
        source="base/convolution_base.cc",
    ),
    Quirk(
        Affine, "affine-batch",
        lambda s: s.x.shape[0] > 1,
        "has a batch above 1", way_round="Run one sequence at a time", on=X86,
    ),
    Pattern(
        Affine, "affine-last",
        lambda s: s.is_output(s.y),
        "gives an output of the model", way_round="Put another node after it, such as a Reshape",
    ),
    Quirk(
        FullConnection, "runtime-rank",
        lambda s: s.x.rank == 1,
        "has a vector as its input", way_round="Reshape the vector to [1, depth]", on=X86,
    ),
    Quirk(
        FullConnection, "connection-rows", lambda s: s.x.shape[0] != math.prod(s.y.shape[:-1]),
        "cuts its input into other rows than those of its first axis", "computes only that many rows",
        "it computes them all", "Reshape the input to [rows, depth]",
        on=ARM_FLOAT16, dtypes=FLOATS, source="fp16/fullconnection_fp16.cc",
    ),
    Quirk(
        MatMulFusion, "matmul-one-bias", lambda s: len(s.inputs) == 3 and s.inputs[2].size == 1 < s.y.shape[-1],
        "has one bias for all columns", "adds it to the first alone", "it is added to each",
        "Add it with an AddFusion node", on=ARM_FLOAT16, dtypes=FLOATS, source="fp16/matmul_base_fp16.cc",
    ),
]  # fmt: skip
