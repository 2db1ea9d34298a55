"""Stored float16 and quantised tensors around an operator, which itself sees real numbers in float32.

Inputs are widened or dequantised before the operator, and its results are stored again after it. For int8 that is a
simulation: `int8.py` has the nodes that follow the runtime's integer arithmetic instead.
"""

from collections.abc import Sequence

import numpy as np

from engine.base import memory
from engine.base.errors import ModelFileError, Violation
from engine.ir.graph import Graph, Node, Shape, Tensor
from engine.ir.quantisation import (
    NARROW,
    QuantParams,
    carried_quant_params,
    carrying,
    fitted_quant_params,
    has_quant_params,
    require_quant_params,
    stored_quant_params,
)
from engine.ir.spec import Spec
from engine.ir.weights import memory_key
from engine.ops import traits

FLOAT16 = np.dtype("float16")
FLOAT32 = np.dtype("float32")

# numpy's letters for dtypes, which are quicker to compare than the dtypes
_BYTES = "bB"  # int8 and uint8
_FLOAT16_OR_BYTES = "ebB"


def real_specs(tensors: Sequence[Tensor], node: Node, specs: Sequence[Spec]) -> Sequence[Spec]:
    """The inputs as the operator sees them. The same sequence comes back if there is nothing to convert."""
    for spec in specs:
        letter = spec.dtype.char
        if letter != "f" and (letter in _FLOAT16_OR_BYTES or _is_quantised(tensors, spec)):
            return [_real_spec(tensors, node, position, specs) for position in range(len(specs))]
    return specs


def _real_spec(tensors: Sequence[Tensor], node: Node, position: int, specs: Sequence[Spec]) -> Spec:
    spec = specs[position]
    tensor = tensors[spec.tensor]
    scaled_during_run = spec.dtype.char in _BYTES and node.quant_type == "QUANT_DYNAMIC" and not spec.constant
    if _is_quantised(tensors, spec):
        require_quant_params(tensor, spec.dtype, spec.dims, channel_axis(tensors, node, position))
    elif not (spec.dtype == FLOAT16 or scaled_during_run or _is_unscaled_bias(tensors, node, position, specs)):
        if spec.dtype.char in _BYTES and _needs_scale(tensors, node, position):
            require_quant_params(tensor, spec.dtype)
        return spec
    value = None if spec.value is None else to_real(tensors, node, position, spec.value, specs)
    return spec._replace(dtype=FLOAT32, value=value)


def _is_quantised(tensors: Sequence[Tensor], spec: Spec) -> bool:
    return has_quant_params(tensors[spec.tensor], spec.dtype)


def _needs_scale(tensors: Sequence[Tensor], node: Node, position: int) -> bool:
    """Bytes are plain integers unless the node is quantised and reads their values."""
    definition = traits(node)
    if definition.shape_only and definition.input_names(len(node.inputs))[position] in definition.shape_only:
        return False
    return node.quant_type == "QUANT_ALL" or _any_quantised(tensors, node.inputs + node.outputs)


def _any_quantised(tensors: Sequence[Tensor], indices: Sequence[int]) -> bool:
    return any(has_quant_params(tensors[index], tensors[index].dtype) for index in indices)


def _is_unscaled_bias(tensors: Sequence[Tensor], node: Node, position: int, specs: Sequence[Spec]) -> bool:
    """An int32 bias needs no scale of its own: it is the input's times the weights'."""
    bias = specs[position]
    if position != traits(node).bias_position or bias.dtype != np.int32:
        return False
    if any(spec.dtype.char not in NARROW for spec in specs[:position]):
        return False
    input_scales, weight_scales = (len(tensors[spec.tensor].quantisation) for spec in specs[:position])
    return input_scales == 1 and (weight_scales == 1 or bias.dims == (weight_scales,))


def channel_axis(tensors: Sequence[Tensor], node: Node, position: int) -> int:
    """The axis along which an input's scales lie. Unless the file's version settles it, the operator does."""
    tensor = tensors[node.inputs[position]]
    if len(tensor.quantisation) < 2:
        return 0
    return traits(node).scale_axis(tensors, node, position) if tensor.channel_axis is None else tensor.channel_axis


def stored_dtypes(
    tensors: Sequence[Tensor], node: Node, specs: Sequence[Spec], dtypes: list[np.dtype]
) -> list[np.dtype]:
    """The dtypes in which the operator's results are kept, for a node whose inputs were converted."""
    if traits(node).float_results:
        return dtypes
    activations = [spec for spec in specs if not spec.constant]
    quantised_dtype = next((spec.dtype for spec in activations if _is_quantised(tensors, spec)), None)
    float_dtype = FLOAT16 if any(spec.dtype == FLOAT16 for spec in activations) else FLOAT32

    def stored(tensor: Tensor) -> np.dtype:
        dtype = tensor.dtype if has_quant_params(tensor, tensor.dtype) else quantised_dtype
        if dtype is None or node.quant_type == "QUANT_DYNAMIC":
            return float_dtype
        require_quant_params(tensor, dtype, ())
        return dtype

    return [stored(tensors[index]) if dtype == FLOAT32 else dtype for index, dtype in zip(node.outputs, dtypes)]


def to_real(
    tensors: Sequence[Tensor], node: Node, position: int, array: np.ndarray, specs: Sequence[Spec]
) -> np.ndarray:
    """One input's values as the operator sees them."""
    if array.dtype == FLOAT32:
        return array
    spec = specs[position]
    tensor = tensors[spec.tensor]  # not `node.inputs[position]`, which may be a subgraph's parameter
    if array.dtype == FLOAT16 or has_quant_params(tensor, array.dtype):
        return _converted(tensor, spec, array, channel_axis(tensors, node, position))
    if quant_params := carried_quant_params(array):
        return quant_params.real(array)
    if _is_unscaled_bias(tensors, node, position, specs):
        input_scale, weight_scales = (stored_quant_params(tensors[spec.tensor]).scales for spec in specs[:position])
        return QuantParams(np.asarray(input_scale * weight_scales), np.zeros((), int)).real(array)
    if node.quant_type == "QUANT_DYNAMIC" and array.dtype.char in _BYTES:
        require_quant_params(tensor, array.dtype)
    return array


def _converted(tensor: Tensor, spec: Spec, array: np.ndarray, axis: int) -> np.ndarray:
    """The array widened or dequantised. For a constant that is done once, and kept within the memory budget."""

    def convert() -> np.ndarray:
        if array.dtype == FLOAT16:
            return array.astype(FLOAT32)
        require_quant_params(tensor, array.dtype, array.shape, axis)
        return stored_quant_params(tensor, array.ndim, axis).real(array)

    # An optimiser may have given the constant other values than those in the file.
    if tensor.data is None or not (array is spec.value or array is memory.recall(memory_key(tensor))):
        return convert()
    # Scales that are read lazily belong to the file's bytes, which the key already names.
    scales = repr(tensor.quantisation) if isinstance(tensor.quantisation, tuple) else None
    return memory.remember((memory_key(tensor), axis, scales), convert, tensor.data.source)


def to_stored(
    tensors: Sequence[Tensor], node: Node, spec: Spec, array: np.ndarray, inputs: Sequence[np.ndarray]
) -> np.ndarray:
    """One result in the dtype of its spec. Dynamic int8 that is only moved keeps the scale that it has in `inputs`."""
    if array.dtype.kind == "f" and spec.dtype.char in NARROW:
        if tensors[spec.tensor].quantisation:
            return stored_quant_params(tensors[spec.tensor]).quantised(array, spec.dtype)
        if carried := [quant_params for quant_params in map(carried_quant_params, inputs) if quant_params]:
            keeps_scale = len(carried) == 1 and carried[0].scales.ndim == 0 and traits(node).moves
            return carrying(array, carried[0] if keeps_scale else fitted_quant_params(array, spec.dtype), spec.dtype)
    return array.astype(spec.dtype, copy=False)


def quant_params_of(model: Graph, index: int, array: np.ndarray | None = None) -> QuantParams | None:
    """A tensor's scales and zero points, or None if it has none that fit. Those of dynamic int8 are in its `array`."""
    tensor = model.tensors[index]
    dtype, shape = (tensor.dtype, tensor.shape) if array is None else (array.dtype, array.shape)
    if not has_quant_params(tensor, dtype):
        return carried_quant_params(array)
    try:
        return _fitting_quant_params(model, tensor, dtype, shape or ())
    except (Violation, ModelFileError):
        return None  # the check reports it at the node


def _fitting_quant_params(model: Graph, tensor: Tensor, dtype: np.dtype, shape: Shape) -> QuantParams:
    axis = 0
    if readers := model.consumers.get(tensor.index):
        reader = model.nodes[readers[0]]
        axis = channel_axis(model.tensors, reader, reader.inputs.index(tensor.index))
    elif tensor.index in model.producers:
        axis = model.nodes[model.producers[tensor.index]].attributes.get("axis", 0)
    require_quant_params(tensor, dtype, shape, axis)
    return stored_quant_params(tensor, len(shape), axis)


def real_values(model: Graph, index: int, array: np.ndarray) -> np.ndarray:
    """What a tensor's raw values stand for: float32 if it is quantised or float16, and else the array itself."""
    if quant_params := quant_params_of(model, index, array):
        return quant_params.real(array)
    return array.astype(FLOAT32) if array.dtype == FLOAT16 else array


def has_int8_nodes(model: Graph) -> bool:
    """Whether a device computes any node in integers."""
    return any(
        node.quant_type == "QUANT_DYNAMIC" or traits(node).fits_scale or _any_quantised(model.tensors, node.outputs)
        for node in model.nodes
    )
