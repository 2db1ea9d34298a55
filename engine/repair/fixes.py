"""Ranked, distinct changes after which the shapes pass, each with what is in doubt about its values."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from engine.base.errors import UsageError, phrase
from engine.base.progress import stage
from engine.explain.stored import saved_with_error
from engine.inference.report import Report
from engine.ir.graph import Shape, fits
from engine.model.edits import Edit, Resize, Revert, SetParameter, taken_back
from engine.model.model import Model
from engine.model.surgery import Insert
from engine.repair import doubts
from engine.repair.descriptions import described
from engine.repair.evidence import AGAINST, EVERY_SHAPE, Evidence, Rank
from engine.repair.fix import Fix
from engine.repair.insertions import insertion_fixes
from engine.repair.parameters import parameter_fixes
from engine.repair.resizing import Resizing
from engine.repair.trials import Attempt, Interrupted, Trials
from engine.repair.undoing import undoings
from engine.sizing.baked.check import check

MOST_FIXES = 5
_MOST_PER_NODE = 2
_KEEP_DESPITE_WARNINGS = (Rank.UNDO, Rank.RETARGET, Rank.DOUBTED_RETARGET)  # the warning becomes a doubt


class Search(NamedTuple):
    fixes: list[Fix]  # best first
    trials: int  # of the whole graph
    cut_short: bool  # by the budget or by `stop`, so there may be other fixes
    notes: Sequence[str] = ()  # why the model cannot be moved to the size that was asked for


class Suggestions(list[Fix]):
    """A list of fixes that says whether the search for them was finished."""

    cut_short = False

    def __repr__(self) -> str:
        return super().__repr__() + (" (cut short: there may be other fixes)" if self.cut_short else "")


def suggest(model: Model) -> Suggestions:
    """Changes after which the shapes pass, best first. There are none for a model without errors or a baked size."""
    found = search(model)
    suggestions = Suggestions(found.fixes)
    suggestions.cut_short = found.cut_short
    return suggestions


def search(model: Model, stop: Callable[[], bool] = lambda: False) -> Search:
    """It shares nothing with other threads, asks `stop` before each trial, and gives what it has found by then."""
    if not check(model).needs_fix:
        return Search([], 0, False)
    # An assumed size that the file does not allow has to be saved with any fix that keeps it.
    assumed = [x for x in model.inputs if x.index in model.declared and model.declared[x.index] is not None]
    unfit = [x for x in assumed if not fits(x.shape or (), model.declared[x.index] or ())]
    sizes = [Resize(x.index, x.name, "shape", model.declared[x.index], x.shape) for x in unfit]
    sized = model.apply(sizes)
    start = Attempt(sized, check(sized, check(model)))
    found: list[Attempt] = []
    with stage("Searching for fixes", 100) as advance:
        trials = Trials(sized, stop, advance)
        resizing = Resizing(start, trials)
        with suppress(Interrupted):
            for attempt in _attempts(start, resizing, trials):
                found.append(attempt)  # one at a time, so that an interruption loses none
    fixes = [_fix(start, attempt, sizes, trials) for attempt in _shortlist(found, trials)]
    return Search([fix for fix in fixes if _can_be_made(model, fix)], trials.count, trials.cut_short, resizing.notes)


def _can_be_made(model: Model, fix: Fix) -> bool:
    """Edits are taken back before others are made, which need not be the order in which they were tried."""
    try:
        return not taken_back(fix.edits) or not check(model.apply(fix.edits)).errors
    except UsageError:
        return False


def _attempts(start: Attempt, resizing: Resizing, trials: Trials) -> Iterator[Attempt]:
    """The quickest kinds first."""
    exported = resizing.at_exported_size
    if exported is None:
        yield from _at_one_size(start, resizing, trials)
    elif not exported.report.errors:
        # The parameters are as they were trained, so none is searched for.
        yield from resizing.from_exported_size()
        yield from (attempt for attempt in undoings(start, trials) if not attempt.report.errors)
        yield from insertion_fixes(start, trials)
    elif moved := resizing.retargeted_again():
        yield moved
    else:
        yield from resizing.from_nearest_size()
        # The model has a fault of its own, which is sought where the new size cannot be taken for it.
        for attempt in _at_one_size(exported, Resizing(exported, trials), trials):
            yield _at_wanted_size(start, attempt, trials)


def _at_wanted_size(start: Attempt, attempt: Attempt, trials: Trials) -> Attempt:
    """A fix that was found at the exported size: without that size if it can do without, and else with it last."""
    changes = [edit for edit in attempt.edits if not isinstance(edit, Resize)]
    kept = trials.applied(start, changes) if changes else None
    if kept and not kept.report.errors:
        doubt = "It is not shown that the model computes at this size what it would if exported for it."
        return attempt._replace(model=kept.model, report=kept.report, edits=kept.edits).noting(doubts=[doubt])
    sizes = {edit.target: edit for edit in attempt.edits if isinstance(edit, Resize)}
    return attempt._replace(edits=(*changes, *sizes.values()), rank=min(attempt.rank, Rank.EXPORTED_SIZE))


def _at_one_size(start: Attempt, resizing: Resizing, trials: Trials) -> Iterator[Attempt]:
    """For a model with no other size at which it is known to be right."""
    if not start.report.errors:
        return
    for attempt in undoings(start, trials):
        if attempt.report.errors:
            yield from (rest._replace(rank=Rank.UNDO) for rest in parameter_fixes(attempt, trials))
            return
        yield attempt
    suspects_size = resizing.is_resized or saved_with_error(start.model, start.report)
    sizes = list(resizing.from_nearest_size()) if suspects_size else []
    yield from sizes
    is_settled = False
    for attempt in parameter_fixes(start, trials, thorough=not sizes):
        evidence = attempt.evidence
        is_settled |= evidence.stored == EVERY_SHAPE or evidence.plausible
        if not sizes:
            yield attempt
        elif _may_replace(sizes[0], attempt) and (evidence.plausible or not resizing.is_resized):
            is_likelier = evidence.supported if resizing.is_resized else evidence.plausible
            yield attempt._replace(rank=Rank.LIKELY_PARAMETER if is_likelier else Rank.OTHER)
    yield from insertion_fixes(start, trials)
    if not (suspects_size or is_settled):
        for attempt in resizing.from_nearest_size():
            yield attempt if attempt.evidence.stored == EVERY_SHAPE else attempt._replace(rank=Rank.UNASKED_SIZE)


def _may_replace(size: Attempt, attempt: Attempt) -> bool:
    """Whether other parameters may be offered although another size would do: no window, and nothing for a batch."""
    batches = (
        (new.shape or ())[:1] != (old.shape or ())[:1] for new, old in zip(size.model.inputs, attempt.model.inputs)
    )
    if any(batches) or attempt.evidence.contradicted:
        return False
    edits = (edit for edit in attempt.edits if isinstance(edit, SetParameter))
    parameters = (attempt.model.knobs(edit.target).get(edit.field) for edit in edits)
    is_window = any(parameter and parameter.role == "spatial" for parameter in parameters)
    return not is_window or (attempt.evidence.symmetric > 0 and len(attempt.edits) == 1)


def _shortlist(found: Sequence[Attempt], trials: Trials) -> list[Attempt]:
    """The best distinct ones. Those with clearly worse evidence, or with more runtime warnings, are left out."""
    ranked = sorted(found, key=lambda attempt: (attempt.rank, attempt.evidence), reverse=True)
    # A fix that restores the file's shapes may bring back a warning that the sound model had.
    leaders = [attempt for attempt in ranked if attempt.evidence.stored == EVERY_SHAPE] or ranked
    fewest_warnings = min((len(trials.new_warnings(attempt.report)) for attempt in leaders), default=0)
    kept: list[Attempt] = []
    alternatives: list[Attempt] = []
    for attempt in ranked:
        if attempt.rank not in _KEEP_DESPITE_WARNINGS and len(trials.new_warnings(attempt.report)) > fewest_warnings:
            continue
        if kept and _is_outclassed(attempt.evidence, kept[0].evidence):
            continue
        rivals = [other for other in (*kept, *alternatives) if _places(other.edits) == _places(attempt.edits)]
        if any(_shapes(other.report) == _shapes(attempt.report) for other in rivals):
            continue
        if not rivals or attempt.edits[0].on == "input":
            kept.append(attempt)
        elif len(rivals) < _MOST_PER_NODE and attempt.evidence.plausible:
            alternatives.append(attempt)  # a second way to change one node says less than a way to change another
    return [*kept, *alternatives][:MOST_FIXES]


def _is_outclassed(evidence: Evidence, best: Evidence) -> bool:
    if AGAINST in (evidence.stored, evidence.genuine):
        return AGAINST not in (best.stored, best.genuine)
    return best.supported and not evidence.plausible


def _places(edits: Sequence[Edit]) -> set[tuple[str, int | str]]:
    return {(edit.on, edit.name if edit.target < 0 else edit.target) for edit in edits}


def _shapes(report: Report) -> list[Shape | None]:
    return [spec.dims for node in report.nodes.values() for spec in (*node.inputs[:1], *node.outputs)]


def _fix(start: Attempt, attempt: Attempt, sizes: Sequence[Resize], trials: Trials) -> Fix:
    first = attempt.edits[0]
    reasons = attempt.reasons
    if isinstance(first, SetParameter) and not attempt.description and attempt.evidence.stored != EVERY_SHAPE:
        reasons = (*reasons, _effect(first, start.report, attempt.report))
    in_doubt = (
        *attempt.doubts,
        *doubts.of_other_edits(start.model, attempt.model, attempt.edits),
        *doubts.of_report(check(attempt.model), trials.new_warnings(attempt.report)),
    )
    changed = {edit.target for edit in attempt.edits if isinstance(edit, Resize)}
    made = (*(edit for edit in sizes if edit.target not in changed), *attempt.edits)
    edits = tuple(sorted(made, key=lambda edit: not isinstance(edit, Revert)))  # as `Model.apply` takes them
    description = attempt.description or described(attempt.model, attempt.edits)
    return Fix(attempt.target or _target(first), description, attempt.model, edits, reasons, in_doubt)


def _target(edit: Edit) -> str:
    """For a new node, that is the place where it goes."""
    match edit:
        case Insert(before=(reader, _)):
            return reader.name
        case Insert(after=tensor) if tensor:
            return tensor.name
    return edit.name


def _effect(edit: SetParameter, before: Report, after: Report) -> str:
    """What the edited node gives, and what it gave."""
    old, new = (node.outputs if (node := report.nodes.get(edit.target)) else () for report in (before, after))
    for was, now in zip(old, new):
        if now.dims is not None and was.dims != now.dims:
            instead = "" if was.dims is None else f" instead of {phrase(was.dims)}"
            return f"{edit.name} then gives {phrase(now.dims)}{instead}"
        if was.dtype != now.dtype:
            return f"{edit.name} then gives {now.dtype} instead of {was.dtype}"
        if was.value is not None and now.value is not None and not was.same(now):
            return f"{edit.name} then gives the values {phrase(now.value.ravel()[:8].tolist())}"
    return f"the error comes through {edit.name}"
