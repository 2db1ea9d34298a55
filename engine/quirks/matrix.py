from engine.quirks.table import Quirk

QUIRKS = [
    Quirk(
        "MatMulFusion", "matmul-left-vector",
        lambda s: s.x.rank == 1,
        "has a vector on the left", "keeps an axis of size 1 for it", "the result has no axis for its one row",
        "Reshape the vector to [1, depth]",
    ),
    Quirk(
        "MatMulFusion", "matmul-right-vector",
        lambda s: s.inputs[1].rank == 1,
        "has a vector on the right", way_round="Reshape the vector to [depth, 1]",
    ),
    Quirk(
        "MatMulFusion", "matmul-integers",
        lambda s: s.op.inputs[0].dtype.kind == "i",
        "multiplies integers", way_round="Cast both sides to float32",
    ),
]  # fmt: skip
