"""Recognises data whose axes are in another order than the model takes."""

from typing import NamedTuple

from engine.base.errors import phrase
from engine.explain.stored import ends_at_the_error
from engine.inference.infer import check
from engine.ir.graph import Shape
from engine.model.model import Model

_FIRST, _LAST = "channels-first", "channels-last"
# By rank: the transpose that cures it, what the data is, and what the model takes.
_ORDERS = {
    4: (((0, 2, 3, 1), _FIRST, _LAST), ((0, 3, 1, 2), _LAST, _FIRST)),
    5: (((0, 2, 3, 4, 1), _FIRST, _LAST), ((0, 4, 1, 2, 3), _LAST, _FIRST)),
}
_MOST_CHANNELS = 4  # of a picture, where the file does not say


class Mixup(NamedTuple):
    tensor: int
    shape: Shape  # in the model's order
    sentence: str


def mixups(model: Model) -> list[Mixup]:
    """Inputs that have the model's channel count, but at the other end."""
    found, report = [], check(model)
    for tensor in model.inputs:
        given, stored = tensor.shape or (), model.original.tensors[tensor.index].shape or ()
        for order, data, taken in _ORDERS.get(len(given), ()) if len(stored) == len(given) else ():
            shape, channels = tuple(given[axis] for axis in order), -1 if taken == _LAST else 1
            if stored[channels] >= 0 and stored != given:
                spatial = stored[1:-1] if taken == _LAST else stored[2:]
                likely = shape == stored or all(stored[channels] <= n or n < 0 for n in spatial)
                fits = likely and given[channels] != stored[channels] == shape[channels]
            else:
                fits = given[channels] > _MOST_CHANNELS >= shape[channels] > 0
                fits = fits and (stored != given or ends_at_the_error(model, report))
                fits = fits and not check(model.assume({tensor.index: shape})).errors
            if fits:
                sentence = (
                    f"{tensor.name} is given as {phrase(given)}, which looks {data}, but the model takes {taken} data:"
                    f" {phrase(shape)}. Transpose the data with x.transpose{order}; a reshape would scramble it."
                )
                found.append(Mixup(tensor.index, shape, sentence))
                break
    return found
