"""Reads .npy and .npz files, checking a header before its values are touched. Nothing is ever unpickled."""

import io
import math
from collections.abc import Callable
from tokenize import TokenError
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from engine.base.errors import UsageError
from engine.base.limits import RANK
from engine.files import limits
from engine.files.file import File

_HEADER_BYTES = 4096
# The header is a Python literal, so numpy passes on whatever the parser raises.
_DAMAGE = (ValueError, TypeError, LookupError, SyntaxError, TokenError, OverflowError, RecursionError, MemoryError)


class Stored(NamedTuple):
    """An array in an .npz, which is unpacked only when it is asked for."""

    name: str  # for messages
    size: int
    read: Callable[[int], bytes]

    def array(self) -> np.ndarray:
        return _read(self.name, self.size, self.read)


def npy_array(file: File) -> np.ndarray:
    return _read(file.name, file.size, file.head)


def npz_arrays(file: File) -> dict[str, Stored]:
    from engine.files.archive import members

    keyed = {member.path.removesuffix(".npy"): member for member in members(file)}
    return {key: Stored(f"{key} in {file.name}", member.size, member.read) for key, member in keyed.items()}


def _read(name: str, size: int, read: Callable[[int], bytes]) -> np.ndarray:
    """`read(n)` gives the first n of the file's `size` bytes."""
    head = io.BytesIO(read(_HEADER_BYTES))
    try:
        first_version = npy_format.read_magic(head) == (1, 0)
        read_header = npy_format.read_array_header_1_0 if first_version else npy_format.read_array_header_2_0
        shape, fortran_order, dtype = read_header(head)
    except _DAMAGE as error:
        cause = "it is damaged, or was written by tofile and should be named .bin"
        raise UsageError(f"{name} has no valid .npy header: {cause}.") from error
    if dtype.kind not in "fiub":
        held = "pickled objects, which are never loaded" if dtype.hasobject else f"{dtype.name} values"
        raise UsageError(f"{name} holds {held}: save one array of real numbers with numpy.save.")
    if len(shape) > RANK or min(shape, default=0) < 0:
        raise UsageError(f"{name} is damaged: its header has a negative size or more than {RANK} axes.")
    limits.require_within(name, math.prod(filter(None, shape)) * dtype.itemsize, limits.UNPACKED_BYTES)
    needed = math.prod(shape) * dtype.itemsize
    held_bytes = size - head.tell()
    if needed != held_bytes:
        cause = "it was cut short" if held_bytes < needed else "several arrays were saved to it"
        raise UsageError(
            f"{name} has {held_bytes:,} bytes of values where {dtype} {list(shape)} takes {needed:,}: {cause}."
        )
    flat = np.frombuffer(read(size), dtype, offset=head.tell())
    array = flat.reshape([int(n) for n in shape], order="F" if fortran_order else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)
