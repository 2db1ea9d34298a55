"""Another model's run as the reference: another export, another precision, or the model before its edits."""

import numpy as np

from engine.base.errors import UsageError
from engine.compare.metrics import Precision, Values, measure
from engine.compare.pairing import Pairing, paired_inputs
from engine.compare.references import Reference, Unmatched, rearranged, values_of
from engine.execution.debugger import Debugger
from engine.execution.walk import Walk
from engine.files.layout import FIRST, LAST, shape_to
from engine.inference.precision import is_simulated, quant_params_of, real_values
from engine.ir.graph import Node, fits
from engine.model.model import Model


def on_same_inputs(ours: Debugger, other: Model) -> Debugger:
    """A debugger for `other`, fed our inputs in its own layout and precision."""
    arrays = {}
    for index, twin in paired_inputs(ours.model, other).items():
        array, tensor = ours.tensor(index), other.tensors[twin]
        if other.original is not ours.model.original:
            array, declared = np.asarray(real_values(ours.sized, index, array)), tensor.shape or ()
            layouts = (ours.model.tensors[index].format, tensor.format)
            stay = fits(array.shape, declared)
            if array.ndim > 2 and (not stay or (array.ndim == 4 and set(layouts) == {"NHWC", "NCHW"})):
                if fits(shape_to(FIRST, array.shape), declared) and (not stay or layouts[1] == "NCHW"):
                    array = np.moveaxis(array, -1, 1)
                elif fits(shape_to(LAST, array.shape), declared):
                    array = np.moveaxis(array, 1, -1)
                elif array.ndim == 4 and set(layouts) == {"NHWC", "NCHW"}:
                    array = np.moveaxis(array, -1, 1) if layouts[1] == "NCHW" else np.moveaxis(array, 1, -1)
            if quant_params := quant_params_of(other, twin):
                array = quant_params.quantised(array, tensor.dtype)
        arrays[twin] = array
    return Debugger(other, arrays)


class RunReference(Reference):
    def __init__(self, ours: Debugger, theirs: Debugger, name: str | None = None) -> None:
        self.name, self.quantised = name or theirs.model.name, is_simulated(theirs.model)
        self._ours, self._theirs = Walk(ours.timeline), Walk(theirs.timeline)
        self._specs = ours.report.specs, theirs.report.specs
        self.pairing = Pairing(ours.sized, theirs.sized, self._likeness)

    def _likeness(self, index: int, twin: int) -> float:
        ours, theirs = self._ours.value(index), self._theirs.value(twin)
        if ours is None or theirs is None or ours.dtype.hasobject or theirs.dtype.hasobject:
            return -2
        real = values_of(self._ours.timeline.model, index, ours).real
        other = rearranged(values_of(self._theirs.timeline.model, twin, theirs).real, real)
        return measure(real, other).cosine if other.shape == real.shape else -2

    def values(self, index: int, ours: np.ndarray, reader: Node | None = None) -> Values:
        pairing = self.pairing
        twin = pairing.tensors.get(index, pairing.stand_ins.get(index) if reader else None)
        if twin is None:
            raise UsageError(f"{self.name} has no node that corresponds to it.")
        array = self._theirs.value(twin)
        if array is None or array.dtype.hasobject:
            raise UsageError(
                f"The run of {self.name} {'stops before' if self._theirs.failure else 'never reaches'} it."
            )
        values = values_of(pairing.theirs, twin, array)
        # Where shape and layout agree, values in another order are a fault to be found, and not to be put right.
        layouts = {spec.format for spec in (self._specs[0][index], self._specs[1][twin]) if spec}
        if pairing.same_origin or (index in pairing.tensors and array.shape == ours.shape and len(layouts) == 1):
            return values
        real = rearranged(values.real, ours)
        if index not in pairing.tensors and (real.shape != ours.shape or measure(ours, real).cosine < 0.9):
            raise UsageError(f"{self.name} has its values in another order.")
        return values._replace(real=real)

    def weights_precision(self, node: Node) -> Precision:
        pairing = self.pairing
        twin = pairing.theirs.nodes[pairing.nodes[node.index]].inputs if node.index in pairing.nodes else ()
        pairs = ((pairing.ours.tensors[a], pairing.theirs.tensors[b]) for a, b in zip(node.inputs, twin))
        kinds = {(a.dtype.kind + b.dtype.kind) for a, b in pairs if a.data and b.data and a.dtype != b.dtype}
        return "int8" if kinds & {"fi", "if", "fu", "uf"} else "float16" if "ff" in kinds else "float32"

    def leftovers(self) -> list[Unmatched]:
        return [Unmatched(node.name, f"Only {self.name} has this node.") for node in self.pairing.spare()]
