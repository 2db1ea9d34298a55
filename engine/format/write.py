"""Encodes any table of the schema, in the form that the reader gives it back.

It writes front to back, unlike `flatbuffers.Builder`, so that weights follow the tables without being held in memory.
"""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from flatbuffers import packer

from engine.format.read import Table
from engine.format.schema import ENUMS, IDENTIFIER, OPERATOR_KINDS, ROOT, SCALARS, SchemaField, schema_fields
from engine.format.source import Blob
from engine.format.unknown import UNKNOWN, UnknownFields

DATA_ALIGNMENT = 16
_CHUNK_BYTES = 2**23
_OFFSET = bytes(4)


class Content(NamedTuple):
    """A file as runs of bytes, of which the large ones are read only when they are written."""

    parts: list[bytes | Blob]

    @property
    def size(self) -> int:
        return sum(part.size if isinstance(part, Blob) else len(part) for part in self.parts)

    def chunks(self) -> Iterator[bytes | memoryview]:
        for part in self.parts:
            if not isinstance(part, Blob):
                yield part
                continue
            for start in range(0, part.size, _CHUNK_BYTES):
                yield part.source.read(part.start + start, min(_CHUNK_BYTES, part.size - start)).data


def encode(root: Table) -> Content:
    return Encoder().content(root)


def encoded(root: Table) -> bytes:
    return b"".join(encode(root).chunks())


def _packed(field: SchemaField, value: Any) -> bytes:
    return SCALARS[field.type].packer_type.pack(ENUMS[field.type][value] if isinstance(value, str) else value)


class Encoder:
    def __init__(self) -> None:
        self._out = bytearray(_OFFSET + IDENTIFIER)
        self._vtables: dict[bytes, int] = {}
        self._blobs: list[tuple[int, Blob]] = []  # each with the position of the offset that leads to it

    def content(self, root: Table) -> Content:
        self._write(0, ROOT, root)
        parts: list[bytes | Blob] = []
        size = len(self._out)
        for offset, blob in self._blobs:
            padding = -(size + 4) % DATA_ALIGNMENT
            # Past 2 GiB the offset has no meaning, and the caller refuses the file by its size.
            packer.uoffset.pack_into(self._out, offset, (size + padding - offset) % 2**32)
            parts += [bytes(padding) + packer.uoffset.pack(blob.size % 2**32), blob]
            size += padding + 4 + blob.size
        return Content([bytes(self._out), *parts])

    def _align(self, alignment: int, ahead: int = 0) -> int:
        """Pad until the position so many bytes ahead is aligned, and give the present one."""
        self._out += bytes(-(len(self._out) + ahead) % alignment)
        return len(self._out)

    def _write(self, offset: int, kind: str, value: Any) -> None:
        """Append an object, and make the offset at that position lead to it."""
        item = kind.strip("[]")
        if kind == "[ubyte]":
            if value.at_hand is None or value.size > _CHUNK_BYTES:
                self._blobs.append((offset, value))
                return
            at = self._vector(value.size, value.at_hand, DATA_ALIGNMENT)
        elif kind == "string":
            text = value if isinstance(value, bytes) else value.encode(errors="backslashreplace")
            at = self._vector(len(text), text + b"\0")
        elif item in SCALARS:
            at = self._vector(len(value), np.array(value, SCALARS[item].name).tobytes(), SCALARS[item].bytewidth)
        elif kind != item:
            at = self._vector(len(value), _OFFSET * len(value))
            for place, table in enumerate(value, 1):
                self._write(at + 4 * place, item, table)
        else:
            at = self._table(kind, value)
        packer.uoffset.pack_into(self._out, offset, at - offset)

    def _vector(self, length: int, items: bytes, alignment: int = 4) -> int:
        at = self._align(max(alignment, 4), 4)
        self._out += packer.uoffset.pack(length) + items
        return at

    def _table(self, kind: str, table: Table) -> int:
        """Fields that are absent or at their default are left out."""
        fields = schema_fields(kind)
        stored = []
        for name, value in table.items():
            if value is None or name == UNKNOWN:
                continue
            field = fields[name]
            if field.type not in SCALARS:
                stored.append((field, _OFFSET))
            elif (content := _packed(field, value)) != _packed(field, field.default):
                stored.append((field, content))
        stored.sort(key=lambda entry: -len(entry[1]))  # the widest first, so that all are aligned

        body = bytearray(_OFFSET)
        offsets = {}
        for field, content in stored:
            offsets[field.slot] = len(body)
            body += content
        size = len(body)
        alignment = 8 if stored and len(stored[0][1]) == 8 else 4
        unknown: UnknownFields | None = table.get(UNKNOWN)
        if unknown:
            alignment = DATA_ALIGNMENT
            body += bytes((unknown.position + 4 - len(body)) % alignment)
            offsets |= {slot: len(body) + offset for slot, offset in unknown.offsets.items()}
            size = len(body) + unknown.inline_size
            body += unknown.content

        vtable = self._vtable(offsets, size)
        at = self._align(alignment, 4)
        packer.soffset.pack_into(body, 0, at - vtable)
        self._out += body
        for field, _ in stored:
            if field.type not in SCALARS:
                referent = OPERATOR_KINDS.get(table.get("value_type", 0), "") if field.type == "union" else field.type
                self._write(at + offsets[field.slot], referent, table[field.name])
        return at

    def _vtable(self, offsets: dict[int, int], size: int) -> int:
        count = max(offsets, default=-1) + 1
        entries = [offsets.get(slot, 0) for slot in range(count)]
        content = struct.pack(f"<{count + 2}H", 4 + 2 * count, size, *entries)
        if content not in self._vtables:
            self._vtables[content] = self._align(2)
            self._out += content
        return self._vtables[content]
