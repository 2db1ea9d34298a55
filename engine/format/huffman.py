"""Huffman-coded int8 weights: the keys as decimal text, `#`, their codes as binary text, `#`, and the bits."""

import re
from functools import cache

import numpy as np

from engine.format.packing import intact

_END = 128  # the key that closes the stream
_HEADER = re.compile(rb"([-\d ]{1,2000})#([01 ]{1,70000})#")


def decoded(data: np.ndarray, count: int) -> np.ndarray:
    header = _HEADER.match(data.data)
    intact(header, "has no table of codes")
    assert header
    keys = header[1].split()
    codes = header[2].decode().split()
    intact(len(keys) == len(codes) and all(re.fullmatch(rb"-?\d{1,3}", key) for key in keys), "has an impossible table")
    table = dict(zip(codes, map(int, keys)))
    prefixes = {code[:length] for code in codes for length in range(len(code))}
    intact(len(prefixes) <= 2 * _END + 1 and prefixes.isdisjoint(table), "has an impossible table")

    @cache
    def read_byte(pending: str, byte: int) -> tuple[bytes, str | None]:
        """The values that a byte completes, and the bits left over, or None at the end."""
        values = bytearray()
        for bit in f"{byte:08b}":
            pending += bit
            if pending not in prefixes:
                intact(pending in table, "holds a code that its table lacks")
                if table[pending] == _END:
                    return bytes(values), None
                values.append(table[pending] & 255)
                pending = ""
        return bytes(values), pending

    found = bytearray()
    state: str | None = ""
    for byte in data[header.end() :].tobytes():
        values, state = read_byte(state, byte)
        found += values
        if state is None or len(found) > count:
            break
    intact(len(found) == count, "ends too soon" if len(found) < count else "runs past the end of its shape")
    return np.frombuffer(found, np.int8)
