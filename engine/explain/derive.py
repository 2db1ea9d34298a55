"""How one node arrived at one size, or at one value of a computed shape."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from engine.base.dim import Dim
from engine.base.errors import Violation, phrase
from engine.execution.provenance import Provenance
from engine.explain.arithmetic import origins, written
from engine.explain.tracing import Quantity, all_inputs, cell, parameter_entry, shapes_with, size, traced
from engine.inference.infer import check
from engine.inference.stages import Resolved
from engine.ir.closures import Closure
from engine.ir.spec import Spec
from engine.model.model import Model
from engine.opdef.operator import Operator
from engine.ops import traits

_MOST_CELLS = 16  # of one input, in a formula

Nudge = tuple[Quantity, Any, list[Spec]]  # a quantity, its value, and the node's inputs with it changed


class Derivation(NamedTuple):
    value: Any
    node: int | None  # None where it is given: on an input or a constant
    formula: str  # with the numbers put in; just the value if it is copied or fixed
    quantities: dict[Quantity, Any]  # each with its value


class Deriver:
    """Answers one question at a time, tracing only the nodes that it is asked about."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.report = check(model)
        self._shapes: dict[int, Any] = {}
        self._known: dict[Quantity, Derivation] = {}

    def __call__(self, quantity: Quantity) -> Derivation:
        if quantity not in self._known:
            self._known[quantity] = self._derive(quantity)
        return self._known[quantity]

    def is_computed(self, quantity: Quantity) -> bool:
        """Whether it belongs to an input or a node's result, rather than to a parameter or a constant."""
        return quantity.kind != "parameter" and self.model.tensors[quantity.owner].data is None

    def returned(self, call: Resolved) -> list[Spec | None]:
        """What lies behind each output of a Call: the outputs of the first subgraph that it might enter."""
        for closure in Closure.candidates(call.inputs[0]) if traits(call.node).calls and call.inputs else ():
            for subgraph in self.model.subgraphs[closure.subgraph : closure.subgraph + 1]:
                return [self.report.specs[index] for index in subgraph.outputs]
        return []

    def _derive(self, quantity: Quantity) -> Derivation:
        spec = self.report.specs[quantity.owner]
        place = quantity.place or 0
        assert spec
        value = spec.shape[place] if quantity.kind == "size" else spec.known().item(place)
        resolved = self.report.nodes.get(self.model.producers.get(quantity.owner, -1))
        if resolved is None or resolved.op is None:
            return Derivation(value, resolved.node.index if resolved else None, phrase(value), {})
        output = resolved.node.outputs.index(quantity.owner)
        inner = next(iter(self.returned(resolved)[output:]), None)
        if inner and inner.dims == spec.dims and (quantity.kind == "size" or inner.value is not None):
            formula = ""
            quantities = {quantity._replace(owner=inner.tensor): value}
        elif quantity.kind == "size":
            formula, quantities = self._size(resolved, output, place)
        else:
            names = {parameter.position: parameter.name for parameter in self.model.knobs(resolved.node.index).values()}
            formula, quantities = _value(resolved, output, place, names)
        return Derivation(value, resolved.node.index, formula or phrase(value), quantities)

    def _size(self, resolved: Resolved, output: int, axis: int) -> tuple[str, dict[Quantity, Any]]:
        op = resolved.op
        assert op
        if resolved.node.index not in self._shapes:
            self._shapes[resolved.node.index] = traced(resolved)
        shapes = self._shapes[resolved.node.index]
        number = None if isinstance(shapes, Violation) or not shapes[output] else shapes[output][axis]
        if isinstance(number, Dim):  # real numbers, such as scales, keep no record
            reals = [at for at, spec in enumerate(resolved.inputs) if spec.dtype.kind == "f" and at not in op.positions]
            return written(number), origins(number) | _probed(resolved, output, axis, _nudges(op, reals))
        nudges = _nudges(op, op.positions)
        # A shape that only folding gave cannot be probed: any of the node's inputs may be behind it.
        return "", {s: value for s, value, _ in nudges} if number is None else _probed(resolved, output, axis, nudges)


def _nudges(op: Operator, positions: Iterable[int]) -> Iterator[Nudge]:
    """One for each size and each small known value of these inputs."""
    specs = all_inputs(op)
    fields = {position: name for name, position in op.operand_positions(len(specs)).items()}
    for position in positions:
        spec, before, after = specs[position], specs[:position], specs[position + 1 :]
        for axis, n in enumerate(spec.dims or () if position not in fields else ()):
            longer = spec._replace(dims=(*spec.shape[:axis], 2 * n + 8, *spec.shape[axis + 1 :]))
            yield size(spec.tensor, axis), n, [*before, longer, *after]
        if spec.value is not None and spec.value.size <= _MOST_CELLS and spec.dtype.kind in "iuf":
            for place, value in enumerate(spec.value.ravel().tolist()):
                other = spec.value.copy()
                other.flat[place] = value / 2 if abs(value) > 2 else value + 8
                own = spec.constant and position in fields
                quantity = parameter_entry(op.node.index, fields[position], place) if own else cell(spec.tensor, place)
                yield quantity, value, [*before, spec._replace(value=other), *after]


def _probed(resolved: Resolved, output: int, axis: int, nudges: Iterable[Nudge]) -> dict[Quantity, Any]:
    """The quantities behind a size that has no record of them, found by changing each in turn."""
    assert resolved.op
    found = {}
    for quantity, value, specs in nudges:
        shapes = shapes_with(resolved.op, resolved.node, specs)
        shape = shapes[output] if shapes else None
        if shape and shape[axis : axis + 1] != (resolved.outputs[output].shape[axis],):
            found[quantity] = value
    return found


def _value(
    resolved: Resolved, output: int, place: int, names: Mapping[int | None, str]
) -> tuple[str, dict[Quantity, Any]]:
    """One cell of a folded result: from the cells behind it, and from the sizes of inputs whose values are ignored."""
    op = resolved.op
    assert op
    data = [np.broadcast_to(np.zeros((), s.dtype), s.shape) if s.value is None else s.value for s in op.inputs]
    results = [spec.known() if spec.value is not None else np.zeros(spec.shape) for spec in resolved.outputs]
    where = np.unravel_index(place, results[output].shape) if results[output].ndim else ()
    provenance = Provenance(op, [spec.shape for spec in resolved.inputs], data, results)
    masks = provenance.behind([int(index) for index in where], output).masks
    value = results[output].item(place)

    quantities: dict[Quantity, Any] = {}
    numerals = []
    for spec, position, array in zip(op.inputs, op.positions, data):
        places = np.flatnonzero(masks[position])[:_MOST_CELLS].tolist()
        numerals.append([phrase(array.item(at)) for at in places])
        for at in places:
            if spec.constant and position in names:
                quantities[parameter_entry(op.node.index, names[position], at if array.size > 1 else None)] = (
                    array.item(at)
                )
            else:
                quantities[cell(spec.tensor, at)] = array.item(at)
    sizes = _sizes_read(resolved, data, output, place)
    quantities |= sizes
    if [value] == list(quantities.values()):
        return "", quantities
    if sizes and math.prod(sizes.values()) == value:
        return " * ".join(map(str, sizes.values())), quantities
    whole = all(np.count_nonzero(mask) <= _MOST_CELLS for mask in masks)
    spelled = op.spell(*numerals) if whole and not sizes else None
    listed = ", ".join(map(phrase, quantities.values()))
    if spelled:
        return re.sub(" ?[×·] ?", " * ", spelled), quantities
    return (f"{op.kind}({listed})" if listed else ""), quantities


def _sizes_read(resolved: Resolved, data: list[np.ndarray], output: int, place: int) -> dict[Quantity, Any]:
    """The sizes that one cell depends on, of inputs that are only measured."""
    op = resolved.op
    assert op
    found = {}
    for at, spec in enumerate(op.inputs):
        for axis, length in enumerate(spec.shape if op.signature.name(at) in op.shape_only else ()):
            longer = np.broadcast_to(
                np.zeros((), spec.dtype), (*spec.shape[:axis], length + 1, *spec.shape[axis + 1 :])
            )
            results = op.compute(*data[:at], longer, *data[at + 1 :])
            result = np.asarray(results[output] if isinstance(results, tuple) else results)
            before = resolved.outputs[output].known()
            if result.shape == before.shape and result.item(place) != before.item(place):
                found[size(spec.tensor, axis)] = length
    return found
