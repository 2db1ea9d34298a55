"""Infers every shape from the inputs on, through all subgraphs, trusting none that the file stores."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from operator import is_

from engine.base import limits
from engine.base.errors import Diagnostic, ModelFileError, Violation, require
from engine.format.schema import STRING_TYPE
from engine.inference.flow import Flow, widened
from engine.inference.hazards import value_diagnostics
from engine.inference.layouts import layout_of
from engine.inference.precedents import Precedents
from engine.inference.ranges import Ranges
from engine.inference.report import Report
from engine.inference.schedule import is_jump
from engine.inference.stages import Resolved, diagnosed, halted, updated_positions
from engine.ir.graph import Graph, Node, Subgraph, Tensor
from engine.ir.spec import Spec, new_spec
from engine.ops import traits
from engine.quirks import patterns_in, warnings_about


def check(model: Graph, like: Report | None = None, runtime: str | None = None) -> Report:
    """Populate and infer the whole model. A bad graph gives diagnostics, never an exception.

    `like` is the report on another edit of the same model: only what lies downstream of a difference is done again.
    `runtime` names the build whose warnings are wanted; by default they are those of both float32 builds.
    """
    report = model.reports.own
    if report is None:
        like = like or model.original.reports.own
        report = model.reports.own = Inference(model, like).report()
    return report.on(runtime)


class Inference:
    def __init__(self, model: Graph, like: Report | None) -> None:
        self.model = model
        self.like = like
        self.specs: list[Spec | None] = [None] * len(model.tensors)
        self.nodes: dict[int, Resolved] = {}
        self.notes: list[Diagnostic] = []
        self.flow = Flow(model)
        self._precedents = Precedents(model)

    def report(self) -> Report:
        model = self.model
        inputs = set(self.model.input_indices)
        for tensor in model.inputs:
            self.specs[tensor.index] = self.input_spec(tensor)
        self._settle()
        if self.flow.queue:
            message = f"The calls between subgraphs do not settle in {limits.CHECK_ROUNDS} rounds, which is the limit."
            notes = [*self.notes, Diagnostic("error", "too-large", None, message)]
            specs = [spec if spec and spec.tensor in inputs else None for spec in self.specs]
            return Report(model.tensors, specs, {}, model.output_indices, notes)
        if not self.flow.unknown_target and all(resolved.status != "wrong" for resolved in self.nodes.values()):
            for tensor in model.outputs:
                self._require_output(tensor)
        self.notes += warnings_about(model)
        looping, patterns = self.flow.looping(), self.findings_across_nodes()
        return Report(model.tensors, self.specs, self.nodes, model.output_indices, self.notes, looping, patterns)

    def findings_across_nodes(self) -> dict[int, tuple[Diagnostic, ...]]:
        """The warnings and notes that need the whole graph, by node."""
        patterns = patterns_in(self.model, self.nodes, Ranges(self.model, self.nodes).__getitem__)
        for index, found in value_diagnostics(self.model, self.nodes).items():
            patterns[index] = patterns.get(index, ()) + found
        return patterns

    def _settle(self, held: int | None = None) -> None:
        """Infer the queued subgraphs, but for the one that is `held`, until nothing changes or the limit is reached."""
        while (number := self.flow.take(held)) is not None:
            self._walk(number)

    def _walk(self, number: int) -> None:
        subgraph = self.model.subgraphs[number]
        nodes = [self.model.nodes[index] for index in subgraph.nodes]
        for index, spec in zip(subgraph.inputs, self.flow.arguments.get(number, ())):
            self.specs[index] = spec
        unstable = self._unstable_captures(subgraph, nodes) if number else ()
        for node in nodes:
            self._visit(node, number, unstable)
            if not number and 0 in self.flow.waiting and traits(node).calls:
                self._settle(held=0)  # infer the callees now, or each call would cost another pass over the main graph
                self._visit(node, number, unstable)
        if number and not (nodes and traits(nodes[-1]).calls and is_jump(self.model, subgraph, nodes[-1])):
            with suppress(Violation, ModelFileError):  # an output with no value leaves its callers waiting
                self.flow.finish(number, [self.specs[index] or self._constant(index) for index in subgraph.outputs])

    def _unstable_captures(self, subgraph: Subgraph, nodes: Sequence[Node]) -> set[int]:
        """The tensors that a subgraph captures from outside, and that may be inferred again after it."""
        model = self.model
        captured = {index for node in nodes for index in node.inputs if model.tensors[index].data is None}
        captured.difference_update(subgraph.inputs, model.subgraphs[0].inputs, *(node.outputs for node in nodes))
        return captured - self._main_results if captured and 0 not in self.flow.waiting else captured

    @cached_property
    def _main_results(self) -> set[int]:
        return {tensor for index in self.model.subgraphs[0].nodes for tensor in self.model.nodes[index].outputs}

    def input_spec(self, tensor: Tensor) -> Spec:
        shape = tensor.shape or ()
        spec = Spec(
            shape, tensor.dtype, tensor.format, None, tensor.index, tensor.name, layout=layout_of(self.model, tensor)
        )
        if tensor.foreign_type == STRING_TYPE:
            message = f"{tensor.name} takes strings, which the engine does not compute."
            self.notes.append(Diagnostic("warning", "unsupported-type", tensor.name, message))
        elif tensor.foreign_type is not None:
            message = f"{tensor.name} has the unknown data type {tensor.foreign_type}: convert the model again."
            self.notes.append(Diagnostic("error", "unknown-type", tensor.name, message))
            return spec._replace(dims=None, trust="blocked")
        if tensor.shape is None:
            message = f"{tensor.name} has no stored shape: what depends on it is checked once it has one."
            self.notes.append(Diagnostic("info", "dynamic-input", tensor.name, message))
            return spec._replace(dims=None)
        if min(shape, default=0) < 0 and len(shape) <= limits.RANK:
            message = (
                f"{tensor.name} has the dynamic shape {list(shape)}: what depends on it is checked once it has a size."
            )
            self.notes.append(Diagnostic("info", "dynamic-input", tensor.name, message))
            return spec._replace(dims=None)
        try:
            limits.reserve(shape, tensor.dtype.itemsize, "an array")
        except Violation as violation:
            self.notes.append(violation.at(tensor.name, None))
            return spec._replace(dims=None, trust="blocked")
        return spec

    def _require_output(self, tensor: Tensor) -> None:
        try:
            self.specs[tensor.index] or self._constant(tensor.index)
        except (Violation, ModelFileError):
            message = f"Nothing gives the model's output {tensor.name} a value."
            if tensor.index in self.model.producers:
                maker = self.model.nodes[self.model.producers[tensor.index]].name
                message = (
                    f"No run reaches {maker}, which makes the model's output {tensor.name}: "
                    "a loop before it never ends, or the branch to it is never taken."
                )
            self.notes.append(Diagnostic("error", "missing-tensor", None, message))

    def _constant(self, index: int) -> Spec:
        tensor = self.model.tensors[index]
        like = self.like
        spec = like.specs[index] if like and index < len(like.tensors) and like.tensors[index] is tensor else None
        if spec is None or not spec.constant or spec.tensor != index:
            if tensor.data is None:
                self._refuse_missing(tensor)
            value = self._precedents.values_of(tensor)
            shape = None if tensor.dtype.hasobject else tensor.shape
            layout = layout_of(self.model, tensor)
            spec = new_spec((shape, tensor.dtype, tensor.format, value, index, tensor.name, True, "inferred", layout))
        self.specs[index] = spec
        return spec

    def _refuse_missing(self, tensor: Tensor) -> None:
        template = "{node} reads {name}, which has no data and is made by no node"
        require(tensor.index in self.model.producers, "missing-tensor", template, name=tensor.name)
        template = "{node} reads {name}, which {maker} cannot make before it: the graph has a cycle or a missing call"
        maker = self.model.nodes[self.model.producers[tensor.index]].name
        require(False, "cycle", template, name=tensor.name, maker=maker)

    def _visit(self, node: Node, number: int, unstable: Collection[int]) -> None:
        known = self.specs
        specs: Sequence[Spec] = ()
        try:
            specs = [known[index] or self._constant(index) for index in node.inputs]
            if unstable:
                specs = [widened(spec) if index in unstable else spec for index, spec in zip(node.inputs, specs)]
            resolved = self.resolve(node, specs)
            if resolved.op and resolved.op.calls and resolved.status in ("fine", "deferred"):
                resolved = self.flow.call(number, resolved)
        except (Violation, ModelFileError) as problem:
            resolved = halted(node, specs, diagnosed(node, problem))
        self.nodes[node.index] = resolved
        for index, spec in zip(node.outputs, resolved.outputs):
            known[index] = spec
        if resolved.op and resolved.op.updates:  # after an update, a variable's stored values no longer hold
            for position in updated_positions(node):
                known[node.inputs[position]] = specs[position]._replace(value=None, constant=False)

    def resolve(self, node: Node, specs: Sequence[Spec]) -> Resolved:
        earlier = self.like.inferred.get(node.index) if self.like else None
        if earlier and _still_holds(earlier, node, specs):
            return earlier
        resolved = self._precedents.resolve(node, specs)
        if earlier and resolved.op and earlier.node.kind == node.kind and earlier.status == resolved.status == "fine":
            resolved.op.inherit(earlier.op)
        return resolved


def _still_holds(earlier: Resolved, node: Node, specs: Sequence[Spec]) -> bool:
    if earlier.node is not node or traits(node).calls or len(earlier.inputs) != len(specs):
        return False
    return all(map(is_, earlier.inputs, specs)) or all(map(Spec.same, earlier.inputs, specs))
