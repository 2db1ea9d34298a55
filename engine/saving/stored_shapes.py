"""The shapes and types that a saved file stores on its results."""

from engine.format.schema import OPAQUE
from engine.inference.infer import check
from engine.inference.report import Report
from engine.ir.graph import Tensor
from engine.ir.spec import Spec
from engine.model.model import Model
from engine.ops import traits


def refreshed(model: Model) -> list[Tensor]:
    """The model's tensors, with what the check infers in place of what was stored.

    A shape that an edit may have changed and that cannot be inferred is dropped, so that nothing goes by a stale one.
    A broken model keeps the shapes of its last working state: they are evidence of what went wrong, and the runtime
    infers its own. But beside a resized input they would be false evidence, and go.
    A shape that the file left out stays out, unless it lies behind an edit.
    """
    report = check(model)
    original = model.original
    built = model.source is None
    tensors = list(model.tensors)
    touched = _behind_edits(model)
    resized = any(edit.on == "input" for edit in model.edits)
    stored = refreshed(original) if built and model is not original else original.tensors
    results = {*model.producers, *(index for subgraph in model.subgraphs[1:] for index in subgraph.inputs)}
    for index in results.difference(model.input_indices):
        added = index >= len(stored)
        tensor = tensors[index] if added else stored[index]._replace(quantisation=tensors[index].quantisation)
        tensors[index] = tensor
        spec = report.specs[index]
        if spec is None or spec.trust == "blocked":
            tensors[index] = tensor._replace(shape=None) if resized and index in touched else tensor
            continue
        if spec.dtype == OPAQUE and spec.trust == "inferred":
            if (built or added) and not _is_handle(model, spec):
                tensors[index] = tensor._replace(shape=None, dtype=OPAQUE)
        elif spec.dims is None and index in touched:
            tensors[index] = tensor._replace(shape=None, dtype=spec.dtype)
        elif not report.errors or resized or added or (built and model is original):
            shape = spec.dims if spec.dims is not None and (built or tensor.shape or index in touched) else tensor.shape
            dtype = tensor.dtype if tensor.dtype == OPAQUE else spec.dtype
            layout = spec.format if built or added else tensor.format
            tensors[index] = tensor._replace(shape=shape, dtype=dtype, format=layout)
    for tensor in tensors[len(original.tensors) :]:
        if tensor.data and (label := _layout_beside(model, report, tensor)):
            tensors[tensor.index] = tensor._replace(format=label)
    return tensors


def _layout_beside(model: Model, report: Report, constant: Tensor) -> str | None:
    """The label of the data that a new constant meets. The runtime's arithmetic may hand on either input's label."""
    readers = (report.nodes[index] for index in model.consumers.get(constant.index, ()) if index in report.nodes)
    return next((spec.format for reader in readers for spec in reader.inputs if not spec.constant), None)


def _is_handle(model: Model, spec: Spec) -> bool:
    producer = model.producers.get(spec.tensor)
    return producer is not None and traits(model.nodes[producer]).makes_handle


def _behind_edits(model: Model) -> set[int]:
    """The tensors that an edit can reach. Through branches and loops, that may be any."""
    if model.edits and len(model.subgraphs) > 1:
        return set(range(len(model.tensors)))
    touched = {tensor.index for tensor in model.tensors if tensor is not model.stored(tensor.index)}
    for index in model.subgraphs[0].nodes:
        node = model.nodes[index]
        if node not in model.original.nodes or not touched.isdisjoint(node.inputs):
            touched.update(node.outputs)
    return touched
