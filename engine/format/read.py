"""Decodes any table of the schema into a dict of its stored fields, checking every offset on the way."""

import mmap
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, lru_cache, partial
from io import FileIO
from typing import Any, Self

from flatbuffers import packer

from engine.base.errors import ModelFileError
from engine.base.tuples import quick_maker
from engine.format.schema import ENUM_NAMES, OPERATOR_KINDS, SCALARS, schema_fields
from engine.format.source import Blob, Source

Table = dict[str, Any]
UNKNOWN = "(unknown)"  # the key under which a table lists its stored slots that the schema lacks

_PAGE_BITS = 12
_PAGE = 1 << _PAGE_BITS
_CHUNK_BITS = 8
_CHUNK = 1 << _CHUNK_BITS  # nearly all tables, names and vectors are shorter
_AT_HAND_BYTES = 256
_TABLE_COST = 16  # these three are in bytes of the decoding budget, `Reader._work`
_LAZY_COST = 48
_MOST_WORK = 2**29
_unsigned = packer.uoffset.unpack_from
_signed = packer.soffset.unpack_from
_new_blob = quick_maker(Blob)

# For a vector: the bytes of an item, whether a long one is left unread, and what decodes so many items from a start.
Decoder = tuple[int, bool, Callable[[int, int], Any]]
# How to decode all tables that share a vtable. It is a plain tuple, since a named one unpacks far more slowly.
_Plan = tuple[
    struct.Struct,  # all inline fields at once
    tuple[str, ...],  # their names
    list[tuple[str, dict[int, str]]],  # the enums among them, with their words
    list[tuple[str, int, *Decoder]],  # the vectors and strings, with their offsets
    list[tuple[str, int, str]],  # the tables, with their offsets and types; none for the operator's own
    tuple[int, ...],  # the stored slots that the schema lacks
]


class Reader:
    """Reads only the pages of a file that hold tables, so that weights cost nothing until they are used."""

    def __init__(self, source: Source, file: FileIO | None) -> None:
        self.source = source
        self.size = source.size
        self.found_unknown = False  # whether any table has stored a slot that the schema lacks
        self._file = file
        self.bytes: Any = mmap.mmap(-1, source.size + 1, access=mmap.ACCESS_COPY) if file else source.content
        self._loaded = bytearray([file is None]) * ((source.size >> _PAGE_BITS) + 1)
        # Chunks from which a chunk's length can be read unchecked, since they and the next are loaded and in the file.
        self._safe: set[int] = set()
        self._plans: dict[tuple[int, str], _Plan] = {}
        # A budget in bytes: offsets may all lead to one large object, so that a small file would decode without end.
        self._work = min(16 * source.size + 2**16, _MOST_WORK)

    @classmethod
    @contextmanager
    def of(cls, source: Source) -> Iterator[Self]:
        with nullcontext() if source.path is None else source.opened() as file:
            reader = cls(source, file)
            yield reader
        reader._plans.clear()  # they refer back to the reader, which would keep its pages until a full collection

    def damaged(self, why: str) -> ModelFileError:
        return ModelFileError(f"{self.source.name} is damaged or cut short ({why}): copy or convert it again.")

    def need(self, start: int, size: int) -> None:
        """Check that these bytes lie in the file, charge them to the budget, and load their pages."""
        end = start + size
        if start < 0 or end > self.size:
            raise self.damaged(f"it refers to byte {end if start >= 0 else start:,} but has {self.size:,}")
        self._work -= size
        if self._work < 0:
            raise self.damaged("its tables refer to the same bytes over and over")
        first = start >> _PAGE_BITS
        stop = ((end + 2 * _CHUNK) >> _PAGE_BITS) + 1
        if self._file and 0 in self._loaded[first:stop]:
            self.source.fill(self._file, first * _PAGE, memoryview(self.bytes)[first * _PAGE : stop * _PAGE])
            self._loaded[first:stop] = b"\1" * len(self._loaded[first:stop])
        if start >> _CHUNK_BITS not in self._safe:
            self._safe.update(range(first * _PAGE >> _CHUNK_BITS, (min(stop * _PAGE, self.size) >> _CHUNK_BITS) - 1))

    def raw(self, start: int, size: int) -> bytes:
        self.need(start, size)
        return self.bytes[start : start + size]

    def follow(self, at: int) -> int:
        """Where the offset stored at `at` leads."""
        return at + _unsigned(self.bytes, self._needed(at))[0]

    def vtable_at(self, table: int) -> int:
        return table - _signed(self.bytes, self._needed(table))[0]

    def vtable(self, at: int) -> tuple[int, ...]:
        """The table's inline size, then each slot's offset within it (0 if it is not stored)."""
        self.need(at, 4)
        size = packer.voffset.unpack_from(self.bytes, at)[0]
        if size < 4 or size % 2:
            raise self.damaged(f"the table index at byte {at:,} has an impossible size")
        self.need(at, size)
        return struct.unpack_from(f"<{size // 2 - 1}H", self.bytes, at + 2)

    def table(self, name: str, at: int) -> Table:
        content = self.bytes
        safe_chunks = self._safe
        if at >> _CHUNK_BITS not in safe_chunks or self._work < 0:
            self.need(at, 4)
        vtable = at - _signed(content, at)[0]
        inline, names, enums, vectors, tables, unknown = self._plans.get((vtable, name)) or self._plan(vtable, name)
        work = inline.size
        if work > _CHUNK or at >> _CHUNK_BITS not in safe_chunks:
            self.need(at, work)
        row = dict(zip(names, inline.unpack_from(content, at)))
        if unknown:
            row[UNKNOWN] = unknown
            self.found_unknown = True
        for field, words in enums:
            row[field] = words.get(row[field], row[field])
        for field, offset, item_bytes, lazy, decode in vectors:
            vector = at + offset + row[field]
            safe = vector >> _CHUNK_BITS in safe_chunks
            count = _unsigned(content, vector if safe else self._needed(vector))[0]
            size = count * item_bytes
            if safe and size <= _CHUNK - 4:
                work += size
            elif not lazy or size <= _AT_HAND_BYTES or vector + 4 + size > self.size:
                self.need(vector + 4, size)
            row[field] = decode(vector + 4, count)
        self._work -= _TABLE_COST + work
        for field, offset, kind in tables:
            row[field] = self.table(kind or OPERATOR_KINDS.get(row.get("value_type", 0), ""), at + offset + row[field])
        return row

    def _needed(self, word: int) -> int:
        self.need(word, 4)
        return word

    def tables(self, name: str, start: int, count: int) -> list[Table]:
        if not count:
            return []
        offsets = _unpacker("I", count)(self.bytes, start)
        return [self.table(name, entry + offset) for entry, offset in zip(range(start, start + 4 * count, 4), offsets)]

    def _lazily(self, name: str, start: int, count: int) -> "LazyTables | tuple[Table, ...]":
        if not count:
            return ()
        self._work -= _LAZY_COST * count  # paid now, since many tensors could share one long vector
        first = self.table(name, self.follow(start))  # one writer made all the rows, so it shows any unknown field
        return (first,) if count == 1 else LazyTables(self.source, name, start, count)

    def _string(self, start: int, count: int) -> str:
        return self.bytes[start : start + count].decode("utf-8", "backslashreplace")

    def _blob(self, start: int, count: int) -> Blob:
        at_hand = self.bytes[start : start + count] if count <= _AT_HAND_BYTES else None
        return _new_blob((self.source, start, count, at_hand))

    def _decoder(self, kind: str) -> Decoder:
        item = kind.strip("[]")
        if kind == "string":
            return 1, False, self._string
        if kind == "[ubyte]":
            return 1, True, self._blob
        if kind == "[QuantParam]":
            return 4, True, partial(self._lazily, item)
        if item in SCALARS:
            code = _code(item)
            content = self.bytes
            return (
                SCALARS[item].bytewidth,
                False,
                lambda at, count: _unpacker(code, count)(content, at) if count else (),
            )
        return 4, False, partial(self.tables, item)

    def _plan(self, vtable: int, name: str) -> _Plan:
        offsets = self.vtable(vtable)[1:]
        stored = sorted(
            (offsets[f.slot], f) for f in schema_fields(name).values() if f.slot < len(offsets) and offsets[f.slot]
        )
        codes = "<4x"
        end = 4
        for offset, field in stored:
            if offset < end:
                raise self.damaged(f"two fields of a {name} table overlap")
            codes += f"{offset - end}x{_code(field.type) if field.type in SCALARS else 'I'}"
            end = struct.calcsize(codes)
        known = {field.slot for _, field in stored}
        references = [(field.name, offset, field.type) for offset, field in stored if field.type not in SCALARS]
        plan = self._plans[vtable, name] = (
            struct.Struct(codes),
            tuple([field.name for _, field in stored]),
            [(field.name, ENUM_NAMES[field.type]) for _, field in stored if field.type in ENUM_NAMES],
            [(field, offset, *self._decoder(kind)) for field, offset, kind in references if _is_vector(kind)],
            [(field, at, "" if kind == "union" else kind) for field, at, kind in references if not _is_vector(kind)],
            tuple([slot for slot, offset in enumerate(offsets) if offset and slot not in known]),
        )
        return plan


@lru_cache(256)
def _unpacker(code: str, count: int) -> Callable[[Any, int], tuple[Any, ...]]:
    return struct.Struct(f"<{count}{code}").unpack_from


def _is_vector(kind: str) -> bool:
    return kind == "string" or kind.startswith("[")


def _code(scalar: str) -> str:
    return SCALARS[scalar].packer_type.format[-1]


class LazyTables:
    """A vector of tables that is decoded on first use: per-channel quantisation has thousands for each weight."""

    def __init__(self, source: Source, table: str, start: int, count: int) -> None:
        self._source = source
        self._table = table
        self._start = start
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: int) -> Table:
        return self._rows[place]

    def __iter__(self) -> Iterator[Table]:
        return iter(self._rows)

    @cached_property
    def _rows(self) -> list[Table]:
        with Reader.of(self._source) as reader:
            reader.need(self._start, 4 * self._count)
            return reader.tables(self._table, self._start, self._count)
