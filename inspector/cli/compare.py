"""`sporescope compare`"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import engine
from engine.base.errors import some_of
from engine.compare.compare import Against, Comparison, compare, dumped_inputs
from engine.compare.metrics import Tolerance
from engine.files.dumps import Dump, open_dump
from engine.files.file import File
from inspector.cli.arguments import add_json_argument
from inspector.cli.as_json import diagnostic_json, print_json
from inspector.cli.feeding import add_input_arguments, completed, given_inputs
from inspector.cli.model_files import add_model_arguments, edited_model, write
from inspector.cli.terminal import Piece, Terminal
from inspector.comparison_table import comparison_csv, comparison_rows, unmatched_groups
from inspector.wording import value_words

_STYLES = {"agrees": "faint", "inherited": "warning", "diverges": "error"}


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_json_argument(parser)
    add_input_arguments(parser)
    reference = parser.add_mutually_exclusive_group(required=True).add_argument
    reference("--dump", type=Path, metavar="FOLDER", help="a device's dump folder, or a zip of it")
    reference("--expected", type=Path, metavar="FILE", help="benchmark's expected outputs")
    reference("--other", type=Path, metavar="MODEL", help="another model, run on the same inputs")
    add = parser.add_argument
    add("--tolerance", type=float, help="the error allowed, as a share of a tensor's largest value")
    add("--steps", type=float, help="the same for quantised tensors, in quantisation steps")
    add("--float16", action="store_true", help="the device computed in float16")
    add("--csv", type=Path, metavar="FILE", help="also write the table")


def main(options: Namespace) -> bool:
    model, notes = edited_model(options), Terminal(sys.stderr, options.colour)
    against: Against
    if options.dump:
        against = open_dump(options.dump)
    else:
        against = File.at(options.expected) if options.expected else engine.load(options.other)
    inputs = given_inputs(options, model, notes)
    if isinstance(against, Dump) and len(inputs) < len(model.inputs):
        for index, array in dumped_inputs(engine.Debugger(model), against).items():
            if inputs.setdefault(index, array) is array:
                notes.line(("info", "input"), f": the dump gives {model.tensors[index].name}.")
    debugger = engine.Debugger(model, completed(options, model, inputs))
    comparison = compare(debugger, against, Tolerance(options.tolerance, options.steps, options.float16))
    if options.csv:
        with write(options, options.csv) as file:
            file.write(comparison_csv(comparison))
    if options.json:
        _print_json(comparison)
    else:
        _print(Terminal(sys.stdout, options.colour), comparison)
    if comparison.verdict == "nothing compared":
        raise engine.UsageError(f"{comparison.summary} Is it from this model?")
    return comparison.verdict != "agrees"


def _print_json(comparison: Comparison) -> None:
    first = comparison.first_divergence
    print_json(
        {
            "verdict": comparison.verdict,
            "first_divergence": first and first.name,
            "summary": comparison.summary,
            "nodes": comparison_rows(comparison),
            "unmatched": [{"name": name, "reason": reason} for name, reason, _ in comparison.unmatched],
            "differences": [
                {
                    "name": c.name,
                    "what": c.what,
                    "field": c.field,
                    "ours": value_words(c.ours),
                    "theirs": value_words(c.theirs),
                }
                for c in comparison.changes
            ],
            "diagnostics": [
                diagnostic_json(found) for found in (comparison.failure.diagnostics if comparison.failure else ())
            ],
        }
    )


def _print(out: Terminal, comparison: Comparison) -> None:
    rows: list[list[Piece]] = [
        [
            ("strong", word)
            for word in ("node", "type", "status", "largest error", "own error", "cosine", "mean bias", "")
        ]
    ]
    formats = {"largest_error": "{:.3g}", "own_error": "{:.3g}", "cosine": "{:.6f}", "mean_bias_percent": "{:.3g}%"}
    for row in comparison_rows(comparison):
        figures = ("–" if row[field] is None else form.format(row[field]) for field, form in formats.items())
        rows.append([row["node"], row["type"], (_STYLES[row["status"]], row["status"]), *figures, row["note"]])
    out.table(rows if comparison.rows else [], indent=0)
    for change in comparison.changes:
        sides = f"{value_words(change.ours)} here, {value_words(change.theirs)} there"
        out.line(("info", "differs"), f": {change.name} {change.what} {change.field}: {sides}")
    for reason, names in unmatched_groups(comparison).items():
        out.line(("warning", "not compared"), f": {some_of(names)}. {reason}")
    if comparison.rows:
        out.line()
        out.line(("fine" if comparison.verdict == "agrees" else "error", comparison.summary))
