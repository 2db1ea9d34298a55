import numpy as np

from engine.ops.detection.regions import CropAndResize
from engine.ops.indexing.gather import EmbeddingLookupFusion, Gather, GatherD, GatherNd
from engine.ops.indexing.scatter import (
    ScatterElements,
    ScatterNd,
    ScatterNdUpdate,
    TensorScatterAdd,
    UnsortedSegmentSum,
)
from engine.ops.indexing.search import NonZero, Select, Where
from engine.ops.indexing.sparse import SparseFillEmptyRows, SparseReshape, SparseSegmentSum, SparseToDense
from engine.ops.training.losses import NLLLoss
from engine.quirks.builds import ARM, ARM_FLOAT16, X86
from engine.quirks.site import AnySite
from engine.quirks.table import FLOATS, SCHEDULER, Quirk, always


def _stored_axis(s: AnySite) -> int:
    return s.op.operands["axis"].known().item()


def _repeats_an_index(s: AnySite) -> bool:
    rows = s.x.known().ravel()
    return s.x.shape[-1] == 1 and len(np.unique(rows)) < len(rows)


def _leaves_slots(s: AnySite) -> bool:
    return s.op.inputs[1].size < s.y.size


def _misreads_updates(s: AnySite) -> bool:
    """The runtime compares sizes at equal positions, although the updates may have more or fewer leading axes."""
    depth = s.x.shape[-1]
    updates = s.op.inputs[1]
    return updates.shape[depth:] != s.y.shape[depth : updates.rank]


def _skips_a_segment(s: AnySite) -> bool:
    return bool((np.diff(s.inputs[2].known()) > 1).any())


def _where_broadcasts(s: AnySite) -> bool:
    condition, *values = s.inputs
    return any(value.shape not in ((), condition.shape) for value in values)


def _has_other_indices(s: AnySite) -> bool:
    return any(spec.dtype.kind in "iu" and spec.dtype != "int32" for spec in s.op.inputs)


def _has_negative_coordinate(s: AnySite) -> bool:
    return bool((s.op.inputs[s.op.signature.names.index("indices")].known() < 0).any())


def _where_cannot_broadcast(s: AnySite) -> bool:
    """It repeats single cells, and otherwise broadcasts only floats whose last input has another rank and size."""
    if len(s.inputs) < 3:
        return False
    condition, _, if_false = s.inputs
    if all(spec.size in (1, s.y.size) for spec in s.inputs):
        return False
    unlike = condition.size != if_false.size and condition.rank != if_false.rank
    return not (unlike and s.y.dtype == "float32")


QUIRKS = [
    Quirk(
        (NLLLoss, CropAndResize, SparseReshape, SparseSegmentSum), "runtime-index-dtype",
        _has_other_indices,
        "has indices that are not int32", "refuses it or reads their bytes as int32", way_round="Cast them to int32",
        source="nnacl_c/kernel/nllloss.c",
    ),
    Quirk(
        (Gather, GatherNd), "runtime-index-dtype", lambda s: s.inputs[1].dtype == "uint8",
        "has uint8 indices", way_round="Cast them to int32", source="nnacl_c/kernel/gather.c",
    ),
    Quirk(
        SparseFillEmptyRows, "runtime-dtype",
        lambda s: any(spec.dtype in ("int64", "uint8", "bool") for spec in s.inputs[:2]),
        "has int64, uint8 or bool indices or values", "refuses it or gives wrong values",
        way_round="Cast them to int32", source="fp32/sparse_fill_empty_rows_fp32.cc",
    ),
    Quirk(
        (Where, ScatterNd), "runtime-dtype", lambda s: s.x.dtype in ("int64", "uint8"),
        "has int64 or uint8 in its first input", way_round="Cast it to int32", source=SCHEDULER,
    ),
    Quirk(
        (GatherNd, ScatterNd, ScatterNdUpdate, TensorScatterAdd), "negative-coordinate", _has_negative_coordinate,
        "has a negative coordinate", "refuses it or writes elsewhere", "it counts from the end", "Count from the front",
        source="base/scatter_nd_binary.cc",
    ),
    Quirk(
        (ScatterNd, ScatterNdUpdate, TensorScatterAdd), "scatter-lone-index", lambda s: s.op.inputs[-2].rank == 1,
        "has one vector as its indices", way_round="Give the indices and the updates a first axis of size 1",
        source="base/scatter_nd_binary.cc",
    ),
    Quirk(NonZero, "runtime-no-kernel", always, "is a NonZero", way_round="Use Where with one input, and transpose"),
    Quirk(ScatterElements, "runtime-no-kernel", always, "is a ScatterElements", way_round="Use ScatterNdUpdate"),
    Quirk(
        UnsortedSegmentSum, "training-only", always,
        "is an UnsortedSegmentSum, which gives the gradient of a Gather", "has it only for training",
        way_round="Export the model for inference; if the model still has it then, use TensorScatterAdd on zeros",
    ),
    Quirk(
        Gather, "gather-negative-axis", lambda s: _stored_axis(s) < 0,
        "has a negative axis", definition="it counts from the end", way_round="Count the axis from the front",
    ),
    Quirk(
        (Gather, GatherD), "runtime-needs-constant", lambda s: not s.op.operands["axis"].constant,
        "has an axis that is not a constant", way_round="Store the axis in the model",
    ),
    Quirk(
        EmbeddingLookupFusion, "embedding-max-norm", lambda s: s.op.max_norm,
        "has a max_norm", "scales each row by its plain sum", "it caps each row's L2 norm",
        "Normalise the table beforehand and set max_norm to 0",
    ),
    Quirk(
        ScatterNd, "scatter-unwritten", _leaves_slots,
        "has fewer updates than its output has cells", "leaves the others unwritten", "they are 0",
        "Use TensorScatterAdd on zeros",
    ),
    Quirk(
        ScatterNd, "scatter-update-axes", _misreads_updates,
        "has updates whose last axes do not stand where the output's do", way_round="Use TensorScatterAdd on zeros",
        source="base/scatter_nd_base.cc",
    ),
    Quirk(
        ScatterNd, "scatter-strides", lambda s: s.x.shape[-1] > 1,
        "has several coordinates per index", "pairs them with the axes in reverse order",
        "the first coordinate is for the first axis", "Use TensorScatterAdd on zeros",
    ),
    Quirk(
        ScatterNd, "scatter-repeats", _repeats_an_index,
        "repeats an index", "keeps only the last update", "the updates add up", "Use TensorScatterAdd on zeros",
    ),
    Quirk(
        Where, "where-broadcast", _where_broadcasts,
        "has inputs of different shapes", "refuses it or gives a wrong shape", "they are broadcast",
        "Bring them to one shape with BroadcastTo; a value may also be a scalar", on=X86,
    ),
    Quirk(
        Select, "select-broadcast", lambda s: s.x.size > 1 and s.x.size != s.y.size,
        "has a condition that needs broadcasting", way_round="Bring it to the values' shape with BroadcastTo",
    ),
    Quirk(
        Select, "select-values", lambda s: any(value.shape != s.y.shape for value in s.inputs[1:]),
        "has a value that is smaller than its output", "refuses it, reads outside it or gives a wrong shape",
        "it is broadcast", "Bring the values to one shape with BroadcastTo", source="base/select.cc",
    ),
    Quirk(
        SparseToDense, "sparse-to-dense-label", always,
        "is a SparseToDense", "labels its float32 result as int32", "the result has the type of the values",
        "Use ScatterNdUpdate on a tensor full of the default",
    ),
    Quirk(
        SparseToDense, "runtime-needs-constant", lambda s: not s.op.inputs[1].constant,
        "has values that are not constant",
    ),
    Quirk(SparseToDense, "sparse-to-dense-rank", lambda s: s.y.rank > 4, "gives more than 4 axes"),
    Quirk(SparseToDense, "runtime-dtype", lambda s: s.y.dtype.kind != "f", "has values that are not floats"),
    Quirk(
        SparseSegmentSum, "segment-skipped", _skips_a_segment,
        "skips a segment id", "leaves that row unwritten", "its row is 0", "Number the segments without gaps",
    ),
    Quirk(
        SparseSegmentSum, "segment-start", lambda s: s.inputs[2].known()[:1].any(),
        "has segment ids that do not start at 0", "computes nothing", "the rows before the first are 0",
        "Number the segments from 0",
    ),
    Quirk(
        Where, "where-broadcast", _where_cannot_broadcast,
        "has an input that is neither one cell nor of the output's size", "refuses it or crashes",
        "they are broadcast", "Bring them to one shape with BroadcastTo", on=ARM, source="nnacl_c/kernel/where.c",
    ),
    Quirk(
        Where, "where-of-floats", lambda s: len(s.inputs) == 1,
        "looks for floats that are not 0", way_round="Compare them with 0 first",
        on=ARM_FLOAT16, dtypes=FLOATS, source="nnacl_c/kernel/where.c",
    ),
    Quirk(
        SparseSegmentSum, "segment-threads", always,
        "is a SparseSegmentSum", "sizes its output only while running, and can crash with several threads",
        way_round="Use Gather, and TensorScatterAdd on zeros", on=ARM, source="fp32/sparse_segment_sum_fp32.cc",
    ),
]  # fmt: skip
