"""Float16 and quantised values around an operator, which itself sees only real numbers."""

from collections.abc import Sequence

import numpy as np

from engine.graph import Node, Tensor
from engine.spec import Spec

FLOAT16, FLOAT32 = np.dtype("float16"), np.dtype("float32")


def real_specs(tensors: Sequence[Tensor], node: Node, specs: Sequence[Spec]) -> Sequence[Spec]:
    """The inputs as the operator sees them. The same sequence comes back if there is nothing to convert."""
    if all(spec.dtype != FLOAT16 for spec in specs):
        return specs
    return [spec._replace(dtype=FLOAT32) if spec.dtype == FLOAT16 else spec for spec in specs]


def stored_dtypes(
    tensors: Sequence[Tensor], node: Node, specs: Sequence[Spec], dtypes: list[np.dtype]
) -> list[np.dtype]:
    """The dtypes in which the operator's results are kept, for a node whose inputs were converted."""
    half = any(spec.dtype == FLOAT16 and not spec.constant for spec in specs)
    return [FLOAT16 if half and dtype == FLOAT32 else dtype for dtype in dtypes]


def to_real(tensors: Sequence[Tensor], node: Node, position: int, array: np.ndarray) -> np.ndarray:
    """One input's values as the operator sees them."""
    return array.astype(FLOAT32) if array.dtype == FLOAT16 else array


def to_stored(tensors: Sequence[Tensor], node: Node, spec: Spec, array: np.ndarray) -> np.ndarray:
    """One result in the dtype of its spec."""
    return array.astype(spec.dtype, copy=False)
