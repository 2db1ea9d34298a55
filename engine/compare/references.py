"""What a run is compared with: here a device's dump and `benchmark`'s expected outputs."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.compare.metrics import Precision, Values, measure
from engine.files.benchmark import Expected
from engine.files.dumps import Dump, Dumped, dumped_name
from engine.inference.infer import check
from engine.inference.precision import quant_params_of, real_values
from engine.ir.graph import Node, Shape
from engine.model.model import Model


class Unmatched(NamedTuple):
    name: str
    reason: str
    node: int | None = None  # None for something that only the reference has


class Reference(ABC):
    name: str
    quantised = False  # whether it was computed in integers, where our model is not

    @abstractmethod
    def values(self, index: int, ours: np.ndarray, reader: Node | None = None) -> Values:
        """Its counterpart of one of our tensors, or a UsageError that says why there is none.

        With a `reader`, the values are to be fed to that node.
        """

    @abstractmethod
    def leftovers(self) -> list[Unmatched]:
        """What it holds that belongs to nothing in our model."""

    def weights_precision(self, node: Node) -> Precision:
        """How coarsely one side has rounded the weights that the other has in full."""
        return "float32"


def values_of(model: Model, index: int, array: np.ndarray) -> Values:
    quant_params = quant_params_of(model, index, array)
    step = float(quant_params.scales.max()) if quant_params else None
    return Values(
        np.asarray(real_values(model, index, array)), step, "float16" if array.dtype == np.float16 else "float32"
    )


def _without_ones(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def rearranged(theirs: np.ndarray, ours: np.ndarray) -> np.ndarray:
    """`theirs` in our layout if it has the other one. Where the sizes allow both, the values decide."""
    moved = [np.moveaxis(theirs, 1, -1), np.moveaxis(theirs, -1, 1)] if theirs.ndim > 2 else []
    fitting = [x.reshape(ours.shape) for x in (theirs, *moved) if _without_ones(x.shape) == _without_ones(ours.shape)]
    if len(fitting) > 1:
        return max(fitting, key=lambda candidate: measure(ours, candidate).cosine)
    return fitting[0] if fitting else theirs


class DumpReference(Reference):
    """`model` is the debugger's `sized` one."""

    def __init__(self, model: Model, dump: Dump) -> None:
        self.name = dump.name if len(dump.runs) == 1 else f"{dump.name} (run {dump.run} of {len(dump.runs)})"
        self._model, self._dump, self._specs = model, dump, check(model).specs
        self._names = Counter(map(dumped_name, model.nodes))

    def _files(self, node: Node, side: str, index: int) -> list[Dumped]:
        place = (node.inputs if side == "input" else node.outputs).index(index)
        name = dumped_name(node)
        return self._dump.files.get((name, side, place), []) if self._names[name] == 1 else []

    def stored(self, index: int, ours: np.ndarray, reader: Node | None = None) -> np.ndarray:
        """A tensor as the device had it, from the file of the node that made it or of any that read it."""
        model, spec = self._model, self._specs[index]
        maker = model.nodes[model.producers[index]] if index in model.producers else None
        files = (reader and self._files(reader, "input", index)) or (maker and self._files(maker, "output", index))
        others = (self._files(model.nodes[node], "input", index) for node in model.consumers.get(index, ()))
        files = files or next(filter(None, others), None)
        if not files:
            if maker and self._names[dumped_name(maker)] > 1:
                raise UsageError("Several nodes have this name, so their files overwrite each other.")
            raise UsageError("The dump has no file for it.")
        file, layout = next((f for f in files if f.shape == ours.shape), files[-1]), spec.format if spec else "NHWC"
        array = file.array(ours, layout)
        return rearranged(array, ours) if {file.format, layout} == {"NHWC", "NCHW"} else array

    def values(self, index: int, ours: np.ndarray, reader: Node | None = None) -> Values:
        array = self.stored(index, ours, reader)
        quant_params = quant_params_of(self._model, index, ours)
        if quant_params and array.dtype == ours.dtype and (quant_params.axis is None or array.shape == ours.shape):
            return Values(
                quant_params.real(array), float(quant_params.scales.max())
            )  # a dump does not record dynamic scales
        return values_of(self._model, index, array)

    def leftovers(self) -> list[Unmatched]:
        names = dict.fromkeys(name for name, _, _ in self._dump.files if name not in self._names)
        return [Unmatched(name, "The model has no node of this name.") for name in names]

    def inputs(self) -> dict[int, np.ndarray]:
        """Those of the model's inputs that the dump holds, for `Debugger.feed`."""
        found = {}
        for tensor in self._model.inputs:
            readers = (self._model.nodes[node] for node in self._model.consumers.get(tensor.index, ()))
            if any(self._files(reader, "input", tensor.index) for reader in readers):
                blank = np.broadcast_to(np.zeros((), tensor.dtype), [max(size, 1) for size in tensor.shape or ()])
                found[tensor.index] = self.stored(tensor.index, blank)
        return found


class ExpectedReference(Reference):
    def __init__(self, model: Model, name: str, outputs: Sequence[Expected]) -> None:
        self.name, self._model = name, model
        waiting: dict[str, list[Expected]] = {}
        for output in reversed(outputs):
            waiting.setdefault(output.name, []).append(output)
        self._arrays = {t.index: waiting[t.name].pop().values for t in model.outputs if waiting.get(t.name)}
        self._spare = [output.name for left in waiting.values() for output in left]
        if len(outputs) == len(model.outputs) == 1:  # whatever it is called, it can be nothing else
            self._arrays, self._spare = {model.output_indices[0]: outputs[0].values}, []

    def values(self, index: int, ours: np.ndarray, reader: Node | None = None) -> Values:
        if index not in self._arrays:
            is_output = index in self._model.output_indices
            raise UsageError("The file has no output of this name." if is_output else "The file has only outputs.")
        array = self._arrays[index]
        if _without_ones(array.shape) == _without_ones(ours.shape):
            array = array.reshape(ours.shape)
        quant_params = quant_params_of(self._model, index, ours)
        if quant_params is None or array.shape != ours.shape:
            with np.errstate(over="ignore"):
                return Values(array.astype(np.float32) if ours.dtype.kind == "f" else array)
        # `benchmark` takes a quantised output's integers, but a file from the float model has real values.
        return Values(
            quant_params.real(array) if (array == np.trunc(array)).all() else array, float(quant_params.scales.max())
        )

    def leftovers(self) -> list[Unmatched]:
        names = ", ".join(tensor.name for tensor in self._model.outputs[:8])
        return [Unmatched(name, f"The model's outputs are {names}.") for name in self._spare]
