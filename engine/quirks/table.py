"""The form of a row."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from engine.base.errors import Severity
from engine.ir.graph import Graph, Tensor
from engine.ir.spec import Spec

SEEN_ON = "2.0.0, x86-64 CPU"
ANY = "*"
REFUSES = "refuses it"


class Site(NamedTuple):
    """A node that is valid by its definition. A condition that reads anything unknown does not hold yet."""

    op: Any  # populated; `op.inputs` has the data inputs as real numbers, and `op.node.attributes` what is stored
    inputs: Sequence[Spec]  # all inputs, in their stored dtypes
    outputs: Sequence[Spec]
    model: Graph

    @property
    def tensors(self) -> Sequence[Tensor]:
        return self.model.tensors

    @property
    def x(self) -> Spec:
        return self.inputs[self.op.positions[0]]

    @property
    def y(self) -> Spec:
        return self.outputs[0]

    def stored(self, attribute: str, default: Any = 0) -> Any:
        """An attribute as it was before `populate` normalised it."""
        return self.op.node.attributes.get(attribute, default)


class Quirk(NamedTuple):
    kinds: str  # operator names, separated by spaces
    rule: str
    applies: Callable[[Site], Any]
    when: str  # goes on from the node's name: "has one offset for several axes"
    runtime: str = REFUSES  # goes on from "the runtime"
    definition: str = "it is valid"  # goes on from "By definition"
    way_round: str = ""  # an order: "Give one offset per axis"
    severity: Severity = "warning"  # "info" where only some data sets it off

    @property
    def sentence(self) -> str:
        advice = f" {self.way_round}." if self.way_round else ""
        return f"{self.when}. By definition {self.definition}, but the runtime ({SEEN_ON}) {self.runtime}.{advice}"


def always(site: Site) -> bool:
    return True
