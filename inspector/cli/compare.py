"""`sporescope compare`"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import engine
from engine.compare.compare import Against, Comparison, compare, recorded_inputs
from engine.compare.references.onnx_run import Source
from engine.compare.runtime.driver import PYTHON_VARIABLE, RealRuntime
from engine.compare.sensitivity import Sensitivity
from engine.compare.tolerance import Tolerance
from engine.files.dumps import open_dump
from engine.files.file import File
from engine.model.model import Model
from inspector.cli.arguments import add_json_argument
from inspector.cli.compare_report import ComparisonFindings, print_findings, print_findings_json
from inspector.cli.feeding import add_input_arguments, completed, loaded_inputs, read_file
from inspector.cli.model_files import add_model_arguments, edited_model, require_writable, write
from inspector.cli.terminal import Terminal
from inspector.comparison_words import comparison_csv


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_json_argument(parser)
    add_input_arguments(parser)
    reference = parser.add_mutually_exclusive_group(required=True).add_argument
    reference("--source", type=Path, metavar="NET.onnx", help="the ONNX model that this one was converted from")
    reference("--dump", type=Path, metavar="FOLDER", help="a device's dump folder, or a zip of it")
    reference("--expected", type=Path, metavar="FILE", help="outputs or named tensors: .npy, .npz or benchmark's text")
    reference("--other", type=Path, metavar="MODEL", help="another model, run on the same inputs")
    about = f"the real runtime, in a Python that has mindspore_lite: by default ${PYTHON_VARIABLE}, or this one"
    reference("--real-runtime", nargs="?", const="", metavar="PYTHON", help=about)
    add = parser.add_argument
    add("--run", metavar="NET/N", help="which of a dump's nets and runs to use")
    add("--tolerance", type=float, help="the error allowed, as a share of a tensor's largest value")
    add("--steps", type=float, help="the same for quantised tensors, in quantisation steps")
    add("--float16", action="store_true", help="the device computed in float16")
    add("--samples", type=Path, nargs="+", default=[], metavar="FILE", help="more inputs to rank quantised layers on")
    add("--timeout", type=int, default=60, metavar="SECONDS", help="after which the real runtime counts as hanging")
    add("--reproducer", type=Path, metavar="FILE.zip", help="write the smallest model with the real runtime's fault")
    add("--all", action="store_true", help="list every node, not only the first that differ")
    add("--csv", type=Path, metavar="FILE", help="also write the table")


def main(options: Namespace) -> bool:
    model, notes = edited_model(options), Terminal(sys.stderr, options.colour)
    _require_sense(options)
    against, loaded = _against(options, model), loaded_inputs(options, model, notes)
    inputs = {index: array for part in loaded for index, array in part.arrays.items()}
    if len(inputs) < len(model.inputs):
        for index, array in recorded_inputs(engine.Debugger(model), against).items():
            if inputs.setdefault(index, array) is array:
                notes.line(("info", "input"), f": the reference gives {model.tensors[index].name}.")
    debugger = engine.Debugger(model, completed(options, model, inputs))
    comparison = compare(debugger, against, Tolerance(options.tolerance, options.steps, options.float16))
    preprocessing = {index: part.preprocessing for part in loaded for index in part.arrays if part.preprocessing}
    ranking = _ranking(options, comparison, is_random=not inputs)
    findings = ComparisonFindings(
        comparison, comparison.likely_cause(preprocessing), ranking, _written(options, comparison)
    )
    if options.json:
        print_findings_json(findings)
    else:
        print_findings(Terminal(sys.stdout, options.colour), findings, options.all)
    if comparison.verdict == "nothing compared":
        raise engine.UsageError(f"{comparison.summary} Is it from this model?")
    return comparison.verdict != "agrees"


def _require_sense(options: Namespace) -> None:
    needs = {
        "--run needs --dump": options.run and not options.dump,
        "--samples needs --other": options.samples and not options.other,
        "--reproducer needs --real-runtime": options.reproducer and options.real_runtime is None,
        "--timeout needs from 1 to 86,400 seconds": not 0 < options.timeout <= 86_400,
    }
    for sentence in (sentence for sentence, lacking in needs.items() if lacking):
        raise engine.UsageError(f"{sentence}.")
    for path in filter(None, (options.csv, options.reproducer)):
        require_writable(options, path)


def _against(options: Namespace, model: Model) -> Against:
    if options.source:
        return Source(File.at(options.source))
    if options.dump:
        return open_dump(options.dump, options.run)
    if options.expected:
        return File.at(options.expected)
    if options.other:
        other = engine.load(options.other)
        return model.original if options.other.samefile(options.model) else other
    runtime = RealRuntime(options.real_runtime) if options.real_runtime else RealRuntime.configured()
    return (runtime or RealRuntime(sys.executable))._replace(seconds=options.timeout)


def _ranking(options: Namespace, comparison: Comparison, is_random: bool) -> Sensitivity | None:
    if not options.samples and not comparison.can_rank_layers:
        return None
    model = comparison.debugger.model
    samples = [completed(options, model, read_file(options, model, path).arrays) for path in options.samples]
    if is_random and not samples and options.random is not None:
        samples = comparison.random_inputs(options.random)
    return comparison.rank_layers(samples)


def _written(options: Namespace, comparison: Comparison) -> Path | None:
    """Writes the files that were asked for, and gives the reproducer's path."""
    if options.csv:
        with write(options, options.csv) as file:
            file.write(comparison_csv(comparison))
    if not (options.reproducer and comparison.reproducer):
        return None
    with write(options, options.reproducer) as file:
        file.write(comparison.reproducer.zipped())
    return options.reproducer
