"""`sporescope run`"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import engine
from engine.analysis.audit import Audit, audit
from engine.analysis.statistics import summarize
from engine.base.errors import counted
from engine.execution.provenance import numeral
from engine.files.export import write_npz
from engine.files.file import File
from engine.files.labels import NOT_RANKED, read_labels, top_results
from engine.inference.precision import real_values
from engine.inference.report import grouped
from engine.model.model import Model
from engine.quirks.builds import ARM_FLOAT16
from inspector.cli.feeding import add_input_arguments, completed, given_inputs
from inspector.cli.model_files import add_model_arguments, edited_model, require_writable, write
from inspector.cli.run_findings import print_audit
from inspector.cli.terminal import Terminal
from inspector.wording import sizes

_SHOWN_WHOLE = 12  # values


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_input_arguments(parser)
    add = parser.add_argument
    add("-o", "--out", type=Path, metavar="FILE.npz", help="write the outputs by name")
    add("--all", action="store_true", help="write every tensor, not only the outputs")
    add("--labels", type=Path, metavar="FILE", help="name a classifier's top results")
    add("--float16", action="store_true", help="round as a device does in float16, and name what overflows")


def main(options: Namespace) -> bool:
    out, notes = Terminal(sys.stdout, options.colour), Terminal(sys.stderr, options.colour)
    if options.all and not options.out:
        raise engine.UsageError("--all writes every tensor to a file: name one with --out.")
    model = edited_model(options)
    if options.out:
        require_writable(options, options.out)  # before the run, which may be long
    labels = read_labels(File.at(options.labels)) if options.labels else None
    if labels and labels.note:
        notes.line(("info", "labels"), f": {labels.note}")
    inputs = completed(options, model, given_inputs(options, model, notes))
    model = model.assume({index: array.shape for index, array in inputs.items()})
    report = engine.check(model, runtime=ARM_FLOAT16[0] if options.float16 else None)
    for group in grouped(found for found in report.warnings if found.rule != "float16-overflow"):  # the run will tell
        notes.group(group)
    if options.all:
        # On a broken model, the tensors up to the failure are what is wanted.
        debugger = engine.Debugger(model, inputs, float16=options.float16)
        _write(options, out, debugger.all_tensors())
        debugger.run()
        outputs = [debugger.tensor(index) for index in model.output_indices]
        audited = audit(debugger)
    else:
        audited = Audit(model, options.float16)
        outputs = engine.run(model, inputs, options.float16, audited.see)
        if options.out:
            _write(options, out, zip((tensor.name for tensor in model.outputs), outputs))
    out.table(
        [tensor.name, f"{y.dtype} {sizes(y.shape)}", _in_brief(model, tensor.index, y)]
        for tensor, y in zip(model.outputs, outputs)
    )
    if labels:
        best = top_results(real_values(model, model.output_indices[0], outputs[0]), labels)
        out.table([numeral(result.score), ("strong", result.label or str(result.number))] for result in best)
        if not best:
            out.line(NOT_RANKED)
    print_audit(notes, audited, inputs)
    return False


def _write(options: Namespace, out: Terminal, tensors: Iterable[tuple[str, np.ndarray]]) -> None:
    with write(options, options.out) as file:
        keys = write_npz(file, tensors)
    out.line(f"Wrote {counted(len(keys), 'tensor')} to {options.out}")


def _in_brief(model: Model, index: int, array: np.ndarray) -> str:
    if array.dtype == object:
        return ""
    array = real_values(model, index, array)
    if array.size <= _SHOWN_WHOLE:
        return f"[{', '.join(map(numeral, array.ravel().tolist()))}]"
    found = summarize(array)
    figures = {
        "min": found.minimum,
        "max": found.maximum,
        "mean": found.mean,
        "NaN": found.nans or None,
        "infinite": found.infinities or None,
    }
    return ", ".join(f"{name} {numeral(value)}" for name, value in figures.items() if value is not None)
