"""The public check: inference, and on a resized model the sizes that it still holds."""

from dataclasses import replace

from engine.inference import infer
from engine.inference.report import Report
from engine.ir.graph import Graph, Shape, fits


def check(model: Graph, like: Report | None = None, runtime: str | None = None) -> Report:
    """Populate and infer the whole model. A bad graph gives diagnostics, never an exception.

    `like` is the report on another edit of the same model: only what lies downstream of a difference is done again.
    `runtime` names the build whose warnings are wanted; by default they are those of both float32 builds.
    """
    report = infer.check(model, like)
    if report.with_stale_sizes is None:
        resized = model if _resized_inputs(model) else _resized_back(model)
        if resized:
            from engine.sizing.baked.stale import stale_sizes

            found = stale_sizes(resized, report, _resized_inputs(resized))
            report.with_stale_sizes = report.with_warnings(list(found))
    return (report.with_stale_sizes or report).on(runtime)


def _resized_back(model: Graph) -> Graph | None:
    """A retargeted model whose input has the file's size again, as if its file were the result of that retarget."""
    moved = model.assume(model.sizes_left)
    if not _resized_inputs(moved) or check(moved).needs_fix:
        return None
    return replace(model, edited_from=replace(moved, edited_from=None))


def _resized_inputs(model: Graph) -> dict[int, Shape]:
    """The shapes of the file's inputs, if one has left a size that the file fixes, and none its rank."""
    if model.edited_from is None:
        return {}
    pairs = {
        tensor.index: (model.tensors[tensor.index].shape or (), tensor.shape or ())
        for tensor in model.original.inputs
        if tensor.index in model.input_indices and tensor.shape is not None
    }
    if all(fits(*pair) for pair in pairs.values()) or any(len(new) != len(old) for new, old in pairs.values()):
        return {}
    return {index: new for index, (new, _) in pairs.items()}
