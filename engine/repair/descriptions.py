"""A fix's edits as a sentence."""

from collections.abc import Sequence
from typing import Any

from engine.base.errors import counted, phrase
from engine.format.schema import DTYPES
from engine.model.edits import Edit, Revert, SetParameter, SetValue
from engine.model.model import Model
from engine.model.parameters import DTYPE_SUFFIX
from engine.model.surgery import Insert

_MOST_NAMED = 3  # kinds of edit, and nodes for each


def described(model: Model, edits: Sequence[Edit]) -> str:
    """`model` has the edits made. Those that differ only in their node share a clause."""
    alike: dict[tuple[str, str], list[str]] = {}
    for edit in edits:
        opening, name, closing = _clause(model, edit)
        alike.setdefault((opening, closing), []).append(name)
    clauses = []
    unnamed = len(edits)
    for (opening, closing), names in list(alike.items())[:_MOST_NAMED]:
        *others, last = names[:_MOST_NAMED]
        listed = f"{', '.join(others)} and {last}" if others else last
        clauses.append(f"{opening} {listed}{closing}")
        unnamed -= len(others) + 1
    if unnamed:
        clauses.append(f"and make {counted(unnamed, 'more edit')}")
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}. The shapes then pass."


def _clause(model: Model, edit: Edit) -> tuple[str, str, str]:
    """What goes before the name of the node or input, that name, and what goes after it."""
    match edit:
        case Revert():
            return "take back your change of", edit.name, ""
        case Insert(before=(reader, position)):
            return f"insert a {edit.kind} before input {position} of", reader.name, _settings(edit)
        case Insert():
            return f"insert a {edit.kind} after", edit.after.name if edit.after else edit.name, _settings(edit)
        case SetValue(after=bool()):
            return f"turn {'on' if edit.after else 'off'} {edit.field} in", edit.name, ""
        case SetValue():
            parameter = model.knobs(edit.target).get(edit.field) if isinstance(edit, SetParameter) else None
            field = edit.field
            if isinstance(edit, SetParameter) and parameter is None:
                field = f"type of the constant {edit.field.removesuffix(DTYPE_SUFFIX)}"
            words = _type_words if parameter and parameter.role == "type" else phrase
            before = "" if edit.before is None else f" from {words(edit.before)}"
            return f"change the {field} of", edit.name, f"{before} to {words(edit.after)}"
    return "change", edit.name, ""


def _settings(edit: Insert) -> str:
    return f" ({', '.join(f'{name} {phrase(value)}' for name, value in edit.parameters)})"


def _type_words(number: Any) -> str:
    return f"{number} ({DTYPES[number]})" if number in DTYPES else phrase(number)
