"""Everything that a check has to say, gathered once for the terminal, for JSON and for the HTML report."""

from typing import TYPE_CHECKING, NamedTuple

from engine.inference.report import Report
from engine.model.model import Model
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


def fix_arguments(model: Model, fix: "Fix") -> list[str]:
    """What to add to the command line to apply the fix."""
    from engine.files.edits.command import edit_arguments

    return edit_arguments(model, fix.edits)
