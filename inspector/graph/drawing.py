"""What the graph shows, as plain data, and its geometry encoded once for the browser."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from inspector.graph.layout import LABEL_ROOM, layout

IO_FAMILIES = ("input", "output")
HEADER = "header"


class Box(NamedTuple):
    """A node, or an input or output of the graph if `family` says so. Any unique integer serves as an id."""

    id: int
    title: str
    name: str = ""
    family: str = "unknown"
    group: int = 0
    detail: str = ""


class Link(NamedTuple):
    source: int
    target: int
    tensor: int


class Call(NamedTuple):
    source: int
    group: int


class Part(NamedTuple):
    """One line of JSON for the browser, known by its content."""

    content: bytes
    digest: str

    @classmethod
    def of(cls, value: object) -> "Part":
        content = json.dumps(value, separators=(",", ":"), default=int).encode()
        return cls(content, hashlib.sha256(content).hexdigest()[:16])


class Drawing(NamedTuple):
    """A graph that is laid out and encoded. Keep it for as long as the model is open."""

    geometry: Part


def _height(box: Box) -> int:
    if box.family == HEADER:
        return 24
    if box.family in IO_FAMILIES:
        return 26
    return 51 if box.detail else 38


def draw(
    boxes: Sequence[Box],
    links: Sequence[Link],
    calls: Sequence[Call] = (),
    group_titles: Mapping[int, str] | None = None,
) -> Drawing:
    """Lay a graph out. With more than one group, each gets a frame, titled from `group_titles`."""
    numbers = sorted({box.group for box in boxes} | {call.group for call in calls})
    framed = numbers if len(numbers) > 1 or calls else []
    titles = group_titles or {}
    shown = [*boxes, *(Box(0, titles.get(group) or f"subgraph {group}", "", HEADER, group) for group in framed)]
    index = {box.id: position for position, box in enumerate(boxes)}
    header = {group: position for position, group in enumerate(framed, len(boxes))}
    flat = [value for source, target, tensor in links for value in (index[source], index[target], tensor)]
    flat += [value for source, group in calls for value in (index[source], header[group], -1)]
    rows = np.array(flat, np.int64).reshape(-1, 3)

    lengths = np.array([len(box.title) for box in shown], np.int64)
    heights = [_height(box) for box in shown]
    placed = layout(
        widths=np.clip(24 + 7 * lengths, 136, 220),
        heights=np.array(heights, np.int64),
        groups=np.searchsorted(numbers, [box.group for box in shown]),
        links=rows,
        headers=np.arange(len(boxes), len(shown)),
    )
    geometry = {
        "id": list(index),
        "title": [box.title for box in shown],
        "name": [box.name for box in shown],
        "family": [box.family for box in shown],
        "detail": [box.detail for box in shown],
        "height": heights,
        "framed": bool(framed),
        "labelRoom": LABEL_ROOM,
        **dict(zip(("source", "target", "tensor"), rows.T.tolist())),
        **{field: values.tolist() for field, values in vars(placed).items()},
    }
    return Drawing(Part.of(geometry))
