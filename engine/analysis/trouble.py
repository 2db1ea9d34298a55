"""Suspicious values in a run: NaN and infinity, dead channels, saturated int8, and what float16 cannot hold."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engine.base.errors import ModelError
from engine.execution.debugger import Debugger
from engine.execution.timeline import Step
from engine.execution.walk import Walk
from engine.inference.float16 import OVERFLOW
from engine.inference.infer import check
from engine.inference.precision import quant_params_of
from engine.model.model import Model


class NonFinite(NamedTuple):
    step: Step  # `debugger.cursor = step.number + 1` stops just after it
    node: int
    name: str
    tensor: int
    nans: int
    infinities: int
    cell: tuple[int, ...]  # the first
    source: int | None  # the input tensor that already held one; None if this node is the origin


class Trouble(NamedTuple):
    tensor: int
    size: int
    nans: int = 0
    infinities: int = 0
    dead_channels: tuple[int, ...] = ()  # zero at every position, for this input
    channels: int | None = None  # None where the layout names no channels
    saturated: int = 0  # quantised values at an end of their range, unless that end stands for 0
    overflows: int = 0  # finite values that would be infinite in float16

    @property
    def found(self) -> bool:
        return bool(self.nans or self.infinities or self.dead_channels or self.saturated or self.overflows)


class Scan(NamedTuple):
    troubles: dict[int, list[Trouble]]  # by node, in running order, for those that have any; loops at their last turn
    first_nonfinite: NonFinite | None
    failure: ModelError | None  # why the run stops early, so that the rest is not scanned


def _has_nonfinite(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" and not np.isfinite(array).all()


def gives_nonfinite(debugger: Debugger) -> Callable[[Step], bool]:
    """For `debugger.steps(until=...)`: stop after a node that gives a NaN or an infinity."""
    return lambda step: any(map(_has_nonfinite, debugger.timeline.results(step)))


def _nonfinite(walk: Walk, step: Step, outputs: dict[int, np.ndarray]) -> NonFinite | None:
    for index, array in outputs.items():
        if _has_nonfinite(array):
            node = step.visit.node
            reads = zip(step.visit.reads, step.reads)
            source = next((tensor for tensor, key in reads if _has_nonfinite(walk.timeline.value(key))), None)
            cell = tuple(map(int, np.unravel_index(np.isfinite(array).argmin(), array.shape)))
            counts = int(np.isnan(array).sum()), int(np.isinf(array).sum())
            return NonFinite(step, node.index, node.name, index, *counts, cell, source)
    return None


def trouble_in(model: Model, tensor: int, array: np.ndarray) -> Trouble:
    """For a tensor's values as they are stored. `model` is the debugger's `sized` one."""
    trouble = Trouble(tensor, array.size)
    quant_params = quant_params_of(model, tensor, array)
    spec = check(model).specs[tensor]
    if not array.size or not (quant_params or array.dtype.kind == "f"):
        return trouble
    zero = quant_params.zero_points if quant_params else 0
    if quant_params:
        ends = np.iinfo(array.dtype).min, np.iinfo(array.dtype).max
        trouble = trouble._replace(saturated=sum(int(np.count_nonzero((array == e) & (zero != e))) for e in ends))
    elif not -OVERFLOW < float(array.min()) <= float(array.max()) < OVERFLOW:
        nans = int(np.isnan(array).sum())
        infinities = int(np.isinf(array).sum())
        overflows = int(np.count_nonzero(np.abs(array) >= np.float32(OVERFLOW))) - infinities
        trouble = trouble._replace(nans=nans, infinities=infinities, overflows=overflows)
    letters = spec._replace(dims=array.shape).letters if spec else ""
    if "N" in letters and array.size > array.shape[axis := letters.index("C")]:  # a lone zero is not a dead channel
        alive = (array != zero).any(tuple(other for other in range(4) if other != axis))
        trouble = trouble._replace(dead_channels=tuple(np.flatnonzero(~alive).tolist()), channels=len(alive))
    return trouble


def scan(debugger: Debugger) -> Scan:
    walk = Walk(debugger.timeline)
    troubles = {}
    first = None
    latest = {step.number for step in walk.latest}
    for step, outputs in walk.computed(walk.steps, "Scanning the values"):
        first = first or _nonfinite(walk, step, outputs)
        if step.number in latest:
            looked_at = (trouble_in(debugger.sized, index, array) for index, array in outputs.items())
            if found := [trouble for trouble in looked_at if trouble.found]:
                troubles[step.visit.node.index] = found
    return Scan(troubles, first, walk.failure)
