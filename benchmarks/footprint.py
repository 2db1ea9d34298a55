"""Memory. Each figure comes from a new process, as Linux reports its resident size."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import engine
from benchmarks.networks import network
from benchmarks.rows import Measurement

_MB = 2**20
_BUDGET = 256  # MB
_SMALL_BUDGET = 8  # MB
_SLACK = 150  # MB, for the tensors in use and what the allocator holds back


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) / 1024


def _peak_added(work: Callable[..., None], *arguments: Any) -> float:
    before = _megabytes("VmRSS")
    work(*arguments)
    return _megabytes("VmHWM") - before


def _in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def _save_gigabyte(path: Path) -> None:
    net = engine.Builder("gigabyte")
    x = net.input("x", (1, 4096))
    for layer in range(16):
        x = net.add("MatMulFusion", f"dense_{layer}", x, np.full((4096, 4096), layer, "f4"))
    engine.save(net.model(x), path)


def _check(path: Path) -> None:
    assert not engine.check(engine.load(path)).errors


def _step(path: Path, steps: int) -> None:
    """Each pass through the model has new inputs, and so new tensors to keep."""
    engine.set_budget(_BUDGET * _MB)
    debugger = engine.Debugger(engine.load(path))
    for number in range(steps):
        if debugger.finished:
            debugger.restart()
            debugger.generate("random", number)
        debugger.step()


def _open_in_turn(path: Path, models: int) -> None:
    for _ in range(models):
        engine.Debugger(engine.load(path)).run()


def _changed_by_small_budget(path: Path) -> int:
    def tensors(budget: int) -> list[np.ndarray]:
        engine.set_budget(budget * _MB)
        debugger = engine.Debugger(engine.load(path))
        debugger.run()
        return [debugger.tensor(node.outputs[0]) for node in reversed(debugger.model.nodes)]

    return sum(not np.array_equal(x, y) for x, y in zip(tensors(1024), tensors(_SMALL_BUDGET)))


def measure(folder: Path) -> Iterator[Measurement]:
    def added(what: str, most: float | None, *job: Any) -> Measurement:
        return Measurement(what, _in_new_process(_peak_added, *job), most=most, unit="MB")

    with TemporaryDirectory(dir=folder) as scratch:
        gigabyte = Path(scratch, "gigabyte.ms")
        _in_new_process(_save_gigabyte, gigabyte)
        yield added("Open and check a 1 GB model", 150, _check, gigabyte)
    path, _ = network(folder, "resnet50")
    yield added(f"1,000 steps of resnet50, with a budget of {_BUDGET} MB", _BUDGET + _SLACK, _step, path, 1000)
    once = added("Open resnet50 and step to its end, with the default budget", None, _open_in_turn, path, 1)
    yield once
    yield added("The same 20 times in turn", once.ours + _SLACK, _open_in_turn, path, 20)
    what = f"Tensors of resnet50 that differ in any bit with a budget of {_SMALL_BUDGET} MB"
    yield Measurement(what, _in_new_process(_changed_by_small_budget, path), most=0, unit="")
