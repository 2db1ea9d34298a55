"""What `--json` prints. docs/command-line.md gives the keys, which scripts rely on."""

import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.base.errors import Diagnostic
from inspector.findings import Findings, fix_arguments

if TYPE_CHECKING:
    from engine.explain.explain import Explanation
    from engine.explain.logs import Located


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(_plain(document), indent=2))


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else None
    return value.name if isinstance(value, np.dtype) else value.item() if isinstance(value, np.generic) else value


def _picked(record: Any, fields: str) -> dict[str, Any]:
    return {field: getattr(record, field) for field in fields.split()}


def diagnostic_json(found: Diagnostic) -> dict[str, Any]:
    return _picked(found, "severity rule node node_index message runtimes")


def _explained(explanation: "Explanation") -> dict[str, Any]:
    departure = explanation.departure
    return {
        "shapes": [_picked(row, "label sizes axis_names marked") for row in explanation.rows],
        "trails": [
            {"title": t.title, "steps": [_picked(step, "name node text") for step in t.all_steps]}
            for t in explanation.trails
        ],
        "leaves_stored_shape": departure and _picked(departure, "name stored inferred"),
        "hints": explanation.hints,
    }


def check_json(findings: Findings, assumed: list[int], located: "Located | None") -> dict[str, Any]:
    model, report, search = findings.model, findings.report, findings.search
    explained = {id(explanation.diagnostic): _explained(explanation) for explanation in findings.explanations}
    return {
        "ok": not findings.wrong,
        "verdict": report.verdict,
        "converter": model.version or None,
        "runtimes": report.runtimes,
        "inputs": [
            _picked(tensor, "name dtype shape") | {"assumed": tensor.index in assumed} for tensor in model.inputs
        ],
        "outputs": [output._asdict() for output in report.outputs],
        "diagnostics": [diagnostic_json(found) | explained.get(id(found), {}) for found in report.diagnostics],
        "fixes": [
            _picked(fix, "target description evidence doubts") | {"arguments": fix_arguments(model, fix)}
            for fix in (search.fixes if search else ())
        ],
        "search_cut_short": bool(search and search.cut_short),
        "log": located
        and {"nodes": [model.nodes[index].name for index in located.nodes], "sentence": located.sentence},
        "nodes": [
            _picked(r.node, "index name kind") | {"status": r.status, "shapes": [y.dims for y in r.outputs]}
            for r in report.nodes.values()
        ],
    }
