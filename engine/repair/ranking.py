"""How likely a value is to be what the model's author meant. Costs add up, and the lowest is offered first."""

import math
from collections.abc import Iterator, Mapping
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

from engine.base.errors import phrase
from engine.explain.values import Clues, refitted
from engine.inference.stages import Resolved
from engine.ir.graph import Shape
from engine.model.parameters import Parameter, flat

LAST_EDIT, EARLIER_EDIT = -12.0, -9.0
RESTORES_STORED, LEAVES_STORED = -4.0, 3.0
REFITS = -2.0  # a target shape follows the new input size
IN_THE_RULE = -0.8  # the parameter is a term of the rule that is broken
CENTRES = -0.8
SECOND_FLAG = 0.8  # one flag was set in the place of another
OFF_TRAIL = 0.7
SPILLS = 1.5  # the model gives another number of results than it is given samples
NOT_A_SIZE = 3.0  # on a parameter that holds no size, in a model that passes at another input size
SHRINKS_AWAY = 4.0  # a size dwindles to 1 on its way to the error, and then passes by broadcasting
CROSSES = 4.0  # two shapes pass by each being stretched along the other
ABSURD = 9.0  # nothing dearer is offered

AS_STORED = "every shape then matches the one stored in the file"

_SCALES = (2, 3, 4, 8, 16)


class Change(NamedTuple):
    """A node before and after one parameter is given another value."""

    parameter: Parameter
    value: Any
    before: Resolved
    after: Resolved
    clues: Clues

    @property
    def old(self) -> Shape | None:
        return self.before.outputs[0].dims if self.before.outputs else None

    @property
    def new(self) -> Shape | None:
        return self.after.outputs[0].dims if self.after.outputs else None

    @property
    def keeps_size(self) -> bool:
        """Whether the node passes a map's size on as it is, and so is consistent in itself."""
        return self.old is not None and self.old[1:-1] == self.clues.given[1:-1]

    @property
    def spans_the_map(self) -> bool:
        """Whether it makes a window as large as the picture, as a pooling over all of it has."""
        return flat(self.value) == self.clues.given[1:3] and self.parameter.role == "spatial"


class Weight(NamedTuple):
    cost: float
    reason: str = ""  # for the user, where it is worth saying


_NEVER = Weight(math.inf)


def of_the_value(change: Change, votes: Mapping[Any, float]) -> Iterator[Weight]:
    parameter, value = change.parameter, change.value
    yield Weight(_distance(parameter, value))
    lopsided = lopsidedness(parameter.role, value) - lopsidedness(parameter.role, parameter.value)
    reason = "the new values are more symmetric"
    if parameter.role == "permutation":
        reason = f"with {phrase(parameter.value)}, {change.before.node.name} transposes nothing"
    yield Weight(lopsided, reason * (lopsided < 0))
    vouched_for = votes.get(value) or change.spans_the_map or change.new == change.clues.expected
    if parameter.role == "spatial" and len(set(flat(value))) > 1 and not (vouched_for or _is_a_margin(parameter)):
        yield _NEVER
    if parameter.role == "shape" and flat(value).count(0) > flat(parameter.value).count(0):
        yield _NEVER  # it would copy a size that can as well be written out


def of_the_result(change: Change, broadcasts: bool) -> Iterator[Weight]:
    """`broadcasts` says that the error is one which a size of 1 would silence, whatever is wrong."""
    given, old, new = change.clues.given, change.old, change.new
    if new is not None and given:
        measure = _scrambling if change.parameter.role == "shape" else _untidiness
        # An axis of size 1 more or less is no tidier.
        if (
            old is None
            or change.parameter.role == "shape"
            or _long_axes(old) != _long_axes(new)
            or len(old) == len(new)
        ):
            yield Weight(measure(given, new) - (measure(given, old) if old else measure(given, new) / 2))
        if old and _moves_the_batch(given, new) and not _moves_the_batch(given, old):
            yield Weight(0.4)
        if change.parameter.role == "per-axis" and _centres(flat(change.value), given, new):
            yield Weight(CENTRES, "it centres the window")
    if new is not None and old is not None:
        cells = abs(math.log2(max(math.prod(new), 1) / max(math.prod(old), 1)))
        ones = max(0, new.count(1) - old.count(1)) * (cells > 0)
        yield Weight(0.15 * cells + (1.0 if broadcasts else 0.3) * ones)


def of_siblings(change: Change, votes: Mapping[Any, float]) -> Iterator[Weight]:
    parameter, count = change.parameter, votes.get(change.value, 0)
    usual = count >= 1 and count > votes.get(parameter.value, 0)
    reason = f"similar {change.before.node.kind} nodes in this model have that value"
    yield Weight(rarity(votes, change.value) - rarity(votes, parameter.value), reason * usual)


def of_the_stored_shape(change: Change) -> Iterator[Weight]:
    stored = change.clues.expected
    if stored and change.new == stored != change.old:
        yield Weight(
            RESTORES_STORED, f"{change.before.node.name} then gives {phrase(stored)}, as the file says it should"
        )
    elif stored and change.new != stored:
        yield Weight(LEAVES_STORED)


def of_refitting(change: Change) -> Iterator[Weight]:
    if change.parameter.role == "shape" and flat(change.value) in refitted(flat(change.parameter.value), change.clues):
        yield Weight(REFITS, f"{change.before.node.name} has another input size written into it")
    elif change.keeps_size and change.new and change.new[1:-1] != change.clues.given[1:-1]:
        yield Weight(NOT_A_SIZE)


def of_a_new_size(change: Change) -> Iterator[Weight]:
    """The parameters are as their author meant them, so only those that hold a size should have to follow it."""
    parameter, clues, new = change.parameter, change.clues, change.new
    if clues.earlier_given and clues.expected and new and clues.given:
        kept_batch = clues.earlier_given[0] == clues.expected[0]
        if len(new) != len(clues.expected) or (kept_batch and new[0] != clues.given[0]):
            yield _NEVER
    if (
        parameter.role in ("shape", "count")
        or (parameter.role, parameter.home) == ("plain", "constant")
        or change.spans_the_map
    ):
        return
    # What adds or drops cells at the edges may be changed, on a node that does not simply keep its size.
    at_the_edges = parameter.role in ("plain", "sides", "per-axis", "per-axis-sides") or _is_a_margin(parameter)
    caution = Weight(NOT_A_SIZE, "it makes the sizes meet, though it changes what the node computes")
    yield caution if at_the_edges and not change.keeps_size else _NEVER


def _is_a_margin(parameter: Parameter) -> bool:
    """A height and width that can be 0 are added on, where a stride, kernel or dilation scales."""
    return parameter.role == "spatial" and not all(flat(parameter.value or parameter.default))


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
        uneven = 0.4 * (top != bottom) + 0.4 * (left != right)
        return 2.0 * ((top, bottom) != (left, right)) + uneven + 0.3 * (top > bottom or left > right)
    return 0.0


def _distance(parameter: Parameter, after: Any) -> float:
    """The size of an edit."""
    old, new = flat(parameter.value), flat(after)
    if parameter.choices or parameter.type == "bool":
        return 0.5 if after is False else 0.6 if after is True else 0.8 + 0.02 * len(parameter.choices[2:])
    if parameter.role == "mask":
        return 1.5 + 0.1 * ((parameter.value ^ after) & 1)  # the first bit is the batch's
    if len(old) != len(new):
        return 1.5 + 0.3 * len(set(new) - set(old))
    changed = [(a, b) for a, b in zip(old, new) if a != b]
    if parameter.role in ("axis", "axes", "permutation", "type"):
        steps = sum(abs(a - b) for a, b in changed) if parameter.role in ("axis", "axes") else 0
        return 0.5 + 0.1 * len(changed) + 0.05 * min(steps, 4)
    if sorted(old) == sorted(new):  # the right values on the wrong axes
        return 1.0 + 0.5 * (parameter.role == "shape")
    if parameter.role == "shape":
        return 0.9 + 0.4 * len(changed) + 0.4 * sum(b <= 0 or a <= 0 for a, b in changed)
    relative = max((abs(a - b) / max(1, min(abs(a), abs(b)) / 4) for a, b in changed), default=0)
    return 0.3 + 0.5 * math.log2(1 + relative) + 0.4 * len(set(changed))


def _untidiness(given: Shape, made: Shape) -> float:
    """Most nodes keep a size, or scale it by a small whole number."""
    if len(given) != len(made) or math.prod(given) == math.prod(made):
        return 0.0

    def scaled(old: int, new: int) -> bool:
        return any(new in (old * scale, -(-old // scale), old // scale) for scale in _SCALES)

    squashed = len(given) == 4 and given[1] == given[2] and made[1] != made[2]
    return 0.8 * squashed + sum(0.25 if scaled(old, new) else 0.7 for old, new in zip(given, made) if old != new)


def _scrambling(given: Shape, made: Shape) -> float:
    """A new shape for the same cells mostly merges or splits whole axes, and leaves the batch in front."""
    if not made or not 0 < math.prod(given) == math.prod(made):
        return 0.0
    old, new = set(accumulate(given, mul)), set(accumulate(made, mul))
    cut_across = sum(a % b != 0 and b % a != 0 for a in old for b in new)
    return 0.6 * cut_across + 0.15 * min(len(old - new), len(new - old)) + 0.4 * (given[0] != made[0])


def _long_axes(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


def _moves_the_batch(given: Shape, made: Shape) -> bool:
    return given[:1] != made[:1]


def _centres(offsets: Shape, given: Shape, made: Shape) -> bool:
    """Whether a window leaves as much before it as after it, on each of the last axes."""
    margins = [(offset, old - new - offset) for offset, old, new in zip(offsets[::-1], given[::-1], made[::-1])]
    return any(offsets) and all(0 <= after - before <= 1 for before, after in margins)
