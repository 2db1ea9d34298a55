"""Shapes, parameter values and settings as they are typed, and the text that gives each back."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.base.limits import RANK
from engine.files import limits
from engine.files.notation import nested_words, number, plain, shown, unquoted
from engine.ir.graph import Key, Node, Shape, Tensor
from engine.model.model import Model

_DYNAMIC = ("-1", "?", "none", "null")
_WORD = re.compile(r"[A-Za-z_]\w*")
_FIELD = re.compile(r"[.．]\s*(\w+)\s*[=＝]")


class Assignment(NamedTuple):
    node: int
    field: str
    value: Any

    def applied_to(self, model: Model) -> Model:
        return model.edit(self.node, **{self.field: self.value})


def _bounded(text: str) -> str:
    if len(text) > limits.TYPED_CHARACTERS:
        raise UsageError(f"{shown(text)} has {len(text):,} characters, over the limit of {limits.TYPED_CHARACTERS:,}.")
    return text.replace("\ufeff", "").replace("\u200b", "").strip()


def parse_shape(text: str) -> Shape:
    """1,96,96,3 or 1x96x96x3 or [1, 96, 96, 3] and the like. -1, ? and None are dynamic, and [] is a scalar."""
    bare = re.sub(r"^(?:torch\.Size|TensorShape)\((.*)\)$", r"\1", unquoted(plain(_bounded(text))))
    words = nested_words(re.sub(r"(?<=[\d?])\s*[xX*;]\s*", ",", bare))
    if not bare or not all(isinstance(w, str) and (w.lower() in _DYNAMIC or re.fullmatch(r"\d+", w)) for w in words):
        raise UsageError(f"{shown(text.strip())} is not a shape: give whole numbers, such as 1,96,96,3.")
    if any(re.fullmatch(r"0\d+", word) for word in words):
        raise UsageError(f"{shown(bare)} has a size that starts with 0: write thousands with no separator.")
    if len(words) > RANK or any(len(word) > 10 for word in words):
        raise UsageError(f"{shown(bare)} is past the limit of {RANK} sizes of up to 10 digits.")
    return tuple(-1 if word.lower() in _DYNAMIC else int(word) for word in words)


def parse_named_shapes(model: Model, text: str) -> dict[int, Shape]:
    """Shapes by the index of the input's tensor, from NAME:1,96,96,3;NAME:1,10 or from bare shapes in input order."""
    text = unquoted(re.sub(r"^--inputShapes?=", "", _bounded(text)))
    if len(model.inputs) == 1 and not re.search("[:：=]", text):
        return {model.input_indices[0]: parse_shape(text)}
    parts = [unquoted(part) for part in re.split(r"[;；\r\n]", text) if part.strip()]
    named = [re.fullmatch(r"(.*)[:：=]([^:：=]*)", part) for part in parts]
    if not any(named):
        return model.by_input([parse_shape(part) for part in parts], "shape(s) with no NAME: in front")
    if len(parts) == 1 and named[0] and _positional(model, parts[0], named[0][1].strip()):
        return model.by_input([parse_shape(piece) for piece in re.split("[:：]", parts[0])], "shape(s)")
    shapes: dict[int, Shape] = {}
    for part, found in zip(parts, named):
        if not found:
            raise UsageError(f"{shown(part)} names no input: write NAME:1,96,96,3 for each, joined by ;.")
        tensor, shape = model.input(_key(unquoted(found[1]))), parse_shape(found[2])
        if shapes.setdefault(tensor.index, shape) != shape:
            raise UsageError(f"{tensor.name} is given two shapes, {list(shapes[tensor.index])} and {list(shape)}.")
    return shapes


def _positional(model: Model, text: str, head: str) -> bool:
    """Whether this is benchmark's 1,32,32,3:1,10. A lone number in front is an index, unless it can be a shape."""
    if any(tensor.name == head for tensor in model.inputs) or not re.fullmatch(r"[-\d\s,:x\[\]()]+", plain(text)):
        return False
    return not head.isdecimal() or (len(model.inputs) == 2 and len(model.inputs[0].shape or ()) == 1)


def _key(name: str) -> Key:
    """#3 is an index even in a model that has something named 3."""
    return int(name[1:]) if re.fullmatch(r"#\d{1,10}", name) else name


def parse_value(text: str) -> Any:
    """A number, true or false, none, a word, a quoted string, or nested lists with or without their outer brackets."""
    text = _bounded(text)
    if re.fullmatch(r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"', text):
        return json.loads(text)
    bare = unquoted(plain(text))
    if not bare:
        raise UsageError("No value is given: write [] for an empty list, or none to remove a value.")
    if re.fullmatch(r"0b[01]{1,64}|0x[0-9a-fA-F]{1,16}", bare):
        return int(bare, 0)
    if _WORD.fullmatch(bare) and bare.lower() not in ("true", "false", "none", "null", "nan", "inf", "infinity"):
        return bare
    values = _evaluated(nested_words(re.sub(r"(?<=\d)\s*x\s*(?=\d)", ",", bare)))
    return values[0] if len(values) == 1 and not re.search(r"[\[({,]", bare) else values


def _evaluated(words: Any) -> Any:
    if isinstance(words, list):
        return [_evaluated(word) for word in words]
    return None if words.lower() in ("none", "null") else number(words)


def parse_assignment(model: Model, text: str) -> Assignment:
    """NODE.FIELD=VALUE, where the node's name may hold dots and = of its own, or be its index."""
    text, names = unquoted(_bounded(text)), {node.name for node in model.nodes}
    splits = list(_FIELD.finditer(text))
    if not splits:
        raise UsageError(f"{shown(text)} is not a setting: write NODE.FIELD=VALUE, such as trim.offsets=1,2,0.")
    split = next((s for s in reversed(splits) if text[: s.start()].strip() in names), splits[0])
    node, field, written = model.node(_key(unquoted(text[: split.start()]))), split[1], text[split.end() :].strip()
    parameter = model.knobs(node.index).get(field)
    verbatim = parameter and parameter.type == "string" and written != "none" and not written.startswith('"')
    # An enum can have a member called NONE.
    if verbatim or (parameter and written.upper() in parameter.choices):
        return Assignment(node.index, field, written)
    return Assignment(node.index, field, parse_value(written))


def format_shape(shape: Iterable[int]) -> str:
    return ",".join(map(str, shape)) or "[]"


def format_value(value: Any, double: bool = False) -> str:
    """What `parse_value` reads back. A float32 gets its shortest digits, unless it is to be stored as a `double`."""
    if isinstance(value, list | tuple):
        parts = [
            f"[{format_value(item, double).strip('[]')}]" if _is_flat(item) else format_value(item, double)
            for item in value
        ]
        return ",".join(parts) if _is_flat(value) and len(value) > 1 else f"[{','.join(parts)}]"
    if isinstance(value, str):
        return value if _WORD.fullmatch(value) and parse_value(value) == value else json.dumps(value)
    if isinstance(value, float) and not double and abs(value) < 3e38 and float(np.float32(value)) == value:
        return str(np.float32(value))
    return str(value).lower()


def _is_flat(value: Any) -> bool:
    return isinstance(value, list | tuple) and not any(isinstance(item, list | tuple) for item in value)


def format_named_shape(model: Model, tensor: Key, shape: Iterable[int]) -> str:
    found = model.input(tensor)
    name = _handle(found, lambda name: next(iter(parse_named_shapes(model, f"{name}:1,1"))))
    return f"{name}:{format_shape(shape)}"


def format_setting(model: Model, node: Key, field: str, value: Any) -> str:
    found = model.node(node)
    parameter = model.knobs(found.index).get(field)
    name = _handle(found, lambda name: parse_assignment(model, f"{name}.{field}=0").node)
    return (
        f"{name}.{field}={format_value(value, bool(parameter and parameter.type in ('double', '[double]', 'float64')))}"
    )


def _handle(part: Node | Tensor, read: Callable[[str], int]) -> str:
    """The name if it is read back as this part and cannot pass for an option, and otherwise the index."""
    for name in (part.name, str(part.index)):
        try:
            if name.isprintable() and not name.startswith("-") and read(name) == part.index:
                return name
        except UsageError:
            continue
    return f"#{part.index}"
