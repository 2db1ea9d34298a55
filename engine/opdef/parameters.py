"""How an operator declares its parameters, whether the file keeps them as attributes or in input tensors."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from engine.base.errors import Violation, require
from engine.base.limits import RANK, STORED_RANK
from engine.format.schema import ENUMS, SchemaField
from engine.ir.spec import Spec

# A role chooses a parameter's widget, the labels of its entries, and the values that the fix search tries.
Role = Literal[
    "plain",
    "axis",  # one axis of the first input
    "axes",  # several of them
    "permutation",
    "shape",  # one size per axis of the output
    "per-axis",  # one entry for each of the first input's last axes
    "per-axis-sides",  # before and after, for each axis of the first input
    "spatial",  # height, width
    "sides",  # top, bottom, left, right
    "count",  # a size or an amount that the output's shape depends on
    "mask",  # one bit per axis
    "type",  # a data type's number
]

REQUIRED: Any = object()
_LENGTHS = {"spatial": 2, "sides": 4}


class ParameterDef(NamedTuple):
    """The declaration of one parameter. `attribute` and `operand` make these, and describe their options."""

    doc: str
    role: Role
    default: Any
    least: int | None
    stored_as: str | None  # the schema's name for it, where that differs; "" if the stored attribute is never read
    positions: int | Mapping[int, int] | None = None  # of an operand's input; a mapping is keyed by the input count
    scalar: bool = False
    real: bool = False
    free_length: bool = False

    def position(self, input_count: int) -> int | None:
        """The input that would hold this parameter on a node with so many inputs."""
        return self.positions.get(input_count) if isinstance(self.positions, Mapping) else self.positions

    def from_attribute(self, field: SchemaField | None, attributes: Mapping[str, Any]) -> Any:
        value = attributes.get(field.name, field.default) if field else None
        return self.default if value in (None, ()) and self.default is not REQUIRED else value

    def from_tensor(self, name: str, spec: Spec) -> Any:
        facts = {"parameter": name, "spec": spec, "dtype": spec.dtype}
        kinds, wanted = ("iufb", "numbers") if self.real else ("iu", "integers")
        if spec.dtype.kind not in kinds:
            template = "{node} takes its {parameter} from {spec}, which must hold {wanted} but is {dtype}"
            raise Violation("parameter-type", template, {"wanted": wanted, **facts})
        if self.scalar:
            template = "{node} takes one number as its {parameter}, but {spec} has {size}"
            require(spec.size == 1, "parameter-length", template, size=spec.size, **facts)
        values = tuple(spec.known().ravel().tolist())
        return values[0] if self.scalar else values

    def check(self, name: str, field: SchemaField | None, value: Any) -> None:
        if isinstance(value, str):  # the name of a known enum, or free text
            return
        if field and field.type in ENUMS:
            template = "{node} has {parameter} {value}, which is none of {names}"
            require(False, "unknown-enum", template, parameter=name, value=value, names=[*ENUMS[field.type]])
        if value is None:
            return
        length = None if self.free_length else _LENGTHS.get(self.role)
        if length and len(value) != length:
            template = "{node} needs {length} entries in {parameter}, but has {value}"
            require(False, "parameter-length", template, parameter=name, length=length, value=value)
        if self.role == "shape" and isinstance(value, tuple) and len(value) > STORED_RANK:
            template = "{node} has {count} entries in {parameter}, and a tensor has at most {limit} axes"
            require(False, "too-large", template, parameter=name, count=len(value), limit=RANK)
        if self.least is not None:
            lowest = min(value or [self.least]) if isinstance(value, tuple) else value
            if not lowest >= self.least:  # which NaN is not
                template = "{node} needs {parameter} of at least {least}, but has {value}"
                raise Violation("parameter-range", template, {"parameter": name, "least": self.least, "value": value})


def attribute(
    doc: str,
    role: Role = "plain",
    *,
    default: Any = REQUIRED,
    least: int | None = None,
    stored_as: str | None = None,
    free_length: bool = False,
) -> Any:
    """A parameter in the node's own table.

    Numbers, flags and enums (by name) have the schema's default. An absent or empty vector, string or Vec2D becomes
    `default`; with no default, an absent one is an error. `free_length` lifts the length that the role implies.
    """
    return ParameterDef(doc, role, default, least, stored_as, free_length=free_length)


def operand(
    position: int | Mapping[int, int],
    doc: str,
    role: Role = "plain",
    *,
    default: Any = REQUIRED,
    least: int | None = None,
    stored_as: str | None = None,
    scalar: bool = False,
    real: bool = False,
    free_length: bool = False,
) -> Any:
    """A parameter in the input at `position`, which may depend on the number of inputs: `{4: 3, 5: 4}`.

    It arrives as a flat tuple of ints; as one number if `scalar`; with floats allowed if `real`. Without that input it
    is the attribute of the same name (or `stored_as`), else `default`. While its values are unknown, reading it defers.
    """
    return ParameterDef(doc, role, default, least, stored_as, position, scalar, real, free_length)
