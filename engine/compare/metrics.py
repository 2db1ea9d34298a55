"""How far two tensors are apart. Nothing here knows how far they may be."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from engine.analysis.statistics import CHUNK

Precision = Literal["float32", "float16", "int8"]  # from fine to coarse

_PART_GAP = 8  # slices form a part of their own if all the others are so many times larger
_EPSILON = float(np.finfo(np.float32).eps)
_MASKED = -1e8  # attention masks put such values where they mean minus infinity
_NEGLIGIBLE = 1e-5  # of the peak: an error that no part of an inner tensor could fail on
CANCELLATION = 1e-6  # what rounding leaves of values near 1 that should have cancelled to 0
_LABEL_CELLS = 16  # fewer cells of one label may all be ties
_SMALLEST_PART = 0.01  # of the peak, or of 1 if that is less


class Values(NamedTuple):
    """A tensor in real numbers, with how finely it was stored."""

    real: np.ndarray
    precision: Precision = "float32"  # of its floats
    step: float | None = None  # of its quantisation
    bounds: tuple[float, float] | None = None  # the range that its quantisation can hold


class Part(NamedTuple):
    """The slices along one axis whose values are far smaller than the rest, such as scores beside boxes."""

    axis: int
    positions: tuple[int, ...]  # the first few
    largest: float  # error
    peak: float
    next_peak: float  # that of the smallest slice outside it


class Difference(NamedTuple):
    """The figures cover the cells that are finite on both sides."""

    largest: float
    cosine: float
    mean_bias: float  # as `benchmark` has it: the mean relative error of the cells that differ, in percent
    peak: float  # the largest magnitude in the reference
    nonfinite: int  # cells that are NaN or infinite on one side only
    shared_nans: int = 0  # cells that are NaN on both
    spread: float = 0.0  # the reference's maximum less its minimum
    differing: float = 0.0  # the share of cells that are not equal
    relative_rms: float = 0.0  # the length of the error over that of the reference
    largest_if_small: float = 0.0  # the largest error among the cells up to `small_bound(peak)`
    largest_if_large: float = 0.0  # and among those near the peak, if there are parts or small cells to hide an error
    parts: tuple[Part, ...] = ()
    all_infinite: bool = False  # so that nothing is left to compare

    def separate_parts(self, coarse: bool) -> Iterator[tuple[Part, float]]:
        """Each with its scale. Coarse rounding leaves noise even in zeros, so a scale is then at least 1."""
        for part in self.parts:
            scale = max(part.peak, min(self.peak, 1)) if coarse else part.peak
            if part.next_peak > _PART_GAP * scale:
                yield part, scale


class TopClass(NamedTuple):
    ours: int
    theirs: int
    margin: float  # by which the reference prefers its own


class Measured(NamedTuple):
    """One of our tensors beside the reference's."""

    shape: tuple[int, ...]
    reference_shape: tuple[int, ...]
    difference: Difference | None = None  # None if the shapes differ
    precision: Precision = "float32"  # the coarsest rounding that went into one side
    whole: bool = False  # integers or flags, not real values
    step: float | None = None  # of the coarser quantisation
    one_sided: bool = False  # only one side is quantised
    clipped: float = 0.0  # the share of the float side's cells that lie well outside the quantised side's range
    top_class: TopClass | None = None  # of an output with one score per class, where the sides disagree on it
    lost_label: int | None = None  # of an output of integers: one side has it where the other mostly has not
    is_output: bool = False
    noise: float = CANCELLATION  # an error that passes however small the values are


def coarsest(*precisions: Precision) -> Precision:
    return max(precisions, key=("float32", "float16", "int8").index)


def small_bound(peak: float) -> float:
    """Only values in the hundreds, such as pixel coordinates, are large enough to hide an error in the others."""
    return min(peak, max(30.0, peak / 20))


def measure_values(ours: Values, theirs: Values, precision: Precision, is_output: bool = False) -> Measured:
    a, e = ours.real, theirs.real
    if a.shape != e.shape:
        return Measured(a.shape, e.shape)
    one_sided = bool(ours.step) != bool(theirs.step)
    precision = "int8" if one_sided else coarsest(precision, ours.precision, theirs.precision)
    step, whole = max(ours.step or 0, theirs.step or 0) or None, a.dtype.kind != "f"
    clipped = _clipped(e if ours.step else a, ours.bounds or theirs.bounds) if one_sided else 0.0
    top_class = _top_class(a, e) if is_output and not whole else None
    lost = _lost_label(a, e) if is_output and whole else None
    found = measure(a, e, 0.0 if is_output else _NEGLIGIBLE)
    return Measured(a.shape, e.shape, found, precision, whole, step, one_sided, clipped, top_class, lost, is_output)


def _lost_label(ours: np.ndarray, theirs: np.ndarray) -> int | None:
    """A small object is a tiny share of a map of labels, but most of the cells that have its own label."""
    differing = ours != theirs
    for side in (theirs, ours) if np.count_nonzero(differing) >= _LABEL_CELLS else ():
        labels, changed = np.unique(side[differing], return_counts=True)
        kept = np.sort(side[~differing])
        unchanged = kept.searchsorted(labels, "right") - kept.searchsorted(labels)
        for label in labels[(changed >= _LABEL_CELLS) & (changed > unchanged) & np.isfinite(labels)]:
            return int(label)
    return None


def _clipped(values: np.ndarray, bounds: tuple[float, float] | None) -> float:
    if bounds is None or not values.size:
        return 0.0
    margin = (bounds[1] - bounds[0]) / 20
    outside = (values > bounds[1] + margin) | ((values < bounds[0] - margin) & (values > _MASKED))
    return np.count_nonzero(outside) / values.size


def _top_class(ours: np.ndarray, theirs: np.ndarray) -> TopClass | None:
    if np.squeeze(ours).ndim != 1 or not ours.size:
        return None
    mine, other = int(ours.argmax()), int(theirs.argmax())
    return None if mine == other else TopClass(mine, other, float(theirs.flat[other]) - float(theirs.flat[mine]))


def measure(ours: np.ndarray, reference: np.ndarray, negligible: float = _NEGLIGIBLE) -> Difference:
    """For arrays of one shape, read in blocks so that no temporary grows with them."""
    if reference.size and np.array_equal(ours, reference):
        least, most = float(reference.min()), float(reference.max())
        if _MASKED < least <= most < math.inf:
            return Difference(0.0, 1.0, 0.0, max(-least, most), 0, spread=most - least)
    largest = bias = product = our_squares = their_squares = error_squares = 0.0
    low, high = math.inf, -math.inf
    biased = unequal = nonfinite = shared_nans = 0
    with np.errstate(all="ignore"):
        for _, a, e in _blocks(ours, reference):
            a, e = a.ravel(), e.ravel()
            if not (counted := _counted(a, e)).all():
                both_nan = np.isnan(a) & np.isnan(e)
                shared_nans += int(np.count_nonzero(both_nan))
                nonfinite += int(np.count_nonzero(~(np.isfinite(a) & np.isfinite(e)) & (a != e) & ~both_nan))
                a, e = a[counted], e[counted]
            gap, size = np.abs(a - e), np.abs(e)
            largest, unequal = max(largest, gap.max(initial=0)), unequal + int(np.count_nonzero(gap))
            low, high = e.min(initial=low), e.max(initial=high)
            product, error_squares = product + a @ e, error_squares + gap @ gap
            our_squares, their_squares = our_squares + a @ a, their_squares + e @ e
            differs = gap > 1e-8 + 1e-5 * size
            near_zero = size < _EPSILON  # where `benchmark` takes the absolute error
            differs &= ~near_zero | (gap > 1e-5)
            size += near_zero
            bias, biased = bias + (gap / size) @ differs, biased + int(np.count_nonzero(differs))
        lengths = math.sqrt(our_squares) * math.sqrt(their_squares)
        cosine = float(np.clip(product / lengths, -1, 1)) if lengths else float(our_squares == their_squares)
        peak = float(max(-low, high, 0))
        may_hide = largest > negligible * peak and (small_bound(peak) < peak or _has_small_slices(reference, peak))
        small, large, parts = _by_part(ours, reference, peak) if may_hide else (0.0, largest, ())
    return Difference(
        largest=float(largest),
        cosine=cosine,
        mean_bias=float(100 * bias / max(biased, 1)),
        peak=peak,
        nonfinite=nonfinite,
        shared_nans=shared_nans,
        spread=float(max(high - low, 0)),
        differing=unequal / max(ours.size, 1),
        relative_rms=math.sqrt(error_squares / (their_squares or our_squares or 1)),
        largest_if_small=small,
        largest_if_large=float(large),
        parts=parts,
        all_infinite=low > high and bool(reference.size) and bool(np.isinf(reference).all()),
    )


def _counted(a: np.ndarray, e: np.ndarray) -> np.ndarray:
    """The cells that are finite on both sides, but for a mask that both have, whose size would hide every error."""
    counted = np.isfinite(a) & np.isfinite(e)
    if e.min(initial=0) > _MASKED:
        return counted
    return counted & ~((e <= _MASKED) & (np.abs(a - e) <= 1e-5 * -e))


def _blocks(ours: np.ndarray, reference: np.ndarray) -> Iterator[tuple[tuple[slice, ...], np.ndarray, np.ndarray]]:
    """Both in float64, cut along their longest axis, with where each block lies."""
    ours, reference = np.atleast_1d(ours, reference)
    axis = int(np.argmax(ours.shape))
    length = max(1, CHUNK * ours.shape[axis] // max(ours.size, 1))
    for start in range(0, ours.shape[axis] if ours.size else 0, length):
        where = tuple(slice(start, start + length) if k == axis else slice(None) for k in range(ours.ndim))
        yield where, ours[where].astype(np.float64), reference[where].astype(np.float64)


def _has_small_slices(reference: np.ndarray, peak: float) -> bool:
    """A quick test that spares most tensors the search for parts."""
    if reference.dtype.kind != "f" or not _MASKED < reference.min() <= reference.max() < math.inf:
        return True
    for axis in (axis for axis, size in enumerate(reference.shape) if size > 1):
        others = tuple(other for other in range(reference.ndim) if other != axis)
        if _gaps(np.maximum(reference.max(others), -reference.min(others)), peak):
            return True
    return False


def _gaps(peaks: np.ndarray, peak: float) -> list[tuple[float, float]]:
    """The neighbours among the sorted peaks of the slices that lie far apart."""
    ordered = np.sort(np.maximum(peaks, _SMALLEST_PART * min(peak, 1)))
    return [
        (float(ordered[at]), float(ordered[at + 1])) for at in np.flatnonzero(ordered[1:] > _PART_GAP * ordered[:-1])
    ]


def _by_part(ours: np.ndarray, reference: np.ndarray, peak: float) -> tuple[float, float, tuple[Part, ...]]:
    axes = [axis for axis, size in enumerate(ours.shape) if size > 1]
    errors, peaks = ({axis: np.zeros(ours.shape[axis]) for axis in axes} for _ in range(2))
    small = large = 0.0
    for where, a, e in _blocks(ours, reference):
        counted = _counted(a, e)
        gap, size = np.where(counted, np.abs(a - e), 0), np.where(counted, np.abs(e), 0)
        small = max(small, float(gap.max(initial=0, where=size <= small_bound(peak))))
        large = max(large, float(gap.max(initial=0, where=size >= peak / _PART_GAP)))
        for axis in axes:
            others = tuple(other for other in range(a.ndim) if other != axis)
            for by_slice, cells in ((errors[axis][where[axis]], gap), (peaks[axis][where[axis]], size)):
                np.maximum(by_slice, cells.max(others), out=by_slice)
    parts = []
    for axis in axes:
        for below, above in _gaps(peaks[axis], peak):
            inside = np.flatnonzero(peaks[axis] <= below)
            parts.append(Part(axis, tuple(inside[:5].tolist()), float(errors[axis][inside].max()), below, above))
    return small, large, tuple(parts)
