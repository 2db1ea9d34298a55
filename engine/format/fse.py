"""Decodes finite state entropy (tANS): each state gives a value and, with a few more bits, the next state.

That chain is serial, but self-synchronising: a decoder that starts anywhere in any state soon reaches the true states.
So many speculative decoders ("scouts") run in parallel in numpy, and the true one copies a scout's path once they meet.
"""

import math
import struct
from typing import NamedTuple

import numpy as np

from engine.format.packing import intact

_HEADER = struct.Struct("<HHI")
_MOST_STATE_BITS = 16
_SCOUT_REACH = 1.6  # times the distance to the next scout, which needs about 1,000 steps to synchronise
_FEWEST_SCOUTS = 80  # below this, numpy's cost per call outweighs the gain
_SERIAL_STEPS = 256  # decoded in Python before the next look for a scout


class _Table(NamedTuple):
    """By state: its symbol, how many bits to read, and what to add to those for the next state."""

    symbols: np.ndarray
    widths: np.ndarray
    bases: np.ndarray


def decoded(data: np.ndarray, count: int, dtype: str) -> np.ndarray:
    intact(data.size >= _HEADER.size, "ends too soon")
    symbols, state_bits, words = _HEADER.unpack_from(data.data)
    column = (symbols + 1) // 2 * 8  # bytes of the frequencies, and of the values, padded to 8
    start = _HEADER.size + 2 * column
    intact(start + 8 * words < data.size, "ends too soon")
    frequencies = np.frombuffer(data.data, "<u4", symbols, _HEADER.size).astype(np.int64)
    values = np.frombuffer(data.data, dtype, symbols, _HEADER.size + column)
    used = int(data[start + 8 * words])  # bits of the last word
    intact(state_bits <= _MOST_STATE_BITS and frequencies.sum() == 2**state_bits, "has an impossible table")
    intact(used <= 64, "has an impossible ending")
    others = 1 - frequencies.max() / 2**state_bits  # the probability of all but the commonest symbol
    if not others:
        return np.full(count, values[frequencies.argmax()])
    intact(count * others <= 8 * 64 * words, "ends too soon")  # even the commonest symbol costs part of a bit
    stream = np.frombuffer(data.data, "<u8", words, start)[::-1].tobytes()
    table = _table(frequencies, state_bits)
    states = _Decoder(table, stream, 64 - used + state_bits, count).states(state_bits)
    return values[table.symbols][states[::-1]]


def _table(frequencies: np.ndarray, state_bits: int) -> _Table:
    size = 2**state_bits
    stride = size // 2 + size // 8 + 3
    ranks = np.arange(size)
    intact(stride % 2, "has an impossible table")
    in_order = np.repeat(np.arange(frequencies.size), frequencies)
    symbols = np.empty(size, np.int64)
    counters = np.empty(size, np.int64)
    symbols[ranks * stride % size] = in_order
    counters[np.argsort(symbols, kind="stable")] = ranks + (2 * frequencies - frequencies.cumsum())[in_order]
    widths = state_bits + 1 - np.frexp(counters)[1].astype(np.int64)
    return _Table(symbols, widths, (counters << widths) - size)


class _Decoder:
    def __init__(self, table: _Table, stream: bytes, first: int, count: int) -> None:
        self.table = table
        self.first = first
        self.count = count
        self.end = 8 * len(stream)
        self.stream = stream + bytes(8)
        self.moves = list(zip(table.bases.tolist(), (2**table.widths - 1).tolist(), table.widths.tolist()))
        intact(first <= self.end, "ends too soon")
        scouts = math.isqrt(count) // 4  # more would take fewer steps each, but waste more on synchronising
        self.spacing = (self.end - first) // max(scouts, 1) + 1  # in bits
        self.paths = self._scouted(scouts if scouts >= _FEWEST_SCOUTS else 0)

    def _scouted(self, scouts: int) -> np.ndarray:
        """The states that each scout goes through, one row per scout."""
        paths = np.zeros((int(_SCOUT_REACH * self.count / scouts) if scouts else 0, scouts), np.uint16)
        windows = np.ndarray(len(self.stream) - 3, "<u4", self.stream, 0, (1,)).copy()
        _, widths, bases = self.table
        masks = 2**widths - 1
        places = self.first + self.spacing * np.arange(scouts)
        states = np.zeros(scouts, np.int64)
        for row in paths[1:]:
            bits = windows.take(places >> 3, mode="clip") >> (places & 7) & masks.take(states)
            places += widths.take(states)
            row[:] = states = bases.take(states) + bits
        return np.ascontiguousarray(paths.T)

    def states(self, state_bits: int) -> np.ndarray:
        """The state behind each element, in the order of decoding."""
        found = np.empty(self.count, np.uint16)
        state = self._bits(self.first - state_bits, 4) & 2**state_bits - 1
        done = 0
        place = self.first
        while done < self.count:
            path = self._adopted(place, state)
            path = (self._walked(place, state) if path is None else path)[: self.count - done + 1]
            widths = self.table.widths.take(path[:-1])
            found[done : done + widths.size] = path[:-1]
            done = done + widths.size
            place = place + int(widths.sum())
            state = int(path[-1])
            intact(place - widths[-1] <= self.end, "ends too soon")
        return found

    def _bits(self, place: int, size: int) -> int:
        return int.from_bytes(self.stream[place >> 3 : (place >> 3) + size], "little") >> (place & 7)

    def _adopted(self, place: int, state: int) -> np.ndarray | None:
        """The rest of the nearest earlier scout's path, if that scout was in this state at this bit position."""
        scout, distance = divmod(place - self.first, self.spacing)
        if scout >= len(self.paths):
            return None
        path = self.paths[scout]
        widths = self.table.widths.take(path[:-1])
        meetings = np.flatnonzero((widths.cumsum() - widths == distance) & (path[:-1] == state))
        return path[meetings[0] :] if meetings.size else None

    def _walked(self, place: int, state: int) -> np.ndarray:
        """The next states, decoded serially."""
        bits = self._bits(place, _SERIAL_STEPS * _MOST_STATE_BITS // 8 + 1)
        moves = self.moves
        path = [state]
        for _ in range(_SERIAL_STEPS):
            base, mask, width = moves[state]
            path.append(state := base + (bits & mask))
            bits >>= width
        return np.array(path)
