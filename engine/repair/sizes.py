"""Input sizes at which the shapes pass, near those that were asked for."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, pairwise

from engine.explain.layouts import mixups
from engine.explain.stored import departures, ends_at_the_error, stored_shape
from engine.explain.trail import axis_word
from engine.explain.values import clashes_in
from engine.inference.report import Report
from engine.inference.sizing import assumed_shapes
from engine.ir.graph import Shape, fits
from engine.model.edits import Resize
from engine.repair.guesses import Axes, Shapes, is_likelier, rearranged, rescaled, rounder, size_of, with_size
from engine.repair.patterns import Pattern
from engine.repair.ranking import AS_STORED
from engine.repair.trials import Attempt, Trials, empties, warnings_of

_REACH = 64  # how far from the wanted size every size is tried
_VISITS = 70_000  # trials times nodes, for the patterns
_GUESSES = 15_000  # the same, for a size that the file does not give
_OTHER_LAYOUT, _FOLLOWING, _NEAREST, _NEXT_NEAREST, _EXPORTED = -14.0, -7.0, -8.0, 2.0, 2.5
_LONE_SIZE = 4.0  # a dynamic input that passes at one size alone says little
_IMPLIED, _SUSPECTED, _LIKELIER, _UNASKED = -4.5, -1.5, 2.5, 5.0  # the input is as the file has it


class Sizes:
    def __init__(self, start: Attempt, trials: Trials) -> None:
        self._start, self._model, self._trials = start, start.model, trials
        self._wanted = {tensor.index: tensor.shape or () for tensor in self._model.inputs}
        self._stored = {index: self._model.original.tensors[index].shape or () for index in self._wanted}
        self._verdicts: dict[tuple[Shape, ...], bool] = {}
        self._base: Shapes = self._stored  # sizes that pass, if `passing` is set
        self._nearest: Shapes | None = None
        self.passing: Report | None = None  # set by `fixes`: at the exported size, a usual one or a likely one
        self.to_blame = False  # set by `fixes`: the shapes pass at the exported size, or at several others
        self.settled = False  # set by `fixes`: the inputs only have to be transposed, or to agree with each other
        self.patterns: list[Pattern] = []

    def fixes(self) -> Iterator[Attempt]:
        """Those of which the input size is the first suspect: it is not the file's, or the file failed at it too."""
        resized = self._wanted != self._stored
        if resized:
            self._stand_on({**self._stored, **assumed_shapes(self._model.assume(self._stored))})
        if found := mixups(self._model):
            shapes = {**self._wanted, **{mixup.tensor: mixup.shape for mixup in found}}
            reason = "the data has its channels at the other end, and has to be transposed to match"
            yield from self._attempt(shapes, _OTHER_LAYOUT if resized else _SUSPECTED, reason)
            if self._passes(shapes):
                self.settled = resized
                return
        if resized:
            yield from self._resized()
        if self.passing is None and not self.settled and ends_at_the_error(self._model, self._start.report):
            yield from self._suspected()

    def unasked(self) -> Iterator[Attempt]:
        """For a model that passes at no size so far: the one that its stored shapes imply, or any likely one."""
        if (implied := self._implied()) and self._passes(implied):
            for attempt in self._attempt(implied, _IMPLIED, AS_STORED):
                if not any(departures(attempt.model, attempt.report)):
                    yield attempt
                    return
        if (guess := self._guess) is None:
            return
        likelier = is_likelier(guess, self._wanted, self._sides) or ends_at_the_error(self._model, self._start.report)
        cost = _LIKELIER if likelier else _UNASKED
        for attempt in self._attempt(guess, cost, "the parameters fit this size"):
            witnessed = any(stored_shape(self._model, tensor) for tensor in self._model.output_indices)
            agrees = witnessed and not any(departures(attempt.model, attempt.report))
            yield attempt._replace(cost=_SUSPECTED, evidence=(AS_STORED,)) if agrees else attempt

    def _stand_on(self, shapes: Shapes) -> None:
        report = self._trials.check(self._model.assume(shapes), self._start.report)
        if not report.errors:
            self._base, self.passing = shapes, report

    def _resized(self) -> Iterator[Attempt]:
        dynamic = all(fits(shape, self._stored[index]) for index, shape in self._wanted.items())
        for attempt in self._followers():
            self.settled = True
            yield attempt
        if self.passing is None:
            return
        self.to_blame = not dynamic
        first = self.settled or not self._has_base_ranks()
        near = [] if first else self._near()
        if not dynamic:
            # A size that is nearer, but only has its extra cells dropped on the way, gains nothing.
            first = first or self._arriving(near[0]) == self._arriving(self._base)
            cost = _NEAREST - 0.5 if first else _EXPORTED
            yield from self._attempt(self._base, cost, "it is the size that the model was exported for")
        self.to_blame |= any(shapes != self._base for shapes in near)
        doubt = 0 if self.to_blame else _LONE_SIZE
        yield from self._nearby(near, doubt or _NEAREST, doubt + _NEXT_NEAREST)

    def _suspected(self) -> Iterator[Attempt]:
        """A parameter may as well be wrong, unless the size that passes is a likelier one than the file's."""
        guess = self._guess
        if guess is None or not is_likelier(guess, self._wanted, self._sides):
            return
        self._stand_on(guess)
        reason = "the parameters fit this size, and the file seems to have been saved at one that never worked"
        yield from self._attempt(guess, _SUSPECTED, reason)
        yield from self._nearby(self._near() if self._has_base_ranks() else [], _SUSPECTED + 2, _UNASKED)

    def _nearby(self, near: Sequence[Shapes], *costs: float) -> Iterator[Attempt]:
        reasons = "it is the nearest size that passes", "it is the nearest size on the other side that passes"
        for shapes, cost, reason in zip(near, costs, reasons):
            yield from self._attempt(shapes, cost, reason)

    @cached_property
    def _guess(self) -> Shapes | None:
        """The size that the model may have been made for."""
        wanted, error = self._wanted, self._start.report.errors[0]
        if any(min(shape, default=1) < 1 for shape in wanted.values()):
            return None
        sides = self._sides
        if found := self._first(rearranged(wanted, sides)):
            return found
        found = self._first(rescaled(wanted, sides, clashes_in(error)))
        moved = tuple(side for side in sides if found and size_of(found, (side,)) != size_of(wanted, (side,)))
        if not found or not moved:
            return found
        reach = max(abs(size_of(found, (side,)) - size_of(wanted, (side,))) for side in moved)

        def is_as_good(shapes: Shapes) -> bool:
            close = all(abs(size_of(shapes, (side,)) - size_of(wanted, (side,))) <= reach for side in moved)
            return close or self._arriving(shapes) == self._arriving(found)

        return self._first(filter(is_as_good, chain(rounder(found, moved), [found]))) or found

    def _first(self, options: Iterable[Shapes]) -> Shapes | None:
        return next(filter(self._passes, islice(options, max(_GUESSES // len(self._model.nodes), 24))), None)

    def _has_base_ranks(self) -> bool:
        return all(len(self._base[index]) == len(shape) for index, shape in self._wanted.items())

    def _arriving(self, shapes: Shapes) -> list[Shape | None]:
        """What the failing node is given at these sizes."""
        report = self._trials.check(self._model.assume(shapes), self._start.report)
        failing = self._start.report.errors[0].node_index
        return [spec.dims for index, node in report.nodes.items() if index == failing for spec in node.inputs]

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
        moved = [axes for axes in self._groups if size_of(nearest, axes) != size_of(self._wanted, axes)]
        pictures = {axes[0][0] for axes in moved if axes[0] in self._sides}
        sides = [a for a in self._groups if a[0][0] in pictures and a[0] in self._sides]
        groups = sorted({*moved, *sides})
        for axes in groups:
            centre = low = high = size_of(nearest, axes)
            passing, reach = [centre], min(max(tries // len(groups) // 2, 4), _REACH, max(2 * centre, 8))
            while high - centre < reach and not _is_plain(passing, low, high):
                low, high = max(low - 1, 1), high + 1
                passing = [size for size in range(low, high + 1) if self._passes(with_size(nearest, axes, size))]
            self.patterns.append(Pattern(axes, self._label(axes), low, high, tuple(passing)))

    @cached_property
    def _sides(self) -> Axes:
        axes = ((index, axis) for index, shape in self._wanted.items() for axis in range(len(shape)))
        return tuple(at for at in axes if self._word(*at) in ("height", "width"))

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
                    followed = with_size(followed, tuple(tied), new)
                if self._passes(followed):
                    reason = f"inputs that share a size with {self._model.tensors[leader].name} must change with it"
                    yield from self._attempt(followed, _FOLLOWING + bool(place), reason)
                    break

    def _near(self) -> list[Shapes]:
        """The nearest sizes that pass, then the next: from those known, one axis after another is moved closer."""
        changed = [axes for axes in self._groups if size_of(self._base, axes) != size_of(self._wanted, axes)]

        def approached(*directions: int) -> Shapes:
            shapes = self._base
            for axes in changed:
                options = [with_size(shapes, axes, self._closest(shapes, axes, way)) for way in directions]
                shapes = min(options, key=gap)
            return shapes

        def gap(shapes: Shapes) -> int:
            return sum(abs(size_of(shapes, axes) - size_of(self._wanted, axes)) for axes in changed)

        self._nearest = nearest = approached(-1, 1)
        others = [shapes for shapes in (approached(1), approached(-1)) if shapes != nearest]
        return [nearest, *sorted(others, key=gap)[:1]]

    def _closest(self, shapes: Shapes, axes: Axes, direction: int) -> int:
        """The first size that passes from the wanted one on, in this direction; else the nearest in the other."""
        wanted, known = size_of(self._wanted, axes), size_of(shapes, axes)
        reach = min(_REACH, max(wanted, 8))
        for way in (direction, -direction):
            for size in range(wanted, max(wanted + way * (reach + 1), 0), way):
                if self._passes(with_size(shapes, axes, size)):
                    return size
        # Far beyond a limit: halve the gap, in steps that keep whatever the known size is a multiple of.
        beyond = wanted
        for step in (math.gcd(known, _REACH), 1):
            while half := int((beyond - known) / step / 2) * step:
                if self._passes(with_size(shapes, axes, known + half)):
                    known += half
                else:
                    beyond = known + half
        return known

    def _passes(self, shapes: Shapes) -> bool:
        key = tuple(shapes[index] for index in self._wanted)
        if any(not -1 <= size < 2**31 for shape in key for size in shape):  # a file could not hold it
            return False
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
        edits = [Resize(i, names[i], "shape", old, shapes[i]) for i, old in self._wanted.items() if shapes[i] != old]
        if edits and self._passes(shapes):
            model = self._model.apply(edits)
            yield Attempt(model, self._trials.check(model, self._start.report), tuple(edits), cost, (reason,))

    def _word(self, index: int, axis: int) -> str:
        spec = self._start.report.specs[index]
        return axis_word(spec, axis) if spec else f"axis {axis}"

    def _label(self, axes: Axes) -> str:
        word = self._word(*axes[0])
        names = ", ".join(self._model.tensors[index].name for index, _ in axes)
        return word if len(self._wanted) == 1 else f"{word} of {names}" + " together" * (len(axes) > 1)


def _is_plain(passing: Sequence[int], low: int, high: int) -> bool:
    """Whether to stop widening the range: nothing has passed for long, or evenly spaced sizes go on to an end."""
    if min(passing[0] - low if low > 1 else _REACH, high - passing[-1]) >= _REACH // 2 and len(passing) > 1:
        return True
    gaps = {after - before for before, after in pairwise(passing)}
    if len(gaps) != 1 or high - low < 16:
        return False
    step = gaps.pop()
    return len(passing) >= (3 if step >= 16 else 5) and (passing[-1] + step > high or 1 < low > passing[0] - step)
