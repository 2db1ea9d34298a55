"""The single edits that might cure an error, each tried on its own node and weighed."""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import islice, permutations
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import Diagnostic, UsageError, Violation
from engine.explain.derive import Deriver
from engine.explain.explain import explain, upstream
from engine.explain.stored import at_stored_size, stored_shape
from engine.explain.values import Clues, alternatives, clashes_in
from engine.inference.report import Report
from engine.inference.stages import Resolved, resolve
from engine.ir.graph import Node
from engine.ir.spec import Spec
from engine.ir.weights import stored_values
from engine.model.edits import SetParameter, SetValue
from engine.model.model import Model
from engine.model.parameters import DTYPE_SUFFIX, Parameter
from engine.ops import OPERATORS
from engine.repair import ranking as evidence
from engine.repair.ranking import Change, Weight
from engine.repair.siblings import Siblings
from engine.repair.trials import Trials, Warnings

_MOST_ANCESTORS = 400
_USUAL_DTYPES = [np.dtype("int32"), np.dtype("float32")]


class Candidate(NamedTuple):
    cost: float
    edits: tuple[SetValue, ...]  # of one node
    evidence: tuple[str, ...]
    outcome: tuple[Any, ...]  # edits with the same one are alike to the rest of the graph


class Context(NamedTuple):
    """What stays the same during a search."""

    trials: Trials
    siblings: Siblings
    known: Warnings  # that the model has now, had before it was edited, or has at a size that passes
    passing: Report | None  # on the same parameters at another input size, if there is one that passes
    blames_size: bool  # that is no coincidence, so the parameters are as their author meant them


class Case:
    """One error of one model."""

    def __init__(self, model: Model, error: Diagnostic, context: Context) -> None:
        assert error.node_index is not None
        derive, explanation = Deriver(model), explain(model, error)
        self.model, self.report, self.context = model, derive.report, context
        self.failing = self.report.nodes[error.node_index]
        self.broadcasts = error.rule == "broadcast"
        self._on_trail, self._departure = explanation.nodes, explanation.departure
        self._in_the_rule = {(row.node, row.field) for row in explanation.rows if row.field and row.marked}
        self._distances = dict(islice(upstream(derive, error.node_index).items(), _MOST_ANCESTORS))
        self._clues = _clues(self.failing, error, context.passing)
        self._votes: dict[int, dict[str, dict[Any, float]]] = {}
        # A file that was saved with this error in it stores the faulty shapes up to here, and none after.
        beyond = any(stored_shape(model, tensor) for tensor in self.failing.node.outputs)
        self.trusts_stored = at_stored_size(model) and (beyond or self._departure is not None)

    def suspects(self) -> list[int]:
        """The nodes upstream that have parameters, the most suspect first."""
        suspicion = {}
        for index, far in self._distances.items():
            self.context.trials.go_on()
            if parameters := self._parameters(self.report.nodes[index]):
                departs = self._departure is not None and self._departure.node == index
                oddest = max(self._oddness(index, parameter) for parameter in parameters)
                suspicion[index] = 100 * departs + 50 * (far == 0) + oddest - self._remoteness(index) - 0.1 * far
        return sorted(suspicion, key=lambda index: -suspicion[index])

    def candidates(self, index: int) -> Iterator[Candidate]:
        resolved = self.report.nodes[index]
        clues = self._clues_at(resolved)
        for parameter in self._parameters(resolved):
            votes = self._support(index, parameter)
            usual = [value for value in nlargest(4, votes, key=votes.__getitem__) if value is not None]
            for value in dict.fromkeys([*usual, *alternatives(parameter, clues)]):
                edit = SetParameter(index, resolved.node.name, parameter.name, parameter.value, value)
                if value != parameter.value and (after := self._alone(resolved, parameter, edit)):
                    cost, reasons = self._weighed(Change(parameter, value, resolved, after, clues))
                    if cost < evidence.ABSURD:
                        yield Candidate(cost, (edit,), reasons, _outcome(after))
        yield from self._swapped_flags(resolved, clues)
        yield from self._retypings(resolved)

    def _parameters(self, resolved: Resolved) -> list[Parameter]:
        """Those that can bear on a shape or on the error: the operator's own, and constants that count or index."""
        definition = OPERATORS.get(resolved.node.kind)
        if definition is None or "sub_graph_index" in definition.fields:
            return []
        folded = any(spec.value is not None for spec in resolved.outputs)
        declared = {*definition.fields, *(slot.name for slot in definition.attribute_slots.values() if slot)}
        return [
            parameter
            for parameter in self.model.knobs(resolved.node.index).values()
            if parameter.used and parameter.home != "computed"
            if folded
            or parameter.name in declared
            or (resolved is self.failing and parameter.type in ("int32", "int64"))
        ]

    def _support(self, index: int, parameter: Parameter) -> dict[Any, float]:
        if index not in self._votes:
            self._votes[index] = self.context.siblings.support(index)
        return self._votes[index].get(parameter.name, {})

    def _oddness(self, index: int, parameter: Parameter) -> float:
        if self.context.blames_size:
            return evidence.NOT_A_SIZE * (parameter.role == "shape")
        votes = self._support(index, parameter)
        outvoted = evidence.rarity(votes, parameter.value) - min((evidence.rarity(votes, v) for v in votes), default=0)
        return evidence.lopsidedness(parameter.role, parameter.value) + outvoted

    def _remoteness(self, index: int) -> float:
        return evidence.OFF_TRAIL * (index not in self._on_trail) + 0.02 * min(self._distances[index], 50)

    def _clues_at(self, resolved: Resolved) -> Clues:
        data, node = _first_input(resolved), resolved.node
        clues = self._clues._replace(given=(data and data.dims) or ())
        earlier = self.context.passing.nodes.get(node.index) if self.context.passing else None
        if earlier and earlier.outputs:
            before = _first_input(earlier)
            return clues._replace(expected=earlier.outputs[0].dims, earlier_given=before.dims if before else None)
        stored = stored_shape(self.model, node.outputs[0]) if node.outputs else None
        gaps = (
            [(now, then) for now, then in zip(resolved.outputs[0].dims or (), stored) if now != then] if stored else []
        )
        return clues._replace(expected=stored, clashes=[*clues.clashes, *gaps, *((b, a) for a, b in gaps)])

    def _alone(
        self, resolved: Resolved, parameter: Parameter, edit: SetValue, node: Node | None = None
    ) -> Resolved | None:
        """The node after the edit, if it is then valid and gives something else."""
        self.context.trials.go_on()
        model, node, specs = self.model, node or resolved.node, list(resolved.inputs)
        if parameter.position is None:
            node = node._replace(attributes={**node.attributes, edit.field: edit.after})
        else:
            try:
                model = model.apply([edit])
                node = model.nodes[node.index]
                values = stored_values(held := model.tensors[node.inputs[parameter.position]])
            except (UsageError, Violation):
                return None
            spec = Spec(held.shape, held.dtype, held.format, values, held.index, held.name, constant=True)
            specs[parameter.position : parameter.position + 1] = [spec]
        folds = resolved is self.failing or any(spec.value is not None for spec in resolved.outputs)
        after = resolve(model, node, specs, inferring=folds)
        empty = any(spec.dims and 0 in spec.dims for spec in after.outputs)
        hidden = after.status == "deferred" and resolved.status == "fine"
        return None if after.status == "wrong" or empty or hidden or _outcome(after) == _outcome(resolved) else after

    def _weighed(self, change: Change) -> tuple[float, tuple[str, ...]]:
        index, context = change.before.node.index, self.context
        votes = self._support(index, change.parameter)
        weights = [
            *evidence.of_the_value(change, votes),
            *evidence.of_the_result(change, self.broadcasts),
            *(evidence.of_a_new_size(change) if context.blames_size else evidence.of_siblings(change, votes)),
            *(evidence.of_refitting(change) if context.passing else ()),
            *(evidence.of_the_stored_shape(change) if self.trusts_stored and not context.passing else ()),
        ]
        if (index, change.parameter.name) in self._in_the_rule:
            weights.append(Weight(evidence.IN_THE_RULE, f"the error is about {change.parameter.name}"))
        cost = self._remoteness(index) + sum(weight.cost for weight in weights)
        return cost, tuple(weight.reason for weight in weights if weight.reason)

    def _swapped_flags(self, resolved: Resolved, clues: Clues) -> Iterator[Candidate]:
        node = resolved.node
        flags = [
            parameter
            for parameter in self._parameters(resolved)
            if parameter.type == "bool" and parameter.position is None
        ]
        for pair in (pair for pair in permutations(flags, 2) if pair[0].value and not pair[1].value):
            edits = tuple(
                SetParameter(node.index, node.name, parameter.name, parameter.value, not parameter.value)
                for parameter in pair
            )
            cleared = node._replace(attributes={**node.attributes, pair[0].name: False})
            if after := self._alone(resolved, pair[1], edits[1], cleared):
                cost, reasons = self._weighed(Change(pair[1], True, resolved, after, clues))
                yield Candidate(cost + evidence.SECOND_FLAG, edits, reasons, _outcome(after))

    def _retypings(self, resolved: Resolved) -> Iterator[Candidate]:
        node = resolved.node
        for parameter in (
            self.model.knobs(node.index).values() if resolved is self.failing or resolved.diagnostics else ()
        ):
            # Bytes stand for other numbers, by a scale that retyping would not apply.
            retypable = parameter.home == "constant" and parameter.type not in ("int8", "uint8")
            for dtype in dict.fromkeys(self._clues.dtypes) if retypable else ():
                edit = SetParameter(node.index, node.name, parameter.name + DTYPE_SUFFIX, parameter.type, dtype.name)
                if dtype.name != parameter.type and (after := self._alone(resolved, parameter, edit)):
                    cost = self._remoteness(node.index) + (dtype.kind != np.dtype(parameter.type).kind) / 2
                    yield Candidate(cost, (edit,), ("its values stay the same",), _outcome(after))


def _first_input(resolved: Resolved) -> Spec | None:
    """The first that holds no parameter. A node can fail before it has an operator to ask."""
    operands = OPERATORS[resolved.node.kind].operand_positions(len(resolved.inputs)).values()
    return next((spec for position, spec in enumerate(resolved.inputs) if position not in operands), None)


def _outcome(resolved: Resolved) -> tuple[Any, ...]:
    values = [None if spec.value is None else spec.value.tobytes() for spec in resolved.outputs]
    return resolved.node.index, *((y.dims, y.dtype, y.format, value) for y, value in zip(resolved.outputs, values))


def _clues(failing: Resolved, error: Diagnostic, passing: Report | None) -> Clues:
    specs: Sequence[Spec] = [fact for fact in error.facts.values() if isinstance(fact, Spec)]
    shapes = [(a.dims, b.dims) for a, b in permutations(specs, 2) if a.dims and b.dims and a.rank == b.rank]
    # Where shapes are joined, they differ on an axis by design: so each pair also comes without each axis.
    shapes += [(a, (*b[:at], a[at], *b[at + 1 :])) for a, b in shapes for at in range(len(a)) if a[at] != b[at]]
    earlier = passing.nodes.get(failing.node.index) if passing else None
    for old, new in zip(earlier.inputs if earlier else (), failing.inputs):
        if old.dims and new.dims and old.dims != new.dims and old.rank == new.rank:
            shapes.append((old.dims, new.dims))
    dtypes = [spec.dtype for spec in failing.inputs if spec.dtype.kind != "O"]
    return Clues(clashes_in(error), list(dict.fromkeys(shapes)), [*dtypes, *_USUAL_DTYPES])
