"""Encodes any table of the layout, in the form that the reader gives it back."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import flatbuffers
import numpy as np

from engine.format.read import Table
from engine.format.schema import ENUMS, IDENTIFIER, OPERATOR_KINDS, ROOT, SCALARS, SchemaField, schema_fields

DATA_ALIGNMENT = 16


class Inline(NamedTuple):
    """The bytes of a field that lies within its table."""

    content: bytes
    alignment: int


def packed(slot: SchemaField, value: Any) -> bytes:
    return SCALARS[slot.type].packer_type.pack(ENUMS[slot.type][value] if isinstance(value, str) else value)


def kind_of(slot: SchemaField, row: Mapping[str, Any]) -> str:
    """What a field refers to. An operator's table is named by the field beside it."""
    return OPERATOR_KINDS.get(row.get("value_type", 0), "") if slot.type == "union" else slot.type


def is_leaf(kind: str) -> bool:
    return kind == "string" or kind.strip("[]") in SCALARS


class Encoder:
    """Writes back to front, as flatbuffers are built. An object is known by its distance from the end."""

    def __init__(self) -> None:
        self.builder = flatbuffers.Builder()

    def put(self, kind: str, value: Any) -> int:
        item = kind.strip("[]")
        if kind == "string":
            return self.builder.CreateString(value, errors="backslashreplace")
        if kind == "[ubyte]":
            self.builder.Prep(DATA_ALIGNMENT, value.size)
            return self.builder.CreateByteVector(value.read().tobytes())
        if item in SCALARS:
            return self.builder.CreateNumpyVector(np.array(value, SCALARS[item].name))
        if kind != item:
            return self.vector([self.put(item, row) for row in value])
        return self.table(self.fields(kind, value))

    def fields(self, table: str, row: Table) -> dict[int, Inline | int]:
        """By slot, without those that are absent or at their default."""
        fields: dict[int, Inline | int] = {}
        for name, value in row.items():
            slot = schema_fields(table)[name]
            if value is None:
                continue
            if slot.type not in SCALARS:
                fields[slot.slot] = self.put(kind_of(slot, row), value)
            elif (content := packed(slot, value)) != packed(slot, slot.default):
                fields[slot.slot] = Inline(content, len(content))
        return fields

    def table(self, fields: Mapping[int, Inline | int]) -> int:
        builder = self.builder
        builder.StartObject(max(fields, default=-1) + 1)
        for slot, field in fields.items():
            if isinstance(field, Inline):
                self.place(field)
            else:
                builder.PrependUOffsetTRelative(field)
            builder.Slot(slot)
        return builder.EndObject()

    def place(self, field: Inline) -> None:
        builder = self.builder
        builder.Prep(field.alignment, len(field.content))
        builder.head -= len(field.content)
        builder.Bytes[builder.head : builder.head + len(field.content)] = field.content

    def vector(self, tables: Sequence[int]) -> int:
        self.builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            self.builder.PrependUOffsetTRelative(table)
        return self.builder.EndVector()

    def written(self) -> bytes:
        return bytes(memoryview(self.builder.Bytes)[self.builder.head :])


def encoded(root: Table) -> bytes:
    encoder = Encoder()
    encoder.builder.Finish(encoder.put(ROOT, root), IDENTIFIER)
    return encoder.written()
