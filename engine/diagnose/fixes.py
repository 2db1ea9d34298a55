"""Ranked, distinct changes after which the shapes pass. Whether the values are then right, only a comparison can say."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from engine.diagnose.candidates import Context
from engine.diagnose.evidence import ABSURD, Siblings
from engine.diagnose.patterns import Pattern, sentences
from engine.diagnose.repairs import repairs, undoings
from engine.diagnose.sizes import Sizes
from engine.diagnose.trials import Attempt, Interrupted, Trials, warnings_of
from engine.errors import phrase
from engine.graph import Shape
from engine.infer import check
from engine.model import Edit, Model

SECONDS = 2.0
MOST_FIXES = 5
_SPREAD = 4.5  # of cost, between the likeliest change of parameters and the last that is offered
_RIVALRY = 1.9  # the same, among changes to one node
_MOST_NAMED = 3  # edits in a description


class Fix(NamedTuple):
    target: str  # the name of the node or input that it changes first
    description: str
    model: Model
    edits: tuple[Edit, ...]  # `model.apply(edits)` makes it; `before` is the value in the model that was searched
    evidence: tuple[str, ...]  # why it ranks where it does, as clauses in lower case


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
    sizes, found = Sizes(start, trials), []
    try:
        for attempt in _attempts(start, sizes, trials) if start.report.errors else ():
            found.append(attempt)  # one at a time, so that an interruption loses none
    except Interrupted:
        trials.exhausted = True
    fixes = [_fix(attempt, sizes) for attempt in _ranked(found)]
    return Search(fixes, trials.count, trials.exhausted, sizes.patterns)


def _attempts(start: Attempt, sizes: Sizes, trials: Trials) -> Iterator[Attempt]:
    """The quickest and likeliest kinds first."""
    context = Context(trials, Siblings(start.model), sizes.passing)
    yield from undoings(start, context)
    if sizes.resized:
        yield from sizes.fixes()
    sizes.find_patterns()
    yield from repairs(start, context)
    if sizes.passing is None:
        yield from sizes.unasked()


def _ranked(found: Sequence[Attempt]) -> list[Attempt]:
    # A warning behind the error could not be seen before. It is the model's own only if no fix is without it.
    own = set.intersection(*(warnings_of(attempt.report) for attempt in found)) if found else set()
    fewest = [attempt for attempt in found if warnings_of(attempt.report) <= own] or found
    ranked = sorted((attempt for attempt in fewest if attempt.cost < ABSURD), key=lambda attempt: attempt.cost)

    kept: list[Attempt] = []
    for attempt in ranked:
        rivals = [other for other in kept if _places(other.edits) == _places(attempt.edits)]
        if any(_outcome(other) == _outcome(attempt) for other in rivals):
            continue
        if attempt.edits[0].on == "node":
            likeliest = min((other.cost for other in kept if other.edits[0].on == "node"), default=ABSURD)
            if attempt.cost > max(likeliest, 0) + _SPREAD or (rivals and attempt.cost > rivals[0].cost + _RIVALRY):
                continue
            # A second way to change the same node tells the reader less than a first way to change another.
            attempt = attempt._replace(cost=attempt.cost + _RIVALRY * len(rivals))
        kept.append(attempt)
    return sorted(kept, key=lambda attempt: attempt.cost)[:MOST_FIXES]


def _outcome(attempt: Attempt) -> list[Shape | None]:
    return [spec.dims for node in attempt.report.nodes.values() for spec in (*node.inputs[:1], *node.outputs)]


def _places(edits: Iterable[Edit]) -> frozenset[tuple[str, int]]:
    return frozenset((edit.on, edit.target) for edit in edits)


def _fix(attempt: Attempt, sizes: Sizes) -> Fix:
    edits, reasons = attempt.edits, attempt.evidence
    named = "; ".join(map(_in_words, edits[:_MOST_NAMED]))
    if more := edits[_MOST_NAMED:]:
        named += f"; and {len(more)} more edit{'s' * (len(more) > 1)}"
    if edits[0].on == "input":
        reasons = (*reasons, *sentences(sizes.patterns))
    elif sizes.passing:
        reasons = ("it keeps the input size that you asked for", *reasons)
    reasons = reasons or ("it is a small change on the way to the error",)
    return Fix(edits[0].name, f"{named[0].upper()}{named[1:]}. The shapes then pass.", attempt.model, edits, reasons)


def _in_words(edit: Edit) -> str:
    what = f"change {'the ' * (edit.on == 'input')}{edit.field} of {edit.name}"
    before = "" if edit.before is None else f" from {phrase(edit.before)}"
    return f"{what}{before} to {phrase(edit.after)}"
