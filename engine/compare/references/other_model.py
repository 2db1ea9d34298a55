"""Another model's run as the reference: another export, another precision, or the model before its edits."""

from collections.abc import Sequence

import numpy as np

from engine.base.errors import ModelError, UsageError, some_of
from engine.compare.metrics import Precision, Values, measure
from engine.compare.references.axes import inverse, reordered
from engine.compare.references.base import Change, Reference, Unmatched, order_note, shaped_like, stored_like, values_of
from engine.compare.references.changes import changes
from engine.compare.references.pairing import Counterpart, Pairing, computed_inputs, paired_inputs
from engine.compare.replay import Replay
from engine.execution.debugger import Debugger
from engine.execution.walk import Walk
from engine.inference.precision import has_int8_nodes, quant_params_of, real_values
from engine.ir.graph import Node, fits
from engine.model.model import Model
from engine.ops import traits


def on_same_inputs(ours: Debugger, other: Model) -> Debugger:
    """A debugger for `other`, fed our inputs in its own layout and precision."""
    arrays = {}
    same_origin = other.original is ours.model.original
    for index, (twin, order) in paired_inputs(ours.sized, other).items():
        array = reordered(ours.tensor(index), inverse(order))
        tensor = other.tensors[twin]
        resized_alike = not same_origin and ours.model.stored(index).shape == tensor.shape
        if tensor.shape is not None and not fits(array.shape, tensor.shape) and not resized_alike:
            name = "The unedited model" if same_origin else other.name
            raise UsageError(
                f"{name} takes {tensor.name} as {list(tensor.shape)}, not {list(array.shape)}, so it cannot run on "
                "these inputs as it is stored: compare with an export at this size."
            )
        if not same_origin:
            array = np.asarray(real_values(ours.sized, index, array))
            if quant_params := quant_params_of(other, twin):
                array = quant_params.quantised(array, tensor.dtype)
        arrays[twin] = array
    return Debugger(other, arrays)


class ModelReference(Reference):
    reruns = by_definition = True

    def __init__(self, ours: Debugger, theirs: Debugger, name: str | None = None) -> None:
        self.name = name or theirs.model.name
        self.quantised = has_int8_nodes(theirs.model)
        self.model = theirs.model
        self._ours, self.walk = Walk(ours.timeline), Walk(theirs.timeline)
        self._steps = {step.visit.node.index: step for step in self.walk.latest}
        self._replay = Replay(self.walk)
        self.pairing = Pairing(ours.sized, theirs.sized, self._likeness)

    def _likeness(self, index: int, twin: Counterpart) -> float:
        ours, theirs = self._ours.value(index), self.walk.value(twin.tensor)
        if ours is None or theirs is None or ours.dtype.hasobject or theirs.dtype.hasobject:
            return -2
        real = values_of(self._ours.timeline.model, index, ours).real
        other = reordered(values_of(self.walk.timeline.model, twin.tensor, theirs).real, twin.order)
        return measure(real, other).cosine if other.shape == real.shape else -2

    def values(self, index: int, ours: np.ndarray, reader: Node | None = None) -> Values:
        twin = self._as_read(index, reader) or self.pairing.tensors.get(index)
        if twin is None:
            raise UsageError(f"{self.name} has no node that corresponds to it.")
        array = self.walk.value(twin.tensor)
        if array is None or array.dtype.hasobject:
            raise UsageError(f"The run of {self.name} {'stops before' if self.walk.failure else 'never reaches'} it.")
        return self._in_our_layout(twin, array, ours)

    def _in_our_layout(self, twin: Counterpart, array: np.ndarray, ours: np.ndarray) -> Values:
        values = values_of(self.pairing.theirs, twin.tensor, array)
        real = reordered(values.real, twin.order)
        return values._replace(real=real if self.pairing.same_origin else shaped_like(real, ours.shape))

    def _twin(self, node: Node) -> Node | None:
        return self.pairing.theirs.nodes[self.pairing.nodes[node.index]] if node.index in self.pairing.nodes else None

    def _as_read(self, index: int, reader: Node | None) -> Counterpart | None:
        """What the reader's twin gets in its place, which may have gone through a quantiser."""
        twin = reader and self._twin(reader)
        return self.pairing.among_inputs(index, twin) if twin else None

    def has_same_node(self, node: Node) -> bool:
        ours, theirs = self.pairing.ours, self.pairing.theirs
        if self._twin(node) is not node or self._ours.timeline.float16 != self.walk.timeline.float16:
            return False
        same_tensors = all(ours.tensors[index] is theirs.tensors[index] for index in node.inputs + node.outputs)
        paired = (
            self.pairing.tensors.get(index) == (index, ()) for index in (*computed_inputs(ours, node), *node.outputs)
        )
        return same_tensors and all(paired)

    def on_our_inputs(self, node: Node, inputs: Sequence[np.ndarray]) -> dict[int, Values] | None:
        ours = self.pairing.ours
        theirs = self.pairing.theirs
        twin = self._twin(node)
        real = {i: values_of(ours, i, x).real for i, x in zip(node.inputs, inputs) if ours.tensors[i].data is None}
        if twin is None:
            keeps_cells = traits(node).adapts and not traits(node).moves and node.inputs[0] in real
            return {node.outputs[0]: Values(real[node.inputs[0]])} if keeps_cells else None
        places = [self._as_read(index, node) for index in real]
        given = {at.tensor: reordered(array, inverse(at.order)) for at, array in zip(places, real.values()) if at}
        step = self._steps.get(twin.index)
        if step is None or given.keys() != set(computed_inputs(theirs, twin)):
            return None
        try:
            arrays = zip(step.visit.reads, self._replay.inputs(step))
            results = self._replay.compute(
                step, [stored_like(theirs, i, x, given[i]) if i in given else x for i, x in arrays]
            )
        except ModelError:
            return None
        found = {}
        for index, other in zip(node.outputs, twin.outputs):
            order = self.pairing.order_between(index, other)
            array = self._ours.value(index)
            if order is None or array is None:
                return None
            found[index] = self._in_our_layout(Counterpart(other, order), results[other], array)
        return found

    def weights_precision(self, node: Node) -> Precision:
        pairing = self.pairing
        twin = self._twin(node)
        inputs = zip(node.inputs, twin.inputs if twin else ())
        pairs = ((pairing.ours.tensors[a], pairing.theirs.tensors[b]) for a, b in inputs)
        kinds = {(a.dtype.kind + b.dtype.kind) for a, b in pairs if a.data and b.data and a.dtype != b.dtype}
        return "int8" if kinds & {"fi", "if", "fu", "uf"} else "float16" if "ff" in kinds else "float32"

    def failure(self) -> str | None:
        for _ in self.walk.computed(self.walk.latest, "Running the other model"):
            pass
        error = self.walk.failure
        return f"The run of {self.name} stops early: {error.diagnostics[0].message.rstrip('.')}." if error else None

    def missing_outputs(self) -> list[str]:
        return self.pairing.missing_outputs

    def leftovers(self) -> list[Unmatched]:
        return [Unmatched(node.name, f"Only {self.name} has this node.") for node in self.pairing.spare()]

    def notes(self) -> list[str]:
        paired = self.pairing.tensors
        moved = [t.name for t in self.pairing.ours.outputs if t.index in paired and paired[t.index].order]
        notes = [f"{self.name} gives {some_of(moved)} in the other layout."] if moved else []
        ours, theirs = self.pairing.ours, self.pairing.theirs
        for what, ends, twins in (("inputs", ours.inputs, theirs.inputs), ("outputs", ours.outputs, theirs.outputs)):
            listed = {twin.index: place for place, twin in enumerate(twins)}
            places = [listed.get(paired[end.index].tensor) if end.index in paired else None for end in ends]
            notes += order_note(self.name, what, ends, places)
        return notes

    def changes(self) -> list[Change]:
        return changes(self.pairing)
