"""From measurements and a tolerance to the verdict."""

from functools import partial
from typing import Literal, NamedTuple

from engine.base.progress import tracked
from engine.compare.blame import Blame
from engine.compare.measuring import Measurement, Measurements
from engine.compare.metrics import Precision
from engine.compare.tolerance import Judged, Tolerance

# harmless: it differs, but the outputs do not suffer. inherited: it differs because its inputs do.
Status = Literal["agrees", "harmless", "inherited", "diverges"]
Verdict = Literal["agrees", "diverges", "stopped", "incomplete", "nothing compared"]
STATUSES: tuple[Status, ...] = ("agrees", "harmless", "inherited", "diverges")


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
    precision: Precision  # the coarsest that was allowed for


def judge(measured: Measurements, tolerance: Tolerance) -> Judgement:
    """Agreement needs both sides to run to the end, and every output of either to be compared and to pass."""
    model = measured.model
    outputs = judge_outputs(measured, tolerance)
    uncompared = [tensor.name for tensor in model.outputs if tensor.index not in outputs]
    uncompared += measured.reference.missing_outputs()
    outputs_differ = not all(judged.passes for judged in outputs.values())
    owns = [_judge_own(measured, row, tolerance) for row in tracked(measured.rows, "Judging", len(measured.rows))]
    totals = [outputs.get(row.tensor) or tolerance.judge(row.total) for row in measured.rows]
    culprit = Blame(measured, tolerance, owns).culprit(outputs_differ)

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
    return Judgement(verdict, rows, first, inputs, outputs, uncompared, tolerance.precision(measured.rounding))


def judge_outputs(measured: Measurements, tolerance: Tolerance) -> dict[int, Judged]:
    """Where each node's own error is known, that tells rounding from a fault. Otherwise the outputs have to."""
    outputs = {index: tolerance.judge(found) for index, found in measured.outputs.items()}
    if measured.has_inner_tensors and all(row.isolated for row in measured.rows):
        return outputs
    return {
        index: tolerance.held_to_rounding(judged, partial(measured.output_rounding, index)) if judged.passes else judged
        for index, judged in outputs.items()
    }


def _judge_own(measured: Measurements, row: Measurement, tolerance: Tolerance) -> Judged | None:
    for judged in (tolerance.judge(found, own=True) for found in row.quantised_inputs):
        if judged.ruined:
            return judged._replace(words=f"the reference quantises its input, and {judged}")
    own = row.own and tolerance.judge(row.own, own=row.isolated)
    if own and row.isolated and measured.has_inner_tensors:
        return tolerance.held_to_rounding(own, partial(measured.node_rounding, row), own=True)
    return own


def _is_grave(row: Measurement, own: Judged | None, tolerance: Tolerance) -> bool:
    """Whether a node behind the first divergence is at fault too, and not just rounding coarsely."""
    if own is None or own.passes or not row.isolated:
        return False
    if own.beyond_rounding:
        return True
    return tolerance.precision(own.measured.precision) == "float32" or not tolerance.judge(own.measured).passes
