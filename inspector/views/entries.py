"""Reads what was typed into one field of a parameter form. Nothing here imports Streamlit."""

from collections.abc import Sequence
from typing import Any

from engine.base.errors import UsageError, counted
from engine.files.typed import parse_value
from engine.model.parameters import Parameter, flat

# Where a control's text goes: a place in a list, or one of these.
WHOLE, APPEND, DROP_LAST = "whole", "append", "drop last"
Place = int | str


def shown_value(parameter: Parameter) -> Any:
    return parameter.default if parameter.value is None else parameter.value


def entries_of(value: Any) -> tuple[Any, ...] | None:
    """The numbers of a list, or of a list of pairs."""
    if not isinstance(value, tuple):
        return None
    in_pairs = all(isinstance(row, tuple) and len(row) == 2 for row in value)
    return flat(value) if in_pairs else value


def require_text(name: str, text: str) -> None:
    if not text.strip():
        raise UsageError(f"The field for {name} was left empty, so nothing was changed.")


def _parsed(name: str, text: str) -> Any:
    require_text(name, text)
    try:
        return parse_value(text)
    except UsageError as error:
        raise UsageError(f"{name} was not changed. {error}") from error


def _number(name: str, text: str) -> float:
    value = _parsed(name, text)
    if type(value) not in (int, float):
        raise UsageError(f"{text!r:.40} is not a number, so {name} was not changed.")
    return value


def with_entry(name: str, entries: Sequence[Any], text: str, place: Place, count: int) -> list[Any]:
    """The list after one edit of it. `count` is the length that the user saw."""
    if len(entries) != count:
        now = counted(len(entries), "number")
        raise UsageError(f"{name} has {now} by now, and had {count} when you edited it, so it was not changed.")
    if isinstance(place, int):
        return [*entries[:place], _number(name, text), *entries[place + 1 :]]
    return [*entries[:-1]] if place == DROP_LAST else [*entries, entries[-1] if entries else 1]


def typed_value(parameter: Parameter | None, name: str, text: str, place: Place, count: int) -> Any:
    """The parameter's new value. There is no `parameter` for the dtype of a constant."""
    value = parameter and shown_value(parameter)
    if place != WHOLE:
        return with_entry(name, entries_of(value) or (), text, place, count)
    if parameter is None or parameter.choices or parameter.type == "string":
        require_text(name, text)
        return text
    return _number(name, text) if type(value) in (int, float) else _parsed(name, text)
