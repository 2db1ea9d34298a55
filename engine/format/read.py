"""Decodes any table of the schema into a dict of its stored fields, checking every offset on the way."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, lru_cache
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
_IN_PAGE = (1 << _PAGE_BITS) - 1
_SHORT = 256  # bytes, as nearly all tables, names and vectors are. Pages overlap, so that these never straddle two
_TABLE_COST = 16  # these three are in bytes of the decoding budget, `Reader._work`
_LAZY_COST = 48
_MOST_WORK = 2**29
_unsigned = packer.uoffset.unpack_from
_signed = packer.soffset.unpack_from
_new_blob = quick_maker(Blob)

# For a vector: the bytes of an item, whether a long one is left unread, and what decodes it. That is given the reader,
# where the items start in the file, their count, some bytes that hold them, and where they start in those.
Decoder = tuple[int, bool, Callable[[Any, int, int, bytes, int], Any]]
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
        self._pages: dict[int, bytes] = {}
        self._plans: dict[tuple[int, str], _Plan] = {}
        # A budget in bytes: offsets may all lead to one large object, so that a small file would decode without end.
        self._work = min(16 * source.size + 2**16, _MOST_WORK)

    @classmethod
    @contextmanager
    def of(cls, source: Source) -> Iterator[Self]:
        with nullcontext() if source.path is None else source.opened() as file:
            yield cls(source, file)

    def damaged(self, why: str) -> ModelFileError:
        return ModelFileError(f"{self.source.name} is damaged or cut short ({why}): copy or convert it again.")

    def _require_inside(self, start: int, size: int) -> None:
        if start < 0 or start + size > self.size:
            raise self.damaged(f"it refers to byte {start + size if start >= 0 else start:,} but has {self.size:,}")

    def charge(self, work: int) -> None:
        self._work -= work
        if self._work < 0:
            raise self.damaged("its tables refer to the same bytes over and over")

    def _read(self, start: int, size: int) -> bytes:
        """With zeros for what lies past the end."""
        if self._file is None:
            assert self.source.content is not None
            return self.source.content[start : start + size].ljust(size, b"\0")
        self._file.seek(start)
        return self._file.read(size).ljust(size, b"\0")

    def _new_page(self, at: int) -> bytes:
        self._require_inside(at, 4)
        page = self._pages[at >> _PAGE_BITS] = self._read(at & ~_IN_PAGE, _IN_PAGE + 4 + _SHORT)
        return page

    def raw(self, start: int, size: int) -> bytes:
        self._require_inside(start, size)
        self.charge(size)
        page = self._pages.get(start >> _PAGE_BITS)
        at = start & _IN_PAGE
        return page[at : at + size] if page and size <= _SHORT else self._read(start, size)

    def follow(self, at: int) -> int:
        """Where the offset stored at `at` leads."""
        return at + _unsigned(self.raw(at, 4))[0]

    def vtable_at(self, table: int) -> int:
        return table - _signed(self.raw(table, 4))[0]

    def vtable(self, at: int) -> tuple[int, ...]:
        """The table's inline size, then each slot's offset within it (0 if it is not stored)."""
        size = packer.voffset.unpack_from(self.raw(at, 4))[0]
        if size < 4 or size % 2:
            raise self.damaged(f"the table index at byte {at:,} has an impossible size")
        return _unpacker("H", size // 2 - 1)(self.raw(at, size), 2)

    def table(self, name: str, at: int) -> Table:
        pages = self._pages
        end = self.size
        page = pages.get(at >> _PAGE_BITS) or self._new_page(at)
        start = at & _IN_PAGE
        vtable = at - _signed(page, start)[0]
        inline, names, enums, vectors, tables, unknown = self._plans.get((vtable, name)) or self._plan(vtable, name)
        work = inline.size
        if work > _SHORT or at + work > end:
            page, start = self.raw(at, work), 0
        row = dict(zip(names, inline.unpack_from(page, start)))
        if unknown:
            row[UNKNOWN] = unknown
            self.found_unknown = True
        for field, words in enums:
            row[field] = words.get(row[field], row[field])
        for field, offset, item_bytes, lazy, decode in vectors:
            vector = at + offset + row[field]
            page = pages.get(vector >> _PAGE_BITS) or self._new_page(vector)
            start = vector & _IN_PAGE
            count = _unsigned(page, start)[0]
            size = count * item_bytes
            vector += 4
            if size <= _SHORT and vector + size <= end:
                work += size
            elif not lazy or vector + size > end:
                page, start = self.raw(vector, size), -4
            row[field] = decode(self, vector, count, page, start + 4)
        self._work -= _TABLE_COST + work
        if self._work < 0:
            self.charge(0)
        for field, offset, kind in tables:
            row[field] = self.table(kind or OPERATOR_KINDS.get(row.get("value_type", 0), ""), at + offset + row[field])
        return row

    def tables(self, name: str, start: int, count: int) -> list[Table]:
        offsets = _unpacker("I", count)(self.raw(start, 4 * count), 0)
        return [self.table(name, entry + offset) for entry, offset in zip(range(start, start + 4 * count, 4), offsets)]

    def _lazily(self, name: str, start: int, count: int) -> "LazyTables | tuple[Table, ...]":
        if not count:
            return ()
        self.charge(_LAZY_COST * count)  # now, since many tensors could share one long vector
        first = self.table(name, self.follow(start))  # one writer made all the rows, so it shows any unknown field
        return (first,) if count == 1 else LazyTables(self.source, name, start, count)

    def _string(self, _: int, count: int, page: bytes, start: int) -> str:
        return page[start : start + count].decode("utf-8", "backslashreplace")

    def _blob(self, at: int, count: int, page: bytes, start: int) -> Blob:
        return _new_blob((self.source, at, count, page[start : start + count] if count <= _SHORT else None))

    @classmethod
    def decoder(cls, kind: str) -> Decoder:
        item = kind.strip("[]")
        if kind == "string":
            return 1, False, cls._string
        if kind == "[ubyte]":
            return 1, True, cls._blob
        if kind == "[QuantParam]":
            return 4, True, lambda reader, at, count, *_: reader._lazily(item, at, count)
        if item not in SCALARS:
            return 4, True, lambda reader, at, count, *_: reader.tables(item, at, count) if count else []
        code = _code(item)
        return SCALARS[item].bytewidth, False, lambda _, at, count, page, start: _unpacker(code, count)(page, start)

    def _plan(self, vtable: int, name: str) -> _Plan:
        plan = _plan_for(self.decoder, name, self.vtable(vtable)[1:])
        if plan is None:
            raise self.damaged(f"two fields of a {name} table overlap")
        self._plans[vtable, name] = plan
        return plan


@lru_cache(256)
def _plan_for(decoder: Callable[[str], Decoder], name: str, offsets: tuple[int, ...]) -> _Plan | None:
    """None if fields overlap."""
    stored = sorted(
        (offsets[f.slot], f) for f in schema_fields(name).values() if f.slot < len(offsets) and offsets[f.slot]
    )
    codes = "<4x"
    end = 4
    for offset, field in stored:
        if offset < end:
            return None
        codes += f"{offset - end}x{_code(field.type) if field.type in SCALARS else 'I'}"
        end = struct.calcsize(codes)
    known = {field.slot for _, field in stored}
    references = [(field.name, offset, field.type) for offset, field in stored if field.type not in SCALARS]
    return (
        struct.Struct(codes),
        tuple([field.name for _, field in stored]),
        [(field.name, ENUM_NAMES[field.type]) for _, field in stored if field.type in ENUM_NAMES],
        [(field, offset, *decoder(kind)) for field, offset, kind in references if _is_vector(kind)],
        [(field, at, "" if kind == "union" else kind) for field, at, kind in references if not _is_vector(kind)],
        tuple([slot for slot, offset in enumerate(offsets) if offset and slot not in known]),
    )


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
            return reader.tables(self._table, self._start, self._count)
