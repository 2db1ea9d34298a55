"""How two models differ in their nodes, parameters, weights and shapes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from engine.base.errors import ModelFileError, Violation
from engine.compare.references.base import Change
from engine.compare.references.pairing import Pairing, computed_inputs
from engine.files.typed import format_value
from engine.inference.infer import check
from engine.ir.graph import Node, Tensor
from engine.ir.weights import stored_values
from engine.model.model import Model
from engine.model.parameters import Parameter


def changes(pairing: Pairing) -> list[Change]:
    ours, theirs = pairing.ours, pairing.theirs
    found = [change for t in ours.inputs for change in _tensor_changes(pairing, None, t.name, "input", t.index)]
    for node in ours.nodes:
        if node.index not in pairing.nodes:
            found.append(Change(node.index, node.name, "node", "", node.kind, None))
            continue
        twin = theirs.nodes[pairing.nodes[node.index]]
        if node.kind != twin.kind:
            found.append(Change(node.index, node.name, "operator", "", node.kind, twin.kind))
        elif node is not twin or any(ours.tensors[i] is not theirs.tensors[i] for i in node.inputs):
            found += _parameter_changes(ours, theirs, node, twin)
        if pairing.same_origin and computed_inputs(ours, node) != computed_inputs(theirs, twin):
            sides = ((ours, node), (theirs, twin))
            reads = (", ".join(side.tensors[i].name for i in computed_inputs(side, part)) for side, part in sides)
            found.append(Change(node.index, node.name, "wiring", "inputs", *reads))
        for place, index in enumerate(node.outputs[: len(twin.outputs)]):
            found += _tensor_changes(pairing, node.index, node.name, f"output {place}", index)
    return found + [Change(None, twin.name, "node", "", None, twin.kind) for twin in pairing.spare()]


def _tensor_changes(pairing: Pairing, node: int | None, name: str, field: str, index: int) -> Iterator[Change]:
    if index not in pairing.tensors:
        return
    specs = check(pairing.ours).specs[index], check(pairing.theirs).specs[pairing.tensors[index].tensor]
    ours, theirs = (spec if spec and spec.trust != "blocked" else None for spec in specs)
    if ours and theirs and ours.dims != theirs.dims:
        yield Change(node, name, "shape", field, ours.dims, theirs.dims)
    if ours and theirs and ours.dtype != theirs.dtype:
        yield Change(node, name, "dtype", field, ours.dtype.name, theirs.dtype.name)


def _parameter_changes(ours: Model, theirs: Model, node: Node, twin: Node) -> Iterator[Change]:
    mine, others = own_parameters(ours, node), own_parameters(theirs, twin)
    for field in mine | others:
        pair = mine.get(field), others.get(field)
        before, after = map(value_in_effect, pair)
        # As text, a default of 1e-05 equals the float32 that another file stores for it.
        if format_value(before) != format_value(after) and all(
            parameter is None or parameter.used for parameter in pair
        ):
            yield Change(node.index, node.name, "parameter", field, before, after)
    listed = {parameter.position for parameter in (*mine.values(), *others.values()) if parameter.home == "constant"}
    for position, (index, other) in enumerate(zip(node.inputs, twin.inputs)):
        a, b = ours.tensors[index], theirs.tensors[other]
        if position not in listed and a.data and b.data and a is not b and not _same_weights(a, b):
            words = (f"{tensor.name}: {tensor.dtype} {list(tensor.shape or ())}" for tensor in (a, b))
            yield Change(node.index, node.name, "weights", f"input {position}", *words)


def own_parameters(model: Model, node: Node) -> dict[str, Parameter]:
    """A bias can be edited like a parameter, but counts as weights here."""
    parameters = model.knobs(node.index).items()
    return {name: k for name, k in parameters if k.doc or k.home != "constant" or np.size(k.value) <= 1}


def value_in_effect(parameter: Parameter | None) -> Any:
    return parameter and (parameter.default if parameter.value in (None, ()) else parameter.value)


def _same_weights(a: Tensor, b: Tensor) -> bool:
    try:
        return (a.shape, a.dtype) == (b.shape, b.dtype) and np.array_equal(stored_values(a), stored_values(b))
    except (Violation, ModelFileError):
        return False
