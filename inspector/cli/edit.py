"""`sporescope edit`"""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import engine
from engine.inference.sizing import at_assumed_sizes
from inspector.cli.model_files import add_model_arguments, edited_model, require_writable
from inspector.cli.terminal import Terminal
from inspector.wording import edit_words


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add("-o", "--out", type=Path, metavar="OUT.ms", required=True)
    add("-f", "--force", action="store_true", help="overwrite OUT.ms if it exists")


def main(options: Namespace) -> bool:
    """A model that still has errors is saved too, since a repair may take several commands."""
    model, out = edited_model(options), Terminal(sys.stdout, options.colour)
    if os.path.lexists(options.out) and not options.force:
        raise engine.UsageError(f"{options.out} exists already: choose another name, or overwrite it with --force.")
    require_writable(options, options.out, saves_model=True)
    engine.save(model, options.out)
    report = engine.check(at_assumed_sizes(model))
    out.table([edit.name, edit_words(edit)] for edit in model.edits)
    for error in report.errors:
        out.diagnostic(error)
    out.line(f"Wrote {options.out}: ", ("error" if report.errors else "fine", report.verdict))
    return bool(report.errors)
