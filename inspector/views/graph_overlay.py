"""Carries what is known of nodes and tensors over to the boxes and edges that stand for them."""

import math
from collections.abc import Collection, Mapping

from engine.analysis.costs import Costs
from engine.analysis.modules import Module
from engine.analysis.shape_arithmetic import ancestors, descendants
from engine.inference.report import Report
from engine.ir.graph import Node
from engine.ops import traits
from inspector.graph import Heat, Id, Mark, Trail
from inspector.state.places import io_box, is_output, tensor_of
from inspector.views.module_panel import contents, ends, total
from inspector.views.topology import Unfolded
from inspector.wording import rounded, sizes, value_words

_STATES: tuple[Mark, ...] = ("failed", "blocked", "unverified", "deferred")  # the worst first
_LENT: tuple[Mark, ...] = ("warning", "edited", "breakpoint", "current")  # hidden arithmetic lends these to its user


def shape_label(report: Report, tensor: int, relabelled: Mapping[int, str]) -> str:
    spec = report.specs[tensor]
    if not spec or spec.trust == "blocked" or (spec.constant and spec.tensor == tensor) or spec.dtype == object:
        return ""
    return relabelled.get(tensor) or sizes(spec.dims) + (" ?" if spec.trust == "unverified" else "")


def labels_on(view: Unfolded, report: Report, relabelled: Mapping[int, str]) -> dict[int, str]:
    labels = {}
    for carrier, tensors in view.bundles.items():
        shapes = {shape_label(report, tensor, relabelled) for tensor in tensors}
        if len(shapes) > 1:
            labels[carrier] = f"{len(tensors)} tensors"
        elif shape := shapes.pop():
            labels[carrier] = shape if len(tensors) == 1 else f"{len(tensors)} of {shape}"
    return labels


def notes_on(view: Unfolded, report: Report, relabelled: Mapping[int, str], costs: Costs | None) -> dict[Id, list[str]]:
    def first_of(tensors: list[int]) -> str:
        shape = shape_label(report, tensors[0], relabelled) or "?"
        return f"{shape} +{len(tensors) - 1}" if len(tensors) > 1 else shape

    notes: dict[Id, list[str]] = {}
    for module in view.folded:
        inputs, outputs = ends(view.outline, module)
        is_known = any(shape_label(report, tensor, relabelled) for tensor in (*inputs[:1], *outputs[:1]))
        shapes = " → ".join(first_of(tensors) for tensors in (inputs, outputs) if tensors and is_known)
        notes[module.key] = [shapes, _cost(costs, module) if costs and module.kind != "ports" else "", contents(module)]
    for box in view.boxes:
        if box.computed and isinstance(box.id, int):
            notes[box.id] = [_computed_parameters(view, view.outline.model.nodes[box.id], report, relabelled)]
    return notes


def _cost(costs: Costs, module: Module) -> str:
    for field, unit in (("multiply_adds", "MAC"), ("parameters", "params")):
        value, complete = total(costs, module, field)
        if value:
            return f"{'' if complete else '≥ '}{rounded(value)} {unit}"
    return ""


def _computed_parameters(view: Unfolded, node: Node, report: Report, relabelled: Mapping[int, str]) -> str:
    """Such as "shape = [1, 49, 96]". A value that is the result's shape gets that shape's formulas, if they show."""
    model, words = view.outline.model, []
    result = report.specs[node.outputs[0]] if node.outputs else None
    for name, tensor in zip(traits(node).input_names(len(node.inputs)), node.inputs):
        if model.producers.get(tensor) in view.outline.tree.arithmetic:
            spec = report.specs[tensor]
            if not spec or spec.value is None or spec.trust != "inferred":
                words.append(f"{name} = ?")
                continue
            text, formulas = value_words(spec.value), result and relabelled.get(node.outputs[0], "").split("×")
            if result and result.dims and formulas and spec.value.shape == (len(formulas),) == (len(result.dims),):
                entries = list(zip(spec.value.tolist(), result.dims, formulas))
                if all(value in (size, -1) for value, size, _ in entries):
                    text = f"[{', '.join('-1' if value == -1 else formula for value, _, formula in entries)}]"
            words.append(f"{name} = {text}")
    return "; ".join(words)


def marks_on(view: Unfolded, marks: Mapping[Mark, Collection[int]]) -> dict[Mark, list[Id]]:
    """A folded box has the worst state inside it, and is executed once all of its nodes are."""
    folded = {module.key for module in view.folded}
    found: dict[Mark, list[Id]] = {}
    stated: set[Id] = set()
    for mark in (*_STATES, *_LENT):
        standing = ((node, view.box_of.get(node)) for node in marks.get(mark, ()))
        boxes = {box for node, box in standing if box is not None and (box == node or box in folded or mark in _LENT)}
        if mark in _STATES:
            boxes -= stated & folded
            stated |= boxes
        found[mark] = sorted(boxes, key=str)
    done = set(marks.get("executed", ()))
    whole = [module.key for module in view.folded if module.computing and done.issuperset(module.computing)]
    found["executed"] = [*(box.id for box in view.boxes if box.id in done), *whole]
    return found


def trail_on(view: Unfolded, trail: Trail) -> Trail:
    tensors = set(trail.tensors)
    boxes = {view.box_of[box] for box in trail.boxes if box in view.box_of}
    lit = [carrier for carrier, carried in view.bundles.items() if not tensors.isdisjoint(carried)]
    return Trail(sorted(boxes, key=str), lit)


def heat_on(view: Unfolded, heat: Heat) -> Heat:
    values: dict[Id, float] = {box.id: heat.values[box.id] for box in view.boxes if box.id in heat.values}
    for module in view.folded:
        inside = [value for node in module.nodes if not math.isnan(value := heat.values.get(node, math.nan))]
        if inside:
            values[module.key] = sum(inside) if heat.summed else max(inside)
    if heat.summed and values:
        return heat._replace(
            values=values, low=heat.summed(min(values.values())), high=heat.summed(max(values.values()))
        )
    finite = [value for value in heat.values.values() if math.isfinite(value)]
    return heat._replace(values=values, ends=(*heat.ends, *((min(finite), max(finite)) if finite else ())))


def relatives(view: Unfolded, boxes: Collection[int]) -> Trail:
    """These boxes, and all that their values come from or go to. Hidden shape arithmetic carries no values."""
    model = view.outline.model
    among = {node for node in model.nodes.indices if node not in view.outline.tree.arithmetic or node in view.own}
    nodes = [box for box in boxes if box >= 0]
    given = {tensor_of(box) for box in boxes if box < 0 and not is_output(box)}
    taken = {tensor_of(box) for box in boxes if box < 0 and is_output(box)}
    before = ancestors(model, [*nodes, *(model.producers[t] for t in taken if t in model.producers)], among)
    after = descendants(model, [*nodes, *(r for t in given for r in model.consumers.get(t, ()) if r in among)], among)
    read = taken.union(*(model.nodes[node].inputs for node in before))
    made = given.union(*(model.nodes[node].outputs for node in after))
    ports = [*map(io_box, read), *(io_box(tensor, output=True) for tensor in made)]
    return Trail([*boxes, *before, *after, *ports], read | made)
