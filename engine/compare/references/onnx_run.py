"""Reads an ONNX file, and runs it with onnxruntime. Both packages are optional, and imported only here."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.base.memory import set_aside
from engine.base.progress import PULSE_SECONDS, stage
from engine.compare.references.onnx_flow import expose_inner_tensors, nodes_within, subgraphs
from engine.files.file import File

SECONDS = 120  # that a run may take
_SHOWN_VALUES = 8  # a constant input up to this size is shown as an attribute


class SourceNode(NamedTuple):
    name: str
    kind: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]  # with the operator's defaults, and small constant inputs by their formal names


class SourceInput(NamedTuple):
    name: str
    shape: tuple[int, ...] | None  # -1 marks a dynamic size
    dtype: np.dtype


class Source:
    """An ONNX model. Only one that is opened from a path may keep weights in other files, in its own folder."""

    def __init__(self, file: File) -> None:
        self.name = file.name
        with stage("Reading the ONNX source", 2) as advance:
            onnx = _packages()[0]
            self._content = file.view()
            advance(1)
            try:
                proto = onnx.ModelProto.FromString(self._content)
                has_external_data = self._embed_external_data(proto, file)
                self._read_graph(proto)
                self._inner = expose_inner_tensors(proto) if any(map(subgraphs, proto.graph.node)) else {}
                if has_external_data or self._inner:
                    content = np.frombuffer(proto.SerializeToString(), np.uint8)
                    self._content = set_aside({self.name: content})[self.name].data
            except UsageError:
                raise
            except Exception as error:  # protobuf and onnx raise their own types, and several built-in ones
                raise UsageError(f"{file.name} is not a valid ONNX model: {error}") from error

    def _embed_external_data(self, proto: Any, file: File) -> bool:
        """Whether there is any."""
        onnx = _packages()[0]
        external = [t for t in _tensors(proto) if t.data_location == onnx.TensorProto.EXTERNAL or t.external_data]
        if not external:
            return False
        if not isinstance(file.source, Path):
            raise UsageError(
                f"{file.name} keeps weights in other files, which an upload may not name: "
                "save it as one file, or use `sporescope compare --source`."
            )
        for tensor in external:
            onnx.external_data_helper.load_external_data_for_tensor(tensor, str(file.source.parent))
            tensor.data_location = onnx.TensorProto.DEFAULT
            del tensor.external_data[:]
        return True

    def _read_graph(self, proto: Any) -> None:
        onnx = _packages()[0]
        graph = proto.graph
        if not graph.output:
            raise UsageError(f"{self.name} is not an ONNX model, or has no outputs.")
        nodes = list(nodes_within(graph))
        bodies = [body for node in nodes for body in subgraphs(node)]
        stored = {tensor.name: tensor for part in (graph, *bodies) for tensor in part.initializer}
        self.inputs = [_input(value) for value in graph.input if value.name not in stored]
        self.outputs = [value.name for value in graph.output]
        self._outer = {name for node in graph.node for name in node.output}
        self.nodes: list[SourceNode] = []  # those that depend on an input
        self.computed = {value.name for value in self.inputs} | {value.name for body in bodies for value in body.input}
        opset = next((entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")), 1)
        for node in nodes:
            if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
                stored[node.output[0]] = node.attribute[0].t
            elif not self.computed.isdisjoint(node.input) or subgraphs(node):
                schema = onnx.defs.get_schema(node.op_type, opset) if onnx.defs.has(node.op_type, opset) else None
                outputs = tuple(node.output)
                attributes = _attributes(node, schema, stored)
                self.nodes.append(SourceNode(node.name, node.op_type, tuple(node.input), outputs, attributes))
                self.computed.update(filter(None, outputs))

    def run(self, inputs: Mapping[str, np.ndarray], wanted: Sequence[str]) -> dict[str, np.ndarray]:
        """The outputs and the wanted tensors. Raises RuntimeError if onnxruntime refuses the model or the inputs."""
        onnx, onnxruntime = _packages()
        extra = onnx.ModelProto()
        names = (self._inner.get(name, name) for name in wanted if name in self._inner or name in self._outer)
        extra.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in self.outputs)
        options, running = onnxruntime.SessionOptions(), onnxruntime.RunOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = running.log_severity_level = 4
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")

        def compute() -> dict[str, Any]:
            content = b"".join([self._content, extra.SerializeToString()])  # protobuf merges the two
            session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
            return dict(zip((value.name for value in session.get_outputs()), session.run(None, dict(inputs), running)))

        # In a thread of its own, so that this one can heed Ctrl+C and Stop.
        with ThreadPoolExecutor(1) as thread, stage("Running the ONNX source", SECONDS) as advance:
            results = thread.submit(compute)
            started = time.monotonic()
            try:
                while wait([results], PULSE_SECONDS).not_done:
                    advance(waited := int(time.monotonic() - started))
                    if waited >= SECONDS:
                        raise RuntimeError(f"it takes over {SECONDS} s")
            finally:
                running.terminate = True
        if error := results.exception():  # its exceptions have no base of their own
            raise RuntimeError(str(error)) from error
        arrays = {name: array for name, array in results.result().items() if isinstance(array, np.ndarray)}
        for name, exposed in self._inner.items():
            if exposed in arrays and (array := arrays.pop(exposed)).size:
                arrays[name] = array
        return {name: array for name, array in (arrays | dict(inputs)).items() if array.dtype.kind in "fiub"}


def _packages() -> tuple[Any, Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as it is imported
    try:
        import onnx
        import onnxruntime
    except ImportError as error:
        advice = "install them with pip install 'sporescope[onnx]'"
        raise UsageError(f"Comparing with an ONNX model needs onnx and onnxruntime: {advice}.") from error
    onnxruntime.disable_telemetry_events()
    return onnx, onnxruntime


def _tensors(message: Any) -> Iterator[Any]:
    """Every TensorProto at any depth: they also lie in attributes, subgraphs, functions and sparse tensors."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(inner)


def _input(value: Any) -> SourceInput:
    kind = value.type.tensor_type
    shape = tuple(size.dim_value or -1 for size in kind.shape.dim) if kind.HasField("shape") else None
    return SourceInput(value.name, shape, np.dtype(_packages()[0].helper.tensor_dtype_to_np_dtype(kind.elem_type)))


def _attributes(node: Any, schema: Any, stored: Mapping[str, Any]) -> dict[str, Any]:
    import onnx

    defaults = (
        [found.default_value for found in schema.attributes.values() if found.default_value.name] if schema else []
    )
    found: dict[str, Any] = {}
    for attribute in (*defaults, *node.attribute):
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, bytes | int | float):
            found[attribute.name] = value.decode(errors="replace") if isinstance(value, bytes) else value
        elif isinstance(value, list) and all(isinstance(entry, int | float) for entry in value):
            found[attribute.name] = tuple(value)
    for formal, name in zip(schema.inputs if schema else (), node.input):
        if name in stored and 0 < np.prod(stored[name].dims) <= _SHOWN_VALUES:
            array = onnx.numpy_helper.to_array(stored[name])
            if array.dtype.kind != "f" or array.size <= _SHOWN_VALUES // 2:  # more floats are weights
                found[formal.name] = tuple(array.ravel().tolist()) if array.ndim else array.item()
    return found
