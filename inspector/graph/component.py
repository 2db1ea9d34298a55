"""Mounts the canvas, and sends it only what it lacks.

Every message names each part (geometry, labels, marks and so on) by its digest, but carries only the parts that
changed since the last one. A browser that misses a part says so, and gets everything again.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import streamlit as st

from inspector.components import Subject, applied, mount, source, stamp
from inspector.graph.drawing import Drawing, Id, Part
from inspector.markup.tags import Act, encoded

Mark = Literal["failed", "warning", "blocked", "deferred", "unverified", "edited", "executed", "breakpoint", "current"]


class Trail(NamedTuple):
    """The boxes and tensors to light; the rest dims."""

    boxes: Collection[Any]
    tensors: Collection[int]


class Heat(NamedTuple):
    """A value per box id, coloured linearly from the least to the greatest. A missing or NaN value stays plain."""

    values: Mapping[Any, float]
    title: str
    low: str
    high: str
    ends: tuple[float, ...] = ()  # values that the scale reaches even if no box has them
    summed: Callable[[float], str] | None = None  # words for values that add up in a module; else it has the greatest


class Overlay(NamedTuple):
    """What is shown on a drawing, by the ids of its boxes."""

    labels: Mapping[int, str]  # by tensor
    notes: Mapping[Id, list[str]]  # a module's shapes, cost and contents; a node's computed parameters
    marks: Mapping[Mark, Collection[Id]]
    trail: Trail | None
    heat: Heat | None
    found: Mapping[str, Any] | None  # the results of a search


@dataclass
class _Channel:
    """What one browser has been told."""

    sent: dict[str, str] = field(default_factory=dict)
    serial: int = 0


def show_graph(
    drawing: Drawing, overlay: Overlay, subject: Subject, acts: Mapping[str, Act], key: str, **state: object
) -> None:
    """main.js says which `acts` it sends and which `state` it reads."""
    channel = st.session_state.setdefault(f"{key}-channel", _Channel())
    trail, heat = overlay.trail, overlay.heat
    parts = {
        "geometry": drawing.geometry,
        "labels": Part.of(list(overlay.labels.items())),
        "notes": Part.of(list(overlay.notes.items())),
        "marks": Part.of({mark: list(ids) for mark, ids in overlay.marks.items()}),
        "trail": Part.of(trail and {"boxes": list(trail.boxes), "tensors": list(trail.tensors)}),
        "heat": Part.of(heat and _shades(heat)),
        "found": Part.of(overlay.found),
    }
    fresh = [name for name, part in parts.items() if channel.sent.get(name) != part.digest]
    channel.sent = {name: part.digest for name, part in parts.items()}
    channel.serial += 1
    header = state | {
        "key": key,
        "serial": channel.serial,
        "digests": channel.sent,
        "fresh": fresh,
        "acts": {name: encoded(act) for name, act in acts.items()},
        "stamp": stamp(subject),
        "applied": applied(),
    }
    data = b"\n".join([Part.of(header).content, *(parts[name].content for name in fresh)])
    html, css = source("graph/frontend/graph.html"), source("graph/frontend/graph.css")
    mount("graph/frontend/main.js", key, data, html, css, on_missing_change=lambda: channel.sent.clear())


def _shades(heat: Heat) -> dict[str, object]:
    """Heat as shades from 0 to 255, or -1 for none."""
    values = np.fromiter(heat.values.values(), float, len(heat.values))
    finite = np.append(values[np.isfinite(values)], heat.ends)
    low, span = (finite.min(), np.ptp(finite)) if finite.size else (0, 0)
    shades = np.nan_to_num(np.clip((values - low) / (span or 1), 0, 1) * 255, nan=-1).round().astype(int)
    return {"title": heat.title, "low": heat.low, "high": heat.high, "shades": list(zip(heat.values, shades.tolist()))}
