"""Fixes for a model whose input size is at fault: move the model to that size, or the size to one that it takes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from engine.base.errors import ModelError, UsageError
from engine.explain.channel_order import mixups
from engine.explain.stored import departures, exported_shapes
from engine.files.layout import opposite
from engine.inference.infer import check
from engine.ir.graph import Shape, fits
from engine.model.draft import Ref
from engine.model.edits import Resize, SetParameter
from engine.model.model import Model
from engine.repair.evidence import AS_STORED, EVERY_SHAPE, Evidence, Rank
from engine.repair.fix import Fix
from engine.repair.insertions import insertion
from engine.repair.retarget.retargeting import retarget
from engine.repair.trials import Attempt, Trials
from engine.sizing.solving import nearest_sizes
from engine.sizing.words import in_words

Shapes = Mapping[int, Shape]  # by input tensor

_ROUND_SIZES = (32, 16, 8, 4, 2)
_MOST_CONDITIONS = 3  # in the reasons for a size; `sporescope sizes` has them all
_UNPROVEN_SIZE = "The shapes pass at this size, but the file does not show that the model was made for it."


def resizes(model: Model, shapes: Shapes) -> list[Resize]:
    """The edits that give the inputs these shapes."""
    changed = (tensor for tensor in model.inputs if shapes.get(tensor.index, tensor.shape) != tensor.shape)
    return [Resize(x.index, x.name, "shape", x.shape, shapes[x.index]) for x in changed]


class Resizing:
    def __init__(self, start: Attempt, trials: Trials) -> None:
        self._start = start
        self._model = start.model
        self._trials = trials
        self.wanted = {tensor.index: tensor.shape or () for tensor in start.model.inputs}
        self.exported = exported_shapes(start.model)
        self._is_tied = False  # a table or a weight fits only the old size
        self.notes: list[str] = []  # why the model cannot be moved to the wanted size

    @property
    def is_resized(self) -> bool:
        """Whether the sizes were chosen by the user, and not by the file."""
        return self.wanted != self.exported

    @cached_property
    def at_exported_size(self) -> Attempt | None:
        """The model at the fixed size of its file, if that is another one. It may have errors."""
        is_fixed = all(shape and min(shape) >= 0 for shape in self.exported.values() if shape)
        return self._at(self.exported) if is_fixed and self.is_resized else None

    def from_exported_size(self) -> Iterator[Attempt]:
        """For a model that passes at the size of its file. The quickest fix comes first."""
        base = self.at_exported_size
        assert base
        base = base.noting(["it is the size that the model was exported for"])
        yield base._replace(rank=Rank.EXPORTED_SIZE)
        if transposed := list(self._transposed()):
            yield from transposed
            return
        if moved := self.retargeted_again() or self._retargeted(base, self.wanted):
            yield moved
            return
        if self._is_tied:
            return
        # Sizes that pass as the model is or, failing that, once it has been made dynamic
        free = self._free_axes()[0]
        graph = self._model.assume(free)
        solutions = self._solutions(graph)
        if all(self._is_like(self.exported, shapes) for shapes in solutions):
            dynamic = self._retarget(base.model, free)
            if dynamic is None:
                return
            graph = dynamic.model
            solutions = self._solutions(graph)
        near = [
            base if self._is_like(self.exported, shapes) else self._retargeted(base, shapes) for shapes in solutions
        ]
        yield from self._as_nearest(near, graph)

    def retargeted_again(self) -> Attempt | None:
        """For a model with edited values, which may be an earlier retarget's: the file's own, moved to this size."""
        original = self._model.original
        edits = [edit for edit in self._model.edits if not isinstance(edit, Resize)]
        if not edits or not all(isinstance(edit, SetParameter) for edit in edits) or check(original).errors:
            return None
        return self._retargeted(Attempt(original, check(original)), self.wanted)

    def from_nearest_size(self) -> Iterator[Attempt]:
        """For a model that is not known to be right at any size."""
        if transposed := list(self._transposed()):
            yield from transposed
            return
        nearest: list[Attempt] = []
        for free in self._free_axes():
            graph = self._model.assume(free)
            nearest = self._as_nearest([self._at(self._rounded(shapes)) for shapes in self._solutions(graph)], graph)
            if nearest:
                break
        if not nearest and len(self.wanted) == 1:
            with_batch = self._at({index: (1, *shape) for index, shape in self.wanted.items()})
            nearest = self._as_nearest([with_batch], None)
        left_stored = not self.is_resized and any(departures(self._model, self._start.report))
        for attempt in (attempt.noting(doubts=[_UNPROVEN_SIZE]) for attempt in nearest):
            if not left_stored:
                yield attempt
            elif not any(departures(attempt.model, attempt.report)):
                yield attempt.noting([AS_STORED])._replace(evidence=Evidence(stored=EVERY_SHAPE))
        if (
            nearest
            and not left_stored
            and not self._follows(nearest[0])
            and (moved := self._retargeted(nearest[0], self.wanted))
        ):
            doubt = "It starts from a size at which the shapes pass, which may not be one that the model was made for."
            rank = Rank.DOUBTED_RETARGET if self.is_resized else Rank.UNASKED_SIZE
            yield moved.noting(doubts=[doubt])._replace(rank=rank)

    def _transposed(self) -> Iterator[Attempt]:
        """For channels at the wrong end: the app transposes its data, or the model does."""
        found = mixups(self._model)
        reordered = self._at({mixup.tensor.index: mixup.shape for mixup in found}) if found else None
        if reordered is None or reordered.report.errors:
            return
        is_exported = all(x.shape == self.exported[x.index] for x in reordered.model.inputs) and self.is_resized
        reason = "the data has its channels at the other end, and has to be transposed to match"
        yield reordered.noting([reason], [] if is_exported else [_UNPROVEN_SIZE])._replace(rank=Rank.CHANNEL_ORDER)
        edits = [
            insertion(self._model, "Transpose", f"{m.tensor.name}_transpose", {"perm": m.order}, after=Ref.to(m.tensor))
            for m in found
        ]
        attempt = self._trials.attempt(self._start, edits)
        if attempt and not attempt.report.errors:
            doubts = [f"Only its shape suggests that {m.tensor.name} is {opposite(m.needed)}." for m in found]
            yield attempt.noting(["the app can then pass its data as it is"], doubts)._replace(rank=Rank.CHANNEL_ORDER)

    def _retarget(self, base: Model, shapes: Shapes) -> Fix | None:
        self._trials.spend_trace()
        # Inputs that are left out follow the others.
        changed = {
            index: shape
            for index, shape in shapes.items()
            if shape != base.tensors[index].shape or index in self._leads
        }
        try:
            return retarget(base, changed, name_nearest=False)
        except UsageError:  # another number of axes, or an empty one
            return None
        except ModelError as refusal:
            message = refusal.diagnostics[0].message
            self._is_tied |= any("constant" in found.facts for found in refusal.diagnostics)
            is_news = all(message != found.message for found in self._start.report.diagnostics)
            if shapes == self.wanted and self.is_resized and is_news:
                self.notes = [f"The model cannot be moved to this size. {message}"]
            return None

    def _retargeted(self, base: Attempt, shapes: Shapes) -> Attempt | None:
        """The model at these shapes, moved there from those of `base`."""
        fix = self._retarget(base.model, shapes)
        if fix is None:
            return None
        sizes = {tensor.index: tensor.shape or () for tensor in fix.model.inputs}
        changes = [edit for edit in fix.edits if not isinstance(edit, Resize)]
        attempt = self._trials.applied(self._start, [*resizes(self._model, sizes), *changes])
        if attempt is None or not attempt.edits or attempt.report.errors:
            return None
        if changes:
            attempt = attempt._replace(description=f"{fix.description}. The shapes then pass.")
        if shapes != self.wanted:
            return attempt.noting(doubts=fix.doubts)
        attempt = attempt.noting([f"it keeps the size that {fix.target} was given", *fix.evidence], fix.doubts)
        return attempt._replace(rank=Rank.DOUBTED_RETARGET if fix.doubts else Rank.RETARGET, target=fix.target)

    def _as_nearest(self, attempts: Sequence[Attempt | None], graph: Model | None) -> list[Attempt]:
        """Those that pass, with the conditions of the graph that they were solved on."""
        passing = [attempt for attempt in attempts if attempt and not attempt.report.errors]
        # Those that have no words are formulas, in names that only `sporescope sizes` explains.
        conditions = [words for words in in_words(graph) if not re.search("[<=>]", words)] if graph and passing else []
        found: list[Attempt] = []
        for attempt in passing:
            reason = "it is the next nearest size that passes" if found else "it is the nearest size that passes"
            if self._follows(attempt):
                reason = f"the other inputs have to follow {self._model.tensors[self._leads[0]].name}"
            found.append(attempt.noting([reason, *conditions[:_MOST_CONDITIONS]])._replace(rank=Rank.NEAREST_SIZE))
        return found

    def _follows(self, attempt: Attempt) -> bool:
        """Whether it changes only other inputs than the one that the user resized last."""
        return any(attempt.model.tensors[lead].shape == self.wanted[lead] for lead in self._leads)

    @cached_property
    def _leads(self) -> list[int]:
        """The input that the user resized last."""
        edits = self._model.edits
        return [edit.target for edit in edits if isinstance(edit, Resize) and edit.target in self.wanted][-1:]

    def _free_axes(self) -> list[Shapes]:
        """The input shapes with -1 on the axes that may move, in the order in which to try them."""
        if not self.is_resized:  # the batch alone, or anything but the batch
            batches = {index: (-1, *shape[1:])[: len(shape)] for index, shape in self.wanted.items()}
            others = {index: (*shape[:1], *(-1 for _ in shape[1:])) for index, shape in self.wanted.items()}
            return [batches, others]
        # Those that differ from the file's, and those of other inputs that had the same size.
        pairs = {index: list(zip(self.exported[index], shape)) for index, shape in self.wanted.items()}
        changed = {(index, old) for index, sizes in pairs.items() for old, new in sizes if old != new}
        linked = {index: {old for other, old in changed if other != index} for index in pairs}
        free = {i: tuple(-1 if old != new or old in linked[i] else new for old, new in pairs[i]) for i in pairs}
        same_batch = {index: (*self.wanted[index][:1], *shape[1:])[: len(shape)] for index, shape in free.items()}
        return [same_batch, free] if same_batch not in (free, self.wanted) else [free]

    def _solutions(self, graph: Model) -> list[Shapes]:
        wanted = self.wanted
        if not all(fits(wanted[x.index], x.shape or ()) and min(wanted[x.index], default=1) > 0 for x in graph.inputs):
            return []
        self._trials.spend_trace()
        found = ({**wanted, **shapes} for shapes in nearest_sizes(graph, wanted, self._leads))
        return [shapes for shapes in found if shapes != wanted and not self._is_coincidence(shapes)]

    def _is_coincidence(self, shapes: Shapes) -> bool:
        """Whether they pass by a larger batch than any input was given, or by a length of 1, which broadcasts."""
        batch = max(shape[0] for shape in self.wanted.values() if shape)
        for index, shape in shapes.items():
            spec = self._start.report.specs[index]
            for axis, (old, new) in enumerate(zip(self.wanted[index], shape)):
                is_channels = spec is not None and spec.letters[axis : axis + 1] == "C"
                grows_batch = axis == 0 and len(shape) > 1 and new > batch
                if grows_batch or (axis > 0 and new == 1 < old and not is_channels):
                    return True
        return False

    def _rounded(self, shapes: Shapes) -> Shapes:
        """A size that only adds cells which are dropped on the way gains nothing over a round one."""
        for step in _ROUND_SIZES:
            rounder = {
                index: tuple(n if n == old else n - n % step or n for n, old in zip(shape, self.wanted[index]))
                for index, shape in shapes.items()
            }
            if rounder != shapes and self._is_like(rounder, shapes):
                return rounder
        return shapes

    def _is_like(self, shapes: Shapes, other: Shapes) -> bool:
        """Whether the node that fails now gets the same shapes at both sizes, and the first size passes."""
        self._trials.spend_trial()
        reports = [check(self._model.assume(sizes), self._start.report) for sizes in (shapes, other)]
        failing = next((error.node_index for error in self._start.report.errors), None)
        if reports[0].errors or not all(failing in report.nodes for report in reports) or failing is None:
            return False
        first, second = ([spec.dims for spec in report.nodes[failing].inputs] for report in reports)
        return first == second

    def _at(self, shapes: Shapes) -> Attempt | None:
        return self._trials.applied(self._start, resizes(self._model, shapes))
