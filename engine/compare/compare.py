"""Compares a run with a reference, node by node, and finds where they part."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.compare.causes import Cause, likely_cause
from engine.compare.measuring import Measurements
from engine.compare.mending import Mend, mend_nodes
from engine.compare.references.arrays import ArraysReference
from engine.compare.references.base import Change, Reference
from engine.compare.references.changes import own_parameters, value_in_effect
from engine.compare.references.dump import DumpReference
from engine.compare.references.other_model import ModelReference, on_same_inputs
from engine.compare.references.source import Source, SourceReference
from engine.compare.runtime.cutting import Trial
from engine.compare.runtime.driver import RealRuntime
from engine.compare.runtime.reference import RuntimeReference
from engine.compare.sensitivity import Sensitivity, has_quantised_nodes, is_quantised, rank_layers
from engine.compare.summary import summary
from engine.compare.tables import NODE_COLUMNS, node_record
from engine.compare.tolerance import Tolerance
from engine.compare.verdict import STATUSES, NodeComparison, judge
from engine.execution.debugger import Debugger
from engine.execution.running import Inputs
from engine.execution.walk import Walk
from engine.files.dumps import Dump, open_dump
from engine.files.file import File
from engine.files.preprocessing import Preprocessing
from engine.ir.graph import Key, Node
from engine.model.loading import load
from engine.model.model import Model

if TYPE_CHECKING:
    import pandas as pd

Against = Dump | File | Source | Model | Debugger | RealRuntime  # a File has expected outputs or named tensors


def compare_with(
    model: Model,
    reference: Against | str | os.PathLike[str],
    inputs: Inputs | None = None,
    tolerance: Tolerance | None = None,
) -> "Comparison":
    """Inputs that are not given are the reference's if it holds any, and else random."""
    return compare(Debugger(model, inputs), reference, tolerance)


def compare(
    debugger: Debugger,
    against: Against | str | os.PathLike[str],
    tolerance: Tolerance | None = None,
) -> "Comparison":
    """It works on a fork. Another Model runs on our inputs, so `model.original` gives before against after."""
    tolerance = (tolerance or Tolerance()).validated()
    debugger = debugger.fork()
    against = _opened(Path(against)) if isinstance(against, str | os.PathLike) else against
    if len(debugger.given) < len(debugger.model.inputs):
        debugger.feed(recorded_inputs(debugger, against) | debugger.given)
    measured = Measurements(Walk(debugger.timeline), _reference(debugger, against, tolerance))
    return Comparison(debugger, against, measured, tolerance)


def _opened(path: Path) -> Against:
    suffix = path.suffix.lower()
    if path.is_dir() or suffix == ".zip":
        return open_dump(path)
    return load(path) if suffix == ".ms" else Source(File.at(path)) if suffix == ".onnx" else File.at(path)


def _reference(debugger: Debugger, against: Against, tolerance: Tolerance) -> Reference:
    if isinstance(against, RealRuntime):
        return RuntimeReference(debugger, against, tolerance)
    if isinstance(against, Dump):
        return DumpReference(debugger.sized, against)
    if isinstance(against, File):
        return ArraysReference(debugger.sized, against)
    if isinstance(against, Source):
        return SourceReference(debugger, against)
    if isinstance(against, Model):
        name = "the unedited model" if against is debugger.model.original else None
        return ModelReference(debugger, on_same_inputs(debugger, against), name)
    return ModelReference(debugger, against.fork())


def recorded_inputs(debugger: Debugger, against: Against) -> dict[int, np.ndarray]:
    """The inputs that the reference was computed from, as far as it holds them, for `Debugger.feed`."""
    if isinstance(against, Dump):
        return DumpReference(debugger.sized, against).inputs()
    return ArraysReference(debugger.sized, against).inputs() if isinstance(against, File) else {}


class Side(NamedTuple):
    """A node of either model, to be shown beside its counterpart."""

    name: str
    kind: str
    attributes: Mapping[str, Any]


class Comparison:
    """Measurements held to one tolerance. It stays that of the run as it was, whatever is edited later."""

    def __init__(self, debugger: Debugger, against: Against, measured: Measurements, tolerance: Tolerance) -> None:
        self.debugger = debugger  # a fork, with the inputs that were used
        self.against, self.measured, self.tolerance = against, measured, tolerance
        self.premise = ""  # the mistake that is supposed, if the inputs are not the user's
        self.model, self.reference = measured.model, measured.reference
        self.unmatched, self.failure = measured.unmatched, measured.failure
        self._judgement = judgement = judge(measured, tolerance)
        self.verdict, self.rows, self.first_divergence = judgement.verdict, judgement.rows, judgement.first_divergence
        self.inputs, self.outputs = judgement.inputs, judgement.outputs  # by tensor

    def at(self, tolerance: Tolerance) -> "Comparison":
        """The same measurements under another tolerance."""
        judged = Comparison(self.debugger, self.against, self.measured, tolerance.validated())
        judged.premise = self.premise
        return judged

    @property
    def summary(self) -> str:
        return summary(self.measured, self._judgement)

    @cached_property
    def by_node(self) -> dict[int, NodeComparison]:
        """The worst row of each node, in running order."""
        worst_last = sorted(self.rows, key=lambda row: STATUSES.index(row.status))
        return {row.node: row for row in self.rows} | {row.node: row for row in worst_last}

    @cached_property
    def changes(self) -> list[Change]:
        """How the other model differs from ours."""
        return self.reference.changes()

    def tensors(self, row: NodeComparison) -> tuple[np.ndarray, np.ndarray]:
        """Ours and the reference's, in real values and our layout."""
        return self.measured.tensors(row.tensor)

    @property
    def blamed(self) -> Node | None:
        """The first node to diverge, or the one from which the real runtime refuses the model or crashes."""
        index = self.first_divergence.node if self.first_divergence else self.reference.culprit
        return None if index is None or self.verdict == "agrees" else self.model.nodes[index]

    def table(self) -> "pd.DataFrame":
        """One row for each output of a node that was compared."""
        import pandas as pd

        return pd.DataFrame(map(node_record, self.rows), columns=list(NODE_COLUMNS))

    def unmatched_table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([(found.name, found.reason) for found in self.unmatched], columns=["name", "reason"])

    def changes_table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.changes, columns=list(Change._fields), dtype=object).drop(columns="node")

    # Causes

    def likely_cause(self, preprocessing: Mapping[int, Preprocessing] | None = None) -> Cause | None:
        """The usual mistake that explains why recorded outputs differ, where no node is shown to be at fault."""
        first = self.first_divergence
        located = first and first.status == "diverges" and first.own and self.measured.has_inner_tensors
        if self.reference.reruns or self.failure or located or all(judged.passes for judged in self.outputs.values()):
            return None
        return likely_cause(self.measured, self.tolerance, preprocessing or {})

    def supposing(self, cause: Cause) -> "Comparison":
        """The comparison as it is if we make the same mistake."""
        debugger = self.debugger.fork()
        debugger.feed(cause.inputs)
        debugger.float16 = debugger.float16 or cause.float16
        supposed = compare(debugger, self.against, self.tolerance._replace(float16=debugger.float16))
        supposed.premise = cause.sentence
        return supposed

    def side_by_side(self, node: Key) -> tuple[Side, list[Side]] | None:
        """One of our nodes, and those of the ONNX source that it was made of."""
        found = self.model.node(node)
        if not isinstance(self.reference, SourceReference) or not (sources := self.reference.counterparts(found)):
            return None
        parameters = own_parameters(self.model, found).items()
        values = {name: value_in_effect(p) for name, p in parameters if p.used and p.home != "computed"}
        ours = Side(found.name, found.kind, {name: value for name, value in values.items() if value is not None})
        return ours, [Side(source.name, source.kind, source.attributes) for source in sources]

    @cached_property
    def mend(self) -> Mend | None:
        """The edits that make the diverging nodes agree with the ONNX source, as far as there are any."""
        if not isinstance(self.reference, SourceReference):
            return None
        nodes = [self.model.nodes[row.node] for row in self.rows if row.status == "diverges" and row.own]
        faulty = {node.index: self.reference.counterparts(node) for node in nodes}
        return mend_nodes(self.debugger.model, self.measured, faulty, self.tolerance)

    @cached_property
    def after_mend(self) -> "Comparison | None":
        if self.mend is None:
            return None
        mended = self.debugger.fork()
        mended.adopt(self.mend.model)
        return compare(mended, self.against, self.tolerance)

    @property
    def reproducer(self) -> Trial | None:
        """The smallest model found that still shows the real runtime's fault."""
        if not isinstance(self.reference, RuntimeReference) or not self.reference.whole.symptom:
            return None
        return self.reference.fault.smallest if self.reference.fault else self.reference.whole

    @cached_property
    def can_rank_layers(self) -> bool:
        """Whether the model is quantised, and the reference is another model that is not."""
        if not isinstance(self.reference, ModelReference) or self.verdict not in ("agrees", "diverges"):
            return False
        pairing = self.reference.pairing
        paired = (self.model.nodes[index] for index in pairing.nodes)
        return any(is_quantised(self.model, node) for node in paired) and not has_quantised_nodes(pairing.theirs)

    def random_inputs(self, seed: int) -> list[dict[int, np.ndarray]]:
        """A few more inputs for `rank_layers`, where the user has given none."""
        model = self.debugger.model
        runs = [Debugger(model, seed=seed + number * len(model.inputs)) for number in range(1, 4)]
        return [{index: run.tensor(index) for index in model.input_indices} for run in runs]

    def rank_layers(self, more_inputs: Sequence[Inputs] = ()) -> Sensitivity:
        """Which layers to keep in float, judged on the inputs that were compared and on these."""
        if not isinstance(self.reference, ModelReference) or not self.can_rank_layers:
            raise UsageError("Ranking layers needs a quantised model, and its float twin as the reference.")
        return rank_layers(self.debugger, self.reference.model, more_inputs)
