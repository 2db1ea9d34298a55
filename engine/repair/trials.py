"""Tries candidates on the whole graph, for as long as the caller allows."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from engine.inference.infer import check
from engine.inference.report import Report
from engine.model.edits import SetValue
from engine.model.model import Model

Warnings = set[tuple[int | None, str]]  # node and rule


class Attempt(NamedTuple):
    """A model with some edits tried on it."""

    model: Model
    report: Report
    edits: tuple[SetValue, ...]  # `before` is the value in the model that the search began with
    cost: float  # the lower, the likelier it is what the model's author meant
    evidence: tuple[str, ...]


class Interrupted(Exception):
    """The time is up, or the caller no longer wants the answer."""


class Trials:
    def __init__(self, seconds: float, stop: Callable[[], bool]) -> None:
        self.count = 0
        self.capped = False  # an error was given up on with candidates left
        self._deadline, self._stop = time.monotonic() + seconds, stop

    def go_on(self) -> None:
        if time.monotonic() >= self._deadline or self._stop():
            raise Interrupted

    def check(self, model: Model, like: Report) -> Report:
        self.go_on()
        self.count += 1
        return check(model, like)


def warnings_of(report: Report) -> Warnings:
    return {(warning.node_index, warning.rule) for warning in report.warnings}


def empties(report: Report) -> set[int]:
    """The nodes with an empty result. Shapes can pass by shrinking to nothing, which cures nothing."""
    return {index for index, node in report.nodes.items() for spec in node.outputs if spec.dims and 0 in spec.dims}


def merged(edits: Iterable[SetValue]) -> tuple[SetValue, ...]:
    """One edit per value, from where it began to where it ended."""
    found: dict[tuple[object, ...], SetValue] = {}
    for edit in edits:
        found[edit.subject] = replace(edit, before=found.get(edit.subject, edit).before)
    return tuple(edit for edit in found.values() if edit.before != edit.after)
