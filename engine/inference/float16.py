"""A node as a device computes it with float16 enabled. Tensors stay float32, and hold values that float16 has."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.ir.quantisation import NARROW
from engine.ir.spec import Spec
from engine.kernels.float16 import rounded
from engine.opdef.operator import Operator

LARGEST = 65504.0
OVERFLOW = 65520.0  # from here on, float16 rounds to infinity

# These have no float16 kernel registered under src/litert/kernel/cpu/ in 2.7, and so run in float32.
_FLOAT32_ONLY_NAMES = """
    AdderFusion Affine AllGather Clip CropAndResize CumSum DetectionPostProcess EmbeddingLookupFusion GLU
    GroupNormFusion IsFinite L2NormalizeFusion LRN Log1p LshProjection Mod NLLLoss NonMaxSuppression PriorBox ROIPooling
    ReduceScatter ReverseSequence ReverseV2 SparseFillEmptyRows SparseSegmentSum TensorScatterAdd"""
_FLOAT32_ONLY = frozenset(_FLOAT32_ONLY_NAMES.split())


def has_kernel(op: Operator, outputs: Sequence[Spec]) -> bool:
    """Whether the node runs in float16. An int8 node stays as it is, and so do an optimiser's variables."""
    if op.kind in _FLOAT32_ONLY or op.updates or op.calls:
        return False
    return not any(spec.dtype.char in NARROW for spec in outputs)


def compute(op: Operator, inputs: Sequence[np.ndarray]) -> list[Any]:
    """The operator's results, with its inputs rounded before it and its results after it."""
    narrow = (lambda x: x.astype(np.float16)) if op.float16_inside else rounded
    results = op.compute(*(narrow(x) if _is_float(x) else x for x in inputs))
    results = results if isinstance(results, tuple | list) else [results]
    return [rounded(np.asarray(y)) if _is_float(y) else y for y in results]


def _is_float(value: Any) -> bool:
    return np.asarray(value).dtype.kind == "f"
