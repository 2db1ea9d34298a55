"""Tries the usual mistakes of an app, to find the one that explains why its outputs differ from ours."""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np

from engine.base.errors import ModelError, UsageError
from engine.base.progress import tracked
from engine.compare.measuring import Measurements
from engine.compare.metrics import Values, measure_values
from engine.compare.references.base import stored_like, values_of
from engine.compare.replay import Arrays
from engine.compare.tolerance import Tolerance
from engine.compare.verdict import judge_outputs
from engine.execution.running import run
from engine.files.layout import FIRST, LAST, array_to, layout_of, opposite, picture_layout, reread
from engine.files.preprocessing import PRESETS, Preprocessing
from engine.model.model import Model

MOST_TRIALS = 64
_CLEARLY_CLOSER = 0.25  # of the present error: a model that hardly notices its input would agree with any trial


class Cause(NamedTuple):
    sentence: str
    inputs: Arrays  # with which the outputs agree
    float16: bool = False


class _Trial(NamedTuple):
    changes: tuple[str, ...]  # one clause for each mistake
    inputs: Arrays  # those that change


def likely_cause(
    measured: Measurements, tolerance: Tolerance, preprocessing: Mapping[int, Preprocessing]
) -> Cause | None:
    """`preprocessing` says, for the inputs that came from pictures, how their pixels were scaled."""
    model = measured.model
    given = {i: x for i in model.input_indices if (x := measured.walk.value(i)) is not None}
    theirs = {i: measured.reference.values(i, x) for i in measured.outputs if (x := measured.walk.value(i)) is not None}
    present = max((found.difference and found.difference.relative_rms) or np.inf for found in measured.outputs.values())
    outputs = "every output agrees" if len(theirs) == len(model.outputs) else "the outputs that it has agree"
    trials = [*_exchanges(model, given)]
    for index, array in given.items():
        trials += _other_readings(model, index, array, preprocessing.get(index))
    trials = sorted(trials, key=lambda trial: len(trial.changes))[:MOST_TRIALS]
    for trial in tracked(trials, "Trying the usual mistakes", len(trials)):
        error = _error(model, given | trial.inputs, theirs, measured, tolerance)
        if error < _CLEARLY_CLOSER * present:
            return Cause(f"The model looks sound: {outputs} if {' and '.join(trial.changes)}.", given | trial.inputs)
    if measured.rounding == "float32":
        in_float16 = tolerance._replace(float16=True)
        if all(judged.passes for judged in judge_outputs(measured, in_float16).values()):
            return Cause("The differences are no larger than those of a device that computes in float16.", given, True)
        if _error(model, given, theirs, measured, in_float16, float16=True) < _CLEARLY_CLOSER * present:
            return Cause(
                f"The device seems to compute in float16, which spoils this model: then {outputs}.", given, True
            )
    return None


def _error(
    model: Model,
    inputs: Arrays,
    theirs: Mapping[int, Values],
    measured: Measurements,
    tolerance: Tolerance,
    float16: bool = False,
) -> float:
    """The relative error of the worst output, or infinity if any of them does not pass."""
    try:
        outputs = dict(zip(model.output_indices, run(model, inputs, float16=float16)))
    except ModelError:
        return np.inf
    worst = 0.0
    for index, values in theirs.items():
        found = measure_values(values_of(model, index, outputs[index]), values, measured.outputs[index].precision, True)
        # NaN on both sides is no agreement, but it does show that the cause is found.
        reproduced = found.difference and found._replace(difference=found.difference._replace(shared_nans=0))
        if not (reproduced and reproduced.difference and tolerance.judge(reproduced).passes):
            return np.inf
        worst = max(worst, reproduced.difference.relative_rms)
    return worst


def _exchanges(model: Model, given: Arrays) -> Iterator[_Trial]:
    for (a, x), (b, y) in islice(combinations(given.items(), 2), 1000):
        if (x.size, x.dtype) == (y.size, y.dtype) and not np.array_equal(x, y):
            words = f"the inputs {model.tensors[a].name} and {model.tensors[b].name} are exchanged"
            yield _Trial((words,), {a: y.reshape(x.shape), b: x.reshape(y.shape)})


def _other_readings(model: Model, index: int, array: np.ndarray, known: Preprocessing | None) -> Iterator[_Trial]:
    """Every mix of another scaling, another order of colours and another layout."""
    tensor = model.tensors[index]
    real = values_of(model, index, array).real
    layout = layout_of(tensor)
    if real.dtype.kind != "f" and array.dtype.itemsize > 1:
        return
    scalings: list[tuple[tuple[str, ...], np.ndarray]] = [((), real)]
    if real.ndim == 4 and picture_layout(tensor):
        pictures = array_to(LAST, real) if layout == FIRST else real
        for words, other in _other_scalings(tensor.name, pictures, known):
            scalings.append((words, array_to(FIRST, other) if layout == FIRST else other))
    elif real.dtype.kind == "f":
        for factor, (verb, power) in product((255.0, 32768.0), (("multiplied", 1), ("divided", -1))):
            scalings.append(((f"{tensor.name} is {verb} by {factor:g}",), real * factor**power))
    for words, values in scalings:
        readings = [(words, values)] if words else []
        if real.ndim > 2 and min(real.shape[1], real.shape[-1]) > 1:
            clause = f"the values of {tensor.name} are"
            written = array_to(opposite(layout), values)
            readings.append(((*words, f"{clause} read as {opposite(layout)}"), reread(values, layout)))
            clause = f"{clause} written {opposite(layout)} into this {layout} input"
            readings.append(((*words, clause), written.reshape(real.shape)))
        for changes, reading in readings:
            yield _Trial(changes, {index: stored_like(model, index, array, reading)})


def _other_scalings(
    name: str, pictures: np.ndarray, known: Preprocessing | None
) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    """For pictures with their channels last. Unless it is known, the present scaling is guessed from their range."""
    channels = pictures.shape[-1]
    presets = [preset for preset in PRESETS.values() if len(preset.mean) in (1, channels)]
    fitting = [p for p in presets if p.unscaled(pictures).min() > -1 and p.unscaled(pictures).max() < 256]
    present = known or max(fitting, key=lambda preset: float(np.ptp(preset.unscaled(pictures))), default=None)
    swapped = f"the colours of {name} are in the other order (BGR for RGB, or the reverse)"
    if channels == 3 and (present is None or len(present.mean) > 1):
        yield (swapped,), pictures[..., ::-1]
    if present is None:
        return
    pixels = present.unscaled(pictures)
    for other in [present, *(preset for preset in presets if not preset.scales_like(present))]:
        words = () if other is present else (f"the pixels of {name} are scaled as '{other}', not as '{present}'",)
        try:
            if words:
                yield words, other.scaled(pixels)
            if channels == 3:
                yield (*words, swapped), other.scaled(pixels[..., ::-1])
        except UsageError:
            continue
