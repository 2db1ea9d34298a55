"""Whole networks beside the real runtime and onnx.reference: how fast, and how close."""

import os
import subprocess
import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from threadpoolctl import threadpool_limits

import engine
from benchmarks import runtime
from benchmarks.networks import EXPORTED, RECIPES, network, onnx_feed
from benchmarks.rows import Measurement, fastest, milliseconds

TIMED = ("resnet18", "resnet50", "mobilenet_v2", "minilm", "densenet121")
CONVOLUTIONAL = ("resnet18", "resnet50", "mobilenet_v2", "densenet121")
_ROUNDS = 5
_OTHER_SIZES = {2: (2, 48), 3: (2, 80, 3000), 4: (2, 160, 192, 3)}  # by rank


def _warm(path: Path, inputs: list[np.ndarray]) -> float:
    """Each run has new inputs, so that no kept result can answer."""
    model = engine.load(path)
    feeds = iter([[np.roll(x, shift) for x in inputs] for shift in range(10)])
    return fastest(lambda: engine.run(model, next(feeds)), 10)


def _check_and_runs(path: Path, inputs: list[np.ndarray]) -> list[Measurement]:
    real = runtime.timed((path, inputs))
    shapes = [x.shape for x in inputs]
    checked = fastest(lambda: engine.check(engine.load(path).resize(shapes)))
    first = fastest(lambda: engine.run(engine.load(path), inputs))
    warm = _warm(path, inputs)
    real_on_two = runtime.timed((path, inputs), threads=2)
    with threadpool_limits(2, "blas"):
        on_two = _warm(path, inputs)
    return [
        Measurement("File to all shapes checked", checked, "the runtime's load", real.load_ms, 1 / 12),
        Measurement("File to first result", first, "its load and run", real.load_ms + real.run_ms, 1 / 2.5),
        Measurement("Warm run", warm, "its run", real.run_ms, 1.3),
        Measurement("Warm run on two threads", on_two, "its run on two", real_on_two.run_ms),
    ]


def _typical(path: Path, inputs: list[np.ndarray]) -> list[Measurement]:
    """Each row from the round with the median ratio, since the machine's speed drifts between the two sides' turns."""
    rounds = [_check_and_runs(path, inputs) for _ in range(_ROUNDS)]
    return [sorted(rows, key=lambda row: row.figure)[_ROUNDS // 2] for rows in zip(*rounds)]


def _with_mean(rows: dict[str, Measurement]) -> Iterator[Measurement]:
    """The target is set for the geometric mean, which comes first."""
    each = list(rows.values())
    ours = geometric_mean(row.ours for row in each)
    theirs = geometric_mean(row.theirs or 0 for row in each)
    yield each[0]._replace(what=f"**{each[0].what}**", ours=ours, theirs=theirs)
    yield from (row._replace(what=f"… {name}", most=None) for name, row in rows.items())


def beside_runtime(folder: Path) -> Iterator[Measurement]:
    names = TIMED + EXPORTED
    for rows in zip(*(_typical(*network(folder, name)) for name in names)):
        yield from _with_mean(dict(zip(names, rows)))


def beside_onnx(folder: Path) -> Iterator[Measurement]:
    def row(path: Path, inputs: list[np.ndarray]) -> Measurement:
        model = onnx.load(path.with_suffix(".onnx"))
        peer = ReferenceEvaluator(model)
        feed = onnx_feed(model, inputs)
        theirs = fastest(lambda: peer.run(None, feed), 2)
        return Measurement("Warm run", _warm(path, inputs), "`onnx.reference`", theirs, 1 / 10)

    return _with_mean({name: row(*network(folder, name)) for name in CONVOLUTIONAL})


def _edit(path: Path, inputs: list[np.ndarray]) -> Measurement:
    debugger = engine.Debugger(engine.load(path), inputs)
    sides = count()
    debugger.run()
    windowed = [node for node in debugger.model.nodes if node.attributes.get("pad_list") == (1, 1, 1, 1)]
    node = windowed[len(windowed) // 2]
    paddings = [(top, 2 - top, left, 2 - left) for top in (0, 2) for left in (0, 1, 2)]  # each gives a new tensor

    def edit() -> None:
        debugger.edit(node.index, pad_list=paddings[next(sides)])
        debugger.tensor(node.outputs[0])

    ours = fastest(edit, len(paddings))
    real = runtime.timed((path, inputs))
    what = "Edit a 3×3 convolution in the middle of resnet50, to its new tensor"
    return Measurement(what, ours, "the runtime's reload and run", real.load_ms + real.run_ms, 1 / 20)


def _many_nodes(path: Path, inputs: list[np.ndarray]) -> Measurement:
    ours = fastest(lambda: engine.check(engine.load(path)))
    return Measurement(
        "Load and check 10,000 nodes", ours, "the runtime's load", runtime.timed((path, inputs)).load_ms, 2
    )


def _command(path: Path) -> Measurement:
    """Both sides have their bytecode cached, as installed packages do."""
    with TemporaryDirectory() as bytecode:
        settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}

        def timed(code: str, *words: str | Path) -> float:
            command = [sys.executable, "-c", code, *words]
            return milliseconds(lambda: subprocess.check_output(command, env=settings, cwd=Path(__file__).parents[1]))

        check = "import sys; from inspector.cli import main; sys.exit(main())"
        pairs = [(timed(check, "check", path), timed("import numpy")) for _ in range(15)]  # interleaved, for fairness
        ours, theirs = map(min, zip(*pairs))
    return Measurement("`sporescope check` on resnet50, whole process", ours, '`python -c "import numpy"`', theirs, 2.5)


def everyday(folder: Path) -> Iterator[Measurement]:
    yield _edit(*network(folder, "resnet50"))
    yield _many_nodes(*network(folder, "branching"))
    yield _command(network(folder, "resnet50")[0])


def agreement(folder: Path) -> Iterator[Measurement]:
    """The largest difference from the runtime's outputs, in millionths of their largest value."""
    for name in RECIPES:
        path, inputs = network(folder, name)
        model = engine.load(path)
        other = [np.resize(x, _OTHER_SIZES[x.ndim]) for x in inputs]
        if engine.check(model.resize([x.shape for x in other])).errors:
            other = [np.concatenate([x, -x]) for x in inputs]  # only the batch, where the other sizes are fixed
        for arrays, real in zip((inputs, other), runtime.ask([(path, inputs), (path, other)])):
            if real.verdict == "ok" or not engine.check(model.resize([x.shape for x in arrays])).errors:
                share = runtime.departure(engine.run(model, arrays), real.outputs)
                yield Measurement(
                    f"{name} at {list(arrays[0].shape)}", share * 1e6, "the runtime", most=100, unit="ppm"
                )
