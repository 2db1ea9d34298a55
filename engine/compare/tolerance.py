"""How far two tensors may be apart. docs/comparing.md explains each threshold."""

import math
from collections.abc import Callable
from typing import NamedTuple

from engine.base.errors import UsageError
from engine.compare.metrics import CANCELLATION, Difference, Measured, Precision, coarsest, small_bound
from engine.ir.quantisation import scale_words


class Limits(NamedTuple):
    own: float  # for the error that one node makes
    total: float  # for all that has gathered by then

    def of(self, own: bool) -> float:
        return self.own if own else self.total


_SHARES = {"float32": Limits(1e-4, 1e-3), "float16": Limits(1e-2, 5e-2), "int8": Limits(5e-2, 1e-1)}
_STEPS = Limits(2.0, 8.0)
_FLOAT16_NOISE = Limits(2e-3, 1e-2)  # of a tensor's peak: what passes however little rounding explains
_ROUNDING_MARGINS = Limits(4.0, 2.0)  # times the estimate of rounding, which errs high for a whole run
_FLOAT32_NOISE = Limits(1e-5, 5e-5)  # of a tensor's peak: what its sums can leave in any of its parts
_NOISE_SPREAD = 8  # times the error of an output's large values: the most that their noise explains in the others
_FLIPPED = {"float32": 1e-4, "float16": 2e-2, "int8": 2e-2}  # the share of integers, such as labels, that ties may flip
_FEWEST_LEVELS = 8
_MOST_CLIPPED = 0.01


class Judged(NamedTuple):
    """A measurement held to a tolerance. The error and the limit are those of the part that comes off worst."""

    measured: Measured
    passes: bool
    words: str
    error: float = 0.0
    limit: float = 0.0
    ruined: bool = False  # by quantisation, which counts whatever becomes of the outputs
    beyond_rounding: bool = False  # in float16: too large to come from rounding

    @property
    def difference(self) -> Difference | None:
        return self.measured.difference

    @property
    def share(self) -> float:
        """The error as a multiple of what passes."""
        ratio = self.error / self.limit if self.limit else 0.0
        return ratio if self.passes or ratio > 1 else math.inf

    def __str__(self) -> str:
        return self.words


class _Region(NamedTuple):
    where: str
    error: float
    scale: float


class Tolerance(NamedTuple):
    """What is None follows the precision, and is then wider for inherited error than for a node's own."""

    relative: float | None = None  # for floats: a share of the largest value in each part of the reference's tensor
    steps: float | None = None  # for quantised tensors
    float16: bool = False  # the device computed in float16, which an expected-output file cannot tell

    def validated(self) -> "Tolerance":
        if not all(value is None or 0 <= value < math.inf for value in (self.relative, self.steps)):
            raise UsageError("A tolerance must be a finite number, and at least 0.")
        return self

    def precision(self, measured: Precision) -> Precision:
        return coarsest(measured, "float16" if self.float16 else "float32")

    def judge(self, measured: Measured, own: bool = False) -> Judged:
        found = measured.difference
        precision = self.precision(measured.precision)
        if found is None:
            shapes = f"its shape is {list(measured.shape)}, and the reference's {list(measured.reference_shape)}"
            return Judged(measured, False, shapes)
        if found.nonfinite:
            return Judged(measured, False, f"{found.nonfinite:,} value(s) are NaN or infinite on one side only")
        if found.shared_nans and not own:
            return Judged(measured, False, f"{found.shared_nans:,} value(s) are NaN on both sides")
        if found.all_infinite and measured.is_output and not own:
            return Judged(measured, False, "every value is infinite on both sides")
        if measured.lost_label is not None:
            return Judged(measured, False, f"the cells that hold {measured.lost_label} are mostly not the same")
        if measured.whole:
            limit, words = _FLIPPED[precision], f"{found.differing:.2%} of its integers differ"
            return Judged(measured, found.differing <= limit, words, found.differing, limit)
        if measured.step and (self.steps is not None or not measured.one_sided):
            steps = found.largest / measured.step
            limit = self.steps if self.steps is not None else _STEPS.of(own)
            words = f"the largest error is {steps:.1f} quantisation steps, where {limit:.1f} would pass"
            return Judged(measured, steps <= limit + 0.01, words, steps, limit)  # steps are inexact floats
        return self._judge_floats(measured, found, precision, own)

    def held_to_rounding(self, judged: Judged, rounding: Callable[[], float], own: bool = False) -> Judged:
        """In float16, an error also has to be near the one that `rounding` explains, which takes a run to find."""
        measured, found = judged.measured, judged.difference
        applies = self.relative is None and self.precision(measured.precision) == "float16" and not measured.whole
        if found is None or not applies:
            return judged
        if found.largest <= max(_FLOAT16_NOISE.of(own) * found.peak, CANCELLATION):
            return judged
        limit = _ROUNDING_MARGINS.of(own) * rounding()
        if found.relative_rms <= limit:
            return judged
        if not judged.passes:
            return judged._replace(words=f"{judged} (too much for rounding)", beyond_rounding=True)
        words = f"the values are {found.relative_rms:.2%} off, where float16 rounding explains at most {limit:.2%}"
        return Judged(measured, False, words, found.relative_rms, limit, beyond_rounding=True)

    def _judge_floats(self, measured: Measured, found: Difference, precision: Precision, own: bool) -> Judged:
        share = _SHARES[precision].of(own) if self.relative is None else self.relative
        least = 0.0
        if self.relative is None:
            least = measured.noise if precision == "float32" else CANCELLATION
        if precision == "float32":
            noise = min(share, _FLOAT32_NOISE.of(own)) * found.peak
            least += min(noise, _NOISE_SPREAD * found.largest_if_large) if measured.is_output else noise
        regions = _regions(found, precision, math.prod(measured.shape))
        where, error, scale = max(regions, key=lambda region: region.error / (max(share * region.scale, least) or 1))
        limit = max(share * scale, least)
        if measured.one_sided and self.relative is None and (ruin := _ruin(measured, regions)):
            return Judged(measured, False, ruin, error, limit, ruined=True)
        top = measured.top_class
        if error <= limit and top and top.margin > max(limit / 2, measured.step or 0) and self.relative is None:
            return Judged(measured, False, f"its top class is {top.ours}, and the reference's {top.theirs}")
        words = f"the largest error{where} is {error:.3g}, where {limit:.3g} would pass"
        if found.largest > (whole_limit := max(share * regions[0].scale, least)):  # then no part needs naming
            words = f"the largest error is {found.largest:.3g}, where {whole_limit:.3g} would pass"
        return Judged(measured, error <= limit, words, error, limit)


def _regions(found: Difference, precision: Precision, cells: int) -> list[_Region]:
    """The whole tensor and its parts, each with the scale that its error is held to."""
    # What all values share, such as an offset on every logit, says nothing of how far they may move.
    scale = min(found.peak, max(found.spread, found.peak / 4)) if cells > 1 else found.peak
    regions = [_Region("", found.largest, scale)]
    if precision == "float32" and (bound := small_bound(found.peak)) < scale:
        regions.append(_Region(f" among the values up to {bound:.3g}", found.largest_if_small, bound))
    for part, scale in found.separate_parts(coarse=precision != "float32"):
        positions = ", ".join([*map(str, part.positions[:4]), *["…" for _ in part.positions[4:]]])
        regions.append(_Region(f" at {positions} on axis {part.axis}", part.largest, scale))
    return regions


def _ruin(measured: Measured, regions: list[_Region]) -> str | None:
    assert measured.step and measured.difference
    if measured.clipped > _MOST_CLIPPED:
        return f"{measured.clipped:.0%} of its values saturate"
    for where, error, scale in [regions[0]._replace(scale=measured.difference.peak), *regions[1:]]:
        levels = int(scale / measured.step) + 1
        if levels < _FEWEST_LEVELS and error > min(measured.step, scale) / 4:
            return f"steps of {scale_words(measured.step)} leave its values{where} only {levels} level(s) from 0 up"
    return None
