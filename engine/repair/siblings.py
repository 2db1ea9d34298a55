"""What the other nodes of the same operator have. Networks repeat their blocks, so a lone value is suspect."""

from heapq import nsmallest
from typing import Any

from engine.model.model import Model
from engine.model.parameters import Parameter, flat

_MOST_SIBLINGS = 100  # the nearest in the file
_MOST_ENTRIES = 8
UNSEEN = 2  # a node that differs in this many other parameters is no sibling


class Siblings:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._by_kind: dict[str, list[int]] = {}
        for node in model.nodes:
            self._by_kind.setdefault(node.kind, []).append(node.index)
        self._values: dict[int, dict[str, Any]] = {}
        self._seen: dict[int, dict[str, dict[Any, int]]] = {}

    def values(self, node: int, parameter: Parameter) -> dict[Any, int]:
        """The values that siblings have, each with how many other parameters differ in the most similar of them."""
        if node not in self._seen:
            self._seen[node] = self._compare(node)
        return self._seen[node].get(parameter.name, {})

    def _compare(self, node: int) -> dict[str, dict[Any, int]]:
        own = self._values_of(node)
        others = (other for other in self._by_kind[self._model.nodes[node].kind] if other != node)
        seen: dict[str, dict[Any, int]] = {name: {} for name in own}
        for other in nsmallest(_MOST_SIBLINGS, others, key=lambda other: abs(other - node)):
            theirs = self._values_of(other)
            differing = {name for name, value in own.items() if theirs.get(name) != value}
            for name in own:
                differences = len(differing - {name})
                if name in theirs and differences < seen[name].get(theirs[name], UNSEEN):
                    seen[name][theirs[name]] = differences
        return seen

    def _values_of(self, node: int) -> dict[str, Any]:
        if node not in self._values:
            self._values[node] = {
                parameter.name: parameter.value
                for parameter in self._model.knobs(node).values()
                if parameter.used and len(flat(parameter.value)) <= _MOST_ENTRIES and not _is_weight(parameter)
            }
        return self._values[node]


def _is_weight(parameter: Parameter) -> bool:
    return parameter.home == "constant" and parameter.role == "plain" and parameter.type.startswith("float")
