"""The public check: inference, and on a resized model the sizes that it still holds."""

from dataclasses import replace

from engine.format.size_note import SizeNote
from engine.inference import infer
from engine.inference.report import Report
from engine.ir.graph import Graph
from engine.sizing.baked.resized import resized_inputs

# What finds stale sizes is imported where it is needed, so that the check of a model at its own size starts up sooner.


def check(model: Graph, like: Report | None = None, runtime: str | None = None) -> Report:
    """Populate and infer the whole model. A bad graph gives diagnostics, never an exception.

    `like` is the report on another edit of the same model: only what lies downstream of a difference is done again.
    `runtime` names the build whose warnings are wanted; by default they are those of both float32 builds.
    """
    report = infer.check(model, like)
    if report.with_stale_sizes is None and (suspect := _if_resized(model)):
        from engine.sizing.baked.stale import stale_sizes

        report.with_stale_sizes = report.with_warnings(stale_sizes(suspect, report))
    return (report.with_stale_sizes or report).on(runtime)


def holds_old_size(report: Report) -> bool:
    """Whether a node does so beyond doubt, which makes the model's results wrong."""
    return any(found.rule == "baked-size" and "in_doubt" not in found.facts for found in report.warnings)


def size_note(model: Graph, only_resized: bool) -> SizeNote | None:
    """What its file has to say to get the same warnings once it is reopened. `only_resized` rules out other edits."""
    suspect = _if_resized(model)
    if suspect is None or not check(model).needs_fix:
        return None
    from engine.sizing.baked.stale import note_of

    return note_of(suspect, check(model), only_resized)


def _if_resized(model: Graph) -> Graph | None:
    """The model, if it may hold another size than that of its inputs.

    One that was retargeted and then resized back is given as if its file were the result of that retarget.
    """
    note = model.size_note
    if model.edited_from is None and note is None:
        return None
    if resized_inputs(model) or (note and not note.made_for):
        return model
    in_file = {index: model.stored(index).shape for index in note.made_for} if note else {}
    moved = model.assume(in_file | model.sizes_left)
    if moved is model or not resized_inputs(moved) or check(moved).needs_fix:
        return None
    return replace(model, edited_from=replace(moved, edited_from=None, size_note=None), size_note=None)
