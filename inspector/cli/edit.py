"""`sporescope edit`"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

import engine
from engine.files.edits.listing import edits_json
from engine.sizing.assumed import at_assumed_sizes
from inspector.cli.model_files import add_model_arguments, edited_model, require_model_path, write
from inspector.cli.terminal import Terminal
from inspector.findings import size_verdict
from inspector.wording import edit_words


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add("-o", "--out", type=Path, metavar="OUT.ms", required=True)
    add("-f", "--force", action="store_true", help="overwrite OUT.ms if it exists")
    add("--save-edits", type=Path, metavar="FILE", help="also write the list of edits, to repeat with --edits")


def main(options: Namespace) -> bool:
    """A model that still has errors is saved too, since a repair may take several commands."""
    model, out = edited_model(options), Terminal(sys.stdout, options.colour)
    require_model_path(options)
    with ExitStack() as both:  # the list takes its place only if the model is saved too
        if options.save_edits:
            both.enter_context(write(options, options.save_edits)).write(edits_json(model.edits))
        engine.save(model, options.out)
    # With its sizes fixed, the saved file meets passes of the runtime that a dynamic model escapes.
    saved = engine.load(options.out) if any(edit.on == "input" for edit in model.edits) else model
    report = engine.check(at_assumed_sizes(saved))
    out.table([edit.name, edit_words(edit)] for edit in model.edits)
    for found in report.errors or [found for found in report.warnings if found.rule == "baked-size"]:
        out.diagnostic(found)
    verdict = size_verdict(report) or report.verdict
    out.line(f"Wrote {options.out}: ", ("error" if report.needs_fix else "fine", verdict))
    return report.needs_fix
