"""Shapes that the runtime cannot infer on loading are inferred during the run, with other format labels.

Arithmetic takes its first input for a constant if that has values, as all inputs then have, and hands on the label of
its second. An operator further on that works only in NHWC may so get NCHW.
"""

from engine.ir.spec import Spec
from engine.ops.elementwise.binary import Binary, Comparison
from engine.quirks.shape_fusion import FolderPastDivisions
from engine.quirks.site import AnyGraphSite, Inferred, Survey, unsized_inputs
from engine.quirks.table import Pattern, named

_NEED_NHWC = named("Conv2DFusion Conv2dTransposeFusion AvgPoolFusion MaxPoolFusion Resize")


def _changed_labels(survey: Survey) -> dict[int, str]:
    """By tensor, the label that it has during the run, where that is not the one that it gets on loading."""
    model = survey.model
    late = unsized_inputs(model)
    if not late and not any(
        found.op and found.op.operands and _waits(survey, found) for found in survey.nodes.values()
    ):
        return {}
    labels: dict[int, str] = {}
    stored_tensors = len(model.original.tensors)
    for found in survey.nodes.values():
        node = found.node
        if found.op is None or found.status == "wrong" or (late.isdisjoint(node.inputs) and not _waits(survey, found)):
            continue
        late.update(node.outputs)
        # Of several nodes in a row that would refuse a label, the first is named: its cure is theirs too.
        label = None if isinstance(found.op, _NEED_NHWC) else _label_during_run(found, labels, stored_tensors)
        if label and found.outputs and label != found.outputs[0].format:
            labels |= dict.fromkeys(node.outputs, label)
    return labels


def _waits(survey: Survey, found: Inferred) -> bool:
    """Whether its shape needs a parameter that other nodes compute, and that is not folded on loading."""
    op = found.op
    assert op
    computed = (spec for spec in op.operands.values() if not spec.constant and spec.dtype.kind == "i")
    return any(survey.once(FolderPastDivisions).folded(spec) is None for spec in computed)


def _label_during_run(found: Inferred, labels: dict[int, str], stored_tensors: int) -> str | None:
    op = found.op
    assert op
    if isinstance(op, Binary) and not isinstance(op, Comparison):
        first, second = found.inputs[:2]
        is_new = second.constant and second.tensor >= stored_tensors  # it will be saved with the first one's label
        return first.format if is_new else labels.get(second.tensor, second.format)
    if not labels or labels.keys().isdisjoint(found.node.inputs):
        return None

    def relabelled(spec: Spec) -> Spec:
        return spec._replace(format=labels[spec.tensor]) if spec.tensor in labels else spec

    return op.moved_to(found.node, list(map(relabelled, found.inputs))).output_format()


def _gets_another_label(s: AnyGraphSite) -> bool:
    return s.x.tensor in s.survey.once(_changed_labels)


QUIRKS = [
    Pattern(
        _NEED_NHWC, "late-label", _gets_another_label,
        "follows arithmetic on inputs with different format labels, whose shapes are only known during the run",
        "then hands on the label NCHW, and refuses the node", "the labels do not matter",
        "Transpose its input with [0, 3, 1, 2] and back", source="nnacl_c/infer/arithmetic_infer.c",
    ),
]  # fmt: skip
