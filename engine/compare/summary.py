"""A verdict in sentences."""

from engine.base.errors import counted, some_of
from engine.compare.measuring import Measurements
from engine.compare.verdict import Judgement


def summary(measured: Measurements, judgement: Judgement) -> str:
    name, tensors = measured.reference.name, measured.model.tensors
    sentences = [
        f"The input {tensors[index].name} differs from that of {name}: {judged}."
        for index, judged in judgement.inputs.items()
        if not judged.passes
    ]
    if judgement.verdict == "diverges":
        sentences += _divergence(measured, judgement)
    elif judgement.verdict == "agrees":
        sentences += _agreement(measured, judgement)
    if measured.failure:
        sentences.append(f"The run stops early: {measured.failure.diagnostics[0].message.rstrip('.')}.")
    if measured.reference_failure:
        sentences.append(measured.reference_failure)
    if judgement.verdict == "nothing compared":
        sentences.append(f"Nothing could be compared with {name}.")
    elif judgement.verdict == "incomplete" and judgement.outputs.keys() == set(measured.model.output_indices):
        lacking = some_of(judgement.uncompared_outputs)
        sentences.append(f"Every output of this model agrees with {name}, with {_scope(measured, judgement)} compared.")
        sentences += _margin(judgement)
        sentences.append(f"But {name} also gives {lacking}, which this model lacks, so the comparison is incomplete.")
        return " ".join(sentences + measured.reference.notes())
    elif judgement.verdict == "incomplete":
        sentences.append(f"Not every output could be compared with {name}: {some_of(judgement.uncompared_outputs)}.")
    if judgement.verdict in ("stopped", "incomplete") and judgement.rows:
        last = judgement.rows[-1].name
        sentences.append(f"Up to {last}, {_scope(measured, judgement)} show no fault, but that is no agreement.")
    return " ".join(sentences + measured.reference.notes())


def _scope(measured: Measurements, judgement: Judgement) -> str:
    count = len({row.node for row in judgement.rows})
    total = len(measured.model.nodes)
    return f"all {counted(count, 'node')}" if count == total else f"{count:,} of {counted(total, 'node')}"


def _agreement(measured: Measurements, judgement: Judgement) -> list[str]:
    scope = _scope(measured, judgement)
    sentences = [f"No divergence from {measured.reference.name}: every output agrees, with {scope} compared."]
    if untried := measured.unreached:
        sentences.append(
            f"This input never reaches {counted(len(untried), 'node')}, such as {untried[0].name}: try one that does."
        )
    blank = [index for index, judged in judgement.outputs.items() if judged.difference and not judged.difference.peak]
    if blank:
        names = some_of([measured.model.tensors[index].name for index in blank])
        sentences.append(f"Both sides give only zeros or nothing in {names}, which shows little: try a real input.")
    sentences += _margin(judgement)
    faulty = [(row.name, row.own) for row in judgement.rows if row.own and not row.own.passes]
    if faulty:
        # An infinity that does no harm is a mask, which says less than the largest finite error.
        name, own = max(faulty, key=lambda pair: (pair[1].beyond_rounding, bool(pair[1].error), pair[1].share))
        sentences.append(
            f"On this input, no harm comes from the own error of {counted(len(faulty), 'node')}; at {name}, {own}."
        )
    for index, judged in judgement.outputs.items():
        if top := judged.measured.top_class:
            output = measured.model.tensors[index].name
            sentences.append(f"In {output}, {top.ours} and {top.theirs} nearly tie for the top, and change places.")
    return sentences


def _margin(judgement: Judgement) -> list[str]:
    """Coarse rounding can cover a fault, but only one whose effect is within the error that was measured."""
    errors = [
        error / scale
        for judged in judgement.outputs.values()
        if (found := judged.difference) and not judged.measured.whole
        for error, scale in [(found.largest, found.peak), *((p.largest, s) for p, s in found.separate_parts(True))]
        if error and scale
    ]
    if judgement.precision == "float32" or not errors:
        return []
    size = f"{100 * max(errors):.2g}% of their scale"
    return [f"The outputs are up to {size} off, and {judgement.precision} rounding could hide a fault of that size."]


def _divergence(measured: Measurements, judgement: Judgement) -> list[str]:
    name, first, sentences = measured.reference.name, judgement.first_divergence, []
    if first and first.own and first.status == "diverges":
        sentences.append(f"{first.name} is the first node to diverge from {name}: on the same inputs, {first.own}.")
    elif first and first.node == measured.reference.culprit:
        sentences.append(f"{first.name} is the first node to diverge from {name}: {first.total}.")
    elif first:
        blame = "though no node does on the same inputs" if first.own else "and the cause lies there or before it"
        sentences.append(f"{first.name} is the first result to differ from {name}, {blame}: {first.total}.")
    failing = [(index, judged) for index, judged in judgement.outputs.items() if not judged.passes]
    if failing:
        index, judged = max(failing, key=lambda pair: pair[1].share)
        if first is None or first.tensor != index:
            sentences.append(f"In the output {measured.model.tensors[index].name}, {judged}.")
    elif judgement.outputs:
        sentences.append("On this input the outputs are still within the tolerance.")
    return sentences
