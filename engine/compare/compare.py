"""Holds a run against a reference, node by node, and finds where they part."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from engine.base.errors import ModelError, UsageError
from engine.compare.changes import Change, changes
from engine.compare.metrics import Difference, Precision, Tolerance, Values, coarsest, measure
from engine.compare.other_run import RunReference, on_same_inputs
from engine.compare.references import DumpReference, ExpectedReference, Reference, Unmatched, values_of
from engine.execution.debugger import Debugger
from engine.execution.running import carry_out
from engine.execution.timeline import Step
from engine.execution.walk import Progress, Walk
from engine.files.benchmark import read_expected
from engine.files.dumps import Dump
from engine.files.file import File
from engine.inference.precision import is_simulated, quant_params_of
from engine.ir.graph import Shape
from engine.ir.quantisation import carried_quant_params, carrying
from engine.model.model import Model

Status = Literal["agrees", "inherited", "diverges"]
Verdict = Literal["agrees", "diverges", "stopped", "nothing compared"]
Against = Dump | File | Model | Debugger  # a File has `benchmark`'s expected outputs


class Judged(NamedTuple):
    """One of our results beside the reference's."""

    shape: Shape
    reference_shape: Shape
    difference: Difference | None = None  # None if the shapes differ
    limit: float = 0.0  # the largest error that passes
    step: float | None = None  # of the coarser quantisation

    @property
    def passes(self) -> bool:
        return self.difference is not None and not self.difference.nonfinite and self.difference.largest <= self.limit

    def __str__(self) -> str:
        if self.difference is None:
            return f"its shape is {list(self.shape)}, and the reference's {list(self.reference_shape)}"
        if self.difference.nonfinite:
            return f"{self.difference.nonfinite:,} value(s) are NaN, or infinite on one side only"
        if self.step:
            steps, limit = self.difference.largest / self.step, self.limit / self.step
            return f"the largest error is {steps:.1f} quantisation steps, where {limit:.1f} would pass"
        return f"the largest error is {self.difference.largest:.3g}, where {self.limit:.3g} would pass"


class NodeComparison(NamedTuple):
    """One output of a node, at the node's last turn."""

    node: int
    name: str
    kind: str
    tensor: int
    status: Status  # inherited: it differs, but because its inputs do
    total: Judged
    own: Judged | None  # on the reference's inputs; None if the reference lacks one


def compare(
    debugger: Debugger, against: Against, tolerance: Tolerance | None = None, progress: Progress | None = None
) -> "Comparison":
    """Another Model runs on our inputs, so `debugger.model.original` gives before against after the edits."""
    reference: Reference
    if isinstance(against, Dump):
        reference = DumpReference(debugger.sized, against)
    elif isinstance(against, File):
        reference = ExpectedReference(debugger.sized, against.name, read_expected(against))
    elif isinstance(against, Model):
        name = "the unedited model" if against is debugger.model.original else None
        reference = RunReference(debugger, on_same_inputs(debugger, against), name)
    else:
        reference = RunReference(debugger, against)
    return Comparison(debugger, reference, tolerance or Tolerance(), progress)


def dumped_inputs(debugger: Debugger, dump: Dump) -> dict[int, np.ndarray]:
    """The inputs that the device ran on, as far as the dump has them, for `Debugger.feed`."""
    return DumpReference(debugger.sized, dump).inputs()


class Comparison:
    """It keeps figures only, and stays that of the run as it was, whatever is edited later."""

    def __init__(self, debugger: Debugger, reference: Reference, tolerance: Tolerance, progress: Progress | None):
        self.model, self.reference, self.tolerance = debugger.sized, reference, tolerance
        self.rows: list[NodeComparison] = []  # in running order
        self.inputs: dict[int, Judged] = {}  # those of the model's inputs that the reference has, by tensor
        self.unmatched: list[Unmatched] = []
        self._walk = Walk(debugger.timeline)
        self._coarsest: Precision = "int8" if reference.quantised or is_simulated(self.model) else "float32"
        self._departed: set[int] = set()  # tensors that are known to differ
        for index in self.model.input_indices:
            self._compare_input(index)
        reached = set()
        for step, outputs in self._walk.computed(self._walk.latest, progress):
            self._compare_node(step, outputs)
            reached.add(step.visit.node.index)
        self.failure: ModelError | None = self._walk.failure  # why our run stops early
        reason = "The run stops at or before it." if self.failure else "This run never reaches it."
        self.unmatched += [Unmatched(n.name, reason, n.index) for n in self.model.nodes if n.index not in reached]
        self.unmatched += reference.leftovers()

    def _compare_input(self, index: int) -> None:
        array = self._walk.value(index)
        if array is None or array.dtype.hasobject:
            return
        try:
            theirs = self.reference.values(index, array)
        except UsageError:
            return
        self.inputs[index] = self._judge(values_of(self.model, index, array), theirs, "float32", own=True)

    def _compare_node(self, step: Step, outputs: dict[int, np.ndarray]) -> None:
        node, found = step.visit.node, {}
        if not outputs:
            self.unmatched.append(Unmatched(node.name, "It steers the run, and gives no numbers.", node.index))
        for index, array in outputs.items():
            try:
                found[index] = self.reference.values(index, array)
            except UsageError as error:
                self.unmatched.append(Unmatched(node.name, str(error), node.index))
        alone, precision = self._on_their_inputs(step, outputs) if found else ({}, "float32")
        for index, theirs in found.items():
            ours = values_of(self.model, index, outputs[index])
            self._coarsest = coarsest(self._coarsest, precision, ours.precision, theirs.precision)
            total, own = self._judge(ours, theirs, self._coarsest, own=False), None
            if index in alone:
                own = self._judge(values_of(self.model, index, alone[index]), theirs, precision, own=True)
            blameless = own.passes if own else not self._departed.isdisjoint(node.inputs)
            status: Status = "inherited" if blameless else "diverges"
            if total.passes and (own is None or own.passes):
                status = "agrees"
            elif not total.passes:
                self._departed.add(index)
            self.rows.append(NodeComparison(node.index, node.name, node.kind, index, status, total, own))

    def _judge(self, ours: Values, theirs: Values, precision: Precision, own: bool) -> Judged:
        if ours.real.shape != theirs.real.shape:
            return Judged(ours.real.shape, theirs.real.shape)
        difference, step = measure(ours.real, theirs.real), max(ours.step or 0, theirs.step or 0) or None
        precision = coarsest(precision, ours.precision, theirs.precision)
        limit = self.tolerance.limit(difference, step, precision, own) if ours.real.dtype.kind == "f" else 0.0
        return Judged(ours.real.shape, theirs.real.shape, difference, limit, step)

    def _on_their_inputs(self, step: Step, outputs: dict[int, np.ndarray]) -> tuple[dict[int, np.ndarray], Precision]:
        """The node's outputs for the reference's inputs and our weights, and how coarse those inputs are."""
        timeline, visit = self._walk.timeline, step.visit
        precision = self.reference.weights_precision(visit.node)
        arrays, unchanged = [], True
        try:
            for index, key in zip(visit.reads, step.reads):
                ours = timeline.value(key)
                if self.model.tensors[index].data is not None:
                    arrays.append(ours)
                    continue
                if ours.dtype.hasobject or visit.returning:
                    return {}, precision
                theirs = self.reference.values(index, ours, visit.node)
                arrays.append(self._stored_like(index, ours, theirs.real))
                unchanged = unchanged and np.array_equal(arrays[-1], ours)
                precision = coarsest(precision, theirs.precision, "float16" if ours.dtype == np.float16 else "float32")
                if bool(theirs.step) != bool(quant_params_of(self.model, index, ours)):
                    precision = "int8"  # one side rounds these values, and the other does not
            if unchanged:
                return outputs, precision
            with np.errstate(all="ignore"):
                return dict(zip(visit.writes, carry_out(self.model, timeline.report, visit, arrays))), precision
        except (UsageError, ModelError):
            return {}, precision

    def _stored_like(self, index: int, ours: np.ndarray, real: np.ndarray) -> np.ndarray:
        quant_params = quant_params_of(self.model, index, ours)
        if quant_params and (quant_params.axis is None or real.shape == ours.shape):
            return (
                carrying(real, quant_params, ours.dtype)
                if carried_quant_params(ours)
                else quant_params.quantised(real, ours.dtype)
            )
        with np.errstate(all="ignore"):
            return real.astype(ours.dtype, copy=False)

    def tensors(self, row: NodeComparison) -> tuple[np.ndarray, np.ndarray]:
        """Ours and the reference's in real values and our layout, read or computed again."""
        ours = self._walk.value(row.tensor)
        if ours is None:
            raise self._walk.failure or UsageError(f"{row.name} has no value.")
        return values_of(self.model, row.tensor, ours).real, self.reference.values(row.tensor, ours).real

    @cached_property
    def first_divergence(self) -> NodeComparison | None:
        """The first node that is itself at fault, or failing that, the first whose result differs."""
        return next((row for status in ("diverges", "inherited") for row in self.rows if row.status == status), None)

    @cached_property
    def by_node(self) -> dict[int, NodeComparison]:
        """The worst row of each node."""
        worst = sorted(self.rows, key=lambda row: ("agrees", "inherited", "diverges").index(row.status))
        return {row.node: row for row in self.rows} | {row.node: row for row in worst}

    @cached_property
    def changes(self) -> list[Change]:
        """How the other model differs from ours. A dump and an expected-output file have no model."""
        return changes(self.reference.pairing) if isinstance(self.reference, RunReference) else []

    @property
    def verdict(self) -> Verdict:
        if self.first_divergence:
            return "diverges"
        return "stopped" if self.failure else "agrees" if self.rows else "nothing compared"

    @property
    def summary(self) -> str:
        name, count, first = self.reference.name, len(self.by_node), self.first_divergence
        scope = (
            f"all {count:,} nodes"
            if count == len(self.model.nodes)
            else f"{count:,} of {len(self.model.nodes):,} nodes"
        )
        sentences = [
            f"The input {self.model.tensors[index].name} differs from that of {name}: {judged}."
            for index, judged in self.inputs.items()
            if not judged.passes
        ]
        if first and first.own and first.status == "diverges":
            sentences.append(f"{first.name} is the first node to diverge from {name}: on the same inputs, {first.own}.")
        elif first:
            blame = "though it agrees on the same inputs" if first.own else "and the cause lies there or before it"
            sentences.append(f"{first.name} is the first result to differ from {name}, {blame}: {first.total}.")
        elif self.rows:
            sentences.append(f"No divergence from {name} in {scope}.")
        else:
            sentences.append(f"Nothing could be compared with {name}.")
        if self.failure:
            sentences.append(f"The run stops early: {self.failure.diagnostics[0].message.rstrip('.')}.")
        return " ".join(sentences)
