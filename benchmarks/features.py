"""Whether surgery, formulas, retargeting, repairs and comparisons grow no faster than their jobs. In CPU time."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import engine
from benchmarks.graphs import fan
from benchmarks.rows import Measurement
from engine.compare.compare import compare
from engine.files.edits.command import edit_arguments
from engine.files.edits.listing import repeat_what_fits
from engine.model.draft import Ref
from engine.model.edits import Edit, SetParameter
from engine.model.model import Model
from engine.model.surgery import Insert, Remove
from inspector import cli

_FEW, _MANY = 20, 200  # blocks of seven nodes
_MOST = 20  # at ten times the nodes; a quadratic step would give 100
_NETWORKS = ("mobilenet_v3_large", "swin_tiny", "whisper_tiny")

Work = Callable[[Model], object]


class Case(NamedTuple):
    what: str
    build: Callable[[int], Model]
    work: Work


def _blocks(count: int, side: int = 8) -> Model:
    """Each block holds the input's size, and has an Elu that the runtime computes wrongly."""
    net = engine.Builder("blocks")
    x = net.input("x", (1, side, side, 4))
    weights = np.eye(4, dtype="float32").reshape(4, 1, 1, 4)
    for n in range(count):
        y = net.add("Conv2DFusion", f"conv{n}", x, weights, stride=(1, 1), dilation=(1, 1), group=1)
        y = net.add("Reshape", f"rows{n}", y, shape=(1, side * side if side > 0 else -1, 4))
        y = net.add("Softmax", f"softmax{n}", y, axis=(-1,))
        y = net.add("Elu", f"elu{n}", y, alpha=0.5)
        target = np.array([1, side, side, 4], "int32") if side > 0 else net.add("Shape", f"shape{n}", x)
        y = net.add("Reshape", f"map{n}", y, target)
        x = net.add("AddFusion", f"add{n}", x, net.add("Activation", f"relu{n}", y, activation_type="RELU"))
    return net.model(x)


def _dynamic(count: int) -> Model:
    return _blocks(count, -1)


def _linked(count: int) -> Model:
    """Many inputs, all of which must have one length."""
    net = engine.Builder("linked")
    return net.model(net.add("Concat", "join", *(net.input(f"x{n}", (1, -1)) for n in range(count // 2)), axis=0))


def _int8(count: int) -> Model:
    net = engine.Builder("int8")
    x = net.quantise(net.input("x", (1, 8), "int8"), [0.1], [0])
    for n in range(7 * count):
        x = net.quantise(net.add("Activation", f"relu{n}", x, activation_type="RELU"), [0.1], [0])
    return net.model(x)


def _settings(model: Model) -> list[Edit]:
    relus = (node for node in model.nodes if node.name.startswith("relu"))
    return [SetParameter(node.index, node.name, "activation_type", None, "RELU6") for node in relus]


def _surgery(model: Model) -> list[Edit]:
    edits: list[Edit] = []
    for edit in _settings(model):
        after = Ref.to(model.tensor(edit.name))
        edits.append(Insert(-1, f"after_{edit.name}", "Activation", (), (("activation_type", "RELU6"),), after))
        edits.append(Remove(*edit.ref))
    return edits


def _inputs(model: Model) -> list[np.ndarray]:
    debugger = engine.Debugger(model)
    return [debugger.tensor(index) for index in model.input_indices]


def _command(name: str, words: Callable[[Model], list[str]] = lambda model: []) -> Work:
    def work(model: Model) -> None:
        with TemporaryDirectory() as scratch, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as said:
            engine.save(model, path := Path(scratch, "model.ms"))
            given = (word.replace("{folder}", scratch) for word in words(model))
            assert cli.main([name, str(path), *given]) in (0, 1), said.getvalue()

    return work


def _doubled_batch(model: Model) -> dict[str, tuple[int, ...]]:
    return {x.name: (2, *(x.shape or ())[1:]) for x in model.inputs}


def _shape_options(model: Model) -> list[str]:
    return [f"--shape={name}:{','.join(map(str, shape))}" for name, shape in _doubled_batch(model).items()]


_OUT = ["-o", "{folder}/out.ms"]
_ANY_MODEL: dict[str, Work] = {
    "`sporescope sizes`": _command("sizes"),
    "`sporescope resize` to a batch of 2": _command("resize", _shape_options),
    "`sporescope fix` after a plain resize": _command("fix", _shape_options),
    "`sporescope accelerators`": _command("accelerators"),
    "`sporescope run --float16`": _command("run", lambda model: ["--random", "--float16"]),
    "`sporescope compare --other`": _command("compare", lambda model: ["--random", "--other", "{folder}/model.ms"]),
    "`sporescope edit --extract`": _command("edit", lambda model: [*_OUT, "--extract", f"output={_middle(model)}"]),
}


def _middle(model: Model) -> str:
    return f"#{model.nodes[len(model.nodes) // 2].outputs[0]}"


_CASES = [
    Case("A list of surgery", _blocks, lambda model: engine.to_bytes(model.apply(_surgery(model)))),
    Case("A list of surgery in an int8 graph", _int8, lambda model: model.apply(_surgery(model))),
    Case("That list as a command", _blocks, lambda model: edit_arguments(model, _surgery(model))),
    Case("That list on a changed file", _blocks, lambda m: repeat_what_fits(m.remove("relu3"), _settings(m))),
    Case("Repeated `--set`", _blocks, _command("edit", lambda model: _OUT + edit_arguments(model, _settings(model)))),
    Case("Formulas", _dynamic, lambda model: engine.sizes(model).rules),
    Case("Formulas of linked inputs", _linked, lambda model: engine.sizes(model).rules),
    Case("Retargeting", _blocks, lambda model: engine.retarget(model, [(2, 12, 12, 4)])),
    Case("Retargeting to any size", _blocks, lambda model: engine.retarget(model, [(-1, -1, -1, 4)])),
    Case("Fixes for a size", _blocks, lambda model: engine.suggest(model.resize([(1, 12, 12, 4)]))),
    Case("Fixes after many edits", _blocks, lambda m: engine.suggest(m.edit("rows3", shape=[7]).apply(_surgery(m)))),
    Case("Workarounds", _blocks, engine.workaround),
    Case("Workarounds in a dynamic model", _dynamic, engine.workaround),
    Case("A cure for float16", _blocks, lambda model: engine.float16_cure(model, [3e4 * _inputs(model)[0]])),
    Case("Comparing with the unedited model", _blocks, lambda m: engine.compare_with(m.apply(_surgery(m)), m).changes),
    Case("Comparing a wide graph", lambda count: fan(7 * count), lambda m: engine.compare_with(m.replace(0, "Abs"), m)),
    Case("Comparing in float16", _blocks, lambda model: compare(engine.Debugger(model, float16=True), model)),
    Case("Edits of nodes that are gone", _blocks, lambda m: repeat_what_fits(m.apply(_surgery(m)), _settings(m))),
    *(Case(what, _blocks, work) for what, work in _ANY_MODEL.items()),
]


def _cpu_milliseconds(work: Work, model: bytes | Path, repeat: int) -> float:
    """The least of several times, each on a newly loaded model, which has kept nothing."""
    times = []
    for _ in range(repeat):
        loaded, start = engine.load(model), time.process_time()
        work(loaded)
        times.append(time.process_time() - start)
    return min(times) * 1e3


def growth(folder: Path) -> Iterator[Measurement]:
    for what, build, work in _CASES:
        few, many = (_cpu_milliseconds(work, engine.to_bytes(build(count)), 2) for count in (_FEW, _MANY))
        yield Measurement(f"{what}, at ten times the size", many, "at one", few, _MOST)


def full_size(folder: Path) -> Iterator[Measurement]:
    for path in filter(Path.exists, (folder / f"{name}.ms" for name in _NETWORKS)):
        run = _cpu_milliseconds(_command("run", lambda model: ["--random"]), path, 2)
        for what, work in _ANY_MODEL.items():
            yield Measurement(f"{what}, {path.stem}", _cpu_milliseconds(work, path, 1), "`sporescope run`", run)
