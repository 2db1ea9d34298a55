"""Holds a trace to ordinary checks at other sizes. A rule that takes a size for a plain number loses its formula
without a sign, and only this shows it.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from engine.base.progress import tracked
from engine.inference.infer import check
from engine.inference.report import Report
from engine.ir.graph import Graph
from engine.sizing.algebra import Expr
from engine.sizing.axes import shapes_at, usual_sizes
from engine.sizing.solving import solve
from engine.sizing.trace import Trace

_LONG = 4001  # within what a check folds, so that it sees an index that runs off a table
_MOST_REFUSALS = 3


class Verified(NamedTuple):
    shapes: dict[int, tuple[Expr | None, ...]]  # the trace's, without those that proved wrong
    doubts: list[str]


def verified(graph: Graph, trace: Trace) -> Verified:
    shapes = dict(trace.shapes)
    doubts: dict[str, str] = {}  # one of each kind: later ones mostly follow from the first
    for index in trace.underived[:1]:
        doubts["formula"] = _lost(graph.nodes[index].name)
    for requirement in trace.requirements:
        if requirement.assumed:
            name = graph.nodes[requirement.node].name
            doubts.setdefault("rank", f"{name} gives other ranks at other sizes, at which the model may run too.")
    probes = list(_probes(trace))
    for sizes in tracked(probes, "Testing the formulas", len(probes)):
        report = check(graph.assume(shapes_at(graph, trace.axes, sizes)))
        if any(error.rule == "too-large" for error in report.errors):
            continue
        where = ", ".join(f"{name} = {size}" for name, size in islice(sizes.items(), 6))
        allowed = all(condition.at(sizes) for condition in trace.conditions)
        if allowed and report.errors:
            doubt = f"A condition could not be derived: the model fails at {where}. {report.errors[0].message}."
            doubts.setdefault("loose", doubt)
        elif not allowed and not report.errors:
            doubts.setdefault("strict", f"The conditions are too strict: the shapes also pass at {where}.")
        elif allowed:
            for name in _withdrawn(report, sizes, shapes):
                doubts.setdefault("formula", _lost(name))
            for resolved in report.nodes.values():
                if resolved.status == "unverified":
                    doubt = (
                        f"{resolved.node.name} is not computed, so the sizes and conditions from there on are unknown."
                    )
                    doubts.setdefault("operator", doubt)
    return Verified(shapes, list(doubts.values()))


def _lost(node: str) -> str:
    return f"A size could not be derived at {node}, so formulas and conditions that depend on it are missing."


def _probes(trace: Trace) -> Iterator[dict[str, int]]:
    """Sizes that should pass: small, uneven and long ones. Then some that just miss a condition."""
    usual, conditions = usual_sizes(trace.axes, {}), trace.conditions
    uneven = {name: size + size // 3 + 2 * place + 2 for place, (name, size) in enumerate(usual.items())}
    long = {name: 2 * size if trace.axes[name].letter else _LONG for name, size in usual.items()}
    found = [solve(conditions, wanted).sizes for wanted in (uneven, dict.fromkeys(usual, 1), long)]
    strict = [place for place, requirement in enumerate(trace.requirements) if not requirement.assumed]
    for place in strict[:: -max(len(strict) // _MOST_REFUSALS, 1)][:_MOST_REFUSALS]:
        missing = solve([*conditions[:place], conditions[place].negated()], found[0])
        found += [missing.sizes] if missing.valid else []
    return (sizes for place, sizes in enumerate(found) if sizes not in found[:place])


def _withdrawn(report: Report, sizes: Mapping[str, int], shapes: dict[int, tuple[Expr | None, ...]]) -> list[str]:
    """Take out each formula that the report does not bear out, and name the nodes with sizes that have none."""
    values: dict[Expr, int] = {}
    nodes = []
    for resolved in report.nodes.values():
        for spec in resolved.outputs:
            if spec.dims is None or spec.trust != "inferred" or report.specs[spec.tensor] is not spec:
                continue
            told = shapes.get(spec.tensor)
            right: list[Expr | None] = [None] * len(spec.dims)
            if told is not None and len(told) == len(spec.dims):
                values |= {formula: formula.at(sizes) for formula in told if formula and formula not in values}
                right = [f if f and values[f] == size else None for f, size in zip(told, spec.dims)]
            if None in right or told is None:
                shapes[spec.tensor] = tuple(right)
                nodes.append(resolved.node.name)
    return nodes
