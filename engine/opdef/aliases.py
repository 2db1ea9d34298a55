"""What other frameworks call an operator."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from engine.opdef.operator import Operator


class Alias(NamedTuple):
    framework: str
    name: str
    mode: Mapping[str, Any]  # empty where the name stands for the operator as a whole


def aliases_of(definition: type[Operator]) -> Iterator[Alias]:
    for text, mode in {definition.aliases: {}, **definition.modes}.items():
        for framework, *names in (group.split() for group in text.split(",") if group):
            yield from (Alias(framework, name, mode) for name in names)
