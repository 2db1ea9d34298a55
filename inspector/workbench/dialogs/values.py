"""One tensor in detail, and trouble in the values of the whole run."""

from functools import partial

import streamlit as st

from engine.analysis.trouble import Scan, scan, trouble_in
from engine.base.errors import ModelError, UsageError, counted
from engine.files.export import npy_bytes
from engine.inference.precision import quant_params_of, real_values
from inspector.markup.tags import Html, joined, node_link, table, tag
from inspector.state.places import tensor_of
from inspector.state.session import Session
from inspector.state.workspace import Workspace
from inspector.tensors import histogram_figure, statistics_of
from inspector.text import code_span
from inspector.views.controls import bound, progress_bar
from inspector.views.pane import show_pane
from inspector.wording import trouble_words

_MOST_LISTED = 200


@st.dialog("Values", width="medium")
def show(space: Workspace) -> None:
    if st.session_state.pop("landed", False):
        st.rerun()
    one, whole = st.tabs(["This tensor", "Trouble in the whole run"], key="value-tabs", on_change="rerun")
    with whole if whole.open else one:
        try:
            (_whole_run if whole.open else _one_tensor)(space.session)
        except (ModelError, UsageError) as error:
            st.warning(code_span(error))


def _one_tensor(session: Session) -> None:
    model = session.debugger.sized
    node = model.nodes[session.selected] if session.selected >= 0 else None
    indices = [*node.outputs, *node.inputs] if node else [tensor_of(session.selected)]
    index = st.selectbox(
        "Tensor", dict.fromkeys(indices), format_func=lambda index: f"{index}: {model.tensors[index].name}"
    )
    if index is None:
        return
    array = session.debugger.tensor(index)
    if array.dtype == object:
        raise UsageError("This is a list of tensors or a function value, and has no numbers of its own.")
    st.plotly_chart(
        histogram_figure(statistics_of(real_values(model, index, array)), height=260), config={"displaylogo": False}
    )
    if words := trouble_words(trouble_in(model, index, array)):
        st.warning(code_span(words))
    if quant_params := quant_params_of(model, index, array):
        zero_points = quant_params.zero_points.ravel().tolist()
        st.dataframe(
            {
                "scale": quant_params.scales.ravel().tolist(),
                "zero point": zero_points * (quant_params.scales.size // len(zero_points)),
            },
            height=140,
        )
    st.download_button(
        "Download as .npy",
        partial(npy_bytes, array),
        f"tensor-{index}.npy",
        on_click="ignore",
        icon=":material/download:",
    )


def _whole_run(session: Session) -> None:
    bound(
        st.toggle,
        "Run all stops at a NaN or an infinity",
        session.break_on_nan,
        partial(setattr, session, "break_on_nan"),
        "break-on-nan",
    )
    with progress_bar() as progress:
        found = scan(session.debugger.fork(), progress)

    def land(_: str, node: int) -> None:
        first = found.first_nonfinite
        if first and first.node == node:
            session.debugger.cursor = first.step.number + 1
            session.debugger.timeline.step(first.step.number)
        elif node in found.troubles:
            session.debugger.run_to(node)
        else:
            return
        session.select(node)
        st.session_state.landed = True

    show_pane(_listed(session, found), key="trouble", on_act=land, height="min(50vh, 420px)")


def _listed(session: Session, found: Scan) -> Html:
    model, first = session.model, found.first_nonfinite
    opening = tag("div.note.fine", "No node gives a NaN or an infinity.")
    if first:
        cause = "makes it itself" if first.source is None else f"gets it from {model.tensors[first.source].name}"
        go = tag("button.link", f"Go to {first.name}", act=("node", first.node))
        opening = tag(
            "div.note.error",
            f"The first NaN or infinity is at cell {list(first.cell)} of {first.name}, which {cause}. ",
            go,
        )
    rows = [
        (node_link(model.nodes[node].name, node), "; ".join(map(trouble_words, troubles)))
        for node, troubles in found.troubles.items()
    ]
    return joined(
        opening,
        found.failure
        and tag("div.note.warning", f"The run stops early, so the rest is not looked at: {found.failure}"),
        table("table.ruled", (), rows[:_MOST_LISTED])
        if rows
        else tag("p.muted", "No dead channel, saturation or float16 overflow."),
        len(rows) > _MOST_LISTED and tag("p.muted", f"and {counted(len(rows) - _MOST_LISTED, 'more node')}"),
    )
