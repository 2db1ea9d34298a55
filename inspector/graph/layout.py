"""A layered layout, top to bottom, from topology alone.

Each layer is a row of boxes, then a band in which every edge is vertical and labels are written, then a band in
which edges bend. A tensor that skips layers runs in one vertical lane, shared by all of its consumers. So no edge
meets a box or a label. Groups are stacked, which makes a link between groups one more lane.
"""

from dataclasses import dataclass, fields

import numpy as np

from inspector.graph.columns import Column, pack
from inspector.graph.layers import Ints, assign_layers, find_chains, neighbours

BOX_MARGIN = 14
PORT_SPACING = 90
LABEL_ROOM = 80
LABEL_BAND = 16
FRAME_MARGIN = 12
GROUP_GAP = 36


@dataclass(frozen=True)
class Layout:
    # Per box: the x of its centre, its width (a box grows with its outputs) and its layer.
    x: Ints
    width: Ints
    layer: Ints
    # Per layer: the y of its boxes' tops, and the y below its labels, where edges start to bend.
    top: Ints
    bend: Ints
    # Per link: the x at which it leaves its source, and the x of its lane (the same if it needs none).
    port: Ints
    lane: Ints
    # Per group: left, top, right, bottom.
    frames: Ints


def layout(widths: Ints, heights: Ints, groups: Ints, links: Ints, headers: Ints) -> Layout:
    """Place boxes 0, 1, 2, ..., given links as rows of (source, target, tensor).

    Groups are numbered from 0 without gaps. A link with a negative tensor has no label, and so no port of its own.
    Each box in `headers` gets a layer to itself at the top of its group.
    """
    count = len(widths)
    if not count:
        return Layout(*(np.zeros(0, np.int64) for _ in fields(Layout)))
    sources, targets, tensors = links.T
    inner = (groups[sources] == groups[targets]) & (tensors >= 0)
    successors = neighbours(count, sources[inner], targets[inner])
    depths, remaining = assign_layers(successors, np.bincount(targets[inner], minlength=count).tolist())
    chains = find_chains(successors, depths, remaining)
    layer, group_starts = _stack_groups(np.array(depths), groups, headers)
    layers = int(group_starts[-1])

    # A wire is one tensor leaving one box, with all the links that carry it.
    _, first_link, wire = np.unique((sources << 32) + tensors, return_index=True, return_inverse=True)
    offsets, spread = _spread_ports(sources[first_link], tensors[first_link] >= 0, count)
    width = widths + spread

    # The spines are each group's first chain, which is its longest path, and its header.
    heads = np.array([chain[0] for chain in chains])
    _, spines = np.unique(groups[heads] * 2 + np.isin(heads, headers), return_index=True)
    columns, box_column, wire_column = _make_columns(
        chains, spines, layer, width, sources[first_link], wire, layer[targets]
    )
    in_lane = layer[targets] != layer[sources] + 1
    via = np.where(in_lane, wire_column[wire], box_column[sources])
    pairs = np.concatenate([[box_column[sources], via], [via, box_column[targets]]], axis=1)
    pairs = pairs[:, pairs[0] != pairs[1]]
    linked = neighbours(len(columns), pairs.ravel(), pairs[::-1].ravel())
    column_x, outline = pack(columns, linked, spines.tolist(), layers)

    x = column_x[box_column]
    port = x[sources] + offsets[wire]
    lane = np.where(in_lane, column_x[via], port)

    row, sideways = np.zeros((2, layers), np.int64)
    np.maximum.at(row, layer, heights)
    np.maximum.at(sideways, layer[sources], abs(lane - port))
    np.maximum.at(sideways, layer[targets] - 1, abs(x[targets] - lane))
    pitch = row + LABEL_BAND + np.minimum(12 + 1.5 * np.sqrt(sideways), 90).astype(np.int64)
    firsts, lasts = group_starts[:-1], group_starts[1:] - 1
    pitch[lasts] += GROUP_GAP
    top = pitch.cumsum() - pitch
    bend = top + row + LABEL_BAND
    left, right = np.maximum.reduceat(outline, firsts, axis=1) + FRAME_MARGIN
    frames = np.stack([-left, top[firsts], right, bend[lasts] + FRAME_MARGIN], axis=1)
    return Layout(x, width, layer, top, bend, port, lane, frames)


def _stack_groups(depth: Ints, groups: Ints, headers: Ints) -> tuple[Ints, Ints]:
    """Each box's layer once groups are stacked, and the layer at which each group starts, plus the end."""
    depth = depth + np.isin(groups, groups[headers])
    depth[headers] = 0
    sizes = np.zeros(groups.max() + 1, np.int64)
    np.maximum.at(sizes, groups, depth + 1)
    starts = np.concatenate([[0], sizes.cumsum()])
    return depth + starts[groups], starts


def _spread_ports(owners: Ints, labelled: np.ndarray, count: int) -> tuple[Ints, Ints]:
    """Each wire's offset from the centre of its box, and each box's span of ports. `owners` is sorted."""
    ports = np.bincount(owners[labelled], minlength=count)
    spread = np.maximum(ports - 1, 0) * PORT_SPACING
    rank = labelled.cumsum() - 1 - (ports.cumsum() - ports)[owners]
    return np.where(labelled, rank, 0) * PORT_SPACING - spread[owners] // 2, spread


def _make_columns(
    chains: list[list[int]], spines: Ints, layer: Ints, width: Ints, owners: Ints, wire: Ints, target_layer: Ints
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

    # The only wire of a chain's last box runs straight on in that column. Below a spine stands the next spine.
    wire_column = box_column[owners]
    straight = (lasts[wire_column] == owners) & (np.bincount(owners)[owners] == 1) & (lane_start == below)
    straight &= ~np.isin(wire_column, spines)
    stops[wire_column[straight]] = lane_stop[straight]
    apart = ~straight & (lane_start < lane_stop)
    wire_column[apart] = len(chains) + np.arange(apart.sum())

    reaches = (width[members] // 2 + BOX_MARGIN).tolist()
    columns = [
        Column(start, stop, reaches[end - length : end])
        for start, stop, end, length in zip(starts.tolist(), stops.tolist(), ends.tolist(), lengths)
    ]
    columns += [Column(start, stop, []) for start, stop in zip(lane_start[apart].tolist(), lane_stop[apart].tolist())]
    return columns, box_column, wire_column
