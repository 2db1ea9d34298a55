"""All that a user's file reaches. Only the errors that each call documents are let pass."""

import io
import json
import wave
import zipfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np

import engine
from engine import ModelError, ModelFileError, UsageError
from engine.analysis.costs import costs
from engine.analysis.trouble import scan
from engine.base import limits
from engine.compare.compare import compare, recorded_inputs
from engine.compare.references.onnx_run import Source
from engine.explain.explain import explain
from engine.explain.logs import locate
from engine.explain.trail import arithmetic, why
from engine.files.benchmark import expected_text
from engine.files.dumps import read_dump
from engine.files.edits.listing import edits_json, read_edits
from engine.files.file import File
from engine.files.inputs import read_input
from engine.files.labels import read_labels
from engine.repair.fixes import search
from engine.sizing.assumed import assumed_shapes
from inspector import cli
from tests.recorded import PUBLIC, groups

SAMPLES = Path(__file__).parents[2] / "sample_models"
SEED_BYTES = 40_000


@cache
def models():
    found = [case.content for name in ("operators.zip", "networks.zip") for cs in groups(name).values() for case in cs]
    with zipfile.ZipFile(Path(__file__).parents[1] / "data" / "mysteries.zip") as packed:
        found += [packed.read(name) for name in packed.namelist() if name.endswith(".ms")]
    found += [path.read_bytes() for path in sorted(SAMPLES.glob("*.ms"))]
    found += [engine.to_bytes(engine.example(kind)[0]) for kind in engine.operators()]
    small = [content for content in found if len(content) <= SEED_BYTES]
    return small + 4 * [content for content in small if len(engine.load(content).subgraphs) > 1]  # these are few


def public_models():
    return [path.read_bytes() for path in sorted(PUBLIC.glob("*.ms")) if path.stat().st_size <= SEED_BYTES]


@contextmanager
def small_limits():
    """All that they allow is quick, so whatever is slow or large has slipped past them."""
    work = {"RUN_CELLS": 10**8, "RUN_MULTIPLY_ADDS": 10**9, "LOOP_TURNS": 50}
    with patch.multiple(limits, TENSOR_BYTES=2**22, RUN_BYTES=2**25, **work):
        yield


def use_model(content, random):
    """Gives how far the file got: "refused", "errors" or "runs"."""
    try:
        model = engine.load(content)
    except ModelFileError:
        return "refused"
    assert engine.check(model).verdict
    sized = model.assume(assumed_shapes(model))
    report, nodes = engine.check(sized), random.sample(list(model.nodes), min(len(model.nodes), 2))
    costs(sized)
    for error in report.errors[:2]:
        explain(sized, error)
    trials = iter(range(200))
    fixes = search(sized, stop=lambda: next(trials, None) is None).fixes
    for node in nodes:
        arithmetic(sized, node.index)
        with suppress(UsageError):
            why(sized, (*node.outputs, 0)[0], -1)
    for edited in (model, *(fix.model for fix in fixes[:1]), *(_edited(model, node, random) for node in nodes[:1])):
        with suppress(UsageError, ModelFileError):
            saved, count = engine.to_bytes(edited), len(edited.nodes)
            edited = None
        if edited is None:
            assert len(engine.load(saved).nodes) == count
    return _debug(model, nodes)


def _edited(model, node, random):
    for parameter in random.sample(parameters := list(model.knobs(node.index).values()), min(len(parameters), 2)):
        with suppress(UsageError):
            model = model.edit(node.index, **{parameter.name: random.choice([parameter.value, 1, [1, 2]])})
    return model


def _debug(model, nodes):
    debugger = engine.Debugger(model)
    with suppress(ModelError):
        list(islice(debugger.steps(), 500))
    for node in nodes:
        with suppress(ModelError, UsageError):
            for index in node.outputs[:1]:
                debugger.sources(node.index, (0,) * debugger.tensor(index).ndim)
    scan(debugger)
    with suppress(ModelError, UsageError):
        str(compare(debugger, model).verdict)
    try:
        engine.run(model, [debugger.tensor(index) for index in model.input_indices])
    except ModelError as error:
        assert all(found.rule != "out-of-memory" for found in error.diagnostics), f"No limit came first: {error}"
        return "errors"
    return "runs"


def use_command_line(content, folder):
    path = folder / "damaged.ms"
    path.write_bytes(content)
    for flags in ([], ["--json"]):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()):
            status = cli.main(["check", str(path), *flags])
        assert status in (0, 1, 2)
        assert not flags or status == 2 or json.loads(out.getvalue())


@cache
def _debugger():
    return engine.Debugger(engine.load(SAMPLES / "chain.ms"))


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in files:
            packed.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


@cache
def other_files():
    """By name, a sound file of each kind that goes with the sample chain.ms."""
    debugger, names = _debugger(), []
    model = debugger.model
    for node in model.nodes:
        for side, indices in (("input", node.inputs), ("output", node.outputs)):
            sizes = "".join(f"{size}_" for size in debugger.tensor(indices[0]).shape)
            names += [f"{node.name}_{side}_0_shape_{sizes}Float32_{layout}.bin" for layout in ("NHWC", "NC4HW4")]
    x, npy, last = debugger.tensor(model.input_indices[0]), io.BytesIO(), model.nodes[-1]
    np.save(npy, x)
    log = f"[ERROR] ME [scheduler.cc:9] InferShape failed, name: {last.name}, type: {last.kind}\n"
    return {
        "dump.zip": zipped((name, _filling(name)) for name in names),
        "dump.names": "\n".join(names).encode(),
        "device.log": (log + f"run kernel failed, name: {last.name}\nInferShape failed, type: Reshape").encode(),
        "expected.out": expected_text((t.name, debugger.tensor(t.index)) for t in model.outputs).encode(),
        "x.npy": npy.getvalue(),
        "x.npz": zipped([("in0.npy", npy.getvalue())]),
        "x.txt": str(x.round(1).tolist()).encode(),
        "x.csv": "\n".join(",".join(map(str, row)) for row in x.round(1).reshape(x.shape[1], -1)).encode(),
        "x.png": (SAMPLES / "shape_classifier.png").read_bytes(),
        "labels.txt": b"0 circle\n1 square\n2 star\n",
        "labels.json": b'{"0": ["n01", "circle"], "1": ["n02", "square"]}',
        "edits.json": edits_json(_with_every_edit(model).edits),
        "named.npz": _named_tensors(debugger),
        "sound.wav": _sound(),
        "source.onnx": _source(),
    }


def _with_every_edit(model):
    first, last, x = model.nodes[0], model.nodes[-1], model.inputs[0]
    model = model.resize([(2, *x.shape[1:])]).edit("trim", offsets=[0, 1, 0])
    model = model.insert("MulFusion", "twice", np.float32(2), after=first.outputs[0], activation_type="RELU")
    model = model.insert("Abs", "abs", before=(last.index, 0)).add("Transpose", "turn", "abs:0", perm=[0, 2, 1, 3])
    model = model.replace("twice", "AddFusion").connect("twice", 1, np.ones((1, 1), "float32")).remove("abs")
    return model.with_outputs([*model.output_indices, "turn:0"]).extract(["twice:0"])


def _named_tensors(debugger):
    model, out = debugger.model, io.BytesIO()
    ends = {"in0": model.input_indices[0], "out0": model.output_indices[0]}
    named = ends | {node.name: node.outputs[0] for node in model.nodes}
    np.savez(out, **{name: debugger.tensor(index) for name, index in named.items()})
    return out.getvalue()


def _sound():
    with wave.open(out := io.BytesIO(), "wb") as sound:
        sound.setparams((2, 2, 16000, 0, "NONE", ""))
        sound.writeframes(np.arange(-16, 16, dtype="<i2").tobytes())
    return out.getvalue()


@cache
def _listeners():
    """Models that take sound, each in another way."""
    net = engine.Builder("listeners")
    kinds = [((1, -1), "float32"), ((1, 2, -1), "float16"), ((16, 2), "int16")]
    return net.model(*(net.add("Abs", f"abs{n}", net.input(f"x{n}", *kind)) for n, kind in enumerate(kinds)))


@cache
def _converted():
    """What the converter makes of `_source`, but with another slope."""
    net = engine.Builder("converted")
    options = {"stride": (1, 1), "dilation": (1, 1), "group": 1, "activation_type": "RELU"}
    y = net.add("Conv2DFusion", "conv", net.input("x", (1, 4, 4, 2)), np.ones((2, 1, 1, 2), "f4"), **options)
    y = net.add("Activation", "gate", y, activation_type="HSIGMOID")
    y = net.add("AvgPoolFusion", "pool", y, kernel_size=(2, 2), strides=(2, 2), pad_mode="VALID")
    return net.model(net.add("Reshape", "fold", net.add("Transpose", "turn", y, perm=(0, 3, 1, 2)), shape=(1, 8)))


def _source():
    from onnx import TensorProto, helper, numpy_helper

    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], "conv", strides=[1, 1], group=1),
        helper.make_node("Relu", ["a"], ["b"], "relu"),
        helper.make_node("HardSigmoid", ["b"], ["c"], "gate", alpha=0.3),
        helper.make_node("AveragePool", ["c"], ["d"], "pool", kernel_shape=[2, 2], strides=[2, 2], count_include_pad=1),
        helper.make_node("Constant", [], ["shape"], value=numpy_helper.from_array(np.array([1, 8]))),
        helper.make_node("Reshape", ["d", "shape"], ["y"], "fold"),
    ]
    ends = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, s)] for n, s in (("x", (1, 2, 4, 4)), ("y", (1, 8))))
    graph = helper.make_graph(nodes, "source", *ends, [numpy_helper.from_array(np.ones((2, 2, 1, 1), "f4"), "w")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8).SerializeToString()


def _filling(name):
    """As many bytes as a dump file of this name should have, if those are few."""
    sizes = [int(word) for word in name.partition("_shape_")[2].split("_") if word.isdecimal() and len(word) < 9]
    return bytes(int(min(np.prod(sizes[:16], dtype=float) * 4, 2**16)))


def use_other_file(name, content):
    """Gives "refused" or "read"."""
    debugger = _debugger().fork()
    if name == "dump.names":  # damage to a zip's bytes seldom leaves its names readable
        names = {line.partition("\0")[0] for line in content.decode(errors="replace").splitlines()}
        name, content = "dump.zip", zipped((name, _filling(name)) for name in sorted(names) if name)
    file = File(name, content)
    try:
        if name == "dump.zip":
            dump = read_dump(file)
            assert compare(debugger, dump).verdict
            debugger.feed(recorded_inputs(debugger, dump))
        elif name == "device.log":
            assert locate(debugger.model, file.text(2**24)).sentence
        elif name in ("expected.out", "named.npz"):
            compared = compare(debugger, file)
            assert compared.summary
            compared.likely_cause()
        elif name == "edits.json":
            edited = debugger.model.apply(read_edits(file))
            assert engine.check(edited).verdict and edits_json(edited.edits)
            assert len(engine.load(engine.to_bytes(edited)).nodes) == len(edited.nodes)
        elif name == "sound.wav":
            read_input(file, _listeners(), f"x{len(content) % 3}")
        elif name == "source.onnx":
            compared = engine.compare_with(_converted(), Source(file))
            assert compared.summary
            str((compared.after_mend, [compared.side_by_side(node.index) for node in compared.model.nodes]))
        elif name.startswith("labels"):
            read_labels(file)
        else:
            debugger.feed(read_input(file, debugger.model).arrays)
    except UsageError:
        return "refused"
    return "read"
