"""Move the model to another size, as a fresh export would be."""

from typing import NamedTuple

from engine.base.errors import Diagnostic, ModelError, phrase
from engine.files.typed import format_shape, parse_shape
from engine.inference.precision import real_values
from engine.ir.graph import Tensor
from engine.ir.weights import stored_values
from engine.repair.fix import Fix
from engine.repair.retarget.retargeting import at_sound_size, retarget
from inspector.formulas import formula_words
from inspector.markup.controls import bar, form, submit, text_field
from inspector.markup.tags import Html, table, tag
from inspector.shape_changes import ShapeChange, layout_hint, shape_changes
from inspector.state.actions import value_action
from inspector.state.session import Session
from inspector.state.workspace import Workspace, workspace
from inspector.tensors import Card, show_tensors
from inspector.views.actions import choose_tensor_view
from inspector.views.pane import show_pane
from inspector.workbench.dialogs import DRAFT

TITLE = "Move to another size"

_OUTCOME = f"{DRAFT}retarget"
_TABLES = f"{DRAFT}tables"
_MOST_TABLES = 2
_MOST_NOTES = 6


class _Outcome(NamedTuple):
    revision: str  # that it was reached at
    typed: dict[str, str]  # what stays in the fields if the model is not moved
    fix: Fix | None
    changes: list[ShapeChange]
    refusal: list[Diagnostic]
    hint: str = ""


@value_action("retarget")
def move(session: Session, fields: dict[str, str]) -> None:
    model = session.model
    workspace().choices[_OUTCOME] = _Outcome(session.revision, fields, None, [], [])  # a typo or Stop loses no typing
    typed = {index: parse_shape(fields[str(index)]) for index in model.input_indices if str(index) in fields}
    before = at_sound_size(model)
    wanted = {index: shape for index, shape in typed.items() if shape != before.tensors[index].shape}
    try:
        fix = retarget(model, wanted or typed)
    except ModelError as error:
        outcome = _Outcome(session.revision, fields, None, [], error.diagnostics, layout_hint(model, typed))
    else:
        session.debugger.adopt(fix.model)
        outcome = _Outcome(session.revision, {}, fix, shape_changes(before, fix.model), [])
    workspace().choices[_OUTCOME] = outcome


def show(space: Workspace) -> None:
    session = space.session
    outcome: _Outcome | None = space.choices.get(_OUTCOME)
    if outcome and outcome.revision != session.revision:
        outcome = None
    markup = tag("div.stack", _form(session, outcome.typed if outcome else {}), outcome and _told(outcome))
    show_pane(markup, session, key="retarget")
    tables = [found.facts["constant"] for found in (outcome.refusal if outcome else ()) if "constant" in found.facts]
    if tables:
        cards = {index: _card(session, index) for index in tables[:_MOST_TABLES]}
        choices = space.choices.setdefault(_TABLES, {})
        show_tensors(cards, choices, choose_tensor_view(_TABLES), key="tables", height="260px", subject=session)


def _form(session: Session, typed: dict[str, str]) -> Html:
    fields = [
        text_field(
            f"The shape of {tensor.name}",
            typed.get(str(tensor.index), format_shape(tensor.shape or ())),
            str(tensor.index),
            f"new-shape-{place}",
            prefix=_with_axes(session, tensor),
        )
        for place, tensor in enumerate(session.model.inputs)
    ]
    advice = "The sizes that the exporter wrote into the graph move with the input. -1 leaves an axis free."
    if len(fields) > 1:
        advice += " Inputs that you leave alone follow the others where they have to."
    return form(move(), tag("p.muted", advice), bar(fields, style="wrap"), bar(submit("Resize", "retarget-now")))


def _with_axes(session: Session, tensor: Tensor) -> str:
    spec = session.report.specs[tensor.index]
    return f"{tensor.name} ({', '.join(spec.letters)})" if spec and spec.letters else tensor.name


def _told(outcome: _Outcome) -> Html | None:
    if outcome.refusal:
        notes = (tag(f"div.note.{found.severity}", found.message) for found in outcome.refusal[:_MOST_NOTES])
        return tag("div", outcome.hint and tag("div.note.warning", outcome.hint), notes, role="alert")
    if outcome.fix is None:
        return None
    fix = outcome.fix
    rows = [
        (
            tag("span.muted", c.role),
            c.name,
            tag("span.value", formula_words(c.before)),
            tag("b.value", formula_words(c.after)),
        )
        for c in outcome.changes
    ]
    verdict = [tag("div.note.warning", "In doubt: ", doubt) for doubt in fix.doubts]
    return tag(
        "div",
        verdict or tag("div.note.fine", f"No doubts: {fix.evidence[-1]}."),
        table("table.ruled", ("", "", "Before", "After"), rows),
        tag("p.muted", f"{fix.description}. Undo takes it back."),
        role="status",
    )


def _card(session: Session, index: int) -> Card:
    tensor = session.model.tensors[index]
    return Card(tensor.name, real_values(session.model, index, stored_values(tensor)), phrase(tensor.shape))
