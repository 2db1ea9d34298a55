"""A trace's requirements as few conditions as say the same, each in Python and in words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from engine.base.errors import some_of
from engine.ir.graph import Graph
from engine.sizing.algebra import Expr, symbol
from engine.sizing.axes import Axis, dynamic_axes, usual_sizes
from engine.sizing.conditions import ALWAYS, Condition, Relation, all_of, any_of, is_one, parts_of, substituted
from engine.sizing.facts import Facts
from engine.sizing.notation import written_condition
from engine.sizing.periodic import Allowed, Aperiodic
from engine.sizing.ranges import limits_of
from engine.sizing.trace import Requirement, Trace, traced_near

_AXIS_WORDS = {"N": "batch size", "H": "height", "W": "width", "C": "channel count"}
_NUMBERS = {1: "one", 2: "two", 3: "three"}


class Rule(NamedTuple):
    """One sentence about the sizes."""

    words: str
    conditions: tuple[str, ...]  # none for sizes that are equal, since those share a name
    nodes: tuple[int, ...]  # that impose it, in running order


class _Clause(NamedTuple):
    """Clauses that differ only in their subjects, or only in their objects, make one sentence."""

    template: str  # with {0} for the subject and {1} for the object
    subject: str
    object: str
    conditions: tuple[str, ...]
    nodes: tuple[int, ...]


def in_words(graph: Graph) -> list[str]:
    """The conditions on a graph's dynamic axes, with inputs that could broadcast held to agree."""
    return [rule.words for rule in rules_of(graph, traced_near(graph, usual_sizes(dynamic_axes(graph), {})))]


def shared_names(trace: Trace) -> dict[str, Expr]:
    """For each symbol that has to equal an earlier one, that one."""
    first: dict[Expr, str] = {}
    for name in sorted(trace.axes, key=trace.facts.definitions.__contains__):
        first.setdefault(trace.facts.definitions.get(name, symbol(name)), name)
    formulas = ((name, formula) for name, formula in trace.facts.definitions.items() if name in trace.axes)
    return {n: symbol(first[formula]) for n, formula in formulas if first[formula] != n and formula.number is None}


def rules_of(graph: Graph, trace: Trace) -> list[Rule]:
    if trace.facts.impossible:
        return [Rule("no size passes", ("False",), (trace.requirements[-1].node,))]
    labels, names = _labels(graph, trace.axes), shared_names(trace)
    clauses, renamed = [], []
    for requirement in trace.requirements:
        condition = substituted(requirement.condition, names)
        if condition == ALWAYS:
            clauses.append(_related(requirement, trace.axes, labels)._replace(conditions=()))
        else:
            renamed.append(requirement._replace(condition=condition))
    alone: dict[str, list[Requirement]] = defaultdict(list)
    joint: list[Requirement] = []
    for requirement in _needed(renamed):
        symbols = requirement.condition.symbols
        (alone[min(symbols)] if len(symbols) == 1 else joint).append(requirement)
    clauses = [_related(requirement, trace.axes, labels) for requirement in joint] + clauses
    ranges = [clause for n in trace.axes if n in alone for clause in _ranges(graph, n, trace.axes[n], labels, alone[n])]
    position = {index: place for place, index in enumerate(i for part in graph.subgraphs for i in part.nodes)}
    return [
        rule._replace(nodes=tuple(sorted(rule.nodes, key=position.__getitem__)))
        for rule in _sentences(ranges + clauses)
    ]


def _needed(requirements: Sequence[Requirement]) -> list[Requirement]:
    """Without those that the others imply, and without the cases that the others rule out."""
    kept = dict(enumerate(requirements))
    for place, requirement in enumerate(requirements):
        condition = requirement.condition
        others = (r.condition for at, r in kept.items() if at != place and r.condition.symbols <= condition.symbols)
        facts = Facts().assuming(all_of(*others))
        if facts.proves(condition):
            del kept[place]
        elif len(condition.symbols) > 1:
            cases = list(parts_of(condition, "or"))
            for case in list(cases):
                if facts.assuming(case).proves(any_of(*(other for other in cases if other != case))):
                    cases.remove(case)
            kept[place] = requirement._replace(condition=any_of(*cases))
    return list(kept.values())


def _labels(graph: Graph, axes: Mapping[str, Axis]) -> dict[str, str]:
    """Such as "height", "mask" or "axis 2 of mask"."""
    lengths = Counter(axis.tensor for axis in axes.values() if not axis.letter)
    letters = Counter(axis.letter for axis in axes.values())
    labels = {}
    for name, axis in axes.items():
        tensor = graph.tensors[axis.tensor].name
        if axis.letter:
            labels[name] = _AXIS_WORDS[axis.letter] + (f" of {tensor}" if letters[axis.letter] > 1 else "")
        else:
            labels[name] = tensor if lengths[axis.tensor] == 1 else f"axis {axis.axis} of {tensor}"
    return labels


def _ranges(
    graph: Graph, name: str, axis: Axis, labels: Mapping[str, str], requirements: Sequence[Requirement]
) -> Iterator[_Clause]:
    """The conditions on one symbol alone."""
    limits = None
    with suppress(Aperiodic):
        limits = limits_of(Allowed.by(all_of(*(requirement.condition for requirement in requirements))))
    if not limits:
        yield from map(_verbatim, requirements)
        return
    tensor = graph.tensors[axis.tensor]
    tokens = tensor.dtype.kind == "i" and tensor.dtype.itemsize >= 4 and len(tensor.shape or ()) == 2 and axis.axis == 1
    unit = "" if axis.letter or not limits[-1].counts else " tokens" if tokens else " long"
    words = ", ".join(limit.words for limit in limits) + unit
    if len(limits) == 2 and limits[0].counts:
        words = f"{limits[0].words.split()[-1]} to {limits[1].words.split()[-1]}{unit}"
    conditions = tuple(limit.python.format(name) for limit in limits)
    yield _Clause("{0}: " + words, labels[name], "", conditions, tuple(r.node for r in requirements))


def _verbatim(requirement: Requirement) -> _Clause:
    python = written_condition(requirement.condition)
    return _Clause(python, "", "", (python,), (requirement.node,))


def _related(requirement: Requirement, axes: Mapping[str, Axis], labels: Mapping[str, str]) -> _Clause:
    """A condition on several symbols: in words if one size is another plus a number, or else either is 1."""
    clause, cases = _verbatim(requirement), parts_of(requirement.condition, "or")
    ones = {min(case.symbols) for case in cases if is_one(case)}
    main = [case for case in cases if not is_one(case)]
    if len(main) != 1 or not (difference := _difference(main[0])) or not ones <= main[0].symbols:
        return clause
    longer, shorter, by, exactly = difference
    more, same = ("more than", "equal to") if axes[longer].letter else ("longer than", "as long as")
    less = "less than" if axes[longer].letter else "shorter than"
    if by < 0:
        relation = f"at most {_NUMBERS.get(-by, -by)} {less}"
    else:
        relation = ("" if exactly else "at least ") + (f"{_NUMBERS.get(by, by)} {more}" if by else same)
    unless = ", or one of them is 1" if len(ones) == 2 else ", or {0} is 1" if longer in ones else ", or {1} is 1"
    template = f"{{0}} {{verb}} {relation} {{1}}{unless if ones else ''}"
    return clause._replace(template=template, subject=labels[longer], object=labels[shorter])


def _difference(condition: Condition) -> tuple[str, str, int, bool] | None:
    """`a`, `b` and `c` of `a == b + c` or `a >= b + c`, and whether it is the first."""
    if not isinstance(condition, Relation) or condition.test == "!=" or len(condition.symbols) != 2:
        return None
    expr = -condition.expr if condition.test == "==" and condition.expr.offset >= 0 else condition.expr
    for a, b in (sorted(condition.symbols), sorted(condition.symbols, reverse=True)):
        if (rest := (symbol(a) - symbol(b) - expr).number) is not None:
            return a, b, rest, condition.test == "=="
    return None


def _sentences(clauses: Iterable[_Clause]) -> Iterator[Rule]:
    groups: dict[str, list[_Clause]] = {}
    for clause in clauses:
        groups.setdefault(clause.template, []).append(clause)
    for template, group in groups.items():
        subjects, objects = [clause.subject for clause in group], [clause.object for clause in group]
        if len(set(subjects)) == 1:
            subjects = subjects[:1]
        if len(set(objects)) == 1:
            objects = objects[:1]
        words = template.format(_listed(subjects), _listed(objects), verb="are" if len(subjects) > 1 else "is")
        words += ", in that order" if len(subjects) > 1 and len(objects) > 1 else ""
        conditions = tuple(condition for clause in group for condition in clause.conditions)
        yield Rule(words, conditions, tuple({node for clause in group for node in clause.nodes}))


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if 1 < len(names) <= 4 else some_of(names, 3)
