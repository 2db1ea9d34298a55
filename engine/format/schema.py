"""The tables, enums and numbers of the format, all from schema.json."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flatbuffers import number_types

_SCHEMA = json.loads(Path(__file__).with_name("schema.json").read_bytes())

IDENTIFIER: bytes = _SCHEMA["identifier"].encode()
ROOT: str = _SCHEMA["root"]
OPERATOR_NUMBERS: dict[str, int] = _SCHEMA["operators"]
OPERATOR_KINDS = {number: kind for kind, number in OPERATOR_NUMBERS.items()}
ENUMS: dict[str, dict[str, int]] = {name: enum["values"] for name, enum in _SCHEMA["enums"].items()}
ENUM_NAMES = {name: {number: word for word, number in values.items()} for name, values in ENUMS.items()}

SCALARS = {
    "bool": number_types.BoolFlags,
    "byte": number_types.Int8Flags,
    "ubyte": number_types.Uint8Flags,
    "int": number_types.Int32Flags,
    "uint": number_types.Uint32Flags,
    "long": number_types.Int64Flags,
    "int64": number_types.Int64Flags,
    "float": number_types.Float32Flags,
    "double": number_types.Float64Flags,
}
SCALARS |= {name: SCALARS[enum["storage"]] for name, enum in _SCHEMA["enums"].items()}

OPAQUE = np.dtype(object)  # tensor lists and function values
STRING_TYPE: int = _SCHEMA["data_types"]["string"]
_ALIASES = {"int": "int32", "uint": "uint32", "float": "float32", "tensor_list": "object"}
_TYPES = {name: number for name, number in _SCHEMA["data_types"].items() if name != "string"}
DTYPES: dict[int, np.dtype] = {number: np.dtype(_ALIASES.get(name, name)) for name, number in _TYPES.items()}
TYPE_NUMBERS = {dtype: number for number, dtype in DTYPES.items()}  # "int32" is listed after "int", so its number wins


class SchemaField(NamedTuple):
    """A field of a table."""

    name: str
    slot: int  # its number in the table's vtable
    type: str
    default: Any = None  # None for strings, vectors and tables; a name for enums
    deprecated: bool = False


def operator_title(kind: str, attributes: Mapping[str, Any]) -> str:
    """What to call an operator in a sentence. The schema has one table for all vendors' operators."""
    return f"the Custom operator {attributes.get('type', '')}".strip() if kind == "Custom" else kind


@cache
def schema_fields(table: str) -> dict[str, SchemaField]:
    """The fields of a table by name; none for a table that the schema does not know."""
    found = [SchemaField(**field) for field in _SCHEMA["tables"].get(table, ())]
    return {field.name: field._replace(default=_as_read(field)) for field in found}


def _as_read(field: SchemaField) -> Any:
    """The default as a file would give it back, so that it equals the same value when that is stored."""
    if field.type in ENUMS:
        return ENUM_NAMES[field.type][field.default]
    return float(np.float32(field.default)) if field.type == "float" else field.default
