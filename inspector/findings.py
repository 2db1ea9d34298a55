"""Everything that a check has to say, gathered once for the terminal, for JSON and for the HTML report."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from engine.infer import check
from engine.model import Model
from engine.report import Report

if TYPE_CHECKING:
    from engine.diagnose.explain import Explanation
    from engine.diagnose.fixes import Fix, Search

MOST_EXPLAINED = 20


class Findings(NamedTuple):
    model: Model
    report: Report
    explanations: "list[Explanation]"  # of the first errors
    search: "Search | None"  # None if there is nothing to fix


def examine(model: Model) -> Findings:
    report = check(model)
    if not report.errors:
        return Findings(model, report, [], None)
    # A healthy model does not pay for loading these.
    from engine.diagnose.explain import explain
    from engine.diagnose.fixes import search

    return Findings(model, report, [explain(model, error) for error in report.errors[:MOST_EXPLAINED]], search(model))


def fix_arguments(model: Model, fix: "Fix") -> list[str]:
    """What to add to the command line to apply the fix."""
    from engine.files.export import edit_arguments

    return edit_arguments(replace(model.apply(fix.edits), edits=fix.edits))
