"""The one interface behind which every reference stands."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from engine.base.errors import some_of
from engine.compare.metrics import Precision, Values
from engine.files.fitting import without_ones
from engine.inference.precision import quant_params_of, real_values
from engine.ir.graph import Node, Shape, Tensor
from engine.ir.quantisation import QuantParams, carried_quant_params, carrying
from engine.model.model import Model
from engine.ops import traits


class Unmatched(NamedTuple):
    name: str
    reason: str
    node: int | None = None  # None for something that only the reference has


class Change(NamedTuple):
    """One way in which another model differs from ours."""

    node: int | None  # ours; None for an input, or for a node that only the other model has
    name: str
    what: Literal["node", "operator", "parameter", "wiring", "weights", "shape", "dtype"]
    field: str  # the parameter, or which input or output
    ours: Any  # None where that side has nothing, or is not known
    theirs: Any


class Reference(ABC):
    """Tensors that correspond to those of our model. They are asked for in running order first."""

    name: str
    quantised = False  # whether it was computed in integers
    by_definition = False  # whether it computes as exactly as we do, where a device may approximate a function
    culprit: int | None = None  # our node at fault, if the reference has found it by its own means
    reruns = False  # whether it is computed from our inputs, so that it cannot have been given others

    @abstractmethod
    def values(self, index: int, ours: np.ndarray, reader: Node | None = None) -> Values:
        """Its counterpart of one of our tensors, in our layout, or a UsageError that says why there is none.

        `ours` is our value of it. With a `reader`, the values are to be fed to that node.
        """

    def failure(self) -> str | None:
        """A sentence, if it could not be computed to the end."""
        return None

    def missing_outputs(self) -> list[str]:
        """Its outputs that our model lacks."""
        return []

    def leftovers(self) -> list[Unmatched]:
        """What it holds that belongs to nothing in our model."""
        return []

    def notes(self) -> list[str]:
        """Sentences on how it was read that bear on the verdict."""
        return []

    def changes(self) -> list[Change]:
        return []

    def weights_precision(self, node: Node) -> Precision:
        """How coarsely one side has rounded the weights that the other has in full."""
        return "float32"

    def has_same_node(self, node: Node) -> bool:
        """Whether it computes this very node as we do, so that on its inputs our results would be its own."""
        return False

    def on_our_inputs(self, node: Node, inputs: Sequence[np.ndarray]) -> dict[int, Values] | None:
        """What its counterpart of the node gives for our inputs, if it can compute that."""
        return None


def quantisation_of(model: Model, index: int, array: np.ndarray) -> tuple[QuantParams, np.dtype] | None:
    """The steps that a tensor's values lie on, and their integer type. Dequantised values keep those of their input."""
    if quant_params := quant_params_of(model, index, array):
        return quant_params, array.dtype
    maker = model.nodes[model.producers[index]] if index in model.producers else None
    if maker and traits(maker).adapts and maker.inputs and array.dtype.kind == "f":
        quant_params = quant_params_of(model, maker.inputs[0])
        return quant_params and (quant_params, model.tensors[maker.inputs[0]].dtype)
    return None


def values_of(model: Model, index: int, array: np.ndarray) -> Values:
    """One of the model's tensors, as it is stored, in real numbers."""
    real = np.asarray(real_values(model, index, array))
    precision: Precision = "float16" if array.dtype == np.float16 else "float32"
    if (quantisation := quantisation_of(model, index, array)) is None:
        return Values(real, precision)
    quant_params, info = quantisation[0], np.iinfo(quantisation[1])
    low, high = ((end - quant_params.zero_points) * quant_params.scales for end in (info.min, info.max))
    return Values(real, precision, float(quant_params.scales.max()), (float(low.min()), float(high.max())))


def stored_like(model: Model, index: int, like: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Real values in the type and quantisation of `like`, which is a value of that tensor."""
    quant_params = quant_params_of(model, index, like)
    if quant_params and (quant_params.axis is None or real.shape == like.shape):
        if carried_quant_params(like):
            return carrying(real, quant_params, like.dtype)
        return quant_params.quantised(real, like.dtype)
    with np.errstate(all="ignore"):
        return real.astype(like.dtype, copy=False)


def shaped_like(array: np.ndarray, shape: Shape) -> np.ndarray:
    """In that shape, if only axes of size 1 differ."""
    return array.reshape(shape) if without_ones(array.shape) == without_ones(shape) else array


def order_note(name: str, what: str, ours: Sequence[Tensor], places: Sequence[int | None]) -> list[str]:
    """`places` are where the reference lists each of our inputs or outputs, if it has them."""
    paired = [(place, tensor.name) for place, tensor in zip(places, ours) if place is not None]
    if paired == sorted(paired):
        return []
    order = some_of([tensor for _, tensor in sorted(paired)])
    return [f"{name} lists the {what} in another order, as {order}: code that takes them by position gets others."]
