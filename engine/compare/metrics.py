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
    step = max(ours.step or 0, theirs.step or 0) or None
    whole = a.dtype.kind != "f"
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
    ends = _plain_range(reference)
    if ends and (ours is reference or np.array_equal(ours, reference)):
        return Difference(0.0, 1.0, 0.0, max(-ends[0], ends[1]), 0, spread=ends[1] - ends[0])
    plain = bool(ends and _plain_range(ours)) and ours.dtype == reference.dtype == np.float32
    largest = bias = our_squares = their_squares = error_squares = 0.0
    low, high = ends if ends and plain else (math.inf, -math.inf)
    biased = unequal = nonfinite = shared_nans = 0
    with np.errstate(all="ignore"):
        for _, a, e in _blocks(ours, reference, plain):
            a, e = a.ravel(), e.ravel()
            if not plain:
                both_nan = np.isnan(a) & np.isnan(e)
                shared_nans += int(np.count_nonzero(both_nan))
                nonfinite += int(np.count_nonzero(~(np.isfinite(a) & np.isfinite(e)) & (a != e) & ~both_nan))
                counted = _counted(a, e)
                a, e = a[counted], e[counted]
                low, high = e.min(initial=low), e.max(initial=high)
            gap, size = np.abs(a - e), np.abs(e)
            largest = max(largest, float(gap.max(initial=0)))
            unequal += int(np.count_nonzero(a != e))
            our_squares += float(a @ a)
            their_squares += float(e @ e)
            error_squares += float(gap @ gap)
            differs = gap > 1e-8 + 1e-5 * size
            if differs.any():
                near_zero = size < _EPSILON  # where `benchmark` takes the absolute error
                differs &= ~near_zero | (gap > 1e-5)
                bias += float((gap / (size + near_zero)) @ differs)
                biased += int(np.count_nonzero(differs))
        peak = float(max(-low, high, 0))
        may_hide = largest > negligible * peak and (
            not plain or small_bound(peak) < peak or _has_small_slices(reference, peak)
        )
        small, large, parts = _by_part(ours, reference, peak, plain) if may_hide else (0.0, largest, ())
    return Difference(
        largest=largest,
        cosine=_cosine(our_squares, their_squares, error_squares),
        mean_bias=100 * bias / max(biased, 1),
        peak=peak,
        nonfinite=nonfinite,
        shared_nans=shared_nans,
        spread=float(max(high - low, 0)),
        differing=unequal / max(ours.size, 1),
        relative_rms=math.sqrt(error_squares / (their_squares or our_squares or 1)),
        largest_if_small=small,
        largest_if_large=large,
        parts=parts,
        all_infinite=low > high and bool(reference.size) and bool(np.isinf(reference).all()),
    )


def _plain_range(array: np.ndarray) -> tuple[float, float] | None:
    """The least and the greatest value, if there is no NaN, infinity or mask, and float32 can hold their squares."""
    if not array.size:
        return None
    least, most = float(array.min()), float(array.max())
    peak = max(-least, most)
    return (least, most) if peak == 0 or 1 / -_MASKED < peak < -_MASKED else None


def _cosine(our_squares: float, their_squares: float, error_squares: float) -> float:
    """By the law of cosines, which keeps its digits near 1."""
    ours, theirs = math.sqrt(our_squares), math.sqrt(their_squares)
    if not ours * theirs:
        return float(ours == theirs)
    return float(np.clip(1 - (error_squares - (ours - theirs) * (ours - theirs)) / (2 * ours * theirs), -1, 1))


def _counted(a: np.ndarray, e: np.ndarray) -> np.ndarray:
    """The cells that are finite on both sides, but for a mask that both have, whose size would hide every error."""
    counted = np.isfinite(a) & np.isfinite(e)
    if e.min(initial=0) > _MASKED:
        return counted
    return counted & ~((e <= _MASKED) & (np.abs(a - e) <= 1e-5 * -e))


def _blocks(
    ours: np.ndarray, reference: np.ndarray, plain: bool
) -> Iterator[tuple[tuple[slice, ...], np.ndarray, np.ndarray]]:
    """Both, cut along the first axis that is long enough, with where each block lies. In float64, unless `plain`."""
    ours, reference = np.atleast_1d(ours, reference)
    dtype = np.float32 if plain else np.float64
    long_enough = (axis for axis, size in enumerate(ours.shape) if size * CHUNK >= ours.size)
    axis = next(long_enough, ours.shape.index(max(ours.shape)))
    length = max(1, CHUNK * ours.shape[axis] // max(ours.size, 1))
    for start in range(0, ours.shape[axis] if ours.size else 0, length):
        where = tuple(slice(start, start + length) if k == axis else slice(None) for k in range(ours.ndim))
        yield where, np.asarray(ours[where], dtype, "C"), np.asarray(reference[where], dtype, "C")


def _by_slice(extreme: np.ufunc, cells: np.ndarray) -> Iterator[np.ndarray]:
    """For each axis, the extreme of each slice along it. Each axis leaves fewer cells for the next."""
    while cells.ndim:
        yield extreme.reduce(cells, tuple(range(1, cells.ndim)))
        cells = cells[0] if len(cells) == 1 else extreme.reduce(cells, 0)


def _has_small_slices(reference: np.ndarray, peak: float) -> bool:
    """A quick test that spares most tensors the search for parts."""
    extremes = zip(_by_slice(np.minimum, reference), _by_slice(np.maximum, reference))
    return any(_gaps(np.maximum(-least, most), peak) for least, most in extremes if len(most) > 1)


def _gaps(peaks: np.ndarray, peak: float) -> list[tuple[float, float]]:
    """The neighbours among the sorted peaks of the slices that lie far apart."""
    ordered = np.sort(np.maximum(peaks, _SMALLEST_PART * min(peak, 1)))
    return [
        (float(ordered[at]), float(ordered[at + 1])) for at in np.flatnonzero(ordered[1:] > _PART_GAP * ordered[:-1])
    ]


def _by_part(
    ours: np.ndarray, reference: np.ndarray, peak: float, plain: bool
) -> tuple[float, float, tuple[Part, ...]]:
    errors, peaks = ([np.zeros(size) for size in ours.shape] for _ in range(2))
    small = large = 0.0
    for where, a, e in _blocks(ours, reference, plain):
        gap, size = np.abs(a - e), np.abs(e)
        if not plain:
            counted = _counted(a, e)
            gap, size = np.where(counted, gap, 0), np.where(counted, size, 0)
        small = max(small, float((gap * (size <= small_bound(peak))).max()))
        large = max(large, float((gap * (size >= peak / _PART_GAP)).max()))
        for by_axis, cells in ((errors, gap), (peaks, size)):
            for so_far, positions, largest in zip(by_axis, where, _by_slice(np.maximum, cells)):
                np.maximum(so_far[positions], largest, out=so_far[positions])
    parts = []
    for axis in range(ours.ndim):
        for below, above in _gaps(peaks[axis], peak):
            inside = np.flatnonzero(peaks[axis] <= below)
            parts.append(Part(axis, tuple(inside[:5].tolist()), float(errors[axis][inside].max()), below, above))
    return small, large, tuple(parts)
