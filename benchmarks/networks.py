"""The full-size networks: NAME.onnx, NAME.ms from the real converter, and NAME.npz with inputs for NAME.ms.

They take about 1 GB. The converter needs minutes for `branching`, and seconds for each of the others.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

from benchmarks import runtime
from benchmarks.onnx_net import Net
from engine.compare.runtime.driver import arrays_in

Network = tuple[Any, list[np.ndarray]]  # an ONNX model, and inputs as the converted one takes them


def _image() -> list[np.ndarray]:
    return [np.random.default_rng(0).standard_normal((1, 224, 224, 3)).astype("f4")]


def resnet(repository: str) -> Network:
    """Trained weights; the graph follows from the names in the checkpoint."""
    weights = load_file(hf_hub_download(repository, "model.safetensors"))
    net = Net()

    def conv(x: str, name: str, norm: str, stride: int = 1) -> str:
        weight = weights[f"{name}.weight"]
        size = weight.shape[-1]
        x = net.Conv(x, weight, kernel_shape=[size] * 2, strides=[stride] * 2, pads=[size // 2] * 4)
        return net.BatchNormalization(
            x, *(weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var"))
        )

    x = net.Relu(conv(net.input("image", [1, 3, 224, 224]), "conv1", "bn1", 2))
    x = net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in sorted({key[:8] for key in weights if key.startswith("layer")}):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        depth = 3 if f"{block}.conv3.weight" in weights else 2
        y = x
        for i in range(1, depth + 1):
            y = conv(y, f"{block}.conv{i}", f"{block}.bn{i}", stride if i == depth - 1 else 1)
            y = net.Relu(y) if i < depth else y
        if f"{block}.downsample.0.weight" in weights:
            x = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = net.Relu(net.Add(y, x))
    logits = net.Gemm(net.Flatten(net.GlobalAveragePool(x)), weights["fc.weight"], weights["fc.bias"], transB=1)
    return net.model(logits), _image()


# Expansion, channels, blocks and stride
MOBILENET_STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


def mobilenet_v2() -> Network:
    """Random weights."""
    net = Net()

    def relu6(y: str) -> str:
        return net.Clip(y, 0.0, 6.0)

    x = relu6(net.conv(net.input("image", [1, 3, 224, 224]), 3, 32, 3, 2))
    width = 32
    for expansion, channels, blocks, stride in MOBILENET_STAGES:
        for step in [stride] + [1] * (blocks - 1):
            wide = width * expansion
            y = relu6(net.conv(x, width, wide)) if expansion > 1 else x
            y = net.conv(relu6(net.conv(y, wide, wide, 3, step, group=wide)), wide, channels, gain=0.7)
            x = net.Add(x, y) if step == 1 and width == channels else y
            width = channels
    return net.model(net.classify(relu6(net.conv(x, width, 1280)), 1280, 1000)), _image()


def minilm() -> Network:
    """A published export of a trained six-layer encoder. Batch and sequence stay dynamic; the input has 128 tokens."""
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, 128), dtype="i4")
    values = {
        "input_ids": tokens,
        "attention_mask": (np.arange(128) < 120).astype("i4")[None],
        "token_type_ids": np.zeros_like(tokens),
    }
    return model, [values[info.name] for info in model.graph.input]


def light(name: str) -> Network:
    """A graph that ships with onnx. There its weights are ConstantOfShape nodes; here they get random values."""
    model = onnx.load(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx")
    graph = model.graph
    rng = np.random.default_rng(0)
    stored = {tensor.name: tensor for tensor in graph.initializer}
    roles = {x: (node.op_type, i) for node in graph.node for i, x in enumerate(node.input)}
    for node in graph.node:
        if node.op_type == "Unsqueeze":
            roles[node.input[0]] = roles[node.output[0]]
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = numpy_helper.to_array(stored.pop(node.input[0]))
        result = node.output[0]
        if len(shape) > 1:
            values = rng.standard_normal(shape) * (1.5 / np.prod(shape[-3:] if shape[0] > 1 else shape[-1:])) ** 0.5
        elif roles[result] in (("BatchNormalization", 1), ("BatchNormalization", 4), ("Mul", 1)):
            values = rng.uniform(0.8, 1.2, shape)
        else:
            values = rng.standard_normal(shape) * 0.1
        stored[result] = numpy_helper.from_array(values.astype("f4"), result)
        graph.node.remove(node)
    image = [
        info
        for info in graph.input
        if info.name in roles and info.name not in stored and roles[info.name][0] != "ConstantOfShape"
    ]
    if graph.node[-1].op_type == "Softmax":  # with random weights it would flatten the output and hide mistakes
        graph.output[0].name = graph.node.pop().input[0]
    graph = helper.make_graph(graph.node, name, image, graph.output, stored.values())
    return helper.make_model(graph, ir_version=7, opset_imports=model.opset_import), _image()


def branching(nodes: int = 10_000, lanes: int = 16) -> Network:
    """Tiny tensors and very many nodes, in lanes that cross: it measures the cost per node, not arithmetic."""
    net = Net()
    x = net.input("x", [4, 16])
    tips = [net.Sin(net.Mul(x, net.normal(16))) for _ in range(lanes)]
    while len(net.nodes) < nodes - 1:
        a, b = net.rng.choice(lanes, 2, replace=False)
        if nodes - 1 - len(net.nodes) < 3:
            tips[a] = net.Tanh(tips[a])
        else:
            mixed = net.Sub(tips[a], net.Mul(tips[b], net.normal(16, std=0.05)))
            tips[a] = net.Max(mixed, net.normal(16, std=0.1) - 2)
    return net.model(net.Concat(*tips, axis=1)), [net.normal(4, 16)]


def _from_pytorch(name: str) -> Network:
    from benchmarks.exported import exported  # importing PyTorch takes seconds, and only building needs it

    return exported(name)


EXPORTED = ("mobilenet_v3_large", "swin_tiny", "whisper_tiny")
RECIPES: dict[str, Callable[[], Network]] = {
    "resnet18": lambda: resnet("timm/resnet18.a1_in1k"),
    "resnet50": lambda: resnet("timm/resnet50.a1_in1k"),
    "mobilenet_v2": mobilenet_v2,
    "minilm": minilm,
    "densenet121": lambda: light("densenet121"),
    "inception_v2": lambda: light("inception_v2"),
    "branching": branching,
    **{name: partial(_from_pytorch, name) for name in EXPORTED},
}


def onnx_feed(model: Any, arrays: list[np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays of NAME.npz as NAME.onnx takes them."""
    return {
        info.name: np.ascontiguousarray(
            array.transpose(0, 3, 1, 2) if array.ndim == 4 else array,
            helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type),
        )
        for info, array in zip(model.graph.input, arrays)
    }


def network(folder: Path, name: str) -> tuple[Path, list[np.ndarray]]:
    """The .ms file and its inputs, built first if they are missing."""
    path, source, inputs = (folder / f"{name}.{end}" for end in ("ms", "onnx", "npz"))
    if not (path.exists() and source.exists() and inputs.exists()):
        model, arrays = RECIPES[name]()
        onnx.save(model, source)
        np.savez(inputs, allow_pickle=False, **{f"in{i}": array for i, array in enumerate(arrays)})
        runtime.convert(source, path)
    return path, arrays_in(inputs)
