"""What a run's real values show: which notes come true, where the first NaN is made, and what overflows float16."""

import numpy as np

from engine.analysis.overflow import Overflow, Overflows
from engine.base.errors import Diagnostic, Severity, counted, some_of
from engine.execution.debugger import Debugger
from engine.execution.running import resolve_for
from engine.execution.walk import Walk
from engine.inference import int8
from engine.inference.hazard_table import HAZARDS, Values, hazards_of
from engine.inference.hazards import spoilt_weights, takes_masks
from engine.inference.infer import check
from engine.inference.precision import has_int8_nodes
from engine.inference.report import Report
from engine.inference.schedule import Visit
from engine.inference.stages import Resolved, real_inputs
from engine.ir.graph import Graph, Node
from engine.model.model import Model
from engine.quirks.builds import ARM_FLOAT16

_HAZARD_RULES = {hazard.rule for hazard in HAZARDS if hazard.happens}


class Audit:
    """Give `see` to `engine.run` as its `watch`. `model` must have the sizes of the run's inputs."""

    def __init__(self, model: Model, float16: bool = False) -> None:
        self.model = model
        self.report = check(model)
        self.overflows = Overflows(model, self.report) if float16 else None
        self.first_nan: Diagnostic | None = None
        self._confirmed: dict[tuple[int | None, str], Diagnostic] = {}
        self._visited: set[int] = set()
        self._masks: list[Diagnostic] = []  # infinite constants that may be meant
        self._output_is_spoilt = False
        # A constant is named once, and not at all if the check has named it.
        self._constants = {found.facts.get("constant") for found in self.report.warnings}

    def see(self, visit: Visit, arrays: list[np.ndarray], results: list[np.ndarray]) -> None:
        if self.overflows:
            self.overflows.see(visit, arrays, results)
        if visit.returning:
            return
        node = visit.node
        first_turn = node.index not in self._visited
        self._visited.add(node.index)
        if self.first_nan is None and any(map(_has_nan, results)):
            self.first_nan = self._nan_at(visit, arrays, results)
        inferred = self.report.nodes.get(node.index)
        if inferred and first_turn:
            self._see_constants(inferred, arrays)
        if not self._output_is_spoilt:
            outputs = (y for index, y in zip(visit.writes, results) if index in self.model.output_indices)
            self._output_is_spoilt = any(y.dtype.kind == "f" and not np.isfinite(y).all() for y in outputs)
        for hazard in hazards_of(inferred) if inferred else ():
            if hazard.happens is None:
                continue
            resolved = resolve_for(self.model, self.report, node, arrays)
            if hazard.happens(Values(resolved, self.model.tensors, arrays, real_inputs(self.model, resolved, arrays))):
                self._confirmed[node.index, hazard.rule] = hazard.warning(node)

    def _see_constants(self, inferred: Resolved, arrays: list[np.ndarray]) -> None:
        """The check leaves large constants unread, and a run has them at hand."""
        op, node = inferred.op, inferred.node
        for position in op.positions if op and not op.shape_only else ():
            spec = inferred.inputs[position]
            if spec.constant and spec.dtype.kind == "f" and spec.tensor not in self._constants:
                self._constants.add(spec.tensor)
                if op and (found := spoilt_weights(node, spec, arrays[position])):
                    if takes_masks(op):
                        self._masks.append(found)
                    else:
                        self._confirmed.setdefault((node.index, found.rule), found)

    def _nan_at(self, visit: Visit, arrays: list[np.ndarray], results: list[np.ndarray]) -> Diagnostic:
        node, read = visit.node, list(zip((self.model.tensors[index].name for index in visit.reads), arrays))
        if source := next((name for name, array in read if _has_nan(array)), None):
            message = f"{node.name} reads the first NaN, which is already in {source}."
        else:
            result = next(filter(_has_nan, results))
            message = (
                f"{node.name} makes the first NaN, in {np.isnan(result).sum():,} of {counted(result.size, 'cell')}"
            )
            infinite = next((name for name, array in read if array.dtype.kind == "f" and np.isinf(array).any()), None)
            message += f", from an infinity in {infinite}." if infinite else "."
        return Diagnostic("warning", "first-nan", node.name, message, node.index)

    @property
    def findings(self) -> list[Diagnostic]:
        """The first overflow and the first that does harm, the first NaN, and the notes that came true."""
        found: list[Diagnostic] = []
        if self.overflows and self.overflows.found:
            first, harmful = self.overflows.found[0], self.overflows.first_harmful
            found.append(self._overflow(first, "is the first to overflow in float16"))
            if harmful and harmful is not first:
                found.append(self._overflow(harmful, "overflows too"))
        found += self._masks if self._output_is_spoilt else []
        return [*found, *([self.first_nan] if self.first_nan else []), *self._confirmed.values()]

    def _overflow(self, overflow: Overflow, opening: str) -> Diagnostic:
        assert self.overflows
        node = overflow.node
        message = f"{node.name} {opening}: it {overflow.words(self.model)}. {self.overflows.outcome(overflow)}"
        severity: Severity = "warning" if self.overflows.spoilt_outputs(overflow) else "info"
        return Diagnostic(severity, "float16-overflow", node.name, message, node.index, {}, ARM_FLOAT16)

    @property
    def refuted(self) -> list[Diagnostic]:
        """The check's notes whose cause did not occur in this run."""
        notes = (note for note in self.report.diagnostics if note.severity == "info" and note.rule in _HAZARD_RULES)
        return [n for n in notes if n.node_index in self._visited and (n.node_index, n.rule) not in self._confirmed]

    @property
    def reassurances(self) -> list[str]:
        """Sentences on what was looked for and not found."""
        sentences = (
            ["Nothing overflows in float16 with these inputs."] if self.overflows and not self.overflows.found else []
        )
        if notes := self.refuted:
            rules = ", ".join(dict.fromkeys(note.rule for note in notes))
            sentences.append(f"These inputs do not set off {counted(len(notes), 'note')} of the check ({rules}).")
        return sentences


def audit(debugger: Debugger) -> Audit:
    """The audit of a debugger's whole run, as far as that gets. The cursor stays."""
    found, walk = Audit(debugger.sized, debugger.float16), Walk(debugger.timeline)
    with np.errstate(all="ignore"):
        for step, _ in walk.computed(walk.steps, "Checking the precision"):
            found.see(step.visit, [walk.timeline.value(key) for key in step.reads], walk.timeline.results(step))
    return found


def _has_nan(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" and bool(array.size) and bool(np.isnan(array.min()))


def simulated_nodes(model: Graph, report: Report) -> list[Node]:
    """The int8 nodes that are computed in rounded floats, and so can be a step or two from a device's."""
    return [
        found.node
        for found in report.nodes.values()
        if found.op
        and found.status != "wrong"
        and int8.is_simulated(model.tensors, found.op, found.inputs, found.outputs)
    ]


def simulation_words(model: Graph, report: Report) -> str:
    """Which int8 nodes are not exact. It is empty for a model with no int8 arithmetic."""
    if nodes := simulated_nodes(model, report):
        names = some_of([f"{node.name} ({node.kind})" for node in nodes])
        return (
            f"Int8 is simulated in floats at {counted(len(nodes), 'node')}: {names}. Each may be a step or two from a"
            " device, which later nodes can enlarge. Any other int8 node is exact to the bit."
        )
    return "Every int8 node follows the runtime's integer arithmetic to the bit." if has_int8_nodes(model) else ""
