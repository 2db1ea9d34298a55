"""How likely a value is to be what the model's author meant. Costs add up, and the lowest is offered first."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from engine.diagnose.values import flat
from engine.graph import Shape
from engine.knobs import Knob
from engine.model import Model

LAST_EDIT, EARLIER_EDIT = -12.0, -9.0
RESTORES_STORED, LEAVES_STORED = -4.0, 3.0
OFF_TRAIL = 0.7
NOT_A_SIZE = 3.0  # on a parameter that holds no size, in a model that passes at another input size
SHRINKS_AWAY = 4.0  # a size dwindles to 1 on its way to the error, and then passes by broadcasting
ABSURD = 9.0  # nothing dearer is offered

_MOST_SIBLINGS = 200
_SCALES = (2, 3, 4, 8, 16)


class Siblings:
    """What the other nodes of the same operator have. Networks repeat their blocks, so a lone value is suspect."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._kinds: dict[str, list[int]] = {}
        for node in model.nodes:
            self._kinds.setdefault(node.kind, []).append(node.index)
        self._settings: dict[int, dict[str, Any]] = {}

    def _of(self, node: int) -> dict[str, Any]:
        if node not in self._settings:
            knobs = self._model.knobs(node).values()
            self._settings[node] = {k.name: k.value for k in knobs if k.used and len(flat(k.value)) <= 8}
        return self._settings[node]

    def support(self, node: int) -> dict[str, Counter[Any]]:
        """Per field, each value's votes. A sibling's vote counts for less with each other field that differs."""
        own = self._of(node)
        alike = sorted(self._kinds[self._model.nodes[node].kind], key=lambda other: abs(other - node))
        votes: dict[str, Counter[Any]] = {field: Counter() for field in own}
        for other in alike[1:_MOST_SIBLINGS]:
            theirs = self._of(other)
            differing = [field for field, value in own.items() if theirs.get(field) != value]
            for field in own.keys() & theirs.keys():
                votes[field][theirs[field]] += 0.2 ** (len(differing) - (field in differing))
        return votes


def rarity(votes: Mapping[Any, float], value: Any) -> float:
    return -0.7 * math.log(0.1 + min(votes.get(value, 0), 4))


def lopsidedness(role: str, value: Any) -> float:
    """Authors treat height as they do width, and one side as the other; and they transpose for a reason."""
    entries = flat(value)
    if role == "permutation":
        return 2.0 * (entries == tuple(range(len(entries))))
    if role == "spatial":
        return 2.5 * (len(set(entries)) > 1)
    if role == "per-axis" and len(entries) in (3, 4):
        return 1.0 * (entries[-3] != entries[-2])
    if role == "per-axis-sides" and len(entries) == 8:
        return min(lopsidedness("sides", entries[2:6]) + 2 * any(entries[6:]), lopsidedness("sides", entries[4:]) + 2)
    if role == "sides" and len(entries) == 4:
        top, bottom, left, right = entries
        return (
            2.0 * ((top, bottom) != (left, right))
            + 0.4 * (top != bottom)
            + 0.4 * (left != right)
            + 0.3 * (top > bottom or left > right)
        )
    return 0.0


def distance(knob: Knob, after: Any) -> float:
    """The size of an edit."""
    old, new = flat(knob.value), flat(after)
    if knob.choices or knob.type == "bool":
        return 0.8
    if len(old) != len(new):
        return 1.5 + 0.3 * len(set(new) - set(old))
    changed = [(a, b) for a, b in zip(old, new) if a != b]
    if knob.role in ("axis", "axes", "permutation", "mask", "type"):
        return 1.0 + 0.15 * len(changed) + 0.05 * sum((a < 0) != (b < 0) for a, b in changed)
    if knob.role == "shape":
        return 1.0 + 0.3 * len(changed) + 0.2 * sum(b <= 0 or a <= 0 for a, b in changed)
    relative = max((abs(a - b) / max(1, min(abs(a), abs(b)) / 4) for a, b in changed), default=0)
    return 0.6 + 0.5 * math.log2(1 + relative) + 0.1 * len(set(changed))


def untidiness(given: Shape, made: Shape) -> float:
    """Most nodes keep a size, or scale it by a small whole number."""
    if len(given) != len(made) or math.prod(given) == math.prod(made):
        return 0.0

    def scaled(old: int, new: int) -> bool:
        return any(new in (old * scale, -(-old // scale), old // scale) for scale in _SCALES)

    return sum(0.25 if scaled(old, new) else 0.7 for old, new in zip(given, made) if old != new)


def upheaval(before: Sequence[int], after: Sequence[int]) -> float:
    """How far a result moves. One that shrinks to a single cell passes by broadcasting, whatever is wrong."""
    cells = abs(math.log2(max(math.prod(after), 1) / max(math.prod(before), 1)))
    return 0.15 * cells + 1.0 * max(0, after.count(1) - before.count(1)) * (cells > 0)
