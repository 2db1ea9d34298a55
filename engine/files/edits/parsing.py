"""Edits as they are typed. Each function takes a model and the words of one option, and gives the edited model."""

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from engine.base.errors import UsageError, counted
from engine.files.edits.listing import read_edits, repeat_edits
from engine.files.file import File
from engine.files.notation import shown, unquoted
from engine.files.typed import bounded, key_of, parse_named_shapes, parse_value
from engine.format.schema import ENUMS, schema_fields
from engine.ir.graph import Key, Node
from engine.model.edits import SetParameter
from engine.model.model import Model
from engine.model.parameters import DTYPE_SUFFIX, as_dtype, as_numbers

_FIELD = re.compile(r"[.．]\s*(\w+)\s*[=＝]")
_CONSTANT = re.compile(r"(bool|u?int\d+|float\d+):(.*)", re.DOTALL)


def resize(model: Model, text: str) -> Model:
    return model.resize(parse_named_shapes(model, text))


def assign(model: Model, *texts: str) -> Model:
    """Settings are made in one batch, but a pattern waits for those before it, which may drop nodes that it matches."""
    batch: list[SetParameter] = []
    for text in texts:
        if batch and len(parse_assignment(model, text)) > 1:
            model = model.apply(batch)
            batch = []
        batch += parse_assignment(model, text)
    return model.apply(batch)


def parse_assignment(model: Model, text: str) -> list[SetParameter]:
    """NODE.FIELD=VALUE. NODE is a name, which may hold dots and = of its own, an index, or a pattern such as *norm*."""
    text = unquoted(bounded(text))
    names = model.wiring.nodes_named
    splits = list(_FIELD.finditer(text))
    if not splits:
        raise UsageError(f"{shown(text)} is not a setting: write NODE.FIELD=VALUE, such as trim.offsets=1,2,0.")
    split = next((s for s in reversed(splits) if text[: s.start()].strip() in names), splits[0])
    name = unquoted(text[: split.start()])
    field = split[1]
    written = text[split.end() :].strip()
    is_pattern = name not in names and re.search(r"[*?\[]", name)
    edits = []
    for node in _matching(model, name, field) if is_pattern else [model.node(key_of(name))]:
        parameter = model.knobs(node.index).get(field)
        edits.append(SetParameter(node.index, node.name, field, None, _value(parameter and parameter.type, written)))
    return edits


def _matching(model: Model, pattern: str, field: str) -> list[Node]:
    """The nodes that have the parameter, and whose names match in any case."""
    named = [node for node in model.nodes if fnmatchcase(node.name.lower(), pattern.lower())]
    found = [node for node in named if model.knobs(node.index).keys() & {field, field.removesuffix(DTYPE_SUFFIX)}]
    if not found:
        raise UsageError(f"{shown(pattern)} matches {counted(len(named), 'node')}, and none with a parameter {field}.")
    return found


def _value(schema_type: str | None, written: str) -> Any:
    verbatim = schema_type == "string" and written != "none" and not written.startswith('"')
    # An enum can have a member called NONE.
    return written if verbatim or written.upper() in ENUMS.get(schema_type or "", ()) else parse_value(written)


def set_outputs(model: Model, *tensors: str) -> Model:
    return model.with_outputs(list(map(key_of, tensors)))


def mark_output(model: Model, tensor: str) -> Model:
    return model.with_outputs([*model.output_indices, key_of(tensor)])


def unmark_output(model: Model, tensor: str) -> Model:
    found = model.tensor(key_of(tensor))
    if found.index not in model.output_indices:
        raise UsageError(f"{found.name} is not an output of the model.")
    return model.with_outputs([index for index in model.output_indices if index != found.index])


def extract(model: Model, *words: str) -> Model:
    ends: dict[str, list[Key]] = {"input": [], "output": []}
    for name, written in map(_split, words):
        if name.removesuffix("s") not in ends:
            raise UsageError(f"--extract takes input=TENSOR and output=TENSOR, not {shown(name)}.")
        ends[name.removesuffix("s")].append(key_of(written))
    return model.extract(ends["input"], ends["output"] or None)


def insert(model: Model, *words: str) -> Model:
    kind, name, rest = _opening(words, "--insert takes KIND NAME, then after=TENSOR or before=NODE:POSITION")
    inputs, parameters = _node_words(model, kind, rest)
    if "after" in parameters:
        parameters["after"] = key_of(parameters["after"])
    if "before" in parameters:
        node, _, position = parameters["before"].rpartition(":")
        parameters["before"] = (key_of(node), _position(position))
    on_edge = "after" in parameters or "before" in parameters
    return (model.add if inputs is not None and not on_edge else model.insert)(kind, name, *inputs or (), **parameters)


def replace(model: Model, *words: str) -> Model:
    node, kind, rest = _opening(words, "--replace takes NODE KIND")
    inputs, parameters = _node_words(model, kind, rest)
    return model.replace(key_of(node), kind, inputs, **parameters)


def remove(model: Model, node: str) -> Model:
    return model.remove(key_of(node))


def connect(model: Model, node: str, position: str, source: str) -> Model:
    return model.connect(key_of(node), _position(position), parse_operand(model, source))


def repeat(model: Model, path: str) -> Model:
    file = File.at(path)
    return repeat_edits(model, read_edits(file), file.name)


def revert(model: Model, number: str) -> Model:
    if not number.isdecimal() or len(number) > 9 or not 0 < int(number) <= len(model.edits):
        raise UsageError(
            f"There is no edit {shown(number)}: the model has {counted(len(model.edits), 'edit')}, from 1."
        )
    return model.without(model.edits[int(number) - 1])


def parse_operand(model: Model, text: str) -> Any:
    """A tensor, or a constant such as float32:[[1,2],[3,4]]."""
    constant = _CONSTANT.fullmatch(text)
    if constant and text not in model.wiring.tensors_named:
        return as_numbers("The constant", parse_value(constant[2]), as_dtype("Its type", constant[1]))
    return key_of(text)


def _opening(words: Sequence[str], usage: str) -> tuple[str, str, Sequence[str]]:
    if len(words) < 2:
        raise UsageError(f"{usage}, and any FIELD=VALUE.")
    return words[0], words[1], words[2:]


def _split(word: str) -> tuple[str, str]:
    name, equals, written = word.partition("=")
    if not equals:
        raise UsageError(f"{shown(word)} has no value: write NAME=VALUE.")
    return name.strip(), written


def _position(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", text.strip()):
        raise UsageError(f"{shown(text)} is not the position of an input, which counts from 0.")
    return int(text)


def _node_words(model: Model, kind: str, words: Sequence[str]) -> tuple[list[Any] | None, dict[str, Any]]:
    """The `input=` words, or None if there are none, and the others by name. `input=` alone stands for no input."""
    inputs: list[Any] | None = None
    parameters: dict[str, Any] = {}
    for name, written in map(_split, words):
        if name in ("input", "inputs"):
            inputs = [*(inputs or ()), *([parse_operand(model, written)] if written else [])]
        elif name in ("after", "before"):
            parameters[name] = written
        elif _CONSTANT.fullmatch(written):
            parameters[name] = parse_operand(model, written)
        else:
            field = schema_fields(kind).get(name)
            parameters[name] = _value(field and field.type, written)
    return inputs, parameters


OPTIONS: Mapping[str, Callable[..., Model]] = {
    "--shape": resize,
    "--set": assign,
    "--outputs": set_outputs,
    "--mark-output": mark_output,
    "--unmark-output": unmark_output,
    "--extract": extract,
    "--insert": insert,
    "--replace": replace,
    "--remove": remove,
    "--connect": connect,
    "--edits": repeat,
    "--revert": revert,
}
