"""Statistics over every element of an array, read in chunks so that no temporary grows with it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

CHUNK = 1 << 15
NUMERIC_KINDS = "biuf"


@dataclass(frozen=True)
class Statistics:
    """Extremes, mean, deviation and histogram cover the finite values, and are None or empty when there are none.

    Bin i counts `edges[i] <= value < edges[i + 1]`. For floats the last bin includes its upper edge.
    Integers have integer extremes and edges.
    """

    size: int
    zeros: int
    nans: int
    infinities: int
    minimum: float | None = None
    maximum: float | None = None
    mean: float | None = None
    deviation: float | None = None
    counts: tuple[int, ...] = ()
    edges: tuple[float, ...] = ()


def summarize(array: np.ndarray, bins: int = 64) -> Statistics:
    """The statistics of a boolean, integer or float array of any shape and strides, with at most `bins` bins."""
    if array.dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"Statistics need real numbers, but the array holds {array.dtype}.")
    zeros = nans = infinities = 0
    extremes = []
    for finite, others in _chunks(array):
        zeros += int(np.count_nonzero(finite == 0))
        nans += int(np.isnan(others).sum())
        infinities += int(np.isinf(others).sum())
        if finite.size:
            extremes += [finite.min().item(), finite.max().item()]
    if not extremes:
        return Statistics(array.size, zeros, nans, infinities)

    low = min(extremes)
    high = max(extremes)
    binning = _FloatBins(low, high, bins) if array.dtype.kind == "f" else _IntegerBins(low, high, bins)
    counts = np.zeros(len(binning.edges) - 1, np.int64)
    moments = _Moments()
    for finite, _ in _chunks(array):
        if finite.size:
            measured, places = binning.measure(finite)
            counts += np.bincount(places, minlength=counts.size)
            moments.add(measured)
    mean = min(max(binning.origin + moments.mean / binning.scale, low), high)
    deviation = math.sqrt(moments.squares / moments.count) / binning.scale if low < high else 0.0
    histogram = tuple(counts.tolist()), binning.edges
    return Statistics(array.size, zeros, nans, infinities, low, high, float(mean), deviation, *histogram)


def _chunks(array: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each chunk's finite values, and the rest."""
    dtype = {"b": np.dtype(np.uint8), "f": np.promote_types(array.dtype, np.float32)}.get(array.dtype.kind, array.dtype)
    chunks = np.nditer(array, ["external_loop", "buffered", "zerosize_ok"], op_dtypes=[dtype], buffersize=CHUNK)
    for chunk in cast(Iterator[np.ndarray], chunks):
        finite = np.isfinite(chunk)
        yield (chunk, chunk[:0]) if finite.all() else (chunk[finite], chunk[~finite])


class _FloatBins:
    """Scales by a power of two, which is exact, so that neither the span nor a square overflows."""

    origin = 0.0

    def __init__(self, low: float, high: float, bins: int) -> None:
        self.scale = math.ldexp(1.0, -max(math.frexp(max(-low, high))[1], -1000))
        self._low = low * self.scale
        span = high * self.scale - low * self.scale
        self._bins = bins if span else 1
        self._density = bins / span if span else 0.0
        self.edges = (*((self._low + span * i / bins) / self.scale for i in range(self._bins)), high)

    def measure(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = np.multiply(values, self.scale, dtype=np.float64)
        places = ((scaled - self._low) * self._density).astype(np.intp)
        return scaled, np.minimum(places, self._bins - 1, out=places)


class _IntegerBins:
    """Measures from the minimum in unsigned 64 bits, so that neighbouring large integers stay apart."""

    scale = 1.0

    def __init__(self, low: int, high: int, bins: int) -> None:
        self.origin = low
        self._width = (high - low) // bins + 1
        self.edges = tuple(range(low, high + self._width + 1, self._width))

    def measure(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        offsets = values.astype(np.uint64) - np.uint64(self.origin % 2**64)
        return offsets.astype(np.float64), (offsets // np.uint64(self._width)).astype(np.intp)


@dataclass
class _Moments:
    """A running mean and sum of squared deviations, merged chunk by chunk (Chan, Golub and LeVeque)."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def add(self, values: np.ndarray) -> None:
        mean = float(values.mean())
        shift = mean - self.mean
        share = values.size / (self.count + values.size)
        self.squares += float(np.square(values - mean).sum()) + shift * shift * self.count * share
        self.mean += shift * share
        self.count += values.size
