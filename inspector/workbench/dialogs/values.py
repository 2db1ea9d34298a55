"""One tensor in detail, and trouble in the values of the whole run."""

from functools import partial

import streamlit as st

from engine.analysis.trouble import Scan, scan, trouble_in
from engine.base.errors import ModelError, UsageError, counted
from engine.execution.debugger import Debugger
from engine.files.export import npy_bytes
from engine.inference.precision import quant_params_of, real_values
from engine.ir.quantisation import scale_words
from inspector.markup.controls import bar, button, segments, select, toggle
from inspector.markup.tags import Html, joined, table, tag
from inspector.state.actions import action, value_action
from inspector.state.session import Session
from inspector.state.tasks import Job
from inspector.state.transfers import Download
from inspector.state.workspace import Workspace, workspace
from inspector.tensors import histogram_figure
from inspector.text import code_span
from inspector.views.actions import remember
from inspector.views.cells import statistics_of
from inspector.views.pane import show_pane
from inspector.views.progress import unfinished
from inspector.wording import trouble_words
from inspector.workbench.dialogs import DRAFT, close
from inspector.workbench.precision import WHOLE_RUN, audit_markup

TITLE = "Values"
_TABS = ("This tensor", WHOLE_RUN)
_MOST_LISTED = 200


@action("download-tensor")
def download_tensor(session: Session, index: int) -> Download:
    return Download(f"tensor-{index}.npy", lambda out: out.write(npy_bytes(session.debugger.tensor(index))))


@value_action("break-on-nan")
def break_on_nan(session: Session, on: str) -> None:
    session.break_on_nan = on == "true"


@action("go-to-trouble", exact=True)
def go_to(session: Session, node: int, step: int | None) -> None:
    """Without a `step`, to the node's next visit."""
    if step is None:
        session.debugger.run_to(node)
    else:
        session.debugger.timeline.step(step)
        session.debugger.cursor = step + 1
    session.select(node)
    close(workspace())


def show(space: Workspace) -> None:
    tab = space.chosen(f"{DRAFT}tab", _TABS)
    show_pane(bar(segments(_TABS, tab, remember(f"{DRAFT}tab"), style="stretch")), key="value-tabs")
    try:
        (_one_tensor if tab == _TABS[0] else _whole_run)(space)
    except (ModelError, UsageError) as error:
        st.warning(code_span(error))


def _compute(debugger: Debugger, index: int) -> None:
    """The values stay with the debugger, within the memory budget."""
    debugger.tensor(index)


def _one_tensor(space: Workspace) -> None:
    session, model = space.session, space.session.debugger.sized
    indices = [*model.output_indices, *model.input_indices] if session.selected is None else session.selected_tensors
    if not indices:
        raise UsageError("This node has no tensors.")
    names = {str(index): f"{index}: {model.tensors[index].name}" for index in indices}
    index = int(space.chosen(f"{DRAFT}tensor", names))
    menu = select("Tensor", names, str(index), remember(f"{DRAFT}tensor"))
    save = button("Download as .npy", download_tensor(index), symbol="download")
    show_pane(bar(menu, tag("span.grow"), save), session, key="tensor-choice")
    job = session.cached(
        "computed", lambda: Job("Computing it", partial(_compute, session.debugger.fork(), index)), index
    )
    if not space.jobs.ready(job):
        show_pane(unfinished(job), key="unfinished")
        return
    job.result()
    array = session.debugger.tensor(index)
    if array.dtype == object:
        raise UsageError("This is a list of tensors or a function value, and has no numbers of its own.")
    st.plotly_chart(histogram_figure(statistics_of(real_values(model, index, array))), config={"displaylogo": False})
    if words := trouble_words(trouble_in(model, index, array)):
        st.warning(code_span(words))
    if quant_params := quant_params_of(model, index, array):
        zero_points = quant_params.zero_points.ravel().tolist()
        st.dataframe(
            {
                "scale": list(map(scale_words, quant_params.scales.ravel())),
                "zero point": zero_points * (quant_params.scales.size // len(zero_points)),
            },
            height=140,
        )


def _whole_run(space: Workspace) -> None:
    session = space.session
    switch = toggle("Run all stops at a NaN or an infinity", session.break_on_nan, break_on_nan(), "break-on-nan")
    show_pane(bar(switch), session, key="stop-at-nan")
    job = session.cached("trouble", lambda: Job("Scanning the run", partial(scan, session.debugger.fork())))
    # The audit waits, since it reads the same values.
    markup = joined(audit_markup(session), _listed(session, job.result())) if space.jobs.ready(job) else unfinished(job)
    show_pane(markup, session, key="trouble", height="min(50vh, 420px)")


def _listed(session: Session, found: Scan) -> Html:
    model, first = session.model, found.first_nonfinite
    opening = tag("div.note.fine", "No node gives a NaN or an infinity.")
    if first:
        cause = "makes it itself" if first.source is None else f"gets it from {model.tensors[first.source].name}"
        go = tag("button.link", f"Go to {first.name}", act=go_to(first.node, first.step.number))
        opening = tag(
            "div.note.error",
            f"The first NaN or infinity is at cell {list(first.cell)} of {first.name}, which {cause}. ",
            go,
        )
    rows = [
        (tag("button.link", model.nodes[node].name, act=go_to(node, None)), "; ".join(map(trouble_words, troubles)))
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
