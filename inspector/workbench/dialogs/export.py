"""Everything that can be taken away, but for the model itself. Each file is made when its button is pressed."""

from pathlib import PurePath

import streamlit as st

from engine.base.errors import ModelError
from engine.files.export import benchmark_zip, csv_bytes, edit_command, write_npz
from inspector.findings import examine
from inspector.markup.controls import bar, button
from inspector.markup.report import html_report
from inspector.markup.tags import Act, Html, tag
from inspector.node_table import node_rows
from inspector.state.actions import action
from inspector.state.session import Session
from inspector.state.transfers import Download
from inspector.state.workspace import Workspace
from inspector.views.pane import show_pane
from inspector.workbench.edits_pane import list_name

TITLE = "Export"


def _named(session: Session, ending: str) -> str:
    return PurePath(session.title).stem + ending


@action("export-report")
def report(session: Session) -> Download:
    page = html_report(session.title, examine(session.debugger.sized, session.runtime), session.failure)
    return Download.of(_named(session, "-report.html"), page.encode(errors="replace"))


@action("export-nodes")
def node_table(session: Session) -> Download:
    columns = node_rows(session.observed, session.costs)
    return Download.of(_named(session, "-nodes.csv"), csv_bytes(list(columns), zip(*columns.values())))


@action("export-tensors")
def all_tensors(session: Session) -> Download:
    debugger, name, remark = session.debugger.fork(), _named(session, "-tensors.npz"), ""
    try:
        debugger.run()
    except ModelError as error:
        name = _named(session, "-tensors-partial.npz")
        remark = f"{name} has only the tensors that come before the run stops. {error}"
    return Download(name, lambda out: write_npz(out, debugger.all_tensors()), remark)


@action("export-benchmark")
def for_benchmark(session: Session) -> Download:
    debugger, model = session.debugger.fork(), session.debugger.sized

    def content() -> bytes:
        inputs, outputs = ([debugger.tensor(i) for i in part] for part in (model.input_indices, model.output_indices))
        return benchmark_zip(model, inputs, outputs, session.file_name)

    return Download(_named(session, "-benchmark.zip"), lambda out: out.write(content()))


def _offer(label: str, act: Act, about: str) -> Html:
    return bar(button(label, act, symbol="download"), about, style="offer")


def show(space: Workspace) -> None:
    session = space.session
    offers = tag(
        "div.stack",
        _offer("Report", report(), "The errors, trails, fixes and shapes as one page, to attach to a bug."),
        _offer("Node table", node_table(), "Shapes and costs of every node."),
        _offer("All tensors", all_tensors(), "The inputs and every result, as far as the model runs."),
        _offer("For benchmark", for_benchmark(), "The inputs as .bin, and our outputs as the expected."),
        tag("p.muted", "One tensor as .npy is under Values, beside the stepper."),
    )
    show_pane(offers, session, key="offers")
    if session.model.edits:
        st.text("This command repeats the edits:")
        st.code(edit_command(session.model, PurePath(session.title).name, list_name(session)), None, wrap_lines=True)
