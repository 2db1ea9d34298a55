"""Shapes and parameter values as they are typed, and the text that gives each back."""

import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from engine.base.errors import UsageError
from engine.base.limits import RANK
from engine.files import limits
from engine.files.notation import nested_words, number, plain, shown, unquoted
from engine.ir.graph import Key, Shape
from engine.model.model import Model

_DYNAMIC = ("-1", "?", "none", "null")
_WORD = re.compile(r"[A-Za-z_]\w*")


def bounded(text: str) -> str:
    if len(text) > limits.TYPED_CHARACTERS:
        raise UsageError(f"{shown(text)} has {len(text):,} characters, over the limit of {limits.TYPED_CHARACTERS:,}.")
    return text.replace("\ufeff", "").replace("\u200b", "").strip()


def parse_shape(text: str) -> Shape:
    """1,96,96,3 or 1x96x96x3 or [1, 96, 96, 3] and the like. -1, ? and None are dynamic, and [] is a scalar."""
    bare = re.sub(r"^(?:torch\.Size|TensorShape)\((.*)\)$", r"\1", unquoted(plain(bounded(text))))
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
    text = unquoted(re.sub(r"^--inputShapes?=", "", bounded(text)))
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
        tensor = model.input(key_of(unquoted(found[1])))
        shape = parse_shape(found[2])
        if shapes.setdefault(tensor.index, shape) != shape:
            raise UsageError(f"{tensor.name} is given two shapes, {list(shapes[tensor.index])} and {list(shape)}.")
    return shapes


def _positional(model: Model, text: str, head: str) -> bool:
    """Whether this is benchmark's 1,32,32,3:1,10. A lone number in front is an index, unless it can be a shape."""
    if any(tensor.name == head for tensor in model.inputs) or not re.fullmatch(r"[-\d\s,:x\[\]()]+", plain(text)):
        return False
    return not head.isdecimal() or (len(model.inputs) == 2 and len(model.inputs[0].shape or ()) == 1)


def key_of(name: str) -> Key:
    """#3 is an index even in a model that has something named 3."""
    return int(name[1:]) if re.fullmatch(r"#\d{1,10}", name) else name


def parse_value(text: str) -> Any:
    """A number, true or false, none, a word, a quoted string, or nested lists with or without their outer brackets."""
    text = bounded(text)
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
