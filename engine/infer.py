"""Infers every shape from the inputs on, through all subgraphs, trusting none that the file stores."""

from collections import deque
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from engine import limits
from engine.closures import Closure
from engine.errors import Diagnostic, ModelFileError, Violation, require
from engine.format.layout import OPAQUE
from engine.graph import Node, Tensor
from engine.model import Model
from engine.report import Report
from engine.spec import Spec, same_values
from engine.stages import Resolved, diagnosed, halted, is_small, resolve
from engine.weights import check_storage, stored_values

_reports: WeakKeyDictionary[Model, Report] = WeakKeyDictionary()


def check(model: Model, like: Report | None = None) -> Report:
    """Populate and infer the whole model. A bad graph gives diagnostics, never an exception.

    `like` is the report on another edit of the same model: only what lies downstream of a difference is done again.
    """
    report = _reports.get(model)
    if report is None:
        like = like or (_reports.get(model.edited_from) if model.edited_from else None)
        report = _reports[model] = _Inference(model, like).report()
    return report


class _Inference:
    def __init__(self, model: Model, like: Report | None) -> None:
        self.model, self.like = model, like
        self.specs: list[Spec | None] = [None] * len(model.tensors)
        self.nodes: dict[int, Resolved] = {}
        self.notes: list[Diagnostic] = []
        self.entered: dict[int, list[Spec]] = {}
        self.queue = deque([0])

    def report(self) -> Report:
        model = self.model
        for tensor in model.inputs:
            self.specs[tensor.index] = self._input(tensor)
        while self.queue:
            for index in model.subgraphs[self.queue.popleft()].nodes:
                self._visit(model.nodes[index])
        if all(resolved.status != "wrong" for resolved in self.nodes.values()):
            for tensor in model.outputs:
                self._require_output(tensor)
        return Report(model.tensors, self.specs, self.nodes, model.output_indices, self.notes)

    def _input(self, tensor: Tensor) -> Spec:
        shape = tensor.shape or ()
        spec = Spec(shape, tensor.dtype, tensor.format, None, tensor.index, tensor.name)
        if min(shape, default=0) < 0:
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
            self.notes.append(Diagnostic("error", "missing-tensor", None, message))

    def _constant(self, index: int) -> Spec:
        tensor, like = self.model.tensors[index], self.like
        spec = like.specs[index] if like and index < len(like.tensors) and like.tensors[index] is tensor else None
        if spec is None or not spec.constant or spec.tensor != index:
            if tensor.data is None:
                self._refuse_missing(tensor)
            check_storage(tensor)
            shape = None if tensor.dtype == OPAQUE else tensor.shape
            value = stored_values(tensor) if shape is not None and is_small(shape, tensor.dtype) else None
            spec = Spec(shape, tensor.dtype, tensor.format, value, index, tensor.name, True)
        self.specs[index] = spec
        return spec

    def _refuse_missing(self, tensor: Tensor) -> None:
        template = "{node} reads {name}, which has no data and is made by no node"
        require(tensor.index in self.model.producers, "missing-tensor", template, name=tensor.name)
        template = "{node} reads {name}, which {maker} cannot make before it: the graph has a cycle or a missing call"
        maker = self.model.nodes[self.model.producers[tensor.index]].name
        require(False, "cycle", template, name=tensor.name, maker=maker)

    def _visit(self, node: Node) -> None:
        known = self.specs
        specs: Sequence[Spec] = ()
        try:
            specs = [known[index] or self._constant(index) for index in node.inputs]
            resolved = self._earlier(node, specs) or resolve(self.model, node, specs)
            if node.kind == "Call" and resolved.status in ("fine", "deferred"):
                resolved = self._call(resolved)
        except (Violation, ModelFileError) as problem:
            resolved = halted(node, specs, diagnosed(node, problem))
        self.nodes[node.index] = resolved
        for index, spec in zip(node.outputs, resolved.outputs):
            known[index] = spec

    def _earlier(self, node: Node, specs: Sequence[Spec]) -> Resolved | None:
        earlier = self.like.nodes.get(node.index) if self.like else None
        reusable = earlier and earlier.node is node and len(earlier.inputs) == len(specs)
        return earlier if earlier and reusable and all(map(Spec.same, earlier.inputs, specs)) else None

    def _call(self, resolved: Resolved) -> Resolved:
        """Queue every subgraph that the call might enter."""
        node, (function, *extra) = resolved.node, resolved.inputs
        for closure in Closure.candidates(function):
            self._enter(closure.subgraph, [*closure.arguments, *extra])
        # What a call returns is known only once it has run; a jump's outputs are placeholders that nothing reads.
        tensors = [self.model.tensors[index] for index in node.outputs]
        outputs = [
            spec._replace(dtype=tensor.dtype, format=tensor.format) for spec, tensor in zip(resolved.outputs, tensors)
        ]
        returns = any(index in self.model.consumers or index in self.model.output_indices for index in node.outputs)
        return resolved._replace(status="deferred" if returns else "fine", outputs=outputs)

    def _enter(self, number: int, arguments: list[Spec]) -> None:
        subgraph = self.model.callee(number, len(arguments))
        before = self.entered.get(number)
        merged = arguments if before is None else [_common(old, new) for old, new in zip(before, arguments)]
        if before is None or not all(map(Spec.same, before, merged)):
            self.entered[number] = merged
            for index, spec in zip(subgraph.inputs, merged):
                self.specs[index] = spec
            if number not in self.queue:
                self.queue.append(number)


def _common(old: Spec, new: Spec) -> Spec:
    """What holds on both ways into a subgraph. Knowledge only shrinks, so the inference of a loop ends."""
    template = "{node} passes {dtype} from {new} where {old} gave {old_dtype}"
    require(old.dtype == new.dtype, "same-dtype", template, new=new, dtype=new.dtype, old=old, old_dtype=old.dtype)
    steady = old.value is not None and new.value is not None and same_values(old.value, new.value)
    return old._replace(
        dims=old.dims if old.dims == new.dims else None,
        value=old.value if steady else None,
        constant=old.constant and old.tensor == new.tensor,
    )
