"""Edits that choose where a model begins and ends."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from engine.base.errors import UsageError, some_of
from engine.format.schema import OPAQUE
from engine.inference.infer import check
from engine.ir.graph import Graph, Node, Tensor
from engine.model.draft import Draft, Ref
from engine.model.edits import Edit
from engine.ops import traits


@dataclass(frozen=True)
class SetOutputs(Edit):
    """Other outputs. Every node stays."""

    on = "graph"
    outputs: tuple[Ref, ...]

    def apply(self, draft: Draft[Any]) -> "SetOutputs | None":
        before = draft.outputs
        _set_outputs(draft, self.outputs)
        return None if draft.outputs == before else self


@dataclass(frozen=True)
class Extract(Edit):
    """Keeps what computes `outputs` (by default the model's) from `inputs` and from the model's own inputs.

    A piece of a branch or of a loop's body becomes a model of its own, which takes that subgraph's arguments.
    """

    on = "graph"
    inputs: tuple[Ref, ...] = ()
    outputs: tuple[Ref, ...] | None = None

    def apply(self, draft: Draft[Any]) -> "Extract | None":
        whole = draft.graph()
        if self.outputs is not None:
            _set_outputs(draft, self.outputs)
        cuts = {tensor.index: tensor for tensor in map(draft.tensor, self.inputs)}
        nodes, tensors = _upstream(draft, draft.outputs, cuts)
        arguments = {index for subgraph in draft.subgraphs[1:] for index in subgraph.inputs}
        if all(_in_branch_or_loop(whole, draft.scope(index)) for index in draft.outputs):
            cuts |= {index: draft.tensors[index] for index in sorted(arguments & tensors)}
        scopes = {draft.scope(index) for index in tensors.difference(cuts, draft.inputs)} - {None}
        stands_alone = (
            len(scopes) <= 1
            and arguments & tensors <= cuts.keys()
            and not any(traits(node).calls for node in nodes.values())
        )
        if not stands_alone:
            _require_in_main_graph(draft, cuts.values(), arguments & tensors - cuts.keys())
            nodes, tensors = _upstream(draft, [*draft.outputs, *_control_flow_tensors(draft)], cuts)
        _require_used(draft, cuts, nodes.values(), tensors)

        for index in cuts.keys() - set(draft.inputs):
            draft.tensors[index] = _as_input(whole, cuts[index])
        for node in filter(None, list(draft.nodes)):
            if node.index not in nodes:
                draft.detach(node)
        for tensor in draft.tensors:
            if tensor.name and tensor.index not in tensors:
                draft.discard(tensor.index)
        draft.inputs = tuple(index for index in dict.fromkeys([*cuts, *draft.inputs]) if index in tensors)
        if stands_alone:
            draft.make_one_graph()
        else:
            draft.put_ends(0, inputs=draft.inputs)
        same_ends = (draft.inputs, draft.outputs) == (whole.input_indices, whole.output_indices)
        return None if same_ends and len(nodes) == len(whole.nodes) else self


def _set_outputs(draft: Draft[Any], refs: Iterable[Ref]) -> None:
    tensors = list(map(draft.tensor, refs))
    if not tensors:
        raise UsageError("A model needs at least one output.")
    if tuple(tensor.index for tensor in tensors) == draft.outputs:
        return
    for tensor in tensors:
        producer = draft.producer(tensor.index)
        if producer and traits(producer).abstract_eval and tensor.index not in draft.outputs:
            raise UsageError(f"{tensor.name} is a list or a function value, which cannot be an output.")
    old, draft.outputs = set(draft.outputs), tuple(dict.fromkeys(tensor.index for tensor in tensors))
    for number, subgraph in enumerate(draft.subgraphs):
        own = tuple(index for index in draft.outputs if draft.scope(index) == number)
        if len(draft.subgraphs) == 1:
            draft.put_ends(number, outputs=draft.outputs)
        elif old.issuperset(subgraph.outputs):  # the run ends here
            draft.put_ends(number, outputs=own or subgraph.outputs)
        elif number == 0:
            # The runtime needs them listed beside the last Call's placeholder, but hangs if a loop starts from one.
            listed = (index for index in own if not _is_direct_argument(draft, index))
            draft.put_ends(0, outputs=(*(i for i in subgraph.outputs if i not in old), *listed))


def _is_direct_argument(draft: Draft[Any], tensor: int) -> bool:
    """Whether it is bound to a function that is called with no Switch in between."""
    functions = (node.outputs for node in draft.consumers(tensor) if traits(node).subgraph_parameter)
    return any(traits(reader).calls for outputs in functions for index in outputs for reader in draft.consumers(index))


def _in_branch_or_loop(graph: Graph, subgraph: int | None) -> bool:
    """Whether the run goes on elsewhere after that subgraph, other than the main one."""
    nodes = graph.subgraphs[subgraph].nodes if subgraph else ()
    return bool(nodes) and traits(graph.nodes[nodes[-1]]).calls


def _upstream(draft: Draft[Any], ends: Iterable[int], cuts: Collection[int]) -> tuple[dict[int, Node], set[int]]:
    """The nodes that these tensors need, going no further than the cuts, and all tensors that they touch."""
    nodes: dict[int, Node] = {}
    stack = list(ends)
    tensors = set(stack)
    while stack:
        index = stack.pop()
        producer = None if index in cuts else draft.producer(index)
        if producer and producer.index not in nodes:
            nodes[producer.index] = producer
            tensors.update(producer.inputs, producer.outputs)
            stack += producer.inputs
    return nodes, tensors


def _control_flow_tensors(draft: Draft[Any]) -> list[int]:
    """What branches and loops need in order to stay whole."""
    handed = [index for subgraph in draft.subgraphs[1:] for index in subgraph.inputs + subgraph.outputs]
    called = [index for node in draft.nodes if node and traits(node).calls for index in node.outputs]
    return [*draft.subgraphs[0].outputs, *handed, *called]


def _require_in_main_graph(draft: Draft[Any], cuts: Iterable[Tensor], arguments: Collection[int]) -> None:
    for tensor in cuts:
        if scope := draft.scope(tensor.index):
            missing = some_of([draft.tensors[index].name for index in sorted(arguments)])
            raise UsageError(
                f"{tensor.name} lies in the subgraph {draft.subgraphs[scope].name}, of which a piece can only be cut"
                " out alone: choose outputs in it too" + (f", and add {missing} to the inputs." if missing else ".")
            )


def _require_used(draft: Draft[Any], cuts: Collection[int], nodes: Iterable[Node], tensors: Collection[int]) -> None:
    for index in cuts:
        if index not in tensors:
            raise UsageError(f"The outputs do not depend on {draft.tensors[index].name}, so it cannot be an input.")
    for node in nodes:
        for index in filter(cuts.__contains__, node.outputs):
            name = draft.tensors[index].name
            raise UsageError(f"{name} cannot be an input while another output of {node.name} is needed: cut that too.")


def _as_input(graph: Graph, tensor: Tensor) -> Tensor:
    """With the shape and type that it has in the whole model. Behind an error, those that the file stores."""
    from engine.sizing.assumed import at_assumed_sizes
    from engine.sizing.formulas import dynamic_shape

    spec = check(at_assumed_sizes(graph)).specs[tensor.index]
    if spec and spec.trust != "blocked":
        if spec.dtype == OPAQUE:
            raise UsageError(f"{tensor.name} is a list or a function value, which cannot be an input.")
        layout = "NCHW" if spec.letters == "NCHW" else "NHWC"
        tensor = tensor._replace(shape=dynamic_shape(graph, tensor.index), dtype=spec.dtype, format=layout)
    if tensor.shape is None:
        raise UsageError(f"The shape of {tensor.name} is not known before a run or behind an error: cut elsewhere.")
    return tensor._replace(data=None, compression="NONE")
