"""A model as the tables of its file. Of a loaded model, these are the file's own, changed only where it was edited."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from engine.format.read import Table
from engine.format.schema import OPAQUE, OPERATOR_NUMBERS, TYPE_NUMBERS, schema_fields
from engine.format.size_note import noted_name
from engine.format.source import Blob
from engine.format.unknown import read_whole
from engine.ir.graph import Node, Subgraph, Tensor
from engine.model.edits import Resize
from engine.model.model import Model
from engine.saving.stored_shapes import refreshed
from engine.sizing.baked.check import size_note

_CONSTANT, _RESULT = 0, 2  # a tensor's nodeType
_MINDIR = 3  # a graph's fmkType
_EMPTY_LIST = np.array([TYPE_NUMBERS[np.dtype("float32")], 0, 0], "<i4").tobytes()  # element type, rank and count


def used_tensors(model: Model) -> list[int]:
    """Those that the file is to hold. All others, such as the weights of a removed node, are left out of it."""
    return sorted({*model.input_indices, *model.output_indices, *_tensors_of(model.nodes, model.subgraphs)})


def _tensors_of(*parts: Iterable[Node | Subgraph]) -> set[int]:
    return {index for part in chain(*parts) for index in part.inputs + part.outputs}


def root_table(model: Model, embed_weights: bool = False) -> Table:
    """With `embed_weights`, those in external files move into this one."""
    if model.source:
        root = read_whole(model.source)
    else:
        root = {"name": model.name, "version": model.version or None, "fmkType": _MINDIR, "subGraph": [{}]}
    stored_nodes, stored_tensors = root.get("nodes", ()), root.get("allTensors", ())
    original = model.original
    tensors = refreshed(model)
    tensor_places = {index: place for place, index in enumerate(used_tensors(model))}
    running = [index for subgraph in model.subgraphs for index in subgraph.nodes]
    same_nodes = model.nodes.indices == original.nodes.indices and model.subgraphs == original.subgraphs
    order = dict.fromkeys([*(() if same_nodes else running), *(node.index for node in model.nodes)])
    node_places = {index: place for place, index in enumerate(order)}

    def places(indices: Iterable[int]) -> list[int]:
        return [tensor_places[index] for index in indices]

    def node_table(node: Node) -> Table:
        stored = node.index < len(stored_nodes)
        table = _edited_node(stored_nodes[node.index], original.nodes[node.index], node) if stored else _new_node(node)
        return table | {"inputIndex": places(node.inputs), "outputIndex": places(node.outputs)}

    def tensor_table(index: int) -> Table:
        if index >= len(stored_tensors):
            return _new_tensor(tensors[index])
        return _edited_tensor(stored_tensors[index], original.tensors[index], tensors[index], embed_weights)

    def subgraph_table(number: int, subgraph: Subgraph) -> Table:
        table = root["subGraph"][number] if model.source else {"name": subgraph.name}
        listed = {index for index in table.get("tensorIndices", ()) if index in tensor_places}
        listed |= _tensors_of(map(model.nodes.__getitem__, subgraph.nodes), [subgraph])
        return table | {
            "inputIndices": places(subgraph.inputs),
            "outputIndices": places(subgraph.outputs),
            "nodeIndices": [node_places[index] for index in subgraph.nodes],
            "tensorIndices": places(sorted(listed)),
        }

    if (note := size_note(model, all(isinstance(edit, Resize) for edit in model.edits))) or model.size_note:
        root["name"] = noted_name(root.get("name", ""), note, model.input_indices, node_places)
    return root | {
        "inputIndex": places(model.input_indices),
        "outputIndex": places(model.output_indices),
        "nodes": [node_table(model.nodes[index]) for index in order],
        "allTensors": list(map(tensor_table, tensor_places)),
        "subGraph": [subgraph_table(*entry) for entry in enumerate(model.subgraphs)] if root.get("subGraph") else None,
    }


def _new_node(node: Node) -> Table:
    return {"name": node.name, "primitive": _primitive(node), "quantType": node.quant_type}


def _primitive(node: Node) -> Table:
    attributes = {name: _nested(node.kind, name, value) for name, value in node.attributes.items()}
    return {"value_type": OPERATOR_NUMBERS[node.kind], "value": attributes}


def _edited_node(table: Table, old: Node, new: Node) -> Table:
    # A node with no name is known by its position, which may change.
    table = table | {"name": table.get("name") or old.name}
    if new.kind != old.kind:
        return table | {"primitive": _primitive(new)}
    if new.attributes is old.attributes:
        return table
    changed = {
        name: _nested(new.kind, name, new.attributes.get(name))
        for name in schema_fields(new.kind)
        if new.attributes.get(name) is not old.attributes.get(name)
    }
    return table | {"primitive": table["primitive"] | {"value": table["primitive"].get("value", {}) | changed}}


def _nested(kind: str, name: str, value: Any) -> Any:
    """An attribute with the tables that the file wraps it in."""
    field_type = schema_fields(kind)[name].type
    if value is not None and field_type == "Vec2D":
        return {"data": [{"data": row} for row in value]}
    if value is not None and field_type == "[Attribute]":
        return [{"name": key, "data": Blob.of(data) if isinstance(data, bytes) else data} for key, data in value]
    return value


def _quant_params(tensor: Tensor) -> Sequence[Table] | None:
    return [{"inited": True, **entry} for entry in tensor.quantisation] or None


def _new_tensor(tensor: Tensor) -> Table:
    data = tensor.data
    if tensor.dtype == OPAQUE and not (data and data.size):
        data = Blob.of(_EMPTY_LIST)
    return {
        "name": tensor.name,
        "nodeType": _RESULT if tensor.data is None else _CONSTANT,
        "dataType": TYPE_NUMBERS[tensor.dtype],
        "dims": tensor.shape,
        "format": tensor.format,
        "data": data,
        "quantParams": _quant_params(tensor),
        "quantClusters": tensor.clusters or None,
        "weightQuantCompressType": tensor.compression,
    }


def _edited_tensor(table: Table, old: Tensor, new: Tensor, embed_weights: bool) -> Table:
    table = table | {"name": table.get("name") or old.name, "format": new.format}
    if new.shape != old.shape:
        table["dims"] = new.shape
    if new.dtype != old.dtype:
        table["dataType"] = TYPE_NUMBERS[new.dtype]
    if new.quantisation is not old.quantisation:
        table["quantParams"] = _quant_params(new)
    if new.data is not old.data:
        table.update(data=new.data, weightQuantCompressType=None, enableHuffmanCode=None, externalData=None)
        if new.data is None:
            table.update(nodeType=_RESULT, refCount=None, quantClusters=None)
    elif embed_weights and table.get("externalData"):
        table.update(data=new.data, externalData=None)
    return table
