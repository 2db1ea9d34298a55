"""Runs a setup, and adjusts its other tensors and parameters to fit an edit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import combinations, islice, product
from typing import Any

from engine.base.errors import Diagnostic, ModelError, UsageError
from engine.execution.debugger import Debugger
from engine.inference.infer import check
from engine.inference.stages import Resolved
from engine.ir.graph import Shape
from engine.model.edits import SetParameter
from engine.ops import OPERATORS
from engine.teaching.bounds import require_quick
from engine.teaching.colours import Colours, colours_through
from engine.teaching.setup import Setup

_MOST_TRIES = 150


class Playground:
    """A setup that has been run. A wrong one has `errors`; one that cannot be built or is too large is a UsageError."""

    def __init__(self, setup: Setup, stage: str | None = None) -> None:
        setup = _with_fitting_outputs(setup)
        edited, self.inputs = setup.build()
        edits = {
            setup.key(edit.name, edit.field): edit.after for edit in edited.edits if isinstance(edit, SetParameter)
        }
        self.setup = replace(setup, parameters=edits | setup.quant_edits)
        self.model = replace(edited, edits=(), edited_from=None)  # to the workbench, it is a model of its own
        require_quick(check(self.model), self.inputs)
        self.debugger = self.new_debugger()
        self.errors: list[Diagnostic] = self.debugger.report.errors
        try:
            self.debugger.run()
        except ModelError as error:
            self.errors = self.errors or error.diagnostics
        failing = (error.node for error in self.errors if error.node and error.node in setup.stages)
        self.opening_stage = next(failing, setup.stages[0])
        self.select(stage or self.opening_stage)

    def new_debugger(self) -> Debugger:
        return Debugger(self.model, self.inputs, float16=self.setup.float16)

    def select(self, stage: str) -> None:
        """Turn to a stage, which is the one whose tensors and parameters are shown."""
        if stage not in self.setup.stages:
            raise UsageError(f"stage is one of {', '.join(self.setup.stages)}, not {stage!r:.40}.")
        self.stage = stage
        self.node = self.model.node(stage).index
        self.kind = self.model.node(stage).kind

    @cached_property
    def computed(self) -> list[int]:
        """The nodes that have results. A branch beside a wrong node has them too."""
        found = []
        for stage in self.setup.stages:
            with suppress(ModelError, UsageError):
                self.debugger.values(stage)
                found.append(self.model.node(stage).index)
        return found

    @cached_property
    def colours(self) -> Colours:
        lesson = self.setup.lesson
        return colours_through(self.debugger, lesson.colours if lesson else {}, self.computed)

    @property
    def resolved(self) -> Resolved:
        return self.debugger.report.nodes[self.node]

    @cached_property
    def output_counts(self) -> list[int]:
        """The numbers of outputs that the user may choose between, such as ArgMax's indices with or without values."""
        if self.setup.lesson or "stage" in OPERATORS[self.kind].example:
            return [self.setup.outputs]
        counts = sorted({1, 2, 3, self.setup.outputs})
        return [count for count in counts if not check(self.setup.with_outputs(count).build()[0]).errors]

    def edited(self, stage: str, name: str, value: Any) -> Setup:
        """The setup with a new value. If the number of outputs changes, so do lists with one entry per output."""
        setup = _with_fitting_outputs(self.setup.with_parameter(self.setup.key(stage, name), value))
        before = self.setup.outputs
        after = setup.outputs
        if before == after:
            return setup
        for other, parameter in setup.parameters_at(self.model, stage).items():
            entries = parameter.value
            if other != name and isinstance(entries, tuple) and len(entries) == before:
                padded = entries[:1] * after + entries  # grow by repeating the first entry, shrink from the front
                setup = setup.with_parameter(other, padded[-after:])
        return setup

    def resized(self, label: str, shape: Shape) -> Setup:
        """The setup with a new shape, and with the fewest other tensors changed that keep a working example working.

        Resizing the first tensor may change any other, and resizing a weight other weights. Any other input changes
        alone, so that a student can still make it wrong.
        """
        tensors = self.setup.tensors
        setup = self.setup.with_shape(label, shape)
        if self.errors or _passes(setup):
            return setup
        is_first = label == next(iter(tensors))
        options = {
            other: shapes
            for other, sample in tensors.items()
            if other != label and (is_first or (sample.constant and tensors[label].constant))
            if (shapes := _matching_shapes(sample.shape, tensors[label].shape, tuple(shape)))
        }
        for changes in islice(_fewest_first(options), _MOST_TRIES):
            with suppress(UsageError):
                trial = setup
                for other, new in changes.items():
                    trial = trial.with_shape(other, new)
                if _passes(trial):
                    return trial
        return setup


def _output_count_error(setup: Setup) -> Diagnostic | None:
    return next((error for error in check(setup.build()[0]).errors if error.rule == "output-count"), None)


def _with_fitting_outputs(setup: Setup) -> Setup:
    """Split and Unstack say in their error how many outputs they would make."""
    error = _output_count_error(setup)
    wanted = [n for n in error.facts.values() if isinstance(n, int) and 0 < n != setup.outputs] if error else []
    return setup.with_outputs(int(wanted[0])) if wanted else setup


def _passes(setup: Setup) -> bool:
    return not check(_with_fitting_outputs(setup).build()[0]).errors


def _matching_shapes(shape: Shape, old: Shape, new: Shape) -> list[Shape]:
    """What `shape` might become when another tensor goes from `old` to `new`."""
    found = [new] if shape == old else []
    if len(old) != len(new):  # the other tensor has gained or lost its last axis
        found.append(shape + new[len(old) :] if len(new) > len(old) else shape[: len(new)])
        return found
    for before, after in zip(old, new):
        axes = [axis for axis, size in enumerate(shape) if before and before != after and size % before == 0]
        for chosen in [*([axis] for axis in reversed(axes)), axes]:
            found.append(tuple(size // before * after if axis in chosen else size for axis, size in enumerate(shape)))
    return [option for option in dict.fromkeys(found) if option != shape]


def _fewest_first(options: dict[str, list[Shape]]) -> Iterator[dict[str, Shape]]:
    for count in range(1, len(options) + 1):
        for labels in combinations(options, count):
            yield from (dict(zip(labels, shapes)) for shapes in product(*(options[label] for label in labels)))
