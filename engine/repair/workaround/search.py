"""Tries rewrites on each warned node until its warnings are gone, there is no new one, and the values are the same."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from engine.base.errors import Deferred, Diagnostic, UsageError, Violation, some_of
from engine.base.progress import stage
from engine.inference.infer import check
from engine.inference.report import Report
from engine.inference.stages import Resolved
from engine.ir.graph import Node, Shape
from engine.model.edits import Edit
from engine.model.model import Model
from engine.quirks.site import Site
from engine.repair.fix import Fix
from engine.repair.workaround import around, decompose, normal_forms, tables
from engine.repair.workaround.proof import held_to
from engine.repair.workaround.steps import Rewrite, edits_for
from engine.sizing.assumed import at_assumed_sizes

REWRITES = [*normal_forms.REWRITES, *around.REWRITES, *decompose.REWRITES, *tables.REWRITES]  # the lightest first
_DEPTH = 3  # rewrites of the nodes that a rewrite made
_DOUBTS = {
    "small integers": "{} would be exact only for small integers, since they pass through a narrower type.",
    "untried": "{} could not be run alone, so the new nodes were not held to its values.",
    "one size": "{} would be right only at the input sizes that are shown, although the model is dynamic.",
}


class Attempt(NamedTuple):
    """The model so far, at the sizes that it is shown at and, if it is dynamic, at some others."""

    models: tuple[Model, ...]
    edits: tuple[Edit, ...] = ()
    doubts: frozenset[str] = frozenset()


_Found = tuple[Attempt, Rewrite]
_Made = list[list[Node]]  # for each rewritten node, those that were added and then the one that took its place


class Outcome(NamedTuple):
    fix: Fix | None
    left: list[Diagnostic]  # the warnings that are still there


def workaround(model: Model, runtime: str | None = None) -> Fix | None:
    """An equivalent graph without the warnings of a build, or of both float32 builds. Any that stay are doubts.

    It is None if there is no such warning, no rewrite helps, or the model has errors.
    """
    fix, left = work_round(model, runtime)
    if fix is None or not left:
        return fix
    staying = sorted({f"{found.rule} at {found.node or 'the graph'}" for found in left})
    return fix._replace(doubts=(*fix.doubts, f"No rewrite gets round {some_of(staying)}."))


def work_round(
    model: Model, runtime: str | None = None, nodes: Collection[int] | None = None, vouched: bool = False
) -> Outcome:
    """Rewrite all warned nodes, or only `nodes`. With `vouched`, a rewrite that leaves a doubt is not made."""
    first = _one_round(model, runtime, nodes, vouched)
    result = first.fix.model if first.fix else model
    if nodes is not None or not _is_pinned(result):
        return first
    # Saved with fixed sizes, the file goes through passes that the dynamic one escapes.
    fix, left = _one_round(replace(result, edited_from=None, edits=()), runtime, None, vouched)
    if fix is None:
        return Outcome(first.fix, [*first.left, *(found for found in left if found not in first.left)])
    fix = fix._replace(model=result.apply(fix.edits))
    if first.fix:
        fix = first.fix._replace(
            description=f"{first.fix.description}; {fix.description[0].lower()}{fix.description[1:]}",
            model=fix.model,
            edits=(*first.fix.edits, *fix.edits),
            doubts=(*first.fix.doubts, *fix.doubts),
        )
    return Outcome(fix, left)


def _is_pinned(model: Model) -> bool:
    """Whether edits have given a dynamic file fixed sizes."""

    def is_dynamic(graph: Model) -> bool:
        return bool(_dynamic_inputs(graph)) or any(-1 in (tensor.shape or ()) for tensor in graph.inputs)

    return is_dynamic(model.original) and not is_dynamic(model)


def _one_round(model: Model, runtime: str | None, nodes: Collection[int] | None, vouched: bool) -> Outcome:
    sized = at_assumed_sizes(model)
    search = _Search(sized, runtime)
    report = search.report(sized)
    warned = [index for index in search.warned(sized) if nodes is None or index in nodes]
    if report.errors or not warned:
        return Outcome(None, _about_the_runtime(report))
    attempt = Attempt((sized, *_at_other_sizes(sized)))
    done: dict[str, list[str]] = {}
    doubted: dict[str, list[str]] = {}
    with stage("Working round the warnings", len(warned)) as advance:
        settled = 0
        for group in search.alike(sized, warned):
            for indices, found in _in_batches(search, attempt, group, vouched):
                if found:
                    attempt, rewrite = found
                    names = [sized.nodes[index].name for index in indices]
                    done.setdefault(rewrite.action, []).extend(names)
                    for doubt in sorted(attempt.doubts):
                        doubted.setdefault(doubt, []).extend(names)
                advance(settled := settled + len(indices))
    left = _about_the_runtime(search.report(attempt.models[0]))
    if not done:
        return Outcome(None, left)
    description = "; ".join(action.format(some_of(names, 2)) for action, names in done.items())
    evidence = ["the new nodes have no warning"]
    if "untried" not in doubted:
        evidence.append("they gave the old ones' values on seeded inputs")
    doubts = tuple(_DOUBTS[doubt].format(some_of(names)) for doubt, names in doubted.items())
    target = next(iter(done.values()))[0]
    description = description[0].upper() + description[1:]
    return Outcome(Fix(target, description, model.apply(attempt.edits), attempt.edits, tuple(evidence), doubts), left)


def _in_batches(
    search: "_Search", attempt: Attempt, group: list[int], vouched: bool
) -> Iterator[tuple[list[int], _Found | None]]:
    """Rewrites nodes that are alike. Each try checks the whole graph, so after one node the others go together.

    A batch stands only if it comes out as the node before it did. Otherwise it is halved.
    """
    waiting, precedent = [group], None
    while waiting:
        indices = [index for index in waiting.pop() if index in attempt.models[0].nodes.indices]
        if precedent is None and len(indices) > 1:
            waiting.append(indices[1:])
            indices = indices[:1]
        found = search.best(attempt._replace(doubts=frozenset()), indices) if indices else None
        found = None if found and vouched and found[0].doubts else found
        outcome = found and (found[1], found[0].doubts)
        if len(indices) > 1 and outcome != precedent:
            waiting += [indices[len(indices) // 2 :], indices[: len(indices) // 2]]
            continue
        precedent = outcome
        attempt = found[0] if found else attempt
        yield indices, found


def _about_the_runtime(report: Report) -> list[Diagnostic]:
    return [found for found in report.warnings if found.runtimes]


def _dynamic_inputs(sized: Model) -> dict[int, Shape | None]:
    return {index: shape for index, shape in sized.declared.items() if shape is None or -1 in shape}


def _at_other_sizes(sized: Model) -> Iterator[Model]:
    """A dynamic model at valid sizes near one more, and near half as much, on each dynamic axis."""
    declared = _dynamic_inputs(sized)
    if not declared:
        return
    from engine.sizing.solving import nearest_sizes  # slow to import, and only dynamic models need it

    shapes = {index: sized.tensors[index].shape or () for index in declared}
    free = sized.assume({index: declared[index] or (-1,) * len(shape) for index, shape in shapes.items()})
    seen: list[dict[int, Shape]] = [shapes]
    for divisor in (1, 2):
        wanted = {index: tuple(size // divisor + 1 for size in shape) for index, shape in shapes.items()}
        for other in nearest_sizes(free, wanted)[:1]:
            if other not in seen and not check(model := sized.assume(other)).errors:
                seen.append(other)
                yield model


class _Search:
    def __init__(self, sized: Model, runtime: str | None) -> None:
        self._runtime = runtime
        self._dynamic = bool(_dynamic_inputs(sized))

    def report(self, model: Model, like: Model | None = None) -> Report:
        return check(model, check(like) if like else None, self._runtime)

    def warned(self, model: Model) -> list[int]:
        found = _about_the_runtime(self.report(model))
        return list(dict.fromkeys(warning.node_index for warning in found if warning.node_index is not None))

    def _warnings(self, model: Model) -> set[tuple[int | None, str]]:
        return {(found.node_index, found.rule) for found in self.report(model).warnings}

    def alike(self, model: Model, indices: Sequence[int]) -> Iterable[list[int]]:
        """Groups of nodes that one rewrite is likely to suit, as the layers of a network repeat."""
        groups: dict[object, list[int]] = {}
        for resolved in map(self.report(model).nodes.__getitem__, indices):
            inputs = [(spec.dtype, spec.constant, spec.dims and len(spec.dims)) for spec in resolved.inputs]
            key = resolved.node.kind, frozenset(_causes([resolved])), *inputs
            groups.setdefault(key, []).append(resolved.node.index)
        return groups.values()

    def best(self, start: Attempt, indices: Sequence[int], used: tuple[Rewrite, ...] = ()) -> _Found | None:
        """The first rewrite that suits all these nodes and adds no doubt, or else the first that adds one."""
        doubtful = None
        ops = [self.report(start.models[0]).nodes[index].op for index in indices]
        for rewrite in REWRITES if len(used) < _DEPTH else ():
            if all(isinstance(op, rewrite.operators) for op in ops) and rewrite not in used:
                rewritten = self._rewritten(start, indices, rewrite)
                attempt = rewritten and self._finished(start, *rewritten, (*used, rewrite))
                if attempt and attempt.doubts == start.doubts:
                    return attempt, rewrite
                doubtful = doubtful or (attempt and (attempt, rewrite))
        return doubtful

    def _rewritten(self, start: Attempt, indices: Sequence[int], rewrite: Rewrite) -> tuple[Attempt, _Made] | None:
        """One rewrite, if it gets round at least one of each node's warnings and keeps its values."""
        model = start.models[0]
        olds = [self.report(model).nodes[index] for index in indices]
        edits: list[Edit] = []
        added = {}
        next_index = model.nodes.next_index
        try:
            for old in olds:
                assert old.op
                last = rewrite.make(Site(old.op.settled(), old.inputs, old.outputs, model.tensors))
                if last is None:
                    return None
                own = edits_for(model, old.node, last)
                edits += own
                added[old.node.index] = range(next_index, next_index + len(own) - 1)  # the last edit is a Replace
                next_index += len(own) - 1
            new = model.apply(edits)
        except (Deferred, UsageError, Violation):
            return None
        report = self.report(new, model)
        if report.errors or not all(index in report.nodes for index in indices):
            return None
        made = [[*filter(None, map(new.nodes.get, added[index])), new.nodes[index]] for index in indices]
        for old, nodes in zip(olds, made):
            if _causes([old]) <= _causes(report.nodes[node.index] for node in nodes):
                return None
        findings = {self._finding(model, new, nodes) for nodes in made}
        if "differs" in findings or len(findings) > 1:
            return None
        doubts = start.doubts | findings
        others = [other.apply(edits) for other in start.models[1:]]
        if any(self._finding(*pair, nodes) == "differs" for pair in zip(start.models[1:], others) for nodes in made):
            others = []
        if self._dynamic and not others:
            doubts |= {"one size"}
        return Attempt((new, *others), (*start.edits, *edits), doubts - {"same"}), made

    def _finding(self, old: Model, new: Model, made: Sequence[Node]) -> str:
        index = made[-1].index
        before = self.report(old).nodes[index]
        report = self.report(new, old)
        if report.errors:
            return "differs"
        for was, now in zip(before.outputs, report.nodes[index].outputs):
            # A layout label tells some readers where the channels are.
            relabelled = was.format != now.format and was.tensor in new.consumers and len(was.dims or "..") > 1
            if was.dtype != now.dtype or was.dims not in (None, now.dims) or relabelled:
                return "differs"
        return held_to(old, before.node, new, made, before.inputs)

    def _finished(self, start: Attempt, attempt: Attempt, made: _Made, used: tuple[Rewrite, ...]) -> Attempt | None:
        """With the new nodes, and others that they bring a warning to, rewritten in their turn. None may stay."""
        groups = [[node.index for node in counterparts if node] for counterparts in zip_longest(*made)]
        earlier = {*self.warned(start.models[0]), *(index for group in groups for index in group)}
        groups += self.alike(attempt.models[0], [i for i in self.warned(attempt.models[0]) if i not in earlier])
        for group in groups:
            warned = set(self.warned(attempt.models[0]))
            if indices := [index for index in group if index in warned]:
                found = self.best(attempt, indices, used)
                if found is None:
                    return None
                attempt = found[0]
        if not self._warnings(attempt.models[0]) <= self._warnings(start.models[0]):
            return None
        pairs = zip(attempt.models[1:], start.models[1:])
        if any(not self._warnings(new) <= self._warnings(old) for new, old in pairs):
            return attempt._replace(doubts=attempt.doubts | {"one size"})
        return attempt


def _causes(nodes: Iterable[Resolved]) -> set[str]:
    """What is said of these nodes, without their names."""
    return {found.message.removeprefix(resolved.node.name) for resolved in nodes for found in resolved.diagnostics}
