"""The other values that are worth trying for a parameter, by its role and type."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import Diagnostic
from engine.format.schema import TYPE_NUMBERS
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.model.parameters import Parameter, flat

_MOST_AXES = 5  # whose every order and subset is tried
_MOST_ENTRIES = 16
_USUAL_DTYPES = (np.dtype("int32"), np.dtype("float32"))
_SIDE_GROUPS = ((0, 1), (2, 3), (0, 2), (1, 3), (0, 1, 2, 3))


class Clues(NamedTuple):
    """What the error and the node's surroundings suggest."""

    conflicts: Sequence[tuple[int, int]]  # numbers that ought to agree, in both orders
    shape_conflicts: Sequence[tuple[Shape, Shape]]  # a shape, and what it may have to become
    dtypes: Sequence[np.dtype]
    about_types: bool
    given: Shape = ()  # the node's first input
    stored: Shape | None = None  # its output, as the file has it


def clues_in(error: Diagnostic, inputs: Sequence[Spec]) -> Clues:
    """From an error, and the inputs of the node that has it."""
    facts = error.facts.values()
    numbers = [fact for fact in facts if type(fact) is int and 0 < fact < 2**63][:4]
    shapes = [fact.dims for fact in facts if isinstance(fact, Spec) and fact.dims]
    pairs = [(a, b) for a, b in permutations(shapes, 2) if len(a) == len(b)]
    # Joined shapes differ on one axis by design, so each pair also comes with each axis left alone.
    pairs += [(a, _with(b, [axis], a[axis])) for a, b in pairs for axis in range(len(a)) if a[axis] != b[axis]]
    dtypes = [spec.dtype for spec in inputs if spec.dtype.kind != "O"]
    return Clues(
        list(permutations(dict.fromkeys(numbers), 2)),
        list(dict.fromkeys(pairs)),
        list(dict.fromkeys([*dtypes, *_USUAL_DTYPES])),
        any(isinstance(fact, np.dtype) for fact in facts),
    )


def alternatives(parameter: Parameter, clues: Clues) -> Iterator[Any]:
    """In the form of the parameter's own value. They may repeat, and most will not pass."""
    if parameter.choices:
        yield from parameter.choices
    elif parameter.type == "bool" and parameter.position is None:
        yield not parameter.value
    elif parameter.type != "string":
        value = (
            parameter.default if parameter.value in (None, ()) and parameter.default is not None else parameter.value
        )
        entries = flat(value) or {"spatial": (1, 1), "sides": (0,) * 4}.get(parameter.role, ())
        if len(entries) <= _MOST_ENTRIES:
            for other in _by_role(parameter, entries, clues):
                if parameter.role == "shape" and other.count(0) > entries.count(0):
                    continue  # a 0 copies a size that can as well be written out
                if parameter.type == "Vec2D":
                    yield tuple(other[at : at + 2] for at in range(0, len(other), 2))
                elif isinstance(value, tuple | None):
                    yield other
                elif len(other) == 1:
                    yield other[0]


def _by_role(parameter: Parameter, entries: tuple[Any, ...], clues: Clues) -> Iterator[tuple[Any, ...]]:
    rank = min(len(clues.given), 8)
    if parameter.role == "axis":
        yield from ((axis,) for axis in (*range(rank + 1), -1))
    elif parameter.role == "axes":
        counts = {count for count in range(len(entries) - 1, len(entries) + 2) if 0 < count <= _MOST_AXES}
        yield from (axes for count in sorted(counts) for axes in combinations(range(rank + count), count))
    elif parameter.role == "permutation":
        whole = entries if sorted(entries) == list(range(rank)) else tuple(range(rank))
        yield from permutations(range(rank)) if rank <= _MOST_AXES else (whole, *_swaps(whole))
        yield from (_with(entries, [at], axis) for at in range(len(entries)) for axis in range(rank))
    elif parameter.role == "mask":
        yield from ((entry ^ 1 << axis,) for entry in entries for axis in range(rank + 1))
        yield (0,)
    elif parameter.role == "type":
        yield from ((TYPE_NUMBERS[dtype],) for dtype in clues.dtypes if dtype in TYPE_NUMBERS)
    elif all(math.isfinite(entry) for entry in entries):
        if parameter.role == "shape":
            yield from _targets(entries, clues)
        if parameter.role in ("per-axis", "per-axis-sides"):
            yield from _other_lengths(entries, rank, 1 + (parameter.role == "per-axis-sides"))
        if parameter.role != "spatial":
            yield from _swaps(entries)
        if parameter.role == "count":
            yield from _traded(entries, clues)
        for group in _groups(parameter, len(entries)):
            yield from _moved(entries, group, clues)
            if parameter.role == "per-axis":  # the offset that centres one size in another
                yield from (_with(entries, group, (b - a) // 2) for a, b in clues.conflicts if a < b)


def _traded(entries: tuple[Any, ...], clues: Clues) -> Iterator[tuple[Any, ...]]:
    """With the same sum: what one entry gains, another loses."""
    for gains, loses in permutations(range(len(entries)), 2) if len(entries) <= _MOST_AXES else ():
        for step in dict.fromkeys(b - a for a, b in clues.conflicts if a < b):
            yield _with(_with(entries, [gains], entries[gains] + step), [loses], entries[loses] - step)


def _groups(parameter: Parameter, count: int) -> list[Sequence[int]]:
    """The entries that may be wrong together: each alone, both sides of an axis, height with width."""
    groups: list[Sequence[int]] = [(at,) for at in range(count)]
    if parameter.role == "sides" and count == 4:
        groups += _SIDE_GROUPS
    elif parameter.role == "per-axis-sides":
        groups += [(at, at + 1) for at in range(0, count - 1, 2)]
        groups += [[start + at for at in group] for start in (2, 4) for group in _SIDE_GROUPS[2:] if count == 8]
    elif count > 1:
        groups += [*((at, at + 1) for at in range(count - 1)), range(count)]
    return groups


def _moved(entries: tuple[Any, ...], group: Sequence[int], clues: Clues) -> Iterator[tuple[Any, ...]]:
    """The group stepped or scaled as one, or set to one value."""
    real = isinstance(entries[0], float)
    gaps = [] if real else [(b - a) // share for a, b in clues.conflicts for share in (1, 2) if (b - a) % share == 0]
    for step in dict.fromkeys([1, -1, 2, -2, *gaps]):
        yield tuple(entry + step if at in group else entry for at, entry in enumerate(entries))
    for below, above in dict.fromkeys([(1, 2), (2, 1), *clues.conflicts]):
        if below and (real or all(entries[at] * above % below == 0 for at in group)):
            yield tuple(_scaled(entry, below, above) if at in group else entry for at, entry in enumerate(entries))
    limits = [size - 1 for size, _ in clues.conflicts] if len(entries) == 1 else []  # the last index that there is
    for value in dict.fromkeys([0, 1, 2, 3, *entries, *limits] if len(entries) <= 8 else [0, 1]):
        yield _with(entries, group, float(value) if real else value)


def _scaled(entry: Any, below: int, above: int) -> Any:
    return math.ceil(entry * above / below * 1e4) / 1e4 if isinstance(entry, float) else entry * above // below


def _targets(entries: tuple[Any, ...], clues: Clues) -> Iterator[tuple[Any, ...]]:
    """Other values for a parameter that gives the output's shape, in sizes or in scales."""
    if any(isinstance(entry, float) for entry in entries):
        for old, new in clues.shape_conflicts:
            ratios = [(a or 1, b) for a, b in zip(old, new)][slice(None) if len(old) == len(entries) else slice(1, -1)]
            if len(ratios) == len(entries):
                yield tuple(_scaled(entry, *ratio) for entry, ratio in zip(entries, ratios))
        return
    for shape in (clues.stored, *(new for _, new in clues.shape_conflicts)):
        if shape:
            yield from filter(None, (shape, shape[1:-1]))
    if 0 < len(entries) <= _MOST_AXES:
        yield from permutations(entries)
    cells = math.prod(clues.given)
    for at in range(len(entries)):
        others = entries[:at] + entries[at + 1 :]
        if math.prod(others) > 0 and cells % math.prod(others) == 0:
            yield _with(entries, [at], cells // math.prod(others))
        yield from (_with(entries, [at], size) for size in (-1, *clues.given))
        if others:
            yield others
    yield from ((*entries[:at], 1, *entries[at:]) for at in range(len(entries) + 1) if entries)
    if cells and min(entries, default=0) > 0:  # if no one size is wrong, keep of each what divides the cells
        kept: list[int] = []
        for entry in entries[:-1]:
            kept.append(math.gcd(entry, cells // math.prod(kept)))
        yield (*kept, cells // math.prod(kept))


def _other_lengths(entries: tuple[Any, ...], rank: int, width: int) -> Iterator[tuple[Any, ...]]:
    """With one axis's entries taken out or put in, or in the other layout's order."""
    for at in range(0, len(entries) + 1, width):
        yield entries[:at] + entries[at + width :]
        if len(entries) < rank * width:
            yield from (entries[:at] + (fill,) * width + entries[at:] for fill in (0, 1))
    first, rest = entries[:width], entries[width:]
    yield from (first + rest[width:] + rest[:width], first + rest[-width:] + rest[:-width])


def _swaps(entries: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    for a, b in combinations(range(len(entries)), 2):
        yield _with(_with(entries, [a], entries[b]), [b], entries[a])


def _with(entries: tuple[Any, ...], places: Sequence[int], value: Any) -> tuple[Any, ...]:
    return tuple(value if at in places else entry for at, entry in enumerate(entries))
