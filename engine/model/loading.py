"""Turns a file's tables into a Model, refusing those whose parts do not fit together."""

import mmap
import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from engine.base import limits
from engine.base.errors import ModelFileError
from engine.base.tuples import quick_maker
from engine.format.external import ExternalFiles
from engine.format.identify import require_msl2
from engine.format.read import UNKNOWN, Reader, Table
from engine.format.release import release_of
from engine.format.schema import DTYPES, OPAQUE, OPERATOR_KINDS, ROOT, SCALARS, schema_fields
from engine.format.size_note import split_name
from engine.format.source import Blob, Source
from engine.inference.versions import settle_channel_axes, with_old_defaults
from engine.ir.graph import Node, Nodes, Subgraph, Tensor
from engine.ir.order import topological_order
from engine.model.model import Model

_new_node = quick_maker(Node)
_new_tensor = quick_maker(Tensor)

# By `fmkType`. TensorFlow is 0, which a file that names no framework has too.
_FRAMEWORKS = {1: "Caffe", 2: "ONNX", 3: "MindIR", 4: "TFLite"}


def load(file: str | os.PathLike[str] | bytes | bytearray | memoryview | mmap.mmap, name: str | None = None) -> Model:
    """Open a model from a path, or from bytes with the `name` of their file. Weights are read when they are needed."""
    file = bytes(file) if isinstance(file, bytearray | memoryview) else file
    source = Source(file if isinstance(file, bytes | mmap.mmap) else Path(file), name)
    require_msl2(source)
    with Reader.of(source) as reader:
        return _assemble(reader, reader.table(ROOT, reader.follow(0)))


def _assemble(reader: Reader, root: Table) -> Model:
    source, node_rows, tensor_rows = reader.source, root.get("nodes", []), root.get("allTensors", [])
    if root.get("obfuscate"):
        raise ModelFileError(f"{source.name} is obfuscated, which hides its graph: convert it without obfuscation.")
    if root.get("encrypt"):
        raise ModelFileError(f"{source.name} is encrypted for HarmonyOS: convert it again without encryption.")
    if len(node_rows) > limits.NODES:
        raise ModelFileError(f"{source.name} has {len(node_rows):,} nodes, and the limit is {limits.NODES:,}.")

    def within(indices: Sequence[int], count: int, what: str, owner: str) -> tuple[int, ...]:
        if indices and max(indices) >= count:
            raise reader.damaged(f"{owner} refers to {what} {max(indices):,}, but there are {count:,}")
        return tuple(indices)

    def tensors_of(row: Table, field: str, owner: str) -> tuple[int, ...]:
        return within(row.get(field, ()), len(tensor_rows), "tensor", owner)

    version = root.get("version", "")
    release = release_of(version)
    framework = _FRAMEWORKS.get(root.get("fmkType", 0), "")
    nodes = with_old_defaults([_node(index, row) for index, row in enumerate(node_rows)], release)
    made = _producers(reader, nodes)
    if max(set(made).union(*[node.inputs for node in nodes]), default=-1) >= len(tensor_rows):
        for node in nodes:
            within(node.inputs + node.outputs, len(tensor_rows), "tensor", node.name)
    inputs, outputs = tensors_of(root, "inputIndex", "the graph"), tensors_of(root, "outputIndex", "the graph")
    if not outputs:
        raise reader.damaged("its graph has no outputs")
    if len(inputs) > limits.INPUTS:
        raise ModelFileError(f"{source.name} has {len(inputs):,} inputs, and the limit is {limits.INPUTS:,}.")
    if (rank := max([len(row.get("dims", ())) for row in tensor_rows])) > limits.STORED_RANK:
        raise reader.damaged(f"a tensor has {rank:,} axes")
    if len(set(inputs)) < len(inputs):
        raise reader.damaged("its graph lists an input twice")
    for tensor in made.keys() & inputs:
        raise reader.damaged(f"tensor {tensor} is an input of the graph, yet {made[tensor].name} writes it")

    subgraphs, placed = [], set[int]()
    whole: Table = {"inputIndices": inputs, "outputIndices": outputs, "nodeIndices": range(len(nodes))}
    for number, row in enumerate(root.get("subGraph") or [whole]):
        name = row.get("name") or f"subgraph_{number}"
        indices = within(row.get("nodeIndices", ()), len(nodes), "node", name)
        for index in indices:
            if index in placed:
                raise reader.damaged(f"its subgraphs list {nodes[index].name} more than once")
            placed.add(index)
        ends = tensors_of(row, "inputIndices", name), tensors_of(row, "outputIndices", name)
        order, on_cycle = topological_order([nodes[index] for index in indices])
        subgraphs.append(Subgraph(name, *ends, (*order, *on_cycle)))

    given = {*inputs, *(index for subgraph in subgraphs[1:] for index in subgraph.inputs)}
    files = ExternalFiles(source)
    tensors = [_tensor(files, i, row, i in given, i in made) for i, row in enumerate(tensor_rows)]
    for index in inputs:  # absent dims leave the rank open, where empty ones are a scalar's
        if "dims" not in tensor_rows[index] and tensors[index].dtype != OPAQUE:
            tensors[index] = tensors[index]._replace(shape=None)
    if reader.found_unknown:
        nodes = _with_unknown_fields_around(nodes, root, subgraphs, tensors)
    settle_channel_axes(tensors, nodes, release)
    stored_name, size_note = split_name(root.get("name", ""), inputs)
    name = Path(source.name).stem if source.given else stored_name or "model"
    parts = Nodes(nodes), tuple(tensors), tuple(subgraphs), inputs, outputs
    return Model(name, *parts, source, version, framework, size_note)


def _node(index: int, row: Table) -> Node:
    primitive = row.get("primitive", {})
    number, attributes = primitive.get("value_type", 0), primitive.get("value", {})
    kind = OPERATOR_KINDS.get(number) or f"Operator{number}"
    unknown: tuple[str, ...] = ()
    if UNKNOWN in row or UNKNOWN in primitive or UNKNOWN in attributes:
        unknown = _unknown_fields(row, "its CNode table") + _unknown_fields(primitive, "its Primitive table")
        unknown += _unknown_fields(attributes, f"its {kind} table")
        attributes.pop(UNKNOWN, None)
    for field, nested in _nested_fields(kind):
        if field in attributes:
            attributes[field] = _nested(nested, attributes[field])
            if attributes[field] is None:
                del attributes[field]
    inputs, outputs = row.get("inputIndex", ()), row.get("outputIndex", ())
    name = row.get("name") or f"{kind}_{index}"
    return _new_node((index, name, kind, attributes, inputs, outputs, row.get("quantType", "QUANT_NONE"), unknown))


def _unknown_fields(table: Table, owner: str) -> tuple[str, ...]:
    return tuple(f"slot {slot} of {owner}" for slot in table.get(UNKNOWN, ()))


def _with_unknown_fields_around(
    nodes: Sequence[Node], root: Table, subgraphs: Sequence[Subgraph], tensors: Sequence[Tensor]
) -> list[Node]:
    """A tensor's go to the nodes that read or write it, and a graph's to its first node."""
    of_tensors = []
    for tensor, row in zip(tensors, root["allTensors"]):
        found = _unknown_fields(row, f"the tensor {tensor.name}")
        for scales in islice(row.get("quantParams", ()), 1):
            found += _unknown_fields(scales, f"the quantisation of {tensor.name}")
        of_tensors.append(found)
    of_graphs = {0: _unknown_fields(root, "the model's root table")}
    for subgraph, row in zip(subgraphs, root.get("subGraph", ())):
        for first in subgraph.nodes[:1]:
            of_graphs[first] = of_graphs.get(first, ()) + _unknown_fields(row, f"the subgraph {subgraph.name}")

    def around(node: Node) -> Iterator[str]:
        return chain(of_graphs.get(node.index, ()), *(of_tensors[index] for index in node.inputs + node.outputs))

    return [node._replace(unknown_fields=(*node.unknown_fields, *around(node))) for node in nodes]


@lru_cache(1024)
def _nested_fields(kind: str) -> list[tuple[str, str]]:
    """The names and types of an operator's fields that are a table, or a vector of them."""
    return [(f.name, f.type) for f in schema_fields(kind).values() if f.type.strip("[]") not in (*SCALARS, "string")]


def _nested(kind: str, value: Any) -> Any:
    """Vec2D as rows, with None for what is missing; a Custom operator's attributes as (name, bytes) pairs."""
    if kind == "Vec2D":
        return tuple(row.get("data") for row in value["data"]) if "data" in value else None
    return tuple((row.get("name", ""), row.get("data")) for row in value)


def _tensor(files: ExternalFiles, index: int, row: Table, given: bool, made: bool) -> Tensor:
    shape = row.get("dims")
    data = None if given or made else row.get("data")
    if not (given or made or (data and data.size)):
        data = _data_elsewhere(files, row)
    if not shape:
        shape = () if given or data is not None else None
    elif given and min(shape) < -1:
        shape = tuple(max(size, -1) for size in shape)
    type_number = row.get("dataType", 0)
    dtype = DTYPES.get(type_number)
    fields = (
        index,
        row.get("name") or f"tensor_{index}",
        shape,
        OPAQUE if dtype is None else dtype,
        row.get("format", "NCHW"),
        data,
        row.get("quantParams", ()),
        "HUFFMAN" if row.get("enableHuffmanCode") else row.get("weightQuantCompressType", "NONE"),
        row.get("quantClusters", ()),
        None,
        type_number if dtype is None else None,
    )
    return _new_tensor(fields)


def _data_elsewhere(files: ExternalFiles, row: Table) -> Blob | None:
    """For a constant whose table holds no bytes."""
    if row.get("externalData"):
        return files.blob(row["externalData"])
    return Blob.of(b"") if 0 in row.get("dims", ()) else None


def _producers(reader: Reader, nodes: Sequence[Node]) -> dict[int, Node]:
    producers: dict[int, Node] = {}
    for node in nodes:
        for tensor in node.outputs:
            if tensor in producers:
                raise reader.damaged(f"tensor {tensor} is written by both {producers[tensor].name} and {node.name}")
            producers[tensor] = node
    return producers
