"""What a runtime's message means and what cures it, for the failures that are not one node's shapes."""

import re
from collections.abc import Callable

from engine.base.errors import some_of
from engine.ir.graph import Graph

_VERSION = r"(?:MindSpore Lite )?(\d[\w.]{0,20}\w)"


def _newer_model(model: Graph, found: re.Match[str]) -> str:
    written, runtime = found.groups()
    sentence = (
        f"The model is from converter {written}, which is newer than the device's runtime, {runtime}. That is only a"
        " warning, but such a runtime refuses newer operators and ignores newer fields: convert the model with"
        f" converter {runtime}, or update the runtime."
    )
    if model.version and written not in model.version:
        sentence += f" This file is from {model.version[:60]}. Is the log from another file?"
    return sentence


def _size_not_set(model: Graph, found: re.Match[str]) -> str:
    dynamic = [tensor.name for tensor in model.original.inputs if min(tensor.shape or (), default=0) < 0]
    if not dynamic:
        return (
            "An input had a size of -1 when the app ran the model, but every input of this file has a fixed size."
            " Did the app pass -1 to Resize, or is the log from another file?"
        )
    return (
        f"The app ran the model before it set the size of {some_of(dynamic)}, which the file leaves open: call Resize"
        " with the shape of every input after Build and before Predict."
    )


def _inputs_taken(opening: str) -> Callable[[Graph, re.Match[str]], str]:
    def sentence(model: Graph, found: re.Match[str]) -> str:
        inputs = [f"{tensor.name} ({tensor.dtype} {list(tensor.shape or ())})" for tensor in model.inputs]
        return f"{opening} The model takes {some_of(inputs)}."

    return sentence


# A pattern and its sentence, or a function that makes the sentence. Each row names its source in MindSpore Lite.
_MEANINGS: list[tuple[str, str | Callable[[Graph, re.Match[str]], str]]] = [
    # src/litert/lite_model.cc:430
    (rf"model version {_VERSION} is later than the inference engine version {_VERSION}", _newer_model),
    # src/common/tensor_util.cc:181
    (r"shape of tensor contains negative dimension", _size_not_set),
    # src/litert/cxx_api/model/model_impl.cc:429-476, and src/litert/lite_session.cc:1317
    (
        r"Wrong input size|Input(?:s| dims) size \d+ is not equal to",
        _inputs_taken("The app gave Predict or Resize another number of inputs than the model has."),
    ),
    (
        r"has a different data type from input",
        _inputs_taken("The app gave an input in another data type; the converter makes int32 of ONNX's int64."),
    ),
    (
        r"has wrong data size",
        _inputs_taken("The app gave an input with too many or too few bytes: check its type, or call Resize first."),
    ),
    (
        r"Graph input tensor data is nullptr|Tensor .{1,200} has no data\.",
        _inputs_taken("The app left an input without data: fill every input after Resize and before Predict."),
    ),
    # src/common/ops/populate/populate_register.h:62
    (
        r"Unsupported parameter type in Create",
        "The device's runtime does not know that operator, since it is older than the converter or was built without"
        " it: update the runtime, or replace the node.",
    ),
    # src/litert/lite_model.cc:479
    (
        r"The model buffer is invalid",
        "The device could not read the file at all, though this one opens. Its copy is cut short, compressed or"
        " encrypted, or the app passes a wrong length: compare the sizes of the two files.",
    ),
    # src/litert/delegate/nnrt/nnrt_delegate.cc (OpenHarmony)
    (
        r"not third party model",
        "The NNRt device that the app chose is an NPU that takes only a precompiled model in one Custom node. Choose"
        " another NNRt device or the CPU, or compile the model with the vendor's tool and convert the result with"
        " --fmk=THIRDPARTY.",
    ),
    (
        r"Dequant node failed",
        "NNRt takes float weights, and the runtime could not decode these quantised ones for it: convert the model"
        " without weight quantisation, or use the CPU.",
    ),
    (
        r"Build NNModel failed",
        "NNRt refused the graph. `sporescope accelerators` lists the nodes that it cannot take.",
    ),
    # src/litert/scheduler.cc:1442
    (
        r"FindBackendKernel return nullptr",
        "The runtime has no kernel for that operator on that data type, or its kernel refused the node's parameters.",
    ),
]


def meanings(model: Graph, text: str) -> list[str]:
    """A sentence for each known message in a log."""
    found = ((re.search(pattern, text), meaning) for pattern, meaning in _MEANINGS)
    return [meaning if isinstance(meaning, str) else meaning(model, match) for match, meaning in found if match]
