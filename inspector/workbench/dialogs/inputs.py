"""Give the model its inputs: generated, from a file or picture, or typed. And the names of its classes."""

import base64
import io
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from PIL import Image

from engine.base.errors import UsageError
from engine.files.inputs import PICTURE_SUFFIXES, Loaded, read_input, read_typed
from engine.files.labels import read_labels
from engine.files.pictures import usual_preprocessing
from engine.files.preprocessing import PRESETS, Preprocessing
from engine.files.raw import RAW_TYPES
from engine.files.typed import parse_value
from inspector.markup import controls
from inspector.markup.controls import Options, bar, button, file_field, labelled, segments
from inspector.markup.tags import Html, tag
from inspector.state.actions import action, value_action
from inspector.state.session import Session
from inspector.state.transfers import Upload
from inspector.state.workspace import Workspace, workspace
from inspector.typing_in import parse_numbers
from inspector.views.actions import hold, remember
from inspector.views.pane import show_pane
from inspector.wording import sizes
from inspector.workbench.dialogs import DRAFT, close

TITLE = "Inputs"
_FILE = f"{DRAFT}file"
_PATTERNS = {"random": "Seeded random values", "count": "0, 1, 2, …"}
_LAYOUTS = {"as the input": None, "channels first (NCHW)": True, "channels last (NHWC)": False}
_AS_INPUT, _BY_NAME = "as the input", "by the archive's keys"


class _Draft:
    """The dialog's settings. Reading one also makes its control, so the preview and the action read the same ones."""

    def __init__(self, space: Workspace) -> None:
        self.space, self.session = space, space.session
        self.controls: list[Html] = []

    def choice(self, label: str, options: Options, key: str) -> str:
        chosen = self.space.chosen(DRAFT + key, options)
        self.controls.append(labelled(label, controls.select(label, options, chosen, remember(DRAFT + key), key)))
        return chosen

    def text(self, label: str, default: str, key: str) -> str:
        text = self.space.choices.get(DRAFT + key, default)
        self.controls.append(labelled(label, bar(controls.text_field(label, text, remember(DRAFT + key), key))))
        return text

    def input(self, or_all: bool = False) -> int | None:
        """An archive may fill all inputs at once."""
        inputs = self.session.model.inputs
        names = {str(tensor.index): f"{tensor.name} ({tensor.dtype} {sizes(tensor.shape)})" for tensor in inputs}
        if len(inputs) == 1:
            return None if or_all else inputs[0].index
        chosen = self.choice("Input", ({_BY_NAME: _BY_NAME} if or_all else {}) | names, "input")
        return None if chosen == _BY_NAME else int(chosen)


def _read_file(draft: _Draft) -> Loaded:
    if _FILE not in draft.space.uploads:
        raise UsageError("Choose a file first.")
    file = draft.space.uploads[_FILE][0].read()
    index, session = draft.input(or_all=file.suffix == ".npz"), draft.session
    if index is not None and file.suffix in PICTURE_SUFFIXES:
        preprocessing = _preprocessing(draft, usual_preprocessing(session.debugger.sized, index))
        return read_input(file, session.debugger.sized, index, preprocessing=preprocessing)
    first = _LAYOUTS[draft.choice("The file's layout", _LAYOUTS.keys(), "layout")]
    dtype = draft.choice("Type of raw bytes", (_AS_INPUT, *RAW_TYPES), "dtype")
    return read_input(file, session.model, index, channels_first=first, dtype=None if dtype == _AS_INPUT else dtype)


def _preprocessing(draft: _Draft, usual: Preprocessing) -> Preprocessing:
    name = draft.choice("Preset", dict.fromkeys([str(usual), *PRESETS]).keys(), "preset")
    preset = PRESETS[name]
    order: Any = draft.choice("Channels", dict.fromkeys([preset.order, "RGB", "BGR"]).keys(), f"order-{name}")
    resize: Any = draft.choice("To fit", dict.fromkeys([preset.resize, "stretch", "crop"]).keys(), f"resize-{name}")
    numbers = {"scale": (preset.scale,), "mean": preset.mean, "deviation": preset.deviation}
    shown = {field: ", ".join(f"{value:.8g}" for value in values) for field, values in numbers.items()}
    typed = {field: draft.text(field, text, f"{field}-{name}") for field, text in shown.items()}
    numbers |= {field: parse_numbers(field, text) for field, text in typed.items() if text != shown[field]}
    if len(numbers["scale"]) != 1:
        raise UsageError("The scale is one number.")
    return Preprocessing(numbers["scale"][0], numbers["mean"], numbers["deviation"], order, resize)


def _read_typed(draft: _Draft) -> Loaded:
    return read_typed(draft.space.choices.get(f"{DRAFT}typed", ""), draft.session.model, draft.input())


_READERS: dict[str, Callable[[_Draft], Loaded]] = {"file": _read_file, "typed": _read_typed}


@action("use-inputs")
def use(session: Session, reader: str) -> None:
    if workspace().dialog:  # the second half of a double click finds it closed
        session.debugger.feed(_READERS[reader](_Draft(workspace())).arrays)
        close(workspace())


@value_action("generate-inputs")
def generate(session: Session, fields: dict[str, Any]) -> None:
    seed = parse_value(fields["seed"] or "none")
    if type(seed) is not int or not 0 <= seed <= 2**31:
        raise UsageError(f"The seed is a whole number from 0 to {2**31:,}.")
    session.debugger.generate("count" if fields["pattern"] == "count" else "random", seed)
    close(workspace())


@value_action("use-labels")
def use_labels(session: Session, uploads: list[Upload]) -> str:
    session.labels = read_labels(uploads[0].read())
    close(workspace())
    return session.labels.note


def _preview(space: Workspace, reader: str) -> Iterator[Html]:
    """The reader's settings, then what it makes of them."""
    draft = _Draft(space)
    try:
        loaded = _READERS[reader](draft)
    except UsageError as error:
        outcome = [tag("div.note.error", str(error), role="alert")]
    else:
        outcome = [
            tag("div.note", loaded.note),
            bar(button("Use these values", use(reader), f"use-{reader}", style="primary")),
        ]
        if loaded.preview is not None:
            outcome.insert(0, _picture(loaded.preview))
    yield tag("div.settings", draft.controls)
    yield from outcome


def _picture(pixels: Any) -> Html:
    png = io.BytesIO()
    picture = Image.fromarray(pixels.squeeze(-1) if pixels.shape[2:] == (1,) else pixels)
    picture.thumbnail((512, 512))
    picture.save(png, "PNG")
    image = tag("img", src=f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}", alt="")
    caption = "What the model gets: (pixel × scale − mean) / deviation, for pixels from 0 to 255."
    return tag("div.preview", image, tag("span.muted", caption))


def _file_tab(space: Workspace) -> Iterator[Html]:
    held = space.uploads.get(_FILE)
    label = "A picture, sound, .npy, .npz, text, or a raw .bin as benchmark takes it"
    yield file_field(label, hold(_FILE), chosen=held[0].name if held else "")
    if held:
        yield from _preview(space, "file")


def _typed_tab(space: Workspace) -> Iterator[Html]:
    text, label = space.choices.get(f"{DRAFT}typed", ""), "Nested lists, a printed array, or rows from a spreadsheet"
    yield controls.text_area(label, text, remember(f"{DRAFT}typed"), rows=8, placeholder="[[1, 2], [3, 4]]")
    if text.strip():
        yield from _preview(space, "typed")
    else:
        yield bar(button("Read the values", None))  # leaving the field for it commits the text


def _generated_tab(space: Workspace) -> Iterator[Html]:
    debugger = space.session.debugger
    pattern = labelled("For all inputs", controls.select("Values", _PATTERNS, debugger.pattern, "pattern"))
    seed = labelled("Seed", bar(controls.number_field("Seed", debugger.seed, "seed")))
    yield controls.form(generate(), tag("div.settings", pattern, seed), bar(controls.submit("Generate")))


def _labels_tab(space: Workspace) -> Iterator[Html]:
    if labels := space.session.labels:
        yield tag("div.note", f"In use: {PurePosixPath(labels.origin).name}, with {len(labels.names):,} names.")
    yield file_field("The names of a classifier's classes: one to a line, JSON or CSV", use_labels())


_TABS = {"File or picture": _file_tab, "Typed values": _typed_tab, "Generated": _generated_tab, "Labels": _labels_tab}


def show(space: Workspace) -> None:
    tab = space.chosen(f"{DRAFT}tab", _TABS)
    tabs = bar(segments(_TABS.keys(), tab, remember(f"{DRAFT}tab"), style="stretch"))
    show_pane(tag("div.stack", tabs, _TABS[tab](space)), space.session, key="input-form")
