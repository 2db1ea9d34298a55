"""From the wanted shapes to a model that has them, with what is in doubt."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from engine.base.errors import Diagnostic, ModelError, UsageError, counted, phrase
from engine.base.progress import tracked
from engine.inference.infer import check
from engine.ir.graph import Shape, fits
from engine.model.edits import Edit, Resize, as_shape
from engine.model.model import Model
from engine.repair.fix import Fix
from engine.repair.retarget.batches import is_quick, keeps_items_apart
from engine.repair.retarget.rewriting import edits_for
from engine.sizing.assumed import at_assumed_sizes, linked_shapes
from engine.sizing.baked import check as public
from engine.sizing.baked.analysis import analyse, is_batch, symbol_of
from engine.sizing.baked.findings import RULE, Point, evaluated
from engine.sizing.baked.move import Move, declared_shapes
from engine.sizing.baked.resized import shapes_made_for
from engine.sizing.baked.stale import noted_sizes
from engine.sizing.solving import nearest_sizes

Shapes = Sequence[Iterable[int]] | Mapping[Any, Iterable[int]]


def retarget(model: Model, shapes: Shapes, name_nearest: bool = True) -> Fix:
    """The model as a fresh export with these input shapes would be. -1 frees an axis.

    Inputs that are left out follow the others where they have to. A ModelError names what ties the old size,
    and with `name_nearest` the nearest sizes that would do, which take longer to find.
    """
    given = model.by_input(shapes, "shape(s)")
    wanted = {index: as_shape(model.tensors[index].name, shape) for index, shape in given.items()}
    if not wanted:
        raise UsageError("Give the new shape of at least one input.")
    start = at_sound_size(model)
    for index, shape in wanted.items():
        tensor = start.tensors[index]
        if tensor.shape is not None and len(shape) != len(tensor.shape):
            raise UsageError(f"{tensor.name} is {phrase(tensor.shape)}: give it as many sizes, not {phrase(shape)}.")
        if 0 in shape:
            raise UsageError(f"{tensor.name} needs sizes of at least 1, or -1 for any, not {phrase(shape)}.")
    return _Retargeting(model, start, wanted, name_nearest).fix()


def at_sound_size(model: Model) -> Model:
    """The model, or if a plain resize has spoilt it, the model at the sizes of the file, or of its last retarget."""
    if not public.check(model).needs_fix:
        return model
    shapes = {index: model.stored(index).shape for index in model.input_indices} | shapes_made_for(model)
    stored = model.assume({index: shapes[index] for index in model.input_indices} | model.sizes_left)
    return model if check(stored).errors else stored


def _example(model: Model, wanted: Mapping[int, Shape]) -> Model:
    """With a size on each dynamic axis at which it passes: the wanted one, if that will do."""
    filled = {
        index: tuple(
            new if old < 0 else old for old, new in zip(model.tensors[index].shape or (-1,) * len(shape), shape)
        )
        for index, shape in wanted.items()
    }
    example = at_assumed_sizes(model.assume(filled))
    if errors := check(example).errors:
        example = at_assumed_sizes(model)
        if check(example).errors or any(len(example.tensors[i].shape or ()) != len(wanted[i]) for i in wanted):
            raise ModelError(errors)
    return example


class _Retargeting:
    def __init__(self, model: Model, start: Model, wanted: dict[int, Shape], name_nearest: bool) -> None:
        self.model, self.named = model, list(wanted)
        self._name_nearest = name_nearest
        self._sized: dict[tuple[object, ...], Model] = {}
        self.old = _example(start, wanted)
        self.declared = declared_shapes(start, self.old)
        self.shapes = self._with_other_inputs(wanted) | linked_shapes(start.resize(wanted)) | wanted
        self.move = Move.of(self.old, self.shapes, self.declared)
        self.findings = analyse(self.old, self.move.axes, set(model.input_indices) - set(wanted))
        for index in set(self.shapes) - set(wanted):
            self.shapes[index] = self._followed(index)

    def _with_other_inputs(self, wanted: dict[int, Shape]) -> dict[int, Shape]:
        """They keep their shapes, but for a new batch, which a batch of 1 would otherwise be broadcast to."""
        batches = {
            (self.old.tensors[index].shape or ())[0]: shape[0]
            for index, shape in wanted.items()
            if is_batch(self.old, (index, 0))
        }
        return {
            index: (batches.get(shape[0], shape[0]), *shape[1:]) if len(shape) > 1 else shape
            for index, shape in self.declared.items()
        }

    def _followed(self, index: int) -> Shape:
        sizes = (size.substituted(self.move.fixed).number for size in self.findings.shapes.get(index, ()))
        return tuple(-1 if size is None else size for size in sizes) or self.shapes[index]

    def fix(self) -> Fix:
        findings, move = self.findings, self.move
        ties: dict[object, Diagnostic] = {}  # one for each constant, however many nodes read it
        for tie in findings.ties:
            if tie.applies(move.old, move.points):
                ties.setdefault(tie.constant or tie.node.name, tie.diagnostic(self.old, move.old))
        if ties:
            raise ModelError(ties.values())
        changes = edits_for(self.old, findings, move)
        edits = (*self._resizes(self.shapes), *changes)
        result = self.model.apply(edits)
        doubts = [*self._shape_doubts(result), *self._reading_doubts(result)]
        doubts += [warning.message for warning in noted_sizes(result)]
        if errors := check(result).errors:  # of an input that no formula follows, since no node reads it
            raise ModelError(errors)
        evidence = ["each size was followed from the inputs"]
        unproven = [doubt.sentence for doubt in findings.unproven if doubt.applies(move.points)]
        if (changes or unproven) and self._verified(result):
            evidence.append("each item of a batch gives what it gives alone")
        else:
            doubts += unproven
        names = [self.model.tensors[index].name for index in self.named]
        sizes = ", ".join(f"{name} to {phrase(self.shapes[index])}" for name, index in zip(names, self.named))
        nodes = len({edit.target for edit in changes if edit.target >= 0})
        description = f"Retarget {sizes}, which changes {counted(nodes, 'node') if nodes else 'no node'}"
        return Fix(names[0], description, result, edits, tuple(evidence), tuple(dict.fromkeys(doubts)))

    def _resizes(self, shapes: Mapping[int, Shape]) -> Iterator[Edit]:
        for index, shape in shapes.items():
            tensor = self.model.tensors[index]
            if shape != tensor.shape or index in self.model.declared:
                yield Resize(index, tensor.name, "shape", tensor.shape, shape)

    def _inputs_at(self, point: Point) -> dict[int, Shape]:
        traced = self.findings.shapes
        return {
            t.index: evaluated(traced[t.index], point) if t.index in traced else t.shape or () for t in self.old.inputs
        }

    def _at(self, result: Model, point: Point) -> Model:
        """The same model each time, so that it is checked once."""
        shapes = self._inputs_at(point)
        key = result.serial, *shapes.values()
        return self._sized.setdefault(key, result.assume(shapes))

    def _shape_doubts(self, result: Model) -> Iterator[str]:
        """Hold the result to the formulas. It has to pass at its new size, or if that is free, at its old one."""
        points = self.move.points[:2]
        for point in tracked(points, "Checking the new size", len(points)):
            sized = self._at(result, point) if -1 in self.move.axes.values() else result
            report = check(sized)
            where = ", ".join(phrase(sized.tensors[index].shape) for index in self.named)
            if report.errors and point is self.move.points[0]:
                raise ModelError([*report.errors, *(self._nearest() if self._name_nearest else ())])
            if report.errors:
                yield f"It may only run at the old size. At {where}: {report.errors[0].message}."
                return
            values = {size: size.at(point) for size in {s for shape in self.findings.shapes.values() for s in shape}}
            for index, formulas in self.findings.shapes.items():
                spec, expected = report.specs[index], tuple(values[size] for size in formulas)
                if spec and spec.dims not in (None, expected):
                    yield f"At {where}, {spec} gives {phrase(spec.dims)}, and should give {phrase(expected)}."
                    return

    def _nearest(self) -> Iterator[Diagnostic]:
        """The sizes that the model would take, going by its conditions once the moving axes are free."""
        freed = {
            index: tuple(-1 if (index, axis) in self.move.axes else size for axis, size in enumerate(shape))
            for index, shape in self.shapes.items()
        }
        try:
            changes = edits_for(self.old, self.findings, Move.of(self.old, freed))
        except ModelError:
            return
        found = nearest_sizes(self.old.apply([*self._resizes(freed), *changes]), self.shapes, self.named)
        options = [", ".join(phrase(shapes[index]) for index in self.named if index in shapes) for shapes in found]
        if options and len(self.move.fixed) == len(self.move.axes):
            yield Diagnostic("info", RULE, None, f"The nearest that it can be moved to: {' or '.join(options)}.")

    def _reading_doubts(self, result: Model) -> Iterator[str]:
        move, doubts = self.move, self.findings.lost + self.findings.doubts
        yield from (doubt.sentence for doubt in doubts if doubt.applies(move.points))
        parting = [doubt.sentence for doubt in doubts if doubt.applies([move.uneven])]
        if parting and not check(self._at(result, move.uneven)).errors:
            yield from parting
        for axis in move.axes:
            was_fixed = self.declared[axis[0]][axis[1]] >= 0
            if move.old[symbol_of(axis)] == 1 and was_fixed and not is_batch(self.old, axis):
                yield (
                    f"Axis {axis[1]} of {self.old.tensors[axis[0]].name} was 1, at which an exporter drops masks and "
                    "transpositions that a longer one needs."
                )

    def _verified(self, result: Model) -> bool | None:
        """Whether a run shows that a new batch is right. A result that mixes its items is refused."""
        old = self.old
        axes = [axis for axis in self.move.axes if is_batch(old, axis)]
        if not axes or not is_quick(old):
            return None
        # The test is made at the old sizes, where the model itself is the reference, and with twice the old batch.
        point = {**self.move.old, **{symbol_of(axis): 2 * self.move.old[symbol_of(axis)] for axis in axes}}
        shapes = self._inputs_at(point)
        if not all(fits(shapes[tensor.index], tensor.shape or ()) for tensor in result.inputs):
            result = old.apply(edits_for(old, self.findings, Move.to(point, self.move)))
        apart = keeps_items_apart(old, self._at(result, point), self.findings, axes, point)
        # A longer first axis of a matrix or a sequence need not be a batch at all.
        is_sure = all(self.move.old[symbol_of(axis)] == 1 or len(self.declared[axis[0]]) == 4 for axis in axes)
        if apart is False and is_sure:
            message = "The items of a larger batch would not give what they give alone: export the model again."
            raise ModelError([Diagnostic("error", RULE, old.tensors[axes[0][0]].name, message)])
        return apart
