"""Finds the lesson or example that shows an error of a real model, with the failing node's numbers where they fit."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from engine.base.errors import Diagnostic, UsageError
from engine.explain.channel_order import mixups
from engine.inference.infer import check
from engine.inference.stages import Resolved
from engine.ir.graph import Shape
from engine.model.model import Model
from engine.ops import OPERATORS
from engine.teaching.lessons import lessons
from engine.teaching.link import require_short, write_link
from engine.teaching.playground import Playground
from engine.teaching.presets import Preset, cases_of
from engine.teaching.setup import Setup

_NEAR = 4  # how many nodes back a case's `after` may be
_READABLE_CELLS = 256
_SMALL_SIZES = (2, 3, 4)
_LAYOUT_LESSON = "channels"

Numbers = Literal["same", "shrunk", "other"]  # the node's own; those in the error, with other sizes smaller; or neither


class Shown(NamedTuple):
    setup: Setup
    stage: str | None
    numbers: Numbers


def lesson_for(model: Model, error: Diagnostic) -> Shown | None:
    """None unless the error is at a node whose operator the engine computes."""
    resolved = None if error.node_index is None else check(model).nodes.get(error.node_index)
    if resolved is None or resolved.node.kind not in OPERATORS:
        return None
    if mixups(model):
        return Shown(Setup.of(_LAYOUT_LESSON), None, "other")
    shapes = [spec.dims for spec in (resolved.op.inputs if resolved.op else resolved.inputs)]
    cases = list(_explaining_cases(model, resolved, error))
    for case in cases:  # a lesson takes the numbers through its first input
        first = next(iter(case.setup.tensors))
        for shape in shapes:
            if shape is not None and (shown := _fitted(case.setup, {first: shape}, case.stage, error)):
                return shown
    kind = resolved.node.kind
    example = _with_parameters(Setup.of(kind), model, resolved)
    given = {label: shape for label, shape in zip(example.tensors, shapes) if shape is not None}
    if shown := _fitted(example, given, kind, error):
        return shown
    cases += [case for case in cases_of(kind) if case.breaks == error.rule]
    return Shown(cases[0].setup, cases[0].stage, "other") if cases else Shown(Setup.of(kind), None, "other")


def _explaining_cases(model: Model, resolved: Resolved, error: Diagnostic) -> Iterator[Preset]:
    behind, front = set(), {resolved.node.index}
    for _ in range(_NEAR):
        front = {model.producers[i] for node in front for i in model.nodes[node].inputs if i in model.producers}
        behind |= {model.nodes[node].kind for node in front}
    for name, lesson in lessons().items():
        for case in cases_of(name):
            alike = case.stage and lesson.stages[case.stage].kind == resolved.node.kind and case.breaks == error.rule
            if alike and behind.intersection(case.after):
                yield case


def _with_parameters(setup: Setup, model: Model, resolved: Resolved) -> Setup:
    """Those of the node, including the ones that other nodes compute."""
    editable = setup.parameters_at(setup.build()[0], setup.topic)
    for name, parameter in model.knobs(resolved.node.index).items():
        value = parameter.value
        if parameter.home == "computed" and parameter.position is not None:
            known = next(iter(resolved.inputs[parameter.position :]), None)
            value = None if known is None or known.value is None else known.value.ravel().tolist()
        if name in editable and value is not None:
            setup = setup.with_parameter(name, value)
    return setup


def _numbers_in(error: Diagnostic) -> list[int]:
    """The sizes that conflict. Which side each is on does not matter."""
    return sorted(int(fact) for fact in error.facts.values() if isinstance(fact, int))


def _reproduced(setup: Setup, shapes: dict[str, Shape], stage: str | None, error: Diagnostic) -> Setup | None:
    """The setup with these shapes, if the playground takes it and it then has the same error."""
    with suppress(UsageError):
        for label, shape in shapes.items():
            setup = setup.with_shape(label, shape)
        playground = Playground(setup)
        require_short(write_link(playground.setup))
        wanted = stage, error.rule, _numbers_in(error)
        if any((found.node, found.rule, _numbers_in(found)) == wanted for found in playground.errors):
            return playground.setup
    return None


def _fitted(setup: Setup, shapes: dict[str, Shape], stage: str | None, error: Diagnostic) -> Shown | None:
    """Tensors that are too large to read have the sizes that play no part in the error made small."""
    own = _reproduced(setup, shapes, stage, error)
    if own and all(math.prod(shape) <= _READABLE_CELLS for shape in shapes.values()):
        return Shown(own, stage, "same")
    kept = _numbers_in(error)
    for small in _SMALL_SIZES:
        shrunk = {label: tuple(n if n in kept else min(n, small) for n in shape) for label, shape in shapes.items()}
        if shrunk != shapes and (found := _reproduced(setup, shrunk, stage, error)):
            return Shown(found, stage, "shrunk")
    return Shown(own, stage, "same") if own else None
