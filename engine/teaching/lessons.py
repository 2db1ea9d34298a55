"""Lessons of several operators. Each is a table of lessons.toml, whose opening comment describes the keys."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.model.builder import Builder
from engine.model.model import Model
from engine.model.parameters import Parameter, as_attribute
from engine.opdef.samples import Sample

# These belong to a stage's int8 output, and are edited like the parameters of its node.
QUANT_PARAMETERS = {
    "scale": Parameter("scale", "attribute", None, "float", "The real size of one step of the int8 output."),
    "zero_point": Parameter("zero_point", "attribute", None, "int", "The integer that stands for a real 0."),
}


class Colouring(NamedTuple):
    """How an input's cells get their colours."""

    axis: int | None = None  # each index has a colour of its own; with None, the whole tensor has one
    run: int = 1  # how many neighbouring indices share a colour
    like: str | None = None  # an earlier input whose colours are used again


class Stage(NamedTuple):
    name: str
    kind: str
    inputs: list[str]  # tensors, and earlier stages
    says: str
    parameters: Mapping[str, Any] = {}
    int8: Mapping[str, Any] = {}
    beside: tuple[str, ...] = ()  # what to show for comparison


class Lesson(NamedTuple):
    name: str
    title: str
    about: str
    tensors: dict[str, Sample]
    stages: dict[str, Stage]
    colours: dict[str, Colouring]
    axes: dict[str, list[str]]  # by tensor or stage
    cases: dict[str, dict[str, Any]]
    float16: bool = False

    def build(self, tensors: Mapping[str, Sample], int8: Mapping[str, Any]) -> tuple[Model, list[np.ndarray]]:
        """Its outputs are the stages that nothing reads. `int8` has other scales and zero points, as `quant_keys`."""
        net = Builder(self.name)
        made: dict[str, int] = {}
        arrays = []
        for seed, (label, sample) in enumerate(tensors.items()):
            if sample.constant:
                made[label] = net.constant(label, sample.array(seed))
            else:
                made[label] = net.input(label, sample.shape, sample.dtype)
                arrays.append(sample.array(seed))
        for name, stage in self.stages.items():
            made[name] = net.add(stage.kind, name, *(made[source] for source in stage.inputs), **stage.parameters)
            if stage.int8:
                scale, zero_point = (parameter.value for parameter in self.quant_parameters(name, int8).values())
                net.quantise(made[name], [scale], [zero_point])
        read = {source for stage in self.stages.values() for source in stage.inputs}
        return net.model(*(made[name] for name in self.stages if name not in read)), arrays

    @property
    def quant_keys(self) -> dict[str, Any]:
        """The lesson's own scales and zero points, by STAGE.NAME."""
        return {f"{name}.{key}": value for name, stage in self.stages.items() for key, value in stage.int8.items()}

    def quant_parameters(self, stage: str, changed: Mapping[str, Any]) -> dict[str, Parameter]:
        values = {**self.quant_keys, **changed}
        found = {}
        for name in self.stages[stage].int8 and QUANT_PARAMETERS:
            value = values[f"{stage}.{name}"]
            as_attribute(QUANT_PARAMETERS[name], value)  # refuses what a file cannot hold
            if not isinstance(value, int | float):
                raise UsageError(f"{name} takes one number.")
            found[name] = QUANT_PARAMETERS[name]._replace(value=float(value) if name == "scale" else int(value))
        return found


def _sample(shape: list[int], values: list[float] | None = None, first: int = 1, constant: bool = False) -> Sample:
    if values is None:
        return Sample(tuple(shape), "float32", "count", (first,), constant)
    return Sample(tuple(shape), "float32", "listed", tuple(values), constant)


def _lesson(name: str, table: dict[str, Any]) -> Lesson:
    parts = table["tensors"] | table["stages"]
    axes = {label: part.pop("axes").split() for label, part in parts.items() if "axes" in part}
    colours = {label: Colouring(**part.pop("colour")) for label, part in parts.items() if "colour" in part}
    tensors = {label: _sample(**part) for label, part in table.pop("tensors").items()}
    stages = {label: Stage(label, **part) for label, part in table.pop("stages").items()}
    return Lesson(name, tensors=tensors, stages=stages, colours=colours, axes=axes, **table)


@cache
def lessons() -> dict[str, Lesson]:
    tables = tomllib.loads(Path(__file__).with_name("lessons.toml").read_text("utf-8"))
    return {name: _lesson(name, table) for name, table in tables.items()}
