"""Asks what the run is to be compared with, and compares."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.base.errors import UsageError, some_of
from engine.compare.compare import Against, Comparison, compare, recorded_inputs
from engine.compare.references.onnx_run import Source
from engine.compare.runtime.driver import RealRuntime
from engine.compare.tolerance import Tolerance
from engine.files.dumps import Dump, SeveralNets, gather_dump, read_dump
from engine.ir.graph import Shape
from engine.model.model import Model
from inspector.compare.state import VIEW
from inspector.markup.controls import bar, button, file_field, labelled, segments, select, toggle
from inspector.markup.tags import Html, inline, tag
from inspector.state.actions import action
from inspector.state.loading import load_upload
from inspector.state.session import Session
from inspector.state.transfers import Upload
from inspector.state.workspace import Workspace, workspace
from inspector.views.actions import hold, remember
from inspector.views.pane import show_pane
from inspector.wording import sizes


class _Kind(NamedTuple):
    about: str
    upload: str = ""  # the label of its file field


_DUMP, _SOURCE, _EXPECTED = "A device's dump", "The ONNX source", "Expected outputs"
_OTHER, _UNEDITED, _RUNTIME = "Another model", "Before the edits", "The real runtime"
_KINDS = {
    _DUMP: _Kind(
        "The files that `benchmark` writes for each node when `MINDSPORE_DUMP_CONFIG` is set.",
        "A zip of the dump folder",
    ),
    _SOURCE: _Kind("The model that this one was converted from, run by onnxruntime.", "The .onnx file"),
    _EXPECTED: _Kind(
        "Outputs or named tensors from any framework, as `.npy` or `.npz`, or the text that `benchmark` takes.",
        "The expected values",
    ),
    _OTHER: _Kind("The float twin of a quantised model, or another export.", "The other .ms file"),
    _UNEDITED: _Kind("The model as its file has it."),
    _RUNTIME: _Kind("MindSpore Lite itself, on this server. A fault is narrowed down by cutting the model."),
}


def _kinds() -> list[str]:
    """Only whoever starts the server can name a Python to run."""
    return [kind for kind in _KINDS if kind != _RUNTIME or RealRuntime.configured()]


@action("compare")
def run_comparison(session: Session) -> None:
    space = workspace()
    against, debugger = _against(space, space.chosen("reference-kind", _kinds())), session.debugger.fork()
    if space.choices.get("own-inputs") != "true":
        debugger.feed(recorded_inputs(debugger, against))
    tolerance = session.comparison.tolerance if session.comparison else Tolerance()
    adopt_comparison(session, compare(debugger, against, tolerance))


@action("move-back", exact=True)
def move_back(session: Session) -> str | None:
    from engine.repair.retarget.retargeting import retarget

    fix = retarget(session.model, _exported_shapes(session.model))
    session.debugger.adopt(fix.model)
    return " ".join(fix.doubts) or None


def _exported_shapes(model: Model) -> dict[int, Shape]:
    """Of the inputs that the file fixes and that edits have given another shape."""
    stored = {tensor.index: tensor.shape for tensor in model.original.inputs if -1 not in (tensor.shape or ())}
    return {x.index: shape for x in model.inputs if (shape := stored.get(x.index)) and shape != x.shape}


def _about_size(model: Model) -> Html | None:
    shapes = _exported_shapes(model)
    if not shapes:
        return None
    words = (
        "The model has been resized, so this needs an export at the new size, or with dynamic axes. The original "
        "export can check the other edits at the old size, and Undo then brings the new size back."
    )
    back = tag("button.action", f"Resize to {some_of(list(map(sizes, shapes.values())), 2)}", act=move_back())
    return tag("div.note", words, tag("div.fix", back), key="about-size")


def adopt_comparison(session: Session, comparison: Comparison) -> None:
    """For one that was made at the session's present revision."""
    session.comparison, session.compared = comparison, session.revision
    workspace().choices.pop(VIEW, None)
    if comparison.blamed or comparison.rows:
        session.select(comparison.blamed.index if comparison.blamed else comparison.rows[-1].node)


def _against(space: Workspace, kind: str) -> Against:
    model, uploads = space.session.model, space.uploads.get(kind)
    if kind == _UNEDITED:
        if not model.edits:
            raise UsageError("The model has no edits yet.")
        return model.original
    if kind == _RUNTIME and (runtime := RealRuntime.configured()):
        return runtime
    if not uploads:
        raise UsageError("Choose what to compare with first.")
    if kind == _DUMP:
        return _dump(space, uploads)[0]
    if kind == _OTHER:
        return load_upload(uploads[0])
    return Source(uploads[0].read()) if kind == _SOURCE else uploads[0].read()


def _dump(space: Workspace, uploads: list[Upload]) -> tuple[Dump, list[str]]:
    """The chosen run, and all that there are to choose from, the latest first."""

    def opened(run: str | None) -> Dump:
        if "/" in uploads[0].name:
            return gather_dump([upload.read() for upload in uploads], run)
        return read_dump(uploads[0].read(), run)

    def all_runs() -> list[str]:
        try:
            return opened(None).runs[::-1]
        except SeveralNets as several:
            return several.runs[::-1]

    runs = space.session.cached("dump-runs", all_runs, tuple(uploads))
    run = space.chosen("dump-run", runs)
    return space.session.cached("dump", lambda: opened(run), (run, *uploads)), runs


def _file_fields(space: Workspace, kind: str) -> Iterator[Html]:
    name = space.uploads[kind][0].name if kind in space.uploads else ""
    folder = name.partition("/")[0] if "/" in name else ""
    if _KINDS[kind].upload:
        yield file_field(_KINDS[kind].upload, hold(kind), chosen="" if folder else name)
    if kind == _DUMP:
        yield file_field("Or the folder itself", hold(kind), folder=True, chosen=folder)


def _about_inputs(space: Workspace, kind: str) -> Iterator[Html]:
    """The choice of a dump's run, and where the inputs will come from."""
    session, uploads, recorded = space.session, space.uploads.get(kind), None
    if uploads and kind in (_DUMP, _EXPECTED):
        try:
            if kind == _DUMP:
                dump, runs = _dump(space, uploads)
                if len(runs) > 1:
                    yield labelled("Net and run", select("Run", runs, dump.run, remember("dump-run"), "dump-run"))
            version = (kind, space.choices.get("dump-run"), *uploads)
            recorded = session.cached(
                "recorded", lambda: {*recorded_inputs(session.debugger, _against(space, kind))}, version
            )
        except UsageError as error:
            yield tag("div.note.error", str(error), role="alert")
            return
    what, own = "The dump" if kind == _DUMP else "The file", space.choices.get("own-inputs") == "true"
    lacking = [tensor for tensor in session.model.inputs if own or tensor.index not in (recorded or ())]
    generated = any(tensor.index not in session.debugger.given for tensor in lacking)
    used = "generated values, not yours" if generated else "your values"
    if recorded and session.debugger.given:
        yield toggle("Use the workbench's inputs instead of the recorded ones", own, remember("own-inputs"))
    if not lacking:
        yield tag("p.muted", f"{what} holds the inputs, and they are used. The workbench keeps its own.", key="inputs")
    elif recorded is None or (own and recorded):
        yield tag("p.muted", f"The inputs are those in the workbench: {used}.", key="inputs")
    else:
        missing = f"no {some_of([tensor.name for tensor in lacking])}" if recorded else "no inputs"
        advice = f"{what} holds {missing}, so the workbench has to have those that it was made from. It has {used}."
        yield tag("div.note.warning" if generated else "div.note", advice, key="inputs")


def choose(space: Workspace) -> None:
    kind = space.chosen("reference-kind", _kinds())
    kinds = segments(_kinds(), kind, remember("reference-kind"), "reference-kind")
    markup = tag(
        "div.stack",
        tag("h2", "Find the first node that diverges"),
        labelled("Compare this model's run with", bar(kinds)),
        tag("p", inline(_KINDS[kind].about)),
        _file_fields(space, kind),
        kind == _SOURCE and _about_size(space.session.model),
        _about_inputs(space, kind),
        bar(button("Compare", run_comparison(), "compare", style="primary")),
    )
    show_pane(markup, space.session, key="box-reference")
