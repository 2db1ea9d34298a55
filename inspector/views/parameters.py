"""A fitting widget for every parameter. Any value that the file can hold is allowed, and the check explains it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from engine.files.typed import parse_value
from engine.format.schema import DTYPES, TYPE_NUMBERS
from engine.inference.stages import Resolved
from engine.ir.spec import Spec
from engine.model.parameters import DTYPE_SUFFIX, Parameter, flat
from inspector.markup.tags import tag
from inspector.views.controls import bound
from inspector.wording import value_words

# Gets the parameter's name and a function that gives its new value, so that the caller also catches bad typing.
OnEdit = Callable[[str, Callable[[], Any]], Any]

_MOST_ENTRIES = 8
_EXACT = 2**53  # a browser's numbers are doubles
_SIDES = {"H": ("top", "bottom"), "W": ("left", "right")}


def edit_parameters(parameters: Iterable[Parameter], resolved: Resolved, key: str, on_edit: OnEdit) -> None:
    x = resolved.op.inputs[0] if resolved.op and resolved.op.inputs else next(iter(resolved.inputs), None)
    for parameter in sorted(
        parameters, key=lambda parameter: parameter.name == "activation_type" and resolved.node.kind != "Activation"
    ):
        with parameter_row(parameter.name, parameter.doc, f"{key}-{parameter.name}"):
            _widgets(
                parameter,
                x,
                next(iter(resolved.outputs), None),
                f"{key}-{parameter.name}",
                partial(on_edit, parameter.name),
            )
            if parameter.home == "constant" and parameter.type in ("int64", "float64"):
                narrow = parameter.type.replace("64", "32")
                retype = partial(on_edit, parameter.name + DTYPE_SUFFIX, partial(str, narrow))
                st.button(
                    f"{parameter.type} → {narrow}", f"{key}-{parameter.name}-narrow", on_click=retype, size="small"
                )


def parameter_row(name: str, doc: str, key: str) -> Any:
    """A container with the parameter's name at its left."""
    row = st.container(key=f"row-{key}", horizontal=True, gap="xxsmall", vertical_alignment="center")
    row.html(tag("span.parameter", name, title=f"{name}: {doc}".replace("`", "").rstrip(": ")), width="content")
    return row


def _widgets(
    parameter: Parameter, x: Spec | None, y: Spec | None, key: str, edit: Callable[[Callable[[], Any]], Any]
) -> None:
    value, hidden = parameter.default if parameter.value is None else parameter.value, {"label_visibility": "collapsed"}

    def put(new: Any) -> None:
        edit(lambda: new)

    if parameter.home == "computed":
        st.html(tag("span.remark", "computed by other nodes"), width="content")
    elif parameter.choices:
        options = list(dict.fromkeys([*parameter.choices, value]))
        bound(st.selectbox, parameter.name, value, put, f"{key}-choice", options=options, width=190, **hidden)
    elif isinstance(value, bool):
        bound(st.toggle, parameter.name, value, put, f"{key}-flag", **hidden)
    elif parameter.role == "type" and isinstance(value, int):
        options = list(dict.fromkeys([*(n for dtype, n in TYPE_NUMBERS.items() if dtype.kind != "O"), value]))
        bound(
            st.selectbox,
            parameter.name,
            value,
            put,
            f"{key}-type",
            options=options,
            format_func=_type_name,
            width=190,
            **hidden,
        )
    elif isinstance(value, int | float) and _fits([value]):
        _number(_axis_label(value, x) if parameter.role == "axis" else "", parameter.name, value, put, key, 130)
    elif (entries := _entries(value)) and len(entries) <= _MOST_ENTRIES and _fits(entries):
        fixed = parameter.role in ("spatial", "sides") and len(entries) == {"spatial": 2, "sides": 4}[parameter.role]
        edit_entries(parameter.name, entries, entry_labels(parameter.role, entries, x, y), key, put, fixed)
    elif parameter.type == "string":
        bound(st.text_input, parameter.name, value or "", put, f"{key}-words", width=240, **hidden)
    else:
        text = "" if value is None else str(np.array(value, object).tolist())
        bound(
            st.text_input,
            parameter.name,
            text,
            lambda typed: edit(partial(_typed, typed)),
            f"{key}-text",
            placeholder="not stored",
            width=240,
            **hidden,
        )


def _typed(text: str) -> Any:
    return parse_value(text) if text.strip() else None


def _type_name(number: int) -> str:
    return DTYPES[number].name if number in DTYPES else value_words(number)


def _fits(numbers: Sequence[Any]) -> bool:
    return all(type(number) in (int, float) and abs(number) < _EXACT for number in numbers)


def _entries(value: Any) -> tuple[Any, ...] | None:
    if not isinstance(value, tuple):
        return None
    in_pairs = all(isinstance(row, tuple) and len(row) == 2 for row in value)
    return flat(value) if in_pairs else value


def edit_entries(
    name: str, entries: Sequence[Any], labels: Sequence[str], key: str, put: Callable[[Any], Any], fixed: bool = False
) -> None:
    """One number per entry, and unless the length is `fixed`, buttons that drop and add one."""

    def replace(place: int, new: Any) -> None:
        put([*entries[:place], new, *entries[place + 1 :]])

    for place, (entry, label) in enumerate(zip(entries, labels)):
        _number(label, name, entry, partial(replace, place), f"{key}-{place}", "stretch")
    if not fixed:
        options: dict[str, Any] = {"type": "tertiary", "size": "small", "on_click": put}
        fewer, more = [*entries[:-1]], [*entries, entries[-1] if entries else 1]
        st.button("", f"{key}-fewer", "Drop the last entry", args=(fewer,), icon=":material/backspace:", **options)
        st.button("", f"{key}-more", "Add an entry", args=(more,), icon=":material/playlist_add:", **options)


def _number(label: str, name: str, value: float, put: Callable[[Any], Any], key: str, width: Any) -> None:
    options: dict[str, Any] = {"step": 1}
    if isinstance(value, float):
        options, key, value = {"step": 0.1, "format": "%g"}, f"{key}-real", float(f"{value:.7g}")
    options |= {"label_visibility": "visible" if label else "collapsed", "width": width}
    bound(st.number_input, label or name, value, lambda new: new is None or put(new), key, **options)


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
