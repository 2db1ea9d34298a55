"""Keep the operator, and give it inputs that the runtime can take."""

import math

import numpy as np

from engine.inference.precision import to_real
from engine.ir.quantisation import has_quant_params
from engine.ir.spec import Spec
from engine.ir.weights import stored_values
from engine.kernels.activations import Activated
from engine.kernels.products import Weighted
from engine.opdef.operator import Operator
from engine.ops.activation import PReLUFusion
from engine.ops.convolution.forward import Conv2DFusion
from engine.ops.elementwise.binary import Broadcasting, PowFusion
from engine.ops.indexing.gather import Gather
from engine.ops.indexing.search import Choosing
from engine.ops.matrix import Affine, FullConnection, MatMulFusion
from engine.ops.movement.join import Concat
from engine.ops.movement.reorder import Transpose
from engine.ops.normalisation.shares import LRN, LogSoftmax, Softmax
from engine.ops.normalisation.standardise import InstanceNorm
from engine.ops.reduction.rank import ArgExtreme
from engine.ops.reduction.reduce import CumSum
from engine.quirks.site import AnySite, Site
from engine.quirks.table import Operators
from engine.repair.workaround.parts import activate, add, cast, converted, reshape, reshape_like, softplus, unchanged
from engine.repair.workaround.steps import Rewrites, Step, Value, again, data, step

REWRITES = Rewrites()
_BROADCAST = "broadcast the inputs of {}"
_CAST = "cast round {}"
_RESHAPE = "reshape round {}"
_SOFTMAXES: Operators[Softmax | LogSoftmax] = (Softmax, LogSoftmax)


@REWRITES.of(Activated, "unfuse the activation of {}")
def _unfused(s: Site[Activated]) -> Step | None:
    if s.op.activation_type == "NO_ACTIVATION" or _is_quantised(s, s.y):
        return None  # between the two nodes, an int8 result would have no scale of its own
    bare = again(s, activation_type="NO_ACTIVATION")
    name = s.op.activation_type
    return softplus(bare) if name == "SOFTPLUS" else activate(bare, name)


@REWRITES.of(Weighted, "give {} weights of its own")
def _own_weights(s: Site[Weighted]) -> Step | None:
    if any(_is_quantised(s, spec) for spec in s.inputs):
        return None  # a copy would have no scales
    return again(s, *(stored_values(s.tensors[spec.tensor]) if spec.constant else spec for spec in s.inputs[:2]))


@REWRITES.of(Weighted, "unfuse the bias of {}")
def _bias_apart(s: Site[Weighted]) -> Step | None:
    if len(s.inputs) != 3 or s.op.activation_type != "NO_ACTIVATION" or _is_quantised(s, s.y):
        return None
    parameters = again(s).parameters | ({"has_bias": False} if "has_bias" in s.op.parameters else {})
    return add(step(s.op.kind, *s.inputs[:2], **parameters), reshape(s.inputs[2], (-1,)))


@REWRITES.of(Conv2DFusion, "pad before {}")
def _padded_before(s: Site[Conv2DFusion]) -> Step | None:
    if not any(s.op.pad_list):
        return None
    padded = step("PadFusion", s.x, np.array([0, 0, *s.op.pad_list, 0, 0], "int32").reshape(4, 2))
    return again(s, padded, pad_mode="PAD", pad_list=(0, 0, 0, 0))


def _broadcast(s: AnySite, scalars: bool) -> Step | None:
    """Inputs are stretched to the shapes of the others, which holds at any size."""
    whole = [spec for spec in s.inputs if spec.shape == s.y.shape and spec.dtype != bool]
    shapes = [(spec, step("Shape", spec)) for spec in whole[:1] or s.inputs if spec.rank]

    def stretched(spec: Spec) -> Value:
        value: Value = spec
        if spec.shape != s.y.shape and (spec.rank or scalars):
            for other, shape in shapes:
                value = value if other is spec else step("BroadcastTo", value, shape)
        return value

    return again(s, *map(stretched, s.inputs))


@REWRITES.of((Broadcasting, Choosing), _BROADCAST)
def _broadcast_but_for_scalars(s: AnySite) -> Step | None:
    return _broadcast(s, scalars=False)


@REWRITES.of((Broadcasting, Choosing), _BROADCAST)
def _broadcast_all(s: AnySite) -> Step | None:
    return _broadcast(s, scalars=True)


def _is_quantised(s: AnySite, spec: Spec) -> bool:
    return has_quant_params(s.tensors[spec.tensor], spec.dtype)


@REWRITES.of(Operator, "compute {} in float32")
def _in_float(s: AnySite) -> Step | None:
    def real(position: int) -> Value:
        spec = s.inputs[position]
        if spec.constant and spec.dtype != s.op.inputs[s.op.positions.index(position)].dtype:
            return to_real(s.tensors, s.op.node, position, stored_values(s.tensors[spec.tensor]), s.inputs)
        return _requantised(spec, spec.dtype, np.dtype("float32")) if _is_quantised(s, spec) else spec

    if s.op.raw or not any(_is_quantised(s, spec) for spec in data(s)):
        return None
    result = again(s, *map(real, s.op.positions))
    return _requantised(result, np.dtype("float32"), s.y.dtype) if _is_quantised(s, s.y) else result


def _requantised(x: Value, source: np.dtype, target: np.dtype) -> Step:
    return step("QuantDTypeCast", x, src_t=source, dst_t=target)


def _in_dtype(s: AnySite, dtype: str) -> Step | None:
    """The inputs that have the dtype of the result, or else of the first input, are converted, and the result back."""
    inputs = data(s)
    if not inputs or s.op.kind == "Cast" or any(_is_quantised(s, spec) for spec in inputs):
        return None
    keeps_dtype = any(spec.dtype == s.y.dtype for spec in inputs)
    old = s.y.dtype if keeps_dtype else s.x.dtype
    if old == dtype or old.kind not in "iub":
        return None
    result = again(s, *(converted(s, spec, dtype) if spec.dtype == old else spec for spec in inputs))
    return cast(result, old) if keeps_dtype else result


@REWRITES.of(Operator, _CAST)
def _in_int32(s: AnySite) -> Step | None:
    return _in_dtype(s, "int32")


@REWRITES.of(Operator, _CAST)
def _in_float32(s: AnySite) -> Step | None:
    return _in_dtype(s, "float32")


@REWRITES.of(Operator, _CAST)
def _narrow_indices(s: AnySite) -> Step | None:
    def is_wide(spec: Spec) -> bool:
        return spec.dtype.kind in "iu" and spec.dtype != "int32" and not _is_quantised(s, spec)

    if not any(map(is_wide, s.inputs)):
        return None
    operands = {name: converted(s, spec, "int32") for name, spec in s.op.operands.items() if is_wide(spec)}
    return again(s, *(converted(s, spec, "int32") if is_wide(spec) else spec for spec in data(s)), **operands)


@REWRITES.of(PowFusion, _CAST)
def _float_exponent(s: Site[PowFusion]) -> Step | None:
    return again(s, s.x, converted(s, s.inputs[1], "float32")) if s.inputs[1].dtype.kind != "f" else None


@REWRITES.of(InstanceNorm, _RESHAPE)
def _as_image(s: Site[InstanceNorm]) -> Step | None:
    if s.x.rank == 4 or s.op.channel_axis != 1:
        return None
    return reshape_like(again(s, reshape(s.x, (0, 0, -1, 1))), s.x)


@REWRITES.of((LRN, InstanceNorm, PReLUFusion), _RESHAPE)
def _as_image_with_channels_last(s: AnySite) -> Step | None:
    if s.x.rank in (1, 4):
        return None
    return reshape_like(again(s, reshape(s.x, (0, 1, -1, s.x.shape[-1]))), s.x)


def _three_axes(x: Spec, first: int, last: int) -> Step:
    """With the axes from `first` to `last` merged into the middle one."""
    return reshape(x, (-1, math.prod(x.shape[first : last + 1]), math.prod(x.shape[last + 1 :])))


@REWRITES.of(_SOFTMAXES, _RESHAPE)
def _share_on_one_axis(s: Site[Softmax | LogSoftmax]) -> Step:
    axes = np.atleast_1d(s.op.axis).tolist()
    return reshape_like(again(s, _three_axes(s.x, min(axes), max(axes)), axis=1), s.x)


@REWRITES.of(ArgExtreme, _RESHAPE)
def _search_on_three_axes(s: Site[ArgExtreme]) -> Step:
    return reshape(again(s, _three_axes(s.x, s.op.axis, s.op.axis), axis=1, keep_dims=True), s.y.shape)


@REWRITES.of(CumSum, "transpose round {}")
def _sum_along_last_axis(s: Site[CumSum]) -> Step:
    order = list(range(s.x.rank))
    order[s.op.axis], order[-1] = order[-1], s.op.axis
    return step("Transpose", again(s, step("Transpose", s.x, order), axis=s.x.rank - 1), order)


@REWRITES.of(Operator, "label the input of {} NHWC again")
def _relabelled(s: AnySite) -> Step | None:
    if s.op.layouts[:1] != ("NHWC",) or s.x.rank != 4:
        return None
    return again(s, step("Transpose", step("Transpose", s.x, [0, 3, 1, 2]), [0, 2, 3, 1]))


@REWRITES.of(MatMulFusion, _RESHAPE)
def _vectors_as_matrices(s: Site[MatMulFusion]) -> Step | None:
    a, b = s.inputs[:2]
    if min(a.rank, b.rank) > 1:
        return None
    left = reshape(a, (-1, 1) if s.op.transpose_a else (1, -1)) if a.rank == 1 else a
    right = reshape(b, (1, -1) if s.op.transpose_b else (-1, 1)) if b.rank == 1 else b
    return reshape(again(s, left, right), s.y.shape)


@REWRITES.of(FullConnection, _RESHAPE)
def _as_rows(s: Site[FullConnection]) -> Step:
    rows = again(s, reshape(s.x, (-1, s.inputs[1].shape[1])), use_axis=False)
    return rows if s.y.rank == 2 else reshape(rows, (-1, *s.y.shape[1:]))


# These break up the patterns of several nodes. The maximum of a tensor and itself is a copy that no pass looks through.


@REWRITES.of((Transpose, Affine, Gather), "put a node after {}")
def _followed(s: AnySite) -> Step:
    return unchanged(again(s))


@REWRITES.of(Operator, "copy the input of {}")
def _on_a_copy(s: AnySite) -> Step | None:
    inputs = data(s)
    if not inputs or s.x.dtype.name not in ("float32", "int32"):
        return None
    return again(s, step("Maximum", s.x, s.x))


@REWRITES.of(Concat, "put a node before each input of {}")
def _preceded(s: AnySite) -> Step:
    return again(s, *map(unchanged, data(s)))
