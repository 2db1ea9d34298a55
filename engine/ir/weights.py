"""The values of constants, decoded when they are first needed."""

import math
from collections.abc import Hashable

import numpy as np

from engine.base import limits, memory
from engine.base.errors import Violation, require
from engine.format import fse, huffman, packing
from engine.format.schema import STRING_TYPE
from engine.ir.graph import Tensor

_PACKINGS = ("BITPACKING", "INDEXING", "SPARSE")
_READ_BYTES = 2**15  # that could be read in the time that one more read takes
_FSE_VALUES = {"FSE": "<f4", "FSE_INT": "<i4"}


def check_storage(tensor: Tensor) -> None:
    """Require, without reading them, that a constant's bytes can be what its shape and type say."""
    assert tensor.data is not None and tensor.shape is not None
    if tensor.shape and min(tensor.shape) < 0:
        raise _bad_constant(tensor, "whose shape {shape} has a negative size")
    if tensor.foreign_type not in (None, STRING_TYPE):
        raise _bad_constant(tensor, "which has the unknown data type {number}", number=tensor.foreign_type)
    limits.reserve(tensor.shape, tensor.dtype.itemsize, "a constant")
    needed = math.prod(tensor.shape) * tensor.dtype.itemsize
    coding = _coding(tensor)
    if tensor.dtype.kind == "O" or (coding == "NONE" and tensor.data.size == needed):
        return
    if coding == "NONE":
        raise _bad_constant(tensor, "which has {size} bytes where {dtype} {shape} takes {needed}", needed=needed)
    template = "{node} reads {name}, stored with {coding}, which the engine does not read: convert the model without it"
    known = coding in (*_PACKINGS, *_FSE_VALUES, "HUFFMAN")
    require(known, "unsupported-storage", template, name=tensor.name, coding=f"compression {coding}")
    limits.reserve(tensor.shape, 4, "a decoded constant")
    if tensor.dtype.kind != ("f" if coding == "FSE" else "i") or (coding == "HUFFMAN" and tensor.dtype != np.int8):
        raise _bad_constant(tensor, "whose type {dtype} cannot be stored as {coding}", coding=coding)
    if coding in _PACKINGS and not 1 <= _bits(tensor) <= min(8 * tensor.dtype.itemsize, 16):
        raise _bad_constant(tensor, "whose type {dtype} cannot be packed in {bits} bits", bits=_bits(tensor))
    if coding == "BITPACKING" and tensor.data.size < (needed := -(-math.prod(tensor.shape) * _bits(tensor) // 8)):
        template = "which has {size} bytes where {shape} in {bits} bits takes {needed}"
        raise _bad_constant(tensor, template, bits=_bits(tensor), needed=needed)


def _bad_constant(tensor: Tensor, words: str, **facts: object) -> Violation:
    assert tensor.data is not None
    facts |= {"name": tensor.name, "shape": tensor.shape, "dtype": tensor.dtype, "size": tensor.data.size}
    return Violation("constant-data", "{node} reads the constant {name}, " + words, facts)


def _bits(tensor: Tensor) -> int:
    return tensor.quantisation[0].get("numBits", 8) if tensor.quantisation else 0


def _coding(tensor: Tensor) -> str:
    if tensor.compression == "FSE_INFER":  # the same stream, followed by marks for decoding it in parts
        return "FSE" if tensor.dtype.kind == "f" else "FSE_INT"
    if tensor.compression != "NONE" or tensor.dtype.char not in "bh":
        return tensor.compression
    # The runtime unpacks such a number of bits whether or not the file says that they are packed.
    return "BITPACKING" if 0 < _bits(tensor) < 16 and _bits(tensor) != 8 else "NONE"


def memory_key(tensor: Tensor) -> Hashable:
    assert tensor.data is not None
    return tensor.data.key, tensor.dtype, tensor.shape


def stored_values(tensor: Tensor, checked: bool = False, passing: bool = False) -> np.ndarray:
    """The read-only array of a constant, decompressed but still in its stored dtype.

    `checked` says that it has passed `check_storage`. `passing` says that it may never be needed again: a plain weight
    is then kept only from its second reading, since fresh memory to keep it in costs more than reading it again.
    """
    assert tensor.data is not None
    if _is_plain(tensor) and (tensor.data.at_hand is not None or (passing and tensor.data.is_unread)):
        return _decode(tensor, checked)
    return memory.remember(memory_key(tensor), lambda: _decode(tensor, checked), tensor.data.source)


def stored_rows(tensor: Tensor, rows: np.ndarray | None) -> np.ndarray:
    """Like `stored_values` in passing, for a reader of only these rows. The others may be 0."""
    assert tensor.data is not None and tensor.shape
    if rows is None or rows.size * _READ_BYTES > tensor.data.size or not (_is_plain(tensor) and tensor.data.is_unread):
        return stored_values(tensor, passing=True)
    data = tensor.data.read_rows(set(rows.ravel().tolist()), tensor.data.size // tensor.shape[0])
    return np.ndarray(tensor.shape, tensor.dtype, data)


def _is_plain(tensor: Tensor) -> bool:
    return tensor.compression == "NONE" and not tensor.quantisation and tensor.dtype.char != "e"


def _decode(tensor: Tensor, checked: bool) -> np.ndarray:
    assert tensor.data is not None and tensor.shape is not None
    if not checked:
        check_storage(tensor)
    if tensor.dtype.kind == "O":
        return np.empty(0, object)
    data = tensor.data.read()
    coding = _coding(tensor)
    if coding == "NONE":
        data.flags.writeable = False
        return np.ndarray(tensor.shape, tensor.dtype, data)
    try:
        values = _decompressed(tensor, data, coding, math.prod(tensor.shape))
    except Violation as violation:
        raise Violation(violation.rule, violation.template, {**violation.facts, "name": tensor.name}) from None
    return values.astype(tensor.dtype, copy=False).reshape(tensor.shape)


def _decompressed(tensor: Tensor, data: np.ndarray, coding: str, count: int) -> np.ndarray:
    if coding == "HUFFMAN":
        return huffman.decoded(data, count)
    if coding in _FSE_VALUES:
        values = fse.decoded(data, count, _FSE_VALUES[coding])
        packing.intact(coding == "FSE" or (values.astype(tensor.dtype) == values).all(), "does not fit its type")
        return values
    if coding == "SPARSE":
        zero_points = np.array([row.get("zeroPoint", 0) for row in tensor.quantisation])
        return packing.sparse(data, count, _bits(tensor), zero_points)
    return (packing.indexed if coding == "INDEXING" else packing.unpacked)(data, count, _bits(tensor))
