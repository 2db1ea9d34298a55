"""A setup as query parameters, which list what differs from the operator's example. docs/teaching.md has the format."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from engine.base.errors import UsageError
from engine.files.typed import format_value, parse_shape, parse_value
from engine.ops import OPERATORS
from engine.teaching.bounds import MOST_LINK_CHARACTERS
from engine.teaching.lessons import lessons
from engine.teaching.setup import AS_EXAMPLE, Setup

_VALUES = ".values"


def as_listed(name: str, names: Iterable[str]) -> str:
    """The listed name that differs at most in case, or else the name itself."""
    return next((listed for listed in names if listed.lower() == name.strip().lower()), name)


def _topic(query: Mapping[str, str]) -> str:
    if "lesson" not in query:
        return as_listed(query.get("op", ""), OPERATORS)
    name = as_listed(query["lesson"], lessons())
    if name not in lessons():
        raise UsageError(f"lesson is one of {', '.join(lessons())}, not {name!r:.40}.")
    return name


def link_keys(topic: str) -> list[str]:
    """The keys that change this topic's setup."""
    setup = Setup.of(topic)
    model, _ = setup.build()
    keys = [*setup.tensors, *(label + _VALUES for label in setup.tensors), "float16" if setup.lesson else "outputs"]
    for stage in setup.stages:
        names = [*setup.parameters_at(model, stage), *OPERATORS[model.node(stage).kind].parameters]
        keys += [setup.key(stage, name) for name in names]
    return keys


def read_link(query: Mapping[str, str]) -> Setup:
    """Unknown keys are ignored, since other sites add their own. Values are checked when the setup is built."""
    require_short(query)
    setup = Setup.of(_topic(query))
    known = link_keys(setup.topic)
    for name in sorted((name for name in query if name in known), key=lambda name: name.endswith(_VALUES)):
        text = query[name]
        if name in setup.tensors:
            setup = setup.with_shape(name, () if text == "scalar" else parse_shape(text))
        elif name.removesuffix(_VALUES) in setup.tensors:
            setup = setup.with_values(name.removesuffix(_VALUES), text)
        elif name == "outputs":
            setup = setup.with_outputs(parse_value(text))
        elif name == "float16":
            if text not in ("true", "false"):
                raise UsageError(f"float16 is true or false, not {text!r:.40}.")
            setup = replace(setup, float16=text == "true")
        else:
            setup = setup.with_parameter(name, text if text == "NONE" else parse_value(text))  # NONE is an enum's name
    return setup


def topic_link(topic: str) -> dict[str, str]:
    return {"lesson" if topic in lessons() else "op": topic}


def write_link(setup: Setup) -> dict[str, str]:
    original = Setup.of(setup.topic)
    query = topic_link(setup.topic)
    for label, sample in setup.tensors.items():
        if sample.shape != original.tensors[label].shape:
            query[label] = "x".join(map(str, sample.shape)) or "scalar"
        if (pattern := setup.pattern_of(label)) != AS_EXAMPLE:
            query[label + _VALUES] = pattern or spaced(sample.numbers)
    query |= {name: spaced(value) for name, value in setup.parameters.items()}
    if setup.outputs != original.outputs:
        query["outputs"] = str(setup.outputs)
    if setup.float16 != original.float16:
        query["float16"] = spaced(setup.float16)
    return query


def require_short(query: Mapping[str, str]) -> None:
    length = sum(len(name) + len(text) + 2 for name, text in query.items())
    if length > MOST_LINK_CHARACTERS:
        raise UsageError(f"The link has {length:,} characters, and the playground takes {MOST_LINK_CHARACTERS:,}.")


def spaced(value: Any) -> str:
    """A value with spaces between its entries, since a URL shows a space as + but a comma as %2C."""
    if isinstance(value, tuple | list):
        return " ".join(map(spaced, value)) or "[]"
    return value if isinstance(value, str) else format_value(value)
