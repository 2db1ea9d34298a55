"""A model as boxes and links."""

from engine.ir.graph import Node
from engine.model.model import Model
from engine.ops import OPERATORS, traits
from inspector.graph import Box, Call, Drawing, Link, draw
from inspector.state.places import io_box
from inspector.wording import sizes


def drawing_of(model: Model) -> Drawing:
    groups = {index: number for number, subgraph in enumerate(model.subgraphs) for index in subgraph.nodes}
    entries = {index: number for number, subgraph in enumerate(model.subgraphs) if number for index in subgraph.inputs}
    entries |= dict.fromkeys(model.input_indices, 0)
    makers = {index: io_box(index) for index in entries} | model.producers

    boxes = [
        Box(io_box(index), model.tensors[index].name, model.tensors[index].name, "input", group)
        for index, group in entries.items()
    ]
    boxes += [_box(model, node, groups.get(node.index, 0)) for node in model.nodes]
    links = [
        Link(makers[index], node.index, index)
        for node in model.nodes
        for index in dict.fromkeys(node.inputs)
        if index in makers
    ]
    for index in dict.fromkeys(model.output_indices):
        name = model.tensors[index].name
        group = groups.get(makers.get(index, -1), 0)
        boxes.append(Box(io_box(index, output=True), name, name, "output", group))
        if index in makers:
            links.append(Link(makers[index], boxes[-1].id, index))

    called = (
        (node.index, node.attributes.get(key, 0)) for node in model.nodes if (key := traits(node).subgraph_parameter)
    )
    calls = [Call(index, number) for index, number in called if 0 <= number < len(model.subgraphs)]
    return draw(boxes, links, calls, {number: subgraph.name for number, subgraph in enumerate(model.subgraphs)})


def _box(model: Model, node: Node, group: int) -> Box:
    definition = OPERATORS.get(node.kind)
    family = definition.family if definition else "unknown"
    detail = ""
    if family in ("convolution", "matrix", "recurrent") and len(node.inputs) > 1:
        weights = model.tensors[node.inputs[1]]
        detail = f"weights {sizes(weights.shape)}" if weights.data else ""
    return Box(node.index, node.kind, node.name, family, group, detail)
