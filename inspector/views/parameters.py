"""A fitting control for every parameter. Any value that the file can hold is allowed, and the check explains it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from engine.files.typed import format_value
from engine.format.schema import DTYPES, TYPE_NUMBERS
from engine.inference.stages import Resolved
from engine.ir.spec import Spec
from engine.kernels.activations import Activated
from engine.model.parameters import DTYPE_SUFFIX, Parameter
from engine.ops import traits
from inspector.markup.controls import button, number_field, row, select, text_field, toggle
from inspector.markup.tags import Act, Html, joined
from inspector.views.entries import APPEND, DROP_LAST, WHOLE, Place, entries_of, shown_value
from inspector.wording import value_words

# The act that edits one place of a list, given the length that the user sees.
EntryAct = Callable[[Place, int], Act]
ParameterAct = Callable[[str, Place, int], Act]  # likewise, for the parameter that is named first

_MOST_ENTRIES = 8
_EXACT = 2**53  # a browser's numbers are doubles
_SIDES = {"H": ("top", "bottom"), "W": ("left", "right")}
_FIXED_LENGTHS = {"spatial": 2, "sides": 4}


def parameter_rows(
    parameters: Iterable[Parameter], resolved: Resolved, edit: ParameterAct, beside: Callable[[str], Html] | None = None
) -> Html:
    """`beside` gives what follows the controls of the parameter with that name."""
    x = resolved.op.inputs[0] if resolved.op and resolved.op.inputs else next(iter(resolved.inputs), None)
    y = next(iter(resolved.outputs), None)
    if issubclass(traits(resolved.node), Activated):  # a fused activation comes last, as it does in the operator
        parameters = sorted(parameters, key=lambda parameter: parameter.name == "activation_type")
    return joined(
        row(
            parameter.name,
            parameter.doc,
            _controls(parameter, x, y, edit),
            _shortcut(parameter, resolved, edit),
            after=beside(parameter.name) if beside else None,
        )
        for parameter in parameters
    )


def _shortcut(parameter: Parameter, resolved: Resolved, edit: ParameterAct) -> Html | None:
    """A button for the edit that such a parameter most often needs."""
    if parameter.home != "computed":
        return _narrowing(parameter, edit)
    spec = next(iter(resolved.inputs[parameter.position :]), None)
    if spec is None or spec.value is None or spec.value.size > _MOST_ENTRIES:
        return None
    value, act = format_value(spec.value.ravel().tolist()), edit(parameter.name, WHOLE, 0)
    hint = "Make it a constant, and drop the nodes that only compute it"
    return button(f"Fix at {value}", act, f"parameter-{parameter.name}-freeze", value=value, title=hint)


def _narrowing(parameter: Parameter, edit: ParameterAct) -> Html | None:
    if parameter.home != "constant" or parameter.type not in ("int64", "float64"):
        return None
    narrow, act = parameter.type.replace("64", "32"), edit(parameter.name + DTYPE_SUFFIX, WHOLE, 0)
    return button(f"{parameter.type} → {narrow}", act, f"parameter-{parameter.name}-narrow", value=narrow)


def _controls(parameter: Parameter, x: Spec | None, y: Spec | None, edit: ParameterAct) -> Html:
    name, role, value = parameter.name, parameter.role, shown_value(parameter)
    key, act = f"parameter-{name}", edit(name, WHOLE, 0)
    if parameter.home == "computed":
        return text_field(name, "", act, f"{key}-text", placeholder="computed by other nodes", title="Type a constant")
    if parameter.choices:
        return select(name, dict.fromkeys([*parameter.choices, str(value)]).keys(), str(value), act, f"{key}-choice")
    if isinstance(value, bool):
        return toggle("", value, act, f"{key}-flag", title=name)
    if role == "type" and isinstance(value, int):
        numbers = [*(number for dtype, number in TYPE_NUMBERS.items() if dtype.kind != "O"), value]
        return select(name, {str(number): _type_name(number) for number in numbers}, str(value), act, f"{key}-type")
    if isinstance(value, int | float) and _fits([value]):
        return number_field(name, value, act, key, prefix=_axis_label(value, x) if role == "axis" else "")
    if (entries := entries_of(value)) and len(entries) <= _MOST_ENTRIES and _fits(entries):
        fixed = len(entries) == _FIXED_LENGTHS.get(role)
        return entry_fields(name, entries, entry_labels(role, entries, x, y), key, partial(edit, name), fixed)
    if parameter.type == "string":
        return text_field(name, value or "", act, f"{key}-words")
    text = "" if value is None else str(np.array(value, object).tolist())
    return text_field(name, text, act, f"{key}-text", placeholder="not stored")


def _type_name(number: int) -> str:
    return DTYPES[number].name if number in DTYPES else value_words(number)


def _fits(numbers: Sequence[Any]) -> bool:
    return all(type(number) in (int, float) and abs(number) < _EXACT for number in numbers)


def entry_fields(
    name: str, entries: Sequence[Any], labels: Sequence[str], key: str, edit: EntryAct, fixed: bool = False
) -> Html:
    """One number per entry, and unless the length is `fixed`, buttons that drop and add one."""
    count = len(entries)
    fields = joined(
        number_field(f"{name} {label}", entry, edit(place, count), f"{key}-{place}", prefix=label)
        for place, (entry, label) in enumerate(zip(entries, labels))
    )
    if fixed:
        return fields
    plain = partial(button, "", style="plain")
    return joined(
        fields,
        plain(edit(DROP_LAST, count), f"{key}-fewer", symbol="backspace", title="Drop the last entry"),
        plain(edit(APPEND, count), f"{key}-more", symbol="playlist_add", title="Add an entry"),
    )


def _axis_label(axis: float, x: Spec | None) -> str:
    return x.letters[int(axis)] if x and x.letters and -4 <= axis < 4 else ""


def entry_labels(role: str, entries: Sequence[Any], x: Spec | None, y: Spec | None) -> list[str]:
    """N, H, W, C; top, bottom, left, right; or else the entries' places."""
    count = len(entries)
    axes = list(x.letters or map(str, range(len(x.dims or ())))) if x else []
    named: dict[str, Any] = {
        "spatial": {2: "HW", 4: "NHWC"}.get(count, ""),
        "sides": [*_SIDES["H"], *_SIDES["W"]],
        "per-axis": ["all"] if count == 1 < len(axes) else axes[len(axes) - count :],
        "per-axis-sides": [side for axis in axes for side in _SIDES.get(axis, (f"{axis} start", f"{axis} end"))],
        "shape": y.letters if y and y.letters else x.letters if x else "",
        "axes": [_axis_label(entry, x) or str(place) for place, entry in enumerate(entries)],
    }
    labels = named.get("axes" if role == "permutation" else role, ())
    labels = labels if len(labels) == count else map(str, range(count))
    return [f"[{label}]" if label.isdecimal() else label for label in labels]  # a bare number would read as a value
