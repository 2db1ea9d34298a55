"""Give the model its inputs: generated, from a file or picture, or typed. And the names of its classes."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import streamlit as st

from engine.base.errors import UsageError
from engine.files.file import File
from engine.files.inputs import PICTURE_SUFFIXES, Loaded, read_input, read_typed
from engine.files.labels import read_labels
from engine.files.pictures import usual_preprocessing
from engine.files.preprocessing import PRESETS, Preprocessing
from engine.ir.graph import Tensor
from inspector.state.session import Session
from inspector.state.workspace import Workspace
from inspector.text import code_span
from inspector.typing_in import parse_numbers
from inspector.views.uploads import release, upload
from inspector.wording import sizes

_PATTERNS: dict[str, Any] = {"Seeded random values": "random", "0, 1, 2, …": "count"}


@st.dialog("Inputs", width="medium")
def show(space: Workspace) -> None:
    session = space.session
    tabs = st.tabs(["File or picture", "Typed values", "Generated", "Labels"], key="input-tabs")
    for tab, fill in zip(tabs, (_from_file, _typed, _generated, _labels)):
        with tab:
            try:
                fill(session)
            except UsageError as error:
                st.error(code_span(error))


def _which(session: Session, key: str) -> Tensor:
    inputs = session.model.inputs
    if len(inputs) == 1:
        return inputs[0]
    names = [f"{place}: {tensor.name} ({tensor.dtype} {sizes(tensor.shape)})" for place, tensor in enumerate(inputs)]
    return inputs[names.index(st.selectbox("Input", names, key=key))]


def _use(session: Session, loaded: Loaded, key: str) -> None:
    st.info(code_span(loaded.note))
    if st.button("Use these values", key, type="primary"):
        _finish(session, lambda: session.debugger.feed(loaded.arrays))


def _finish(session: Session, action: Callable[[], Any]) -> None:
    session.change(action)
    release("input-upload")
    st.rerun()


def _from_file(session: Session) -> None:
    tensor = _which(session, "file-input")
    file = upload("A picture, .npy, .npz, text, or a raw .bin as benchmark takes it", "input-upload")
    if file and file.suffix in PICTURE_SUFFIXES:
        settings, preview = st.columns([2, 1])
        with settings:
            preprocessing = _preprocessing(usual_preprocessing(session.debugger.sized, tensor.index))
        loaded = read_input(file, session.debugger.sized, tensor.index, preprocessing=preprocessing)
        assert loaded.preview is not None
        preview.image(loaded.preview, "What the model gets", width="stretch", output_format="PNG")
        _use(session, loaded, "use-file")
    elif file:
        reason = (
            "Raw bytes carry no layout. Channels-first data in a channels-last input gives plausible wrong answers."
        )
        first = st.toggle("The file is channels-first (NCHW)", help=reason)
        _use(session, read_input(file, session.model, _named(file, session, tensor), channels_first=first), "use-file")


def _named(file: File, session: Session, tensor: Tensor) -> int | None:
    """An archive may fill several inputs at once."""
    return (
        None
        if file.suffix == ".npz" and not st.toggle("Only for the chosen input", disabled=len(session.model.inputs) < 2)
        else tensor.index
    )


def _preprocessing(usual: Preprocessing) -> Preprocessing:
    names = list(PRESETS)
    name = st.selectbox("Preset", names, names.index(str(usual)))
    preset = PRESETS[name]
    with st.container(horizontal=True):
        order: Any = st.segmented_control(
            "Channels", ["RGB", "BGR"], default=preset.order, required=True, key=f"order-{name}"
        )
        resize: Any = st.segmented_control("To fit", ["stretch", "crop"], default=preset.resize, required=True)
    st.caption("(pixel × scale − mean) / deviation, for pixels from 0 to 255")
    numbers = {}
    for column, (field, values) in zip(
        st.columns(3), {"scale": (preset.scale,), "mean": preset.mean, "deviation": preset.deviation}.items()
    ):
        text = ", ".join(f"{value:.8g}" for value in values)
        typed = column.text_input(field, text, key=f"{field}-{name}")
        numbers[field] = values if typed == text else parse_numbers(field, typed)
    if len(numbers["scale"]) != 1:
        raise UsageError("The scale is one number.")
    return Preprocessing(numbers["scale"][0], numbers["mean"], numbers["deviation"], order, resize)


def _typed(session: Session) -> None:
    tensor = _which(session, "typed-input")
    text = st.text_area(
        "Nested lists, a printed array, or rows from a spreadsheet", placeholder="[[1, 2], [3, 4]]", height=160
    )
    if text.strip():
        _use(session, read_typed(text, session.model, tensor.index), "use-typed")
    else:
        st.button("Read the values")  # leaving the field for it hands the text over


def _generated(session: Session) -> None:
    debugger = session.debugger
    pattern = _PATTERNS[st.radio("For all inputs", list(_PATTERNS), int(debugger.pattern == "count"), horizontal=True)]
    seed = st.number_input("Seed", 0, 2**31, debugger.seed, disabled=pattern == "count")
    if st.button("Generate", type="primary"):
        _finish(session, lambda: debugger.generate(pattern, seed))


def _labels(session: Session) -> None:
    if session.labels:
        st.info(
            f"In use: {code_span(PurePosixPath(session.labels.origin).name)}, with {len(session.labels.names):,} names."
        )
    if file := upload("The names of a classifier's classes: one to a line, JSON or CSV", "labels-upload"):
        session.labels = read_labels(file)
        release("labels-upload")
        st.rerun()
