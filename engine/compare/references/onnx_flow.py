"""Leads the tensors inside ONNX's If and Loop nodes out to the main graph, where onnxruntime can be asked for them."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

_LOOP_HEAD = 2  # a Loop's inputs, and its body's, before the values that it carries


def subgraphs(node: Any) -> list[Any]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def nodes_within(graph: Any) -> Iterator[Any]:
    """At any depth, each If or Loop after the nodes that it holds."""
    for node in graph.node:
        for inner in subgraphs(node):
            yield from nodes_within(inner)
        yield node


def expose_inner_tensors(proto: Any) -> dict[str, str]:
    """Changes the model, and gives each inner float32 tensor's name in the main graph.

    There it has its value of the last turn, or is empty if the run never computes it.
    """
    import onnx

    typed = onnx.shape_inference.infer_shapes(proto).graph
    graphs = [inner for node in nodes_within(typed) for inner in subgraphs(node)]
    values = (value for graph in graphs for value in (*graph.value_info, *graph.output))
    floats = {value.name for value in values if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT}
    counts = Counter(name for node in nodes_within(typed) for name in node.output)  # two branches may share a name
    return _exposed(proto.graph, {name for name in floats if counts[name] == 1})


def _exposed(graph: Any, wanted: set[str]) -> dict[str, str]:
    """The wanted tensors below this graph, with the names that they now have in it."""
    from onnx import TensorProto, helper

    def declared(name: str) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)

    found = {}
    for node in (node for node in graph.node if node.op_type in ("If", "Loop")):
        bodies = subgraphs(node)
        for inner in bodies:
            own = (name for made in inner.node if made.op_type != "Constant" for name in made.output)
            for name, held in ({name: name for name in own if name in wanted} | _exposed(inner, wanted)).items():
                found[name] = outer = f"{held}, exposed"
                empty, result = f"{outer}, if absent", f"{outer}, as a result"
                graph.initializer.append(helper.make_tensor(empty, TensorProto.FLOAT, [0], []))
                for body in bodies:
                    body.node.append(helper.make_node("Identity", [held if body is inner else empty], [result]))
                if node.op_type == "If":
                    node.output.append(outer)
                    for body in bodies:
                        body.output.append(declared(result))
                else:  # as one more value that the loop carries
                    node.input.insert(_LOOP_HEAD, empty)
                    node.output.insert(0, outer)
                    inner.input.insert(_LOOP_HEAD, declared(f"{outer}, a turn ago"))
                    inner.output.insert(1, declared(result))
    return found
