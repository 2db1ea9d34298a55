"""Tries edits on the whole graph, within a budget that does not depend on the machine."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from engine.base.errors import ModelFileError, UsageError
from engine.inference.infer import check
from engine.inference.report import Report
from engine.model.edits import Edit
from engine.model.model import Model
from engine.repair.evidence import Evidence, Rank
from engine.sizing.assumed import at_assumed_sizes, unsettled_inputs

# The budget is counted in inferred nodes, so a large graph gets fewer trials.
_BUDGET = 120_000
_FEWEST_TRIALS = 50
_OVERHEAD = 20  # what a trial costs besides its nodes
_TRACE = 8  # trials that cost as much as a pass with formulas for sizes
_ONE_NODE = 2  # an edit that is tried on its own node alone

Warnings = set[tuple[int | None, str]]  # node and rule


class Attempt(NamedTuple):
    """A model with some edits tried on it."""

    model: Model
    report: Report
    edits: tuple[Edit, ...] = ()
    rank: Rank = Rank.OTHER
    evidence: Evidence = Evidence()
    reasons: tuple[str, ...] = ()  # the evidence, in words
    doubts: tuple[str, ...] = ()
    target: str = ""  # these two are read from the edits unless they are given
    description: str = ""

    def noting(self, reasons: Iterable[str] = (), doubts: Iterable[str] = ()) -> "Attempt":
        """With more reasons and doubts, each said once."""
        return self._replace(
            reasons=tuple(dict.fromkeys([*self.reasons, *reasons])),
            doubts=tuple(dict.fromkeys([*self.doubts, *doubts])),
        )


class Interrupted(Exception):
    """The budget is spent, or the caller no longer wants the answer."""


class Trials:
    def __init__(self, model: Model, stop: Callable[[], bool], advance: Callable[[int], None]) -> None:
        """`advance` is told how many hundredths of the budget are spent."""
        self.count = 0
        self.cut_short = False
        self._stop = stop
        self._advance = advance
        self._trial_cost = len(model.nodes) + _OVERHEAD
        self._budget = self._left = max(_BUDGET, _FEWEST_TRIALS * self._trial_cost)
        self._unsettled = unsettled_inputs(model)
        self._own_warnings = _warnings_of(check(model)) | _warnings_of(check(model.original))

    def spend(self, cost: int = _ONE_NODE) -> None:
        self._left -= cost
        self._advance(100 - 100 * self._left // self._budget)
        if self._left < 0 or self._stop():
            self.cut_short = True
            raise Interrupted

    def spend_trial(self) -> None:
        self.spend(self._trial_cost)
        self.count += 1

    def spend_trace(self) -> None:
        self.spend(_TRACE * self._trial_cost)
        self.count += 1

    def applied(self, start: Attempt, edits: Sequence[Edit]) -> Attempt | None:
        """None if the edits cannot be made."""
        self.spend_trial()
        try:
            model = start.model.apply(edits)
        except (UsageError, ModelFileError):
            return None
        report = check(model, start.report)
        if self._unsettled and report.errors and _is_revealed(report.errors[0].node_index, start.report):
            self.spend_trace()
            resized = at_assumed_sizes(model.assume(self._unsettled))
            if not check(resized).errors:
                model, report = resized, check(resized)
        return start._replace(model=model, report=report, edits=(*start.edits, *edits))

    def attempt(self, start: Attempt, edits: Sequence[Edit]) -> Attempt | None:
        """None also if the shapes then pass by emptying a tensor."""
        attempt = self.applied(start, edits)
        if attempt and not attempt.report.errors and _empty_results(attempt.report) - _empty_results(start.report):
            return None
        return attempt

    def brings_warning(self, start: Attempt, attempt: Attempt) -> bool:
        """A node behind the error does not count unless it is edited, since it could not show its warnings before."""
        edited = {edit.target for edit in attempt.edits[len(start.edits) :] if edit.on == "node"}
        hidden = {index for index, node in start.report.nodes.items() if node.fails} - edited
        return any(index not in hidden for index, _ in self.new_warnings(attempt.report) - _warnings_of(start.report))

    def new_warnings(self, report: Report) -> Warnings:
        """Those that neither the searched model nor its file has."""
        return _warnings_of(report) - self._own_warnings


def _is_revealed(index: int | None, before: Report) -> bool:
    return index is not None and index in before.nodes and before.nodes[index].status == "blocked"


def _warnings_of(report: Report) -> Warnings:
    return {(warning.node_index, warning.rule) for warning in report.warnings}


def _empty_results(report: Report) -> set[int]:
    return {index for index, node in report.nodes.items() for spec in node.outputs if spec.dims and 0 in spec.dims}
