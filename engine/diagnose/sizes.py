"""Input sizes at which the shapes pass, near those that were asked for."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise, product

from engine.diagnose.layouts import mixups
from engine.diagnose.patterns import Pattern
from engine.diagnose.stored import departures
from engine.diagnose.trail import axis_word
from engine.diagnose.trials import Attempt, Trials, empties, warnings_of
from engine.graph import Shape
from engine.model import Edit
from engine.report import Report
from engine.sizing import assumed_shapes

Shapes = Mapping[int, Shape]  # by input tensor
Axes = tuple[tuple[int, int], ...]  # input tensor and axis, of sizes that change together

_REACH = 64  # how far from the wanted size every size is tried
_VISITS = 70_000  # trials times nodes, for the patterns
_OTHER_LAYOUT, _FOLLOWING, _NEAREST, _NEXT_NEAREST, _EXPORTED = -14.0, -13.0, -8.0, 2.0, 2.5
_LONE_SIZE = 4.0  # a dynamic input that passes at one size alone says little
_IMPLIED, _UNASKED = -4.5, 5.0  # the input is as the file has it


class Sizes:
    def __init__(self, start: Attempt, trials: Trials) -> None:
        self._start, self._model, self._trials = start, start.model, trials
        self._wanted = {tensor.index: tensor.shape or () for tensor in self._model.inputs}
        self._stored = {index: self._model.original.tensors[index].shape or () for index in self._wanted}
        self._verdicts: dict[tuple[Shape, ...], bool] = {}
        self._base: Shapes = self._stored  # sizes that pass, if `passing` is set
        self._nearest: Shapes | None = None
        self.resized = self._wanted != self._stored
        self.to_blame = False  # set by `fixes`: the shapes pass at the exported size, or at several others
        self.settled = False  # set by `fixes`: the inputs only have to be transposed, or to agree with each other
        self.patterns: list[Pattern] = []

    @cached_property
    def passing(self) -> Report | None:
        """The report at the exported size or, for dynamic inputs, at a usual one, if the shapes pass there."""
        if not self.resized:
            return None
        unsized = self._model.assume(self._stored)
        self._base = {**self._stored, **assumed_shapes(unsized)}
        report = self._trials.check(self._model.assume(self._base), self._start.report)
        return None if report.errors else report

    def fixes(self) -> Iterator[Attempt]:
        """For a model whose inputs were given other sizes."""
        if found := mixups(self._model):
            shapes = {**self._wanted, **{mixup.tensor: mixup.shape for mixup in found}}
            reason = "the data has its channels at the other end, and has to be transposed to match"
            yield from self._attempt(shapes, _OTHER_LAYOUT, reason)
            self.settled = self._passes(shapes)
            if self.settled:
                return
        for attempt in self._followers():
            self.settled = True
            yield attempt
        if self.passing is None:
            return
        dynamic = self._base != self._stored
        self.to_blame = not dynamic
        if not self.settled and all(len(self._base[index]) == len(shape) for index, shape in self._wanted.items()):
            yield from self._near()
        if not dynamic:
            yield from self._attempt(self._base, _EXPORTED, "it is the size that the model was exported for")

    def unasked(self) -> Iterator[Attempt]:
        """For a model that passes at no size so far: the one that its stored shapes imply, or one a little way off."""
        if (implied := self._implied()) and self._passes(implied):
            reason = "every shape then agrees with those stored in the file"
            for attempt in self._attempt(implied, _IMPLIED, reason):
                if not any(departures(attempt.model, attempt.report)):
                    yield attempt
                    return
        sides = [(i, axis) for i, shape in self._wanted.items() for axis in range(len(shape)) if self._is_side(i, axis)]
        options = []
        # Networks that halve a map want a multiple of a power of two, or one more.
        for step, extra, up in product((2, 4, 8, 16, 32, 64), (0, 1), (False, True)) if sides else ():
            shapes: Shapes = self._wanted
            for index, axis in sides:
                size = self._wanted[index][axis]
                rounded = size + (extra - size) % step if up else size - (size - extra) % step
                shapes = _set(shapes, ((index, axis),), max(rounded, step + extra))
            options.append((sum(abs(shapes[i][axis] - self._wanted[i][axis]) for i, axis in sides), shapes))
        for _, shapes in sorted(options, key=lambda option: option[0]):
            if self._passes(shapes):
                yield from self._attempt(shapes, _UNASKED, "it is a size close by that passes")
                return

    def _implied(self) -> Shapes | None:
        """If the shapes leave the stored ones at a node that reads an input: that input, scaled to make up for it."""
        left = next(departures(self._model, self._start.report), None)
        for index in self._model.nodes[left.node].inputs if left else ():
            shape = self._wanted.get(index)
            if (
                left
                and shape
                and len(shape) == len(left.stored) == len(left.inferred)
                and min(*shape, *left.inferred) > 0
            ):
                scaled = zip(shape, left.stored, left.inferred)
                return {**self._wanted, index: tuple(n if a == b else -(-n // b) * a for n, a, b in scaled)}
        return None

    def find_patterns(self) -> None:
        """Try every size in a range round each axis that had to change, and round a picture's other side."""
        if self._nearest is None:
            return
        nearest, tries = self._nearest, max(_VISITS // len(self._model.nodes), 8)
        moved = [axes for axes in self._groups if _get(nearest, axes) != _get(self._wanted, axes)]
        pictures = {axes[0][0] for axes in moved if self._is_side(*axes[0])}
        sides = [a for a in self._groups if a[0][0] in pictures and self._is_side(*a[0])]
        groups = sorted({*moved, *sides})
        for axes in groups:
            centre = low = high = _get(nearest, axes)
            passing, reach = [centre], min(max(tries // len(groups) // 2, 4), _REACH, max(2 * centre, 8))
            while high - centre < reach and not _is_regular(passing, low, high):
                low, high = max(low - 1, 1), high + 1
                passing = [size for size in range(low, high + 1) if self._passes(_set(nearest, axes, size))]
            self.patterns.append(Pattern(axes, self._label(axes), low, high, tuple(passing)))

    @cached_property
    def _groups(self) -> list[Axes]:
        """Every axis of every input; with those of other inputs that had the same size and were given the same."""
        groups: dict[tuple[int, int, int], list[tuple[int, int]]] = {}
        for index, shape in self._wanted.items():
            for axis, size in enumerate(shape):
                groups.setdefault((axis, self._base[index][axis], size), []).append((index, axis))
        return [tuple(axes) for axes in groups.values()]

    def _followers(self) -> Iterator[Attempt]:
        """Inputs that have to change together: the others take the sizes of one, the one last resized first."""
        recent = [edit.target for edit in reversed(self._model.edits) if edit.on == "input"]
        shapes, stored = list(self._wanted.values()), self._stored
        leaders = sorted(self._wanted, key=lambda i: (-shapes.count(self._wanted[i]) * (not recent), i not in recent))
        for place, leader in enumerate(leaders[:4] if len(leaders) > 1 else ()):
            changes = [(a, old, new) for a, (old, new) in enumerate(zip(stored[leader], self._wanted[leader]))]
            for same_axis in (True, False):
                followed: Shapes = self._wanted
                for axis, old, new in (change for change in changes if change[1] != change[2]):
                    tied = [
                        (index, at)
                        for index, shape in stored.items()
                        for at, size in enumerate(shape[: len(self._wanted[index])])
                        if index != leader and size == old and (at == axis or not (same_axis or old in (1, -1)))
                    ]
                    followed = _set(followed, tuple(tied), new)
                if self._passes(followed):
                    reason = f"inputs that share a size with {self._model.tensors[leader].name} must change with it"
                    yield from self._attempt(followed, _FOLLOWING + 6 * bool(place), reason)
                    break

    def _near(self) -> Iterator[Attempt]:
        """From sizes that pass, move one axis after another as close to the wanted size as passes."""
        changed = [axes for axes in self._groups if _get(self._base, axes) != _get(self._wanted, axes)]

        def approached(*directions: int) -> Shapes:
            shapes = self._base
            for axes in changed:
                options = [_set(shapes, axes, self._closest(shapes, axes, way)) for way in directions]
                shapes = min(options, key=gap)
            return shapes

        def gap(shapes: Shapes) -> int:
            return sum(abs(_get(shapes, axes) - _get(self._wanted, axes)) for axes in changed)

        self._nearest = nearest = approached(-1, 1)
        others = [shapes for shapes in (approached(1), approached(-1)) if shapes != nearest]
        self.to_blame |= any(shapes != self._base for shapes in (nearest, *others))
        doubt = 0 if self.to_blame else _LONE_SIZE
        yield from self._attempt(nearest, doubt or _NEAREST, "it is the nearest size that passes")
        for shapes in sorted(others, key=gap)[:1]:
            yield from self._attempt(shapes, doubt + _NEXT_NEAREST, "it is another size close by that passes")

    def _closest(self, shapes: Shapes, axes: Axes, direction: int) -> int:
        """The first size that passes from the wanted one on, in this direction; else the nearest in the other."""
        wanted, known = _get(self._wanted, axes), _get(shapes, axes)
        reach = min(_REACH, max(wanted, 8))
        for way in (direction, -direction):
            for size in range(wanted, max(wanted + way * (reach + 1), 0), way):
                if self._passes(_set(shapes, axes, size)):
                    return size
        # Far beyond a limit: halve the gap, in steps that keep whatever the known size is a multiple of.
        beyond = wanted
        for step in (math.gcd(known, _REACH), 1):
            while half := int((beyond - known) / step / 2) * step:
                if self._passes(_set(shapes, axes, known + half)):
                    known += half
                else:
                    beyond = known + half
        return known

    def _passes(self, shapes: Shapes) -> bool:
        key = tuple(shapes[index] for index in self._wanted)
        if key not in self._verdicts:
            report = self._trials.check(self._model.assume(shapes), self._start.report)
            usual = self.passing
            self._verdicts[key] = not (
                report.errors
                or empties(report) - empties(usual or self._start.report)
                or (usual and warnings_of(report) - warnings_of(usual))
            )
        return self._verdicts[key]

    def _attempt(self, shapes: Shapes, cost: float, reason: str) -> Iterator[Attempt]:
        names = {tensor.index: tensor.name for tensor in self._model.inputs}
        edits = [
            Edit("input", i, names[i], "shape", old, shapes[i]) for i, old in self._wanted.items() if shapes[i] != old
        ]
        if edits and self._passes(shapes):
            model = self._model.apply(edits)
            yield Attempt(model, self._trials.check(model, self._start.report), tuple(edits), cost, (reason,))

    def _word(self, index: int, axis: int) -> str:
        spec = self._start.report.specs[index]
        return axis_word(spec, axis) if spec else f"axis {axis}"

    def _is_side(self, index: int, axis: int) -> bool:
        return self._word(index, axis) in ("height", "width")

    def _label(self, axes: Axes) -> str:
        word = self._word(*axes[0])
        names = ", ".join(self._model.tensors[index].name for index, _ in axes)
        return word if len(self._wanted) == 1 else f"{word} of {names}" + " together" * (len(axes) > 1)


def _is_regular(passing: Sequence[int], low: int, high: int) -> bool:
    """Whether evenly spaced sizes have come often enough, up to an end of the range, to stop widening it."""
    gaps = {after - before for before, after in pairwise(passing)}
    if len(gaps) != 1 or high - low < 16:
        return False
    step = gaps.pop()
    return len(passing) >= (3 if step >= 16 else 5) and (passing[-1] + step > high or 1 < low > passing[0] - step)


def _get(shapes: Shapes, axes: Axes) -> int:
    return shapes[axes[0][0]][axes[0][1]]


def _set(shapes: Shapes, axes: Axes, size: int) -> Shapes:
    return {
        index: tuple(size if (index, axis) in axes else old for axis, old in enumerate(shape))
        for index, shape in shapes.items()
    }
