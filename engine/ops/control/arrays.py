from functools import partial
from typing import NamedTuple

import numpy as np

from engine.base.errors import require
from engine.format.schema import OPAQUE
from engine.ir.closures import boxed
from engine.ir.graph import Shape
from engine.ir.lists import Items, require_length, with_item
from engine.ir.spec import Spec
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells
from engine.ops.control import staging
from engine.ops.control.lists import Listing, Reading, TensorListGetItem, Writing, as_list, item_dtype, item_shape

_ITEM = cells(2, first=20)


class Handle(NamedTuple):
    """The settings of a TensorArray. Its items are passed separately, in the flow tensor."""

    size: int
    grows: bool
    uniform: bool


def _unpacked(handle: np.ndarray, flow: np.ndarray) -> tuple[Handle, np.ndarray]:
    """The array's settings and its items. Before the first write, the flow may be a plain number."""
    settings = handle.item() if handle.shape == () else None
    require(isinstance(settings, Handle), "input-type", "{node} needs the handle of a TensorArray as its first input")
    assert settings is not None
    return settings, as_list(flow) if flow.dtype == OPAQUE else np.empty(settings.size, object)


class TensorArray(Listing):
    """Makes an array of tensors in the manner of TensorFlow 1, for a loop to fill.

    The first output is its handle. The second, the flow, goes from each write to the next read or write, which puts
    them in order: here it carries the items written so far.
    """

    size: int = operand(0, "How many places the array starts with.", "count", least=0, scalar=True)
    dynamic_size: bool = attribute("Whether a write past the end makes the array longer.")
    identical_element_shapes: bool = attribute("Whether all items must have one shape.")

    shape_rule = "The handle has no shape. The flow is a list of `size` empty places."
    numpy = "y0, y1 = (size, dynamic_size, identical_element_shapes), [None] * size"
    aliases = "TensorFlow TensorArrayV3"
    example = {"item": _ITEM, "size": 2, "data_type": 43, "stage": partial(staging.tensor_array, "TensorArray")}
    makes_handle = True
    output_counts = (1, 2)

    def infer(self) -> list[Shape]:
        require_length(self.size)
        return [(), (self.size,)]

    def compute(self) -> tuple[np.ndarray, np.ndarray]:
        return boxed(Handle(self.size, self.dynamic_size, self.identical_element_shapes)), np.empty(self.size, object)


class TensorArrayWrite(Writing):
    """Writes one item of a TensorArray, and gives the flow that later reads and writes follow."""

    shape_rule = "The flow keeps its length. It grows to `index` + 1 only if the array has `dynamic_size`."
    numpy = """y = list(flow) + [None] * (index + 1 - len(flow))
y[index] = item"""
    aliases = "TensorFlow TensorArrayWriteV3"
    example = {"item": _ITEM, "index": 1, "stage": partial(staging.tensor_array, "TensorArrayWrite")}
    makes_handle = True
    accepts = "O"

    def infer(self, handle: Spec, item: Spec, flow: Spec) -> Shape | None:
        return self._length_after(flow if flow.dtype == OPAQUE else flow._replace(dims=None), item)

    def compute(self, handle: np.ndarray, item: np.ndarray, flow: np.ndarray) -> np.ndarray:
        settings, items = _unpacked(handle, flow)
        template = "{node} writes item {index}, but the array has {size} places and no dynamic_size"
        require(
            settings.grows or self.index < settings.size, "index-range", template, index=self.index, size=settings.size
        )
        shape = item.shape
        if settings.uniform:
            shape = next((other.shape for other in items if other is not None), shape)
        template = "{node} writes an item of shape {shape} to an array whose items must all be {other_shape}"
        require(item.shape == shape, "same-shape", template, shape=item.shape, other_shape=shape)
        return with_item(items, self.index, item)

    def abstract_eval(self, handle: Spec, item: Spec, flow: Spec) -> Items:
        return Items(item.dtype, item.dims).common(Items.of(flow))


class TensorArrayRead(Reading):
    """Reads one item of a TensorArray, as the writes before it in the flow have left it."""

    shape_rule = TensorListGetItem.shape_rule
    numpy = "y = flow[index]"
    aliases = "TensorFlow TensorArrayReadV3"
    example = {"item": _ITEM, "index": 1, "stage": partial(staging.tensor_array, "TensorArrayRead")}
    accepts = "O"

    def infer(self, handle: Spec, flow: Spec) -> Shape:
        return self._shape_read(flow) if flow.dtype == OPAQUE else item_shape(flow)

    def dtypes(self, handle: Spec, flow: Spec) -> np.dtype:
        return item_dtype(flow)

    def compute(self, handle: np.ndarray, flow: np.ndarray) -> np.ndarray:
        return self._read(_unpacked(handle, flow)[1])
