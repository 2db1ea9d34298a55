"""Which int8 nodes give the runtime's results to the bit, and how they are computed."""

import math
from collections.abc import Sequence

import numpy as np

from engine.base import limits
from engine.inference.precision import channel_axis
from engine.ir.graph import Tensor
from engine.ir.quantisation import NARROW, has_quant_params, scales_and_zero_points
from engine.ir.spec import Spec
from engine.kernels.fixed_point import Quantised, round_half_away
from engine.opdef.operator import Operator


def has_integer_kernel(
    tensors: Sequence[Tensor], op: Operator, inputs: Sequence[Spec], outputs: Sequence[Spec]
) -> bool:
    """Whether the operator has `compute_int8`, and this node's tensors are quantised as that expects."""
    if op.compute_int8 is None or outputs[0].dtype != np.int8 or len(tensors[outputs[0].tensor].quantisation) != 1:
        return False
    for position in op.positions:
        spec = inputs[position]
        count = len(tensors[spec.tensor].quantisation)
        if position == op.bias_position:
            fits = spec.dtype == np.int32
        elif count > 1 and position + 1 == op.bias_position:  # weights, which may have a scale per output channel
            own_axis = channel_axis(tensors, op.node, position) - op.scale_axis(tensors, op.node, position)
            fits = spec.dtype == np.int8 and len(spec.dims or ()) > 1 and own_axis % spec.rank == 0
        else:
            fits = spec.dtype == np.int8 and count == 1
        if not fits:
            return False
    return op.int8_bounds(*scales_and_zero_points(tensors[outputs[0].tensor])) is not None


def compute(
    tensors: Sequence[Tensor], op: Operator, inputs: Sequence[Spec], output: Spec, arrays: Sequence[np.ndarray]
) -> np.ndarray:
    """The result of a node that `has_integer_kernel`."""
    limits.reserve(output.dims or (), 8)
    scale, zero_point = scales_and_zero_points(tensors[output.tensor])
    steps = op.compute_int8(scale, *(operand(tensors, op, inputs, position, arrays) for position in op.positions))
    bounds = op.int8_bounds(scale, zero_point)
    assert bounds
    ends = np.array([bounds.low, bounds.high], np.float32) / scale.astype(np.float32) + zero_point.astype(np.float32)
    low, high = round_half_away(ends).clip(-128, 127).astype(int)
    return np.asarray(np.clip(steps + zero_point, low, high), np.int8)


def operand(
    tensors: Sequence[Tensor], op: Operator, inputs: Sequence[Spec], position: int, arrays: Sequence[np.ndarray]
) -> Quantised | np.ndarray:
    """An input as `compute_int8` takes it. The runtime adds a bias as it is, whatever scale the file gives it."""
    array = arrays[position]
    if position == op.bias_position:
        return array
    axis = channel_axis(tensors, op.node, position)
    return Quantised(array, *scales_and_zero_points(tensors[inputs[position].tensor], array.ndim, axis))


def is_simulated(tensors: Sequence[Tensor], op: Operator, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
    """Whether a device computes this node in integers, and the engine only in rounded floats."""
    if op.node.quant_type == "QUANT_DYNAMIC" or op.fits_scale:
        return True
    activations = [spec for spec in (*inputs, *outputs) if spec.dtype.char in NARROW and not spec.constant]
    quantised = [tensors[spec.tensor] for spec in activations if has_quant_params(tensors[spec.tensor], spec.dtype)]
    if not quantised or op.raw or has_integer_kernel(tensors, op, inputs, outputs):
        return False
    if not any(spec.dtype.kind == "f" or spec.dtype.char in NARROW for spec in outputs):
        return not op.shape_only  # such as Shape, or ArgMax
    return not (op.moves and all(_same_scale(tensor, quantised[0]) for tensor in quantised))


def _same_scale(a: Tensor, b: Tensor) -> bool:
    (scale, zero_point), (other_scale, other_zero_point) = (scales_and_zero_points(tensor) for tensor in (a, b))
    alone = scale.size == other_scale.size == 1
    return alone and zero_point == other_zero_point and math.isclose(scale, other_scale, rel_tol=1e-6)
