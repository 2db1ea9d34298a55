"""Makes every repair that needs no decision."""

from typing import NamedTuple

from engine.inference.report import Report
from engine.model.model import Model
from engine.repair.fix import Fix
from engine.repair.fixes import search
from engine.repair.workaround.search import work_round
from engine.sizing.assumed import at_assumed_sizes
from engine.sizing.baked.check import check

_ROUNDS = 8  # one fix can lay bare the next error


class Mended(NamedTuple):
    model: Model
    made: list[Fix]
    doubted: list[Fix]  # these would go further, but we cannot vouch for their values
    report: Report


def mend(model: Model, runtime: str | None = None) -> Mended:
    """Apply the fixes, and then the workarounds, that have no doubts. None of the model's own edits is taken back."""
    asked, made = model.edits, []

    def keeps_what_was_asked(fix: Fix) -> bool:
        """A resize that was saved counts as one of the edits."""
        undoes_saved = model.size_note is not None and any(edit.on == "input" for edit in fix.edits)
        return not undoes_saved and all(edit in fix.model.edits for edit in asked)

    for _ in range(_ROUNDS):
        fixes = list(filter(keeps_what_was_asked, search(at_assumed_sizes(model)).fixes))
        sure = next((fix for fix in fixes if not fix.doubts), None)
        if sure is None:
            break
        model = model.apply(sure.edits)
        made.append(sure)
    doubted = [fix for fix in fixes if fix.doubts and not sure]
    rewritten, left = work_round(model, runtime, vouched=True)
    if rewritten:
        model = rewritten.model
        made.append(rewritten)
    if left and (further := work_round(model, runtime).fix):
        doubted.append(further)
    return Mended(model, made, doubted, check(at_assumed_sizes(model), runtime=runtime))
