"""The model that a command's arguments describe, and the files that it writes."""

from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from engine.base.errors import UsageError
from engine.model.loading import load
from engine.model.model import Model


def add_model_arguments(parser: ArgumentParser) -> None:
    """The arguments that `edited_model` reads."""
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("--shape", action="append", default=[], metavar="NAME:1,96,96,3", help="resize an input")
    add("--set", action="append", default=[], metavar="NODE.FIELD=VALUE", help="edit a parameter")


def edited_model(options: Namespace) -> Model:
    model = load(options.model)
    if options.shape or options.set:
        from engine.files.typed import parse_assignment, parse_named_shapes

        for text in options.shape:
            model = model.resize(parse_named_shapes(model, text))
        for text in options.set:
            model = parse_assignment(model, text).applied_to(model)
    return model


def write(options: Namespace, path: Path) -> AbstractContextManager[BinaryIO]:
    """A result may replace an earlier result, but never a file that the command reads."""
    from engine.base.atomic import replacing

    given = vars(options)
    read = [given.get(name) for name in ("model", "other", "expected", "dump", "log", "labels")]
    read += [Path(word) for text in given.get("input", ()) for word in (text, text.partition("=")[2])]
    if path.is_file() and any(other and other.is_file() and other.samefile(path) for other in read):
        raise UsageError(f"{path} is one of the files that this command reads: write to another.")
    return replacing(path)
