"""The ONNX model that ours was converted from, as the reference."""

import math

import numpy as np

from engine.base import limits
from engine.base.errors import UsageError, some_of
from engine.base.memory import set_aside
from engine.compare.metrics import Precision, Values, measure_values
from engine.compare.references.axes import Order, changes_layout, composed, inverse, permutation_of, reordered
from engine.compare.references.base import Reference, order_note, shaped_like, values_of
from engine.compare.references.onnx_run import Source as Source
from engine.compare.references.onnx_run import SourceInput, SourceNode
from engine.compare.references.pairing import computed_inputs
from engine.compare.references.source_graph import Located, SourceGraph, onnx_kinds
from engine.compare.tolerance import Tolerance
from engine.execution.debugger import Debugger
from engine.files.fitting import without_ones
from engine.files.layout import FIRST, LAST, order_to, shape_to
from engine.inference.precision import quant_params_of
from engine.ir.graph import Node, Shape, Tensor, fits
from engine.ops import traits

_RESEMBLES = 0.8  # the cosine from which a tensor can be the counterpart of a node that is wrong


class SourceReference(Reference):
    """Tensors are paired as they are asked for: by the names that the converter keeps, or else by structure."""

    reruns = by_definition = True

    def __init__(self, debugger: Debugger, source: Source) -> None:
        self.name, self.source, self._model = source.name, source, debugger.sized
        self._graph = SourceGraph(source, self._model)
        self._found: dict[int, Located | None] = {}  # by our tensor
        self._nearest: dict[int, list[str]] = {}  # for one with no counterpart, those of its nearest ancestors
        self._outputs = _paired(self._model.outputs, source.outputs)
        self._failure: str | None = None
        self._arrays: dict[str, np.ndarray] = {}
        self._run(debugger)

    def _run(self, debugger: Debugger) -> None:
        source, model = self.source, self._model
        names = _paired(model.inputs, [value.name for value in source.inputs])
        if len(names) < len(source.inputs):
            theirs, ours = (some_of([value.name for value in side.inputs]) for side in (source, model))
            raise UsageError(f"{source.name} takes {theirs}, and the model {ours}. Is it this model's source?")
        by_name, feed = {value.name: value for value in source.inputs}, {}
        for index, name in names.items():
            array = values_of(model, index, debugger.tensor(index)).real
            order = _input_order(model.tensors[index], array.shape, by_name[name], source.name)
            feed[name] = np.array(reordered(array, inverse(order)), by_name[name].dtype, order="C")
            self._found[index] = Located(name, order)
        cells = sum(math.prod(spec.dims) for spec in debugger.report.specs if spec and spec.dims and not spec.constant)
        self._only_outputs = 8 * cells > limits.RUN_BYTES  # unfused, it has about twice our tensors
        try:
            wanted = [] if self._only_outputs else [*filter(None, self._graph.makers)]
            self._arrays = set_aside(source.run(feed, wanted))
        except RuntimeError as error:
            self._failure = f"onnxruntime cannot run {self.name}: {str(error).strip().rstrip('.'):.500}."

    def values(self, index: int, ours: np.ndarray, reader: Node | None = None) -> Values:
        if index not in self._found and self._arrays:
            self._found[index] = self._find(index, ours)
        found = self._found.get(index)
        if found is None or found.tensor not in self._arrays:
            raise UsageError(f"{self.name} {'does not run' if self._failure else 'has no tensor for it'}.")
        return self._values_at(found, ours)

    def _values_at(self, found: Located, ours: np.ndarray) -> Values:
        array = shaped_like(reordered(self._arrays[found.tensor], found.order), ours.shape)
        if array.dtype == np.float16:
            return Values(array.astype(np.float32), "float16")
        return Values(array)

    def _find(self, index: int, ours: np.ndarray) -> Located | None:
        model = self._model
        node = model.nodes[model.producers[index]] if index in model.producers else None
        found = self._find_result(node, index, ours) if node else None
        if found and found.tensor not in self.source.outputs and self._may_be_cut(index):
            self._outputs.pop(index, None)  # the model was cut here, so this is not the output that stands in its place
        if index in self._outputs:
            name = self._outputs[index]
            # An app reads an output as it is, so only a layout that its very shape declares is allowed for.
            moved = found and found.tensor == name and changes_layout(found.order)
            return found if moved and self._arrays[name].shape != ours.shape else Located(name)
        if found is None and node:
            self._nearest[index] = [start.tensor for start in self._starts(node)][:4]
        return found

    def _may_be_cut(self, index: int) -> bool:
        """Whether it is an output that the source does not have by that name."""
        return index in self._model.output_indices and self._model.tensors[index].name not in self.source.outputs

    def _agrees(self, index: int, ours: np.ndarray, found: Located) -> bool:
        measured = measure_values(values_of(self._model, index, ours), self._values_at(found, ours), "float32")
        return Tolerance().judge(measured, own=True).passes

    def _starts(self, node: Node) -> list[Located]:
        starts = []
        for index in computed_inputs(self._model, node):
            found = self._found.get(index)
            starts += [found] if found else [Located(name) for name in self._nearest.get(index, ())]
        return list(dict.fromkeys(starts))

    def _find_result(self, node: Node, index: int, ours: np.ndarray) -> Located | None:
        graph = self._graph
        place = node.outputs.index(index)
        read = [self._found.get(i) for i in computed_inputs(self._model, node)]
        if traits(node).shape_only and any(found is None or found.order for found in read):
            return None  # it gives the sizes in our layout
        if node.index in graph.first or node.index in graph.last:
            chain = [graph.last[node.index]] if node.index in graph.last else graph.fused(node, graph.first[node.index])
            ends = [self._located(node, made.outputs[place], ours) for made in chain if place < len(made.outputs)]
            # What follows a cut was not fused into the node, however well it would fit there.
            agreeing = (found for found in reversed(ends) if found and self._agrees(index, ours, found))
            cut = next(agreeing, None) if self._may_be_cut(index) else None
            return cut or (ends[-1] if place < len(chain[-1].outputs) else None)
        if traits(node).adapts:
            return self._passed_on(node, read[0], index, ours) if read and read[0] else None
        return self._by_structure(node, index, ours)

    def _passed_on(self, node: Node, read: Located, index: int, ours: np.ndarray) -> Located | None:
        """A Transpose or a quantiser that the converter added has the values that it reads."""
        theirs = self._arrays.get(read.tensor)
        order = permutation_of(self._model, node) or ()
        is_real = ours.dtype.kind == "f" or quant_params_of(self._model, index, ours) is not None
        if theirs is None or theirs.ndim != ours.ndim or is_real != (theirs.dtype.kind == "f"):
            return None
        return Located(read.tensor, composed(read.order, order))

    def _located(self, node: Node, name: str, ours: np.ndarray) -> Located | None:
        """That tensor, with the order of axes that the two graphs give it."""
        theirs = self._arrays.get(name)
        if theirs is None:
            return None
        order = self._order(node, name, theirs.ndim)
        usual = [order, (), *(order_to(layout, theirs.ndim) for layout in (LAST, FIRST))]
        fitting = (o for o in usual if without_ones(reordered(theirs, o).shape) == without_ones(ours.shape))
        return Located(name, composed(next(fitting, order)))

    def _order(self, node: Node, name: str, rank: int) -> Order:
        if traits(node).layouts:
            return order_to(LAST, rank)
        mine = permutation_of(self._model, node) if traits(node).adapts else None
        for start in self._starts(node) if traits(node).keeps_axes or mine else ():
            if start.tensor in self._arrays and self._arrays[start.tensor].ndim == rank:
                for tensor, order in self._graph.downstream(start):
                    if tensor == name:
                        order = composed(order, mine or ())
                        return order if mine is None or (start.order and changes_layout(order)) else ()
        return ()

    def _by_structure(self, node: Node, index: int, ours: np.ndarray) -> Located | None:
        """Close behind its inputs: a tensor with its values, a node of its kind, or a tensor that resembles its own."""
        graph = self._graph
        starts = self._starts(node)
        mine = values_of(self._model, index, ours)
        near = dict.fromkeys(tensor for start in starts for tensor, _ in graph.downstream(start))
        is_real = mine.real.dtype.kind == "f"
        cosines = {}
        for name in near:
            array = self._arrays.get(name)
            if array is None or array.size != ours.size or is_real != (array.dtype.kind == "f"):
                continue
            found = self._located(node, name, ours)
            assert found
            measured = measure_values(mine, self._values_at(found, ours), "float32")
            if measured.precision == "float32" and Tolerance().judge(measured, own=True).passes:
                graph.claim(graph.makers[name])
                return found
            cosines[found] = measured.difference.cosine if measured.difference else -1
        if traits(node).moves and len(node.inputs) <= 2:
            return None  # most likely one that the converter added
        place = node.outputs.index(index)
        kinds = onnx_kinds(node)
        firsts = [first for start in starts[:1] for first in graph.unclaimed_readers(start.tensor, kinds)]
        ends = {name for first in firsts for name in graph.fused(node, first)[-1].outputs[place : place + 1]}
        candidates = [found for found in cosines if found.tensor in ends]
        candidates = candidates or [found for found, cosine in cosines.items() if is_real and cosine > _RESEMBLES]
        return max(candidates, key=cosines.__getitem__, default=None)

    def counterparts(self, node: Node) -> list[SourceNode]:
        """The nodes of the source that this one does the work of."""
        found = self._found.get(node.outputs[0]) if node.outputs else None
        return self._graph.between({start.tensor for start in self._starts(node)}, found.tensor) if found else []

    def weights_precision(self, node: Node) -> Precision:
        constants = [tensor for tensor in (self._model.tensors[index] for index in node.inputs) if tensor.data]
        if any(tensor.dtype.kind != "f" and quant_params_of(self._model, tensor.index) for tensor in constants):
            return "int8"
        return "float16" if any(tensor.dtype == np.float16 for tensor in constants) else "float32"

    def failure(self) -> str | None:
        return self._failure

    def missing_outputs(self) -> list[str]:
        return [name for name in self.source.outputs if name not in self._outputs.values()]

    def notes(self) -> list[str]:
        moved = [name for index, name in self._outputs.items() if (found := self._found.get(index)) and found.order]
        notes = [f"{self.name} gives {some_of(moved)} in the other layout."] if moved else []
        listed = {name: place for place, name in enumerate(self.source.outputs)}
        places = [listed.get(self._outputs.get(index, "")) for index in self._model.output_indices]
        notes += order_note(self.name, "outputs", self._model.outputs, places)
        return (
            [*notes, "Its tensors would not fit in memory, so only its outputs count."] if self._only_outputs else notes
        )


def _paired(ours: list[Tensor], theirs: list[str]) -> dict[int, str]:
    """By name, and if equally many are left, those in order."""
    pairs = {tensor.index: tensor.name for tensor in ours if tensor.name in theirs}
    mine = [tensor.index for tensor in ours if tensor.index not in pairs]
    others = [name for name in theirs if name not in pairs.values()]
    return pairs | dict(zip(mine, others)) if len(mine) == len(others) else pairs


def _input_order(tensor: Tensor, shape: Shape, theirs: SourceInput, source: str) -> Order:
    """The converter makes every input of four axes channels-last, unless it is told otherwise."""
    declared = theirs.shape if theirs.shape is not None else (-1,) * len(shape)
    if (
        len(shape) == 4
        and fits(shape_to(FIRST, shape), declared)
        and (tensor.format != "NCHW" or not fits(shape, declared))
    ):
        return order_to(LAST, 4)
    if not fits(shape, declared):
        raise UsageError(
            f"{source} takes {theirs.name} as {list(declared)}, which is not {list(shape)} in either layout: "
            "compare with an export at this size."
        )
    return ()
