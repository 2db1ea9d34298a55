"""The model that a command's arguments describe, and the files that it writes."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from engine.base.errors import UsageError
from engine.format.identify import MS_MODEL, precious_content
from engine.model.loading import load
from engine.model.model import Model
from inspector.cli.editing import add_edit_arguments, with_edits


def add_model_arguments(parser: ArgumentParser) -> None:
    """The arguments that `edited_model` reads."""
    parser.add_argument("model", type=Path, metavar="MODEL")
    add_edit_arguments(parser)


def edited_model(options: Namespace) -> Model:
    return with_edits(load(options.model), options.edits)


def write(options: Namespace, path: Path) -> AbstractContextManager[BinaryIO]:
    from engine.base.atomic import replacing

    require_writable(options, path)
    return replacing(path)


def require_model_path(options: Namespace) -> None:
    """`--out` has to be free for a model, or hold one that `--force` gives up."""
    if os.path.lexists(options.out) and not options.force:
        raise UsageError(f"{options.out} exists already: choose another name, or overwrite it with --force.")
    require_writable(options, options.out, saves_model=True)


def require_writable(options: Namespace, path: Path, saves_model: bool = False) -> None:
    """A result may replace an earlier result, and a saved model a .ms file. Nothing replaces weights or an input."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return
    content = precious_content(path)
    if saves_model and content == MS_MODEL:
        return
    if any(other.samefile(path) for other in _files_read(options, path)):
        raise UsageError(f"{path} is one of the files that this command reads: write to another.")
    if content:
        raise UsageError(f"{path} holds {content}, which this command does not replace: write to another file.")


def _files_read(options: Namespace, output: Path) -> Iterator[Path]:
    """Those that the arguments name, and the files in which the models among them keep weights."""
    given = vars(options)
    values = [item for value in given.values() for item in (value if isinstance(value, list) else [value])]
    paths = [value for value in values if isinstance(value, Path) and value is not output]
    paths += [Path(word) for text in given.get("input", ()) for word in (text, text.partition("=")[2])]
    paths += [Path(words[0]) for option, words in options.edits if option == "--edits"]
    for path in filter(os.path.isfile, paths):
        yield path
        if precious_content(path) == MS_MODEL:
            yield from {t.data.source.path for t in load(path).tensors if t.data and t.data.source.path}
