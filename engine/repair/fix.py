"""A change that is offered to the user."""

from typing import NamedTuple

from engine.model.edits import Edit
from engine.model.model import Model


class Fix(NamedTuple):
    target: str  # the name of the node or input that it blames
    description: str
    model: Model
    edits: tuple[Edit, ...]  # `model.apply(edits)` makes it; `before` is the value in the model that was searched
    evidence: tuple[str, ...]  # why it ranks where it does, as clauses in lower case
    doubts: tuple[str, ...] = ()  # sentences; with none, the values are vouched for
