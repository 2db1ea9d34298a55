"""Edits to parameters after which the shapes pass: one where that is enough, else one per error in turn."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from engine.base.errors import UsageError
from engine.explain.stored import departures
from engine.inference.stages import Resolved
from engine.ir.spec import Spec
from engine.model.edits import SetParameter, SetValue
from engine.model.parameters import flat
from engine.repair import ranking as evidence
from engine.repair.candidates import Candidate, Case, Context
from engine.repair.trials import Attempt, empties, merged, warnings_of

_WAVES = (1, 8, 24, 64)  # how many suspects have been examined after each
_ENOUGH = 5  # fixes
_MARGIN = 5.0  # of cost; what is this much less likely than a fix in hand is not tried
_VISITS = 100_000  # trials times nodes, per error
_FEWEST_TRIALS = 40
_CHAINS = 3  # first edits that are followed up
_LOOKAHEAD = 3  # edits that are compared at each later error
_LONGEST_CHAIN = 200
_FURTHER_EDIT = 2.0  # the cost of each other kind of edit in a chain


def undoings(start: Attempt, context: Context) -> Iterator[Attempt]:
    """Each of the user's own edits taken back, the latest first; then more and more of them together."""
    history = [edit for edit in reversed(start.model.edits) if isinstance(edit, SetParameter)]
    undone = [replace(edit, before=edit.after, after=edit.before) for edit in history]
    cured, partial = False, None
    for edits in [[edit] for edit in undone] + [undone[:count] for count in range(2, len(undone) + 1)]:
        if cured and len(edits) > 1:
            break
        last = edits == undone[:1] and history[0] == start.model.edits[-1]
        cost = evidence.LAST_EDIT if last else evidence.EARLIER_EDIT
        reason = "it takes back your last edit" if last else "it takes back what you edited"
        attempt = _tried(start, edits, cost, (reason,), context)
        if attempt and not attempt.report.errors:
            cured = True
            yield attempt
        elif attempt and last and _gets_past(attempt, start, start.report.errors[0].node_index):
            partial = attempt
    if partial and not cured and (whole := _completed(partial, context)):
        yield whole


def repairs(start: Attempt, context: Context) -> Iterator[Attempt]:
    best, found, partial = math.inf, 0, []
    for attempt in _advances(start, context):
        if attempt.report.errors:
            partial.append(attempt)
        else:
            best, found = min(best, attempt.cost), found + 1
            yield attempt
    for attempt in sorted(partial, key=lambda attempt: attempt.cost - _reach(attempt))[:_CHAINS]:
        if attempt.cost + _FURTHER_EDIT < best and (whole := _completed(attempt, context)):
            best = min(best, whole.cost + _FURTHER_EDIT * 2)
            yield whole


def _completed(attempt: Attempt, context: Context) -> Attempt | None:
    """Go on from error to error, each time with the likely edit that gets furthest."""
    dearest = {_kind_of(attempt): attempt.cost}  # the same kind of edit at many nodes counts once
    for _ in range(_LONGEST_CHAIN):
        options = list(_advances(attempt, context, hurried=True))
        if not options:
            break
        attempt = min(options, key=lambda option: option.cost - _reach(option))
        if attempt.edits:
            dearest[_kind_of(attempt)] = max(attempt.cost, dearest.get(_kind_of(attempt), -math.inf))
            if not attempt.report.errors:
                costs = list(dearest.values())
                mixed = (max(costs) + sum(costs) / len(costs)) / 2
                return attempt._replace(cost=mixed + _FURTHER_EDIT * math.log2(len(costs) + 0.5))
    return None


def _kind_of(attempt: Attempt) -> tuple[str, str]:
    return attempt.model.nodes[attempt.edits[-1].target].kind, attempt.edits[-1].field


def _reach(attempt: Attempt) -> float:
    nodes = attempt.report.nodes.values()
    return 2 * sum(node.status not in ("wrong", "blocked") for node in nodes) / len(nodes) + (not attempt.report.errors)


def _advances(start: Attempt, context: Context, hurried: bool = False) -> Iterator[Attempt]:
    """Single edits that get past the first error, each with its own cost."""
    error = next(iter(start.report.errors), None)
    if error is None or error.node_index is None:
        return
    case = Case(start.model, error, context)
    suspects, settled = case.suspects(), set()
    allowance = max(_VISITS // len(start.model.nodes) // (4 if hurried else 1), _FEWEST_TRIALS)
    costs: list[float] = []  # of those that are good enough to stop for
    for begin, end in zip((0, *_WAVES), _WAVES):
        candidates = [candidate for index in suspects[begin:end] for candidate in case.candidates(index)]
        share = allowance // 2 if suspects[end:] and end < _WAVES[-1] else allowance
        for candidate in sorted(candidates, key=lambda candidate: candidate.cost):
            if candidate.cost >= _bar(costs, hurried):
                break
            if candidate.outcome in settled:
                continue
            if not share:
                context.trials.capped |= not costs
                break
            share, allowance = share - 1, allowance - 1
            attempt = _tried(start, candidate.edits, candidate.cost, candidate.evidence, context)
            if attempt is None:
                continue  # a warning came with this edit, and may not with another that gives the same shape
            settled.add(candidate.outcome)
            if _gets_past(attempt, start, error.node_index):
                attempt = _witnessed(attempt, case, candidate)
                if attempt.cost < evidence.ABSURD:
                    costs += [max(candidate.cost, attempt.cost)] if hurried or not attempt.report.errors else []
                    yield attempt
        if hurried and costs and min(costs) < 1:
            return
    context.trials.capped |= not costs and len(suspects) > _WAVES[-1]


def _bar(costs: Sequence[float], hurried: bool) -> float:
    enough, margin = (_LOOKAHEAD, 1.0) if hurried else (_ENOUGH, _MARGIN)
    ranked = sorted(costs)
    return min([evidence.ABSURD, *(cost + margin for cost in ranked[:1]), *ranked[enough - 1 : enough]])


def _tried(
    start: Attempt, edits: Sequence[SetValue], cost: float, reasons: Sequence[str], context: Context
) -> Attempt | None:
    """None if the edits cannot be made, or bring a warning that can be laid at their door."""
    with suppress(UsageError):
        model = start.model.apply(edits)
        report = context.trials.check(model, start.report)
        edited = {edit.target for edit in edits}
        for index, _ in warnings_of(report) - warnings_of(start.report) - context.known:
            before = None if index is None else start.report.nodes.get(index)
            if context.passing or index in edited or (before and before.status not in ("wrong", "blocked")):
                return None
        if report.errors or not empties(report) - empties(start.report):
            every = tuple(dict.fromkeys([*start.evidence, *reasons]))
            return Attempt(model, report, merged([*start.edits, *edits]), cost, every)
    return None


def _gets_past(attempt: Attempt, start: Attempt, failing: int | None) -> bool:
    """Whether the error is gone, and any that remain were there before or were hidden behind it."""
    before, after = start.report.nodes, attempt.report.nodes
    if failing is None or failing not in after or after[failing].status in ("wrong", "blocked"):
        return False
    wrong = [error.node_index for error in attempt.report.errors]
    return all(index not in before or before[index].status in ("wrong", "blocked") for index in wrong)


def _witnessed(attempt: Attempt, case: Case, candidate: Candidate) -> Attempt:
    """Weigh in what only the whole graph shows."""
    before, after, edited = case.report.nodes, attempt.report.nodes, candidate.edits[0].target
    failing, passing, cost = case.failing.node.index, case.context.passing, candidate.cost
    if case.context.blames_size and passing and failing in passing.nodes:
        # One that was stretched at the size that passes may be stretched now, and no other.
        if edited != failing and _stretched(after[failing]) - _stretched(passing.nodes[failing]):
            cost = math.inf
    elif _ones(after[failing].inputs) > _ones(before[failing].inputs):
        cost += evidence.SHRINKS_AWAY * (_ones(after[edited].outputs) <= _ones(before[edited].outputs))
    if case.broadcasts and _outgrows(after[failing]):
        cost += evidence.CROSSES
    if not attempt.report.errors and _spills(attempt, case):
        cost += evidence.SPILLS
    if not case.trusts_stored or attempt.report.errors:
        return attempt._replace(cost=cost)
    if left := sum(1 for _ in departures(attempt.model, attempt.report)):
        return attempt._replace(cost=cost + 1 + math.log(left) / 2)
    reasons = (*attempt.evidence, evidence.AS_STORED)
    return attempt._replace(cost=cost + evidence.RESTORES_STORED / 2, evidence=reasons)


def _outgrows(node: Resolved) -> bool:
    given, made = ([math.prod(spec.dims or ()) for spec in specs] for specs in (node.inputs, node.outputs))
    return max(made, default=0) > max(given, default=0)


def _spills(attempt: Attempt, case: Case) -> bool:
    """Whether the results begin with neither the batch nor the size that the failing node was to put in front."""
    targets = [
        parameter.value for parameter in case.model.knobs(case.failing.node.index).values() if parameter.role == "shape"
    ]
    fronts = {flat(shape)[:1] for shape in (*targets, *(tensor.shape for tensor in attempt.model.inputs))}
    return all(output.shape and output.shape[:1] not in fronts for output in attempt.report.outputs)


def _ones(specs: Sequence[Spec]) -> int:
    return sum(spec.dims.count(1) for spec in specs if spec.dims)


def _stretched(node: Resolved) -> set[tuple[int, int]]:
    """The inputs and axes, counted from the right, that have one cell where the result has more; the batch aside."""
    made = (node.outputs[0].dims or ())[:0:-1] if node.outputs else ()
    return {
        (place, axis)
        for place, spec in enumerate(node.inputs)
        for axis, (given, size) in enumerate(zip((spec.dims or ())[::-1], made))
        if given == 1 < size and not spec.constant
    }
