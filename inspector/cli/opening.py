"""The model that a command's arguments describe, and the files that it writes."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engine.errors import UsageError
from engine.loading import load
from engine.model import Model


def edited_model(options: Namespace) -> Model:
    model = load(options.model)
    if options.shape or options.set:
        from engine.files.typed import parse_named_shapes, parse_setting

        for text in options.shape:
            model = model.resize(parse_named_shapes(model, text))
        for text in options.set:
            node, field, value = parse_setting(model, text)
            model = model.edit(node, **{field: value})
    return model
