"""Sizes past which work is refused before it starts. docs/limits.md lists them."""

import math
import os
from collections.abc import Iterable

from engine.base.errors import UsageError, Violation

FILE_BYTES = 2**31 - 1  # the most that a flatbuffer can address
NODES = 1_000_000
INPUTS = 4096
RANK = 16
STORED_RANK = 64  # numpy's limit; a file that stores more axes is damaged
TENSOR_BYTES = 2**31
RUN_BYTES = 2**33
LOOP_TURNS = 10_000
RUN_STEPS = 2 * NODES
RUN_MULTIPLY_ADDS = 10**13
RUN_CELLS = 2 * 10**11  # read or written
TURN_CELLS = 5 * 10**8  # written in one iteration of a loop; about 30 times what ResNet-50 writes
PASS_CELLS = 4000  # the fixed overhead of one numpy call, in cells
CHECK_ROUNDS = 64  # over the whole graph, until the shapes in its loops and calls have settled


def memory_budget() -> int:
    """The bytes of weights and tensors to keep, as the environment sets them."""
    text = os.environ.get("SPORESCOPE_MEMORY_MB", "").strip() or "1024"
    if not text.isdecimal() or len(text) > 12:
        raise UsageError(f"SPORESCOPE_MEMORY_MB is a whole number of megabytes, such as 4096, not {text!r}.")
    return int(text) * 2**20


def in_units(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB"):
        if size < 1024:
            return f"{size:.0f} {unit}" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.3g} EiB"


def reserve(shape: Iterable[int], item_bytes: int, what: str = "scratch space") -> None:
    """Refuse an array that is too large. Kernels call this before they allocate more than their inputs and outputs."""
    shape = tuple(shape)
    if len(shape) > RANK:
        facts = {"what": what, "rank": len(shape), "limit": RANK}
        raise Violation("too-large", "{node} needs {what} with {rank} axes, and the limit is {limit}", facts)
    # numpy refuses huge sizes even beside an axis of size 0, so those still count.
    size = (math.prod(shape) or math.prod(filter(None, shape))) * item_bytes
    if size > TENSOR_BYTES:
        needed = in_units(min(int(size), 2**999))  # a traced size is an int that does not divide into a float
        facts = {"what": what, "shape": shape, "size": needed, "limit": in_units(TENSOR_BYTES)}
        raise Violation("too-large", "{node} needs {what} of shape {shape}: {size}, over the limit of {limit}", facts)
