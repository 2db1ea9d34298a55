"""Reads a whole file in a form that can be written again, with the fields and operators that the schema lacks.

Such a field may be a number or an offset, and nothing says which. So it keeps its value, and whatever it would lead to
as an offset keeps its distance. Only bytes of no known object are taken along, so no weight comes with them.
"""

from bisect import bisect_right
from io import FileIO
from typing import Any, NamedTuple

import numpy as np
from flatbuffers import packer

from engine.format.read import UNKNOWN, Decoder, Reader, Table
from engine.format.schema import ROOT, schema_fields
from engine.format.source import Source

_LONGEST_VTABLE = 512


class UnknownFields(NamedTuple):
    content: bytes  # the fields, and then what they may refer to
    position: int  # of the content in its file, which decides its alignment
    offsets: dict[int, int]  # by slot, within the content
    inline_size: int


def read_whole(source: Source) -> Table:
    """The root table, with `UnknownFields` under the key `UNKNOWN`. Strings stay bytes, and weights are not read."""
    with _Surveyor.of(source) as reader:
        root = reader.table(ROOT, reader.follow(0))
        reader.attach_unknown_fields()
        return root


class _Surveyor(Reader):
    """Notes which bytes belong to known objects. Vtables are shared and tell nothing, so they do not count."""

    def __init__(self, source: Source, file: FileIO | None) -> None:
        super().__init__(source, file)
        self._work *= 4  # the scales of every channel are read too
        self._known: list[tuple[int, int]] = [(0, 8), (self.size, self.size)]
        self._surveyed: dict[tuple[int, str], tuple[int, dict[int, tuple[int, int]]]] = {}
        self._pending: list[tuple[Table, int, dict[int, tuple[int, int]]]] = []

    def table(self, name: str, at: int) -> Table:
        table = super().table(name, at)
        key = (self.vtable_at(at), name)
        if key not in self._surveyed:
            self._surveyed[key] = self._survey(*key)
        size, unknown = self._surveyed[key]
        self._known.append((at, at + size))
        if unknown:
            self._pending.append((table, at, unknown))
        return table

    def _survey(self, vtable: int, name: str) -> tuple[int, dict[int, tuple[int, int]]]:
        """A table's size and, by slot, the offset and the greatest possible width of each unknown field."""
        size, *offsets = self.vtable(vtable)
        starts = sorted(filter(None, offsets))
        if starts and starts[-1] > 2**15:
            raise self.damaged(f"a {name or 'operator'} table has a field {starts[-1]:,} bytes from its start")
        widths = {start: min(max(end - start, 1), 8) for start, end in zip(starts, [*starts[1:], size])}
        known = {field.slot for field in schema_fields(name).values()}
        return max(size, 4), {slot: (at, widths[at]) for slot, at in enumerate(offsets) if at and slot not in known}

    @classmethod
    def decoder(cls, kind: str) -> Decoder:
        item_bytes, lazy, decode = super().decoder(kind)
        closing = 1 if kind == "string" else 0

        def noting(reader: _Surveyor, at: int, count: int, page: bytes, start: int) -> Any:
            reader._known.append((at - 4, at + count * item_bytes + closing))
            return decode(reader, at, count, page, start)

        return item_bytes, lazy, noting

    def _string(self, _: int, count: int, page: bytes, start: int) -> Any:
        return page[start : start + count]

    def _lazily(self, name: str, start: int, count: int) -> tuple[Table, ...]:
        return tuple(self.tables(name, start, count))

    def attach_unknown_fields(self) -> None:
        gaps = []
        end = 0
        for start, stop in sorted(self._known) if self._pending else ():
            if start > end:
                gaps.append(range(end, start))
            end = max(end, stop)
        for table, at, fields in self._pending:
            table[UNKNOWN] = self._gathered({slot: range(at + o, at + o + w) for slot, (o, w) in fields.items()}, gaps)

    def _gathered(self, fields: dict[int, range], gaps: list[range]) -> UnknownFields:
        aligned = (field.start for field in fields.values() if len(field) >= 4 and field.start % 4 == 0)
        referents = {gap for at in aligned if (to := self.follow(at)) % 4 == 0 and (gap := _gap_at(gaps, to))}
        first = min(field.start for field in fields.values())
        runs = [*fields.values(), *(range(max(gap.start, first), gap.stop) for gap in referents)]
        size = max(run.stop for run in runs) - first
        self.charge(size)
        content = bytearray(size)
        for run in runs:
            content[run.start - first : run.stop - first] = self.raw(run.start, len(run))
        for run in sorted(runs[len(fields) :], key=lambda run: run.start):
            for table, vtable in self._distant_vtables(run, gaps):
                content += bytes((first + len(content)) % 2)
                packer.soffset.pack_into(content, table - first, table - first - len(content))
                content += vtable
        offsets = {slot: field.start - first for slot, field in fields.items()}
        return UnknownFields(bytes(content), first, offsets, max(field.stop for field in fields.values()) - first)

    def _distant_vtables(self, run: range, gaps: list[range]) -> list[tuple[int, bytes]]:
        """The tables within unknown bytes that share a vtable with some later table, each with that vtable."""
        start = run.start + -run.start % 4
        words = np.frombuffer(self.raw(start, max(run.stop - start, 0) // 4 * 4), "<i4")
        tables = start + 4 * np.arange(len(words))
        vtables = tables - words
        found = []
        distant = (vtables >= run.stop) & (vtables <= self.size - 4) & (vtables % 2 == 0)
        for table, vtable in zip(tables[distant].tolist(), vtables[distant].tolist()):
            gap = _gap_at(gaps, vtable)
            length = packer.voffset.unpack(self.raw(vtable, 2))[0] if gap else 0
            if gap and 4 <= length <= _LONGEST_VTABLE and length % 2 == 0 and vtable + length <= gap.stop:
                size, *offsets = self.vtable(vtable)
                if size >= 4 and table + size <= run.stop and all(at == 0 or 4 <= at < size for at in offsets):
                    found.append((table, self.raw(vtable, length)))
        return found


def _gap_at(gaps: list[range], position: int) -> range | None:
    place = bisect_right(gaps, position, key=lambda gap: gap.start)
    return gaps[place - 1] if place and position in gaps[place - 1] else None
