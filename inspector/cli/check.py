"""`sporescope check`"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from engine.base.errors import counted
from engine.base.shell import command_line
from engine.inference.report import grouped
from engine.quirks.builds import BUILDS
from engine.sizing.assumed import at_assumed_sizes
from inspector.cli.arguments import add_json_argument
from inspector.cli.model_files import add_model_arguments, edited_model, write
from inspector.cli.terminal import Piece, Terminal
from inspector.findings import Findings, examine, fix_arguments, size_verdict
from inspector.wording import (
    NO_DOUBTS,
    departure_words,
    dtype_of,
    search_words,
    sizes,
    value_words,
)

if TYPE_CHECKING:
    from engine.explain.explain import Explanation
    from engine.explain.rows import ShapeRow

_LISTED_UNASKED = 40  # nodes


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_json_argument(parser)
    add_runtime_argument(parser)
    add = parser.add_argument
    add("--strict", action="store_true", help="give exit status 1 for a warning too")
    add("--shapes", action="store_true", help="list every node's shapes, however many there are")
    add("--log", type=Path, metavar="FILE", help="say which node a runtime log points to")
    add("--html", type=Path, metavar="FILE", help="also write a self-contained report")


def add_runtime_argument(parser: ArgumentParser) -> None:
    about = "the build of MindSpore Lite whose faults count (by default both float32 builds)"
    parser.add_argument("--runtime", choices=BUILDS, help=about)


def main(options: Namespace) -> bool:
    model = edited_model(options)
    findings, located = examine(at_assumed_sizes(model), options.runtime), None
    faulty = bool(findings.wrong or (options.strict and findings.report.warnings))
    assumed = [new.index for old, new in zip(model.inputs, findings.model.inputs) if new is not old]
    if options.log:
        from engine.explain.logs import locate
        from engine.files import limits
        from engine.files.file import File

        located = locate(findings.model, File.at(options.log).text(limits.VALUES_BYTES, noisy=True))
    if options.html:
        from inspector.markup.report import html_report

        with write(options, options.html) as file:
            file.write(html_report(options.model.name, findings).encode(errors="replace"))
    if options.json:
        from inspector.cli.as_json import check_json, print_json

        print_json(check_json(findings, assumed, located))
        return faulty

    out = Terminal(sys.stdout, options.colour)
    _shapes(out, findings, assumed, options.shapes or len(model.nodes) <= _LISTED_UNASKED)
    if located:
        out.line()
        out.line(("info", "log"), f": {located.sentence}")
    print_findings(out, findings)
    out.line()
    converter = f", converted by {model.version[:60]}" if model.version else ""
    tone = "error" if findings.wrong else "warning" if findings.report.needs_fix else "fine"
    verdict = tone, size_verdict(findings.report) or findings.report.verdict
    out.line(f"{options.model.name}: ", verdict, f" ({counted(len(model.nodes), 'node')}{converter})")
    return faulty


def _shapes(out: Terminal, findings: Findings, assumed: list[int], every_node: bool) -> None:
    model, report = findings.model, findings.report
    note = "assumed, since the file leaves it open: choose with --shape"
    rows: list[list[Piece]] = [
        [
            tensor.name,
            ("faint", "input"),
            f"{tensor.dtype} {sizes(tensor.shape)}",
            ("warning", note if tensor.index in assumed else ""),
        ]
        for tensor in model.inputs
    ]
    for resolved in report.nodes.values() if every_node else ():
        made = ", ".join(f"{dtype_of(y)} {sizes(y.dims)}" for y in resolved.outputs if y.trust != "blocked")
        state = "error" if resolved.status == "wrong" else "faint", "" if resolved.status == "fine" else resolved.status
        rows.append([resolved.node.name, ("faint", resolved.node.kind), made, state])
    for output in report.outputs:
        state = "faint", "blocked" if output.dtype is None else "" if output.verified else "unverified"
        rows.append(
            [
                output.name,
                ("faint", "output"),
                "" if output.dtype is None else f"{output.dtype} {sizes(output.shape)}",
                state,
            ]
        )
    out.table(rows, indent=0)


def print_findings(out: Terminal, findings: Findings) -> None:
    report, search = findings.report, findings.search
    for group in grouped(found for found in report.diagnostics if found.severity != "error"):
        out.line()
        out.group(group)
    if any(found.runtimes for found in report.warnings):
        out.line()
        out.note("`sporescope fix` rewrites warned nodes where it can keep their values.")
    for place, error in enumerate(report.errors):
        out.line()
        out.diagnostic(error)
        for explanation in findings.explanations[place : place + 1]:
            _explanation(out, explanation)
    if search:
        out.line()
        for rank, fix in enumerate(search.fixes, 1):
            out.fix(f"fix {rank}", fix)
            if not fix.doubts:
                out.line("  ", ("fine", NO_DOUBTS))
            out.line("  ", ("strong", command_line(fix_arguments(findings.model, fix))))
        for sentence in search_words(search):
            out.note(sentence)


def _explanation(out: Terminal, explanation: "Explanation") -> None:
    if explanation.rows:
        out.line()
        out.table(_lined_up(explanation.rows), indent=4, right_from=1)
    for trail in explanation.trails:
        out.line()
        out.line("  ", ("strong", trail.title))
        for step in trail.steps:
            if step.skipped:
                out.line(("faint", f"    … {counted(step.skipped, 'more step')}"))
            out.line(f"    {step.name}: {step.text}")
    departure = explanation.departure
    notes = [*([f"{departure.name} {departure_words(departure)}"] if departure else []), *explanation.hints]
    for place, note in enumerate(notes):
        if not place:
            out.line()
        out.note(note, indent=2)


def _lined_up(rows: "list[ShapeRow]") -> list[list[Piece]]:
    lines: list[list[Piece]] = []
    for row in rows:
        blanks: list[Piece] = [""] * row.offset
        if not lines and any(row.axis_names):
            lines.append(["", *blanks, *(("faint", f"{name} ") for name in row.axis_names)])
        words = map(value_words, row.sizes)
        lines.append(
            [row.label, *blanks, *(("error", f"[{n}]") if at in row.marked else f"{n} " for at, n in enumerate(words))]
        )
    return lines
