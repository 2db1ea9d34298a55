"""What can go wrong, as data."""

import math
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

Severity = Literal["error", "warning", "info"]


class Diagnostic(NamedTuple):
    severity: Severity
    rule: str
    node: str | None
    message: str
    node_index: int | None = None
    facts: Mapping[str, Any] = MappingProxyType({})
    runtimes: tuple[str, ...] = ()  # the builds on which it holds; none if it is not about a runtime


class ModelFileError(Exception):
    """A file is not a usable model. The message gives the cause and the way out."""


class ModelError(Exception):
    """A model cannot run."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        super().__init__("\n".join(diagnostic.message for diagnostic in self.diagnostics))


class UsageError(ValueError):
    """A name, value or data file from the user cannot be used."""


class Deferred(Exception):
    """A shape or value is needed that only a run can give."""


class Violation(Exception):
    """A rule is broken. The facts are kept apart from the template, so that each can be traced to its origin."""

    def __init__(self, rule: str, template: str, facts: Mapping[str, Any]) -> None:
        self.rule = rule
        self.template = template
        self.facts = facts

    def __str__(self) -> str:
        return self.at("the node", None).message

    def at(self, node: str, index: int | None) -> Diagnostic:
        words = {name: phrase(fact) for name, fact in self.facts.items()}
        return Diagnostic("error", self.rule, node, self.template.format(node=node, **words), index, self.facts)


def require(holds: object, rule: str, template: str, /, **facts: Any) -> None:
    """State a rule. The template may use each fact, and `{node}` for the name of the node at fault."""
    if not holds:
        raise Violation(rule, template, facts)


def phrase(fact: Any) -> str:
    """A fact as it is written in a message."""
    if isinstance(fact, list) or type(fact) is tuple:
        return f"[{', '.join(map(phrase, fact))}]"
    if isinstance(fact, int) and fact.bit_length() > 256:  # Python refuses to write out thousands of digits
        sign = "-" if fact < 0 else ""
        return f"about {sign}10^{math.log10(abs(fact)):.0f}"
    return f"{fact:.7g}" if isinstance(fact, float) else str(fact)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def some_of(names: Sequence[str], most: int = 4) -> str:
    """Such as "a, b, c, d and 3 more"."""
    listed = ", ".join(names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"
