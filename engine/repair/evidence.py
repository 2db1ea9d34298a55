"""Why one fix ranks above another: tiers of evidence, each of which only counts where those before it are equal."""

import math
from collections.abc import Mapping
from enum import IntEnum, auto
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

from engine.inference.stages import Resolved
from engine.ir.graph import Shape
from engine.model.parameters import Parameter, flat
from engine.repair.siblings import UNSEEN

FOR, AGAINST = 1, -1
EVERY_SHAPE = 2  # in `stored`: the whole graph agrees with the file, and not only the edited node
AS_STORED = "every shape then matches the one stored in the file"


class Rank(IntEnum):
    """The first tier: how directly a fix answers what the user did. The last is best."""

    UNASKED_SIZE = auto()  # it blames the input size, which is the file's own
    OTHER = auto()
    DOUBTED_RETARGET = auto()
    EXPORTED_SIZE = auto()
    NEAREST_SIZE = auto()
    RETARGET = auto()
    LIKELY_PARAMETER = auto()  # another size would pass too, but more speaks for the parameter
    CHANNEL_ORDER = auto()
    UNDO = auto()


class Evidence(NamedTuple):
    """Each tier speaks FOR a fix, AGAINST it, or is 0. Tuples compare in this order, and the greatest is best."""

    stored: int = 0  # it restores the shapes that the file stores
    genuine: int = 0  # AGAINST if the shapes only pass by broadcasting or by a change of the batch
    siblings: int = 0  # similar nodes have the new value and not the old one
    symmetric: int = 0  # it treats height like width, and one side like the other
    regular: int = 0  # the node then keeps sizes, scales them, or merges and splits whole axes
    local: int = 0  # it changes the node that fails
    smallness: tuple[int, ...] = ()  # the negated `size_of_change`

    @property
    def contradicted(self) -> bool:
        return AGAINST in (self.stored, self.genuine, self.siblings or self.symmetric)

    @property
    def plausible(self) -> bool:
        return self.supported or not (self.contradicted or self.regular == AGAINST)

    @property
    def supported(self) -> bool:
        return not self.contradicted and max(self.stored, self.symmetric, self.siblings) > 0

    def together_with(self, other: "Evidence") -> "Evidence":
        """Several edits are as likely as the least likely of them, and larger than any one edit."""
        weakest = min(self, other)
        return weakest._replace(smallness=(self.smallness[0] + other.smallness[0], *weakest.smallness[1:]))


class Change(NamedTuple):
    """A node before and after one parameter is given another value."""

    parameter: Parameter
    value: Any
    before: Resolved
    after: Resolved
    given: Shape  # its first input

    @property
    def old(self) -> Shape | None:
        return self.before.outputs[0].dims if self.before.outputs else None

    @property
    def new(self) -> Shape | None:
        return self.after.outputs[0].dims if self.after.outputs else None


def weigh(change: Change, sibling_values: Mapping[Any, int], stored: Shape | None) -> Evidence:
    """What can be told from the node alone. `stored` is the shape that the file gives its result."""
    parameter = change.parameter
    restores = 0
    if stored and change.new != stored:
        restores = AGAINST
    elif stored and change.old != stored:
        restores = FOR
    return Evidence(
        stored=restores,
        symmetric=_sign(asymmetry(parameter.role, parameter.value) - asymmetry(parameter.role, change.value)),
        siblings=_sign(sibling_values.get(parameter.value, UNSEEN) - sibling_values.get(change.value, UNSEEN)),
        regular=_sign(_irregularity(change, change.old) - _irregularity(change, change.new)),
        local=FOR if change.before.status == "wrong" else 0,
        smallness=tuple(-measure for measure in size_of_change(parameter, change.value)),
    )


def reasons_for(evidence: Evidence, change: Change) -> tuple[str, ...]:
    """The tiers that speak for one edit, as clauses."""
    node = change.before.node
    transposes = change.parameter.role == "permutation"
    clauses = {
        f"{node.name} transposes nothing now" if transposes else "the new values are symmetric": evidence.symmetric,
        f"similar {node.kind} nodes in this model have that value": evidence.siblings,
        f"{node.name} then keeps, scales or regroups whole sizes": evidence.regular,
        f"{node.name} is the node that fails": evidence.local,
    }
    return tuple(clause for clause, tier in clauses.items() if tier > 0)


def asymmetry(role: str, value: Any) -> int:
    """How many of the usual symmetries a value lacks. A permutation that changes nothing counts as well."""
    entries = flat(value)
    if role == "permutation":
        return int(entries == tuple(range(len(entries))))
    if role == "spatial":
        return int(len(set(entries)) > 1)
    if role == "per-axis" and len(entries) in (3, 4):  # they end in H, W, C
        return int(entries[-3] != entries[-2])
    if role == "per-axis-sides" and len(entries) == 8:  # NHWC or NCHW, with no padding of the channels
        return min(asymmetry("sides", entries[2:6]) + any(entries[6:]), asymmetry("sides", entries[4:]) + 1)
    if role == "sides" and len(entries) == 4:
        top, bottom, left, right = entries
        return ((top, bottom) != (left, right)) + (top != bottom or left != right)
    return 0


def size_of_change(parameter: Parameter, value: Any) -> tuple[int, int, int]:
    """The number of edits, of distinct steps that the entries take, and the largest of those steps."""
    old, new = flat(parameter.value), flat(value)
    if parameter.choices or parameter.type == "bool" or parameter.role in ("type", "mask"):
        return 1, 1, len(parameter.choices[2:])
    if len(old) != len(new):
        return 1, 2 + len(set(new) - set(old)), 0
    changed = {(a, b) for a, b in zip(old, new) if a != b}
    if sorted(old) == sorted(new):  # the right values on the wrong axes
        return 1, 1, len(changed)
    return 1, len(changed), math.ceil(max(abs(a - b) for a, b in changed))


def _irregularity(change: Change, result: Shape | None) -> int:
    """In how many ways a result departs from what nodes usually make of their input."""
    given = change.given
    if not result or not given or 0 in result or 0 in given:
        return 0
    if math.prod(given) == math.prod(result):
        moves_batch = given[0] != result[0]
        if change.parameter.role != "shape":
            return moves_batch
        old, new = set(accumulate(given, mul)), set(accumulate(result, mul))
        return moves_batch + sum(a % b != 0 and b % a != 0 for a in old for b in new)
    if len(given) != len(result) or (change.old is None and change.parameter.role != "shape"):
        return 0
    no_longer_square = len(given) == 4 and given[1] == given[2] and result[1] != result[2]
    return no_longer_square + sum(not _is_scaled(*sorted(pair)) for pair in zip(given, result))


def _is_scaled(small: int, large: int) -> bool:
    return large % small == 0 or small in (large // 2, (large + 1) // 2)


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
