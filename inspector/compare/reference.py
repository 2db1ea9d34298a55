"""Asks what the run is to be compared with, and compares."""

from engine.base.errors import UsageError
from engine.compare.compare import Against, compare, dumped_inputs
from engine.compare.metrics import Tolerance
from engine.files.dumps import Dump, gather_dump, read_dump
from inspector.markup.controls import bar, file_field, form, labelled, segments, submit, text_field, toggle
from inspector.markup.tags import Html, inline, tag
from inspector.state.actions import value_action
from inspector.state.loading import load_upload
from inspector.state.session import Session
from inspector.state.transfers import Upload
from inspector.state.workspace import Workspace, workspace
from inspector.typing_in import parse_numbers
from inspector.views.actions import hold, remember
from inspector.views.pane import show_pane

_DUMP, _EXPECTED, _OTHER, _UNEDITED = _KINDS = (
    "A device's dump",
    "Expected outputs",
    "Another model",
    "Before the edits",
)
_UPLOADS = {_DUMP: "A zip of the dump folder", _EXPECTED: "The expected outputs", _OTHER: "The other .ms file"}
_ABOUT = {
    _DUMP: "The files that `benchmark` writes for each node when `MINDSPORE_DUMP_CONFIG` is set. "
    "If the dump holds the model's inputs, they are used.",
    _EXPECTED: "The text that `benchmark` takes as `--benchmarkDataFile`. Give the workbench the same inputs first.",
    _OTHER: "A quantised version or another export, run on the same inputs.",
    _UNEDITED: "The model as its file has it, run on the same inputs.",
}


@value_action("compare")
def run_comparison(session: Session, fields: dict[str, str]) -> None:
    space = workspace()
    kind = space.chosen("reference-kind", _KINDS)
    tolerance = Tolerance(_limit("share", fields), _limit("steps", fields), fields["float16"] == "true")
    against = _against(session, kind, space.uploads.get(kind, []))
    debugger = session.debugger.fork()  # a dump's inputs do not replace the user's
    if isinstance(against, Dump) and (inputs := dumped_inputs(debugger, against)):
        debugger.feed(inputs)
    comparison = compare(debugger, against, tolerance, space.inbox.report_progress)
    session.comparison, session.compared = comparison, session.revision
    for row in [comparison.first_divergence] if comparison.first_divergence else comparison.rows[-1:]:
        session.select(row.node)


def _limit(name: str, fields: dict[str, str]) -> float | None:
    if not fields[name].strip():
        return None
    numbers = parse_numbers(name, fields[name])
    if len(numbers) != 1 or not numbers[0] >= 0:
        raise UsageError(f"A tolerance is one number, 0 or more, and not {fields[name]!r:.40}.")
    return numbers[0]


def _against(session: Session, kind: str, uploads: list[Upload]) -> Against:
    if kind == _UNEDITED:
        if not session.model.edits:
            raise UsageError("The model has no edits yet.")
        return session.model.original
    if not uploads:
        raise UsageError("Choose what to compare with first.")
    if kind == _OTHER:
        return load_upload(uploads[0])
    if kind == _EXPECTED:
        return uploads[0].read()
    return (
        gather_dump([upload.read() for upload in uploads]) if "/" in uploads[0].name else read_dump(uploads[0].read())
    )


def _file_fields(space: Workspace, kind: str) -> list[Html]:
    name = space.uploads[kind][0].name if kind in space.uploads else ""
    folder = name.partition("/")[0] if "/" in name else ""
    fields = [file_field(_UPLOADS[kind], hold(kind), chosen="" if folder else name)] if kind in _UPLOADS else []
    if kind == _DUMP:
        fields.append(file_field("Or the folder itself", hold(kind), folder=True, chosen=folder))
    return fields


def choose(space: Workspace) -> None:
    session, kind = space.session, space.chosen("reference-kind", _KINDS)
    limits = {"share": "Floats: share of the largest value", "steps": "Quantised: steps"}
    tolerance = tag(
        "details.more",
        tag("summary", "Tolerance"),
        tag(
            "div.settings",
            (
                labelled(label, bar(text_field(label, "", name, placeholder="by precision")))
                for name, label in limits.items()
            ),
            toggle("The device computed in float16", False, "float16"),
        ),
    )
    given = len(session.debugger.given) == len(session.model.inputs)
    inputs = "The inputs are those in the workbench." if given else "The workbench has generated inputs, not yours."
    markup = tag(
        "div.stack",
        tag("h2", "Find the first node that diverges"),
        labelled(
            "Compare this model's run with", bar(segments(_KINDS, kind, remember("reference-kind"), "reference-kind"))
        ),
        tag("p", inline(_ABOUT[kind])),
        _file_fields(space, kind),
        form(run_comparison(), tolerance, tag("p.muted", inputs), bar(submit("Compare", "compare"))),
    )
    show_pane(markup, session, key="box-reference")
