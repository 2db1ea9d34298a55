"""Everything that can be taken away, but for the model itself. Each file is made when its button is pressed."""

import io
from collections.abc import Callable
from pathlib import PurePath

import streamlit as st

from engine.files.export import benchmark_zip, csv_bytes, edit_command, write_npz
from inspector.findings import examine
from inspector.markup.report import html_report
from inspector.node_table import node_rows
from inspector.state.workspace import Workspace


@st.dialog("Export", width="medium")
def show(space: Workspace) -> None:
    bench = space.bench
    debugger, stem = bench.debugger.fork(), PurePath(bench.title).stem
    model = debugger.sized

    def tensors() -> bytes:
        out = io.BytesIO()
        write_npz(out, debugger.all_tensors())
        return out.getvalue()

    def benchmark() -> bytes:
        inputs, outputs = ([debugger.tensor(i) for i in part] for part in (model.input_indices, model.output_indices))
        return benchmark_zip(model, inputs, outputs)

    def table() -> bytes:
        columns = node_rows(debugger)
        return csv_bytes(list(columns), zip(*columns.values()))

    runs = not bench.errors and all(resolved.status != "unverified" for resolved in bench.report.nodes.values())
    offers: list[tuple[str, str, str, Callable[[], bytes | str], bool]] = [
        (
            "Report",
            "-report.html",
            "The errors, trails, fixes and shapes as one page, to attach to a bug.",
            lambda: html_report(bench.title, examine(model)),
            True,
        ),
        ("Node table", "-nodes.csv", "Shapes and costs of every node.", table, True),
        ("All tensors", "-tensors.npz", "The inputs and every result, as far as the model runs.", tensors, True),
        (
            "For benchmark",
            "-benchmark.zip",
            "The inputs as .bin files, our outputs as the expected ones, and the command.",
            benchmark,
            runs,
        ),
    ]
    for label, ending, about, make, possible in offers:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.download_button(
                label,
                make,
                stem + ending,
                on_click="ignore",
                icon=":material/download:",
                disabled=not possible,
                width=160,
            )
            st.text(about)
    st.caption("One tensor as .npy is under Values, beside the stepper.")
    if bench.model.edits:
        st.text("This command repeats the edits:")
        st.code(edit_command(bench.model, PurePath(bench.title).name), "bash", wrap_lines=True)
