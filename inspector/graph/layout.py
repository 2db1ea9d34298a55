"""A layered layout of one level, top to bottom, from topology alone.

Each layer is a row of boxes, then a band in which every edge is vertical and labels are written, then a band in
which edges bend. A tensor that skips layers runs in one vertical lane, shared by all of its consumers. So no edge
meets a box or a label.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from inspector.graph.columns import Column, pack
from inspector.graph.layers import Ints, assign_layers, find_chains, neighbours

BOX_MARGIN = 14
ARROW = 6
Point = tuple[int, int]


class Room(NamedTuple):
    """What a box takes up. A pin is the point at which an edge enters or leaves the level."""

    left: int  # of its axis
    right: int
    height: int
    band: int = 0  # below it, for its labels
    pin: Literal["", "entry", "exit"] = ""


class Hop(NamedTuple):
    """An edge, as far as it runs on this level. Hops of one `wire` from one box share a lane."""

    source: int
    target: int
    wire: int
    port: int  # where it leaves its source, from that box's axis
    arrival: int | None  # the same for its target; None for anywhere on the top


class Layout(NamedTuple):
    places: list[Point]  # per box: its axis and its top
    routes: list[list[Point]]  # per hop; it is vertical at every point
    left: int  # how far it reaches from x = 0
    right: int
    height: int


def layout(rooms: Sequence[Room], hops: Sequence[Hop]) -> Layout:
    count = len(rooms)
    if not count:
        return Layout([], [], 0, 0, 0)
    *sides, heights, bands = np.array([room[:4] for room in rooms], np.int64).T
    sources, targets, wires, ports = np.array([hop[:4] for hop in hops], np.int64).reshape(-1, 4).T
    entries, exits = (np.array([room.pin == pin for room in rooms]) for pin in ("entry", "exit"))
    successors = neighbours(count, sources, targets)
    depths, remaining = assign_layers(successors, np.bincount(targets, minlength=count).tolist())
    layer = _with_pins_at_the_ends(np.array(depths), entries, exits)
    chains = find_chains(successors, layer.tolist(), np.where(exits, -count, remaining).tolist())
    layers = int(layer.max()) + 1

    _, first_hop, wire = np.unique((sources << 32) + wires, return_index=True, return_inverse=True)
    reaches = np.array(sides) + BOX_MARGIN
    columns, box_column, wire_column = _make_columns(chains, layer, reaches, sources[first_hop], wire, layer[targets])
    in_lane = layer[targets] != layer[sources] + 1
    via = np.where(in_lane, wire_column[wire], box_column[sources])
    pairs = np.concatenate([[box_column[sources], via], [via, box_column[targets]]], axis=1)
    pairs = pairs[:, pairs[0] != pairs[1]]
    column_x, outline = pack(columns, neighbours(len(columns), pairs.ravel(), pairs[::-1].ravel()), layers)

    x = column_x[box_column]
    port = x[sources] + ports
    lane = np.where(in_lane, column_x[via], port)
    x[targets[exits[targets]]] = lane[exits[targets]]  # an edge leaves the level straight down
    # Edges arrive in the order in which they stand, so they do not cross at the box.
    away = lane - x[targets]
    spread = (0.72 * np.minimum(*sides)[targets] * away / (abs(away) + 110)).astype(np.int64)
    arrival = x[targets] + np.array([free if hop.arrival is None else hop.arrival for hop, free in zip(hops, spread)])

    row, sideways = np.zeros((2, layers), np.int64)
    np.maximum.at(row, layer, heights + bands)
    np.maximum.at(sideways, layer[sources], abs(lane - port))
    np.maximum.at(sideways, layer[targets] - 1, abs(arrival - lane).astype(np.int64))
    pitch = row + np.minimum(12 + 1.5 * np.sqrt(sideways), 90).astype(np.int64)
    top = pitch.cumsum() - pitch
    bottoms, tops, bends = (top[layer] + heights).tolist(), top.tolist(), (top + row).tolist()

    routes = []
    rows = np.array([sources, layer[sources], layer[targets], port, lane, arrival], np.int64).T.tolist()
    for source, start, end, leaves, runs, arrives in rows:
        route = [(leaves, bottoms[source]), (leaves, bends[start])]
        if end <= start:  # part of a cycle, which turns round twice
            route += [(runs, bends[start]), (runs, tops[end] - ARROW)]
        elif end > start + 1:
            route += [(runs, tops[start + 1]), (runs, bends[end - 1])]
        routes.append([*route, (arrives, tops[end] - ARROW), (arrives, tops[end])])
    left, right = outline.max(axis=1).tolist()
    return Layout(list(zip(x.tolist(), top[layer].tolist())), routes, left, right, bends[-1])


def _with_pins_at_the_ends(depth: Ints, entries: np.ndarray, exits: np.ndarray) -> Ints:
    """Each box's layer, with the first for entries alone, the last for exits alone, and none empty."""
    ranked = np.where(entries, -1, np.where(exits, len(depth), depth))
    return np.unique(ranked, return_inverse=True)[1]


def _make_columns(
    chains: list[list[int]], layer: Ints, reaches: Ints, owners: Ints, wire: Ints, target_layer: Ints
) -> tuple[list[Column], Ints, Ints]:
    """One column per chain and per lane, the column of each box, and the column of each wire's lane."""
    below = layer[owners] + 1
    lane_start, lane_stop = below.copy(), below.copy()
    np.minimum.at(lane_start, wire, target_layer)
    np.maximum.at(lane_stop, wire, target_layer)

    lengths = [len(chain) for chain in chains]
    members, ends = np.concatenate(chains), np.cumsum(lengths)
    box_column = np.empty(len(layer), np.int64)
    box_column[members] = np.repeat(np.arange(len(chains)), lengths)
    lasts = members[ends - 1]
    stops = layer[lasts] + 1
    starts = stops - lengths

    # The only wire of a chain's last box runs straight on in that column.
    wire_column = box_column[owners]
    straight = (lasts[wire_column] == owners) & (np.bincount(owners)[owners] == 1) & (lane_start == below)
    stops[wire_column[straight]] = lane_stop[straight]
    apart = ~straight & (lane_start < lane_stop)
    wire_column[apart] = len(chains) + np.arange(apart.sum())

    lefts, rights = reaches[:, members].tolist()
    columns = [
        Column(start, stop, (lefts[end - length : end], rights[end - length : end]))
        for start, stop, end, length in zip(starts.tolist(), stops.tolist(), ends.tolist(), lengths)
    ]
    lanes = zip(lane_start[apart].tolist(), lane_stop[apart].tolist())
    return columns + [Column(start, stop, ([], [])) for start, stop in lanes], box_column, wire_column
