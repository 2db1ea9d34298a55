"""Tries rewrites on each warned node until its warnings are gone, there is no new one, and the values are the same."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from engine.base.errors import Deferred, Diagnostic, UsageError, Violation, some_of
from engine.inference.infer import check
from engine.inference.report import Report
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
    sized = at_assumed_sizes(model)
    search = _Search(sized, runtime)
    report = search.report(sized)
    warned = [index for index in search.warned(sized) if nodes is None or index in nodes]
    if report.errors or not warned:
        return Outcome(None, _about_the_runtime(report))
    attempt = Attempt((sized, *_at_other_sizes(sized)))
    done: dict[str, list[str]] = {}
    doubted: dict[str, list[str]] = {}
    for index in warned:
        found = search.best(attempt._replace(doubts=frozenset()), index, ())
        if found and not (vouched and found[0].doubts):
            attempt, rewrite = found
            done.setdefault(rewrite.action, []).append(sized.nodes[index].name)
            for doubt in sorted(attempt.doubts):
                doubted.setdefault(doubt, []).append(sized.nodes[index].name)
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


def _about_the_runtime(report: Report) -> list[Diagnostic]:
    return [found for found in report.warnings if found.runtimes]


def _dynamic_inputs(sized: Model) -> dict[int, Shape | None]:
    return {index: shape for index, shape in sized.declared.items() if shape is None or -1 in shape}


def _at_other_sizes(sized: Model) -> Iterator[Model]:
    """A dynamic model at valid sizes near one more, and near twice as much, on each dynamic axis."""
    declared = _dynamic_inputs(sized)
    if not declared:
        return
    from engine.sizing.solving import nearest_sizes  # slow to import, and only dynamic models need it

    shapes = {index: sized.tensors[index].shape or () for index in declared}
    free = sized.assume({index: declared[index] or (-1,) * len(shape) for index, shape in shapes.items()})
    seen: list[dict[int, Shape]] = [shapes]
    for factor in (1, 2):
        wanted = {index: tuple(factor * size + 1 for size in shape) for index, shape in shapes.items()}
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

    def best(self, start: Attempt, index: int, used: tuple[Rewrite, ...]) -> tuple[Attempt, Rewrite] | None:
        """The first rewrite that adds no doubt, or else the first that does."""
        doubtful = None
        op = self.report(start.models[0]).nodes[index].op
        for rewrite in REWRITES if len(used) < _DEPTH else ():
            if isinstance(op, rewrite.operators) and rewrite not in used:
                attempt = self._rewritten(start, index, rewrite)
                attempt = attempt and self._finished(start, attempt, index, (*used, rewrite))
                if attempt and attempt.doubts == start.doubts:
                    return attempt, rewrite
                doubtful = doubtful or (attempt and (attempt, rewrite))
        return doubtful

    def _rewritten(self, start: Attempt, index: int, rewrite: Rewrite) -> Attempt | None:
        """One rewrite, if it gets round at least one of the node's warnings and keeps its values."""
        model = start.models[0]
        old = self.report(model).nodes[index]
        assert old.op
        try:
            last = rewrite.make(Site(old.op.settled(), old.inputs, old.outputs, model.tensors))
            if last is None:
                return None
            edits = edits_for(model, old.node, last)
            new = model.apply(edits)
        except (Deferred, UsageError, Violation):
            return None
        report = self.report(new, model)
        if report.errors:
            return None
        causes = {found.message.removeprefix(old.node.name) for found in old.diagnostics}
        mine = [found for node in _made(model, new, index) for found in report.nodes[node.index].diagnostics]
        if causes <= {found.message.removeprefix(found.node or "") for found in mine}:
            return None
        doubts = set(start.doubts)
        finding = self._finding(model, new, index)
        if finding == "differs":
            return None
        doubts.add(finding)
        others = [other.apply(edits) for other in start.models[1:]]
        if any(self._finding(*pair, index) == "differs" for pair in zip(start.models[1:], others)):
            others = []
        if self._dynamic and not others:
            doubts.add("one size")
        return Attempt((new, *others), (*start.edits, *edits), frozenset(doubts - {"same"}))

    def _finding(self, old: Model, new: Model, index: int) -> str:
        before = self.report(old).nodes[index]
        report = self.report(new, old)
        if report.errors:
            return "differs"
        for was, now in zip(before.outputs, report.nodes[index].outputs):
            # A layout label tells some readers where the channels are.
            relabelled = was.format != now.format and was.tensor in new.consumers and len(was.dims or "..") > 1
            if was.dtype != now.dtype or was.dims not in (None, now.dims) or relabelled:
                return "differs"
        return held_to(old, before.node, new, _made(old, new, index), before.inputs)

    def _finished(self, start: Attempt, attempt: Attempt, index: int, used: tuple[Rewrite, ...]) -> Attempt | None:
        """With the new nodes rewritten in their turn, provided that no warning is then left or new."""
        for node in _made(start.models[0], attempt.models[0], index):
            if node.index in self.warned(attempt.models[0]):
                found = self.best(attempt, node.index, used)
                if found is None:
                    return None
                attempt = found[0]
        if not self._warnings(attempt.models[0]) <= self._warnings(start.models[0]):
            return None
        pairs = zip(attempt.models[1:], start.models[1:])
        if any(not self._warnings(new) <= self._warnings(old) for new, old in pairs):
            return attempt._replace(doubts=attempt.doubts | {"one size"})
        return attempt


def _made(old: Model, new: Model, index: int) -> list[Node]:
    """The nodes that a rewrite added, and then the one that it replaced."""
    added = map(new.nodes.get, range(old.nodes.next_index, new.nodes.next_index))
    return [*filter(None, added), new.nodes[index]]
