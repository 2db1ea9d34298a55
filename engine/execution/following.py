"""Follows one cell through a run: back to all that can reach it, or forwards to all that it can touch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from engine.base.errors import ModelError, UsageError
from engine.base.progress import tracked
from engine.execution.masks import compact, inside, one_cell
from engine.execution.relations import is_controlled, relation_of
from engine.execution.timeline import Step, Timeline
from engine.execution.walk import Walk
from engine.ir.graph import Key, Shape
from engine.model.model import Model
from engine.ops import traits

_ALL = np.ones((), bool)  # the broadcast form of a whole tensor, whatever its shape


@dataclass
class Region:
    """The cells that are tied to one cell, on every tensor that has any. In a loop, those of all its turns."""

    model: Model = field(repr=False)
    tensor: int
    cell: Shape
    backwards: bool
    nodes: set[int] = field(default_factory=set, repr=False)  # those on the way
    widened_at: set[int] = field(default_factory=set)  # nodes at which a whole tensor was taken for want of better
    _masks: dict[int, np.ndarray] = field(default_factory=dict, repr=False)
    _shapes: dict[int, Shape] = field(default_factory=dict, repr=False)

    @property
    def exact(self) -> bool:
        """False if the region is only an upper bound."""
        return not self.widened_at

    @property
    def tensors(self) -> list[int]:
        """Those that have cells in the region and a known shape, in the order in which they were reached."""
        return [index for index in self._masks if index in self._shapes]

    def mask(self, tensor: Key) -> np.ndarray | None:
        """A read-only boolean array of the tensor's shape, or None if the tensor is not among `tensors`."""
        index = self.model.tensor(tensor).index
        known = index in self._masks and index in self._shapes
        return np.broadcast_to(self._masks[index], self._shapes[index]) if known else None

    def count(self, tensor: Key) -> int:
        if (mask := self.mask(tensor)) is None:
            return 0
        stored = self._masks[self.model.tensor(tensor).index]
        return int(np.count_nonzero(stored)) * mask.size // stored.size

    def bounds(self, tensor: Key) -> list[tuple[int, int]] | None:
        """Per axis, the first and the last position in the region."""
        if (mask := self.mask(tensor)) is None:
            return None
        stored = np.array(self._masks[self.model.tensor(tensor).index], ndmin=mask.ndim)
        ends = []
        for axis, size in enumerate(mask.shape):
            line = stored.any(tuple(other for other in range(mask.ndim) if other != axis))
            marked = np.flatnonzero(np.broadcast_to(line, size))
            ends.append((int(marked[0]), int(marked[-1])))
        return ends

    def _add(self, index: int, mask: np.ndarray, shape: Shape | None) -> None:
        if shape is not None and self._shapes.setdefault(index, shape) != shape:
            return  # a loop has changed the tensor's shape, and the turn nearest the cell is kept
        self._masks[index] = compact(self._masks[index] | mask) if index in self._masks else mask


def follow(timeline: Timeline, tensor: Key, cell: Sequence[int], backwards: bool, cursor: int = 0) -> Region:
    """From the tensor's value once `cursor` steps are done, or else from its next."""
    start = timeline.model.tensor(tensor)
    steps = Walk(timeline).steps
    writers = [step for step in steps if start.index in step.visit.writes]
    writer = next((step for step in reversed(writers) if step.number < cursor), writers[0] if writers else None)
    spec = timeline.report.specs[start.index]
    if writer is None and timeline.key_at(start.index, 0) is None:
        raise UsageError(f"This run gives {start.name} no value.")
    if spec and spec.dims is not None and spec.trust == "inferred":
        shape = spec.dims
    else:
        shape = timeline.value(timeline.key_at(start.index, writer.number + 1 if writer else 0)).shape
    region = Region(timeline.model, start.index, inside(cell, shape), backwards)
    follower = _Follower(timeline, region)
    follower.mark(start.index, one_cell(cell, shape), shape)
    done = writer.number + 1 if writer else 0
    way = steps[:done][::-1] if backwards else steps[done:]
    for step in tracked(way, "Following the cell", len(way)):
        (follower.back if backwards else follower.forward)(step)
    return region


class _Follower:
    def __init__(self, timeline: Timeline, region: Region) -> None:
        self._timeline = timeline
        self._region = region
        self._live: dict[int, np.ndarray] = {}  # by tensor, the mask of the value that it has at the current step
        self._branched = False  # whether the path has met control flow, whose conditions then count too

    def mark(self, index: int, mask: np.ndarray, shape: Shape | None) -> bool:
        if not mask.any() or (shape is not None and not math.prod(shape)):
            return False
        self._live[index] = compact(self._live[index] | mask) if index in self._live else mask
        self._region._add(index, mask, shape)
        return True

    def _widen(self, step: Step, index: int, key: object) -> None:
        spec = self._timeline.report.specs[index]
        shape = spec.dims if spec and spec.trust == "inferred" else None
        try:
            shape = self._timeline.value(key).shape if shape is None else shape
        except ModelError:
            shape = None
        self._region.nodes.add(step.visit.node.index)
        self._region.widened_at.add(step.visit.node.index)
        self.mark(index, _ALL, shape)

    def back(self, step: Step) -> None:
        node, reads = step.visit.node, step.visit.reads
        masks = {output: self._live.pop(i) for output, i in enumerate(step.visit.writes) if i in self._live}
        if not masks and not (self._branched and traits(node).calls):
            return
        self._branched |= is_controlled(step)
        self._region.nodes.add(node.index)
        wanted = {position for position, index in enumerate(reads) if self._timeline.model.tensors[index].data is None}
        relation = relation_of(step, self._timeline) if wanted else None
        for position in wanted.intersection(relation.steering) if relation else wanted:
            self._widen(step, reads[position], step.reads[position])
        if relation is None:
            return
        provenance = relation.provenance
        places = [place for place, position in enumerate(provenance.op.positions) if position in wanted]
        for output, mask in masks.items():
            if not all(provenance.is_exact(place, output) for place in places):
                self._region.widened_at.add(node.index)
            for position, found in provenance.back(mask, output, places).items():
                self.mark(reads[position], found, provenance.input_shapes[position])

    def forward(self, step: Step) -> None:
        node, writes = step.visit.node, step.visit.writes
        masks = {position: self._live[i] for position, i in enumerate(step.visit.reads) if i in self._live}
        for index in writes:
            self._live.pop(index, None)
        self._branched |= bool(masks) and traits(node).calls
        steered = self._branched and is_controlled(step)
        if not masks and not steered:
            return
        relation = None if steered else relation_of(step, self._timeline)
        if relation is None or masks.keys() & relation.steering:
            for index, key in zip(writes, step.writes):
                self._widen(step, index, key)
            return
        provenance = relation.provenance
        for position, mask in masks.items():
            for output, found in enumerate(provenance.forward(position, mask)):
                if self.mark(writes[output], found, provenance.output_shapes[output]):
                    self._region.nodes.add(node.index)
                    if not provenance.is_exact(provenance.op.positions.index(position), output):
                        self._region.widened_at.add(node.index)
