"""Everything that a check has to say, gathered once for the terminal, for JSON and for the HTML report."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from engine.base.errors import Diagnostic
from engine.inference.report import Report
from engine.model.model import Model
from engine.sizing.assumed import at_assumed_sizes
from engine.sizing.baked.check import check, holds_old_size

if TYPE_CHECKING:
    from engine.explain.explain import Explanation
    from engine.repair.fix import Fix
    from engine.repair.fixes import Search

MOST_EXPLAINED = 20


class Findings(NamedTuple):
    model: Model
    report: Report
    explanations: "list[Explanation]"  # of the first errors
    search: "Search | None"  # None if there is nothing to fix

    @property
    def wrong(self) -> bool:
        return bool(self.report.errors) or holds_old_size(self.report)


def examine(model: Model, runtime: str | None = None) -> Findings:
    report = check(model, runtime=runtime)
    if not report.needs_fix:
        return Findings(model, report, [], None)
    # A healthy model does not pay for loading these.
    from engine.explain.explain import explain
    from engine.repair.fixes import search

    return Findings(model, report, [explain(model, error) for error in report.errors[:MOST_EXPLAINED]], search(model))


def size_verdict(report: Report) -> str:
    """What to say in place of "shapes OK" if a resize has left something behind. Otherwise it is empty."""
    if report.errors or not report.needs_fix:
        return ""
    return "not fit to ship: it still holds its old size" if holds_old_size(report) else "in doubt at this size"


def warnings_once_saved(model: Model, runtime: str | None = None) -> list[Diagnostic]:
    """With its sizes fixed, the saved file meets passes of the runtime that a dynamic model escapes."""
    if not any(edit.on == "input" for edit in model.edits):
        return []
    known = {(found.node_index, found.rule) for found in check(at_assumed_sizes(model), runtime=runtime).warnings}
    saved = check(at_assumed_sizes(replace(model, edited_from=None, edits=())), runtime=runtime)
    return [found for found in saved.warnings if found.runtimes and (found.node_index, found.rule) not in known]


def fix_arguments(model: Model, fix: "Fix") -> list[str]:
    """What to add to the command line to apply the fix."""
    from engine.files.edits.command import edit_arguments

    return edit_arguments(model, fix.edits)
