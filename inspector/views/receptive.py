"""A node's receptive field, as a line of its panel."""

from collections.abc import Sequence
from itertools import groupby

from engine.execution.receptive import Field, ReceptiveFields
from inspector.markup.controls import button
from inspector.markup.tags import Html, joined, tag
from inspector.state.actions import action
from inspector.state.session import Session

_PATIENCE = 0.1  # seconds that it may take unasked
_MOST_INPUTS = 2
_MEANING = "How much of the input one cell sees, not clipped by the border, and how far apart its neighbours look."


def _fields(session: Session) -> ReceptiveFields:
    return session.cached("fields", lambda: ReceptiveFields(session.debugger.timeline, session.latest("fields")))


@action("receptive-field")
def work_out(session: Session, node: int) -> None:
    _fields(session).of(node)


def receptive_line(session: Session, node: int) -> Html:
    fields = _fields(session)
    if fields.reaches_in_time(node, _PATIENCE):
        words: str | Html = field_words(fields.of(node), named=len(session.model.input_indices) > 1)
    else:
        words = button("Work it out", work_out(node), "work-out-field")
    return joined(words and tag("p", tag("span.muted", "Receptive field: "), words, key="field", title=_MEANING))


def field_words(fields: Sequence[Field], named: bool) -> str:
    """Such as "435 × 435, stride 32"."""
    inputs = [(name, list(own)) for name, own in groupby(fields, lambda field: field.input)]
    parts = [_input_words(own) + (f" ({name})" if named else "") for name, own in inputs[:_MOST_INPUTS]]
    return " · ".join([*parts, f"and {len(inputs) - _MOST_INPUTS} more"] if len(inputs) > _MOST_INPUTS else parts)


def _input_words(fields: list[Field]) -> str:
    if all(field.whole for field in fields):
        return "the whole input"
    if not any(field.whole or field.size for field in fields):
        return "cannot be known"
    if all(field.size and field.stride for field in fields):
        strides = [f"{field.stride:.4g}" for field in fields]
        stride = strides[0] if len(set(strides)) == 1 else " × ".join(strides)
        return f"{' × '.join(str(field.size) for field in fields)}, stride {stride}"
    return "; ".join(map(_axis_words, fields))


def _axis_words(field: Field) -> str:
    if field.size is None:
        return f"all of {field.axis_name}" if field.whole else f"unknown along {field.axis_name}"
    return f"{field.size} along {field.axis_name}" + (f", stride {field.stride:.4g}" if field.stride else "")
