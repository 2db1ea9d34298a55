"""Float16 and quantised values around an operator, which itself sees only real numbers.

Int8 is simulated: inputs are dequantised, the operator computes in float32, and its results are quantised again. That
lands within a step or two of a device's integer arithmetic.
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
from engine.ir.weights import memory_key, stored_values
from engine.ops import OPERATORS

FLOAT16, FLOAT32 = np.dtype("float16"), np.dtype("float32")

_WITH_BIAS = ("Conv2DFusion", "Conv2dTransposeFusion", "FullConnection", "MatMulFusion")
_BIAS = 2  # its position
_FLOAT_RESULTS = ("DetectionPostProcess", "PriorBox")


def real_specs(tensors: Sequence[Tensor], node: Node, specs: Sequence[Spec]) -> Sequence[Spec]:
    """The inputs as the operator sees them. The same sequence comes back if there is nothing to convert."""
    for spec in specs:
        letter = spec.dtype.char
        if letter != "f" and (letter in "ebB" or has_quant_params(tensors[spec.tensor], spec.dtype)):
            return [_real_spec(tensors, node, position, specs) for position in range(len(specs))]
    return specs


def _real_spec(tensors: Sequence[Tensor], node: Node, position: int, specs: Sequence[Spec]) -> Spec:
    spec, tensor = specs[position], tensors[specs[position].tensor]
    if _is_quantised(tensors, node, spec):
        require_quant_params(tensor, spec.dtype, spec.dims, channel_axis(tensors, node, position))
    elif spec.dtype.char in "bB" and node.kind != "Cast":
        if node.quant_type != "QUANT_DYNAMIC" or spec.constant:
            scaled = any(has_quant_params(tensors[index], tensors[index].dtype) for index in node.inputs + node.outputs)
            if (scaled or node.quant_type == "QUANT_ALL") and not _is_shape_only(node, position):
                require_quant_params(tensor, spec.dtype)
            return spec
    elif spec.dtype != FLOAT16 and not _is_bare_bias(tensors, node, position, specs):
        return spec
    value = None if spec.value is None else to_real(tensors, node, position, spec.value, specs)
    return spec._replace(dtype=FLOAT32, value=value)


def _is_shape_only(node: Node, position: int) -> bool:
    definition = OPERATORS[node.kind]
    return bool(definition.shape_only) and definition.input_names(len(node.inputs))[position] in definition.shape_only


def _is_quantised(tensors: Sequence[Tensor], node: Node, spec: Spec) -> bool:
    """A Cast converts the integers themselves."""
    return has_quant_params(tensors[spec.tensor], spec.dtype) and node.kind != "Cast"


def _is_bare_bias(tensors: Sequence[Tensor], node: Node, position: int, specs: Sequence[Spec]) -> bool:
    """An int32 bias needs no scale of its own: it is the input's times the weights'."""
    if position != _BIAS or node.kind not in _WITH_BIAS or specs[_BIAS].dtype != np.int32:
        return False
    x, weights = (len(tensors[spec.tensor].quantisation) * (spec.dtype.char in NARROW) for spec in specs[:_BIAS])
    return x == 1 and (weights == 1 or specs[_BIAS].dims == (weights,))


def channel_axis(tensors: Sequence[Tensor], node: Node, position: int) -> int:
    """The axis along which an input's scales lie. The file leaves that to the operator."""
    tensor, stored = tensors[node.inputs[position]], node.attributes
    if len(tensor.quantisation) < 2 or tensor.channel_axis is not None:
        return tensor.channel_axis or 0
    if node.kind == "MatMulFusion" and position < _BIAS and len(tensor.shape or ()) != 1:
        return -1 if stored.get(("transpose_a", "transpose_b")[position], False) == (position == 0) else -2
    if node.kind == "Conv2dTransposeFusion" and position == 1:
        depthwise = stored.get("group", 0) > 1 and tensor.shape and tensor.shape[-1] == 1
        return 0 if depthwise else -1
    if node.kind == "Gather" and position == 0 and len(node.inputs) > 2:
        axis = tensors[node.inputs[2]]
        return int(stored_values(axis).sum()) if axis.data and axis.dtype.kind == "i" else 0
    return stored.get("axis", 0) if node.kind == "QuantDTypeCast" else 0


def stored_dtypes(
    tensors: Sequence[Tensor], node: Node, specs: Sequence[Spec], dtypes: list[np.dtype]
) -> list[np.dtype]:
    """The dtypes in which the operator's results are kept, for a node whose inputs were converted."""
    if node.kind == "Cast" or node.kind in _FLOAT_RESULTS:
        return dtypes
    flowing = [spec for spec in specs if not spec.constant]
    narrow = next((spec.dtype for spec in flowing if _is_quantised(tensors, node, spec)), None)
    half = any(spec.dtype == FLOAT16 for spec in flowing)

    def kept(tensor: Tensor) -> np.dtype:
        dtype = tensor.dtype if has_quant_params(tensor, tensor.dtype) else narrow
        if dtype is None or node.quant_type == "QUANT_DYNAMIC":
            return FLOAT16 if half else FLOAT32
        require_quant_params(tensor, dtype, ())
        return dtype

    return [kept(tensors[index]) if dtype == FLOAT32 else dtype for index, dtype in zip(node.outputs, dtypes)]


def to_real(
    tensors: Sequence[Tensor], node: Node, position: int, array: np.ndarray, specs: Sequence[Spec] = ()
) -> np.ndarray:
    """One input's values as the operator sees them. `specs` find a tensor that came in as a subgraph's argument."""
    if array.dtype == FLOAT32:
        return array
    tensor = tensors[specs[position].tensor if specs else node.inputs[position]]
    if array.dtype == FLOAT16:
        return _once(tensor, array, specs and specs[position].value, None)
    if node.kind == "Cast":
        return np.asarray(array)
    if has_quant_params(tensor, array.dtype):
        return _once(tensor, array, specs and specs[position].value, channel_axis(tensors, node, position))
    if quant_params := carried_quant_params(array):
        return quant_params.real(array)
    if specs and _is_bare_bias(tensors, node, position, specs):
        x, weights = (stored_quant_params(tensors[spec.tensor]).scales for spec in specs[:_BIAS])
        return QuantParams(np.asarray(x * weights), np.zeros((), int)).real(array)
    if node.quant_type == "QUANT_DYNAMIC" and array.dtype.char in "bB":
        require_quant_params(tensor, array.dtype)
    return array


def _once(tensor: Tensor, array: np.ndarray, folded: object, axis: int | None) -> np.ndarray:
    """Widen or dequantise, and keep the result if these are a constant's own values, which an optimiser can replace."""

    def real() -> np.ndarray:
        if axis is None:
            return array.astype(FLOAT32)
        require_quant_params(tensor, array.dtype, array.shape, axis)
        return stored_quant_params(tensor, array.ndim, axis).real(array)

    if tensor.data is None or not (array is folded or array is memory.recall(memory_key(tensor))):
        return real()
    built = repr(tensor.quantisation) if isinstance(tensor.quantisation, tuple) else None  # a file's cannot vary
    return memory.remember((memory_key(tensor), axis, built), real, tensor.data.source)


def to_stored(
    tensors: Sequence[Tensor], node: Node, spec: Spec, array: np.ndarray, inputs: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """One result in the dtype of its spec. Dynamic int8 that is only moved keeps the scale that it has in `inputs`."""
    if array.dtype.kind == "f" and spec.dtype.char in NARROW and node.kind != "Cast":
        if tensors[spec.tensor].quantisation:
            return stored_quant_params(tensors[spec.tensor]).quantised(array, spec.dtype)
        if all_quant_params := [quant_params for quant_params in map(carried_quant_params, inputs) if quant_params]:
            steady = len(all_quant_params) == 1 and all_quant_params[0].scales.ndim == 0 and OPERATORS[node.kind].moves
            return carrying(
                array, all_quant_params[0] if steady else fitted_quant_params(array, spec.dtype), spec.dtype
            )
    return array.astype(spec.dtype, copy=False)


def quant_params_of(model: Graph, index: int, array: np.ndarray | None = None) -> QuantParams | None:
    """A tensor's scales and zero points, or None if it has none that fit. Those of dynamic int8 are in its `array`."""
    tensor = model.tensors[index]
    dtype, shape = (tensor.dtype, tensor.shape) if array is None else (array.dtype, array.shape)
    try:
        return (
            _fitting_quant_params(model, tensor, dtype, shape)
            if has_quant_params(tensor, dtype)
            else carried_quant_params(array)
        )
    except (Violation, ModelFileError):
        return None  # the check reports it at the node


def _fitting_quant_params(model: Graph, tensor: Tensor, dtype: np.dtype, shape: Shape | None) -> QuantParams:
    axis = 0
    if readers := model.consumers.get(tensor.index):
        node = model.nodes[readers[0]]
        axis = channel_axis(model.tensors, node, node.inputs.index(tensor.index))
    elif tensor.index in model.producers:
        axis = model.nodes[model.producers[tensor.index]].attributes.get("axis", 0)
    require_quant_params(tensor, dtype, shape or (), axis)
    return stored_quant_params(tensor, len(shape or ()), axis)


def real_values(model: Graph, index: int, array: np.ndarray) -> np.ndarray:
    """What a tensor's raw values stand for: float32 if it is quantised or float16, and else the array itself."""
    if quant_params := quant_params_of(model, index, array):
        return quant_params.real(array)
    return array.astype(FLOAT32) if array.dtype == FLOAT16 else array


def is_simulated(model: Graph) -> bool:
    """Whether a device computes any node in integers, so that its results may differ from these by a step or two."""
    return any(
        node.quant_type == "QUANT_DYNAMIC"
        or node.kind == "DynamicQuant"
        or any(has_quant_params(model.tensors[index], model.tensors[index].dtype) for index in node.outputs)
        for node in model.nodes
    )
