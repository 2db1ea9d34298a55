"""The steps of one run, whose values are computed on demand and kept within the memory budget.

A value's key is a digest of content alone: the operator, its parameters and its inputs' keys. So an edit changes only
the keys downstream of it, an undo finds the old values again, and nothing ever has to be invalidated.
"""

import itertools
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from hashlib import blake2b
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from engine.base import memory
from engine.base.errors import Diagnostic, ModelError
from engine.base.progress import tracked, unwatched
from engine.base.traversal import post_order
from engine.execution.effort import Effort, require_room
from engine.execution.running import carry_out, constant_value, room_for
from engine.inference.schedule import Visit, schedule
from engine.ir.graph import Shape
from engine.ir.liveness import dead_after
from engine.model.model import Model
from engine.ops import traits
from engine.sizing.baked.check import check

_KEYED_BYTES = 2048  # a larger constant is known by its place in its file
_serials = itertools.count()


def digest(content: object) -> str:
    return blake2b(repr(content).encode(), digest_size=16).hexdigest()


class Step(NamedTuple):
    number: int  # from 0
    visit: Visit
    reads: tuple[Hashable, ...]
    writes: tuple[Hashable, ...]


class Feed(NamedTuple):
    """An input's values, and a key that is equal only for equal values."""

    key: Hashable
    make: Callable[[], np.ndarray]


class Lineage(memory.Owner):
    """Shared by the timelines of one model's edits. Their values are kept for no longer than it lives."""

    def __init__(self) -> None:
        self.serial = next(_serials)  # keeps its values apart from those of other models
        self.seconds: dict[Hashable, float] = {}  # what each step took, by the key of its first result
        self.shapes: dict[Hashable, Shape] = {}  # of the results of deferred nodes, by key


class Timeline:
    def __init__(self, model: Model, feeds: Mapping[int, Feed], lineage: Lineage, float16: bool = False) -> None:
        self.model = model
        self.report = check(model)
        self.feeds = feeds
        self.float16 = float16
        self.steps: list[Step] = []
        self.seconds = lineage.seconds
        self.shapes = lineage.shapes
        self._lineage = lineage
        self._quantised = any(tensor.quantisation for tensor in model.tensors)
        self._given = {feed.key: feed.make for feed in feeds.values()}
        self._start = {index: feed.key for index, feed in feeds.items()}
        self._latest = dict(self._start)
        self._makers: dict[Hashable, Step] = {}
        self._constants: dict[Hashable, int] = {}
        self._writers: dict[int, list[tuple[int, Hashable]]] = {}
        weak = weakref.proxy(self)  # a cycle would hold the model and its weights until a full garbage collection
        # Stopping within the schedule would end it for good.
        self._visits = schedule(model, unwatched()(lambda index: weak.value(weak._key(index))))
        self._failure: list[Diagnostic] = []
        self._finding = threading.Lock()
        self._effort: Effort | None = None
        self._counted: set[int] = set()  # steps, which count once however often they are computed

    def _plan(self) -> Effort:
        """Refuses a run that is past a limit."""
        self._effort = self._effort or Effort.planned(self.model, self.report)
        return self._effort

    def step(self, number: int) -> Step | None:
        """That step, or None past the end. Finding it computes nothing but the conditions of branches."""
        if number >= len(self.steps):
            with self._finding:
                self._find(number + 1)
        return self.steps[number] if number < len(self.steps) else None

    def steps_from(self, number: int) -> Iterator[Step]:
        """To the end of the run, or to the ModelError that keeps it from finding its next step."""
        while step := self.step(number):
            yield step
            number += 1

    def _find(self, count: int) -> None:
        if self._failure and count > len(self.steps):
            raise ModelError(self._failure)
        try:
            for visit in itertools.islice(self._visits, max(count - len(self.steps), 0)):
                self._record(visit)
        except ModelError as error:
            self._failure = error.diagnostics
            raise

    def _record(self, visit: Visit) -> None:
        node = visit.node
        reads = tuple(map(self._key, visit.reads))
        parameters = node.kind, sorted(node.attributes.items()), node.quant_type, traits(node).random and node.name
        scales = self._quantised and [self._scales(index) for index in visit.reads + visit.writes]
        stem = digest((self._lineage.serial, self.float16, parameters, scales, visit.returning, reads))
        step = Step(len(self.steps), visit, reads, tuple(f"{stem}:{place}" for place in range(len(visit.writes))))
        for index, key in zip(visit.writes, step.writes):
            self._latest[index] = key
            self._makers.setdefault(key, step)  # two nodes may compute the same
            self._writers.setdefault(index, []).append((step.number, key))
        self.steps.append(step)  # last, since other threads read the steps without the lock

    def _scales(self, index: int) -> object:
        """Edits never give a tensor a scale per channel, so its index can stand for those."""
        tensor = self.model.tensors[index]
        if not tensor.quantisation:
            return None
        return tensor.dtype.char, tensor.clusters, index if len(tensor.quantisation) > 1 else tensor.quantisation

    def _key(self, index: int) -> Hashable:
        return self._latest.get(index) or self._first_key(index)

    def _first_key(self, index: int) -> Hashable:
        if index in self._start:
            return self._start[index]
        tensor = self.model.tensors[index]
        key: Hashable = (index,)
        if data := tensor.data:
            content = data.at_hand if data.at_hand is not None and data.size <= _KEYED_BYTES else data.key
            key = content, tensor.dtype.char, tensor.shape, tensor.format, tensor.compression
        self._constants[key] = index
        return key

    def key_at(self, index: int, cursor: int) -> Hashable | None:
        """The key of a tensor's value once `cursor` steps are done, or None if it has no value by then."""
        for number, key in reversed(self._writers.get(index, ())):
            if number < cursor:
                return key
        return self._first_key(index) if index in self._start or self.model.tensors[index].data else None

    def _at_hand(self, key: Hashable) -> np.ndarray | None:
        if key in self._constants:
            return constant_value(self.model, self.report, self._constants[key])
        if key not in self._given:
            return memory.recall(key)
        if refused := [error for error in self.report.errors if error.node_index is None and error.node]:
            raise ModelError(refused)  # an input that is too large to make
        self._plan()
        with room_for("the model's inputs"):
            return self._given[key]()

    def value(self, key: Hashable) -> np.ndarray:
        array = self._at_hand(key)
        return self._compute(self._makers[key])[key] if array is None else array

    def results(self, step: Step) -> list[np.ndarray]:
        kept = [array for array in map(memory.recall, step.writes) if array is not None]
        return kept if kept and len(kept) == len(step.writes) else list(self._compute(step).values())

    def steps_needed(self, keys: Iterable[Hashable]) -> Iterator[Step]:
        """The steps that would have to be carried out to have these values."""

        def makers(wanted: Iterable[Hashable]) -> Iterator[Step]:
            return (self._makers[key] for key in wanted if key in self._makers and memory.recall(key) is None)

        return post_order(makers(keys), lambda step: makers(step.reads), key=attrgetter("number"))

    def _compute(self, goal: Step) -> dict[Hashable, np.ndarray]:
        """Carry out a step, and before it every step whose results it needs and that are not kept."""
        self._plan()
        held: dict[Hashable, np.ndarray] = {}  # safe from eviction until their last use here

        def missing(step: Step) -> Iterator[Step]:
            for key in step.reads:
                if key in self._makers and key not in held:
                    if (array := memory.recall(key)) is None:
                        yield self._makers[key]
                    else:
                        held[key] = array

        if next(missing(goal), None) is None:  # as in stepping
            made = self._carry_out(goal, [held[key] if key in held else self.value(key) for key in goal.reads])
            require_room(goal.visit.node, sum(array.nbytes for array in held.values()))
            return made
        by_number = attrgetter("number")
        steps = sorted(post_order([goal], missing, key=by_number), key=by_number)
        read = {key for step in steps for key in step.reads}
        made = {}
        alive = sum(array.nbytes for array in held.values())
        for step, dead in tracked(zip(steps, dead_after([step.reads for step in steps])), "Running", len(steps)):
            made = self._carry_out(step, [held[key] if key in held else self.value(key) for key in step.reads])
            for key in made:
                if key in read and key not in held:
                    held[key] = made[key]
                    alive += made[key].nbytes
            require_room(step.visit.node, alive)
            alive -= sum(held.pop(key).nbytes for key in dead if key in held)
        return made

    def _carry_out(self, step: Step, arrays: list[np.ndarray]) -> dict[Hashable, np.ndarray]:
        start = time.perf_counter()
        effort = None if step.number in self._counted else self._effort
        with np.errstate(all="ignore"):
            results = carry_out(self.model, self.report, step.visit, arrays, effort, self.float16)
        self._counted.add(step.number)
        if step.writes:
            self.seconds[step.writes[0]] = time.perf_counter() - start
        resolved = self.report.nodes.get(step.visit.node.index)
        if resolved and resolved.status == "deferred":
            self.shapes.update(zip(step.writes, (array.shape for array in results)))
        return {key: memory.keep(key, array, self._lineage) for key, array in zip(step.writes, results)}
