"""Iterates over a debugger's whole run without moving its cursor."""

from collections.abc import Hashable, Iterator

import numpy as np

from engine.base import memory
from engine.base.errors import ModelError
from engine.base.progress import tracked
from engine.execution.timeline import Step, Timeline


class Walk:
    """The steps of a run as far as it gets. A node in a loop has several, of which `latest` has the last."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.steps: list[Step] = []
        self.failure: ModelError | None = None
        try:
            self.steps += tracked(timeline.steps_from(0), "Finding the steps", len(timeline.model.nodes))
        except ModelError as error:
            self.failure = error
        self._end = len(self.steps)  # no step from here on can be carried out
        self.writers = {index: step for step in self.steps for index in step.visit.writes}
        last = {step.visit.node.index: step for step in self.steps}
        self.latest = sorted(last.values(), key=lambda step: step.number)

    def results(self, step: Step) -> list[np.ndarray] | None:
        """None if the run fails at or before this step."""
        try:
            return self.timeline.results(step) if step.number < self._end else None
        except ModelError as error:
            self.failure = error
            self._end = step.number
            return None

    def value(self, index: int) -> np.ndarray | None:
        """A tensor's last value, or None if the run gives it none."""
        if step := self.writers.get(index):
            kept = memory.recall(step.writes[step.visit.writes.index(index)]) if step.number < self._end else None
            if kept is not None:  # without asking for all the node's other outputs
                return kept
            results = self.results(step)
            return None if results is None else results[step.visit.writes.index(index)]
        key: Hashable = self.timeline.key_at(index, 0)
        try:
            return None if key is None else self.timeline.value(key)
        except ModelError as error:
            self.failure = error
            return None

    def computed(self, steps: list[Step], words: str) -> Iterator[tuple[Step, dict[int, np.ndarray]]]:
        """Each step that runs, with those of its node's outputs that are arrays of numbers."""
        for step in tracked(steps, words, len(steps)):
            results = self.results(step)
            if results is None:
                return
            outputs = step.visit.node.outputs
            yield step, {i: x for i, x in zip(step.visit.writes, results) if i in outputs and x.dtype.kind != "O"}
