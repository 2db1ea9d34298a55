"""Which heights and widths pass, and which node refuses the others."""

import numpy as np
import plotly.graph_objects as go

from engine.ir.graph import Graph
from engine.sizing.formulas import Sizes
from inspector.text import plotly_text

_SIDE = 96  # sizes on each axis, so that every one has a cell that can be seen
_PASSING = "#10a0a0"
_REFUSING = ("rgba(232,72,63,0.30)", "rgba(224,154,0,0.34)", "rgba(150,100,220,0.34)", "rgba(128,128,128,0.30)")


def size_map(found: Sizes, sized: Graph) -> go.Figure | None:
    """Round the sizes of `sized`, which the other axes keep. None unless the model takes one height and width."""
    now = {name: (sized.tensors[axis.tensor].shape or ())[axis.axis] for name, axis in found.axes.items()}
    shown = {letter: [name for name, axis in found.axes.items() if axis.letter == letter] for letter in "HW"}
    if not all(shown.values()):
        return None
    centre = [now[shown[letter][0]] for letter in "HW"]
    heights, widths = (np.arange(_SIDE) + max(size - _SIDE // 2, 1) for size in centre)
    # Pictures that have one size now, such as a stereo pair, move together.
    moved = {name: heights[:, None] for name in shown["H"] if now[name] == centre[0]}
    moved |= {name: widths for name in shown["W"] if now[name] == centre[1]}
    failing = found.first_failure(now | moved)

    nodes = [int(index) for index in np.unique(failing) if index >= 0]
    layers = [("passes", _PASSING, failing < 0)]
    for colour, index in zip(_REFUSING[:-1], nodes):
        layers.append((f"fails at {plotly_text(sized.nodes[index].name[-40:])}", colour, failing == index))
    if others := nodes[len(_REFUSING) - 1 :]:
        layers.append(("fails at another node", _REFUSING[-1], np.isin(failing, others)))
    figure = go.Figure()
    for name, colour, cells in layers:
        figure.add_heatmap(
            x=widths,
            y=heights,
            z=np.where(cells, np.float32(1), np.float32("nan")),
            name=name,
            colorscale=[colour, colour],
            showscale=False,
            showlegend=True,
            hoverongaps=False,
            hovertemplate=f"%{{y}} × %{{x}} {name}<extra></extra>",
        )
    ring = {"symbol": "circle-open", "size": 13, "color": "#3577e6", "line": {"width": 3}}
    here = f"now: {centre[0]} × {centre[1]}"
    figure.add_scatter(x=centre[1:], y=centre[:1], mode="markers", marker=ring, name=here, hoverinfo="name")
    axis = {"showgrid": False, "zeroline": False, "dtick": 16, "tick0": 0, "ticks": "outside"}
    return figure.update_layout(
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        legend={"orientation": "h", "y": 1, "yanchor": "bottom", "itemclick": False, "itemdoubleclick": False},
        xaxis={"title": "width", "range": [widths[0] - 0.5, widths[-1] + 0.5], **axis},
        yaxis={"title": "height", "range": [heights[0] - 0.5, heights[-1] + 0.5], **axis},
    )
