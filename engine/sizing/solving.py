"""Finds sizes that meet the conditions, as near to wanted ones as they allow."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from engine.inference.infer import check
from engine.ir.graph import Graph, Shape
from engine.sizing.algebra import symbol
from engine.sizing.axes import dynamic_axes, shapes_at
from engine.sizing.conditions import (
    Condition,
    Relation,
    all_of,
    any_of,
    at_least,
    equal,
    link_in,
    parts_of,
    solved,
    substituted,
)
from engine.sizing.facts import Facts
from engine.sizing.trace import trace, traced_near

# How many sizes of each symbol are looked at, for a condition that relates several
_ALONE = 2**15
_IN_PAIRS = 768
_MOST_PAIRS = 6


class Solution(NamedTuple):
    sizes: dict[str, int]
    valid: bool  # if not, it meets the conditions that it can, the earliest first


def solve(conditions: Sequence[Condition], wanted: Mapping[str, int], given: Collection[str] = ()) -> Solution:
    """The `given` symbols stay. Of others that are linked, the first in `wanted` leads."""
    fixed = {name: wanted[name] for name in given}
    fixed |= {name: 0 for name, size in forced(conditions, fixed).items() if not size}  # Facts has no empty axes
    hard = [substituted(condition, fixed) for condition in conditions]
    # Inputs that merely could differ, by broadcasting or because one is cut to fit, are meant to agree.
    links = [substituted(link, fixed) for link in map(link_in, map(_tightened, conditions)) if link]
    free = {name: size for name, size in wanted.items() if name not in fixed}
    linked = _solved([*links, *hard], free)
    if links and not linked.valid and (loose := _solved(hard, free)).valid:
        linked = loose
    sizes = linked.sizes | fixed
    return Solution(sizes, all(condition.at(sizes) for condition in conditions))


def forced(conditions: Sequence[Condition], given: Mapping[str, int]) -> dict[str, int]:
    """The sizes that follow from the given ones through the links among the conditions."""
    known, links = dict(given), list(filter(None, map(link_in, conditions)))
    while ready := [link for link in links if len(link.symbols - known.keys()) <= 1]:
        for link in ready:
            links.remove(link)
            definition = solved(substituted(link, known), str)
            if definition and definition[1].offset >= 0:
                known[definition[0]] = definition[1].offset
    return {name: size for name, size in known.items() if name not in given}


def _tightened(condition: Condition) -> Condition:
    """With "as long as" for "at least as long as". A limit, such as a + b <= 512, stays one."""

    def tight(case: Condition) -> Condition:
        if not isinstance(case, Relation) or case.test != ">=" or abs(case.expr.offset) > 1:
            return case
        return equal(case.expr, 0)

    return any_of(*map(tight, parts_of(condition, "or")))


def _solved(conditions: Sequence[Condition], wanted: Mapping[str, int]) -> Solution:
    facts, valid = Facts(list(wanted)), True
    for condition in conditions:
        if (further := facts.assuming(condition)).impossible:
            valid = False
        else:
            facts = further
    free = [name for name in wanted if name not in facts.definitions]
    sizes = {name: int(_nearest(facts, name, wanted[name], 1)[0]) for name in free}
    met: list[Condition] = []
    for condition in facts.joint:
        moved = {} if condition.at(sizes) else _repair(facts, condition, met, sizes, wanted)
        if moved is None and len(condition.symbols) > 2:  # two of them may be enough once the others are small
            least = {name: int(_nearest(facts, name, 1, 1)[0]) for name in condition.symbols}
            moved = _repair(facts, condition, met, sizes | least, wanted)
            moved = moved and least | moved
        if moved is None:
            valid = False
        else:
            sizes |= moved
            met.append(condition)
    return Solution(sizes | {name: int(formula.at(sizes)) for name, formula in facts.definitions.items()}, valid)


def _distance(sizes: np.ndarray, wanted: int) -> np.ndarray:
    """Squared, so that two sizes that change a little are nearer than one that changes a lot."""
    return np.log(sizes / max(wanted, 1)) ** 2


def _nearest(facts: Facts, name: str, wanted: int, count: int) -> np.ndarray:
    """The sizes that the conditions on this symbol alone allow, from the nearest on."""
    allowed = facts.allowed(name)
    reach = allowed.period + count
    sizes = np.union1d(allowed.members(), np.arange(max(wanted - reach, 1), wanted + reach + 1))
    sizes = sizes[allowed.has(sizes)]
    sizes = sizes[np.argsort(np.abs(sizes - wanted - 0.25), kind="stable")]  # of two that are as near, the larger
    return sizes[:count]


def _repair(
    facts: Facts, broken: Condition, met: Iterable[Condition], sizes: Mapping[str, int], wanted: Mapping[str, int]
) -> dict[str, int] | None:
    """The nearest sizes of one or two symbols at which a condition holds, and those that are met still do."""
    names = sorted(broken.symbols, key=facts.place, reverse=True)
    best: tuple[float, dict[str, int]] | None = None
    for group in (*combinations(names, 1), *islice(combinations(names, 2), _MOST_PAIRS)):
        count = _ALONE if len(group) == 1 else _IN_PAIRS
        grid = dict(zip(group, np.ix_(*(_nearest(facts, name, wanted[name], count) for name in group))))
        distance = sum(_distance(grid[name], wanted[name]) for name in group)
        kept = all_of(broken, *(condition for condition in met if not condition.symbols.isdisjoint(group)))
        distance = np.where(kept.at({**sizes, **grid}), distance, np.inf)
        cell = np.unravel_index(distance.argmin(), distance.shape)
        if distance[cell] < (best[0] if best else np.inf):
            best = distance[cell], {name: int(grid[name].flat[place]) for name, place in zip(group, cell)}
    return best[1] if best else None


def nearest_sizes(graph: Graph, wanted: Mapping[int, Shape], leads: Collection[int] = ()) -> list[dict[int, Shape]]:
    """Input shapes that pass: the nearest to `wanted`, then the nearest on its other side, where there are such.

    Only the axes on which the graph has -1 move. Linked inputs follow those in `leads`.
    """
    axes = dynamic_axes(graph)
    order = sorted(axes, key=lambda name: axes[name].tensor not in leads)
    sizes = {name: max(wanted[axes[name].tensor][axes[name].axis], 1) for name in order}
    traced_once = traced_near(graph, sizes)
    by_example = any(requirement.assumed for requirement in traced_once.requirements)
    conditions = (trace(graph, sizes) if by_example else traced_once).conditions
    solutions = [solve(conditions, sizes)]
    first = solutions[0].sizes
    if solutions[0].valid and first != sizes:
        # An input that only followed another has no other side.
        name = next(name for name in order if first[name] != sizes[name])
        moved = [n for n in order if axes[n].tensor == axes[name].tensor and first[n] != sizes[n]]
        if not leads or axes[name].tensor in leads:
            sides = [at_least((symbol(n) - sizes[n]) * (sizes[n] - first[n]), 0) for n in moved]
            solutions.append(solve([*conditions, *sides], sizes))
    found = [shapes_at(graph, axes, solution.sizes) for solution in solutions if solution.valid]
    return [shapes for shapes in found if not check(graph.assume(shapes)).errors]
