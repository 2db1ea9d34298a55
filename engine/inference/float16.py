"""A node as a device computes it with float16 enabled. Tensors stay float32, and hold values that float16 has."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.ir.quantisation import NARROW
from engine.ir.spec import Spec
from engine.kernels.float16 import rounded
from engine.kernels.products import Contraction
from engine.opdef.operator import Operator

LARGEST = 65504.0
OVERFLOW = 65520.0  # from here on, float16 rounds to infinity
_STOPS = 32  # at which a long sum that could overflow is looked at; each costs one more run of the node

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
    inputs = [narrow(x) if _is_float(x) else x for x in inputs]
    if isinstance(op, Contraction) and (sums := overflowing_sums(op, *inputs[:2])) is not None:
        return [rounded(op.finished(sums, inputs[2] if len(inputs) > 2 else None))]
    results = op.compute(*inputs)
    results = results if isinstance(results, tuple | list) else [results]
    return [rounded(np.asarray(y)) if _is_float(y) else y for y in results]


def overflowing_sums(op: Contraction, x: np.ndarray, w: np.ndarray) -> np.ndarray | None:
    """The sums of products, if any passes float16's range on the way. It then stays infinite, whatever follows."""
    if not (_is_float(x) and _is_float(w) and x.size and w.size):
        return None
    terms = op.term_numbers(w)
    with np.errstate(all="ignore"):
        largest = max(-x.min(), x.max()) * max(-w.min(), w.max())
        if not OVERFLOW <= largest * terms.size < np.inf or op.products(abs(x), abs(w)).max(initial=0) < OVERFLOW:
            return None
        sums = None
        for count in np.unique(np.linspace(1, terms.size, _STOPS).round()):
            partial = np.asarray(op.products(x, w * (terms < count)))
            partial = np.where(abs(partial) < OVERFLOW, partial, partial * np.inf)
            sums = partial if sums is None else np.where(np.isinf(sums), sums, partial)
    return sums if sums is not None and np.isinf(sums).any() else None


def _is_float(value: Any) -> bool:
    return np.asarray(value).dtype.kind == "f"
