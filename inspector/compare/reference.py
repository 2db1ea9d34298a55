"""Asks what the run is to be compared with, and compares."""

import streamlit as st

from engine.base.errors import ModelError, ModelFileError, UsageError
from engine.compare.compare import Against, compare, dumped_inputs
from engine.compare.metrics import Tolerance
from engine.files.dumps import Dump, gather_dump, read_dump
from engine.files.file import File
from inspector.state.loading import load_upload
from inspector.state.session import Session
from inspector.text import code_span
from inspector.views.controls import progress_bar
from inspector.views.uploads import release, upload, uploads

_DUMP, _EXPECTED, _OTHER, _UNEDITED = _KINDS = (
    "A device's dump",
    "Expected outputs",
    "Another model",
    "Before the edits",
)
_UPLOADS = {_DUMP: "A zip of the dump folder", _EXPECTED: "The expected outputs", _OTHER: "The other .ms file"}
_ABOUT = {
    _DUMP: "The files that `benchmark` writes for each node when `MINDSPORE_DUMP_CONFIG` is set. "
    "If the dump holds the model's inputs, they are used.",
    _EXPECTED: "The text that `benchmark` takes as `--benchmarkDataFile`. Give the workbench the same inputs first.",
    _OTHER: "A quantised version or another export, run on the same inputs.",
    _UNEDITED: "The model as its file has it, run on the same inputs.",
}


def choose(session: Session) -> None:
    with st.container(key="box-reference"):
        st.subheader("Find the first node that diverges", anchor=False)
        kind = st.segmented_control(
            "Compare this model's run with", _KINDS, default=_DUMP, required=True, key="reference-kind"
        )
        st.markdown(_ABOUT[kind])
        file = upload(_UPLOADS[kind], "reference-upload") if kind in _UPLOADS else None
        folder = uploads("Or the folder itself", "folder-upload", "directory") if kind == _DUMP and not file else []
        tolerance = _tolerance()
        given = len(session.debugger.given) == len(session.model.inputs)
        st.caption(
            "The inputs are those in the workbench." if given else "The workbench has generated inputs, not yours."
        )
        ready = bool(session.model.edits) if kind == _UNEDITED else bool(file or folder)
        hint = "The model has no edits yet." if kind == _UNEDITED and not ready else None
        if st.button("Compare", "compare", hint, type="primary", disabled=not ready):
            try:
                _compare(session, gather_dump(folder) if folder else _against(session, kind, file), tolerance)
            except (ModelError, ModelFileError, UsageError) as error:
                st.error(code_span(error))


def _tolerance() -> Tolerance:
    with st.expander("Tolerance", type="compact"), st.container(horizontal=True, vertical_alignment="bottom"):
        relative = st.number_input(
            "Floats: share of the largest value", 0.0, value=None, format="%g", placeholder="by precision"
        )
        steps = st.number_input("Quantised: steps", 0.0, value=None, format="%g", placeholder="by precision")
        return Tolerance(relative, steps, st.toggle("The device computed in float16"))


def _against(session: Session, kind: str, file: File | None) -> Against:
    if file is None:
        return session.model.original
    return read_dump(file) if kind == _DUMP else load_upload(*file) if kind == _OTHER else file


def _compare(session: Session, against: Against, tolerance: Tolerance) -> None:
    debugger = session.debugger
    if isinstance(against, Dump) and (inputs := dumped_inputs(debugger, against)):
        session.change(lambda: debugger.feed(inputs))
    with progress_bar() as progress:
        comparison = compare(debugger, against, tolerance, progress)
    session.comparison, session.compared = comparison, session.report
    for row in [comparison.first_divergence] if comparison.first_divergence else comparison.rows[-1:]:
        session.select(row.node)
    release("reference-upload")
    release("folder-upload")
    st.rerun()
