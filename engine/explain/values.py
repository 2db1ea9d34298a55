"""The other values that are worth trying for a parameter, by its role and type."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import Diagnostic
from engine.format.schema import TYPE_NUMBERS
from engine.ir.graph import Shape
from engine.model.parameters import Parameter, flat

_MOST_AXES = 5  # whose every order and subset is tried
_MOST_ENTRIES = 16
_SIDE_GROUPS = ((0, 1), (2, 3), (0, 2), (1, 3), (0, 1, 2, 3))


class Clues(NamedTuple):
    """What the error and the node's surroundings suggest."""

    clashes: Sequence[tuple[int, int]]  # numbers that ought to agree, in both orders
    shape_clashes: Sequence[tuple[Shape, Shape]]  # a shape, and what it may have to become
    dtypes: Sequence[np.dtype]
    given: Shape = ()  # the node's first input
    expected: Shape | None = None  # its output, as stored or as it was at an input size that passes
    earlier_given: Shape | None = None  # its first input at that size


def clashes_in(error: Diagnostic) -> list[tuple[int, int]]:
    numbers = [fact for fact in error.facts.values() if type(fact) is int and 0 < fact < 2**63][:4]
    return list(permutations(dict.fromkeys(numbers), 2))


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
                yield from (_with(entries, group, (b - a) // 2) for a, b in clues.clashes if a < b)


def _traded(entries: tuple[Any, ...], clues: Clues) -> Iterator[tuple[Any, ...]]:
    """With the same sum: what one entry gains, another loses."""
    for gains, loses in permutations(range(len(entries)), 2) if len(entries) <= _MOST_AXES else ():
        for step in dict.fromkeys(b - a for a, b in clues.clashes if a < b):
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
        groups += [(at, at + 1) for at in range(count - 1)] + [range(count)] * (count > 2)
    return groups


def _moved(entries: tuple[Any, ...], group: Sequence[int], clues: Clues) -> Iterator[tuple[Any, ...]]:
    """The group stepped or scaled as one, or set to one value."""
    real = isinstance(entries[0], float)
    gaps = [] if real else [(b - a) // share for a, b in clues.clashes for share in (1, 2) if (b - a) % share == 0]
    for step in dict.fromkeys([1, -1, 2, -2, *gaps]):
        yield tuple(entry + step if at in group else entry for at, entry in enumerate(entries))
    for below, above in dict.fromkeys([(1, 2), (2, 1), *clues.clashes]):
        if below and (real or all(entries[at] * above % below == 0 for at in group)):
            yield tuple(_scaled(entry, below, above) if at in group else entry for at, entry in enumerate(entries))
    limits = [size - 1 for size, _ in clues.clashes] if len(entries) == 1 else []  # the last index that there is
    for value in dict.fromkeys([0, 1, 2, 3, *entries, *limits] if len(entries) <= 8 else [0, 1]):
        yield _with(entries, group, float(value) if real else value)


def _scaled(entry: Any, below: int, above: int) -> Any:
    return math.ceil(entry * above / below * 1e4) / 1e4 if isinstance(entry, float) else entry * above // below


def _targets(entries: tuple[Any, ...], clues: Clues) -> Iterator[tuple[Any, ...]]:
    if any(isinstance(entry, float) for entry in entries):  # scales
        for old, new in clues.shape_clashes:
            ratios = [(a or 1, b) for a, b in zip(old, new)][slice(None) if len(old) == len(entries) else slice(1, -1)]
            if len(ratios) == len(entries):
                yield tuple(_scaled(entry, *ratio) for entry, ratio in zip(entries, ratios))
        return
    yield from refitted(entries, clues)
    for shape in (clues.expected, *(new for _, new in clues.shape_clashes)):
        if shape:
            yield from filter(None, (shape, shape[1:-1]))
    if 0 < len(entries) <= _MOST_AXES:
        yield from permutations(entries)
    cells = math.prod(clues.given)
    for at in range(len(entries)):
        others = math.prod(entry for place, entry in enumerate(entries) if place != at)
        if others > 0 and cells % others == 0:
            yield _with(entries, [at], cells // others)
        yield from (_with(entries, [at], size) for size in (-1, *clues.given))
        yield from [entries[:at] + entries[at + 1 :]] * (len(entries) > 1)
    yield from ((*entries[:at], 1, *entries[at:]) for at in range(len(entries) + 1) if entries)
    if cells and min(entries, default=0) > 0:  # where no one size is to blame: keep of each what divides the cells
        kept: list[int] = []
        for entry in entries[:-1]:
            kept.append(math.gcd(entry, cells // math.prod(kept)))
        yield (*kept, cells // math.prod(kept))


def refitted(entries: Shape, clues: Clues) -> Iterator[Shape]:
    """A target with the sizes that were written into it replaced by those that now arrive."""
    old, new, made = clues.earlier_given, clues.given, clues.expected
    if old and made and len(old) == len(new) and len(made) == len(entries) and math.prod(old) == math.prod(made) > 0:
        if sizes := _regrouped(old, new, made):
            yield tuple(entry if entry <= 0 else size for entry, size in zip(entries, sizes))
        return
    for before, after in clues.shape_clashes:
        target, start = list(entries), 0
        for a, b in zip(before, after):
            if a != b and a in target[start:]:
                start = target.index(a, start) + 1
                target[start - 1] = b
        yield tuple(target)


def _regrouped(old: Shape, new: Shape, made: Shape) -> Shape | None:
    """What `new` becomes if its axes are merged and split as those of `old` were, to give `made`."""
    target: list[int] = []
    first = 0
    while len(target) < len(made):
        start, end, last = len(target), len(target) + 1, first + 1
        while (cells := math.prod(old[first:last])) != (sizes := math.prod(made[start:end])):
            last, end = (last + 1, end) if cells < sizes else (last, end + 1)
        last = len(old) if end == len(made) else last
        group = _shared_out(made[start:end], math.prod(new[first:last]))
        if group is None:
            return None
        target, first = target + group, last
    return tuple(target)


def _shared_out(sizes: Shape, cells: int) -> list[int] | None:
    """Sizes that multiply to `cells`: a square stays one, and otherwise the first size that can takes the change."""
    before = math.prod(sizes)
    if len(sizes) == 2 and sizes[0] == sizes[1] and math.isqrt(cells) ** 2 == cells:
        return [math.isqrt(cells)] * 2
    for at in sorted(range(len(sizes)), key=lambda at: sizes[at] == 1):
        if sizes[at] * cells % before == 0:
            return list(_with(sizes, [at], sizes[at] * cells // before))
    return None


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
