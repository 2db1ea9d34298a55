"""A setup as query parameters, which list what differs from the operator's example. docs/teaching.md has the format."""

from collections.abc import Mapping
from typing import Any

from engine.base.errors import UsageError
from engine.files.typed import format_value, parse_shape, parse_value
from engine.teaching.bounds import MOST_LINK_CHARACTERS
from engine.teaching.setup import AS_EXAMPLE, Setup

_VALUES = ".values"


def read_link(query: Mapping[str, str]) -> Setup:
    """Names and values of parameters are checked when the setup is built."""
    require_short(query)
    setup = Setup.of(query.get("op", ""))
    for name, text in sorted(query.items(), key=lambda item: item[0].endswith(_VALUES)):
        if name in setup.tensors:
            setup = setup.with_shape(name, () if text == "scalar" else parse_shape(text))
        elif name.removesuffix(_VALUES) in setup.tensors:
            setup = setup.with_values(name.removesuffix(_VALUES), text)
        elif name == "outputs":
            setup = setup.with_outputs(parse_value(text))
        elif name != "op":
            setup = setup.with_parameter(name, text if text == "NONE" else parse_value(text))  # NONE is an enum's name
    return setup


def write_link(setup: Setup) -> dict[str, str]:
    original = Setup.of(setup.kind)
    query = {"op": setup.kind}
    for label, sample in setup.tensors.items():
        if sample.shape != original.tensors[label].shape:
            query[label] = "x".join(map(str, sample.shape)) or "scalar"
        if (pattern := setup.pattern_of(label)) != AS_EXAMPLE:
            query[label + _VALUES] = pattern or spaced(sample.numbers)
    query |= {name: spaced(value) for name, value in setup.parameters.items()}
    if setup.outputs != original.outputs:
        query["outputs"] = str(setup.outputs)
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
