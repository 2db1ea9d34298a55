"""Steps through a model, forwards and back, while it is being edited."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from engine.base import memory
from engine.base.errors import ModelError, UsageError
from engine.base.progress import stage, tracked, unwatched
from engine.execution.effort import estimated_seconds
from engine.execution.following import Region, follow
from engine.execution.provenance import Provenance
from engine.execution.receptive import Field, ReceptiveFields
from engine.execution.running import Inputs, as_inputs, resolve_for
from engine.execution.timeline import Feed, Lineage, Step, Timeline, digest
from engine.execution.walk import Walk
from engine.inference.infer import check
from engine.inference.report import Report
from engine.inference.stages import Resolved, real_inputs
from engine.ir.graph import Key, fits
from engine.model.model import Model
from engine.opdef.samples import Pattern, Sample
from engine.sizing.assumed import at_assumed_sizes

_MOST_STEPS_AHEAD = 5000  # finding steps takes time too
_serials = itertools.count()


class Debugger:
    """The cursor counts the steps that are done. Inputs that are not given follow `pattern` and `seed`.

    Any method that would run a wrong node raises ModelError, and leaves the cursor before that node.
    """

    def __init__(
        self,
        model: Model,
        inputs: Inputs | None = None,
        pattern: Pattern = "random",
        seed: int = 0,
        float16: bool = False,
    ) -> None:
        self.breakpoints: set[int] = set()  # node indices; a run stops just after them
        self._cursor = self._wanted_cursor = 0
        self.pattern = pattern
        self.seed = seed
        self._history = [model]
        self._place = 0
        self._arrays: dict[int, tuple[int, np.ndarray]] = {}
        self._lineage = Lineage()
        self._float16 = bool(float16)
        self.timeline: Timeline
        self.feed({} if inputs is None else inputs)
        self._history = [self.model]
        self._place = 0

    def fork(self) -> "Debugger":
        """An independent debugger in the same state, which shares the values that are already computed."""
        forked = copy.copy(self)
        forked.breakpoints = set()
        forked._history = list(self._history)
        forked._arrays = dict(self._arrays)
        forked._fields = None
        return forked

    # The model and its edits

    @property
    def model(self) -> Model:
        """The edited model, as it would be saved."""
        return self._history[self._place]

    @property
    def sized(self) -> Model:
        """The model that runs: dynamic axes have the sizes of the given arrays, or assumed ones."""
        return self.timeline.model

    @property
    def report(self) -> Report:
        return self.timeline.report

    @property
    def revision(self) -> str:
        """Names the model, its inputs and the precision. An undo brings an earlier revision back."""
        return digest((self.model.serial, self.float16, [feed.key for feed in self.timeline.feeds.values()]))

    @property
    def can_undo(self) -> bool:
        return self._place > 0

    @property
    def can_redo(self) -> bool:
        return self._place + 1 < len(self._history)

    def adopt(self, model: Model) -> None:
        """Go on with another edit of the same model, as one entry of the undo history."""
        if model.original is not self.model.original:
            raise UsageError("That is another model: start a new Debugger for it.")
        if model.edits != self.model.edits:
            self._history[self._place + 1 :] = [model]
            self._place += 1
        self._restart_timeline()

    def edit(self, node: Key, /, **values: Any) -> None:
        self.adopt(self.model.edit(node, **values))

    def resize(self, shapes: Sequence[Iterable[int]] | Mapping[Any, Iterable[int]]) -> None:
        self.adopt(self.model.resize(shapes))

    def undo(self) -> None:
        if self.can_undo:
            self._place -= 1
        self._restart_timeline()

    def redo(self) -> None:
        if self.can_redo:
            self._place += 1
        self._restart_timeline()

    def reset(self) -> None:
        """Drop all edits, which can itself be undone."""
        self.adopt(self.model.original)

    @property
    def float16(self) -> bool:
        """Whether values are rounded as on a device that has float16 enabled. The cursor stays when it is switched."""
        return self._float16

    @float16.setter
    def float16(self, enabled: bool) -> None:
        self._float16 = bool(enabled)
        self._restart_timeline()

    # Inputs

    def feed(self, inputs: Inputs) -> None:
        """Use these arrays, and resize the model to them. A dict may name only some inputs."""
        arrays = as_inputs(self.model, inputs)
        for index, own in memory.set_aside(arrays).items():
            self._arrays[index] = next(_serials), own
        misfits = {i: a.shape for i, a in arrays.items() if not fits(a.shape, self.model.tensors[i].shape)}
        self.adopt(self.model.resize(misfits))

    def generate(self, pattern: Pattern, seed: int = 0) -> None:
        """Forget the given arrays, and fill all inputs with seeded "random" values or with a "count" from 0."""
        self.pattern = pattern
        self.seed = seed
        self._arrays = {}
        self._restart_timeline()

    @property
    def given(self) -> dict[int, np.ndarray]:
        """The user's arrays, by tensor. One is set aside for as long as its input is resized to another shape."""
        arrays = (
            (tensor, self._arrays[tensor.index][1]) for tensor in self.model.inputs if tensor.index in self._arrays
        )
        return {t.index: array for t, array in arrays if array.dtype == t.dtype and fits(array.shape, t.shape)}

    def _restart_timeline(self) -> None:
        """Coming back to the cursor runs the loops before it. If that is stopped, the cursor is as far as it got."""
        self.timeline = self._new_timeline()
        self._fields: ReceptiveFields | None = None
        self._cursor = 0
        steps: Iterable[Step] = itertools.islice(self.timeline.steps_from(0), self._wanted_cursor)
        if len(self.model.subgraphs) > 1 and self._wanted_cursor:
            steps = tracked(steps, "Running to the cursor", self._wanted_cursor)
        with suppress(ModelError):
            for step in steps:
                resolved = self.report.nodes.get(step.visit.node.index)
                if resolved and resolved.status in ("wrong", "blocked", "unverified"):
                    break
                self._cursor += 1

    @unwatched()
    def _new_timeline(self) -> Timeline:
        previous = getattr(self, "timeline", None)
        given = self.given
        sized = self.model.assume({index: array.shape for index, array in given.items()})
        sized = at_assumed_sizes(sized)
        check(sized, like=previous.report if previous else None)
        feeds = {}
        for place, tensor in enumerate(sized.inputs):
            if tensor.index in given:
                feeds[tensor.index] = Feed(("given", self._arrays[tensor.index][0]), given[tensor.index].view)
            else:
                sample = Sample(tensor.shape or (), tensor.dtype.name, self.pattern, format=tensor.format)
                key = (self._lineage.serial, sample, self.seed + place)
                make = partial(sample.array, self.seed + place)
                feeds[tensor.index] = Feed(key, partial(memory.remember, key, make, self._lineage))
        if len(self._lineage.seconds) > 4 * len(sized.nodes) + 1000:
            self._lineage.seconds.clear()
            self._lineage.shapes.clear()
        return Timeline(sized, feeds, self._lineage, self._float16)

    # The cursor

    @property
    def cursor(self) -> int:
        """An edit that makes a node wrong holds it back before that node, until another edit mends the node."""
        return self._cursor

    @cursor.setter
    def cursor(self, done: int) -> None:
        self._cursor = self._wanted_cursor = done

    @property
    def done(self) -> Sequence[Step]:
        return self.timeline.steps[: self.cursor]

    @property
    def last(self) -> Step | None:
        """The step just before the cursor."""
        return self.timeline.steps[self.cursor - 1] if self.cursor else None

    @property
    def finished(self) -> bool:
        try:
            return next(self.timeline.steps_from(self.cursor), None) is None
        except ModelError:
            return False

    def step(self) -> Step | None:
        """Run the next node. At the end, do nothing."""
        step = next(self.timeline.steps_from(self.cursor), None)
        if step:
            self.timeline.results(step)
            self.cursor = step.number + 1
        return step

    def back(self) -> None:
        self.cursor = max(self.cursor - 1, 0)

    def restart(self) -> None:
        self.cursor = 0

    def steps(self, until: Callable[[Step], bool] | None = None) -> Iterator[Step]:
        """Step on to a breakpoint, to a step that `until` picks, or to the end. Stop iterating to interrupt."""
        while step := self.step():
            yield step
            if step.visit.node.index in self.breakpoints or (until and until(step)):
                return

    def run(self) -> None:
        """Run to the next breakpoint or to the end."""
        for _ in tracked(self.steps(), "Running", len(self.model.nodes)):
            pass

    def run_to(self, node: Key) -> None:
        """Stop just after the node's next visit, or go back to its last if it has no more."""
        for _ in self.steps_to(node):
            pass

    def steps_to(self, node: Key) -> Iterator[Step]:
        """As `run_to`, one step at a time."""
        index = self.model.node(node).index
        start = self.cursor
        behind = self.visit_of(index)
        repeats = len(self.model.subgraphs) > 1 and index not in self.model.subgraphs[0].nodes
        while (repeats or not behind) and (step := self.step()):
            yield step
            if step.visit.node.index == index:
                return
        self.cursor = behind.number + 1 if behind else start
        if not behind:
            raise UsageError(f"This run never reaches {self.model.nodes[index].name}.")

    # Values

    def visit_of(self, node: Key) -> Step | None:
        """The node's latest step before the cursor."""
        index = self.model.node(node).index
        steps = self.timeline.steps
        return next((steps[n] for n in reversed(range(self.cursor)) if steps[n].visit.node.index == index), None)

    def peek(self, tensor: Key) -> np.ndarray | None:
        """A tensor's value at the cursor, or None if the run has not got that far."""
        key = self.timeline.key_at(self.model.tensor(tensor).index, self.cursor)
        return None if key is None else self.timeline.value(key)

    def tensor(self, tensor: Key) -> np.ndarray:
        """A tensor's value at the cursor, or else its next. Only what it depends on is computed; the cursor stays."""
        found = self.model.tensor(tensor)
        if (array := self.peek(found.index)) is not None:
            return array
        with stage("Finding the steps", len(self.model.nodes)) as advance:
            for step in self.timeline.steps_from(self.cursor):
                if found.index in step.visit.writes:
                    break
                advance(step.number)
            else:
                raise UsageError(f"This run gives {found.name} no value.")
        return self.timeline.value(step.writes[step.visit.writes.index(found.index)])

    def all_tensors(self) -> Iterator[tuple[str, np.ndarray]]:
        """The inputs, then each result with its name, as far as the model runs. In a loop, the last turn's."""
        walk = Walk(self.timeline)
        done = [step for step, _ in walk.computed(walk.steps, "Running")]
        for index in dict.fromkeys([*self.model.input_indices, *(i for step in done for i in step.visit.writes)]):
            key = self.timeline.key_at(index, len(done))
            array = None if key is None else self.timeline.value(key)
            if array is not None and array.dtype != object:
                yield self.model.tensors[index].name, array

    def values(self, node: Key) -> tuple[Resolved, list[np.ndarray], list[np.ndarray]]:
        """The node as it was populated, its inputs and its outputs, at its latest step or else its next."""
        found = self.model.node(node)
        ahead = (step for step in self.timeline.steps_from(self.cursor) if step.visit.node.index == found.index)
        step = self.visit_of(found.index) or next(ahead, None)
        if step is None:
            raise UsageError(f"This run never reaches {found.name}.")
        if step.visit.returning:
            step = next(s for s in reversed(self.timeline.steps[: step.number]) if s.visit.node is step.visit.node)
        inputs = [self.timeline.value(key) for key in step.reads]
        return resolve_for(self.sized, self.report, step.visit.node, inputs), inputs, self.timeline.results(step)

    def quick_step(self, node: Key, seconds: float) -> Step | None:
        """The node's next step, if its values are estimated to take no longer. Of a wrong node, those are its inputs.

        With control flow there is none, since only a run tells how much comes before a node.
        """
        index = self.model.node(node).index
        if len(self.model.subgraphs) > 1:
            return None
        ahead = itertools.islice(self.timeline.steps_from(self.cursor), _MOST_STEPS_AHEAD)
        step = next((step for step in ahead if step.visit.node.index == index), None)
        if step is None:
            return None
        nodes = self.report.nodes
        needed = self.timeline.steps_needed(step.reads if nodes[index].status == "wrong" else step.writes)
        spent = itertools.accumulate(estimated_seconds(self.sized, nodes[found.visit.node.index]) for found in needed)
        return step if all(total <= seconds for total in spent) else None

    def provenance(self, node: Key) -> Provenance:
        resolved, inputs, outputs = self.values(node)
        assert resolved.op
        return Provenance(resolved.op, [x.shape for x in inputs], real_inputs(self.sized, resolved, inputs), outputs)

    def sources(self, node: Key, cell: Sequence[int]) -> list[np.ndarray]:
        """One boolean mask per input of the node: the cells behind that cell of its first output."""
        return self.provenance(node).behind(cell).masks

    def follow_back(self, tensor: Key, cell: Sequence[int]) -> Region:
        """The cells that can reach this one, on the model's inputs and on every tensor between."""
        return follow(self.timeline, tensor, cell, backwards=True, cursor=self.cursor)

    def follow_forward(self, tensor: Key, cell: Sequence[int]) -> Region:
        """The cells that this one can touch, on every later tensor."""
        return follow(self.timeline, tensor, cell, backwards=False, cursor=self.cursor)

    def receptive_field(self, node: Key) -> list[Field]:
        """For the node's first output, one per spatial or time axis of each input that reaches it."""
        self._fields = self._fields or ReceptiveFields(self.timeline)
        return self._fields.of(node)
