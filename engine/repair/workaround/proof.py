"""Holds the nodes that take a node's place to its values, by running both on the same seeded inputs."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from engine.base.errors import ModelError
from engine.execution.running import run
from engine.ir.graph import Node, Nodes, Subgraph
from engine.ir.quantisation import has_quant_params
from engine.ir.spec import Spec
from engine.model.model import Model

Finding = Literal["same", "small integers", "untried", "differs"]

_TOLERANCE = 1e-5  # of the largest value: sums come in another order
_LARGE = {4: 2**30, 8: 2**62}  # by the size of an integer: beyond what float32, or int32, holds exactly


def held_to(old: Model, node: Node, new: Model, nodes: Sequence[Node], specs: Sequence[Spec]) -> Finding:
    """`nodes`, in running order, stand in `new` for `node` of `old`, whose inputs are `specs`."""
    fed = list({spec.tensor: spec for spec in specs if not spec.constant}.values())
    if any(spec.dims is None or spec.dtype.kind == "O" for spec in fed):
        return "untried"
    before, after = _alone(old, [node], fed), _alone(new, nodes, fed)
    steps = [has_quant_params(old.tensors[index], old.tensors[index].dtype) for index in node.outputs]
    tried = False
    for large, inputs in _probes(fed):
        try:
            expected = run(before, inputs)
        except ModelError:
            continue  # such as indices that are out of range
        try:
            agrees = all(map(_agrees, run(after, inputs), expected, steps))
        except ModelError:
            agrees = False
        if not agrees:
            return "small integers" if large and tried else "differs"
        tried = True
    return "same" if tried else "untried"


def _alone(model: Model, nodes: Sequence[Node], fed: Sequence[Spec]) -> Model:
    tensors = list(model.tensors)
    for spec in fed:
        tensors[spec.tensor] = tensors[spec.tensor]._replace(shape=spec.dims, dtype=spec.dtype, format=spec.format)
    inputs = tuple(spec.tensor for spec in fed)
    outputs = nodes[-1].outputs
    main = Subgraph(model.name, inputs, outputs, tuple(range(len(nodes))))
    numbered = Nodes(node._replace(index=place) for place, node in enumerate(nodes))
    return Model(model.name, numbered, tuple(tensors), (main,), inputs, outputs)


def _probes(fed: Sequence[Spec]) -> Iterator[tuple[bool, list[np.ndarray]]]:
    """Values of both signs; positive ones with ties and zeros; then large ones in each integer input, and in all."""
    random = np.random.default_rng(0)

    def drawn(spec: Spec, low: int, high: int, whole: bool) -> np.ndarray:
        if spec.value is not None:  # a shape, say, which the graph computes
            return spec.value
        if spec.dtype.kind == "f" and not whole:
            return random.uniform(low, high, spec.shape).astype(spec.dtype)
        if spec.dtype.kind == "b":
            low, high = 0, 1
        elif spec.dtype.itemsize == 1:
            low, high = np.iinfo(spec.dtype).min, np.iinfo(spec.dtype).max
        return np.asarray(random.integers(low, high, spec.shape, endpoint=True)).astype(spec.dtype)

    yield False, [drawn(spec, -8, 8, whole=False) for spec in fed]
    yield False, [drawn(spec, 0, 1, whole=spec.dtype.kind != "f") for spec in fed]
    small = [drawn(spec, 0, 4 if spec.dtype.kind == "f" else 1, whole=True) for spec in fed]
    yield False, small
    wide = [spec for spec in fed if spec.dtype.kind in "iu" and spec.dtype.itemsize in _LARGE and spec.value is None]
    alone = [[spec] for spec in wide]
    for chosen in [*alone, wide] if len(wide) > 1 else alone:
        largest = min(_LARGE[spec.dtype.itemsize] for spec in chosen)
        # Products overflow sooner. Values that lie close are those that a narrower type cannot tell apart.
        for low, high in ((-(2**13), 2**13), (2**26, 2**26 + 8), (-largest, largest), (largest, largest + 8)):
            large = {spec.tensor: drawn(spec, low, high, whole=True) for spec in chosen}
            yield True, [large.get(spec.tensor, array) for spec, array in zip(fed, small)]


def _agrees(actual: np.ndarray, expected: np.ndarray, quantised: bool) -> bool:
    """A quantised result may lie a step away, as floats and fixed point round differently."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if (is_equal := np.array_equal(actual, expected)) or (expected.dtype.kind != "f" and not quantised):
        return is_equal
    actual, expected = actual.astype("float64"), expected.astype("float64")
    limit = 1 if quantised else _TOLERANCE * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(actual, expected, rtol=0, atol=limit, equal_nan=True)
