"""Writes ONNX graphs for the real converter."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

OPSET = 14  # below 14, onnx.reference.ReferenceEvaluator gets BatchNormalization wrong


class Net:
    """Writes an ONNX graph. `net.Relu(x)` adds that operator; arrays and lists among its inputs become constants."""

    def __init__(self, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []

    def __getattr__(self, kind: str) -> Callable[..., str]:
        if not kind[0].isupper():
            raise AttributeError(kind)

        def add(*inputs: Any, **attributes: Any) -> str:
            name = f"{kind}_{len(self.nodes)}"
            names = [x if isinstance(x, str) else self.const(x) for x in inputs]
            self.nodes.append(helper.make_node(kind, names, [f"{name}_out0"], name, **attributes))
            return f"{name}_out0"

        return add

    def const(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"const_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array.astype("f4") if array.dtype == "f8" else array, name))
        return name

    def input(self, name: str, shape: list[int]) -> str:
        self.inputs.append(_floats(name, shape))
        return name

    def normal(self, *shape: int, std: float = 1.0) -> np.ndarray:
        return (self.rng.standard_normal(shape) * std).astype("f4")

    def conv(
        self,
        x: str,
        channels_in: int,
        channels_out: int,
        size: int = 1,
        stride: int = 1,
        group: int = 1,
        gain: float = 2.0,
    ) -> str:
        """A convolution with random weights that keep the signal's scale, followed by batch norm."""
        depth = channels_in // group
        weight = self.normal(channels_out, depth, size, size, std=(gain / (depth * size * size)) ** 0.5)
        x = self.Conv(
            x,
            weight,
            kernel_shape=[size] * 2,
            strides=[stride] * 2,
            group=group,
            dilations=[1, 1],
            pads=[size // 2] * 4,
        )
        return self.batch_norm(x, channels_out)

    def batch_norm(self, x: str, channels: int) -> str:
        return self.BatchNormalization(
            x,
            self.rng.uniform(0.8, 1.2, channels),
            self.normal(channels, std=0.1),
            self.normal(channels, std=0.1),
            self.rng.uniform(0.8, 1.2, channels),
        )

    def classify(self, x: str, channels: int, classes: int) -> str:
        pooled = self.Flatten(self.GlobalAveragePool(x))
        return self.Gemm(
            pooled, self.normal(classes, channels, std=channels**-0.5), self.normal(classes, std=0.1), transB=1
        )

    def model(self, output: str) -> Any:
        graph = helper.make_graph(self.nodes, "main", self.inputs, [_floats(output, None)], self.constants)
        return helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", OPSET)])


def _floats(name: str, shape: list[int] | None) -> Any:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
