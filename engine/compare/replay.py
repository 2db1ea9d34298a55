"""Runs a model again with some of its tensors replaced, computing only what that changes."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from engine.base.errors import ModelError
from engine.base.progress import tracked
from engine.execution.running import carry_out
from engine.execution.timeline import Step
from engine.execution.walk import Walk
from engine.ir.liveness import dead_after

Arrays = dict[int, np.ndarray]  # by tensor
Substitute = Callable[[list[np.ndarray]], Arrays]  # from a node's inputs to the results that replace its own


class Replay:
    """Visit the steps in order, and call `record` after each."""

    def __init__(self, walk: Walk) -> None:
        self.walk = walk
        self.changed: Arrays = {}  # the live tensors that differ from the plain run's

    @cached_property
    def _dead(self) -> list[list[int]]:
        uses = [step.visit.reads + step.visit.writes for step in self.walk.steps]
        return dead_after(uses, self.walk.timeline.model.output_indices)

    def inputs(self, step: Step) -> list[np.ndarray]:
        value = self.walk.timeline.value
        return [self.changed[i] if i in self.changed else value(key) for i, key in zip(step.visit.reads, step.reads)]

    def compute(self, step: Step, arrays: list[np.ndarray]) -> Arrays:
        timeline = self.walk.timeline
        with np.errstate(all="ignore"):
            results = carry_out(timeline.model, timeline.report, step.visit, arrays, float16=timeline.float16)
        return dict(zip(step.visit.writes, results))

    def is_affected(self, step: Step) -> bool:
        return not self.changed.keys().isdisjoint(step.visit.reads)

    def record(self, step: Step, changed: Arrays) -> None:
        for index in step.visit.writes:
            self.changed.pop(index, None)
        self.changed |= changed
        for index in self._dead[step.number]:
            self.changed.pop(index, None)


def outputs_with(walk: Walk, substitutes: Mapping[int, Substitute], words: str) -> Arrays | None:
    """The outputs if these steps, by number, give other results. None if the model then fails.

    Branches and loops take the way that the plain run took. `words` name the work, for its progress.
    """
    replay = Replay(walk)
    steps = walk.steps[min(substitutes, default=0) :]
    try:
        for step in tracked(steps, words, len(steps)):
            substitute = substitutes.get(step.number)
            results = {}
            if substitute or replay.is_affected(step):
                arrays = replay.inputs(step)
                results = substitute(arrays) if substitute else {}
                if not results.keys() >= set(step.visit.writes):
                    results = replay.compute(step, arrays) | results
            replay.record(step, results)
    except ModelError:
        return None
    outputs = {
        i: replay.changed[i] if i in replay.changed else walk.value(i) for i in walk.timeline.model.output_indices
    }
    return None if walk.failure else {index: array for index, array in outputs.items() if array is not None}
