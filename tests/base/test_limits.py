"""Small files that ask for too much, tried in a child process that has too little memory and time to give it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import engine
from engine.base import limits
from engine.execution.effort import Effort
from engine.files import limits as file_limits
from engine.files.dumps import read_dump
from engine.files.file import File
from engine.model.builder import Builder
from tests.inference.test_control_flow import X, doubled, looping

CHILD = """
import contextlib, io, json, pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
import numpy as np
import engine
from inspector.cli import main

def run(path):
    model = engine.load(path)
    engine.run(model, [np.broadcast_to(np.zeros((), x.dtype), x.shape) for x in model.inputs])

def refusal(work, path):
    try:
        work(path)
    except (engine.ModelError, engine.ModelFileError) as error:
        return str(error)

def command(path):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as said:
        return main(["run", str(path), "--random"]) and said.getvalue()

def debug(path):
    engine.Debugger(engine.load(path)).run()

paths = pathlib.Path(sys.argv[1]).iterdir()
print(json.dumps({path.stem: [refusal(run, path), refusal(debug, path), command(path)] for path in paths}))
"""
LARGE = (22_500, 22_500)  # 1.9 GiB of float32


def graph(work, shape=(1, 4, 4, 1)):
    net = Builder("greedy")
    made = work(net, net.input("x", shape))
    return net.model(*(made if isinstance(made, list) else [made]))


def spread(net, x, shape, name="spread"):
    return net.add("BroadcastTo", name, x, shape=shape)


def long_chain(net, x):
    x = spread(net, x, LARGE)
    for number in range(300):
        x = net.add("Abs", f"abs{number}", x)
    return x


def pooled(net, x):
    image = spread(net, x, (1, 20_000, 20_000, 1))
    return net.add("MaxPoolFusion", "pool", image, kernel_size=(10_000, 10_000), strides=(1, 1))


def multiplied(net, x):
    a = spread(net, x, (22_000, 22_000))
    return net.add("MatMulFusion", "product", a, a)


def recurring(net, x):
    w, bias, state = np.ones((1, 4, 1), "f4"), np.ones((1, 8), "f4"), np.ones((1, 1, 1), "f4")
    return net.add_many("LSTM", "lstm", 3, spread(net, x, (10**7, 1, 1)), w, w, bias, state, state)


def cut_out(net, x):
    image, regions = spread(net, x, (1, 10_000, 10_000, 1)), spread(net, x, (100_000, 5))
    return net.add("ROIPooling", "cut", image, regions, pooled_h=1, pooled_w=1, scale=1)


def convolved(pad):
    options = {"stride": (pad, pad), "dilation": (1, 1), "group": 1, "pad_mode": "PAD", "pad_list": (pad,) * 4}
    return lambda net, x: net.add("Conv2DFusion", "conv", x, np.ones((1, 1, 1, 1), "f4"), **options)


def heavy_turn(net, state, _):
    large = net.add("Abs", "abs", net.add("Neg", "neg", spread(net, state, (84_000_000, *X.shape))))
    return net.add("ReduceFusion", "sum", large, axes=(0,), mode="ReduceSum")


def computed_fill(net, x):
    sizes = net.add("Cast", "sizes", net.add("AddFusion", "add", x, 1e5), np.int32(34))
    return net.add("Fill", "fill", np.float32(1), sizes)


GREEDY = {
    "fill": (lambda: graph(lambda net, x: net.add("Fill", "fill", x, shape=(100_000, 100_000)), ()), "37.3 GiB"),
    "computed fill": (lambda: graph(computed_fill, (2,)), "37.3 GiB"),
    "padding": (lambda: graph(lambda net, x: net.add("PadFusion", "pad", x, paddings=(0, 2 * 10**9)), (4,)), "7.5 GiB"),
    "input": (lambda: graph(doubled, (100_000, 100_000)), "37.3 GiB"),
    "axes": (lambda: graph(doubled, (1,) * 17), "17 axes"),
    "scratch": (lambda: graph(convolved(50_000)), "a padded input of shape [1, 100004, 100004, 1]: 37.3 GiB"),
    "held": (
        lambda: graph(lambda net, x: net.add("AddN", "sum", *(spread(net, x, LARGE) for _ in range(5))), (1,)),
        "holds 9.4 GiB of tensors at once",
    ),
    "outputs": (lambda: graph(lambda net, x: [spread(net, x, LARGE)] * 100, (1,)), "holds 188.6 GiB"),
    "chain": (lambda: graph(long_chain, (1,)), "cells, over the limit of 200,000,000,000"),
    "window": (lambda: graph(pooled, (1,)), "At pool the run reads and writes 3,00"),
    "product": (lambda: graph(multiplied, (1,)), "At product the run needs 10,648,000,000,000 multiply-adds"),
    "sequence": (lambda: graph(recurring, (1,)), "At lstm the run reads and writes 800,"),
    "regions": (lambda: graph(cut_out, (1,)), "At cut the run reads and writes 10,004,"),
    "turn": (lambda: looping(heavy_turn, 9000), "in one turn of a loop"),
    "small machine": (lambda: graph(long_chain, (1,)).edit("spread", shape=(17_000, 17_000)), "too little free memory"),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    pytest.importorskip("resource")
    if sys.platform != "linux":
        pytest.skip("only Linux enforces a cap on memory")
    folder = tmp_path_factory.mktemp("greedy")
    for name, (build, _) in GREEDY.items():
        engine.save(build(), folder / f"{name}.ms")
    shutil.copy(folder / "fill.ms", folder / "file.ms")
    os.truncate(folder / "file.ms", 3 * 2**30)
    words = [sys.executable, "-c", CHILD, folder]
    child = subprocess.run(words, capture_output=True, text=True, timeout=120, cwd=Path(__file__).parents[2])
    assert child.returncode == 0, child.stderr
    return json.loads(child.stdout)


@pytest.mark.parametrize("name", [*GREEDY, "file"])
def test_too_much_is_refused_with_its_size_by_a_run_the_debugger_and_the_command(refusals, name):
    for message in refusals[name]:
        assert (GREEDY[name][1] if name in GREEDY else "is 3.0 GiB") in " ".join(str(message).split())


def test_a_check_does_not_compute_a_small_result_from_a_huge_padding():
    net = Builder("padded")
    model = net.model(convolved(1000)(net, np.ones((1, 1, 1, 1), "f4")))
    assert engine.check(model).specs[model.output_indices[0]].value is None
    assert engine.run(model, [])[0].ravel().tolist() == [0, 0, 0, 0, 1, 0, 0, 0, 0]


def test_a_network_of_a_million_million_multiply_adds_may_start():
    def network(net, x):
        weights = net.constant("w", np.ones((64, 3, 3, 64), "f4"))
        for number in range(27):
            x = net.add("Conv2DFusion", f"c{number}", x, weights, stride=(1, 1), dilation=(1, 1), group=1, pad_mode=1)
            x = net.add("Activation", f"a{number}", x, activation_type="RELU")
        return x

    model = graph(network, (1, 1024, 1024, 64))
    effort = Effort.planned(model, engine.check(model))
    assert effort.multiply_adds == 27 * 1024**2 * 64 * 64 * 9 > 10**12
    assert effort.cells < limits.RUN_CELLS / 5


@pytest.mark.parametrize(("limit", "value", "words"), [("RUN_CELLS", 500, "cells"), ("RUN_STEPS", 100, "100 steps")])
def test_every_turn_of_a_loop_counts(monkeypatch, limit, value, words):
    monkeypatch.setattr(limits, limit, value)
    assert np.array_equal(engine.run(looping(doubled, 3), [X])[0], 8 * X)
    for work in (lambda model: engine.run(model, [X]), lambda model: engine.Debugger(model).run()):
        with pytest.raises(engine.ModelError, match=words):
            work(looping(doubled, 100))


def test_too_many_nodes_are_refused(monkeypatch):
    content = engine.to_bytes(graph(long_chain, (1,)))
    monkeypatch.setattr(limits, "NODES", 300)
    with pytest.raises(engine.ModelFileError, match="has 301 nodes, and the limit is 300"):
        engine.load(content)


def test_a_zip_is_not_unpacked_past_the_limit(monkeypatch, tmp_path):
    with zipfile.ZipFile(tmp_path / "dump.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("a_output_0_shape_1048576_Float32.bin", bytes(2**22))
    monkeypatch.setattr(file_limits, "UNPACKED_BYTES", 2**20)
    (dumped,) = read_dump(File.at(tmp_path / "dump.zip")).files["a", "output", 0]
    with pytest.raises(engine.UsageError, match=r"takes 4\.0 MiB, over the limit of 1\.0 MiB"):
        dumped.array(X)
    os.truncate(tmp_path / "dump.zip", 3 * 2**30)
    with pytest.raises(engine.UsageError, match=r"takes 3\.0 GiB"):
        File.at(tmp_path / "dump.zip")


def two_layers(weight):
    weights = np.full(1600, weight, "f4")  # a check would already read a small matrix, which could be a mask
    return graph(lambda net, x: net.add("AddFusion", "b", net.add("AddFusion", "a", x, weights), weights), (1600,))


def overwrite_keeping_the_time(path):
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # the file system's clock moves in steps
        path.write_bytes(engine.to_bytes(two_layers(2)))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "replaced": lambda path: engine.save(two_layers(2), path),
    "cut": lambda path: os.truncate(path, 100),
    "deleted": Path.unlink,
} | ({} if os.name == "nt" else {"overwritten": overwrite_keeping_the_time})


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("steps", [0, 1])
def test_a_file_that_changes_before_or_during_a_run_gives_none_of_its_new_weights(tmp_path, change, steps):
    engine.save(two_layers(1), path := tmp_path / "net.ms")
    debugger = engine.Debugger(model := engine.load(path))
    for _ in range(steps):
        debugger.step()
    CHANGES[change](path)
    for work in (debugger.run, lambda: engine.run(model, [np.zeros(1600)])):
        with pytest.raises(engine.ModelError, match="has changed on disk"):
            work()


def test_the_manual_has_the_limits_of_the_code():
    manual = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")
    rows = {
        "nodes": f"{limits.NODES:,}",
        "one tensor or scratch array": f"{limits.TENSOR_BYTES >> 30} GiB",
        "tensors that one run holds at once": f"{limits.RUN_BYTES >> 30} GiB",
        "multiply-adds in one run": f"{limits.RUN_MULTIPLY_ADDS:,}",
        "cells that one run reads and writes": f"{limits.RUN_CELLS:,}",
        "cells that one turn of a loop writes": f"{limits.TURN_CELLS:,}",
        "turns of a loop": f"{limits.LOOP_TURNS:,}",
        "steps of one run, with every turn": f"{limits.RUN_STEPS:,}",
        "files in a dump": f"{file_limits.ARCHIVE_FILES:,}",
    }
    assert not [what for what, limit in rows.items() if f"| {what} | {limit} |" not in manual]
