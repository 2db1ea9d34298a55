from engine.ir.graph import Node, Shape, fits
from engine.ir.lists import Items
from engine.ir.weights import stored_values
from engine.ops.control.arrays import TensorArray
from engine.ops.control.calls import Assert, Call, PartialFusion, SwitchLayer
from engine.ops.control.lists import TensorListFromTensor, TensorListReserve, TensorListSetItem, TensorListStack
from engine.quirks.builds import X86
from engine.quirks.site import AnyGraphSite, GraphSite, Survey
from engine.quirks.table import SCHEDULER, Pattern, Quirk, always


def _reaches_a_switch(survey: Survey) -> bool:
    model = survey.model
    reached = [0]
    unseen = set(range(1, len(model.subgraphs)))
    for number in reached:
        for node in (model.nodes[index] for index in model.subgraphs[number].nodes):
            if node.kind in ("Switch", "SwitchLayer"):
                return True
            if node.kind == "PartialFusion" and (callee := node.attributes.get("sub_graph_index")) in unseen:
                unseen.remove(callee)
                reached.append(callee)
    return False


def _names_own_subgraph(s: GraphSite[PartialFusion]) -> bool:
    number = s.op.sub_graph_index
    subgraphs = s.model.subgraphs
    return 0 < number < len(subgraphs) and s.op.node.index in subgraphs[number].nodes


def _origin(s: AnyGraphSite) -> tuple[Node | None, int]:
    """The node that starts a list, with no call in between, and the number of writes since."""
    tensor = s.x.tensor
    nodes = s.model.nodes
    makers = s.model.producers
    for writes in range(len(nodes)):
        node = nodes[makers[tensor]] if tensor in makers else None
        if node is None or node.kind != "TensorListSetItem":
            return node, writes
        tensor = node.inputs[0]
    return None, 0


def _declared(s: AnyGraphSite, *kinds: str) -> Shape | None:
    """The element_shape that is stored where the list starts, if a node of one of these kinds starts it."""
    node, _ = _origin(s)
    if node is None or node.kind not in kinds or len(node.inputs) < 2:
        return None
    tensor = s.tensors[node.inputs[node.kind == "TensorListFromTensor"]]
    return None if tensor.data is None else tuple(stored_values(tensor).ravel().tolist())


def _stacks_unwritten(s: AnyGraphSite) -> bool:
    node, writes = _origin(s)
    return node is not None and node.kind == "TensorListReserve" and writes < s.x.size


def _stacks_open_shape(s: GraphSite[TensorListStack]) -> bool:
    return -1 in s.op.element_shape and -1 in (_declared(s, "TensorListReserve") or ())


def _writes_other_shape(s: AnyGraphSite) -> bool:
    known = Items.of(s.x)
    shape = s.op.inputs[1].shape
    if known and known.shape == shape:
        return False
    declared = _declared(s, "TensorListReserve", "TensorListFromTensor")
    return declared is not None and not fits(shape, declared)


QUIRKS = [
    Quirk(
        PartialFusion, "partial-no-input", lambda s: not s.inputs,
        "binds no input", way_round="Bind the Call's arguments here instead", on=X86,
    ),
    Pattern(
        PartialFusion, "partial-no-subgraph", lambda s: not 0 < s.op.sub_graph_index < len(s.model.subgraphs),
        "names no subgraph that can be called", "refuses it on loading", "that matters only if it is called",
        "Correct its sub_graph_index", source="src/litert/lite_model.cc",
    ),
    Pattern(
        PartialFusion, "partial-own-subgraph", _names_own_subgraph,
        "names the subgraph that it is in", way_round="Split the loop into a test and a body that call each other",
        source="src/litert/lite_model.cc",
    ),
    Pattern(
        Call, "call-without-switch", lambda s: not s.survey.once(_reaches_a_switch),
        "is in a model that reaches no Switch", 'refuses it ("control flow scheduler is nullptr")',
        way_round="Put the subgraph's nodes in its place", source=SCHEDULER,
    ),
    Pattern(
        Call, "call-returns", lambda s: s.stored("is_tail_call", True) and any(map(s.readers, s.outputs)),
        "is marked as a tail call, but other nodes read its result", way_round="Turn is_tail_call off", on=X86,
    ),
    Quirk(
        SwitchLayer, "switch-layer-index", always,
        "is a SwitchLayer", "takes the function after that one, and fails on the last",
        "the index counts its functions from 0", "Choose with Switch nodes",
        source="src/control_flow/actor/switch_actor.cc",
    ),
    Quirk(
        Assert, "assert-details", lambda s: len(s.inputs) > 1, "has values to report", way_round="Remove them",
        source="base/assert.cc",
    ),
    Quirk(
        Assert, "assert-output", lambda s: s.outputs,
        "has an output", "leaves it unwritten", "it repeats the condition", "Read the condition itself",
        severity="info", source="base/assert.cc",
    ),
    Quirk(TensorArray, "runtime-no-kernel", always, "is a TensorArray", way_round="Use a tensor list", on=X86),
    Pattern(
        (TensorListFromTensor, TensorListReserve, TensorListSetItem), "list-typed-as-tensor",
        lambda s: s.model.source and s.tensors[s.y.tensor].dtype != s.y.dtype,
        "makes a list, but the file gives its output the type of a plain tensor", way_round="Convert the model again",
        source="src/litert/lite_session.cc",
    ),
    Quirk(
        TensorListFromTensor, "list-of-scalars", lambda s: not s.op.element_shape,
        "has an element_shape with no entries", way_round="Give the items an axis of size 1", on=X86,
    ),
    Pattern(
        TensorListSetItem, "list-other-shape", _writes_other_shape,
        "writes an item whose sizes or rank are not those of the list's element_shape", "fails while running",
        "items may differ", "Correct the element_shape where the list starts", on=X86,
    ),
    Pattern(
        TensorListStack, "list-unwritten", _stacks_unwritten,
        "stacks reserved items that nothing has written", "leaves whatever was in memory there", "they are zeros",
        "Write every item first", on=X86,
    ),
    Pattern(
        TensorListStack, "list-open-shape", _stacks_open_shape,
        "leaves the items' shape open, as does the TensorListReserve before it", way_round="State the shape in either",
        on=X86,
    ),
]  # fmt: skip
