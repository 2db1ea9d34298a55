"""How long formulas and assumed sizes take on real exports."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import engine
from benchmarks.rows import Measurement
from engine.model.model import Model
from engine.sizing.assumed import at_assumed_sizes
from tests import exports

_PACKED = ("segformer", "gpt2_kv", "bert", "yolo")


def _cold(content: bytes, work: Callable[[Model], object]) -> float:
    """The least CPU time of three, in milliseconds, each on a model that has nothing cached."""
    times = []
    for _ in range(3):
        model = engine.load(content)
        start = time.process_time()
        work(model)
        times.append(time.process_time() - start)
    return min(times) * 1e3


def _formulas(model: Model) -> object:
    sizes = engine.sizes(model)
    return sizes.outputs, sizes.conditions


def measure(folder: Path) -> Iterator[Measurement]:
    """Swin is too large to pack, so it is measured if the folder has an export of it, `swin.dynamic.ms`."""
    files = {name: exports.content(f"{name}.dynamic.ms") for name in _PACKED}
    files |= {path.name.split(".")[0]: path.read_bytes() for path in folder.glob("*.dynamic.ms")}
    for name, content in files.items():
        model = engine.load(content)
        title = f"{name} ({len(model.nodes):,} nodes)"
        yield Measurement(f"Formulas and conditions of {title}", _cold(content, _formulas), most=1000)
        shapes = {tensor.index: tensor.shape for tensor in at_assumed_sizes(model).inputs}
        one_check = _cold(content, lambda fresh: engine.check(fresh.assume(shapes)))  # noqa: B023
        yield Measurement(f"Assumed sizes of {title}", _cold(content, at_assumed_sizes), "one check", one_check)
