"""What the axes of a model's inputs and constants are. Operators carry that on to their results."""

from contextlib import suppress

from engine.base.errors import ModelFileError, Violation
from engine.ir.graph import Graph, Node, Tensor
from engine.ir.weights import stored_values
from engine.ops import OPERATORS

_MOST_STEPS = 16  # tensors between an input and the operator that names its axes
_PICTURE_CHANNELS = (1, 3)


def layout_of(model: Graph, tensor: Tensor) -> str:
    """Such as "NHWC", or empty. The file's format label is no evidence: the converter puts one on every tensor."""
    shape = tensor.shape or ()
    if len(shape) != 4:
        return ""
    layout = _as_read(model, tensor.index)
    if layout or tensor.data is not None or tensor.format not in ("NHWC", "NCHW"):
        return layout
    is_picture = shape[tensor.format.index("C")] in _PICTURE_CHANNELS and tensor.dtype.char in "efbB"
    return tensor.format if is_picture and shape[tensor.format.index("H")] != 1 else ""


def _as_read(model: Graph, tensor: int) -> str:
    """The layout in which the nearest operator that has one reads the tensor."""
    queue = [(tensor, [0, 1, 2, 3])]  # a tensor, and which axis of the first each of its axes is
    for index, axes in queue:
        for reader in model.consumers.get(index, ())[:_MOST_STEPS]:
            node = model.nodes[reader]
            definition = OPERATORS.get(node.kind)
            position = node.inputs.index(index)
            if definition is None:
                continue
            if position < len(definition.layouts):
                layout = definition.layouts[position]
                return layout if index == tensor else "".join(letter for _, letter in sorted(zip(axes, layout)))
            if len(queue) < _MOST_STEPS and node.outputs and (order := _axis_order(model, node)):
                queue.append((node.outputs[0], [axes[axis] for axis in order]))
    return ""


def _axis_order(model: Graph, node: Node) -> list[int] | None:
    """For each axis of the node's result, the input's axis that it is; None if that is not known before inference."""
    definition = OPERATORS[node.kind]
    if definition.keeps_axes:
        return [0, 1, 2, 3]
    for name, position in definition.operand_positions(len(node.inputs)).items():
        operand = model.tensors[node.inputs[position]]
        if definition.parameters[name].role == "permutation" and operand.data is not None and operand.shape == (4,):
            with suppress(Violation, ModelFileError):
                order = stored_values(operand).tolist()
                return order if operand.dtype.kind == "i" and sorted(order) == [0, 1, 2, 3] else None
    return None
