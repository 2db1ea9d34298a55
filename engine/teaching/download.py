"""An example as a file for the real runtime."""

from dataclasses import replace

import numpy as np

from engine.ir.graph import Node, Nodes, Tensor
from engine.model.model import Model
from engine.saving.save import to_bytes


def as_file(model: Model) -> bytes:
    return to_bytes(model if model.inputs else _with_spare_input(model))


def _with_spare_input(model: Model) -> Model:
    """The runtime refuses a model with no input, and hangs on an input that nothing reads."""
    x = Tensor(len(model.tensors), "spare", (1,), np.dtype("float32"))
    y = x._replace(index=x.index + 1, name="spare:0")
    reader = Node(model.nodes.next_index, "read_spare", "Abs", {}, (x.index,), (y.index,))
    (main,) = model.subgraphs
    inputs = (x.index,)
    outputs = (*model.output_indices, y.index)
    main = main._replace(inputs=inputs, outputs=outputs, nodes=(*main.nodes, reader.index))
    nodes = Nodes([*model.nodes, reader])
    tensors = (*model.tensors, x, y)
    return replace(model, nodes=nodes, tensors=tensors, subgraphs=(main,), input_indices=inputs, output_indices=outputs)
