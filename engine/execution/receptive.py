"""Receptive fields: how much of an input one cell of a node sees, and how far apart its neighbours look."""

import math
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from engine.base.errors import ModelError
from engine.execution.provenance import Provenance
from engine.execution.reach import Reach, joined, through
from engine.execution.relations import is_controlled, is_settled, relation_of, steers_moves
from engine.execution.timeline import Step, Timeline
from engine.ir.graph import Key
from engine.ir.spec import Spec

_MOST_KEPT_BYTES = 2**22


class Field(NamedTuple):
    """Along one axis of one of the model's inputs. With no `size` and not `whole`, it cannot be known."""

    input: str
    axis: int
    axis_name: str
    whole: bool = False  # a cell pools the whole axis, as in global pooling or attention
    size: int | None = None  # of the widest cell's field, gaps included
    stride: float | None = None  # None also where all cells look at one place


Source = tuple[int, int]  # an input of the model, and one of its axes
Reaches = dict[Source, Reach | None]  # None where it cannot be known


class ReceptiveFields:
    """Works through a run's steps only as far as it is asked, and computes no value that depends on the inputs."""

    def __init__(self, timeline: Timeline, like: "ReceptiveFields | None" = None) -> None:
        """What `like` found out about another edit of the model is taken over, up to the first step that differs."""
        self._timeline = timeline
        self._known: dict[Hashable, list[Reaches]] = {}  # by a step's keys, which tell all that lies before it
        self._known_bytes = 0
        same_inputs = like is not None and like._timeline.model.input_indices == timeline.model.input_indices
        self._earlier = like._known if like and same_inputs else {}
        self._steps = _straight_steps(timeline)
        self._reaches: dict[int, Reaches] = {}
        self._fields: dict[int, list[Field]] = {}
        self._reads_left = Counter(index for node in timeline.model.nodes for index in node.inputs)
        for index in timeline.model.input_indices:
            spec = timeline.report.specs[index]
            if spec and spec.dims and 0 not in spec.dims:
                self._reaches[index] = {(index, axis): Reach.of_input(spec.dims, axis) for axis in _spatial_axes(spec)}
        self._unknown = [self._field(source, None) for reaches in self._reaches.values() for source in reaches]

    def of(self, node: Key) -> list[Field]:
        """Nothing can be known of a node that the run reaches only after a branch or a loop, or never."""
        index = self._timeline.model.node(node).index
        self.reaches_in_time(index, math.inf)
        return self._fields.get(index, self._unknown)

    def reaches_in_time(self, node: int, seconds: float) -> bool:
        """Work towards the node for about so long. A later call goes on from there."""
        deadline = time.perf_counter() + seconds
        while node not in self._fields and (step := next(self._steps, None)):
            outputs = self._earlier.get(step.writes) or self._after(step)
            self._keep(step, outputs)
            self._reaches |= dict(zip(step.visit.writes, outputs))
            reaches = sorted(outputs[0].items()) if outputs else []
            self._fields[step.visit.node.index] = [self._field(*entry) for entry in reaches]
            for index in step.visit.reads:
                self._reads_left[index] -= 1
                if not self._reads_left[index]:
                    self._reaches.pop(index, None)
            if time.perf_counter() > deadline:
                return node in self._fields
        return True

    def _keep(self, step: Step, outputs: list[Reaches]) -> None:
        arrays = (array for reaches in outputs for reach in reaches.values() if reach for array in reach.arrays)
        self._known_bytes += sum(array.nbytes for array in arrays)
        if self._known_bytes <= _MOST_KEPT_BYTES:
            self._known[step.writes] = outputs

    def _field(self, source: Source, reach: Reach | None) -> Field:
        index, axis = source
        spec = self._timeline.report.specs[index]
        assert spec
        field = Field(self._timeline.model.tensors[index].name, axis, spec.axis_name(axis))
        if reach is None:
            return field
        if reach.widest == math.inf:
            return field._replace(whole=True)
        stride = reach.stride and round(reach.stride, 6)
        whole_number = stride is not None and float(stride).is_integer()
        return field._replace(
            size=math.ceil(round(reach.widest, 6)), stride=int(stride or 0) if whole_number else stride
        )

    def _after(self, step: Step) -> list[Reaches]:
        given = {p: self._reaches[index] for p, index in enumerate(step.visit.reads) if self._reaches.get(index)}
        unknown: Reaches = {source: None for reaches in given.values() for source in reaches}
        timeline = self._timeline
        indices = given.keys() & steers_moves(step, timeline)
        # Indices that come from the input may pick among constants. Among its own cells they could pick any.
        knowable = given and is_settled(step, timeline) and indices in (set(), set(given))
        relation = relation_of(step, timeline, with_indices=not indices) if knowable else None
        if relation is None or given.keys() & relation.steering:
            return [unknown] * len(step.visit.writes)
        return [dict(_output(relation.provenance, given, output)) for output in range(len(step.visit.writes))]


def _straight_steps(timeline: Timeline) -> Iterator[Step]:
    with suppress(ModelError):
        yield from takewhile(lambda step: not is_controlled(step), timeline.steps_from(0))


def _spatial_axes(spec: Spec) -> list[int]:
    """Without a known layout, all but the first axis, which is taken for the batch."""
    if spec.letters:
        return [axis for axis, letter in enumerate(spec.letters) if letter in "HW" and spec.shape[axis] > 1]
    return [axis for axis, size in enumerate(spec.shape) if size > 1 and (axis or spec.rank == 1)]


def _output(provenance: Provenance, given: dict[int, Reaches], output: int) -> Iterator[tuple[Source, Reach | None]]:
    op, shape = provenance.op, provenance.output_shapes[output]
    names = [op.signature.name(place) for place in range(len(op.positions))]
    read = {place: given[p] for place, p in enumerate(op.positions) if p in given and names[place] not in op.shape_only}
    moved = {place for place, name in enumerate(names) if name in op.moves}
    for source in {source for reaches in read.values() for source in reaches} if 0 not in shape else ():
        reaches = {place: found[source] for place, found in read.items() if source in found}
        wholes = {place: reach for place, reach in reaches.items() if reach and reach.whole}
        if wholes and moved <= wholes.keys():
            yield source, wholes[min(wholes)].everything(len(shape))
            continue
        parts = [
            part for place, reach in reaches.items() if reach and (part := through(provenance, place, output, reach))
        ]
        if len(parts) < len(reaches):
            yield source, None
        elif (union := joined(parts)).widest > 0:
            yield source, union
