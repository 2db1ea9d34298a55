"""Changes a file without decoding the rest of it, so that nothing unknown is lost and no weight is held in memory.

Offsets only point forward. So a new header holds copies of the tables between the root and each change, and all else
in them points into the old bytes that follow. A header of an earlier save is folded into the new one.

A field that the layout does not know is copied as it is, unless it might be an offset. Then its table cannot move: it
is overwritten where it lies, and what it newly refers to goes into a trailer.
"""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from flatbuffers import packer

from engine.base.errors import UsageError
from engine.format.read import Reader, reading
from engine.format.schema import IDENTIFIER, ROOT, SCALARS, schema_fields
from engine.format.source import Source, overlay
from engine.format.write import DATA_ALIGNMENT, Encoder, Inline, is_leaf, kind_of, packed

_HEADER_ALIGNMENT = 64
_MARK = b"Sporescope\0\0"
_OPENING = struct.Struct("<I4s12sI")  # the root, the identifier, the mark and the header's size
_CHUNK_BYTES = 2**23


class Patch(dict[Any, Any]):
    """Changes to a stored table by field, or to a vector of tables by place. None removes a field."""


class Splice(NamedTuple):
    source: Source
    header: bytes = b""
    start: int = 0  # of the old bytes that are kept
    overwrites: tuple[tuple[int, bytes], ...] = ()
    trailer: bytes = b""

    @property
    def size(self) -> int:
        return len(self.header) + self.source.size - self.start + len(self.trailer)

    def chunks(self) -> Iterator[bytes | memoryview]:
        yield self.header
        for start in range(self.start, self.source.size, _CHUNK_BYTES):
            chunk = self.source.read(start, min(_CHUNK_BYTES, self.source.size - start))
            if self.overwrites:
                chunk = chunk.copy()
                overlay(chunk.data, start, self.overwrites)
            yield chunk.data
        yield self.trailer

    def displaced(self) -> list[tuple[int, bytes]]:
        """The old bytes that the new file does not have."""
        runs = [(0, self.start), *((at, len(content)) for at, content in self.overwrites)]
        return [(at, self.source.read(at, size).tobytes()) for at, size in runs]


class _Pinned(Exception):
    """A table cannot be copied."""

    def __init__(self, table: str) -> None:
        self.table = table


def spliced(source: Source, patch: Patch) -> Splice:
    if not patch:
        return Splice(source)
    with reading(source) as reader:
        start = _earlier_header(reader)
        overwriter = _Overwriter(reader, start)
        copier = _Copier(reader, start, start, overwriter)
        try:
            header = copier.header(copier.carry(ROOT, reader.follow(0), patch))
        except _Pinned as pinned:
            raise UsageError(
                f"{source.name} has a {pinned.table} table with a field from a newer format, which this edit would"
                " lose: make the change in the source model and convert it again."
            ) from None
        return Splice(source, header, start, *overwriter.finish())


def _earlier_header(reader: Reader) -> int:
    if reader.size < _OPENING.size:
        return 0
    _, _, mark, size = _OPENING.unpack(reader.raw(0, _OPENING.size))
    ours = mark == _MARK and size % _HEADER_ALIGNMENT == 0 and size + 8 <= reader.size
    return size if ours and reader.raw(size + 4, 4) == IDENTIFIER else 0


def _stored(reader: Reader, table: int) -> dict[int, tuple[int, int]]:
    """By slot, where each field of a table lies, and how much room it has before the next."""
    size, *offsets = reader.vtable(reader.vtable_at(table))
    starts = sorted(filter(None, offsets))
    ends = dict(zip(starts, [*starts[1:], size]))
    return {slot: (table + offset, max(ends[offset] - offset, 1)) for slot, offset in enumerate(offsets) if offset}


def _referent(reader: Reader, table: str, at: int, field: str) -> str:
    slot = schema_fields(table)[field]
    return kind_of(slot, reader.table(table, at)) if slot.type == "union" else slot.type


class _Copier(Encoder):
    """Refers to old objects from `kept` on, and copies those before it."""

    def __init__(self, reader: Reader, kept: int, vetted: int, overwriter: "_Overwriter | None" = None) -> None:
        super().__init__()
        self.reader, self.kept, self.overwriter = reader, kept, overwriter
        self.vetted = vetted  # tables before this were copied by an earlier save, so they can move

    def carry(self, kind: str, at: int, patch: Patch | None = None) -> int:
        if at >= self.kept and not patch:
            return self.kept - at
        if is_leaf(kind):
            return self.put(kind, self.reader.leaf(kind, at))
        patch = patch or Patch()
        if kind.startswith("["):
            item, entries = kind[1:-1], self.reader.entries(at)
            old = [self.carry(item, entry, patch.get(place)) for place, entry in enumerate(entries)]
            return self.vector(old + [self.put(item, patch[place]) for place in sorted(patch) if place >= len(old)])
        try:
            return self._copy(kind, at, patch)
        except _Pinned:
            if not (self.overwriter and at >= self.kept and self.overwriter.change(kind, at, patch)):
                raise
            return self.kept - at

    def _copy(self, table: str, at: int, patch: Patch) -> int:
        stored, known = _stored(self.reader, at), {slot.slot: slot for slot in schema_fields(table).values()}
        fields: dict[int, Inline | int] = {}
        for number in sorted(stored.keys() - known.keys()):
            place, room = stored[number]
            if at >= self.vetted and self._might_be_offset(place, room):
                raise _Pinned(table or "operator's")
            fields[number] = Inline(self.reader.raw(place, min(room, 8)), min(place & -place, 8))
        for number, slot in known.items():
            change = patch.get(slot.name, Patch())
            if number not in stored or not isinstance(change, Patch):
                if slot.type == "union" and change:  # an operator whose table was left out
                    fields[number] = self.put(_referent(self.reader, table, at, slot.name), change)
                elif slot.name in patch:
                    fields |= self.fields(table, {slot.name: change})
            elif slot.type in SCALARS:
                width = SCALARS[slot.type].bytewidth
                fields[number] = Inline(self.reader.raw(stored[number][0], width), width)
            else:
                kind = _referent(self.reader, table, at, slot.name)
                fields[number] = self.carry(kind, self.reader.follow(stored[number][0]), change)
        return self.table(fields)

    def _might_be_offset(self, place: int, room: int) -> bool:
        if room < 4 or place % 4:
            return False
        target = self.reader.follow(place)
        return place < target <= self.reader.size - 4 and target % 4 == 0

    def header(self, root: int) -> bytes:
        self.builder.Prep(_HEADER_ALIGNMENT, _OPENING.size)
        size = self.builder.Offset() + _OPENING.size
        return _OPENING.pack(size - root, IDENTIFIER, _MARK, size) + self.written()


class _Overwriter:
    def __init__(self, reader: Reader, vetted: int) -> None:
        self.reader, self.trailer = reader, _Copier(reader, reader.size, vetted)
        self.values: list[tuple[int, bytes]] = []
        self.offsets: list[tuple[int, int]] = []  # where each lies, and what it leads to in the trailer

    def change(self, kind: str, at: int, patch: Patch) -> bool:
        """Change an object where it lies, unless it would have to gain or lose a field or an entry."""
        if kind.startswith("["):
            if max(patch) >= self.reader.length(at):
                return False
            for place, change in patch.items():
                self._repoint(kind[1:-1], at + 4 + 4 * place, change)
            return True
        stored, known = _stored(self.reader, at), schema_fields(kind)
        patch = Patch({name: new for name, new in patch.items() if new is not None or known[name].slot in stored})
        if any(
            known[name].slot not in stored or (new is None and known[name].type not in SCALARS)
            for name, new in patch.items()
        ):
            return False
        for name, new in patch.items():
            slot, place = known[name], stored[known[name].slot][0]
            if slot.type in SCALARS:
                self.values.append((place, packed(slot, slot.default if new is None else new)))
            else:
                self._repoint(_referent(self.reader, kind, at, name), place, new)
        return True

    def _repoint(self, kind: str, place: int, new: Any) -> None:
        old = self.reader.follow(place)
        if not isinstance(new, Patch):
            self.offsets.append((place, self.trailer.put(kind, new)))
        elif not self.change(kind, old, new):
            self.offsets.append((place, self.trailer.carry(kind, old, new)))

    def finish(self) -> tuple[tuple[tuple[int, bytes], ...], bytes]:
        """The overwrites and the trailer."""
        trailer = self.trailer.written() if self.offsets else b""
        if trailer:
            trailer = bytes(-(self.reader.size + len(trailer)) % DATA_ALIGNMENT) + trailer
        end = self.reader.size + len(trailer)
        offsets = [(place, packer.uoffset.pack(end - target - place)) for place, target in self.offsets]
        return (*self.values, *offsets), trailer
