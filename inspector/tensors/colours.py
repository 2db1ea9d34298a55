"""Colour scales. None sets red against green, and each value scale changes steadily in lightness."""

from typing import Any

import numpy as np

from engine.analysis.statistics import Statistics
from inspector.tensors.card import Card

_POSITIVE = {
    "light": ["#f1f4f7", "#b5dbe8", "#62aed6", "#2b72b8", "#17357a"],
    "dark": ["#252d3b", "#234a75", "#2b7ab5", "#63b9dc", "#d3f1f7"],
}
_NEGATIVE = {
    "light": ["#7f3208", "#c8621a", "#efa155", "#f8d7ae"],
    "dark": ["#fde3bd", "#f0a04e", "#b5621f", "#63391d"],
}
_IDENTITIES = ["#43318f", "#3268c2", "#3fb0d3", "#c9e6f2", "#f9e56e", "#f5a045", "#b8482a"]
_OUTLIER_SHARE = 0.002


def colour_scale(card: Card, statistics: Statistics, view: str) -> dict[str, Any]:
    """The values at the scale's ends and its colours per theme. Blue is positive and orange negative."""
    low, high = statistics.minimum or 0, statistics.maximum or 0
    if card.scale is not None:
        low, high = np.nan_to_num(card.scale).tolist()
    elif view in ("mosaic", "slice") and statistics.size > 4096 and statistics.counts:
        low, high = _without_outliers(statistics)
    if view == "picture":
        stops = {theme: ["#000000", "#ffffff"] for theme in _POSITIVE}
    elif low < 0:
        high = max(-low, high)
        low = -high
        stops = {theme: _NEGATIVE[theme] + _POSITIVE[theme] for theme in _POSITIVE}
    else:
        low = 0 if low == high else low
        high = high or 1
        stops = _POSITIVE
    return {"low": float(low), "high": float(high), "stops": stops}


def _without_outliers(statistics: Statistics) -> tuple[float, float]:
    """A range that leaves out the rarest extremes, which would otherwise wash out everything else."""
    shares = np.cumsum(statistics.counts) / sum(statistics.counts)
    first, last = np.searchsorted(shares, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE])
    low, high = statistics.edges[first], min(statistics.edges[last + 1], statistics.maximum or 0)
    return (min(low, -high) if statistics.edges[0] < 0 else low), high


def identity_scale(count: int) -> dict[str, Any]:
    """A many-hued scale over cell identities, the same in both themes."""
    return {"low": 0, "high": max(count - 1, 1), "stops": dict.fromkeys(_POSITIVE, _IDENTITIES)}
