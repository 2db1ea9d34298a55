"""Measures every node against a reference, with no threshold in sight."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from engine.base.errors import ModelError, UsageError
from engine.compare.metrics import Measured, Precision, Values, coarsest, measure_values
from engine.compare.noise import Noise
from engine.compare.references.base import Reference, Unmatched, stored_like, values_of
from engine.compare.replay import Arrays, Replay, Substitute, outputs_with
from engine.compare.rounding import Rounding
from engine.execution.timeline import Step
from engine.execution.walk import Walk
from engine.inference.precision import has_int8_nodes, quant_params_of
from engine.ir.graph import Node
from engine.ops import traits


class Measurement(NamedTuple):
    """One output of a node, at the node's last turn."""

    step: Step
    tensor: int
    total: Measured  # in our own run
    own: Measured | None  # with both sides on the same inputs; None if the node cannot run on the reference's
    isolated: bool  # whether `own` covers this node alone, and not also others that the reference lacks
    quantised_inputs: tuple[Measured, ...] = ()  # what quantisers that only the reference has do to this node's inputs


class NodeInputs(NamedTuple):
    """A node's inputs as the reference has them, or else as we compute them from the last tensors that it has."""

    arrays: list[np.ndarray]
    precision: Precision
    isolated: bool
    changed: bool


class Measurements:
    """The figures of one run. They stay those of the run as it was, whatever is edited later."""

    def __init__(self, walk: Walk, reference: Reference) -> None:
        self.walk, self.reference, self.model = walk, reference, walk.timeline.model
        self.rows: list[Measurement] = []  # in running order
        self.inputs: dict[int, Measured] = {}  # those that the reference has, by tensor
        self.outputs: dict[int, Measured] = {}
        self.unmatched: list[Unmatched] = []
        self.unreached: list[Node] = []
        # The coarsest rounding that only one of the sides applies.
        self.rounding: Precision = "float16" if walk.timeline.float16 else "float32"
        self._in_int8 = reference.quantised or has_int8_nodes(self.model)
        # Tensors that may hold the errors of several nodes, if the reference lacks them.
        self._mixed = {index for subgraph in self.model.subgraphs[1:] for index in subgraph.inputs}
        self._noise = Noise()
        self._float16 = Rounding(walk, on_device=not reference.by_definition)
        self._node_roundings: dict[int, dict[int, float]] = {}  # by step and tensor
        self._effects: dict[tuple[int, ...], dict[int, Measured] | None] = {}
        for index in self.model.input_indices:
            if measured := self._measure_end(index):
                self.inputs[index] = measured
        self._measure_nodes()
        for index in self.model.output_indices:
            if index not in self.outputs and (measured := self._measure_end(index)):
                self.outputs[index] = measured
        self.failure = walk.failure  # why our run stops early
        self.reference_failure = reference.failure()
        self.unmatched += reference.leftovers()

    @property
    def has_inner_tensors(self) -> bool:
        """Whether more than the outputs could be compared."""
        return len(self.rows) > len(self.outputs)

    def _measure_end(self, index: int) -> Measured | None:
        array = self.walk.value(index)
        if array is None or array.dtype.hasobject:
            return None
        try:
            theirs = self.reference.values(index, array)
        except UsageError:
            return None
        ours = values_of(self.model, index, array)
        if index in self.model.input_indices:
            self._note_rounding(ours, theirs)
        return measure_values(ours, theirs, "float32" if index in self.model.input_indices else self._gathered)

    @property
    def _gathered(self) -> Precision:
        return "int8" if self._in_int8 else self.rounding

    def _note_rounding(self, ours: Values, theirs: Values) -> Precision:
        one_sided = bool(ours.step) != bool(theirs.step)
        precision = "int8" if one_sided else coarsest(ours.precision, theirs.precision)
        self.rounding = coarsest(self.rounding, precision)
        return precision

    def _measure_nodes(self) -> None:
        replay = Replay(self.walk)
        reached = set()
        for step, outputs in self.walk.computed(self.walk.latest, "Comparing"):
            node = step.visit.node
            reached.add(node.index)
            if not outputs:
                self.unmatched.append(Unmatched(node.name, "Control-flow node: nothing to compare.", node.index))
            self._mixed.update(index for index in step.visit.writes if index not in outputs)  # a Call's arguments
            inputs = self.inputs_for(step, replay)
            computed = {i: x for i, x in zip(step.visit.reads, inputs.arrays) if self.model.tensors[i].data is None}
            self._noise.see(computed, outputs)
            alone = self._alone(replay, step, inputs, outputs) if inputs.changed and outputs else outputs
            found = {}
            for index, array in outputs.items():
                try:
                    found[index] = self.reference.values(index, alone.get(index, array))
                except UsageError as error:
                    self.unmatched.append(Unmatched(node.name, str(error), node.index))
                    self._note_unmatched(step, index, inputs)
            if found:
                self._measure_node(step, outputs, alone, found, inputs)
            replay.record(step, {i: alone[i] for i in alone if inputs.changed and i in outputs and i not in found})
        reason = "The run stops at or before it." if self.walk.failure else "This run never reaches it."
        self.unreached = [node for node in self.model.nodes if node.index not in reached]
        self.unmatched += [Unmatched(node.name, reason, node.index) for node in self.unreached]

    def _note_unmatched(self, step: Step, index: int, inputs: NodeInputs) -> None:
        node = step.visit.node
        self.rounding = coarsest(self.rounding, self.reference.weights_precision(node))
        if not inputs.isolated or not (traits(node).adapts or traits(node).moves or traits(node).shape_only):
            self._mixed.add(index)

    def inputs_for(self, step: Step, replay: Replay) -> NodeInputs:
        arrays, changed = replay.inputs(step), replay.is_affected(step)
        precision = self.reference.weights_precision(step.visit.node)
        isolated = not step.visit.returning
        if self.walk.timeline.float16:
            precision = coarsest(precision, "float16")
        for place, (index, ours) in enumerate(zip(step.visit.reads, arrays)):
            if ours.dtype.hasobject or step.visit.returning:
                isolated = False
            elif self.model.tensors[index].data is None:
                try:
                    theirs = self.reference.values(index, ours, step.visit.node)
                except UsageError:
                    isolated = isolated and index not in self._mixed
                    precision = coarsest(precision, self.rounding)
                    continue
                arrays[place] = stored_like(self.model, index, ours, theirs.real)
                changed = changed or not (arrays[place] is ours or np.array_equal(arrays[place], ours))
                precision = coarsest(precision, self._note_rounding(values_of(self.model, index, ours), theirs))
        return NodeInputs(arrays, precision, isolated, changed)

    def _alone(self, replay: Replay, step: Step, inputs: NodeInputs, outputs: Arrays) -> Arrays:
        """The node's results on the reference's inputs."""
        is_real = not any(quant_params_of(self.model, index, array) for index, array in outputs.items())
        if is_real and inputs.isolated and self.reference.has_same_node(step.visit.node):
            with suppress(UsageError):
                return {index: self.reference.values(index, array).real for index, array in outputs.items()}
        try:
            return replay.compute(step, inputs.arrays)
        except ModelError:
            return {}

    def _measure_node(
        self, step: Step, outputs: Arrays, alone: Arrays, found: dict[int, Values], inputs: NodeInputs
    ) -> None:
        self.rounding = coarsest(self.rounding, inputs.precision)
        # Rounding the reference's inputs to our steps would blame this node for it, so the reference takes ours.
        rerun = self._on_our_inputs(step) if inputs.precision == "int8" else None
        quantised = tuple(self._quantised_inputs(step)) if inputs.precision == "int8" else ()
        for index, theirs in found.items():
            ours = values_of(self.model, index, outputs[index])
            is_output = index in self.model.output_indices
            self._note_rounding(ours, theirs)
            total = measure_values(ours, theirs, self._gathered, is_output)
            own = None
            if rerun and index in rerun:
                own = measure_values(ours, rerun[index], "int8")
            elif not inputs.isolated and not inputs.changed:
                own = total
            elif index in alone:
                precision = inputs.precision if inputs.isolated else self._gathered
                own = measure_values(values_of(self.model, index, alone[index]), theirs, precision)
            total, own = total._replace(noise=self._noise[index]), own and own._replace(noise=self._noise[index])
            self.rows.append(Measurement(step, index, total, own, inputs.isolated or rerun is not None, quantised))
            if is_output:
                self.outputs[index] = total

    def _quantised_inputs(self, step: Step) -> Iterator[Measured]:
        for index, key in zip(step.visit.reads, step.reads):
            if self.model.tensors[index].data is None:
                with suppress(UsageError):
                    ours = self.walk.timeline.value(key)
                    made, read = self.reference.values(index, ours), self.reference.values(index, ours, step.visit.node)
                    if read.step and not made.step and not quant_params_of(self.model, index, ours):
                        yield measure_values(read, made, "int8")

    def _on_our_inputs(self, step: Step) -> dict[int, Values] | None:
        arrays = [self.walk.timeline.value(key) for key in step.reads]
        computed = ((i, x) for i, x in zip(step.visit.reads, arrays) if self.model.tensors[i].data is None)
        if not any(quant_params_of(self.model, index, array) for index, array in computed):
            return None
        return self.reference.on_our_inputs(step.visit.node, arrays)

    def effect(self, rows: Sequence[int]) -> dict[int, Measured] | None:
        """How our outputs move if the tensors of these rows take the reference's values. None if the run then fails."""
        key = tuple(rows)
        if key not in self._effects:
            tensors: dict[int, list[int]] = {}
            for row in (self.rows[place] for place in rows):
                tensors.setdefault(row.step.number, []).append(row.tensor)
            substitutes = {number: self._substitute(indices) for number, indices in tensors.items()}
            moved = outputs_with(self.walk, substitutes, "Following the error")
            effect = {i: self._moved(i, x) for i, x in (moved or {}).items() if not x.dtype.hasobject}
            self._effects[key] = None if moved is None else effect
        return self._effects[key]

    def node_rounding(self, row: Measurement) -> float:
        """The relative error that float16 explains in a node's own result."""
        if row.step.number not in self._node_roundings:
            arrays = self.inputs_for(row.step, Replay(self.walk)).arrays
            self._node_roundings[row.step.number] = self._float16.of_node(row.step, arrays)
        return self._node_roundings[row.step.number].get(row.tensor, math.inf)

    def output_rounding(self, index: int) -> float:
        """The relative error that float16 explains in an output."""
        return self._float16.of_outputs.get(index, math.inf)

    def _substitute(self, indices: list[int]) -> Substitute:
        def theirs(index: int) -> np.ndarray:
            ours = self._value(index)
            return stored_like(self.model, index, ours, self.reference.values(index, ours).real)

        return lambda _: {index: theirs(index) for index in indices}

    def _moved(self, index: int, array: np.ndarray) -> Measured:
        plain, moved = values_of(self.model, index, self._value(index)), values_of(self.model, index, array)
        return measure_values(plain, moved, self.rounding, is_output=True)._replace(noise=self._noise[index])

    def _value(self, index: int) -> np.ndarray:
        array = self.walk.value(index)
        if array is None:
            raise self.walk.failure or UsageError(f"{self.model.tensors[index].name} has no value.")
        return array

    def tensors(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Ours and the reference's, in real values and our layout, read or computed again."""
        ours = self._value(index)
        return values_of(self.model, index, ours).real, self.reference.values(index, ours).real
