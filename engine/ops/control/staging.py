"""Builds the surrounding nodes and subgraphs that the examples of control-flow operators need."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.model.builder import Builder


def _function(net: "Builder", name: str, x: int, kind: str) -> int:
    """A function value for a new subgraph that applies one operator to `x`."""
    number = net.subgraph(f"{kind.lower()}_branch")
    tensor = net.tensors[x]
    with net.inside(number):
        net.add(kind, kind.lower(), net.input(f"{kind.lower()}_input", tensor.shape or (), tensor.dtype))
    return net.add("PartialFusion", name, x, sub_graph_index=number)


def _switched(net: "Builder", function: int, x: int) -> int:
    """The same function by way of a Switch, without which the runtime calls nothing."""
    return net.add("Switch", "switch", net.constant("always", True), function, _function(net, "squaring", x, "Square"))


def partial(net: "Builder", x: int, **parameters: Any) -> list[int]:
    _function(net, "PartialFusion", x, "Neg")
    net.nodes[-1] = node = net.nodes[-1]._replace(attributes={**net.nodes[-1].attributes, **parameters})
    return [net.add("Call", "call", _switched(net, node.outputs[0], x))]


def call(net: "Builder", x: int) -> list[int]:
    return [net.add("Call", "Call", _switched(net, _function(net, "negating", x, "Neg"), x))]


def branch(kind: str, net: "Builder", chooser: int, x: int) -> list[int]:
    functions = _function(net, "negating", x, "Neg"), _function(net, "squaring", x, "Square")
    return [net.add("Call", "call", net.add(kind, kind, chooser, *functions))]


def _listed(net: "Builder", x: int, name: str = "split") -> int:
    return net.add("TensorListFromTensor", name, x, element_shape=(net.tensors[x].shape or ())[1:])


def _stacked(net: "Builder", items: int, name: str = "stack") -> list[int]:
    return [net.add("TensorListStack", name, items, element_shape=-1, num_elements=-1)]


def from_tensor(net: "Builder", x: int, **parameters: Any) -> list[int]:
    return _stacked(net, net.add("TensorListFromTensor", "TensorListFromTensor", x, **parameters))


def reserve(net: "Builder", item: int, **parameters: Any) -> list[int]:
    """Write the first place and read it back, since the runtime leaves the others uninitialised."""
    items = net.add("TensorListReserve", "TensorListReserve", **parameters)
    items = net.add("TensorListSetItem", "write", items, item, index=0)
    return [net.add("TensorListGetItem", "read", items, index=0, element_shape=-1)]


def set_item(net: "Builder", x: int, item: int, **parameters: Any) -> list[int]:
    return _stacked(net, net.add("TensorListSetItem", "TensorListSetItem", _listed(net, x), item, **parameters))


def read_list(kind: str, net: "Builder", x: int, **parameters: Any) -> list[int]:
    return [net.add(kind, kind, _listed(net, x), **parameters)]


def tensor_array(kind: str, net: "Builder", item: int, **parameters: Any) -> list[int]:
    """Make an array, write one item and read it back. The parameters are for the node of that kind."""
    given: dict[str, Any] = {
        "TensorArray": {"size": 2, "data_type": 43},
        "TensorArrayWrite": {"index": 1},
        "TensorArrayRead": {"index": 1},
        kind: parameters,
    }
    handle, flow = net.add_many("TensorArray", "TensorArray", 2, **given["TensorArray"])
    flow = net.add("TensorArrayWrite", "TensorArrayWrite", handle, item, flow, **given["TensorArrayWrite"])
    return [net.add("TensorArrayRead", "TensorArrayRead", handle, flow, **given["TensorArrayRead"])]
