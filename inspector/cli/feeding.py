"""The inputs that a command's arguments describe."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from engine.base.errors import UsageError
from engine.execution.debugger import Debugger
from engine.files.file import File
from engine.files.inputs import Loaded, read_input, read_typed
from engine.files.preprocessing import PRESETS, Preprocessing
from engine.files.raw import RAW_TYPES
from engine.model.model import Model
from inspector.cli.terminal import Terminal
from inspector.typing_in import parse_numbers


def add_input_arguments(parser: ArgumentParser) -> None:
    """The arguments that `given_inputs` and `completed` read."""
    add = parser.add_argument_group("inputs").add_argument
    add("--input", action="append", default=[], metavar="[NAME=]FILE", help=".npy, .npz, .bin, text, a picture or .wav")
    add("--values", action="append", default=[], metavar="[NAME=]LIST", help="typed values, such as [[1,2],[3,4]]")
    add("--random", type=int, nargs="?", const=0, metavar="SEED", help="fill the other inputs with random values")
    add("--channels-first", action="store_true", default=None, help="the files hold NCHW data")
    add("--channels-last", action="store_false", default=None, dest="channels_first", help="the files hold NHWC data")
    add("--dtype", choices=RAW_TYPES, help="the type of the values in raw files, if it is not the input's")
    pictures = parser.add_argument_group("pictures", "(pixel * scale - mean) / deviation, for pixels from 0 to 255")
    add = pictures.add_argument
    add("--preset", help="'0 to 1' (the default for floats), '-1 to 1', ImageNet, 'Caffe BGR' or 'raw 0 to 255'")
    add("--scale", type=float)
    add("--mean", metavar="R,G,B")
    add("--deviation", metavar="R,G,B")
    add("--order", type=str.upper, choices=("RGB", "BGR"))
    add("--resize", choices=("stretch", "crop"))


def given_inputs(options: Namespace, model: Model, notes: Terminal) -> dict[int, np.ndarray]:
    """By the index of the input's tensor."""
    return {index: array for part in loaded_inputs(options, model, notes) for index, array in part.arrays.items()}


def loaded_inputs(options: Namespace, model: Model, notes: Terminal) -> list[Loaded]:
    first = options.channels_first
    _preprocessing(options)  # refuses a wrong one even where no picture is given
    loaded = [read_file(options, model, path, name) for name, path in _named(model, options.input)]
    loaded += [read_typed(text, model, name, channels_first=first) for name, text in _named(model, options.values)]
    filled: set[int] = set()
    for part in loaded:
        for index in filled & part.arrays.keys():
            raise UsageError(f"{model.tensors[index].name} is given values twice.")
        filled |= part.arrays.keys()
        notes.line(("info", "input"), f": {part.note}")
    return loaded


def read_file(options: Namespace, model: Model, path: str | Path, name: str | int | None = None) -> Loaded:
    settings = {"channels_first": options.channels_first, "dtype": options.dtype}
    return read_input(File.at(path), model, name, preprocessing=_preprocessing(options), **settings)


def completed(options: Namespace, model: Model, arrays: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """Random values have to be asked for, so that a forgotten --input never passes for a result."""
    missing = [tensor for tensor in model.inputs if tensor.index not in arrays]
    if not missing:
        return arrays
    if options.random is None:
        raise UsageError(f"The input {missing[0].name} has no values: give --input FILE, --values LIST or --random.")
    if options.random < 0:
        raise UsageError(f"A seed is 0 or more, not {options.random}.")
    debugger = Debugger(model, arrays, seed=options.random)
    return {index: debugger.tensor(index) for index in model.input_indices}


def _named(model: Model, texts: Sequence[str]) -> list[tuple[str | int | None, str]]:
    """Split off NAME=. One unnamed argument per input goes to the inputs in order, unless each is named after one."""
    names = [tensor.name for tensor in model.inputs]
    found: list[tuple[str | int | None, str]] = []
    for text in texts:
        known = (*sorted(names, key=len, reverse=True), *map(str, model.input_indices))
        name = next((name for name in known if text.startswith(f"{name}=")), None)
        found.append((name, text if name is None else text[len(name) + 1 :]))
    telling = any(name or Path(text).suffix == ".npz" or Path(text).stem in names for name, text in found)
    return list(zip(model.input_indices, texts)) if len(texts) == len(names) and not telling else found


def _preprocessing(options: Namespace) -> Preprocessing | dict[str, Any]:
    changes = {field: value for field in Preprocessing._fields if (value := getattr(options, field)) is not None}
    changes |= {field: parse_numbers(field, changes[field]) for field in ("mean", "deviation") if field in changes}
    if options.preset is None:
        return changes
    for name, preset in PRESETS.items():
        if name.lower() == options.preset.lower():
            return preset._replace(**changes)
    raise UsageError(f"The presets are {', '.join(map(repr, PRESETS))}, not {options.preset!r}.")
