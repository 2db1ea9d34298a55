"""Everything that can be taken away, but for the model itself. Each file is made when its button is pressed."""

import io
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import streamlit as st

from engine.analysis.costs import costs
from engine.files.export import benchmark_zip, csv_bytes, edit_command, write_npz
from inspector.findings import examine
from inspector.markup.report import html_report
from inspector.node_table import node_rows
from inspector.state.workspace import Workspace


@st.dialog("Export", width="medium")
def show(space: Workspace) -> None:
    session = space.session
    debugger, stem = session.debugger.fork(), PurePath(session.title).stem
    model = debugger.sized

    def tensors() -> bytes:
        out = io.BytesIO()
        write_npz(out, debugger.all_tensors())
        return out.getvalue()

    def benchmark() -> bytes:
        inputs, outputs = ([debugger.tensor(i) for i in part] for part in (model.input_indices, model.output_indices))
        return benchmark_zip(model, inputs, outputs)

    def table() -> bytes:
        columns = node_rows(debugger.report, costs(model, debugger.timeline))
        return csv_bytes(list(columns), zip(*columns.values()))

    runs = not session.errors and all(resolved.status != "unverified" for resolved in session.report.nodes.values())

    def offer(label: str, ending: str, make: Callable[[], Any], about: str, possible: bool = True) -> None:
        options: dict[str, Any] = {"on_click": "ignore", "icon": ":material/download:", "width": 160}
        with st.container(horizontal=True, vertical_alignment="center"):
            st.download_button(label, space.noting_failure(make), stem + ending, disabled=not possible, **options)
            st.text(about)

    def report() -> str:
        return html_report(session.title, examine(model))

    offer("Report", "-report.html", report, "The errors, trails, fixes and shapes as one page, to attach to a bug.")
    offer("Node table", "-nodes.csv", table, "Shapes and costs of every node.")
    offer("All tensors", "-tensors.npz", tensors, "The inputs and every result, as far as the model runs.")
    offer("For benchmark", "-benchmark.zip", benchmark, "The inputs as .bin, and our outputs as the expected.", runs)
    st.caption("One tensor as .npy is under Values, beside the stepper.")
    if session.model.edits:
        st.text("This command repeats the edits:")
        st.code(edit_command(session.model, PurePath(session.title).name), None, wrap_lines=True)
