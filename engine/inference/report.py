"""The result of checking a model."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from engine.base.errors import Diagnostic, counted
from engine.inference.stages import Resolved
from engine.ir.graph import Shape, Tensor
from engine.ir.spec import Spec
from engine.quirks.builds import chosen

if TYPE_CHECKING:
    from engine.execution.effort import Effort
    from engine.execution.plan import ExecutionPlan


class Output(NamedTuple):
    name: str
    dtype: np.dtype | None  # None behind an error
    shape: Shape | None  # None until a run decides it
    verified: bool  # False if it rests on the stored shapes of an operator that the engine does not know


class Report:
    """What inference found, with the warnings that hold on some builds of the runtime."""

    def __init__(
        self,
        tensors: Sequence[Tensor],
        specs: Sequence[Spec | None],
        inferred: dict[int, Resolved],
        output_indices: Sequence[int],
        notes: Sequence[Diagnostic],
        looping: Sequence[int] = (),
        patterns: Mapping[int, tuple[Diagnostic, ...]] | None = None,
        runtime: str | None = None,
    ) -> None:
        self.planned_effort: Effort | None = None  # set by the first run
        self.plans: dict[bool, ExecutionPlan] = {}  # likewise, for plain runs and for others
        self.looping = looping  # the subgraphs that are part of a loop
        self.tensors = tensors
        self.specs = specs  # by tensor; None for one that nothing reached
        self.inferred = inferred  # what each node shows by itself on any build, which a later check can reuse
        self.runtime = runtime
        self.runtimes = chosen(runtime)
        self._output_indices = output_indices
        self._notes = notes
        self._patterns = patterns or {}
        # Kept for `engine.sizing.baked`: this report with its warnings, and its findings by the axes that move.
        self.with_stale_sizes: Report | None = None
        self.held_sizes: dict[frozenset[tuple[int, int]], Any] = {}
        self._views: dict[str | None, Report] = {}
        self.nodes = dict(inferred)  # by index, in running order; without those of subgraphs that nothing calls
        self.diagnostics = list(notes)
        for index, resolved in inferred.items():
            if resolved.diagnostics or index in self._patterns:
                found = tuple(filter(self._holds, resolved.diagnostics + self._patterns.get(index, ())))
                self.nodes[index] = resolved._replace(diagnostics=found)
                self.diagnostics += found

    def _holds(self, diagnostic: Diagnostic) -> bool:
        return not diagnostic.runtimes or any(build in self.runtimes for build in diagnostic.runtimes)

    def on(self, runtime: str | None) -> "Report":
        """The same findings for another build, or with None for both float32 builds. Nothing is inferred again."""
        if runtime == self.runtime:
            return self
        if runtime not in self._views:
            graph = self.tensors, self.specs, self.inferred, self._output_indices
            self._views[runtime] = Report(*graph, self._notes, self.looping, self._patterns, runtime)
        return self._views[runtime]

    def with_warnings(self, found: Sequence[Diagnostic]) -> "Report":
        """With further diagnostics of nodes, from a layer above inference."""
        if not found:
            return self
        patterns = dict(self._patterns)
        for diagnostic in found:
            assert diagnostic.node_index is not None
            patterns[diagnostic.node_index] = (*patterns.get(diagnostic.node_index, ()), diagnostic)
        graph = self.tensors, self.specs, self.inferred, self._output_indices
        return Report(*graph, self._notes, self.looping, patterns, self.runtime)

    def with_findings(self, specs: Sequence[Spec | None], inferred: dict[int, Resolved]) -> "Report":
        """With more known of its tensors and nodes, such as the shapes that a run has decided."""
        graph = self.tensors, specs, inferred, self._output_indices
        return Report(*graph, self._notes, self.looping, self._patterns, self.runtime)

    @property
    def needs_fix(self) -> bool:
        """Whether there is an error, or a size that a resize has left stale."""
        return any(found.severity == "error" or found.rule == "baked-size" for found in self.diagnostics)

    @cached_property
    def errors(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics if found.severity == "error"]

    @cached_property
    def warnings(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics if found.severity == "warning"]

    @property
    def outputs(self) -> list[Output]:
        outputs = []
        for index in self._output_indices:
            name = self.tensors[index].name
            spec = self.specs[index]
            if spec is None or spec.trust == "blocked":
                outputs.append(Output(name, None, None, False))
            else:
                outputs.append(Output(name, spec.dtype, spec.dims, spec.trust == "inferred"))
        return outputs

    @property
    def verdict(self) -> str:
        """Such as "shapes OK" or "1 error at trim"."""
        if self.errors:
            count = len(self.errors)
            first = self.errors[0].node or "the graph"
            return f"1 error at {first}" if count == 1 else f"{count} errors, the first at {first}"
        statuses = [resolved.status for resolved in self.nodes.values()]
        remarks = [f"{statuses.count(s)} {s}" for s in ("unverified", "deferred") if s in statuses]
        if kinds := len(grouped(self.warnings)):
            remarks.append(counted(kinds, "warning"))
        return ", ".join(["no shape errors" if set(statuses) - {"fine"} else "shapes OK", *remarks])


def grouped(diagnostics: Iterable[Diagnostic]) -> list[list[Diagnostic]]:
    """Each error alone, and warnings and notes that say the same of several nodes together."""
    groups: dict[object, list[Diagnostic]] = {}
    for place, found in enumerate(diagnostics):
        key = place if found.severity == "error" else (found.rule, found.message.removeprefix(found.node or ""))
        groups.setdefault(key, []).append(found)
    return list(groups.values())
