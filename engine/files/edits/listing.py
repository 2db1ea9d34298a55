"""A list of edits as a JSON file. docs/editing.md describes the format, every version of which stays readable."""

import json
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.base import limits
from engine.base.atomic import replacing
from engine.base.errors import UsageError
from engine.files.file import File
from engine.model.cutting import Extract, SetOutputs
from engine.model.draft import Ref
from engine.model.edits import Edit, Resize, SetParameter
from engine.model.model import Model
from engine.model.parameters import as_dtype, as_numbers
from engine.model.surgery import Connect, Constant, Insert, Remove, Replace

FORMAT, VERSION = "sporescope-edits", 1
MOST_BYTES = 2**26
MOST_EDITS = 100_000


def save_edits(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model's list of edits, whole or not at all."""
    content = edits_json(model.edits)
    with replacing(path) as file:
        file.write(content)


def load_edits(path: str | os.PathLike[str]) -> list[Edit]:
    """A saved list of edits, for `model.apply`."""
    return read_edits(File.at(path))


def edits_json(edits: Sequence[Edit]) -> bytes:
    """One edit to a line, so that the file compares well under version control."""
    lines = ",\n".join(f"    {json.dumps(_entry(edit), allow_nan=False)}" for edit in edits)
    content = f'{{\n  "format": "{FORMAT}",\n  "version": {VERSION},\n  "edits": [\n{lines}\n  ]\n}}\n'.encode()
    if len(content) > MOST_BYTES or len(edits) > MOST_EDITS:
        raise UsageError(f"A list holds at most {MOST_EDITS:,} edits in {limits.in_units(MOST_BYTES)}: save the model.")
    return content


def read_edits(file: File) -> list[Edit]:
    try:
        document = json.loads(file.text(MOST_BYTES))
    except json.JSONDecodeError as error:
        raise UsageError(f"{file.name} is not JSON: {error.msg}, on line {error.lineno}.") from None
    except UsageError:
        raise
    except (RecursionError, ValueError):
        raise UsageError(f"{file.name} is nested too deeply or has too long a number for a list of edits.") from None
    if (
        not isinstance(document, dict)
        or document.get("format") != FORMAT
        or not isinstance(document.get("edits"), list)
    ):
        raise UsageError(f'{file.name} is not a list of edits, which has "format": "{FORMAT}" and "edits".')
    if document.get("version") != VERSION:
        version = f"{document.get('version')!r:.20}"
        raise UsageError(f"{file.name} has version {version}, and this Sporescope reads {VERSION}: upgrade it.")
    if len(document["edits"]) > MOST_EDITS:
        raise UsageError(f"{file.name} has {len(document['edits']):,} edits, and the limit is {MOST_EDITS:,}.")
    edits = []
    for number, entry in enumerate(document["edits"], 1):
        try:
            edits.append(_edit(entry))
        except UsageError as error:
            raise UsageError(f"Edit {number} of {file.name} cannot be read. {error}") from None
    return edits


def repeat_edits(model: Model, edits: Iterable[Edit], origin: str) -> Model:
    try:
        return model.apply(edits)
    except UsageError as error:
        raise UsageError(f"{origin} does not fit {model.name}, so none of its edits is made. {error}") from None


def repeat_what_fits(model: Model, edits: Sequence[Edit]) -> tuple[Model, list[tuple[Edit, UsageError]]]:
    """Also gives the edits that could not be made, each with the reason."""
    # Each trial costs a copy of the graph, so the edits of nodes that are gone are left out beforehand.
    names = {node.name for node in model.nodes} | {edit.name for edit in edits if isinstance(edit, Insert)}
    gone = {place for place, edit in enumerate(edits) if edit.on == "node" and edit.name not in names}
    refused = {place: UsageError(f"There is no node {edits[place].name!r}.") for place in gone}

    def by_halves(model: Model, places: list[int]) -> Model:
        try:
            return model.apply(edits[place] for place in places)
        except UsageError as error:
            if len(places) == 1:
                refused[places[0]] = error
                return model
        return by_halves(by_halves(model, places[: len(places) // 2]), places[len(places) // 2 :])

    model = by_halves(model, [place for place in range(len(edits)) if place not in gone])
    return model, [(edits[place], refused[place]) for place in sorted(refused)]


# Writing


def _entry(edit: Edit) -> dict[str, Any]:
    tag, form = next((tag, form) for tag, form in _FORMS.items() if form.command is type(edit))
    subject = {form.subject: edit.name if form.command is Insert else _plain(edit.ref)} if form.subject else {}
    values = {key: getattr(edit, member.attribute) for key, member in form.members.items()}
    if isinstance(edit, Insert | Replace):
        values["parameters"] = dict(edit.parameters)
    stated = {key: value for key, value in values.items() if form.members[key].required or value is not None}
    return {"edit": tag, **subject, **_plain(stated)}


def _plain(value: Any) -> Any:
    if isinstance(value, Ref):
        return {"name": value.name, "index": value.index}
    if isinstance(value, Constant):
        return {"dtype": value.dtype, "shape": value.shape, "values": _plain(value.array.ravel().tolist())}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


# Reading


def _typed(kind: type, noun: str) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        if type(value) is not kind:
            raise UsageError(f"{value!r:.60} is not {noun}.")
        return value

    return read


_text, _whole = _typed(str, "text"), _typed(int, "a whole number")
_list, _object = _typed(list, "a list"), _typed(dict, "an object")


def _ref(value: Any) -> Ref:
    """A bare name is enough where it does not repeat."""
    if isinstance(value, dict):
        return Ref(_whole(value.get("index", -1)), _text(value.get("name")))
    return Ref(-1, _text(value))


def _value(value: Any, depth: int = 0) -> Any:
    if isinstance(value, list):
        if depth >= limits.RANK:
            raise UsageError(f"A value has more than {limits.RANK} axes.")
        return tuple(_value(item, depth + 1) for item in value)
    if isinstance(value, dict):
        if value.get("float") not in ("inf", "-inf", "nan"):
            raise UsageError(f"{value!r:.60} is not a value.")
        return float(value["float"])
    return value


def _constant(value: dict[str, Any]) -> Constant:
    dtype = as_dtype("dtype", _text(value["dtype"]))
    shape = tuple(map(_whole, _list(value.get("shape"))))
    values = as_numbers("The constant", _value(_list(value.get("values"))), dtype)
    possible = len(shape) <= limits.RANK and min(shape, default=0) >= 0
    if not possible or math.prod(filter(None, shape)) > limits.TENSOR_BYTES or values.size != math.prod(shape):
        raise UsageError(f"A constant of shape {list(shape)!r:.60} has {values.size:,} values.")
    return Constant.of(np.reshape(values, shape))


def _or_constant(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: _constant(value) if isinstance(value, dict) and "dtype" in value else read(value)


def _each(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda values: tuple(map(read, _list(values)))


def _parameters(value: Any) -> tuple[tuple[str, Any], ...]:
    return tuple((name, _or_constant(_value)(item)) for name, item in _object(value).items())


def _node_input(value: Any) -> tuple[Ref, int]:
    if len(_list(value)) != 2:
        raise UsageError('"before" is a node and the position of its input.')
    return _ref(value[0]), _whole(value[1])


class _Member(NamedTuple):
    attribute: str  # of the command
    read: Callable[[Any], Any]
    required: bool = True


class _Form(NamedTuple):
    command: type[Edit]
    subject: str | None  # the key that says what is edited
    members: Mapping[str, _Member]
    implied: Mapping[str, Any]


_NODE_MEMBERS = {
    "kind": _Member("kind", _text),
    "inputs": _Member("inputs", _each(_or_constant(_ref)), required=False),
    "parameters": _Member("parameters", _parameters, required=False),
}
_PLACE_MEMBERS = {
    "after": _Member("after", _ref, required=False),
    "before": _Member("before", _node_input, required=False),
    "output_count": _Member("output_count", _whole, required=False),
}
_ENDS = {key: _Member(key, _each(_ref), required=False) for key in ("inputs", "outputs")}
_CONNECTION = {"position": _Member("position", _whole), "source": _Member("source", _or_constant(_ref))}
_FORMS = {
    "resize": _Form(Resize, "input", {"shape": _Member("after", _each(_whole))}, {"field": "shape", "before": None}),
    "set": _Form(
        SetParameter, "node", {"field": _Member("field", _text), "value": _Member("after", _value)}, {"before": None}
    ),
    "outputs": _Form(SetOutputs, None, {"outputs": _Member("outputs", _each(_ref))}, {"name": "outputs"}),
    "extract": _Form(Extract, None, _ENDS, {"name": "graph"}),
    "insert": _Form(Insert, "name", _NODE_MEMBERS | _PLACE_MEMBERS, {}),
    "replace": _Form(Replace, "node", _NODE_MEMBERS, {}),
    "remove": _Form(Remove, "node", {}, {}),
    "connect": _Form(Connect, "node", _CONNECTION, {}),
}


def _edit(entry: Any) -> Edit:
    form = _FORMS.get(_text(_object(entry).get("edit")))
    if form is None:
        raise UsageError(f'"edit" is one of {", ".join(_FORMS)}, not {entry["edit"]!r:.40}.')
    for key in entry.keys() - {"edit", form.subject, *form.members}:
        raise UsageError(f"It has the unknown key {key!r:.40}.")
    for key in (form.subject, *(key for key, member in form.members.items() if member.required)):
        if key and key not in entry:
            raise UsageError(f'It has no "{key}".')
    target, name = _ref(entry[form.subject]) if form.subject else Ref(-1, "")
    given = {member.attribute: member.read(entry[key]) for key, member in form.members.items() if key in entry}
    fields: dict[str, Any] = {"target": target, "name": name, **form.implied, **given}
    return form.command(**fields)
