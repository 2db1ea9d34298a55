"""Small one-operator models, built from the recipe that each operator keeps."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.base.errors import UsageError
from engine.model.builder import Builder
from engine.model.model import Model
from engine.opdef.samples import Sample
from engine.ops import OPERATORS


def recipe_of(kind: str) -> Mapping[str, Any]:
    if kind not in OPERATORS:
        raise UsageError(f"The engine does not compute {kind!r:.60}: `engine.operators()` lists what it does.")
    return OPERATORS[kind].example


def labelled(name: str, given: Any) -> dict[str, Sample]:
    """The tensors in one entry of a recipe, by their names in the model. A parameter has none."""
    if isinstance(given, Sample):
        return {name: given}
    several = given if isinstance(given, list) else ()
    return {f"{name}{place}": sample for place, sample in enumerate(several) if isinstance(sample, Sample)}


def example(kind: str, recipe: Mapping[str, Any] | None = None) -> tuple[Model, list[np.ndarray]]:
    """A model whose node is named `kind`, and inputs for it. A recipe has the form of `Operator.example`.

    For an operator that means nothing alone, such as Call, the recipe's `stage` function adds the nodes around it.
    """
    own = recipe_of(kind)
    parameters = dict(own if recipe is None else recipe)
    count = parameters.pop("outputs", 1)
    stage = parameters.pop("stage", None)
    net = Builder(kind)
    arrays = []
    tensors: list[int] = []
    samples = {name: parameters.pop(name) for name in OPERATORS[kind].signature.names if name in parameters}
    samples |= {name: parameters.pop(name) for name in list(parameters) if isinstance(parameters[name], Sample)}
    for name, given in samples.items():
        for label, sample in labelled(name, given).items():
            array = sample.array(seed=len(tensors))
            if sample.constant:
                tensors.append(net.constant(label, array))
            else:
                tensors.append(net.input(label, sample.shape, sample.dtype, sample.format))
                arrays.append(array)
    outputs = stage(net, *tensors, **parameters) if stage else net.add_many(kind, kind, count, *tensors, **parameters)
    return net.model(*outputs), arrays
