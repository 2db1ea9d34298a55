from engine.ops.convolution.forward import Conv2DFusion
from engine.ops.convolution.transposed import Conv2dTransposeFusion
from engine.ops.matrix import Affine, FullConnection, MatMulFusion
from engine.quirks.table import Pattern, Quirk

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
    ),
    Quirk(
        Affine, "affine-batch",
        lambda s: s.x.shape[0] > 1,
        "has a batch above 1", way_round="Run one sequence at a time",
    ),
    Pattern(
        Affine, "affine-last",
        lambda s: s.is_output(s.y),
        "gives an output of the model", way_round="Put another node after it, such as a Reshape",
    ),
    Quirk(
        FullConnection, "runtime-rank",
        lambda s: s.x.rank == 1,
        "has a vector as its input", way_round="Reshape the vector to [1, depth]",
    ),
]  # fmt: skip
