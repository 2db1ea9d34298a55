"""Fixes that take back the user's own edits."""

from collections.abc import Iterator
from dataclasses import replace

from engine.base.errors import UsageError
from engine.model.edits import Edit, Resize, Revert, SetParameter
from engine.repair.evidence import Rank
from engine.repair.trials import Attempt, Trials

_MOST_EDITS = 8  # that are tried one by one


def undoings(start: Attempt, trials: Trials) -> Iterator[Attempt]:
    """Each edit alone, the latest first, or else as many of the latest as it takes. Resizes have fixes of their own.

    If none cures the model, one that leaves fewer errors is given, with those errors.
    """
    history = [edit for edit in reversed(start.model.edits) if not isinstance(edit, Resize)]
    if not start.report.errors:
        return
    counts = sorted({*range(2, min(len(history), _MOST_EDITS) + 1), len(history)} - {0, 1})
    best = None
    for edits in [[edit] for edit in history[:_MOST_EDITS]] + [history[:count] for count in counts]:
        if len(edits) > 1 and best and not best.report.errors:
            return
        attempt = trials.applied(start, _inverse(start, edits))
        if attempt is None:
            continue
        is_last = edits == [start.model.edits[-1]]
        reason = "it takes back your last edit" if is_last else "it takes back what you edited"
        attempt = attempt.noting([reason])._replace(rank=Rank.UNDO)
        if not attempt.report.errors:
            yield attempt
        if _soundness(attempt) > _soundness(best or start):
            best = attempt
    if best and best.report.errors:
        yield best


def _inverse(start: Attempt, edits: list[Edit]) -> list[Edit]:
    """The earlier values where setting them is enough, since those can be given on a command line."""
    if all(isinstance(edit, SetParameter) for edit in edits):
        values = [replace(e, before=e.after, after=e.before) for e in edits if isinstance(e, SetParameter)]
        try:
            if len(start.model.apply(values).edits) == len(start.model.edits) - len(edits):
                return list(values)
        except UsageError:
            pass
    return [Revert(-1, edit.name, edit) for edit in edits]


def _soundness(attempt: Attempt) -> tuple[bool, int]:
    nodes = attempt.report.nodes.values()
    return not attempt.report.errors, -sum(node.fails for node in nodes)
