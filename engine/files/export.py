"""Tensors, tables and edits, in the forms that other programs take."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import IO, Any

import numpy as np

from engine.base.errors import UsageError
from engine.base.shell import command_line, is_portable
from engine.files.benchmark import expected_text, input_bytes
from engine.files.typed import format_shape
from engine.model.model import Model

_LONGEST_COMMAND = 2000  # characters


def npy_bytes(array: np.ndarray) -> bytes:
    out = io.BytesIO()
    _write_npy(out, array)
    return out.getvalue()


def _write_npy(out: IO[bytes], array: np.ndarray) -> None:
    if array.dtype.hasobject:
        raise UsageError("A list of tensors or a function value is not an array of numbers, so it cannot be saved.")
    np.lib.format.write_array(out, array, allow_pickle=False)


def write_npz(out: IO[bytes], tensors: Iterable[tuple[str, np.ndarray]]) -> list[str]:
    """Write one array at a time, and give the keys: the names, but for those that repeat or are unsafe in a zip."""
    import zipfile

    keys: dict[str, int] = {}  # with how often each was asked for
    with zipfile.ZipFile(out, "w") as packed:
        for name, array in tensors:
            # numpy would take a.npy for the key a, and `..` would climb out of the folder on unpacking.
            key = stem = re.sub(r"[\x00-\x1f\\\ud800-\udfff]|\.(?=npy$)|\.(?=\./)", "_", name[:1000]) or "_"
            while key in keys:
                keys[stem] += 1
                key = f"{stem}#{keys[stem]}"
            keys[key] = 1
            with packed.open(f"{key}.npy", "w", force_zip64=True) as member:
                _write_npy(member, array)
    return list(keys)


def csv_bytes(heading: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """UTF-8 with the mark that Excel needs. Text that a spreadsheet would run as a formula gets a ' in front."""
    import csv

    def safe(cell: Any) -> Any:
        text = "" if cell is None else str(cell)
        if isinstance(cell, int | float | np.number):
            return cell if np.isfinite(float(cell)) else text.replace("-inf", "'-inf")
        # Where the list separator is ; a spreadsheet starts a new cell there, whatever the quotes.
        return re.sub(r"(^|[;\t\r\n])(?=[ \"]*[-=+@＝＋－＠])", r"\1'", text)

    out = io.StringIO()
    csv.writer(out).writerows([safe(cell) for cell in row] for row in (heading, *rows))
    return out.getvalue().encode("utf-8-sig", "replace")


def benchmark_zip(
    model: Model, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray], model_file: str | None = None
) -> bytes:
    """One .bin per input, the expected outputs, and the `benchmark` command that runs the saved model on them."""
    import zipfile

    names = [f"input{place}.bin" for place in range(len(inputs))]
    command = ["benchmark", f"--modelFile={model_file or f'{model.name}.ms'}", f"--inDataFile={','.join(names)}"]
    if any(array.shape != tensor.shape for array, tensor in zip(inputs, model.assume(model.declared).inputs)):
        command.append(f"--inputShapes={':'.join(format_shape(array.shape) for array in inputs)}")
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for name, array in zip(names, inputs):
            packed.writestr(name, input_bytes(array))
        packed.writestr("expected.out", expected_text(zip((tensor.name for tensor in model.outputs), outputs)))
        if any(array.dtype == np.int64 for array in outputs):
            text = (
                f"# benchmark refuses to compare int64 outputs, so expected.out is left out.\n{command_line(command)}"
            )
        else:
            text = command_line([*command, "--benchmarkDataFile=expected.out"])
        packed.writestr("command.txt", f"{text}\n")
    return out.getvalue()


def edit_command(model: Model, path: str | PurePath, edits_file: str = "edits.json") -> str:
    """The command that saves the file at `path` with the model's edits.

    If they are too many to spell out, or a shell could misread one, it names the file that is to hold their list.
    """
    from engine.files.edits.command import edit_options

    source = PurePath(path)
    arguments: list[str] = []
    for words in edit_options(model.original, model.edits):
        arguments += words
        if sum(map(len, arguments)) > _LONGEST_COMMAND or not all(map(is_portable, words)):
            arguments = [f"--edits={edits_file}"]
            break
    names = (str(source), str(source.parent / f"{source.stem}-edited.ms"))
    first, last = (f"./{name}" if name.startswith("-") else name for name in names)
    return command_line(["sporescope", "edit", first, *arguments, "-o", last])
