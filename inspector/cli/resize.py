"""`sporescope resize`"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

import engine
from engine.base.errors import Diagnostic, ModelError
from engine.files.typed import parse_named_shapes
from engine.inference.precision import real_values
from engine.inference.report import grouped
from engine.ir.weights import stored_values
from engine.model.model import Model
from engine.repair.fix import Fix
from engine.sizing.assumed import at_assumed_sizes
from engine.sizing.baked.findings import RULE
from inspector.cli.arguments import add_json_argument
from inspector.cli.as_json import diagnostic_json, print_json
from inspector.cli.model_files import require_model_path
from inspector.cli.terminal import Terminal
from inspector.findings import warnings_once_saved
from inspector.formulas import formula_words
from inspector.shape_changes import layout_hint, shape_changes

_SHOWN_TABLES = 3


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("--shape", action="append", required=True, metavar="NAME:2,128,160,3", help="a new shape; -1 frees an axis")
    add("-o", "--out", type=Path, metavar="OUT.ms", help="without it, nothing is written")
    add("-f", "--force", action="store_true", help="overwrite OUT.ms if it exists")
    add_json_argument(parser)


def main(options: Namespace) -> bool:
    """A result with doubts is saved too, so that it can be compared with its source."""
    model, out = engine.load(options.model), Terminal(sys.stdout, options.colour)
    shapes = {index: shape for text in options.shape for index, shape in parse_named_shapes(model, text).items()}
    if options.out:
        require_model_path(options)
    try:
        fix = engine.retarget(model, shapes)
    except ModelError as refusal:
        if options.json:
            print_json(_refusal_json(model, refusal))
        else:
            _print_refusal(out, model, refusal, layout_hint(model, shapes))
        return True
    if options.out:
        engine.save(fix.model, options.out)
    if options.json:
        print_json(_fix_json(model, fix, options.out))
    else:
        _print_fix(out, model, fix, options.out)
    return bool(fix.doubts)


def _warnings(model: Model) -> list[Diagnostic]:
    """Of the runtime. What is left of the old size is among the doubts."""
    own = [found for found in engine.check(at_assumed_sizes(model)).warnings if found.rule != RULE]
    return own + warnings_once_saved(model)


def _print_fix(out: Terminal, model: Model, fix: Fix, path: Path | None) -> None:
    out.line(fix.description, ".")
    out.table(
        [
            ("faint", change.role),
            change.name,
            formula_words(change.before),
            "→",
            ("strong", formula_words(change.after)),
        ]
        for change in shape_changes(model, fix.model)
    )
    for group in grouped(_warnings(fix.model)):
        out.group(group)
    out.doubts(fix.doubts, indent=0)
    verdict = ("warning", "in doubt") if fix.doubts else ("fine", f"no doubts ({fix.evidence[-1]})")
    out.line(f"Wrote {path}: " if path else "Nothing written without -o: ", verdict)


def _print_refusal(out: Terminal, model: Model, refusal: ModelError, hint: str) -> None:
    for place, found in enumerate(refusal.diagnostics):
        out.diagnostic(found)
        if "constant" in found.facts and place < _SHOWN_TABLES:
            index = found.facts["constant"]
            values = real_values(model, index, stored_values(model.tensors[index]))
            for line in np.array2string(values.squeeze(), 100, 3, True, threshold=24, edgeitems=3).splitlines()[:8]:
                out.line(("faint", f"  {line}"))
    if hint:
        out.note(hint)
    out.line("Nothing written.")


def _fix_json(model: Model, fix: Fix, path: Path | None) -> dict[str, Any]:
    changes = shape_changes(model, fix.model)
    return {
        "ok": not fix.doubts,
        "written": path and str(path),
        "description": fix.description,
        **{
            f"{role}s": [{"name": c.name, "before": c.before, "after": c.after} for c in changes if c.role == role]
            for role in ("input", "output")
        },
        "evidence": fix.evidence,
        "doubts": fix.doubts,
        "diagnostics": [diagnostic_json(found) for found in _warnings(fix.model)],
    }


def _refusal_json(model: Model, refusal: ModelError) -> dict[str, Any]:
    def constant(found: Diagnostic) -> dict[str, Any] | None:
        tensor = model.tensors[found.facts["constant"]] if "constant" in found.facts else None
        return tensor and {"index": tensor.index, "name": tensor.name, "shape": tensor.shape}

    diagnostics = [diagnostic_json(found) | {"constant": constant(found)} for found in refusal.diagnostics]
    empty = dict.fromkeys(("inputs", "outputs", "evidence", "doubts"), ())
    return {"ok": False, "written": None, "description": None, **empty, "diagnostics": diagnostics}
