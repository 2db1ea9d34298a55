"""What float16 runs, audits and value ranges cost on real exports."""

from collections.abc import Iterator
from pathlib import Path

import engine
from benchmarks.rows import Measurement, fastest
from engine.analysis.audit import Audit
from engine.inference.hazards import value_diagnostics
from engine.inference.infer import Inference
from tests import exports

_REPEAT = 40  # these take a few milliseconds each


def _rows(name: str) -> Iterator[Measurement]:
    model, inputs = exports.load(name), exports.arrays(name, "in")
    nodes = engine.check(model).nodes
    whole = fastest(lambda: Inference(model, None).report(), _REPEAT)
    notes = fastest(lambda: value_diagnostics(model, nodes), _REPEAT)
    yield Measurement(f"Notes on the values of {name}", notes, "its whole check", whole, 0.15)
    plain = fastest(lambda: engine.run(model, inputs), _REPEAT)
    for what, work in {
        "in float16": lambda: engine.run(model, inputs, float16=True),
        "with an audit": lambda: engine.run(model, inputs, watch=Audit(model).see),
    }.items():
        yield Measurement(f"Run {name} {what}", fastest(work, _REPEAT), "a plain run", plain)


def measure(folder: Path) -> Iterator[Measurement]:
    for name in ("bert", "segformer", "shufflenet_v2"):
        yield from _rows(name)
