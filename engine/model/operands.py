"""Arranges a new node's parameters as the file keeps them: in attributes, or among its inputs."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from engine.base.errors import UsageError
from engine.format.schema import OPERATOR_NUMBERS, TYPE_NUMBERS, schema_fields
from engine.model.parameters import Parameter, as_attribute, as_numbers, type_number
from engine.ops import OPERATORS


def require_operator(kind: str) -> None:
    if kind not in OPERATOR_NUMBERS:
        close = get_close_matches(str(kind)[:100], OPERATOR_NUMBERS)
        raise UsageError(
            f"There is no operator {kind!r:.100}." + (f" Did you mean {' or '.join(close)}?" if close else "")
        )


def as_array(name: str, values: Any) -> np.ndarray:
    """Python's numbers become int32 and float32, as the converter has them. Arrays keep their dtype."""
    if isinstance(values, np.ndarray | np.generic):
        if values.dtype not in TYPE_NUMBERS or values.dtype.kind == "O":
            raise UsageError(f"{name} is {values.dtype}, which a model cannot hold.")
        return np.asarray(values)
    array = as_numbers(name, values, None)
    narrow = {"f": "float32", "b": "bool"}.get(array.dtype.kind, "int32") if array.size else "int32"
    return as_numbers(name, array, np.dtype(narrow))


def arranged(
    kind: str, inputs: Sequence[Any], parameters: Mapping[str, Any]
) -> tuple[dict[str, Any], list[tuple[str, Any]]]:
    """The attributes, and all inputs in order, each with its name in the operator's definition."""
    require_operator(kind)
    definition = OPERATORS.get(kind)
    declared = definition.parameters if definition else {}
    fields = schema_fields(kind) | (definition.attribute_fields if definition else {})
    attributes, operands = {}, {}
    count = len(inputs) + sum(fields.get(name) is None for name in parameters)
    for name, value in parameters.items():
        if name in declared and declared[name].role == "type":
            value = type_number(name, value)
        if field := fields.get(name):
            attributes[field.name] = as_attribute(Parameter(name, "attribute", None, field.type), value)
        elif name in declared and (position := declared[name].position(count)) is not None:
            operands[position] = as_array(name, value)
        elif name in declared:
            raise UsageError(f"{kind} has no parameter {name!r} when it has {count} input(s).")
        else:
            raise UsageError(f"{kind} has no parameter {name!r}. It has: {', '.join(declared or fields) or 'none'}.")
    given = list(inputs)
    for position, array in sorted(operands.items()):
        if position > len(given):
            raise UsageError(f"{kind} keeps that parameter in its input {position}: give those before it too.")
        given.insert(position, array)
    names = definition.input_names(count) if definition else map(str, range(count))
    return {name: value for name, value in attributes.items() if value is not None}, list(zip(names, given))
