"""Carries the colours of a lesson's inputs through its stages."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from engine.execution.debugger import Debugger
from engine.teaching.lessons import Colouring

PLAIN, MIXED = -1, -2  # no coloured cell is behind a cell, or cells of several colours are
_MOST_COLOURS = 32  # more could not be told apart, so they come round again


class Colours(NamedTuple):
    of: dict[int, np.ndarray]  # by tensor
    total: int


def colours_through(debugger: Debugger, colourings: Mapping[str, Colouring], nodes: list[int]) -> Colours:
    """A cell has a colour if every coloured cell behind it has that one. `nodes` have results, and are in order."""
    of, total = _of_inputs(debugger, colourings)
    for index in nodes:
        node, provenance = debugger.model.nodes[index], debugger.provenance(index)
        result = np.full(debugger.tensor(node.outputs[0]).shape, PLAIN)
        for position, source in enumerate(node.inputs):
            for colour in np.unique(of[source][of[source] != PLAIN]) if source in of else ():
                reached = provenance.forward(position, of[source] == colour)[0]
                result = np.where(reached, np.where((result == PLAIN) | (result == colour), colour, MIXED), result)
        of[node.outputs[0]] = result
    return Colours(of, total)


def _of_inputs(debugger: Debugger, colourings: Mapping[str, Colouring]) -> Colours:
    of, firsts, total = {}, dict[str, int](), 0
    for label, (axis, run, like) in colourings.items():
        tensor = debugger.model.tensor(label)
        shape = tensor.shape or ()
        has_axis = axis is not None and -len(shape) <= axis < len(shape)
        own = np.indices(shape)[axis] // run % _MOST_COLOURS if has_axis else np.zeros(shape, int)
        firsts[label] = firsts[like] if like else total
        of[tensor.index] = np.asarray(own + firsts[label])
        total = max(total, int(of[tensor.index].max(initial=-1)) + 1)
    return Colours(of, total)
