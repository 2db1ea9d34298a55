"""The editable parameters of a node, found alike whether they are attributes or constant inputs."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from engine.base.errors import ModelFileError, UsageError, Violation
from engine.base.limits import RANK, TENSOR_BYTES
from engine.format.schema import ENUM_NAMES, ENUMS, SCALARS, TYPE_NUMBERS, SchemaField, schema_fields
from engine.ir.graph import Node, Tensor
from engine.ir.weights import stored_values
from engine.opdef.parameters import REQUIRED, ParameterDef, Role
from engine.ops import OPERATORS

MOST_VALUES = 256  # a larger constant is a weight, not a parameter
DTYPE_SUFFIX = "_dtype"
_NUMBER_DTYPES = {dtype.name: dtype for dtype in TYPE_NUMBERS if dtype.kind != "O"}


class Parameter(NamedTuple):
    name: str
    home: Literal["attribute", "constant", "computed", "absent"]  # absent is an optional input
    value: Any  # a number, flag, enum name, string, flat tuple, tuple of rows (Vec2D), or None if it is not stored
    type: str  # the schema's type of an attribute, or the dtype of an input
    doc: str = ""
    role: Role = "plain"
    position: int | None = None  # among the node's inputs
    default: Any = None  # what the operator takes when the value is not stored
    used: bool = True  # whether the operator's definition reads it

    @property
    def choices(self) -> list[str]:
        return list(ENUMS.get(self.type, ()))


def parameters_of(node: Node, tensors: Sequence[Tensor]) -> dict[str, Parameter]:
    """By name: those that the operator reads, its small constant inputs, then the other attributes of its table."""
    definition, found = OPERATORS.get(node.kind), {}
    if definition:
        operands = definition.operand_positions(len(node.inputs))
        for name, declared in definition.parameters.items():
            field, default = (
                definition.attribute_fields[name],
                None if declared.default is REQUIRED else declared.default,
            )
            if name in operands:
                parameter = _input_parameter(name, node, operands[name], tensors, declared)
            elif field:
                parameter = _attribute_parameter(node, field)
            elif declared.position(len(node.inputs) + 1) == len(node.inputs):
                parameter = Parameter(
                    name, "absent", None, "float32" if declared.real else "int32", position=len(node.inputs)
                )
            else:
                continue
            found[parameter.name] = parameter._replace(doc=declared.doc, role=declared.role, default=default)
        names = definition.input_names(len(node.inputs))
        uses = Counter(names)
        for position, name in enumerate(names):
            if name not in operands and _is_small_constant(tensors[node.inputs[position]]):
                unique = name if uses[name] == 1 and name not in schema_fields(node.kind) else f"{name}{position}"
                found[unique] = _input_parameter(unique, node, position, tensors, None)
    for field in schema_fields(node.kind).values():
        if field.name not in found and field.type != "[Attribute]":
            found[field.name] = _attribute_parameter(node, field)._replace(used=definition is None)
    return found


def flat(value: Any) -> tuple[Any, ...]:
    """A parameter's entries, whether it is one number, a vector or rows."""
    if not isinstance(value, tuple):
        return () if value is None else (value,)
    return tuple(entry for row in value for entry in flat(row))


def repeating_attribute(node: Node, parameter: Parameter) -> Parameter | None:
    """An attribute that says the same as this constant input, and so has to follow its edits."""
    field = schema_fields(node.kind).get(parameter.name)
    stored = node.attributes.get(parameter.name)
    if field is None or not isinstance(stored, tuple) or None in stored:
        return None
    return _attribute_parameter(node, field) if flat(stored) and flat(stored) == parameter.value else None


def _is_small_constant(tensor: Tensor) -> bool:
    plain = tensor.data is not None and tensor.dtype.kind != "O" and tensor.compression == "NONE"
    return plain and math.prod(tensor.shape or ()) <= MOST_VALUES


def _attribute_parameter(node: Node, field: SchemaField) -> Parameter:
    return Parameter(field.name, "attribute", node.attributes.get(field.name, field.default), field.type)


def _input_parameter(
    name: str, node: Node, position: int, tensors: Sequence[Tensor], declared: ParameterDef | None
) -> Parameter:
    tensor = tensors[node.inputs[position]]
    if not _is_small_constant(tensor):
        return Parameter(name, "computed", None, tensor.dtype.name, position=position)
    try:
        values = tuple(stored_values(tensor).ravel().tolist())
    except (Violation, ModelFileError):
        values = ()  # damaged data is reported by the check, and may be replaced here
    single = len(values) == 1 and (declared.scalar if declared else not tensor.shape)
    return Parameter(name, "constant", values[0] if single else values, tensor.dtype.name, position=position)


def as_attribute(parameter: Parameter, value: Any) -> Any:
    """`value` in the form that the file will give back. Whether the operator accepts it is for the check to say."""
    if parameter.type in ENUMS:
        return _enum(parameter, value)
    if value is None and parameter.type not in SCALARS:
        return None
    if parameter.type == "string":
        return str(value)
    if parameter.type == "Vec2D":
        if isinstance(value, list | tuple) and all(row is None or isinstance(row, list | tuple) for row in value):
            return tuple(row if row is None else as_attribute(parameter._replace(type="[long]"), row) for row in value)
        entries = as_attribute(parameter._replace(type="[long]"), value)
        return tuple(entries[start : start + 2] for start in range(0, len(entries), 2))
    array = as_numbers(parameter.name, value, np.dtype(SCALARS[parameter.type.strip("[]")].name))
    if parameter.type not in SCALARS:
        return tuple(array.ravel().tolist())
    if array.size != 1:
        raise UsageError(f"{parameter.name} takes one value, not {array.size}.")
    return array.item()


def _enum(parameter: Parameter, value: Any) -> str | int:
    if not isinstance(value, str):
        number = as_attribute(
            parameter._replace(type="int" if SCALARS[parameter.type].bytewidth == 4 else "byte"), value
        )
        return ENUM_NAMES[parameter.type].get(number, number)
    for name in parameter.choices:
        if name.lower() == value.strip().lower():
            return name
    raise UsageError(f"{parameter.name} is one of {', '.join(parameter.choices)}, not {value!r}.")


def as_constant(parameter: Parameter, value: Any, old: Tensor | None) -> np.ndarray:
    """`value` as an array of the constant's dtype, and of its arrangement wherever the values fit that."""
    if old is None:
        exact = parameter.role != "plain" and as_numbers(parameter.name, value, None).dtype.kind in "iu"
        return as_numbers(parameter.name, value, np.dtype("int32" if exact else parameter.type))
    array, shape = as_numbers(parameter.name, value, old.dtype), old.shape or ()
    if array.ndim > 1 and array.size:
        return array
    possible = min(shape, default=0) >= 0 and len(shape) <= RANK and math.prod(filter(None, shape)) <= TENSOR_BYTES
    if possible and array.size == math.prod(shape):
        return array.reshape(shape)
    in_rows = len(shape) == 2 and shape[1] > 0 and array.size % shape[1] == 0
    return array.reshape(-1, shape[1]) if in_rows else array.ravel()


def as_dtype(name: str, value: Any) -> np.dtype:
    word = getattr(value, "__name__", str(value))
    if word not in _NUMBER_DTYPES:
        raise UsageError(f"{name} is one of {', '.join(_NUMBER_DTYPES)}, not {word!r}.")
    return _NUMBER_DTYPES[word]


def type_number(name: str, value: Any) -> Any:
    """The file's number for a data type, which may also be given by name or as a dtype."""
    return TYPE_NUMBERS[as_dtype(name, value)] if isinstance(value, str | np.dtype | type) else value


def as_numbers(name: str, value: Any, dtype: np.dtype | None) -> np.ndarray:
    """Convert without changing any value, but for the rounding of floats. With no dtype, numpy chooses one."""
    try:
        given = np.asarray(value)
    except ValueError as error:
        raise UsageError(f"{name} has rows of different lengths.") from error
    if given.dtype.kind not in "fiub":
        raise UsageError(f"{name} takes {dtype or 'number'} values, not {value!r:.80}.")
    if dtype is None or given.dtype == dtype:
        return given
    with np.errstate(all="ignore"):
        array = given.astype(dtype)
    lost = np.isinf(array) & np.isfinite(given) if dtype.kind == "f" else array != given
    if lost.any():
        raise UsageError(f"{name} takes {dtype} values, and {given[lost].flat[0]} is not one.")
    return array
