"""Writes a model: one that was built is encoded whole, and one that was loaded as changes to its file."""

import filecmp
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from engine.base import limits
from engine.base.atomic import replacing
from engine.base.errors import UsageError
from engine.format.read import Table
from engine.format.schema import OPAQUE, OPERATOR_NUMBERS, TYPE_NUMBERS, schema_fields
from engine.format.source import Blob, Source
from engine.format.splice import Patch, Splice, spliced
from engine.format.write import encoded
from engine.ir.graph import Node, Subgraph, Tensor
from engine.model.model import Model
from engine.saving.stored_shapes import refreshed

_CONSTANT, _RESULT = 0, 2  # a tensor's nodeType
_MINDIR = 3  # a graph's fmkType
_EMPTY_LIST = np.array([TYPE_NUMBERS[np.dtype("float32")], 0, 0], "<i4").tobytes()  # element type, rank and count


def to_bytes(model: Model) -> bytes:
    """The content of the model's file. External weights stay in their own files, which belong beside it."""
    return b"".join(_content(model).chunks())


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model's file whole or not at all. It may be the one that the model was loaded from."""
    content = _content(model)
    source, target = content.source, Path(path).absolute()
    with replacing(path) as file:
        if model.source:
            _require_external_weights(model, target)
        own = source.path is not None and source.path.resolve() == target.resolve()
        displaced = content.displaced() if own else []
        file.writelines(content.chunks())
    if own:
        source.follow_save(target.stat(), len(content.header) - content.start, displaced)


def _require_external_weights(model: Model, target: Path) -> None:
    """The saved file names them as the old one did, relative to its own folder."""
    for source in {tensor.data.source for tensor in model.tensors if tensor.data} - {model.source}:
        if source.path is None:
            continue
        beside = target.parent / source.name
        source.read(0, 0)  # refuses one that has changed
        if target.exists() and target.samefile(source.path):
            raise UsageError(f"{target} holds the model's weights: save under another name.")
        if not (beside.is_file() and (beside.samefile(source.path) or filecmp.cmp(beside, source.path, False))):
            raise UsageError(
                f"The model keeps weights in {source.name}, which {target.parent} does not have:"
                " copy that file there first, or save beside the original."
            )


def _content(model: Model) -> Splice:
    # Sizes that were only assumed for a run are not saved.
    shapes = {tensor.index: tensor.shape or () for tensor in model.original.inputs}
    model = model.assume(shapes | {edit.target: edit.after for edit in model.edits if edit.on == "input"})
    tensors = refreshed(model)
    if model.source is None:
        content = Splice(Source(encoded(_root_row(model, tensors))))
    else:
        content = spliced(model.source, _root_patch(model, tensors))
    if content.size > limits.FILE_BYTES:
        raise UsageError(f"The model would take {limits.in_units(content.size)}, and a .ms file holds at most 2 GiB.")
    return content


def _root_row(model: Model, tensors: Sequence[Tensor]) -> Table:
    return {
        "name": model.name,
        "version": model.version or None,
        "fmkType": _MINDIR,
        "inputIndex": model.input_indices,
        "outputIndex": model.output_indices,
        "nodes": [_node_row(node) for node in model.nodes],
        "allTensors": [_tensor_row(tensor) for tensor in tensors],
        "subGraph": [_subgraph_row(model, subgraph) for subgraph in model.subgraphs],
    }


def _subgraph_row(model: Model, subgraph: Subgraph) -> Table:
    used = (index for node in subgraph.nodes for index in model.nodes[node].inputs + model.nodes[node].outputs)
    return {
        "name": subgraph.name,
        "inputIndices": subgraph.inputs,
        "outputIndices": subgraph.outputs,
        "nodeIndices": subgraph.nodes,
        "tensorIndices": sorted({*subgraph.inputs, *subgraph.outputs, *used}),
    }


def _node_row(node: Node) -> Table:
    attributes = {name: _nested(node.kind, name, value) for name, value in node.attributes.items()}
    return {
        "name": node.name,
        "primitive": {"value_type": OPERATOR_NUMBERS[node.kind], "value": attributes},
        "inputIndex": node.inputs,
        "outputIndex": node.outputs,
        "quantType": node.quant_type,
    }


def _nested(kind: str, name: str, value: Any) -> Any:
    """An attribute with the tables that the file wraps it in."""
    layout_type = schema_fields(kind)[name].type
    if value is not None and layout_type == "Vec2D":
        return {"data": [{"data": row} for row in value]}
    if value is not None and layout_type == "[Attribute]":
        return [{"name": key, "data": Blob.of(data) if isinstance(data, bytes) else data} for key, data in value]
    return value


def _tensor_row(tensor: Tensor) -> Table:
    data = tensor.data
    if tensor.dtype == OPAQUE and not (data and data.size):
        data = Blob.of(_EMPTY_LIST)
    return {
        "name": tensor.name,
        "nodeType": _RESULT if tensor.data is None else _CONSTANT,
        "dataType": TYPE_NUMBERS[tensor.dtype],
        "dims": tensor.shape or (),
        "format": tensor.format,
        "data": data,
        "quantParams": [{"inited": True, **row} for row in tensor.quantisation] or None,
        "quantClusters": tensor.clusters or None,
        "weightQuantCompressType": tensor.compression,
    }


def _root_patch(model: Model, tensors: Sequence[Tensor]) -> Patch:
    original = model.original
    nodes = _changes((new.index, _node_patch(old, new)) for old, new in zip(original.nodes, model.nodes))
    changed = _changes((new.index, _tensor_patch(old, new)) for old, new in zip(original.tensors, tensors))
    added = {tensor.index: _tensor_row(tensor) for tensor in tensors[len(original.tensors) :]}
    subgraphs = _subgraph_patches(model, added.keys()) if added else None
    return _changes([("nodes", nodes), ("allTensors", Patch(changed | added)), ("subGraph", subgraphs)])


def _changes(parts: Iterable[tuple[Any, Patch | None]]) -> Patch:
    return Patch((key, part) for key, part in parts if part)


def _subgraph_patches(model: Model, added: Iterable[int]) -> Patch:
    """Each subgraph lists the tensors that it uses."""
    patches = Patch()
    for number, subgraph in enumerate(model.subgraphs):
        members = set(subgraph.nodes)
        new = [index for index in added if not members.isdisjoint(model.consumers.get(index, ()))]
        if new and subgraph.listed is not None:
            patches[number] = Patch(tensorIndices=(*subgraph.listed, *new))
    return patches


def _node_patch(old: Node, new: Node) -> Patch | None:
    if new is old:
        return None
    attributes = Patch()
    for name, slot in schema_fields(new.kind).items():
        before, after = old.attributes.get(name, slot.default), new.attributes.get(name, slot.default)
        if before is not after and before != after:
            attributes[name] = _nested(new.kind, name, after)
    patch = Patch(primitive=Patch(value=attributes)) if attributes else Patch()
    return Patch(patch, inputIndex=new.inputs) if new.inputs != old.inputs else patch


def _tensor_patch(old: Tensor, new: Tensor) -> Patch:
    patch = Patch()
    if (new.shape or ()) != (old.shape or ()):
        patch["dims"] = new.shape or ()
    if new.dtype != old.dtype:
        patch["dataType"] = TYPE_NUMBERS[new.dtype]
    if new.data is not old.data and not (new.data and old.data and np.array_equal(new.data.read(), old.data.read())):
        patch.update(data=new.data, weightQuantCompressType=None, enableHuffmanCode=None, externalData=None)
    return patch
