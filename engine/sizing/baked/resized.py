"""Whether a model's inputs have left the sizes that it was made for."""

from engine.ir.graph import Graph, Shape, fits


def shapes_made_for(model: Graph) -> dict[int, Shape]:
    """Of the file's inputs: the stored shapes, unless it was saved after a plain resize and notes the earlier ones."""
    shapes = {tensor.index: tensor.shape for tensor in model.original.inputs if tensor.shape is not None}
    noted = model.size_note.made_for if model.size_note else {}
    return shapes | {i: shape for i, shape in noted.items() if i in shapes and len(shape) == len(shapes[i])}


def resized_inputs(model: Graph) -> dict[int, Shape]:
    """The shapes of the file's inputs, if one has left a size that the file was made for, and none its rank."""
    pairs = {
        index: (model.tensors[index].shape or (), old)
        for index, old in shapes_made_for(model).items()
        if index in model.input_indices
    }
    if all(fits(*pair) for pair in pairs.values()) or any(len(new) != len(old) for new, old in pairs.values()):
        return {}
    return {index: new for index, (new, _) in pairs.items()}
