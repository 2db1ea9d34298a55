"""Ranked, distinct changes after which the shapes pass. Only a comparison can vouch for the values."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from engine.base.errors import counted, phrase
from engine.format.schema import TYPE_NUMBERS
from engine.inference.infer import check
from engine.inference.report import Report
from engine.ir.graph import Shape, fits
from engine.model.edits import SetValue
from engine.model.model import Model
from engine.model.parameters import DTYPE_SUFFIX
from engine.repair.candidates import Context
from engine.repair.fix import Fix
from engine.repair.patterns import Pattern, sentences
from engine.repair.ranking import ABSURD, AS_STORED
from engine.repair.repairs import repairs, undoings
from engine.repair.siblings import Siblings
from engine.repair.sizes import Sizes
from engine.repair.trials import Attempt, Interrupted, Trials, Warnings, warnings_of

SECONDS = 1.9
MOST_FIXES = 5
_SPREAD = 4.0  # of cost, between the likeliest change of parameters and the last that is offered
_RIVALRY = 1.9  # the same, among changes to one node
_MOST_NAMED = 3  # edits in a description


class Search(NamedTuple):
    fixes: list[Fix]  # best first
    trials: int  # of the whole graph
    cut_short: bool  # by the time, by `stop` or by the limit on trials, so that there may be others
    patterns: list[Pattern]  # of the input sizes that pass; `patterns.sentences` puts them into words


def suggest(model: Model) -> list[Fix]:
    """Changes after which the shapes pass, best first. There are none for a model without errors."""
    return search(model).fixes


def search(model: Model, seconds: float = SECONDS, stop: Callable[[], bool] = lambda: False) -> Search:
    """It shares nothing with other threads, asks `stop` before each trial, and gives what it has found by then."""
    trials = Trials(seconds, stop)
    start = Attempt(model, check(model), (), 0.0, ())
    sizes, interrupted = Sizes(start, trials), False
    if not start.report.errors:
        return Search([], 0, False, [])
    found: list[Attempt] = []
    known = warnings_of(start.report) | warnings_of(check(model.original))
    try:
        for attempt in _attempts(start, sizes, Context(trials, Siblings(model), known, None, False)):
            found.append(attempt)  # one at a time, so that an interruption loses none
    except Interrupted:
        interrupted = True
    known |= warnings_of(sizes.passing or start.report)
    ranked = _ranked(_without_new_warnings(found, known), sizes)
    gave_up = trials.capped and all(attempt.edits[0].on == "input" for attempt in ranked)
    return Search(
        [_fix(attempt, start.report, sizes) for attempt in ranked], trials.count, interrupted or gave_up, sizes.patterns
    )


def _attempts(start: Attempt, sizes: Sizes, context: Context) -> Iterator[Attempt]:
    """The quickest and likeliest kinds first."""
    yield from undoings(start, context)
    yield from sizes.fixes()
    if sizes.settled:
        return
    sizes.find_patterns()
    known = context.known | warnings_of(sizes.passing or start.report)
    yield from repairs(start, context._replace(known=known, passing=sizes.passing, blames_size=sizes.to_blame))
    if sizes.passing is None:
        yield from sizes.unasked()


def _without_new_warnings(found: Sequence[Attempt], known: Warnings) -> list[Attempt]:
    """A warning behind the error could not be seen before. It is the model's own only if no fix is without it."""
    fresh = [warnings_of(attempt.report) - known for attempt in found]
    own = set.intersection(*fresh) if fresh else set()
    remark = ("a runtime warning that the error was hiding then shows",) * bool(own)
    return [a._replace(evidence=(*a.evidence, *remark)) for a, warnings in zip(found, fresh) if warnings == own]


def _ranked(found: Sequence[Attempt], sizes: Sizes) -> list[Attempt]:
    """The distinct ones that are not far behind the likeliest."""
    floor = -math.inf if sizes.passing else 0  # the likeliest counts as costing at least this
    spread = _RIVALRY if sizes.passing and not sizes.to_blame else _SPREAD
    ranked = sorted((attempt for attempt in found if attempt.cost < ABSURD), key=lambda attempt: attempt.cost)
    kept: list[Attempt] = []
    for attempt in ranked:
        rivals = [other for other in kept if _places(other.edits) == _places(attempt.edits)]
        if any(_outcome(other) == _outcome(attempt) for other in rivals):
            continue
        if attempt.edits[0].on == "node" or not (sizes.passing or sizes.settled):
            likeliest = min((other.cost for other in kept if other.edits[0].on == "node"), default=ABSURD)
            outdone = rivals and (len(rivals) > 1 or attempt.cost > rivals[0].cost + _RIVALRY)
            if outdone or attempt.cost > max(likeliest, floor) + spread:
                continue
            # A second way to change the same node tells the reader less than a first way to change another.
            attempt = attempt._replace(cost=attempt.cost + _RIVALRY * len(rivals))
        kept.append(attempt)
    return sorted(kept, key=lambda attempt: attempt.cost)[:MOST_FIXES]


def _outcome(attempt: Attempt) -> list[Shape | None]:
    return [spec.dims for node in attempt.report.nodes.values() for spec in (*node.inputs[:1], *node.outputs)]


def _places(edits: Iterable[SetValue]) -> frozenset[tuple[str, int]]:
    return frozenset((edit.on, edit.target) for edit in edits)


def _fix(attempt: Attempt, before: Report, sizes: Sizes) -> Fix:
    edits, reasons = attempt.edits, attempt.evidence
    if edits[0].on == "input":
        reasons = (*reasons, *sentences(sizes.patterns))
    elif sizes.passing:
        reasons = ("it keeps the input size", *reasons)
    if edits[0].on == "node" and AS_STORED not in reasons:
        reasons = (*reasons, _effect(edits[0], before, attempt.report))
    return Fix(edits[0].name, _description(attempt.model, edits), _sized_for_good(attempt.model), edits, reasons)


def _effect(edit: SetValue, before: Report, after: Report) -> str:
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


def _sized_for_good(model: Model) -> Model:
    """Sizes that were only assumed become edits where the file fixes others, so that the saved fix works too."""
    for tensor in model.inputs:
        stored, given = model.original.tensors[tensor.index].shape or (), tensor.shape or ()
        if not fits(given, stored) and all((edit.on, edit.target) != ("input", tensor.index) for edit in model.edits):
            model = model.assume({tensor.index: stored}).resize({tensor.index: given})
    return model


def _description(model: Model, edits: Sequence[SetValue]) -> str:
    alike: dict[tuple[str, str], list[str]] = {}
    for edit in edits:
        alike.setdefault(_wording(model, edit), []).append(edit.name)
    clauses, named = [], 0
    for (opening, closing), names in list(alike.items())[:_MOST_NAMED]:
        names = names[:_MOST_NAMED]
        listed = f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]
        clauses.append(f"{opening} {listed}{closing}")
        named += len(names)
    more = f"; and make {counted(len(edits) - named, 'more edit')}" * (named < len(edits))
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}{more}. The shapes then pass."


def _wording(model: Model, edit: SetValue) -> tuple[str, str]:
    """What goes before the name of the node or input, and what goes after it."""
    if isinstance(edit.after, bool):
        return f"turn {'on' if edit.after else 'off'} {edit.field} in", ""
    parameter = model.knobs(edit.target).get(edit.field) if edit.on == "node" else None
    dtypes = (
        {number: dtype.name for dtype, number in TYPE_NUMBERS.items()} if parameter and parameter.role == "type" else {}
    )

    def worded(value: Any) -> str:
        return f"{value} ({dtypes[value]})" if value in dtypes else phrase(value)

    field = (
        edit.field
        if parameter or edit.on == "input"
        else f"type of the constant {edit.field.removesuffix(DTYPE_SUFFIX)}"
    )
    before = "" if edit.before is None else f" from {worded(edit.before)}"
    return f"change the {field} of", f"{before} to {worded(edit.after)}"
