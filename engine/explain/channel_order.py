"""Recognises channels-first data in a channels-last input, and the reverse."""

from typing import NamedTuple

from engine.base.errors import phrase
from engine.explain.stored import exported_shapes, saved_with_error
from engine.files.layout import FIRST, LAST, Layout, opposite, order_to, shape_to
from engine.inference.infer import check
from engine.ir.graph import Shape, Tensor
from engine.model.model import Model

_MOST_CHANNELS = 4  # of a picture, where the file does not say


class Mixup(NamedTuple):
    """An input that is given with its channels at the wrong end."""

    tensor: Tensor
    needed: Layout

    @property
    def order(self) -> Shape:
        """The transpose that the data needs."""
        return order_to(self.needed, len(self.tensor.shape or ()))

    @property
    def shape(self) -> Shape:
        """Of the transposed data."""
        return shape_to(self.needed, self.tensor.shape or ())

    @property
    def sentence(self) -> str:
        return (
            f"{self.tensor.name} is given as {phrase(self.tensor.shape)}, which looks {opposite(self.needed)}, but the"
            f" model takes {self.needed} data: {phrase(self.shape)}. Transpose the data with x.transpose{self.order};"
            " a reshape would scramble it."
        )


def mixups(model: Model) -> list[Mixup]:
    exported = exported_shapes(model)
    found = []
    for tensor in model.inputs:
        if len(tensor.shape or ()) == len(exported[tensor.index]) in (4, 5):
            options = (Mixup(tensor, needed) for needed in (LAST, FIRST))
            found += [mixup for mixup in options if _is_likely(model, mixup, exported[tensor.index])][:1]
    return found


def _is_likely(model: Model, mixup: Mixup, exported: Shape) -> bool:
    given = mixup.tensor.shape or ()
    axis = -1 if mixup.needed == LAST else 1
    channels = exported[axis]
    if channels >= 0 and exported != given:
        sides = exported[1:-1] if mixup.needed == LAST else exported[2:]
        is_channel_axis = mixup.shape == exported or all(side < 0 or side >= channels for side in sides)
        return is_channel_axis and given[axis] != channels == mixup.shape[axis]
    # The file does not give the channel count, or may have been saved with the wrong one.
    if not given[axis] > _MOST_CHANNELS >= mixup.shape[axis] > 0:
        return False
    if exported == given and not saved_with_error(model, check(model)):
        return False
    return not check(model.assume({mixup.tensor.index: mixup.shape})).errors
