"""The parts of a model, as the file has them. Indices are their only identity, since names can repeat."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from engine.format.layout import TYPE_NUMBERS
from engine.format.read import LazyRows, Row
from engine.format.source import Blob

Shape = tuple[int, ...]


class Tensor(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    shape: Shape | None  # None on a result whose shape the file does not store; -1 marks a dynamic size
    dtype: np.dtype  # object for anything that is not an array of numbers
    format: str = "NHWC"
    data: Blob | None = None  # set on constants only
    quantisation: LazyRows | tuple[Row, ...] = ()  # QuantParam tables; a field at its default is absent
    compression: str = "NONE"  # a WeightQuantCompressType, or HUFFMAN
    clusters: tuple[float, ...] = ()  # the values of clustered weights
    channel_axis: int | None = None  # where the file's version, and not the operator, settles it
    foreign_type: int | None = None  # the file's number for a type that is neither numbers nor a list

    def holding(self, array: np.ndarray) -> "Tensor":
        """This tensor as a constant with these values."""
        assert array.dtype in TYPE_NUMBERS
        return self._replace(shape=array.shape, dtype=array.dtype, data=Blob.of(array.tobytes()), compression="NONE")


class Node(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    kind: str
    attributes: Mapping[str, Any]  # stored fields only; enums by name, vectors as tuples, Vec2D as a tuple of rows
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    quant_type: str = "QUANT_NONE"


class Subgraph(NamedTuple):
    name: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    nodes: tuple[int, ...]  # in an order in which they can run; those on or behind a cycle come last
    listed: tuple[int, ...] | None = None  # the tensors that the file lists for it


def fits(shape: Shape, declared: Shape) -> bool:
    """Whether a shape is one that `declared` allows, where -1 stands for any size."""
    return len(shape) == len(declared) and all(wanted in (size, -1) for size, wanted in zip(shape, declared))
