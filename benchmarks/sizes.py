"""How long formulas, assumed sizes and retargets take on real exports."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import engine
from benchmarks.rows import Measurement
from engine.model.model import Model
from engine.sizing.assumed import at_assumed_sizes
from tests import exports

_PACKED = ("segformer", "gpt2_kv", "bert", "yolo", "swin_zeroed")
_RETARGETS = {
    "swin_zeroed": ((2, 128, 128, 3), (-1, 128, 128, 3)),
    "segformer": ((1, 96, 128, 3), (-1, -1, -1, 3)),
}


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


def _retargets() -> Iterator[Measurement]:
    for name, shapes in _RETARGETS.items():
        content = exports.content(f"{name}.ms")
        title = f"{name} ({len(engine.load(content).nodes):,} nodes)"
        for shape in shapes:
            spent = _cold(content, partial(engine.retarget, shapes=[shape]))
            yield Measurement(f"Retarget of {title} to {list(shape)}", spent, most=1000)


def measure(folder: Path) -> Iterator[Measurement]:
    """Also of any NAME.dynamic.ms in the folder."""
    files = {name: exports.content(f"{name}.dynamic.ms") for name in _PACKED}
    files |= {path.name.split(".")[0]: path.read_bytes() for path in folder.glob("*.dynamic.ms")}
    for name, content in files.items():
        model = engine.load(content)
        title = f"{name} ({len(model.nodes):,} nodes)"
        yield Measurement(f"Formulas and conditions of {title}", _cold(content, _formulas), most=1000)
        shapes = {tensor.index: tensor.shape for tensor in at_assumed_sizes(model).inputs}
        one_check = _cold(content, lambda fresh: engine.check(fresh.assume(shapes)))  # noqa: B023
        yield Measurement(f"Assumed sizes of {title}", _cold(content, at_assumed_sizes), "one check", one_check)
    yield from _retargets()
