"""The error along the graph, and the effect of each quantised layer."""

from collections.abc import Callable
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from engine.compare.compare import Comparison
from engine.compare.sensitivity import Sensitivity
from engine.compare.tolerance import Judged
from inspector.text import plotly_text

_FLOOR = 1e-9  # where an exact match is drawn, since the axis is logarithmic
_RED, _AMBER, _BLUE = "#e8483f", "#e09a00", "#3577e6"
_SHOWN_LAYERS = 12


def show_chart(figure: go.Figure, key: str, on_point: Callable[[dict[str, Any]], None]) -> None:
    def chosen() -> None:
        for point in st.session_state[key].selection.points[:1]:
            on_point(point)

    with st.container(key="figure"):
        config = {"displayModeBar": False}
        st.plotly_chart(figure, key=key, on_select=chosen, selection_mode="points", height="stretch", config=config)


def _share(judged: Judged | None) -> float | None:
    """A shape that differs or a NaN counts as wholly wrong."""
    if judged is None or (judged.measured.whole and judged.passes):  # sizes and indices would only break the line
        return None
    found = judged.difference
    return 1.0 if found is None or found.nonfinite else max(found.largest / (found.peak or 1), _FLOOR)


def error_chart(comparison: Comparison) -> go.Figure:
    rows = comparison.rows
    names = [plotly_text(row.name) for row in rows]
    shared = {"x": list(range(len(rows))), "text": names, "hovertemplate": "%{text}: %{y:.2e}"}
    marks = {
        "symbol": ["x" if row.status == "diverges" else "diamond" for row in rows],
        "color": [_RED if row.status == "diverges" else _AMBER for row in rows],
        "size": [13 if row.status == "diverges" else 7 for row in rows],
    }
    figure = go.Figure(
        [
            go.Scatter(
                y=[_share(row.total) for row in rows],
                name="in all",
                mode="lines+markers",
                connectgaps=True,
                line={"color": _BLUE},
                **shared,
            ),
            go.Scatter(
                y=[_share(row.own) for row in rows], name="the node's own", mode="markers", marker=marks, **shared
            ),
        ]
    )
    ticks = (
        {"tickvals": shared["x"], "ticktext": [plotly_text(row.name[-16:]) for row in rows]}
        if len(rows) <= 40
        else {"title": "nodes, in running order"}
    )
    return figure.update_layout(
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
        xaxis=ticks,
        yaxis={"type": "log", "title": "largest error / largest value", "exponentformat": "power"},
    )


def ranking_chart(ranking: Sensitivity) -> go.Figure:
    layers = ranking.layers[:_SHOWN_LAYERS]
    places = list(range(len(layers)))
    bars = go.Bar(
        x=[layer.effect for layer in layers],
        y=places,
        orientation="h",
        marker={"color": [_AMBER if layer in ranking.keep else _BLUE for layer in layers]},
        hovertext=[plotly_text(layer.name) for layer in layers],
        hovertemplate="%{hovertext}: %{x:.2p}<extra></extra>",
    )
    names = [plotly_text(layer.name if len(layer.name) <= 32 else f"…{layer.name[-31:]}") for layer in layers]
    return go.Figure(bars).update_layout(
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        xaxis={"tickformat": ".2~p", "title": "error of the outputs with this layer alone quantised"},
        yaxis={"tickvals": places, "ticktext": names, "autorange": "reversed"},
    )
