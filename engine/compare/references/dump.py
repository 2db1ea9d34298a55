"""A device's dump as the reference."""

from collections import Counter

import numpy as np

from engine.base.errors import UsageError
from engine.compare.metrics import Values, measure
from engine.compare.references.base import Reference, Unmatched, values_of
from engine.files.dumps import Dump, Dumped, dumped_name
from engine.files.layout import FIRST, LAST, array_to, shape_to
from engine.inference.infer import check
from engine.ir.graph import Node
from engine.ir.quantisation import Dynamic, carried_quant_params
from engine.model.model import Model
from engine.ops import traits


class DumpReference(Reference):
    """`model` is the debugger's `sized` one."""

    def __init__(self, model: Model, dump: Dump) -> None:
        self.name = dump.name if len(dump.runs) == 1 else f"{dump.name} (run {dump.run} of {len(dump.runs)})"
        self._model = model
        self._dump = dump
        self._specs = check(model).specs
        self._names = Counter(map(dumped_name, model.nodes))
        self._as_inputs: dict[int, list[Dumped]] = {}  # by tensor, the files of its first reader that has any

    def _files(self, node: Node, side: str, index: int) -> list[Dumped]:
        indices = node.inputs if side == "input" else node.outputs
        name = dumped_name(node)
        if index not in indices or self._names[name] > 1:
            return []
        return self._dump.files.get((name, side, indices.index(index)), [])

    def _read_by_any(self, index: int) -> list[Dumped]:
        if index not in self._as_inputs:
            readers = (self._model.nodes[node] for node in self._model.consumers.get(index, ()))
            self._as_inputs[index] = next(filter(None, (self._files(node, "input", index) for node in readers)), [])
        return self._as_inputs[index]

    def _stored(self, index: int, ours: np.ndarray, reader: Node | None = None) -> np.ndarray:
        """A tensor as the device had it, from the file of the node that made it or of any that read it."""
        model, spec = self._model, self._specs[index]
        maker = model.nodes[model.producers[index]] if index in model.producers else None
        files = (reader and self._files(reader, "input", index)) or (maker and self._files(maker, "output", index))
        files = files or self._read_by_any(index)
        if not files:
            if maker and self._names[dumped_name(maker)] > 1:
                raise UsageError("Several nodes have this name, so their files overwrite each other.")
            raise UsageError("The dump has no file for it.")
        file = next((f for f in files if f.shape == ours.shape), files[-1])
        layout = spec.format if spec else "NHWC"
        array, *others_possible = file.readings(ours, layout)
        if others_possible and array.shape == ours.shape:
            array = max(array, *others_possible, key=lambda reading: measure(ours, reading).cosine)
        if {file.format, layout} != {"NHWC", "NCHW"}:
            return array
        # Labels are often stale, so where the sizes allow both orders, only an operator's fixed layout is trusted.
        ours_is = LAST if layout == "NHWC" else FIRST
        certain = array.shape != ours.shape or bool(maker and traits(maker).layouts and ours_is == LAST)
        return array_to(ours_is, array) if certain and shape_to(ours_is, array.shape) == ours.shape else array

    def values(self, index: int, ours: np.ndarray, reader: Node | None = None) -> Values:
        array = self._stored(index, ours, reader)
        if carried_quant_params(ours) and (array.dtype, array.shape) == (ours.dtype, ours.shape):
            dynamic = array.view(Dynamic)  # a dump does not record the scales that a run chose
            dynamic.quant_params = carried_quant_params(ours)
            array = dynamic
        return values_of(self._model, index, array)

    def leftovers(self) -> list[Unmatched]:
        names = dict.fromkeys(name for name, _, _ in self._dump.files if name not in self._names)
        return [Unmatched(name, "The model has no node of this name.") for name in names]

    def inputs(self) -> dict[int, np.ndarray]:
        """Those of the model's inputs that the dump holds, for `Debugger.feed`."""
        found = {}
        for tensor in self._model.inputs:
            if self._read_by_any(tensor.index):
                blank = np.broadcast_to(np.zeros((), tensor.dtype), [max(size, 1) for size in tensor.shape or ()])
                found[tensor.index] = self._stored(tensor.index, blank)
        return found
