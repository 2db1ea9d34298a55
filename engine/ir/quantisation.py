"""The real numbers that the integers of a quantised tensor stand for."""

from typing import NamedTuple

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape, Tensor

NARROW = "bBh"  # numpy's letters for int8, uint8 and int16
_MOST_CORRECTION = 10  # the runtime takes a larger varCorr for a mistake


def scale_words(scale: float) -> str:
    """The shortest text that gives the same float32 again, since a rounded scale is another quantisation."""
    with np.errstate(over="ignore"):
        return str(np.float32(scale)).removesuffix(".0")


class QuantParams(NamedTuple):
    """real = (q - zero_point) * scale + offset. Each is one number, or one per channel and shaped to broadcast."""

    scales: np.ndarray
    zero_points: np.ndarray
    offsets: np.ndarray | None = None  # per-channel weights can correct their channel's mean
    axis: int | None = None  # that of the channels
    palette: np.ndarray | None = None  # clustered weights look their values up instead, from -128 on

    def real(self, array: np.ndarray) -> np.ndarray:
        limits.reserve(array.shape, 4, "real values")
        if self.palette is not None:
            return np.asarray(self.palette.take(array.astype(np.int32) + 128, mode="clip"))
        values = np.array(array, np.float32)
        with np.errstate(all="ignore"):
            if self.zero_points.any():
                values -= self.zero_points.astype(np.float32)
            values *= self.scales.astype(np.float32)
            if self.offsets is not None:
                values += self.offsets.astype(np.float32)
        return values

    def quantised(self, values: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """The nearest step, with halves away from zero and NaN at the zero point, held within the type's range."""
        steps = np.asarray(values / self.scales.astype(np.float32))
        steps += np.copysign(np.float32(0.5), steps)
        np.trunc(steps, out=steps)
        steps[np.isnan(steps)] = 0
        steps += self.zero_points.astype(np.float32)
        return np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max, out=steps).astype(dtype)


class Dynamic(np.ndarray):
    """Integers whose scale and zero point were chosen during the run, and so have to travel with them."""

    quant_params: QuantParams | None = None


def carried_quant_params(array: np.ndarray | None) -> QuantParams | None:
    return array.quant_params if isinstance(array, Dynamic) else None


def carrying(values: np.ndarray, quant_params: QuantParams, dtype: np.dtype) -> np.ndarray:
    array = quant_params.quantised(values, dtype).view(Dynamic)
    array.quant_params = quant_params
    return array


def fitted_quant_params(
    values: np.ndarray, dtype: np.dtype, symmetric: bool = False, channels: Shape = ()
) -> QuantParams:
    """Parameters that spread these values over the type's range, one set per position on the axes `channels`."""
    channels = channels if values.size else ()  # there is at least one scale
    over = tuple(axis for axis in range(values.ndim) if axis not in channels)
    low = values.min(over, keepdims=bool(channels), initial=np.inf).astype(np.float64)
    high = values.max(over, keepdims=bool(channels), initial=-np.inf).astype(np.float64)
    first = np.iinfo(dtype).min
    last = np.iinfo(dtype).max
    largest = np.maximum(abs(low), abs(high))
    # Equal values have no spread, but one step of their own size holds them exactly.
    scales = largest / last if symmetric else np.where(high > low, (high - low) / (last - first), largest)
    scales = np.where(scales.astype(np.float32) > 0, scales, 1)
    zero_points = np.zeros_like(scales) if symmetric else np.nan_to_num(np.round(first - low / scales))
    return QuantParams(scales, np.asarray(zero_points, np.int64), axis=channels[0] if len(channels) == 1 else None)


def has_quant_params(tensor: Tensor, dtype: np.dtype) -> bool:
    """Older files put one default entry on every tensor, so on int32 only an entry that is not the default counts."""
    rows = tensor.quantisation
    if not rows:
        return bool(tensor.clusters) and dtype == np.int8 and tensor.data is not None
    if dtype.char in NARROW:
        return True
    not_default = tensor.compression == "FSE_INT" or len(rows) > 1 or rows[0].get("scale", 1) != 1
    return dtype == np.int32 and tensor.data is not None and not_default


def require_quant_params(tensor: Tensor, dtype: np.dtype, shape: Shape | None = None, axis: int = 0) -> None:
    """The entries of a constant's many channels are counted here, and read only when it is used."""
    count = len(tensor.quantisation)
    template = "{node} has the {dtype} tensor {name}, which has no scale and zero point to say what its values mean"
    require(count or has_quant_params(tensor, dtype), "quantisation-missing", template, name=tensor.name, dtype=dtype)
    limits.reserve(shape or (), 4, "real values")
    if count > 1 and shape is not None:
        template = "{node} has {count} scales for {name}, whose shape {shape} does not have so many on axis {axis}"
        fits = -len(shape) <= axis < len(shape) and shape[axis] == count
        require(fits, "quantisation-channels", template, count=count, name=tensor.name, shape=shape, axis=axis)
    for row in tensor.quantisation if tensor.data is None else ():
        scale = row.get("scale", 1.0)
        template = "{node} needs a positive scale for {name}, not {scale}"
        require(0 < scale < np.inf, "quantisation-scale", template, name=tensor.name, scale=scale)


def _column(tensor: Tensor, name: str, default: float, rank: int, axis: int) -> np.ndarray:
    """One field of every entry: a scalar, or shaped to broadcast along the axis of the channels."""
    values = np.array([row.get(name, default) for row in tensor.quantisation])
    return values.reshape(()) if values.size == 1 else values.reshape(-1, *[1] * (rank - 1 - axis % rank))


def scales_and_zero_points(tensor: Tensor, rank: int = 1, axis: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """As they are stored, and as the int8 kernels read them."""
    return _column(tensor, "scale", 1.0, rank, axis), _column(tensor, "zeroPoint", 0, rank, axis)


def stored_quant_params(tensor: Tensor, rank: int = 1, axis: int = 0) -> QuantParams:
    """What a tensor's integers stand for, with the corrections that the runtime applies when it decodes weights."""
    if tensor.clusters and len(tensor.quantisation) <= 1:
        return QuantParams(np.array(1.0), np.array(0), palette=np.array(tensor.clusters, np.float32))
    scales, zero_points = scales_and_zero_points(tensor, rank, axis)
    if scales.size == 1:
        return QuantParams(scales, zero_points)
    corrections = _column(tensor, "varCorr", 1.0, rank, axis)
    offsets = _column(tensor, "meanCorr", 0.0, rank, axis)
    with np.errstate(all="ignore"):
        scales = scales * np.where((corrections >= 0) & (corrections <= _MOST_CORRECTION), corrections, 1)
    return QuantParams(scales, zero_points, offsets if offsets.any() else None, axis % rank)
