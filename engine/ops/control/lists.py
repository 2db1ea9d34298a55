from functools import partial
from typing import Any

import numpy as np

from engine.base import limits
from engine.base.errors import Deferred, require
from engine.format.schema import OPAQUE
from engine.ir.closures import boxed
from engine.ir.graph import Shape, fits
from engine.ir.lists import Items, require_length, with_item
from engine.ir.spec import Spec
from engine.kernels.axes import dtype_numbered
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import cells
from engine.ops.control import staging

_ELEMENT_SHAPE = "The shape of an item. -1 leaves a size open, and a lone -1 the whole shape."
_ELEMENT_TYPE = "The items' data type. 0 leaves it to the first item."
_ROWS = cells(3, 2)
_ITEM = cells(2, first=20)


def _declared_dtype(number: int) -> np.dtype:
    return dtype_numbered(number) if number else np.dtype("float32")


def _require_list(spec: Spec) -> None:
    template = "{node} needs a tensor list, but {x} is {dtype}"
    require(spec.dtype == OPAQUE, "input-type", template, x=spec, dtype=spec.dtype)


def _allowed(shape: Shape, element_shape: Shape) -> bool:
    """A lone -1 leaves even the number of axes open."""
    return element_shape == (-1,) or fits(shape, element_shape)


def as_list(array: np.ndarray) -> np.ndarray:
    require(array.ndim == 1, "input-type", "{node} needs a tensor list, but is given a function value or a handle")
    return array


class Listing(Operator):
    accepts = "fiubO"
    raw = True
    folds = False

    def dtypes(self, *specs: Any, **_: Any) -> np.dtype:
        return OPAQUE


class TensorListFromTensor(Listing):
    """Splits a tensor along its first axis into a list, so that a loop can take one item per turn."""

    element_shape: Shape = operand(1, _ELEMENT_SHAPE, default=(-1,), least=-1)

    shape_rule = "The list has one item per slice along the first axis."
    numpy = "y = list(x)"
    aliases = "ONNX SplitToSequence, PyTorch unbind, TensorFlow TensorArray.unstack"
    example = {"x": _ROWS, "element_shape": (2,), "stage": staging.from_tensor}
    accepts = "fiub"
    raw = False

    def infer(self, x: Spec) -> Shape:
        require(x.rank, "input-rank", "{node} needs an axis to split, but {x} is a scalar", x=x)
        template = "{node} declares items of shape {declared}, but {shape} from {x} splits into items of {item}"
        facts = {"declared": self.element_shape, "x": x, "shape": x.shape, "item": x.shape[1:]}
        require(_allowed(x.shape[1:], self.element_shape), "item-shape", template, **facts)
        require_length(x.shape[0])
        return x.shape[:1]

    def compute(self, x: np.ndarray) -> np.ndarray:
        return np.fromiter((x[row, ...] for row in range(len(x))), object, len(x))

    def abstract_eval(self, x: Spec) -> Items:
        return Items(x.dtype, None if x.dims is None else x.dims[1:])


class TensorListReserve(Listing):
    """Makes a list for a loop to fill. If the items' shape is fully given they start as zeros, and otherwise empty."""

    element_shape: Shape = operand(0, _ELEMENT_SHAPE, least=-1)
    num_elements: int = operand(1, "How many items the list has.", "count", least=0, scalar=True)
    element_dtype: int = attribute(_ELEMENT_TYPE, "type")

    shape_rule = "The list has `num_elements` items."
    numpy = "y = [None if -1 in element_shape else np.zeros(element_shape)] * num_elements"
    aliases = "ONNX SequenceEmpty, TensorFlow TensorArray"
    example = {"item": _ITEM, "element_shape": (2,), "num_elements": 3, "element_dtype": 43, "stage": staging.reserve}

    def infer(self) -> Shape:
        require_length(self.num_elements)
        return (self.num_elements,)

    def compute(self) -> np.ndarray:
        items = np.empty(self.num_elements, object)
        if (known := self.abstract_eval()) and known.shape is not None:
            items[:] = boxed(np.broadcast_to(np.zeros((), known.dtype), known.shape))
        return items

    def abstract_eval(self) -> Items | None:
        if not self.element_dtype:
            return None
        dtype = dtype_numbered(self.element_dtype)
        if self.operands["element_shape"].value is None:
            return Items(dtype, None)
        if -1 in self.element_shape:
            return None
        limits.reserve(self.element_shape, dtype.itemsize, "an item")
        return Items(dtype, self.element_shape)


class Writing(Listing):
    index: int = operand(1, "The place to write, from 0.", least=0, scalar=True)

    def _length_after(self, items: Spec, item: Spec) -> Shape | None:
        require(item.dtype != OPAQUE, "input-type", "{node} stores tensors, but {item} is not one", item=item)
        if known := Items.of(items):
            template = "{node} puts {dtype} from {item} into a list of {other_dtype}"
            require(
                known.dtype == item.dtype, "same-dtype", template, dtype=item.dtype, item=item, other_dtype=known.dtype
            )
        require_length(self.index + 1)
        return (max(items.dims[0], self.index + 1),) if items.dims else None


class TensorListSetItem(Writing):
    """Gives a list like the one that it gets, with one item replaced. Writing past the end makes the list longer.

    This is how a loop collects one result per turn.
    """

    shape_rule = "The list keeps its length, or grows to `index` + 1."
    numpy = """y = list(items) + [None] * (index + 1 - len(items))
y[index] = item"""
    aliases = "ONNX SequenceInsert Loop, TensorFlow TensorArray.write"
    example = {"items": _ROWS, "item": _ITEM, "index": 1, "stage": staging.set_item}

    def infer(self, items: Spec, item: Spec) -> Shape | None:
        _require_list(items)
        return self._length_after(items, item)

    def compute(self, items: np.ndarray, item: np.ndarray) -> np.ndarray:
        return with_item(as_list(items), self.index, item)

    def abstract_eval(self, items: Spec, item: Spec) -> Items:
        return Items(item.dtype, item.dims).common(Items.of(items))


def item_shape(items: Spec) -> Shape:
    """The shape that all items share, as far as inference knows it."""
    known = Items.of(items)
    if known is None or known.shape is None:
        raise Deferred
    return known.shape


def item_dtype(items: Spec, number: int = 0) -> np.dtype:
    known = Items.of(items)
    return known.dtype if known else _declared_dtype(number)


class Reading(Listing):
    index: int = operand(1, "The place to read, from 0.", least=0, scalar=True)

    def _shape_read(self, items: Spec) -> Shape:
        if items.dims and self.operands["index"].value is not None:
            self._require_inside(items.dims[0])
        return item_shape(items)

    def _require_inside(self, length: int) -> None:
        template = "{node} reads item {index}, but the list has {length}"
        require(self.index < length, "index-range", template, index=self.index, length=length)

    def _read(self, items: np.ndarray) -> np.ndarray:
        self._require_inside(len(items))
        template = "{node} reads item {index}, which has not been written"
        require(items[self.index] is not None, "unwritten-item", template, index=self.index)
        return items[self.index]


class TensorListGetItem(Reading):
    """Takes one item out of a list, such as the step of a sequence that this turn of a loop works on."""

    element_shape: Shape = operand(2, _ELEMENT_SHAPE, default=(-1,))
    element_dtype: int = attribute(_ELEMENT_TYPE, "type")

    shape_rule = "The output has the item's shape. If the items differ, only a run can tell."
    numpy = "y = items[index]"
    aliases = "ONNX SequenceAt, TensorFlow TensorArray.read"
    example = {
        "items": _ROWS,
        "index": 1,
        "element_shape": (2,),
        "stage": partial(staging.read_list, "TensorListGetItem"),
    }

    def infer(self, items: Spec) -> Shape:
        _require_list(items)
        return self._shape_read(items)

    def dtypes(self, items: Spec) -> np.dtype:
        return item_dtype(items, self.element_dtype)

    def compute(self, items: np.ndarray) -> np.ndarray:
        return self._read(as_list(items))


class TensorListStack(Listing):
    """Stacks the items of a list along a new first axis, once a loop has filled it. Unwritten items count as zeros."""

    element_shape: Shape = operand(1, _ELEMENT_SHAPE, default=(-1,))
    num_elements: int = attribute("How many items the list must have. -1 allows any number.", "count", least=-1)
    element_dtype: int = attribute(_ELEMENT_TYPE, "type")

    shape_rule = "The list's length, then the shape that all its items must share."
    numpy = "y = np.stack(list(items))"
    aliases = "ONNX ConcatFromSequence, PyTorch stack, TensorFlow TensorArray.stack"
    example = {
        "items": _ROWS,
        "element_shape": (2,),
        "num_elements": 3,
        "stage": partial(staging.read_list, "TensorListStack"),
    }

    def infer(self, items: Spec) -> Shape | None:
        _require_list(items)
        if items.shape:
            template = "{node} expects {count} items, but {x} has {length}"
            facts = {"count": self.num_elements, "x": items, "length": items.shape[0]}
            require(self.num_elements in (-1, items.shape[0]), "list-length", template, **facts)
        return items.shape + self._as_declared(item_shape(items)) if items.size else None

    def _as_declared(self, shape: Shape) -> Shape:
        if all(spec.value is not None for spec in self.operands.values()):
            template = "{node} declares items of shape {declared}, but those of {x} are {item}"
            facts = {"declared": self.element_shape, "x": self.inputs[0], "item": shape}
            require(_allowed(shape, self.element_shape), "item-shape", template, **facts)
        return shape

    def dtypes(self, items: Spec) -> np.dtype:
        return item_dtype(items, self.element_dtype)

    def compute(self, items: np.ndarray) -> np.ndarray:
        written = {place: item for place, item in enumerate(as_list(items)) if item is not None}
        if not written:
            known = min(self.element_shape, default=0) >= 0
            template = "{node} stacks {length} item(s), but none has been written and their shape is not declared"
            require(known or not len(items), "unwritten-item", template, length=len(items))
        first = next(iter(written.values()), None)
        if first is None:
            shape = self.element_shape if known else ()
            dtype = _declared_dtype(self.element_dtype)
        else:
            shape = self._as_declared(first.shape)
            dtype = first.dtype
        limits.reserve((len(items), *shape), dtype.itemsize, "an output")
        y = np.zeros((len(items), *shape), dtype)
        for place, item in written.items():
            template = "{node} needs items of one shape, but the first is {shape} and item {place} is {other_shape}"
            require(item.shape == shape, "same-shape", template, shape=shape, place=place, other_shape=item.shape)
            y[place] = item
        return y
