"""Prints a comparison: the verdict first, then its cause, then the figures."""

from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from engine.base.errors import counted, some_of
from engine.base.shell import command_line
from engine.compare.causes import Cause
from engine.compare.compare import Comparison
from engine.compare.sensitivity import Sensitivity
from engine.compare.tables import by_reason, node_record
from engine.files.edits.command import edit_arguments
from inspector.cli.as_json import diagnostic_json, print_json
from inspector.cli.terminal import Piece, Terminal
from inspector.comparison_words import SKIP_ADVICE, mend_sentence, percent, ranking_sentence, side_lines
from inspector.wording import value_words

_STYLES = {"agrees": "faint", "harmless": "info", "inherited": "warning", "diverges": "error"}
_FORMATS = {"largest_error": "{:.3g}", "own_error": "{:.3g}", "cosine": "{:.6f}", "mean_bias_percent": "{:.3g}%"}
_LISTED = 8  # lines of each kind, without --all
_BAR_WIDTH = 30


class ComparisonFindings(NamedTuple):
    comparison: Comparison
    cause: Cause | None
    ranking: Sensitivity | None
    reproducer: Path | None  # where it was written


def print_findings(out: Terminal, findings: ComparisonFindings, everything: bool) -> None:
    comparison, most = findings.comparison, None if everything else _LISTED
    if comparison.verdict != "nothing compared":  # which is reported as an error
        out.line(("fine" if comparison.verdict == "agrees" else "error", comparison.summary))
    if findings.cause:
        out.line(("info", "cause"), f": {findings.cause.sentence}")
    _print_source(out, comparison)
    if comparison.reproducer:
        advice = f"written to {findings.reproducer}" if findings.reproducer else "save it with --reproducer FILE.zip"
        out.line(("info", "for a bug report"), f": the smallest model with this fault, and its input: {advice}")
    if findings.ranking:
        _print_ranking(out, findings.ranking, most)
    _print_nodes(out, comparison, most)
    changes = [] if findings.ranking and not everything else comparison.changes  # all that is quantised differs
    for change in changes[:most]:
        sides = f"{value_words(change.ours)} here, {value_words(change.theirs)} there"
        out.line(("info", "differs"), f": {change.name} {change.what} {change.field}".rstrip(), f": {sides}")
    if most and len(changes) > most:
        out.line(("faint", f"… and {counted(len(changes) - most, 'more difference')}: --all lists them"))
    for reason, names in list(by_reason(comparison.unmatched).items())[:most]:
        out.line(("warning", "not compared"), f": {some_of(names, 2)}. {reason}")


def _print_source(out: Terminal, comparison: Comparison) -> None:
    if comparison.blamed and (sides := comparison.side_by_side(comparison.blamed.index)):
        out.line()
        heading: list[Piece] = [("strong", "here"), ("strong", f"in {comparison.reference.name}")]
        out.table([heading, *zip_longest(side_lines([sides[0]]), side_lines(sides[1]), fillvalue="")])
        out.line()
        if comparison.mend is None:
            out.line(("info", "fix"), ": no edit was found that makes the two agree.")
    if comparison.mend:
        out.line(("fine", "fix"), f": {mend_sentence(comparison)}")
        out.line(f"  {command_line(edit_arguments(comparison.debugger.model, comparison.mend.edits))}")


def _print_ranking(out: Terminal, ranking: Sensitivity, most: int | None) -> None:
    out.line()
    out.line(("strong", ranking_sentence(ranking)))
    out.line(SKIP_ADVICE)
    out.line(f"  {ranking.config_line}")
    out.line()
    largest = ranking.layers[0].effect or 1
    heading: list[Piece] = [("strong", word) for word in ("layer", "type", "effect", "")]
    rows = (
        [layer.name, layer.kind, percent(layer.effect), "#" * round(_BAR_WIDTH * layer.effect / largest)]
        for layer in ranking.layers[:most]
    )
    out.table([heading, *rows], indent=0)


def _print_nodes(out: Terminal, comparison: Comparison, most: int | None) -> None:
    listed = comparison.rows
    if most and len(listed) > most:
        listed = [row for row in listed if row.status == "diverges"] or [r for r in listed if r.status != "agrees"]
    if not listed:
        return
    heading = ("node", "type", "status", "largest error", "own error", "cosine", "mean bias", "")
    rows: list[list[Piece]] = [[("strong", word) for word in heading]]
    for row in listed[:most]:
        record = node_record(row)
        figures = ("–" if record[field] is None else form.format(record[field]) for field, form in _FORMATS.items())
        note = record["note"] if record["largest_error"] is None or most is None else ""
        rows.append([row.name, row.kind, (_STYLES[row.status], row.status), *figures, note])
    out.line()
    out.table(rows, indent=0)
    if (left := len(comparison.rows) - len(rows) + 1) > 0:
        out.line(("faint", f"… and {counted(left, 'more row')}: --all lists them"))


def print_findings_json(findings: ComparisonFindings) -> None:
    comparison, failure = findings.comparison, findings.comparison.failure
    outputs = comparison.outputs.items()
    print_json(
        {
            "verdict": comparison.verdict,
            "first_divergence": comparison.blamed and comparison.blamed.name,
            "summary": comparison.summary,
            "outputs": [
                {"name": comparison.model.tensors[index].name, "agrees": judged.passes, "note": str(judged)}
                for index, judged in outputs
            ],
            "cause": findings.cause and findings.cause.sentence,
            **_source_json(comparison),
            "keep_in_float": findings.ranking and _ranking_json(findings.ranking),
            "reproducer": findings.reproducer and str(findings.reproducer),
            "nodes": [node_record(row) for row in comparison.rows],
            "unmatched": [{"name": name, "reason": reason} for name, reason, _ in comparison.unmatched],
            "differences": [
                {"name": name, "what": what, "field": field, "ours": value_words(ours), "theirs": value_words(theirs)}
                for _, name, what, field, ours, theirs in comparison.changes
            ],
            "diagnostics": [diagnostic_json(found) for found in (failure.diagnostics if failure else ())],
        }
    )


def _source_json(comparison: Comparison) -> dict[str, Any]:
    sides, mend = comparison.blamed and comparison.side_by_side(comparison.blamed.index), comparison.mend
    described = [
        {"name": name, "type": kind, "attributes": {key: value_words(value) for key, value in attributes.items()}}
        for name, kind, attributes in ([sides[0], *sides[1]] if sides else ())
    ]
    fix = mend and {
        "description": mend_sentence(comparison),
        "arguments": edit_arguments(comparison.debugger.model, mend.edits),
        "agrees": bool(comparison.after_mend and comparison.after_mend.verdict == "agrees"),
    }
    return {"side_by_side": {"ours": described[0], "source": described[1:]} if described else None, "fix": fix}


def _ranking_json(ranking: Sensitivity) -> dict[str, Any]:
    return {
        "line": ranking.config_line,
        "error": ranking.error,
        "error_if_kept": ranking.error_if_kept,
        "samples": ranking.samples,
        "layers": [{"node": layer.name, "type": layer.kind, "effect": layer.effect} for layer in ranking.layers],
    }
