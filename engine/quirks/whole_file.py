"""Models that the runtime refuses as a whole."""

from engine.ir.graph import Graph
from engine.quirks.table import FileQuirk

_VERIFIER = "src/litert/lite_model.cc"


def _reads_no_input(model: Graph) -> bool:
    inputs = set(model.input_indices)
    return not _only_passes_on(model) and all(inputs.isdisjoint(node.inputs) for node in model.nodes)


def _only_passes_on(model: Graph) -> bool:
    return model.output_indices == model.input_indices


def _has_output_in_a_branch(model: Graph) -> bool:
    """A subgraph that ends in a Call has that Call's results as its outputs, and no others."""
    handed_on = {tensor for subgraph in model.subgraphs for tensor in subgraph.outputs}
    return len(model.subgraphs) > 1 and not handed_on.issuperset(model.output_indices)


QUIRKS = [
    FileQuirk(
        "no-input-read", lambda model: model.source and _reads_no_input(model),  # not of an example built in memory
        "has no node that reads an input", "refuses a model with no inputs, and otherwise hangs",
        "Turn one of its constants into an input", _VERIFIER,
    ),
    FileQuirk(
        "outputs-are-inputs", _only_passes_on,
        "gives its inputs as its outputs", "refuses it", "Put a node between them", _VERIFIER,
    ),
    FileQuirk(
        "output-in-branch", _has_output_in_a_branch,
        "has an output that no subgraph hands on, such as a tensor inside a loop", "refuses it",
        "Take outputs from the main subgraph or the final one", _VERIFIER,
    ),
]  # fmt: skip
