"""The edits of one parameter that might cure an error, each tried on its own node."""

from collections.abc import Iterator, Sequence
from itertools import islice, permutations
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import Diagnostic, ModelFileError, UsageError
from engine.explain.derive import Deriver
from engine.explain.explain import explain, upstream
from engine.explain.stored import at_stored_size, stored_shape
from engine.inference.stages import Resolved, resolve
from engine.ir.spec import Spec
from engine.model.edits import SetParameter
from engine.model.model import Model
from engine.model.parameters import DTYPE_SUFFIX, Parameter, as_constant
from engine.ops import traits
from engine.repair.alternatives import Clues, alternatives, clues_in
from engine.repair.doubts import of_retyping, of_value
from engine.repair.evidence import FOR, Change, Evidence, asymmetry, reasons_for, weigh
from engine.repair.siblings import Siblings
from engine.repair.trials import Trials

_MOST_ANCESTORS = 400
_MOST_SIBLING_VALUES = 4


class Candidate(NamedTuple):
    edits: tuple[SetParameter, ...]  # of one node
    evidence: Evidence
    reasons: tuple[str, ...]
    doubts: tuple[str, ...]
    outcome: tuple[Any, ...]  # candidates with the same one are alike to the rest of the graph


class Candidates:
    """Those for one error of one model."""

    def __init__(self, model: Model, error: Diagnostic, trials: Trials, siblings: Siblings) -> None:
        assert error.node_index is not None
        derive = Deriver(model)
        self._model = model
        self._trials = trials
        self._siblings = siblings
        self._nodes = derive.report.nodes
        self._explanation = explain(model, error)
        self._distances = dict(islice(upstream(derive, error.node_index).items(), _MOST_ANCESTORS))
        self.failing = self._nodes[error.node_index]
        self._clues = clues_in(error, self.failing.inputs)
        # A file that was saved with this error in it stores the faulty shapes up to here, and none after.
        stores_result = any(stored_shape(model, tensor) for tensor in self.failing.node.outputs)
        self.trusts_stored = at_stored_size(model) and (stores_result or self._explanation.departure is not None)

    def suspects(self) -> list[int]:
        """The nodes upstream that have parameters, the most suspect first."""
        departure = self._explanation.departure

        def suspicion(index: int) -> tuple[bool, bool, bool, bool, int]:
            self._trials.spend()
            departs = departure is not None and departure.node == index
            is_odd = any(self._is_odd(index, parameter) for parameter in parameters[index])
            distance = self._distances[index]
            return departs, distance == 0, index in self._explanation.nodes, is_odd, -distance

        parameters = {index: self._parameters(self._nodes[index]) for index in self._distances}
        return sorted(filter(parameters.get, parameters), key=suspicion, reverse=True)

    def at(self, index: int) -> Iterator[Candidate]:
        resolved = self._nodes[index]
        clues = self._clues_at(resolved)
        parameters = self._parameters(resolved)
        for parameter in parameters:
            seen = self._siblings.values(index, parameter)
            usual = sorted(seen, key=seen.__getitem__)[:_MOST_SIBLING_VALUES]
            for value in dict.fromkeys([*usual, *alternatives(parameter, clues)]):
                if value not in (None, parameter.value):
                    yield from self._candidate(resolved, [(parameter, value)], clues)
        # One flag may have been set in the place of another.
        flags = [parameter for parameter in parameters if parameter.type == "bool" and parameter.position is None]
        for on, off in permutations(flags, 2):
            if on.value and not off.value:
                yield from self._candidate(resolved, [(on, False), (off, True)], clues)
        if resolved is self.failing or resolved.diagnostics or (self._clues.about_types and _is_folded(resolved)):
            yield from self._retypings(resolved)

    def _parameters(self, resolved: Resolved) -> list[Parameter]:
        """Those that can bear on a shape or on the error: the operator's own, and constants that count or index."""
        definition = traits(resolved.node)
        if resolved.status == "unverified" or not resolved.inputs:
            return []
        declared = {*definition.parameters, *(field.name for field in definition.attribute_fields.values() if field)}
        return [
            parameter
            for parameter in self._model.knobs(resolved.node.index).values()
            if parameter.used and parameter.home in ("attribute", "constant")
            if parameter.name != definition.subgraph_parameter
            if parameter.name in declared
            or _is_folded(resolved)
            or (resolved is self.failing and parameter.type in ("int32", "int64"))
        ]

    def _is_odd(self, index: int, parameter: Parameter) -> bool:
        seen = self._siblings.values(index, parameter)
        outvoted = 0 in seen.values() and seen.get(parameter.value) != 0
        return outvoted or asymmetry(parameter.role, parameter.value) > 0

    def _clues_at(self, resolved: Resolved) -> Clues:
        operands = traits(resolved.node).operand_positions(len(resolved.inputs)).values()
        data = (spec.dims or () for position, spec in enumerate(resolved.inputs) if position not in operands)
        clues = self._clues._replace(given=next(data, ()))
        stored = stored_shape(self._model, resolved.node.outputs[0]) if resolved.node.outputs else None
        if not stored or not self.trusts_stored:
            return clues
        gaps = [pair for pair in zip(resolved.outputs[0].dims or (), stored) if pair[0] != pair[1]]
        return clues._replace(stored=stored, conflicts=[*clues.conflicts, *gaps, *((b, a) for a, b in gaps)])

    def _candidate(
        self, resolved: Resolved, values: Sequence[tuple[Parameter, Any]], clues: Clues
    ) -> Iterator[Candidate]:
        node = resolved.node
        specs = list(resolved.inputs)
        for parameter, value in values:
            if parameter.position is None:
                node = node._replace(attributes={**node.attributes, parameter.name: value})
            elif spec := self._constant(specs[parameter.position], parameter, value):
                specs[parameter.position] = spec
            else:
                return
        edits = tuple(SetParameter(node.index, node.name, p.name, p.value, value) for p, value in values)
        if after := self._resolved_again(resolved, resolved._replace(node=node, inputs=specs), edits):
            change = Change(*values[0], resolved, after, clues.given)
            evidence = weigh(change, self._siblings.values(node.index, change.parameter), clues.stored)
            evidence = evidence._replace(smallness=(*evidence.smallness, -len(values), -self._distances[node.index]))
            yield Candidate(edits, evidence, reasons_for(evidence, change), of_value(change), _outcome(after))

    def _retypings(self, resolved: Resolved) -> Iterator[Candidate]:
        node = resolved.node
        for parameter in self._model.knobs(node.index).values():
            # Bytes stand for other numbers, by a scale that retyping would not apply.
            if parameter.home != "constant" or parameter.position is None or parameter.type in ("int8", "uint8"):
                continue
            for dtype in self._clues.dtypes:
                specs = list(resolved.inputs)
                spec = self._constant(specs[parameter.position], parameter, parameter.value, dtype)
                if spec is None or dtype.name == parameter.type:
                    continue
                specs[parameter.position] = spec
                edit = SetParameter(node.index, node.name, parameter.name + DTYPE_SUFFIX, parameter.type, dtype.name)
                if after := self._resolved_again(resolved, resolved._replace(inputs=specs), [edit]):
                    doubts = of_retyping(node, parameter, dtype)
                    evidence = Evidence(
                        local=FOR if resolved is self.failing else 0, smallness=(-1, 0, -len(doubts), 0)
                    )
                    yield Candidate((edit,), evidence, ("the constant keeps its values",), doubts, _outcome(after))

    def _constant(self, spec: Spec, parameter: Parameter, value: Any, dtype: np.dtype | None = None) -> Spec | None:
        """A constant input with other values or another type, if it can hold them."""
        try:
            array = as_constant(parameter, value, self._model.tensors[spec.tensor]._replace(dtype=dtype or spec.dtype))
        except UsageError:
            return None
        return spec._replace(dims=array.shape, dtype=array.dtype, value=array)

    def _resolved_again(self, before: Resolved, edited: Resolved, edits: Sequence[SetParameter]) -> Resolved | None:
        """The edited node, if it is valid and gives something else."""
        self._trials.spend()
        model = self._model
        if before.op is None:  # its error lies in how it reads the stored tensors, such as their scales
            try:
                model = model.apply(edits)
            except (UsageError, ModelFileError):  # the second, where those scales are damaged
                return None
        after = resolve(model, edited.node, edited.inputs, before is self.failing or _is_folded(before))
        is_empty = any(spec.dims and 0 in spec.dims for spec in after.outputs)
        hides_shape = after.status == "deferred" and before.status == "fine"
        if after.status == "wrong" or is_empty or hides_shape or _outcome(after) == _outcome(before):
            return None
        return after


def _is_folded(resolved: Resolved) -> bool:
    return any(spec.value is not None for spec in resolved.outputs)


def _outcome(resolved: Resolved) -> tuple[Any, ...]:
    """What the rest of the graph sees of a node. A function value holds its inputs."""
    specs = resolved.inputs if traits(resolved.node).subgraph_parameter else resolved.outputs
    values = [None if spec.value is None else spec.value.tobytes() for spec in specs]
    return resolved.node.index, *((y.dims, y.dtype, y.format, value) for y, value in zip(specs, values))
