"""The check's report, completed with the shapes that a run has decided."""

from engine.execution.timeline import Timeline
from engine.inference.report import Report
from engine.inference.stages import resolve
from engine.ir.graph import Shape


def observed(timeline: Timeline) -> Report:
    """Deferred nodes that have run count as fine. Their shapes hold for this run's inputs only.

    A node whose shapes differ between the turns of a loop stays deferred.
    """
    report = timeline.report
    if not timeline.shapes:
        return report
    seen: dict[int, set[Shape | None]] = {}
    for step in timeline.steps:
        for index, key in zip(step.visit.writes, step.writes):
            if key in timeline.shapes:
                seen.setdefault(index, set()).add(timeline.shapes[key])
    decided = {index: shapes.pop() for index, shapes in seen.items() if len(shapes) == 1}
    if not decided:
        return report

    specs, nodes = list(report.specs), dict(report.inferred)
    for index, shape in decided.items():
        if spec := specs[index]:
            specs[index] = spec._replace(dims=shape)
    for index, resolved in report.inferred.items():
        node = resolved.node
        if resolved.status != "deferred":
            continue
        inputs = [x._replace(dims=decided.get(tensor, x.dims)) for x, tensor in zip(resolved.inputs, node.inputs)]
        nodes[index] = resolved._replace(inputs=inputs)
        if all(tensor in decided for tensor in node.outputs):
            outputs = [y._replace(dims=decided[tensor]) for y, tensor in zip(resolved.outputs, node.outputs)]
            again = resolve(timeline.model, node, inputs, inferring=False)  # for its parameters and its cost
            op = resolved.op if again.status == "wrong" else again.op
            nodes[index] = resolved._replace(status="fine", inputs=inputs, outputs=outputs, op=op)
    return report.with_findings(specs, nodes)
