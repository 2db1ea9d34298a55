"""The form of a row."""

from collections.abc import Callable
from typing import Any, TypedDict, TypeVar, Unpack

import numpy as np

from engine.base.errors import Diagnostic, Severity
from engine.ir.graph import Graph, Node
from engine.opdef.operator import Operator
from engine.ops import OPERATORS
from engine.quirks.builds import BUILDS, Builds
from engine.quirks.site import AnySite, GraphSite, Site

Op = TypeVar("Op", bound=Operator)
Operators = type[Op] | tuple[type[Op], ...]  # a base class stands for all of its operators

REFUSES = "refuses it"
WRONG = "gives wrong values"
FLOATS = "float32 float16"
SCHEDULER = "src/litert/scheduler.cc"  # looks a kernel up by its operator and the type of its first input
VALID = "it is valid"


class Options(TypedDict, total=False):
    on: Builds  # by default all
    source: str  # the file of upstream's 2.7 source that shows it, as docs/devices.md explains
    dtypes: str  # only where the first data input is stored as one of these, which spares other nodes the condition
    severity: Severity  # "info" where the definition leaves room


class Quirk:
    """A condition on one node. The type checker holds the condition to the fields that all of its operators have."""

    def __init__(
        self,
        operators: Operators[Op],
        rule: str,
        applies: Callable[[Site[Op]], object],
        when: str,  # goes on from the node's name: "has one offset for several axes"
        runtime: str = REFUSES,  # goes on from "the runtime"
        definition: str = VALID,  # goes on from "By definition"
        way_round: str = "",  # an order: "Give one offset per axis"
        **options: Unpack[Options],
    ) -> None:
        self.operators: Operators[Operator] = operators
        self.applies: Callable[[Any], object] = applies
        self.rule = rule
        self.when = when
        self.runtime = runtime
        self.definition = definition
        self.way_round = way_round
        self.builds = options.get("on", BUILDS)
        self.source = options.get("source", "")
        self.dtypes = frozenset(map(np.dtype, options.get("dtypes", "").split()))
        self.severity = options.get("severity", "warning")

    @property
    def kinds(self) -> list[str]:
        """The names of its operators; none if it is about every operator, or about a whole model."""
        if self.operators is Operator:
            return []
        return sorted(kind for kind, operator in OPERATORS.items() if issubclass(operator, self.operators))

    @property
    def where(self) -> str:
        return "every build" if self.builds == BUILDS else ", ".join(self.builds)

    def at(self, node: Node | None) -> Diagnostic:
        name, index = (node.name, node.index) if node else (None, None)
        advice = f" {self.way_round}." if self.way_round else ""
        departure = f"By definition {self.definition}, but the runtime ({self.where}) {self.runtime}."
        message = f"{name or 'The model'} {self.when}. {departure}{advice}"
        return Diagnostic(self.severity, self.rule, name, message, index, {"quirk": self}, self.builds)


class Pattern(Quirk):
    """A condition on a node and the graph around it, which every check asks afresh."""

    def __init__(
        self,
        operators: Operators[Op],
        rule: str,
        applies: Callable[[GraphSite[Op]], object],
        when: str,
        runtime: str = REFUSES,
        definition: str = VALID,
        way_round: str = "",
        **options: Unpack[Options],
    ) -> None:
        super().__init__(operators, rule, always, when, runtime, definition, way_round, **options)
        self.applies = applies


class FileQuirk(Quirk):
    """A condition on a whole model, which holds on every build and belongs to no node."""

    def __init__(
        self, rule: str, applies: Callable[[Graph], object], when: str, runtime: str, way_round: str, source: str
    ) -> None:
        super().__init__((), rule, always, when, runtime, VALID, way_round, source=source)
        self.applies = applies


def named(kinds: str) -> tuple[type[Operator], ...]:
    """Operators by name, for a long list whose condition reads no field."""
    return tuple(OPERATORS[kind] for kind in kinds.split())


def always(site: AnySite) -> bool:
    return True
