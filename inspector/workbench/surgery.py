"""The controls that change the graph, for the selected node, edge, input or output."""

import re
from collections.abc import Callable, Iterator
from itertools import count, islice

from engine.analysis.modules import Module
from engine.base.errors import UsageError
from engine.base.traversal import post_order
from engine.files.edits import parsing
from engine.ir.graph import Node
from engine.model.model import Model
from engine.ops import OPERATORS
from inspector.markup.controls import button, form, row, select, submit, text_field, toggle
from inspector.markup.node import heading, input_roles, tensor_table
from inspector.markup.tags import Act, Html, joined, tag
from inspector.state.actions import action, value_action
from inspector.state.places import Edge, io_box, tensor_of
from inspector.state.session import Session
from inspector.state.workspace import workspace
from inspector.views import module_panel, node_panel
from inspector.views.actions import remember
from inspector.views.entries import require_text
from inspector.views.folding import selected_module
from inspector.wording import tail

_MOST_ROWS = 8  # of outputs, and of inputs
_MOST_SUGGESTIONS = 30
_SHOWN = "surgery"
_KINDS = sorted(OPERATORS)


def _edit(session: Session, edit: Callable[..., Model], *words: str) -> None:
    session.debugger.adopt(edit(session.model, *words))


@action("mark-output")
def mark_output(session: Session, tensor: int) -> None:
    _edit(session, parsing.mark_output, f"#{tensor}")


@action("unmark-output")
def unmark_output(session: Session, tensor: int) -> None:
    if tensor in session.model.output_indices:
        _edit(session, parsing.unmark_output, f"#{tensor}")


@action("cut-after")
def cut_after(session: Session, *tensors: int) -> None:
    session.debugger.adopt(session.model.extract(outputs=list(tensors)))


@action("cut-before")
def cut_before(session: Session, tensor: int) -> None:
    session.debugger.adopt(session.model.extract(inputs=[tensor]))
    session.select(io_box(tensor))


@action("drop-unread")
def drop_unread(session: Session) -> None:
    session.debugger.adopt(session.model.extract())


# An index that an undo has freed can go to another new node, so those that name a node need the revision that was seen.


@value_action("insert-node", exact=True)
def insert_node(session: Session, values: dict[str, str], place: str) -> None:
    kind, taken = values["kind"], session.model.wiring.nodes_named
    name = next(name for number in count(1) if (name := f"{kind.lower()}_{number}") not in taken)
    _edit(session, parsing.insert, kind, name, place, *_assignments(values))
    session.select(session.model.node(name).index)


@value_action("replace-node", exact=True)
def replace_node(session: Session, values: dict[str, str], node: int) -> None:
    _edit(session, parsing.replace, f"#{node}", values["kind"], *_assignments(values))


@action("remove-node", exact=True)
def remove_node(session: Session, node: int) -> None:
    model = session.model
    upstream = [model.producers[index] for index in model.node(node).inputs[:1] if index in model.producers]
    session.debugger.adopt(model.remove(node))
    for index in upstream:
        session.select(index)


@value_action("connect-input", exact=True)
def connect_input(session: Session, text: str, node: int, position: int) -> None:
    require_text(f"input {position}", text)
    _edit(session, parsing.connect, f"#{node}", str(position), text.strip())


def _assignments(values: dict[str, str]) -> list[str]:
    words = [word for word in re.split(r"[\s,;]+(?=\w+\s*=)", values["parameters"].strip()) if word]
    if any(word.startswith(("after", "before")) for word in words):
        raise UsageError("The node goes where you have selected, so leave out after= and before=.")
    return words


def panel(session: Session) -> Html:
    """The node panel with these controls under it, or the panel of the selected module or edge."""
    if module := selected_module(session):
        return module_panel.panel(session, module, _module_cut(session, module))
    if session.selected is None:
        return node_panel.panel(session)
    if session.edge:
        return _edge_panel(session, session.edge)
    shown = workspace().choices.get(_SHOWN) == "true"
    switch = toggle("Change the graph", shown, remember(_SHOWN), "surgery")
    controls = shown and (_controls(session, session.selected), _unread_row(session))
    return joined(node_panel.panel(session), tag("div.surgery", switch, controls))


def _module_cut(session: Session, module: Module) -> Html | None:
    model = session.model
    outputs = module_panel.ends(session.folds.outline(model), module).outputs
    if module.kind == "ports" or len(model.subgraphs) > 1 or set(outputs) <= set(model.output_indices):
        return None
    return button("Cut after", cut_after(*outputs[::-1]), "cut-after", title="Its outputs become the model's")


def _controls(session: Session, box: int) -> Html:
    if box < 0:
        return _tensor_rows(session, tensor_of(box), "tensor")
    node = session.model.nodes[box]
    outputs = (
        _tensor_rows(session, index, f"output {place}" if node.outputs[1:] else "output", place)
        for place, index in enumerate(node.outputs[:_MOST_ROWS])
    )
    inputs = (_connection_row(session, node, position) for position in range(min(len(node.inputs), _MOST_ROWS)))
    replacing = _operator_form(replace_node(node.index), "Replace", "replace", node.kind)
    removing = button("Remove", remove_node(node.index), "remove-node", title="Its readers then read its first input")
    return joined(outputs, row("replace by", "", replacing), inputs, row("this node", "", removing))


def _edge_panel(session: Session, edge: Edge) -> Html:
    model, spec = session.debugger.sized, session.observed.specs[edge.tensor]
    rows = _tensor_rows(session, edge.tensor, "tensor")
    if edge.reader >= 0:
        reader = model.nodes[edge.reader]
        position = reader.inputs.index(edge.tensor)
        inserting = _operator_form(insert_node(f"before=#{reader.index}:{position}"), "Insert", "insert")
        hint = f"Only {reader.name} then reads the new node."
        rows = joined(
            row("tensor", "", _tensor_buttons(model, edge.tensor, "")),
            row("insert here", hint, inserting),
            _connection_row(session, reader, position),
        )
    return joined(
        heading(model.tensors[edge.tensor].name, "edge", "deferred", "tensor"),
        spec and tensor_table(model, [("value", spec._replace(tensor=edge.tensor))], []),
        tag("div.surgery", rows, _unread_row(session)),
    )


def _tensor_rows(session: Session, tensor: int, label: str, place: int = 0) -> Html:
    ending = f"-{place}" if place else ""
    inserting = _operator_form(insert_node(f"after=#{tensor}"), "Insert", f"insert{ending}")
    return joined(
        row(label, session.model.tensors[tensor].name, _tensor_buttons(session.model, tensor, ending)),
        row("insert after", "All its readers then read the new node.", inserting),
    )


def _tensor_buttons(model: Model, tensor: int, ending: str) -> Iterator[Html]:
    if tensor in model.output_indices:
        yield button("Unmark as output", unmark_output(tensor), f"unmark-output{ending}")
    else:
        yield button("Mark as output", mark_output(tensor), f"mark-output{ending}", title="Every node stays")
    if tensor not in model.input_indices:
        yield button("Cut after", cut_after(tensor), f"cut-after{ending}", title="It becomes the only output")
        yield button("Cut before", cut_before(tensor), f"cut-before{ending}", title="It becomes an input")


def _operator_form(act: Act, verb: str, key: str, chosen: str = "Cast") -> Html:
    parameters = text_field("parameters", "", "parameters", f"{key}-parameters", placeholder="name=value …")
    return form(act, select("operator", _KINDS, chosen, "kind", f"{key}-kind"), parameters, submit(verb, key, style=""))


def _connection_row(session: Session, node: Node, position: int) -> Html:
    model, resolved, key = session.model, session.report.nodes.get(node.index), f"connect-{position}"
    role = input_roles(resolved)[position] if resolved else f"input{position}"
    name = model.tensors[node.inputs[position]].name
    alike = session.cached(key, lambda: _alike(session, node, position), (node.index, session.report))
    return row(
        f"reads {role}",
        "Type another tensor's name, or a constant such as float32:[1,2].",
        text_field(f"input {position}", name, connect_input(node.index, position), key, list=key, title=name),
        tag("datalist", (tag("option", tail(other), value=other) for other in alike), id=key),
    )


def _alike(session: Session, node: Node, position: int) -> list[str]:
    """The names of tensors upstream that have the same shape and type, the nearest first."""
    model, specs = session.model, session.report.specs
    wanted = specs[node.inputs[position]]
    if wanted is None or wanted.constant:
        return []
    upstream = (specs[index] for index in reversed(list(islice(post_order(node.inputs, model.sources), 2000))))
    alike = (spec for spec in upstream if spec and not spec.constant and spec is not wanted)
    names = (
        model.tensors[spec.tensor].name for spec in alike if (spec.dims, spec.dtype) == (wanted.dims, wanted.dtype)
    )
    return list(islice(names, _MOST_SUGGESTIONS))


def _unread_row(session: Session) -> Html | None:
    model = session.model
    if not model.edits or not session.cached("unread", lambda: _has_unread_nodes(model)):
        return None
    return row("unread nodes", "", button("Drop them", drop_unread(), "drop-unread", title="No output needs them"))


def _has_unread_nodes(model: Model) -> bool:
    used = {*model.consumers, *model.output_indices, *(i for subgraph in model.subgraphs for i in subgraph.outputs)}
    return any(used.isdisjoint(node.outputs) for node in model.nodes)
