"""The model's graph: laid out in Python as far as it is unfolded, and drawn on a canvas in the browser."""

from inspector.graph.component import Heat, Mark, Overlay, Trail, show_graph
from inspector.graph.drawing import Box, Drawing, Id, Link, draw

__all__ = ["Box", "Drawing", "Heat", "Id", "Link", "Mark", "Overlay", "Trail", "draw", "show_graph"]
