import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.axes import axis_of, same_rank
from engine.kernels.slicing import cut, require_inside
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import cells


class Crop(Operator):
    """Cuts a block shaped like `like` out of `x`.

    Axes before `axis` start at 0 and the others at their offset. A lone offset applies to all of those. Only the shape
    of `like` counts, never its values. Networks use it to trim a skip connection to the map that it is joined to.
    """

    axis: int = attribute("The first axis that has an offset.", "axis")
    offsets: Shape = attribute(
        "Where the block starts: one offset for all axes from `axis` on, or one each.", "per-axis"
    )

    shape_rule = "The output has the shape of `like`. On every axis, offset + size must fit within `x`."
    numpy = "y = x[tuple(slice(start, start + size) for start, size in zip(in_offset, like.shape))]"
    aliases = "Caffe Crop, PyTorch narrow, TensorFlow image.crop_to_bounding_box, ONNX CenterCropPad"
    example = {"x": cells(1, 4, 5, 1), "like": cells(1, 2, 3, 1), "axis": 1, "offsets": (1, 2, 0)}
    moves = ("x",)
    shape_only = ("like",)

    def populate(self, x: Spec, like: Spec) -> None:
        self.input_dim = x.rank
        self.axis = axis_of(self.axis, x)
        count = x.rank - self.axis
        given = len(self.offsets)
        template = "{node} crops {count} axes from axis {axis} on, so it takes 1 or {count} offsets, not {offsets}"
        require(given in (0, 1, count), "offset-count", template, count=count, axis=self.axis, offsets=self.offsets)
        self.in_offset = (0,) * self.axis + (self.offsets if given == count else (self.offsets or (0,)) * count)

    def infer(self, x: Spec, like: Spec) -> Shape:
        same_rank(x, like)
        require_inside(self.window(), x, "crop-inside", "offset")
        return like.shape

    def compute(self, x: np.ndarray, like: np.ndarray) -> np.ndarray:
        return cut(x, self.window())

    def window(self) -> list[tuple[int, int]]:
        return list(zip(self.in_offset, self.inputs[1].shape))
