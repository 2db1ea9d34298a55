"""Searches for parameter values with which the shapes pass: one edit if that is enough, else one per error."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from engine.explain.stored import departures
from engine.inference.stages import Resolved
from engine.ir.spec import Spec
from engine.model.parameters import flat
from engine.repair.candidates import Candidate, Candidates
from engine.repair.evidence import AGAINST, AS_STORED, EVERY_SHAPE
from engine.repair.siblings import Siblings
from engine.repair.trials import Attempt, Trials

_ROUNDS = (1, 12, 32, 64)  # how many suspects have been examined after each
_ENOUGH = 3  # uncontradicted edits per round
_MOST_TRIALS = 120  # per round
_FEW_TRIALS = 12
_MOST_CHAINS = 3  # first edits that are followed up with more


def parameter_fixes(start: Attempt, trials: Trials, thorough: bool = True) -> Iterator[Attempt]:
    """Those of one edit and then, if none is good, of several. Unless `thorough`, only the likeliest single edits."""
    siblings = Siblings(start.model)
    complete, partial = [], []
    for attempt in _past_first_error(start, trials, siblings, thorough):
        if attempt.report.errors:
            partial.append(attempt)
        else:
            complete.append(attempt)
            yield attempt
    for attempt in sorted(partial, key=_promise, reverse=True)[:_MOST_CHAINS]:
        if not thorough or any(not found.evidence.contradicted for found in complete):
            return
        if whole := _completed(attempt, trials, siblings):
            complete.append(whole)
            yield whole


def _completed(attempt: Attempt, trials: Trials, siblings: Siblings) -> Attempt | None:
    """Go on from error to error, each time with the most promising edit."""
    while attempt.report.errors:
        options = list(islice(_past_first_error(attempt, trials, siblings), 2 * _ENOUGH))
        if not options:
            return None
        attempt = max(options, key=_promise)
    return attempt


def _promise(attempt: Attempt) -> tuple[object, ...]:
    passing = sum(not node.fails for node in attempt.report.nodes.values())
    return attempt.evidence.stored, attempt.evidence.genuine, passing, -len(attempt.report.warnings), attempt.evidence


def _past_first_error(start: Attempt, trials: Trials, siblings: Siblings, thorough: bool = True) -> Iterator[Attempt]:
    """Single edits after which the first error is gone. Suspects are examined in rounds, until one has good edits."""
    error = start.report.errors[0]
    if error.node_index not in start.report.nodes:
        return
    trials.spend_trial()
    candidates = Candidates(start.model, error, trials, siblings)
    suspects = candidates.suspects()
    edited = {edit.target for edit in start.edits if edit.on == "node"}
    tried = set()
    good = 0
    most_trials = _MOST_TRIALS if thorough else _FEW_TRIALS
    for begin, end in zip((0, *_ROUNDS), _ROUNDS):
        options = [option for index in suspects[begin:end] if index not in edited for option in candidates.at(index)]
        options.sort(key=lambda option: option.evidence, reverse=True)
        enough = good + _ENOUGH
        for option in islice((option for option in options if option.outcome not in tried), most_trials):
            attempt = trials.attempt(start, option.edits)
            if attempt is None:
                continue
            is_warned = trials.brings_warning(start, attempt)
            if not is_warned:  # or else another edit with the same outcome may do better
                tried.add(option.outcome)
            if not _gets_past(start, attempt, candidates.failing.node.index):
                continue
            attempt = _weighed(start, attempt, option, candidates)
            yield attempt
            if attempt.evidence.stored > 0 and attempt.report.errors and option.evidence.local and not is_warned:
                return  # the node is as the file has it, and the other errors are independent
            if not (attempt.report.errors or attempt.evidence.contradicted or is_warned):
                good += 1
            if good == enough:
                break
        if (good and candidates.trusts_stored) or (begin > 0 and (good or not thorough)):
            return
    if not good and len(suspects) > _ROUNDS[-1]:
        trials.cut_short = True


def _gets_past(start: Attempt, attempt: Attempt, failing: int) -> bool:
    """Whether the error is gone, and any that remain were there before or were hidden behind it."""
    before, after = start.report.nodes, attempt.report.nodes
    if failing not in after or after[failing].fails:
        return False
    wrong = [error.node_index for error in attempt.report.errors]
    return all(index not in before or before[index].fails for index in wrong)


def _weighed(start: Attempt, attempt: Attempt, option: Candidate, candidates: Candidates) -> Attempt:
    """With the candidate's evidence, and that which only the whole graph shows."""
    evidence = option.evidence
    failing = candidates.failing
    if not evidence.supported and (
        _passes_by_broadcasting(start, attempt, failing) or _changes_batch(start, attempt, failing)
    ):
        evidence = evidence._replace(genuine=AGAINST)
    if start.evidence.smallness:
        evidence = start.evidence.together_with(evidence)
    attempt = attempt.noting(option.reasons, option.doubts)
    if candidates.trusts_stored and any(departures(attempt.model, attempt.report)):
        evidence = evidence._replace(stored=min(evidence.stored, 0) if attempt.report.errors else AGAINST)
    elif candidates.trusts_stored and not attempt.report.errors:
        evidence = evidence._replace(stored=EVERY_SHAPE)
        attempt = attempt.noting([AS_STORED])
    return attempt._replace(evidence=evidence)


def _passes_by_broadcasting(start: Attempt, attempt: Attempt, failing: Resolved) -> bool:
    """Whether a size has shrunk to 1 and is now stretched, which hides any mismatch."""
    fixed = attempt.report.nodes[failing.node.index]
    if start.report.errors[0].rule != "broadcast":
        return False
    largest_input = max(math.prod(spec.dims or ()) for spec in fixed.inputs)
    if any(math.prod(spec.dims or ()) > largest_input for spec in fixed.outputs):
        return True
    return _long_axes(fixed.inputs) < _long_axes(failing.inputs)


def _long_axes(specs: Sequence[Spec]) -> int:
    return sum(size != 1 for spec in specs for size in spec.dims or ())


def _changes_batch(start: Attempt, attempt: Attempt, failing: Resolved) -> bool:
    """Whether no output begins with an input's first size, or with the one that the failing node was to put there."""
    model = start.model
    batches = {(tensor.shape or ())[:1] for tensor in model.inputs}
    targets = {flat(p.value)[:1] for p in model.knobs(failing.node.index).values() if p.role == "shape"}
    if attempt.report.errors or (targets - batches and set(failing.node.outputs) & set(model.output_indices)):
        return False  # in the second case, the output was never meant to begin with the batch
    return all(output.shape and output.shape[:1] not in batches | targets for output in attempt.report.outputs)
