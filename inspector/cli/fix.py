"""`sporescope fix`"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import engine
from engine.base.errors import Diagnostic
from engine.inference.report import grouped
from engine.repair.mend import Mended, mend
from inspector.cli.arguments import add_json_argument
from inspector.cli.as_json import diagnostic_json, print_json
from inspector.cli.check import add_runtime_argument
from inspector.cli.model_files import add_model_arguments, edited_model, require_model_path
from inspector.cli.terminal import Terminal


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_runtime_argument(parser)
    add = parser.add_argument
    add("-o", "--out", type=Path, metavar="OUT.ms", help="without it, nothing is written")
    add("-f", "--force", action="store_true", help="overwrite OUT.ms if it exists")
    add_json_argument(parser)


def main(options: Namespace) -> bool:
    """A model with something left is saved too, since each repair that was made holds by itself."""
    model = edited_model(options)
    if options.out:
        require_model_path(options)
    mended = mend(model, options.runtime)
    if options.out:
        engine.save(mended.model, options.out)
    left = [found for found in mended.report.diagnostics if found.severity != "info"]
    if options.json:
        print_json(_as_json(mended, left, options.out))
    else:
        _print(Terminal(sys.stdout, options.colour), mended, left, options.out)
    return bool(left)


def _print(out: Terminal, mended: Mended, left: list[Diagnostic], path: Path | None) -> None:
    for fix in mended.made:
        out.fix("applied", fix)
    for group in grouped(left):
        out.group(group)
    for fix in mended.doubted:
        out.line(("info", "not applied"), f": {fix.description}")
        out.doubts(fix.doubts)
    if not mended.made and not left:
        out.line("There is nothing to fix.")
    tone = "error" if mended.report.errors else "warning" if left else "fine"
    out.line(f"Wrote {path}: " if path else "Nothing written without -o: ", (tone, mended.report.verdict))


def _as_json(mended: Mended, left: list[Diagnostic], path: Path | None) -> dict[str, Any]:
    return {
        "ok": not left,
        "written": path and str(path),
        "verdict": mended.report.verdict,
        "applied": [{"description": fix.description, "evidence": fix.evidence} for fix in mended.made],
        "not_applied": [{"description": fix.description, "doubts": fix.doubts} for fix in mended.doubted],
        "diagnostics": [diagnostic_json(found) for found in left],
    }
