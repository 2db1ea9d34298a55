"""Judges a student's repair of a broken model."""

from typing import Literal

import numpy as np

from engine.base.errors import ModelError
from engine.execution.running import run
from engine.inference.infer import check
from engine.model.model import Model
from engine.opdef.samples import Sample
from engine.teaching.bounds import MOST_WORK

Verdict = Literal["broken", "too large", "different", "hidden", "cured"]


def judge(repaired: Model, healthy: Model) -> Verdict:
    """A repair counts only if the model then computes what the healthy one does.

    That must also hold at the exercise's own input size, or else another size has merely "hidden" the mistake. Where
    the healthy model fails at that size too, the size is the mistake, and any other that fits is a cure.
    """
    verdict = _compare(repaired, healthy)
    own = {tensor.name: tensor.shape or () for tensor in repaired.original.inputs}
    if verdict != "cured" or check(healthy.resize(own)).errors:
        return verdict
    return "cured" if _compare(repaired.resize(own), healthy) == "cured" else "hidden"


def _compare(repaired: Model, healthy: Model) -> Verdict:
    report = check(repaired)
    if report.errors or any(size < 1 for tensor in repaired.inputs for size in tensor.shape or ()):
        return "broken"
    if sum(spec.size for spec in report.specs if spec and spec.dims) > 10 * MOST_WORK:
        return "too large"
    inputs = [Sample(tensor.shape or (), tensor.dtype.name, "random").array() for tensor in repaired.inputs]
    results = _results(repaired, inputs)
    if results is None:
        return "broken"
    wanted = _results(healthy, inputs)
    alike = wanted and all(a.shape == b.shape and np.allclose(a, b, atol=1e-6) for a, b in zip(results, wanted))
    return "cured" if alike else "different"


def _results(model: Model, inputs: list[np.ndarray]) -> list[np.ndarray] | None:
    try:
        return run(model, inputs)
    except ModelError:
        return None
