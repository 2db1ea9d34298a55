"""The selected node or input: its tensors, and a widget for each parameter."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from engine.files.typed import parse_shape
from engine.ir.spec import Spec
from engine.ops import OPERATORS
from inspector.markup.node import heading, read_by, tensor_table
from inspector.markup.tags import Html, inline, joined, tag
from inspector.state.places import tensor_of
from inspector.state.session import Session
from inspector.views.controls import bound
from inspector.views.pane import show_pane
from inspector.views.parameters import edit_entries, edit_parameters, entry_labels, parameter_row
from inspector.wording import sizes
from inspector.workbench.actions import act, attempt

_FEW_ROWS = 4  # leave room for the shape rule under them


def show(session: Session) -> None:
    (_show_node if session.selected >= 0 else _show_end)(session)


def _facts(session: Session, *markup: Html) -> None:
    show_pane(joined(markup), key="facts", on_act=partial(act, session))


def _show_node(session: Session) -> None:
    model, node = session.debugger.sized, session.model.nodes[session.selected]
    resolved = session.report.nodes.get(node.index)
    if resolved is None:
        why = tag("p.muted", "Its subgraph is not entered: no Call leads there, or an earlier error is in the way.")
        _facts(session, heading(node.name, node.kind, "blocked", "not reached"), why)
        return
    inputs = read_by(resolved)
    _facts(session, heading(node.name, node.kind, resolved.status), tensor_table(model, inputs, list(resolved.outputs)))

    def edit(field: str, value: Callable[[], Any]) -> None:
        attempt(session, lambda: session.debugger.edit(node.index, **{field: value()}))

    parameters = model.knobs(node.index).values()
    # Short biases and scales can be edited too, but they are not what a node is looked at for.
    main = [
        parameter
        for parameter in parameters
        if parameter.used and (parameter.doc or not isinstance(parameter.value, tuple))
    ]
    edit_parameters(main, resolved, "parameter", edit)
    if rest := [parameter for parameter in parameters if parameter not in main]:
        more = st.expander("Small constants and unread attributes", key="more-knobs", type="compact", on_change="rerun")
        if more.open:
            with more.container(gap="xxsmall"):
                edit_parameters(rest, resolved, "parameter", edit)
    if len(main) <= _FEW_ROWS and node.kind in OPERATORS:
        st.html(tag("span.about", inline(OPERATORS[node.kind].shape_rule)))


def _show_end(session: Session) -> None:
    """An input or output of the model, or an input of a subgraph."""
    model, index = session.debugger.sized, tensor_of(session.selected)
    tensor, spec = model.tensors[index], session.report.specs[index]
    if spec is None:
        _facts(session, heading(tensor.name, "tensor", "blocked", "not reached"))
    elif index in model.input_indices:
        _show_input(session, spec)
    else:
        kind = "output of the model" if index in model.output_indices else "input of a subgraph"
        _facts(session, heading(tensor.name, kind, "deferred", "tensor"), tensor_table(model, [("value", spec)], []))


def _show_input(session: Session, spec: Spec) -> None:
    model, debugger, index = session.debugger.sized, session.debugger, spec.tensor
    shape, declared = model.tensors[index].shape or (), session.model.tensors[index].shape or ()
    values = (
        "your values"
        if index in debugger.given
        else {"count": "0, 1, 2, …"}.get(debugger.pattern, f"random, seed {debugger.seed}")
    )
    basis = "fits your values" if index in debugger.given else "is assumed until you set one"
    _facts(
        session,
        heading(spec.origin, "input of the model", "deferred", values),
        tensor_table(model, [("input", spec)], []),
        joined(shape != declared and tag("p.muted", f"The file leaves the size open. {sizes(shape)} {basis}.")),
    )

    def resize(new: Callable[[], Any]) -> None:
        attempt(session, lambda: debugger.resize({index: new()}))

    with parameter_row("shape", "The size of this input on each axis.", "input-shape"):
        labels = entry_labels("shape", shape, spec._replace(dims=shape), None)
        edit_entries("shape", shape, labels, "input-shape", lambda new: resize(lambda: new))
    with parameter_row("or type it", "Such as 1,96,96,3 or 1x96x96x3.", "input-typed"):
        typed = ", ".join(map(str, shape))
        bound(
            st.text_input,
            "shape",
            typed,
            lambda text: resize(partial(parse_shape, text)),
            "input-typed",
            width=240,
            label_visibility="collapsed",
        )
