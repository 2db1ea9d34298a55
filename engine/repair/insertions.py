"""Fixes that add a node: a Cast between two types, or a crop or pad where a skip connection is joined."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from engine.explain.stored import at_stored_size, departures
from engine.inference.stages import Resolved
from engine.ir.spec import Spec
from engine.model.draft import Ref
from engine.model.model import Model, plain_parameters
from engine.model.surgery import Insert
from engine.repair.alternatives import clues_in
from engine.repair.evidence import AGAINST, Evidence
from engine.repair.trials import Attempt, Trials

_JOINS = ("same-shape", "broadcast")  # rules
_AN_INSERTION = Evidence(smallness=(-2,))  # larger than a change of one value


def insertion(model: Model, kind: str, name: str, values: dict[str, Any], **edge: Any) -> Insert:
    """With a number after the name if that is taken. `edge` is `after` or `before`, as Insert has them."""
    names = (f"{name}_{number}" if number > 1 else name for number in count(1))
    free = next(name for name in names if name not in model.wiring.nodes_named)
    return Insert(-1, free, kind, (), plain_parameters(values), **edge)


def insertion_fixes(start: Attempt, trials: Trials) -> Iterator[Attempt]:
    """Each kind of insertion, repeated at every error until none is left."""
    if not start.report.errors:
        return
    steps: list[Callable[[Attempt, Resolved, Trials], Attempt | None]]
    steps = [_cast, partial(_join, pads=True), partial(_join, pads=False)]
    for step in steps:
        attempt: Attempt | None = start._replace(evidence=_AN_INSERTION)
        while attempt and attempt.report.errors:
            index = attempt.report.errors[0].node_index
            failing = None if index is None else attempt.report.nodes.get(index)
            attempt = step(attempt, failing, trials) if failing else None
        if attempt and at_stored_size(start.model) and any(departures(attempt.model, attempt.report)):
            yield attempt._replace(evidence=attempt.evidence._replace(stored=AGAINST))
        elif attempt:
            yield attempt


def _cast(start: Attempt, failing: Resolved, trials: Trials) -> Attempt | None:
    """Of the tensors that the error names, convert the one that loses least by it."""
    model, error = start.model, start.report.errors[0]
    clues = clues_in(error, failing.inputs)
    named = {fact.tensor for fact in error.facts.values() if isinstance(fact, Spec)} if clues.about_types else set()
    inserted = {edit.name for edit in start.edits}

    def loss(option: tuple[int, np.dtype]) -> tuple[bool, bool]:
        old, new = failing.inputs[option[0]].dtype, option[1]
        return not np.can_cast(old, new, "same_kind"), not np.can_cast(old, new)

    # A constant is retyped instead, and a quantised tensor needs its scale applied.
    options = [
        (position, dtype)
        for position, x in enumerate(failing.inputs)
        if x.tensor in named and x.origin not in inserted and not (x.constant or model.tensors[x.tensor].quantisation)
        for dtype in clues.dtypes
        if x.dtype not in (dtype, np.dtype(object))
    ]
    for position, dtype in sorted(options, key=loss):
        x = failing.inputs[position]
        attempt = trials.attempt(start, [_before(model, failing, position, "Cast", "cast", dst_type=dtype.name)])
        if attempt is None or trials.brings_warning(start, attempt):
            continue
        # If two now agree, a third input may still need a Cast of its own.
        agrees = any(other.tensor in named and other.dtype == dtype for other in failing.inputs)
        if agrees or attempt.report.nodes[failing.node.index].status != "wrong":
            reason = f"{failing.node.name} then gets {dtype} in place of {x.dtype}"
            return attempt.noting([reason], _cast_doubts(model, x, dtype))
    return None


def _cast_doubts(model: Model, x: Spec, dtype: np.dtype) -> Iterator[str]:
    if x.tensor not in model.input_indices:
        yield f"The {x.dtype} from {x} may itself be the mistake, and a Cast restores nothing that it lost."
    elif not np.can_cast(x.dtype, dtype):
        yield f"Not every {x.dtype} value of {x} survives as {dtype}."
    elif x.dtype.kind != dtype.kind or x.dtype.itemsize == 1:
        yield f"A Cast keeps the numbers of {x} as they are, and the model may expect them scaled."


def _join(start: Attempt, failing: Resolved, trials: Trials, pads: bool) -> Attempt | None:
    """Bring feature maps that are a few rows or columns apart to the largest size, or to the smallest."""
    maps = {at: x for at, x in enumerate(failing.inputs) if len(x.dims or ()) == 4 and not x.constant}
    letters = next((x.letters for x in maps.values() if x.letters), "")
    if start.report.errors[0].rule not in _JOINS or "N" not in letters:
        return None
    sizes = {axis: [x.shape[axis] for x in maps.values()] for axis, letter in enumerate(letters) if letter in "HW"}
    if any(max(found) - min(found) > max(1, min(found) // 4) for found in sizes.values()):
        return None  # more than rounding explains
    wanted = {axis: max(found) if pads else min(found) for axis, found in sizes.items()}
    edits = []
    for at, x in maps.items():
        gaps = [abs(wanted.get(axis, size) - size) for axis, size in enumerate(x.shape)]
        if any(gaps) and pads:
            edits.append(_before(start.model, failing, at, "PadFusion", "pad", paddings=[(0, gap) for gap in gaps]))
        elif any(gaps):
            size = [wanted[axis] if gap else -1 for axis, gap in enumerate(gaps)]
            window = {"begin": [0] * 4, "size": size, "axes": [0, 1, 2, 3]}
            edits.append(_before(start.model, failing, at, "SliceFusion", "crop", **window))
    attempt = trials.attempt(start, edits) if edits else None
    if attempt is None or attempt.report.nodes[failing.node.index].status == "wrong":
        return None
    effect = "zeros at the bottom and right" if pads else "its last rows and columns cut off"
    doubt = f"The network was not trained on a map with {effect}, so results near those edges may be poor."
    reason = "it makes up for the rows or columns that rounding adds or drops"
    # The earliest map is the skip connection, whose size the rest of the network expects.
    order = list(start.report.nodes)
    skip = min(maps.values(), key=lambda x: order.index(start.model.producers.get(x.tensor, order[0])))
    keeps_skip = all(skip.shape[axis] == size for axis, size in wanted.items())
    return attempt.noting([reason], [doubt])._replace(evidence=Evidence(smallness=(-2, keeps_skip)))


def _before(model: Model, reader: Resolved, position: int, kind: str, word: str, **values: Any) -> Insert:
    name = f"{reader.node.name}_{word}{position}"
    return insertion(model, kind, name, values, before=(Ref.to(reader.node), position))
