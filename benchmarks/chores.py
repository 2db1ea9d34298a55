"""The work around a run: decoding weights, saving, comparing and looking for fixes."""

import math
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import engine
from benchmarks import faults, runtime
from benchmarks.networks import network
from benchmarks.rows import Measurement, fastest
from benchmarks.speed import TIMED
from engine.compare.compare import compare
from engine.ir.weights import stored_values

_QUANTISED = "[common_quant_param]\nquant_type=WEIGHT_QUANT\nbit_num={}\n"
_CODINGS = {"FSE": 0, "bit-packed": 6}  # with no number of bits, the converter chooses per layer and codes with FSE


def _decoding(folder: Path, coding: str) -> Measurement:
    plain, inputs = network(folder, "resnet18")
    path = folder / "compressed" / f"resnet18-{coding}.ms"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        runtime.convert(plain.with_suffix(".onnx"), path, _QUANTISED.format(_CODINGS[coding]))
    coded = [t for t in engine.load(path).tensors if t.data and t.compression != "NONE"]
    what = f"Load resnet18 and decode {sum(math.prod(t.shape or ()) for t in coded) / 1e6:.1f} million {coding} weights"
    ours = fastest(lambda: [stored_values(tensor) for tensor in engine.load(path).tensors if tensor.data], 3)
    loads = [answer.load_ms for answer in runtime.ask([(path, inputs)] * 3) if answer.verdict == "ok"]
    if not loads:
        return Measurement(what, ours, "the runtime refuses them")
    return Measurement(what, ours, "the runtime's load", min(loads))


def measure(folder: Path) -> Iterator[Measurement]:
    yield from (_decoding(folder, coding) for coding in _CODINGS)
    path, inputs = network(folder, "resnet50")
    model = engine.load(path)
    edited = model.edit(next(n.index for n in model.nodes if n.kind == "Conv2DFusion"), activation_type="RELU6")
    with TemporaryDirectory() as scratch:
        copying = fastest(lambda: shutil.copyfile(path, Path(scratch, "copy.ms")), 3)
        saving = fastest(lambda: engine.save(edited, Path(scratch, "saved.ms")), 3)
    yield Measurement("Save resnet50 after an edit", saving, "copying the file", copying)
    comparing = fastest(lambda: compare(engine.Debugger(edited, inputs), model), 3)
    running = fastest(lambda: [engine.run(each, inputs) for each in (model, edited)], 3)
    yield Measurement("Compare every tensor of resnet50 before and after an edit", comparing, "running both", running)
    source = path.with_suffix(".onnx")
    comparing = fastest(lambda: engine.compare_with(model, source, inputs), 3)
    yield Measurement("Compare every tensor of resnet50 with its ONNX", comparing, "two runs", running)
    found = faults.measure([network(folder, name)[0] for name in TIMED], count=33)
    tried = found["with stored shapes"]["faults"] + found["without stored shapes"]["faults"]
    yield Measurement(f"The slowest of {tried} fix searches on the five networks", found["slowest_seconds"] * 1e3)
