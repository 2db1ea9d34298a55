"""Networks repeat their blocks, so most nodes differ from an earlier one only in their names and their weights.

Such a node takes over what was found for the earlier one, instead of being populated, inferred and folded again.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from engine.inference.stages import Resolved, is_small, new_resolved, resolve
from engine.ir.graph import Graph, Node, Tensor
from engine.ir.spec import Spec, new_spec
from engine.ir.weights import check_storage, stored_values

_MOST_CELLS = 64  # of a known value


class Precedents:
    """The nodes of one check that had nothing to report, by all that their rules and quirks can read."""

    def __init__(self, model: Graph) -> None:
        self._model = model
        self._found: dict[Hashable, Resolved] = {}
        self._values: dict[Hashable, np.ndarray | None] = {}
        # Rules read these tensors themselves, and not just their specs.
        self._coded = {t.index for t in model.tensors if t.quantisation or t.clusters or t.compression != "NONE"}

    def values_of(self, constant: Tensor) -> np.ndarray | None:
        """Checks how it is stored, and gives its values if they are few."""
        index, _, shape, dtype, _, data = constant[:6]
        assert data and shape is not None
        case = None if index in self._coded else (shape, dtype, constant.foreign_type, data.size, data.at_hand)
        if case in self._values:
            return self._values[case]
        check_storage(constant)
        values = stored_values(constant, checked=True) if not dtype.hasobject and is_small(shape, dtype) else None
        if case and (values is None or data.at_hand is not None):
            self._values[case] = values
        return values

    def resolve(self, node: Node, specs: Sequence[Spec]) -> Resolved:
        """The same as `stages.resolve`."""
        if node.unknown_fields or (self._coded and not self._coded.isdisjoint(node.inputs + node.outputs)):
            return resolve(self._model, node, specs)
        case = _case(node, specs)
        if precedent := self._found.get(case):
            return _following(precedent, node, specs)
        resolved = resolve(self._model, node, specs)
        if case and _sets_precedent(resolved):
            self._found[case] = resolved
        return resolved


def _case(node: Node, specs: Sequence[Spec]) -> Hashable:
    """All but names and indices, or None if that would be large."""
    # Unlike `==`, `repr` tells -0.0 from 0.0.
    case: list[Hashable] = [node.kind, node.quant_type, repr(node.attributes), len(node.outputs)]
    for dims, dtype, label, value, _, _, constant, trust, layout in specs:
        if dtype.hasobject or (value is not None and value.size > _MOST_CELLS):
            return None
        case += dims, dtype, label, None if value is None else value.tobytes(), constant, trust, layout
    return tuple(case)


def _sets_precedent(resolved: Resolved) -> bool:
    op = resolved.op
    if op is None or resolved.diagnostics or resolved.converts or op.random or op.calibrate:
        return False
    return not (op.abstract_eval or op.makes_handle or op.calls)


def _following(precedent: Resolved, node: Node, specs: Sequence[Spec]) -> Resolved:
    assert precedent.op
    outputs = [
        new_spec((y.dims, y.dtype, y.format, y.value, index, node.name, False, y.trust, y.layout))
        for y, index in zip(precedent.outputs, node.outputs)
    ]
    return new_resolved((node, precedent.status, specs, outputs, precedent.op.moved_to(node, specs), (), False))
