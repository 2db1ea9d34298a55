"""Operators' examples at other sizes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import engine
from engine.ir.graph import Shape
from engine.model.model import Model
from engine.opdef.samples import Sample
from engine.ops import OPERATORS

Recipe = Mapping[str, Any]


def built(kind: str, recipe: Recipe) -> tuple[Model, list[np.ndarray]]:
    """The runtime refuses a model with no input, so such a one gets a spare input and output."""
    model, inputs = engine.example(kind, recipe)
    if inputs:
        return model, inputs

    def stage(net: engine.Builder, *tensors: int, **parameters: Any) -> list[int]:
        if "stage" in recipe:
            made = recipe["stage"](net, *tensors, **parameters)
        else:
            made = [net.add(kind, kind, *tensors, **parameters)]
        return [*made, net.add("Neg", "spare", net.input("spare_input", (1,)))]

    return engine.example(kind, {**recipe, "stage": stage})[0], [np.ones(1, "f4")]


def samples(recipe: Recipe) -> list[Sample]:
    values = (each for value in recipe.values() for each in (value if isinstance(value, list) else [value]))
    return [value for value in values if isinstance(value, Sample)]


def mapped(recipe: Recipe, change: Callable[[Sample], Sample]) -> dict[str, Any]:
    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(changed, value))
        return change(value) if isinstance(value, Sample) else value

    return {name: changed(value) for name, value in recipe.items()}


def reshaped(kind: str, change: Callable[[Shape], Shape]) -> dict[str, Any]:
    """The example with other shapes on its inputs, and in any parameter that is a shape."""
    definition = OPERATORS[kind]
    recipe = mapped(definition.example, lambda sample: sample._replace(shape=change(sample.shape)))
    shapes = [name for name, parameter in definition.parameters.items() if parameter.role == "shape" and name in recipe]
    return recipe | {name: change(recipe[name]) for name in shapes}
