"""What the other nodes of the same operator have. Networks repeat their blocks, so a lone value is suspect."""

from collections import defaultdict
from typing import Any

from engine.model.model import Model
from engine.model.parameters import flat

_MOST_SIBLINGS = 200  # the nearest in the file


class Siblings:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._kinds: dict[str, list[int]] = {}
        for node in model.nodes:
            self._kinds.setdefault(node.kind, []).append(node.index)
        self._settings: dict[int, dict[str, Any]] = {}

    def _of(self, node: int) -> dict[str, Any]:
        if node not in self._settings:
            parameters = self._model.knobs(node).values()
            self._settings[node] = {k.name: k.value for k in parameters if k.used and len(flat(k.value)) <= 8}
        return self._settings[node]

    def support(self, node: int) -> dict[str, dict[Any, float]]:
        """Per field, each value's votes. A sibling's vote counts for less with each other field that differs."""
        own = self._of(node)
        alike = sorted(self._kinds[self._model.nodes[node].kind], key=lambda other: abs(other - node))
        votes: dict[str, dict[Any, float]] = {field: defaultdict(float) for field in own}
        for other in alike[1:_MOST_SIBLINGS]:
            theirs = self._of(other)
            differing = [field for field, value in own.items() if theirs.get(field) != value]
            for field in own.keys() & theirs.keys():
                votes[field][theirs[field]] += 0.2 ** (len(differing) - (field in differing))
        return votes
