"""From measurements and a tolerance to the verdict."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Literal, NamedTuple

from engine.compare.measuring import Measurement, Measurements
from engine.compare.metrics import Measured
from engine.compare.tolerance import Judged, Tolerance

# harmless: it differs, but the outputs do not suffer. inherited: it differs because its inputs do.
Status = Literal["agrees", "harmless", "inherited", "diverges"]
Verdict = Literal["agrees", "diverges", "stopped", "incomplete", "nothing compared"]
STATUSES: tuple[Status, ...] = ("agrees", "harmless", "inherited", "diverges")
_TRACE = 0.1  # of the error that one node may make; two exact float32 runs of a whole network stay below 0.02


class NodeComparison(NamedTuple):
    """One output of a node, at the node's last turn."""

    node: int
    name: str
    kind: str
    tensor: int
    status: Status
    total: Judged
    own: Judged | None  # on the same inputs; None if the reference lacks one


class Judgement(NamedTuple):
    verdict: Verdict
    rows: list[NodeComparison]
    first_divergence: NodeComparison | None
    inputs: dict[int, Judged]
    outputs: dict[int, Judged]
    uncompared_outputs: list[str]  # those that either side lacks


def judge(measured: Measurements, tolerance: Tolerance) -> Judgement:
    """Agreement needs both sides to run to the end, and every output of either to be compared and to pass."""
    model = measured.model
    outputs = {index: tolerance.judge(found) for index, found in measured.outputs.items()}
    uncompared = [tensor.name for tensor in model.outputs if tensor.index not in outputs]
    uncompared += measured.reference.missing_outputs()
    outputs_differ = not all(judged.passes for judged in outputs.values())
    owns = [_judge_own(row, tolerance) for row in measured.rows]
    totals = [tolerance.judge(row.total) for row in measured.rows]
    suspects = [place for place, own in enumerate(owns) if own and not own.passes]
    named = [place for place in suspects if measured.rows[place].step.visit.node.index == measured.reference.culprit]
    culprit = named[0] if named and outputs_differ else _culprit(measured, tolerance, suspects, owns, outputs_differ)

    rows = []
    for place, (row, own, total) in enumerate(zip(measured.rows, owns, totals)):
        status: Status = "agrees" if total.passes and (own is None or own.passes) else "harmless"
        if culprit is not None and (place == culprit or (place > culprit and _is_grave(row, own, tolerance))):
            status = "diverges"
        elif not total.passes and (place > culprit if culprit is not None else outputs_differ):
            status = "inherited"
        node = row.step.visit.node
        own = own if row.isolated else None
        rows.append(NodeComparison(node.index, node.name, node.kind, row.tensor, status, total, own))

    first = next((row for wanted in ("diverges", "inherited") for row in rows if row.status == wanted), None)
    verdict: Verdict = "agrees"
    if first or outputs_differ:
        verdict = "diverges"
    elif measured.failure or measured.reference_failure:
        verdict = "stopped"
    elif not rows and not outputs:
        verdict = "nothing compared"
    elif uncompared:
        verdict = "incomplete"
    inputs = {index: tolerance.judge(found, own=True) for index, found in measured.inputs.items()}
    return Judgement(verdict, rows, first, inputs, outputs, uncompared)


def _judge_own(row: Measurement, tolerance: Tolerance) -> Judged | None:
    for judged in (tolerance.judge(measured, own=True) for measured in row.quantised_inputs):
        if judged.ruined:
            return judged._replace(words=f"the reference quantises its input, and {judged}")
    return row.own and tolerance.judge(row.own, own=row.isolated)


def _is_grave(row: Measurement, own: Judged | None, tolerance: Tolerance) -> bool:
    """Whether a node behind the first divergence is at fault too, and not just rounding coarsely."""
    if own is None or own.passes or not row.isolated:
        return False
    return tolerance.precision(own.measured.precision) == "float32" or not tolerance.judge(own.measured).passes


def _culprit(
    measured: Measurements, tolerance: Tolerance, suspects: list[int], owns: list[Judged | None], outputs_differ: bool
) -> int | None:
    """The first suspect whose error reaches the outputs, or whose tensor quantisation has ruined."""
    ruined = next((place for place in suspects if (own := owns[place]) and own.ruined), None)
    suspects = [place for place in suspects if ruined is None or place < ruined]
    exact = tolerance.precision(measured.rounding) == "float32"

    def is_harmed(output: Measured) -> bool:
        """Where both sides round alike, nothing but a fault moves an output, so even a little of that counts."""
        if exact and measured.reference.by_definition and tolerance.relative is None and not output.step:
            return tolerance.judge(output, own=True).share > _TRACE
        return not tolerance.judge(output, own=exact and bool(output.step)).passes

    all_compared = len(measured.outputs) == len(set(measured.model.output_indices))
    unharmed = not any(map(is_harmed, measured.outputs.values()))
    if not suspects or (all_compared and unharmed and not outputs_differ):
        return ruined
    if exact:
        carrying = _carrying(measured, is_harmed)
        suspects = [place for place in suspects if measured.rows[place].tensor in carrying] or suspects

    def reaches_outputs(count: int) -> bool:
        effect = measured.effect(suspects[:count])
        return effect is None or any(map(is_harmed, effect))

    if reaches_outputs(1):
        return suspects[0]
    if reaches_outputs(len(suspects)):
        if exact and measured.reference.by_definition:  # small faults add up, and the first of them is wanted
            return suspects[0]
        return suspects[bisect_left(range(1, len(suspects)), True, key=reaches_outputs)]
    if ruined is not None or not outputs_differ:
        return ruined
    return suspects[0] if exact else max(suspects, key=lambda place: ((own := owns[place]) and own.share) or 0)


def _carrying(measured: Measurements, differs: Callable[[Measured], bool]) -> set[int]:
    """The tensors from which a chain of differing ones leads to an output.

    Where the run agrees again behind a node, the two sides only split the same work differently there.
    """
    healed = {row.tensor for row in measured.rows if not differs(row.total)}
    carrying = set(measured.model.output_indices) - healed
    for step in reversed(measured.walk.steps):
        if not carrying.isdisjoint(step.visit.writes):
            carrying.update(index for index in step.visit.reads if index not in healed)
    return carrying
