"""Integer weights that are stored in fewer bits: packed, through a palette, or sparsely."""

import numpy as np

from engine.base.errors import require

_WIDEST = 32


def intact(holds: object, why: str) -> None:
    """Require that compressed data are undamaged. `engine.ir.weights` adds the constant's name to the facts."""
    require(holds, "constant-data", "{node} reads the constant {name}, whose compressed data {why}", why=why)


class _Bits:
    """A bit stream that is read from the front."""

    def __init__(self, data: np.ndarray, low_first: bool = False) -> None:
        self.bytes = np.concatenate([data, np.zeros(8, np.uint8)])
        self.place = 0
        self.end = 8 * data.size
        self.low_first = low_first

    def take(self, count: int, width: int) -> np.ndarray:
        """The next `count` unsigned fields."""
        start = self.place
        self.place = self.place + count * width
        intact(width <= _WIDEST, f"has fields of {width} bits")
        intact(self.place <= self.end, "ends too soon")
        fields = np.zeros(count, np.uint32 if width > 16 else np.uint16)
        # Every eighth field lies at the same bit of a byte, `width` bytes further on.
        for phase in range(min(count, 8) if width else 0):
            byte, bit = divmod(start + phase * width, 8)
            lane = fields[phase::8]
            words = np.ndarray(lane.shape, "<u8" if self.low_first else ">u8", self.bytes.data, byte, (width,))
            lane[:] = words >> np.uint64(bit if self.low_first else 64 - bit - width) & np.uint64(2**width - 1)
        return fields

    def number(self, width: int) -> int:
        return int(self.take(1, width)[0])

    def signed(self, count: int, width: int) -> np.ndarray:
        return (self.take(count, width) - np.uint16(2 ** (width - 1))).view(np.int16)

    def through_palette(self, count: int, width: int) -> np.ndarray:
        palette = self.signed(self.number(width) or 2**width, width)
        indices = self.take(count, (palette.size - 1).bit_length())
        intact(indices.max(initial=0) < palette.size, "refers past the end of its palette")
        return palette[indices]


def unpacked(data: np.ndarray, count: int, bits: int) -> np.ndarray:
    return _Bits(data, low_first=True).signed(count, bits)


def indexed(data: np.ndarray, count: int, bits: int) -> np.ndarray:
    return _Bits(data).through_palette(count, bits)


def sparse(data: np.ndarray, count: int, bits: int, zero_points: np.ndarray) -> np.ndarray:
    """Elements that are not stored get their channel's zero point. The channels are consecutive and equally long."""
    stream = _Bits(data)
    gap_width = stream.number(8)
    entries = stream.number(32)
    intact(entries <= count, "has more entries than its shape has elements")
    intact(count % zero_points.size == 0, "does not divide among its channels")
    stored = stream.through_palette(entries, bits)
    places = np.cumsum(stream.take(entries, gap_width).astype(np.int64) + 1) - 1
    intact(places.max(initial=-1) < count, "runs past the end of its shape")
    values = np.repeat(zero_points.astype(np.int16), count // zero_points.size)
    values[places] = stored
    return values
