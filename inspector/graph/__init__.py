"""The model's graph: laid out in Python once per model, drawn on a canvas in the browser."""

from inspector.graph.component import Heat, Mark, Trail, show_graph
from inspector.graph.drawing import Box, Call, Drawing, Link, draw

__all__ = ["Box", "Call", "Drawing", "Heat", "Link", "Mark", "Trail", "draw", "show_graph"]
