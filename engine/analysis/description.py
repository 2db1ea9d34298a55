"""What a file says of how it was converted."""

from engine.files.layout import FIRST, shape_to
from engine.ir.graph import Graph, Shape, Tensor

_CHANNELS_FIRST = ("ONNX", "Caffe", "MindIR")
_QUANTISATIONS = {
    "QUANT_ALL": "weights and activations",
    "QUANT_DYNAMIC": "dynamically",
    "QUANT_WEIGHT": "weights only",
}


def source_framework(model: Graph) -> str:
    """Empty if it is not known. A file from `Builder` names MindIR too, but lacks what converters leave."""
    original = model.original
    converted = original.version or original.subgraphs[0].name.startswith("subgraph_")
    return original.framework if converted or original.framework != "MindIR" else ""


def turned_inputs(model: Graph) -> list[tuple[Tensor, Shape]]:
    """The channels-last inputs of a model from a channels-first framework, each with its shape in the source."""
    original = model.original
    if source_framework(model) not in _CHANNELS_FIRST:
        return []
    turned = (t for t in model.inputs if t.index in original.input_indices and t.format == "NHWC")
    return [(tensor, shape_to(FIRST, tensor.shape)) for tensor in turned if tensor.shape and len(tensor.shape) == 4]


def precision_words(model: Graph) -> str:
    """The types of the weights, and the kinds of quantisation, as a sentence."""
    weights = (t for t in model.tensors if t.data and (t.dtype.kind == "f" or t.quantisation or t.clusters))
    dtypes = sorted({tensor.dtype.name for tensor in weights})
    used = {node.quant_type for node in model.nodes}
    kinds = [words for name, words in _QUANTISATIONS.items() if name in used]
    stored = f"Weights in {' and '.join(dtypes)}" if dtypes else "No weights"
    return f"{stored}; quantised: {', '.join(kinds)}." if kinds else f"{stored}, not quantised."
