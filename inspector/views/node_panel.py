"""The selected node or input: its tensors, and a control for each parameter."""

from functools import partial

from engine.base.errors import UsageError
from engine.files.typed import parse_shape
from engine.ir.spec import Spec
from engine.ops import OPERATORS
from inspector.markup.controls import row, text_field
from inspector.markup.node import (
    Stages,
    also_populated,
    heading,
    parameter_stages,
    quantisation_table,
    read_by,
    stage_captions,
    stage_cells,
    tensor_table,
)
from inspector.markup.tags import Html, inline, joined, tag
from inspector.state.actions import value_action
from inspector.state.places import tensor_of
from inspector.state.session import Session
from inspector.views.entries import WHOLE, Place, require_text, typed_value, with_entry
from inspector.views.pane import show_pane
from inspector.views.parameters import entry_fields, entry_labels, parameter_rows
from inspector.views.receptive import receptive_line
from inspector.wording import sizes

_FEW_ROWS = 4  # leave room for the shape rule under them


@value_action("edit-parameter")
def edit_parameter(
    session: Session, text: str, index: int, node: str, kind: str, name: str, place: Place, count: int
) -> None:
    model = session.debugger.sized
    found = model.nodes.get(index)
    if found is None or (found.name, found.kind) != (node, kind):
        raise UsageError(f"The {kind} {node} is no longer in the model, so its {name} was not changed.")
    value = typed_value(model.knobs(index).get(name), name, text, place, count)
    session.debugger.edit(index, **{name: value})


@value_action("resize-input")
def resize_input(session: Session, text: str, index: int, place: Place, count: int) -> None:
    tensor = session.debugger.sized.tensor(index)
    name = f"the shape of {tensor.name}"
    if place == WHOLE:
        require_text(name, text)
    shape = parse_shape(text) if place == WHOLE else with_entry(name, tensor.shape or (), text, place, count)
    session.debugger.resize({index: shape})


def show(session: Session, height: str) -> None:
    """The panel by itself, and without what a narrow pane has no room for."""
    markup = panel(session, with_stages=False)
    show_pane(markup, session, key="facts", height=height, subject=f"{session.selected} {session.edge}")


def panel(session: Session, with_stages: bool = True) -> Html:
    box = session.selected
    if box is None:
        return tag("p.muted", "Select a node in the graph.")
    return _node(session, box, with_stages) if box >= 0 else _tensor(session, tensor_of(box))


def _node(session: Session, index: int, with_stages: bool) -> Html:
    model, node = session.debugger.sized, session.model.nodes[index]
    resolved = session.observed.nodes.get(index)
    if resolved is None:
        why = tag("p.muted", "Its subgraph is not entered: no Call leads there, or an earlier error is in the way.")
        return joined(heading(node.name, node.kind, "blocked", "not reached"), why)
    edit = partial(edit_parameter, node.index, node.name, node.kind)
    parameters = model.knobs(node.index)
    stages = parameter_stages(model, resolved) if with_stages else {}

    def cells(name: str) -> Html:
        return stage_cells(stages.get(name, Stages("", "", "")))

    # Short biases and scales can be edited too, but they are not what a node is looked at for.
    main = [found for found in parameters.values() if found.used and (found.doc or not isinstance(found.value, tuple))]
    rest = [found for found in parameters.values() if found not in main]
    beside, more = cells if stages else None, tag("summary", "Small constants and unread attributes")
    decided = resolved.status != session.report.nodes[index].status
    return joined(
        heading(node.name, node.kind, resolved.status, "shapes of this run" if decided else None),
        tensor_table(model, read_by(resolved), list(resolved.outputs)),
        bool(stages) and stage_captions(),
        parameter_rows(main, resolved, edit, beside),
        also_populated({name: found for name, found in stages.items() if name not in parameters}),
        rest and tag("details.more", more, parameter_rows(rest, resolved, edit, beside)),
        not resolved.fails and receptive_line(session, index),
        quantisation_table(model, resolved),
        len(main) <= _FEW_ROWS and node.kind in OPERATORS and tag("p.about", inline(OPERATORS[node.kind].shape_rule)),
    )


def _tensor(session: Session, index: int) -> Html:
    """An input or output of the model, or an input of a subgraph."""
    model = session.debugger.sized
    tensor, spec = model.tensors[index], session.observed.specs[index]
    if spec is None:
        return heading(tensor.name, "tensor", "blocked", "not reached")
    if index in model.input_indices:
        return _input(session, spec)
    kind = "output of the model" if index in model.output_indices else "input of a subgraph"
    return joined(heading(tensor.name, kind, "deferred", "tensor"), tensor_table(model, [("value", spec)], []))


def _input(session: Session, spec: Spec) -> Html:
    model, debugger, index = session.debugger.sized, session.debugger, spec.tensor
    shape, declared = model.tensors[index].shape or (), session.model.tensors[index].shape or ()
    if index in debugger.given:
        values, basis = "your values", "fits your values"
    else:
        values = "0, 1, 2, …" if debugger.pattern == "count" else f"random, seed {debugger.seed}"
        basis = "is assumed until you set one"
    labels = entry_labels("shape", shape, spec._replace(dims=shape), None)
    fields = entry_fields("shape", shape, labels, "input-shape", partial(resize_input, index))
    typed = text_field("shape", ", ".join(map(str, shape)), resize_input(index, WHOLE, 0), "input-typed")
    return joined(
        heading(spec.origin, "input of the model", "deferred", values),
        tensor_table(model, [("input", spec)], []),
        shape != declared and tag("p.muted", f"The file leaves the size open. {sizes(shape)} {basis}."),
        row("shape", "The size of this input on each axis.", fields),
        row("or type it", "Such as 1,96,96,3 or 1x96x96x3.", typed),
    )
