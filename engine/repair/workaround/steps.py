"""The nodes that take a warned node's place, as a tree of plain values, and the edits that put them there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, TypeVar

import numpy as np

from engine.base.errors import UsageError
from engine.base.traversal import post_order
from engine.ir.graph import Node
from engine.ir.spec import Spec
from engine.model.draft import Ref
from engine.model.edits import Edit
from engine.model.model import Model, plain_parameters
from engine.model.surgery import Insert, Operand, Replace
from engine.opdef.operator import Operator
from engine.quirks.site import AnySite, Site
from engine.quirks.table import Operators

Op = TypeVar("Op", bound=Operator)


@dataclass(frozen=True, eq=False)
class Step:
    kind: str
    inputs: Sequence["Value"]
    parameters: dict[str, Any]


Value = Step | Spec | np.ndarray | list[int] | float  # the last three become constants
Make = Callable[[Site[Op]], Step | None]


class Rewrite(NamedTuple):
    operators: Operators[Operator]
    action: str  # an order with a place for the nodes: "decompose {}"
    make: Make[Any]  # gives the last of the new nodes, or None where it does not apply


class Rewrites(list[Rewrite]):
    """A rewrite need not be right, nor avoid every warning: the search tries it, and holds it to the node's values."""

    def of(self, operators: Operators[Op], action: str) -> Callable[[Make[Op]], Make[Op]]:
        def register(make: Make[Op]) -> Make[Op]:
            self.append(Rewrite(operators, action, make))
            return make

        return register


def step(kind: str, *inputs: Value, **parameters: Any) -> Step:
    return Step(kind, inputs, parameters)


def number(value: float, dtype: np.dtype) -> np.ndarray:
    """A constant. A rewrite does not apply where the dtype cannot hold it."""
    try:
        return np.array(value, dtype)
    except (OverflowError, ValueError) as error:
        raise UsageError(f"{value} is no {dtype} value.") from error


def data(s: AnySite) -> list[Spec]:
    """The data inputs, in their stored dtypes."""
    return [s.inputs[position] for position in s.op.positions]


def again(s: AnySite, *first: Value, **changes: Any) -> Step:
    """The same operator, with other values as its first data inputs and with some parameters changed."""
    op = s.op
    inputs = list[Value](s.inputs)
    for position, value in zip(op.positions, first):
        inputs[position] = value
    held = op.operand_positions(len(inputs))
    for name in held.keys() & changes.keys():
        value = changes.pop(name)
        inputs[held[name]] = value if isinstance(value, Step | np.ndarray) else _as_operand(value, op.operands[name])
    unread = {name for name, field in op.attribute_fields.items() if field is None}
    stored = {name: value for name, value in op.node.attributes.items() if name not in unread and name not in held}
    return Step(op.kind, inputs, stored | changes)


def _as_operand(value: Any, old: Spec) -> np.ndarray:
    array = np.array(value, "float32" if old.dtype.kind == "f" else "int32")
    return array.reshape(old.shape) if array.size == old.size else array


def edits_for(model: Model, node: Node, last: Step) -> list[Edit]:
    """The last step replaces the node, so that its outputs keep their names and their readers."""
    made: dict[Step, Ref] = {}
    names = _fresh_names(model, node.name)

    def operand(value: Value) -> Operand:
        if isinstance(value, Step):
            return made[value]
        return model.operand(value.tensor if isinstance(value, Spec) else value)

    edits: list[Edit] = []
    for new in post_order([last], lambda new: [value for value in new.inputs if isinstance(value, Step)]):
        inputs = tuple(map(operand, new.inputs))
        parameters = plain_parameters(new.parameters)
        if new is last:
            edits.append(Replace(*Ref.to(node), new.kind, inputs, parameters))
        else:
            name = next(names)
            made[new] = Ref(-1, f"{name}:0")
            edits.append(Insert(-1, name, new.kind, inputs, parameters))
    return edits


def _fresh_names(model: Model, stem: str) -> Iterator[str]:
    nodes = model.wiring.nodes_named
    tensors = model.wiring.tensors_named
    names = (f"{stem}_{place}" for place in count(1))
    return (name for name in names if name not in nodes and f"{name}:0" not in tensors)
