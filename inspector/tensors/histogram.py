"""Numbers and histograms in words, and the histogram as a Plotly figure."""

import itertools
import math
from typing import TYPE_CHECKING

from engine.analysis.statistics import Statistics

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def number_text(value: float, digits: int = 3) -> str:
    """A short form of a number. Integers are written in full."""
    if isinstance(value, int):
        return str(value)
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "-∞"}.get(value, "NaN")
    if 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:.0f}"
    mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def bin_labels(statistics: Statistics) -> list[str]:
    """The values that each bin holds."""
    labels = []
    for low, high in itertools.pairwise(statistics.edges):
        last = high - 1 if isinstance(high, int) else high
        labels.append(number_text(low, 4) + (f" to {number_text(last, 4)}" if last > low else ""))
    return labels


def wants_log_counts(statistics: Statistics) -> bool:
    """Whether one bin, such as the zeros after a ReLU, would flatten all others."""
    filled = sorted(count for count in statistics.counts if count)
    return len(filled) > 1 and filled[-1] > 8 * filled[-2]


def histogram_figure(statistics: Statistics) -> "Figure":
    """The finite values' histogram, for `st.plotly_chart`."""
    import plotly.graph_objects as go  # Slow to import, and most visits never open a chart.

    bins = list(itertools.pairwise(statistics.edges))
    bars = go.Bar(
        x=[(low + high - 1) / 2 if isinstance(low, int) else low / 2 + high / 2 for low, high in bins],
        y=statistics.counts,
        customdata=bin_labels(statistics),
        hovertemplate="%{customdata}<br>%{y:,} values<extra></extra>",
        marker_color="#3b8bc8",
    )
    logarithmic = wants_log_counts(statistics)
    layout = {
        "height": 260,
        "bargap": 0.06,
        "margin": {"l": 0, "r": 0, "t": 8, "b": 0},
        "xaxis": {"title": "value"},
        "yaxis": {"title": "count (log scale)", "type": "log"} if logarithmic else {"title": "count"},
    }
    return go.Figure(bars, layout)
