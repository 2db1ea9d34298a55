"""Sensible sizes for the axes that a file leaves dynamic."""

from engine.graph import Shape, Tensor
from engine.infer import check
from engine.model import Model

_PICTURE_SIDES = (224, 256, 128, 64, 32, 28, 320, 416, 512, 299, 96, 48)
_LENGTHS = (16, 32, 8, 64, 128, 4, 1, 256, 512, 2, 3, 12)


def assumed_shapes(model: Model) -> dict[int, Shape]:
    """Per dynamic input: a batch of 1, and for the rest the first common size at which the shapes pass."""
    dynamic = [tensor for tensor in model.inputs if min(tensor.shape or (0,)) < 0]
    tries = [{t.index: _filled(t, side, length) for t in dynamic} for side, length in zip(_PICTURE_SIDES, _LENGTHS)]
    return next((shapes for shapes in tries if not dynamic or not check(model.assume(shapes)).errors), tries[0])


def _filled(tensor: Tensor, side: int, length: int) -> Shape:
    shape = tensor.shape or ()
    usual = [length] if len(shape) == 1 else [1, *[length] * (len(shape) - 1)]
    if len(shape) == 4:
        usual = [1, 3, side, side] if tensor.format == "NCHW" else [1, side, side, 3]
    return tuple(guess if size < 0 else size for size, guess in zip(shape, usual))
