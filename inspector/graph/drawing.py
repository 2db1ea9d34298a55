"""What the graph shows, as plain data, and its geometry: each frame is laid out alone, and is a box in the next."""

import hashlib
import json
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from inspector.graph.layout import Hop, Layout, Point, Room, layout

Id = int | str
Layouts = Callable[[tuple[Room, ...], tuple[Hop, ...]], Layout]

IO_FAMILIES = ("input", "output")
LABEL_ROOM = 80
_LABEL_BAND = 16
_PORT_SPACING = 90
_TITLE_BAR = 24
_FRAME_MARGIN = 8


class Box(NamedTuple):
    """A node, an input or output of the graph if `family` says so, or a module: a folded one or an open frame."""

    id: Id
    title: str
    name: str = ""
    family: str = "unknown"
    detail: str = ""
    parent: Id | None = None  # the frame that it is in, which comes before it
    form: str = "plain"  # or "folded", or "frame"
    repeats: int = 1
    short: str = ""  # its name without what the frames around it say
    computed: bool = False  # it has a line for the parameters that shape arithmetic gives it


class Link(NamedTuple):
    source: Id
    target: Id
    tensor: int  # -1 for a call, whose target is a module


class Part(NamedTuple):
    """One line of JSON for the browser, known by its content."""

    content: bytes
    digest: str

    @classmethod
    def of(cls, value: object) -> "Part":
        content = json.dumps(value, separators=(",", ":"), default=int).encode()
        return cls(content, hashlib.sha256(content).hexdigest()[:16])


class Drawing(NamedTuple):
    """A graph that is laid out and encoded."""

    geometry: Part


class _Level:
    """The inside of one frame."""

    def __init__(self) -> None:
        self.items: dict[object, int] = {}  # boxes by id, and pins by their side and wire
        self.hops: dict[tuple[object, object, int], int] = {}  # by source, target and wire
        self.layout = Layout([], [], 0, 0, 0)
        self.origin = (0, 0)

    def hop(self, source: object, target: object, wire: int) -> tuple["_Level", int]:
        for item in (source, target):
            self.items.setdefault(item, len(self.items))
        return self, self.hops.setdefault((source, target, wire), len(self.hops))

    def x_of(self, item: object) -> int | None:
        return self.layout.places[self.items[item]][0] if item in self.items else None


def draw(boxes: Sequence[Box], links: Sequence[Link], layouts: Layouts = layout) -> Drawing:
    """`layouts` may remember its answers: opening a module changes only the levels around it."""
    levels: dict[object, _Level] = {None: _Level()} | {box.id: _Level() for box in boxes if box.form == "frame"}
    around: dict[Id | None, tuple[Id | None, ...]] = {None: (None,)}  # the frames round a box, then itself
    for box in boxes:
        around[box.id] = (*around[box.parent], box.id)
        levels[box.parent].items[box.id] = len(levels[box.parent].items)
    wires: dict[tuple[Id, int], int] = {}
    for link in links:
        wires.setdefault((link.source, link.tensor), len(wires))
    paths = [_hops(levels, around[source], around[target], wires[source, tensor]) for source, target, tensor in links]

    ports, spans = _spread_ports(wires)
    rooms: dict[object, Room] = {box.id: _room(box, spans.get(box.id, 0)) for box in boxes}
    for frame, level in reversed(levels.items()):
        hops = tuple(
            Hop(
                level.items[source],
                level.items[target],
                wire,
                _port(levels, source, wire, ports),
                levels[target].x_of(("entry", wire)) if target in levels else None,
            )
            for source, target, wire in level.hops
        )
        taken = (Room(0, 0, 0, 0, item[0]) if isinstance(item, tuple) else rooms[item] for item in level.items)
        level.layout = layouts(tuple(taken), hops)
        if frame is not None:
            rooms[frame] = _frame_room(level.layout, rooms[frame])

    rectangles = []
    for box in boxes:
        level, room = levels[box.parent], rooms[box.id]
        x, y = map(int.__add__, level.origin, level.layout.places[level.items[box.id]])
        if box.form == "frame":
            levels[box.id].origin = x, y + _TITLE_BAR
        rectangles.append((x + (room.right - room.left) // 2, y, room.left + room.right, room.height, x))
    index = {box.id: position for position, box in enumerate(boxes)}
    whole = levels[None].layout
    geometry = {
        **{field: [getattr(box, field) for box in boxes] for field in Box._fields},
        "parent": [-1 if box.parent is None else index[box.parent] for box in boxes],
        **{field: [sizes[i] for sizes in rectangles] for i, field in enumerate(("x", "y", "width", "height", "axis"))},
        "source": [index[link.source] for link in links],
        "target": [index[link.target] for link in links],
        "tensor": [link.tensor for link in links],
        "route": [_route(path) for path in paths],
        "bounds": {"left": -whole.left - _FRAME_MARGIN, "right": whole.right + _FRAME_MARGIN, "bottom": whole.height},
        "labelRoom": LABEL_ROOM,
        "titleBar": _TITLE_BAR,
    }
    return Drawing(Part.of(geometry))


def _hops(
    levels: dict[object, _Level], up: Sequence[Id | None], down: Sequence[Id | None], wire: int
) -> list[tuple[_Level, int]]:
    """Out of the source's frames, across the level that holds both ends, and into the target's frames."""
    depth = 1
    while depth < min(len(up), len(down)) - 1 and up[depth] == down[depth]:
        depth += 1
    return [
        *(levels[up[at - 1]].hop(up[at], ("exit", wire), wire) for at in range(len(up) - 1, depth, -1)),
        levels[up[depth - 1]].hop(up[depth], down[depth], wire),
        *(levels[down[at - 1]].hop(("entry", wire), down[at], wire) for at in range(depth + 1, len(down))),
    ]


def _spread_ports(wires: dict[tuple[Id, int], int]) -> tuple[dict[int, int], dict[Id, int]]:
    """Each wire's offset from the centre of its box, and each box's span of ports. A call has no label and no port."""
    labelled: dict[Id, list[int]] = {}
    for (source, tensor), wire in sorted(wires.items(), key=lambda entry: entry[0][1]):
        if tensor >= 0:
            labelled.setdefault(source, []).append(wire)
    spans = {source: (len(own) - 1) * _PORT_SPACING for source, own in labelled.items()}
    ports = {
        wire: rank * _PORT_SPACING - spans[source] // 2
        for source, own in labelled.items()
        for rank, wire in enumerate(own)
    }
    return ports, spans


def _port(levels: dict[object, _Level], source: object, wire: int, ports: dict[int, int]) -> int:
    if source in levels:
        return levels[source].x_of(("exit", wire)) or 0
    return 0 if isinstance(source, tuple) else ports.get(wire, 0)


def _room(box: Box, span: int) -> Room:
    """For a frame, the least that its title needs."""
    if box.family in IO_FAMILIES or box.form == "plain":
        width = min(max(24 + 7 * len(box.title), 176 if box.computed else 136), 220)
        height = 26 if box.family in IO_FAMILIES else 38 + 13 * bool(box.detail) + 16 * box.computed
    else:
        width, height = min(max(124 + 7 * len(box.title) + 36 * (box.repeats > 1), 216), 320), 44
    half = max(width, 136 + span) // 2
    return Room(half, half, height, _LABEL_BAND)


def _frame_room(inside: Layout, title: Room) -> Room:
    spare = max(title.left + title.right - inside.left - inside.right, 0) // 2
    return Room(inside.left + spare, inside.right + spare, _TITLE_BAR + inside.height, _FRAME_MARGIN // 2)


def _route(path: list[tuple[_Level, int]]) -> list[int]:
    """The points of an edge as x, y, x, y, ..., without those in the middle of a straight run."""
    points: list[Point] = [
        (x + level.origin[0], y + level.origin[1]) for level, hop in path for x, y in level.layout.routes[hop]
    ]
    flat: list[int] = []
    for _, straight in groupby(points, lambda point: point[0]):
        first, *rest = straight
        flat += first
        if rest and rest[-1] != first:
            flat += rest[-1]
    return flat
